"""A hit on an ALT contig counts only for a read that has no alignment on the primary assembly.

An ALT contig is another version of a stretch of that assembly. Taken for a rival, it would leave every read
of the stretch with MAPQ 0.
"""

from jax import Array

from jaxalign.backends.work import take
from jaxalign.kernels.tables import DeviceIndex
from jaxalign.stages import reduce
from jaxalign.stages.score import Search, Slots


def on_alt(index: DeviceIndex, sequence: Array) -> Array:
    return take(index.alt, sequence) != 0


def has_primary_place(search: Search, slots: Slots) -> Array:
    """Marks the reads that have an alignment on the primary assembly which is good enough to report."""
    reportable = slots.score >= take(search.settings.reportable_scores, search.reads.length)
    return (reportable & ~on_alt(search.reference, slots.sequence)).any(axis=0)


def without_needless_alts(search: Search, slots: Slots) -> Slots:
    """Empties the slots on ALT contigs of the reads that have a place on the primary assembly."""
    return reduce.only(~(on_alt(search.reference, slots.sequence) & has_primary_place(search, slots)), slots)
