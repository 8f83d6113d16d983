"""Duplicate flags and their metrics, by Picard's rules."""
