"""Sorting the suffixes of a text, from which its index is built."""
