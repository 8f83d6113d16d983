"""The BAM format: its records, their SAM text, its compression and its BAI and CSI indexes."""
