"""The FM-indexes and text of a reference: built, stored and opened."""
