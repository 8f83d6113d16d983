"""Flags duplicates and counts them, by Picard's rules.

`ends` turns records into the `entries` of contests, `heaps` brings rival entries together, `contests` finds
the losers, and `marking` keeps track of it all. Under --umi, `umis` first parts rivals into molecules.
"""
