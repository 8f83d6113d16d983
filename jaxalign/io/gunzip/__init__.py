"""Inflates ordinary gzip on several threads. README.md says how."""
