"""From batches and their alignments to SAM and BAM."""
