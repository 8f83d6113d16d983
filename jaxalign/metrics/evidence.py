"""The sink that every run has: it gathers what advice rests on, at a few nanoseconds a read."""

import itertools
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import Alignments, Filter, Kind, Role
from jaxalign.metrics.advice import MANY, ORIENTATIONS, advice_for
from jaxalign.metrics.long_pairs import FARTHEST, histogram_of, spans_past
from jaxalign.metrics.probe import ProbeMatch, probe
from jaxalign.metrics.read_through import count_read_through
from jaxalign.native import native
from jaxalign.native.instructions import signed
from jaxalign.reads.batch import ReadBatch, pack_symbols
from jaxalign.sink import Run

# A tally has a count for each of ORIENTATIONS, and then these.
UNCLEAR, CONCORDANT_PAIRS, ALL_READS, UNALIGNED_READS, FILTERED_READS = range(
    len(ORIENTATIONS), len(ORIENTATIONS) + 5
)
# Mates this close may have run past each other into adapter.
NEAREST = 30
SAMPLE_SIZE = 200
NO_LOT = 2**32  # greater than any lot
LOT_MIXER = 0x9E3779B1  # about 2**32 over the golden ratio, which spreads consecutive numbers evenly


class _Drawn(NamedTuple):
    """A read or pair that is not wholly aligned. Each draws a *lot*, and the lowest lots are the sample."""

    lot: int
    reads: list[np.ndarray]  # the symbols of those that are unaligned and not filtered
    longest_fragment: int  # of its lane


class Advisor:
    """Tallies how reads and pairs lie, keeps a sample of the unaligned, and ends the run with advice."""

    takes_both_kinds = False

    def begin(self, run: Run) -> None:
        self._run = run
        self._tally = np.zeros(FILTERED_READS + 1, np.int64)
        self._sample: list[_Drawn] = []
        self._long_pairs = histogram_of(np.zeros(0, np.int64))
        self._read_through = Counter(searched_for_adapter=0, with_adapter=0)

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        tally = np.zeros_like(self._tally)
        records = alignments.records
        sample = self._sample
        # The bar may be out of date, which lets in only what `_add` then drops.
        bar = sample[-1].lot if len(sample) == SAMPLE_SIZE else NO_LOT
        mates = 2 if batch.paired else 1
        places, lots = _tally(tally, records, mates, batch.numbers, bar)
        limit = 0
        spans = np.zeros(0, np.int64)
        if batch.paired:
            limit = self._run.fragment_limits[batch.lane].longest
            spans = spans_past(limit, batch, records, self._run.options)
        lowest = lots.argsort()[:SAMPLE_SIZE]
        unaligned = _unaligned_reads(batch, records[places[lowest, None] + np.arange(mates)])
        drawn = [_Drawn(*each, limit) for each in zip(lots[lowest].tolist(), unaligned, strict=True)]
        return partial(self._add, tally, drawn, histogram_of(spans), count_read_through(batch, records))

    def _add(
        self, tally: np.ndarray, drawn: list[_Drawn], long_pairs: np.ndarray, read_through: Counter[str]
    ) -> None:
        self._read_through.update(read_through)
        self._long_pairs += long_pairs
        self._tally += tally
        self._sample = sorted(self._sample + drawn, key=lambda each: each.lot)[:SAMPLE_SIZE]

    def finish(self) -> None:
        self.conclude()

    def conclude(self) -> tuple[dict[str, Any], str | None]:
        """Tells the user the advice, and returns the evidence and the advice.

        docs/report.md lists the keys of the evidence.
        """
        tally = self._tally.tolist()
        options = self._run.options
        counts = Counter(dict(zip(ORIENTATIONS, tally, strict=False)))
        counts[options.orientation] += tally[CONCORDANT_PAIRS]
        counts.update(
            reads=tally[ALL_READS], unaligned=tally[UNALIGNED_READS], filtered=tally[FILTERED_READS]
        )
        counts.update(self._read_through, match_whole=0, match_in_part=0)
        long_pairs = self._long_pairs
        searched = tally[UNALIGNED_READS] - tally[FILTERED_READS]
        if searched and searched >= MANY * tally[ALL_READS]:
            scale = searched / sum(len(drawn.reads) for drawn in self._sample)
            probed, spans = self._probed()
            counts.update({key: round(count * scale) for key, count in probed.items()})
            long_pairs = long_pairs + np.rint(histogram_of(spans) * scale).astype(np.int64)
        evidence = dict(counts) | {"pairs_past_limit": np.trim_zeros(long_pairs, "b").tolist()}
        if advice := advice_for(evidence, options):
            self._run.notify(advice)
        return evidence, advice

    def _probed(self) -> tuple[Counter[str], np.ndarray]:
        """Looks the sample up again. Returns what it adds to the evidence, and its spans past the limit."""
        run = self._run
        found = Counter[str]()
        spans = []
        matches = iter(probe(run.index, [read for drawn in self._sample for read in drawn.reads]))
        for drawn in self._sample:
            own = [match for match in (next(matches) for _ in drawn.reads) if match]
            whole = sum(match.whole for match in own)
            if len(drawn.reads) == 2 and not run.options.mixed:
                # Such mates are reported together or not at all, so only the probe sees how they lie.
                orientation = _orientation_of(*own) if len(own) == 2 else None
                if orientation and orientation != run.options.orientation:
                    found[orientation] += 1
                elif orientation and _span(*own) > drawn.longest_fragment:
                    found[orientation] += 1
                    spans.append(_span(*own))
                elif orientation and whole < 2:
                    found["match_in_part"] += 2
                    continue
            else:
                found["match_in_part"] += len(own) - whole
            found["match_whole"] += whole
        return found, np.array(spans, np.int64)


def _unaligned_reads(batch: ReadBatch, records: np.ndarray) -> list[list[np.ndarray]]:
    """Returns, for each row of [fragments, mates] records, the symbols of its unaligned, unfiltered reads."""
    wanted = (records["sequence"] < 0) & (records["filter"] == Filter.NONE)
    rows = records["read"][wanted]
    lengths = batch.reads["length"][rows]
    symbols = np.empty((len(rows), lengths.max(initial=0)), np.uint8)
    pack_symbols(batch, rows, symbols)
    reads = (row[:length] for row, length in zip(symbols, lengths.tolist(), strict=True))
    return [list(itertools.islice(reads, count)) for count in wanted.sum(axis=1).tolist()]


def _span(one: ProbeMatch, two: ProbeMatch) -> int:
    return max(one.end, two.end) - min(one.start, two.start)


def _orientation_of(one: ProbeMatch, two: ProbeMatch) -> str | None:
    """Returns the orientation of two mates, or None if they are too far apart or it is unclear."""
    if one.sequence != two.sequence or _span(one, two) > FARTHEST:
        return None
    place = _orientation(two.start - one.start, one.reverse, two.reverse)
    if place != UNCLEAR:
        return ORIENTATIONS[place]
    # Mates that lie on each other, on opposite strands, are a short fragment's and so face each other.
    return "fr" if one.reverse != two.reverse else None


@native
def _orientation(lead: int, first_reverse: bool, second_reverse: bool) -> int:
    """Returns an index into ORIENTATIONS, or UNCLEAR. `lead` is how far mate 2 starts after mate 1."""
    if not NEAREST <= abs(lead) <= FARTHEST:
        return UNCLEAR
    strands = 2 * first_reverse + second_reverse
    # If mate 2 is upstream the fragment is on the reverse strand, from where both strands look flipped.
    return strands ^ 0b11 if lead < 0 else strands


@native
def _tally(
    tally: np.ndarray, records: np.ndarray, mates: int, numbers: np.ndarray, bar: int
) -> tuple[np.ndarray, np.ndarray]:
    """Adds a batch to the tally. Returns the rows and lots of the reads or pairs that may enter the sample.

    Those are the ones whose lot is under `bar`. `numbers` are the batch's.
    """
    places = np.empty(len(records), np.int32)
    lots = np.empty(len(records), np.uint32)
    drawn = reads = concordant = 0
    for place in range(0, len(records), mates):
        one, two = records[place], records[place + mates - 1]
        if (one.role != Role.PRIMARY) | (two.role != Role.PRIMARY):
            continue
        reads += mates
        if (one.sequence >= 0) & (two.sequence >= 0):
            concordant += one.kind == Kind.CP
            if one.kind != Kind.CP and mates == 2 and one.sequence == two.sequence:
                lead = signed(two.position) - one.position
                tally[_orientation(lead, one.reverse != 0, two.reverse != 0)] += 1
            continue
        unaligned = int(one.sequence < 0)
        filtered = int(one.filter != 0)
        if mates == 2:
            unaligned += two.sequence < 0
            filtered += two.filter != 0
        tally[UNALIGNED_READS] += unaligned
        tally[FILTERED_READS] += filtered
        # The lot comes from the place in the input, so that the sample is the same however it was batched.
        fragment = one.read >> (mates - 1)
        lot = (numbers[fragment] * LOT_MIXER) & (NO_LOT - 1)
        places[drawn] = place
        lots[drawn] = lot
        drawn += (lot < bar) & (unaligned > filtered)
    tally[ALL_READS] = reads
    tally[CONCORDANT_PAIRS] = concordant
    return places[:drawn], lots[:drawn]
