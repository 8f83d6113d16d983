"""Makes tracks along the genome from sorted records, as they are written: depth, and fragments.

A *position* here counts bases along the genome, with its sequences laid end to end. `starts` has the
position of each sequence, and then that of the end.
"""
