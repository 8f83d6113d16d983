"""From read files to batches of flat arrays."""
