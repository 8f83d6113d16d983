"""Puts BAM records in coordinate order, in memory or through temporary files.

A record's *ordinal* is its place in the input, from 0. It settles every tie.
"""
