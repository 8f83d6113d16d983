"""Reads the shards of one run back in input order, for `jaxalign merge`."""
