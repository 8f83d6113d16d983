"""The further parts of split reads. What an alignment leaves clipped is aligned as a read of its own.

So a part's rivals are the other places for that same part, and a short part is not crowded out by the many
copies of a long one. Places on a read count from its 5' end, as it was sequenced.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxalign.alignments import Alignments, Kind, Role
from jaxalign.options import Options
from jaxalign.reads.batch import ReadBatch

Align = Callable[[ReadBatch], Alignments]


class _Stretches(NamedTuple):
    """Stretches of reads, each from `begin` up to `end`."""

    read: np.ndarray
    begin: np.ndarray
    end: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Stretches":
        return _Stretches(*(array[chosen] for array in self))

    def around(self, inner: "_Stretches") -> "_Stretches":
        """What is left of each stretch before the inner one, and after it."""
        return _Stretches(
            read=np.concatenate([self.read, self.read]),
            begin=np.concatenate([self.begin, inner.end]),
            end=np.concatenate([inner.begin, self.end]),
        )


def with_supplementaries(
    batch: ReadBatch, runs: Sequence[Alignments], options: Options, align: Align
) -> Iterator[Alignments]:
    """Adds the reads' other parts to the extras of each run of reads. `align` aligns single reads.

    The pieces of all the runs are aligned together, since they are few and each call has a fixed cost.
    """
    lengths = batch.reads["length"]
    parts = _further_parts(batch, runs, options, align) if runs else []
    for primaries in runs:
        first, last = primaries.records["read"][[0, -1]]
        own = [
            part.take(np.flatnonzero((part.records["read"] >= first) & (part.records["read"] <= last)))
            for part in parts
        ]
        if any(len(part.records) for part in own):
            yield _arranged(primaries, Alignments.concatenate(own), lengths, options, batch.paired)
        else:
            yield primaries


def _further_parts(
    batch: ReadBatch, runs: Sequence[Alignments], options: Options, align: Align
) -> list[Alignments]:
    """Returns the parts that each turn finds, in what the turns before it left clipped."""
    lengths = batch.reads["length"]
    records = [run.records for run in runs]
    clipped = np.concatenate([own[np.flatnonzero(own["left_clip"] | own["right_clip"])] for own in records])
    whole = _Stretches(clipped["read"], np.zeros(len(clipped), np.int32), lengths[clipped["read"]])
    unaligned = whole.around(_aligned_stretches(clipped, lengths))
    # A part must be long enough to report, and under half of it may be shared with another.
    fewest_new_bases = options.scoring.min_score(0) // (2 * options.scoring.match_bonus) + 1
    parts = []
    while len((unaligned := unaligned.where(unaligned.end - unaligned.begin >= fewest_new_bases)).read):
        found, unaligned = _align_stretches(batch, unaligned, options, align)
        parts.append(found)
    return parts


def _aligned_stretches(records: np.ndarray, lengths: np.ndarray) -> _Stretches:
    left, right = records["left_clip"].astype(np.int32), records["right_clip"].astype(np.int32)
    forward = records["reverse"] == 0
    return _Stretches(
        read=records["read"],
        begin=np.where(forward, left, right),
        end=lengths[records["read"]] - np.where(forward, right, left),
    )


def _align_stretches(
    batch: ReadBatch, unaligned: _Stretches, options: Options, align: Align
) -> tuple[Alignments, _Stretches]:
    """Returns the parts found, each followed by its alternatives; and the stretches that they leave."""
    lengths = batch.reads["length"]
    # The two sides of a junction often share a few bases. Less than a seed cannot find the old place again.
    overlap = np.minimum(unaligned.end - unaligned.begin, options.seeding.seed_length) - 1
    pieces = _Stretches(
        read=unaligned.read,
        begin=np.maximum(unaligned.begin - overlap, 0),
        end=np.minimum(unaligned.end + overlap, lengths[unaligned.read]),
    )
    reads = batch.reads[pieces.read]
    reads["bases"] += pieces.begin.astype(np.uint32)
    reads["qualities"] += pieces.begin.astype(np.uint32)
    reads["length"] = pieces.end - pieces.begin
    aligned = align(replace(batch, reads=reads, paired=False))
    assert aligned.extras is not None

    found = Alignments.concatenate([aligned, aligned.extras])
    found = found.take(np.argsort(found.records["read"], kind="stable"))
    piece = found.records["read"].copy()
    _move_into_reads(found, pieces.where(piece), lengths)
    is_part = found.records["role"] == Role.PRIMARY
    covered = _aligned_stretches(found.records[is_part], lengths)
    new_bases = np.minimum(covered.end, unaligned.end) - np.maximum(covered.begin, unaligned.begin)
    accepted = (found.records["sequence"][is_part] >= 0) & (2 * new_bases > covered.end - covered.begin)
    found.records["role"][is_part] = Role.SUPPLEMENTARY
    return found.take(np.flatnonzero(accepted[piece])), unaligned.where(accepted).around(
        covered.where(accepted)
    )


def _move_into_reads(found: Alignments, pieces: _Stretches, lengths: np.ndarray) -> None:
    """Turns alignments of pieces into alignments of the whole reads, with the rest of each clipped."""
    records = found.records
    before, after = pieces.begin, lengths[pieces.read] - pieces.end
    forward = records["reverse"] == 0
    left = np.where(forward, before, after)
    records["read"] = pieces.read
    records["left_clip"] += left.astype(np.uint16)
    records["right_clip"] += np.where(forward, after, before).astype(np.uint16)
    records["exact"] = 0
    found.gaps[:] += left[:, None]  # a gap's offset is in its low bits


def _arranged(
    primaries: Alignments, parts: Alignments, lengths: np.ndarray, options: Options, paired: bool
) -> Alignments:
    """Orders each read's parts, with the primary first and the others by falling score."""
    assert primaries.extras is not None
    first_read = primaries.records["read"][0]
    # The primaries that have extras, each followed by its alternatives, and then the further parts.
    split_reads = np.union1d(parts.records["read"], primaries.extras.records["read"])
    rows = split_reads - first_read
    own = Alignments.concatenate([primaries.take(rows), primaries.extras])
    joined = Alignments.concatenate([own.take(np.argsort(own.records["read"], kind="stable")), parts])

    # A record and its alternatives move together, as the *head's* keys say.
    is_head = joined.records["role"] != Role.ALTERNATIVE
    heads = joined.records[np.flatnonzero(is_head)[np.cumsum(is_head) - 1]]
    if options.five_prime_primary:
        precedence = _aligned_stretches(heads, lengths).begin
    else:
        precedence = heads["role"] != Role.PRIMARY
    joined = joined.take(np.lexsort((-heads["score"], precedence, heads["read"])))

    leads = np.diff(joined.records["read"], prepend=-1) != 0
    result = _promoted(primaries, rows, joined.take(np.flatnonzero(leads)), paired)
    extras = joined.take(np.flatnonzero(~leads))
    own_primary = result.records[extras.records["read"] - first_read]
    extras.records["kind"] = own_primary["kind"]
    extras.records["role"][extras.records["role"] == Role.PRIMARY] = Role.SUPPLEMENTARY
    if not options.five_prime_primary:
        extras.records["mapq"] = np.minimum(extras.records["mapq"], own_primary["mapq"])
    return result._replace(extras=extras)


def _promoted(primaries: Alignments, rows: np.ndarray, leaders: Alignments, paired: bool) -> Alignments:
    """Makes each leader the primary in its row, where it is not that already."""
    promoted = np.flatnonzero(leaders.records["role"] == Role.SUPPLEMENTARY)
    if not len(promoted):
        return primaries
    primaries = Alignments.concatenate(
        [primaries, leaders.take(rows[:0])]
    )  # a copy, with gaps as wide as any
    rows = rows[promoted]
    records = primaries.records
    for name in (
        "sequence",
        "position",
        "reverse",
        "left_clip",
        "right_clip",
        "score",
        "second_score",
        "mapq",
        "gap_count",
    ):
        records[name][rows] = leaders.records[name][promoted]
    primaries.gaps[rows, : leaders.gaps.shape[1]] = leaders.gaps[promoted]
    if paired:  # it was the other part that made the pair proper
        mates = np.concatenate([rows, rows ^ 1])
        records["kind"][mates[records["kind"][mates] == Kind.CP]] = Kind.DP
    return primaries
