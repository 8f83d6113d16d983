"""Coordinate order, duplicate flags and the index, for records in BAM's form.

A record's *ordinal* is its place in the input, from 0. It settles every tie.
"""
