"""Opening, decompressing and safely writing files of any format."""
