"""--debug-read: one read's way through the stages, in words."""
