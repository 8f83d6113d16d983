"""Turns batches of reads and their alignments into SAM, BAM and CRAM."""
