"""The sink that every run has: it gathers what advice rests on, at a few nanoseconds a read."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import Alignments, Filter, Kind, Role
from jaxalign.metrics.advice import MANY, ORIENTATIONS, advice_for
from jaxalign.metrics.long_pairs import FARTHEST, histogram_of, spans_past
from jaxalign.metrics.probe import Match, probe
from jaxalign.native import native
from jaxalign.native.instructions import signed
from jaxalign.reads.batch import ReadBatch, pack_symbols
from jaxalign.sink import Run

PRIMARY, CP = Role.PRIMARY.value, Kind.CP.value
# The places of the tally: the orientations, and then these.
UNCLEAR, CONCORDANT, READS, UNALIGNED, FILTERED = range(len(ORIENTATIONS), len(ORIENTATIONS) + 5)
# Mates this close may have run past each other into adapter.
NEAREST = 30
SAMPLE_SIZE = 200
NO_LOT = 2**32


class _Drawn(NamedTuple):
    """A read or pair with something unaligned. Those with the lowest lots are the sample."""

    lot: int
    reads: list[np.ndarray]  # the symbols of those that are unaligned and not filtered
    longest_fragment: int  # of its lane


class Advisor:
    def begin(self, run: Run) -> None:
        self._run = run
        self._tally = np.zeros(FILTERED + 1, np.int64)
        self._sample: list[_Drawn] = []
        self._long_pairs = histogram_of(np.zeros(0, np.int64))

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        tally, records, sample = np.zeros_like(self._tally), alignments.records, self._sample
        # The bar may be out of date, which lets in only what `_add` then drops.
        bar = sample[-1].lot if len(sample) == SAMPLE_SIZE else NO_LOT
        mates = 1 + batch.paired
        places, lots = _tally(tally, records, mates, batch.first, batch.stride, bar)
        limit, spans = 0, np.zeros(0, np.int64)
        if batch.paired:
            limit = self._run.fragment_limits[batch.lane].longest
            spans = spans_past(limit, batch, records, self._run.options)
        drawn = [
            _Drawn(int(lots[n]), _unaligned_reads(batch, records[places[n] :][:mates]), limit)
            for n in lots.argsort()[:SAMPLE_SIZE]
        ]
        return partial(self._add, tally, drawn, histogram_of(spans))

    def _add(self, tally: np.ndarray, drawn: list[_Drawn], long_pairs: np.ndarray) -> None:
        self._long_pairs += long_pairs
        self._tally += tally
        self._sample = sorted(self._sample + drawn, key=lambda each: each.lot)[:SAMPLE_SIZE]

    def finish(self) -> None:
        self.conclude()

    def conclude(self) -> tuple[dict[str, Any], str | None]:
        """Tells the user the advice. Returns its evidence, whose keys docs/report.md lists, and itself."""
        tally, options = self._tally.tolist(), self._run.options
        counts = Counter(dict(zip(ORIENTATIONS, tally, strict=False)))
        counts[options.orientation] += tally[CONCORDANT]
        counts.update(reads=tally[READS], unaligned=tally[UNALIGNED], filtered=tally[FILTERED])
        counts.update(match_whole=0, match_in_part=0)
        long_pairs = self._long_pairs
        searched = tally[UNALIGNED] - tally[FILTERED]
        if searched and searched >= MANY * tally[READS]:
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
        run, found, spans = self._run, Counter[str](), []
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


def _unaligned_reads(batch: ReadBatch, records: np.ndarray) -> list[np.ndarray]:
    rows = records["read"][(records["sequence"] < 0) & (records["filter"] == Filter.NONE)]
    lengths = batch.reads["length"][rows]
    symbols = np.empty((len(rows), lengths.max()), np.uint8)
    pack_symbols(batch, rows, symbols)
    return [row[:length] for row, length in zip(symbols, lengths, strict=True)]


def _span(one: Match, two: Match) -> int:
    return max(one.end, two.end) - min(one.start, two.start)


def _orientation_of(one: Match, two: Match) -> str | None:
    """Mates that lie on each other, on opposite strands, are a short fragment's and so face each other."""
    if one.sequence != two.sequence or _span(one, two) > FARTHEST:
        return None
    place = _orientation(two.start - one.start, one.reverse, two.reverse)
    return ORIENTATIONS[place] if place != UNCLEAR else "fr" if one.reverse != two.reverse else None


@native
def _orientation(lead: int, first_reverse: bool, second_reverse: bool) -> int:
    """A place in ORIENTATIONS, from how far mate 2 starts after mate 1."""
    if not NEAREST <= abs(lead) <= FARTHEST:
        return UNCLEAR
    return (2 * first_reverse + second_reverse) ^ 3 * (lead < 0)


@native
def _tally(
    tally: np.ndarray, records: np.ndarray, mates: int, first: int, stride: int, bar: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places and lots of the reads or pairs that may enter the sample."""
    places, lots = np.empty(len(records), np.int32), np.empty(len(records), np.uint32)
    drawn = reads = concordant = 0
    for place in range(0, len(records), mates):
        one, two = records[place], records[place + mates - 1]
        if (one.role != PRIMARY) | (two.role != PRIMARY):
            continue
        reads += mates
        if (one.sequence >= 0) & (two.sequence >= 0):
            concordant += one.kind == CP
            if one.kind != CP and mates == 2 and one.sequence == two.sequence:
                tally[
                    _orientation(signed(two.position) - one.position, one.reverse != 0, two.reverse != 0)
                ] += 1
            continue
        unaligned = (one.sequence < 0) + (mates - 1) * (two.sequence < 0)
        filtered = (one.filter != 0) + (mates - 1) * (two.filter != 0)
        tally[UNALIGNED] += unaligned
        tally[FILTERED] += filtered
        # The lot comes from the place in the input, so that the sample is the same however it was batched.
        lot = (first + (one.read >> (mates - 1)) * stride) * 0x9E3779B1 & (NO_LOT - 1)
        places[drawn], lots[drawn] = place, lot
        drawn += (lot < bar) & (unaligned > filtered)
    tally[READS], tally[CONCORDANT] = reads, concordant
    return places[:drawn], lots[:drawn]
