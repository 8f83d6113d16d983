"""A seeded simulator of Illumina pairs. A pair depends on the seed and its own number alone."""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import draws
from benchmarks.genomes import LETTERS, Genome
from benchmarks.threads import in_parallel, slices
from jaxalign.index.reference import AMBIGUOUS
from jaxalign.native import inlined, native

# Instrument, run, flow cell, lane, tile, x and y.
HEADER = np.frombuffer(b"@A00741:1052:HJ7KLDSXC:1:1101:00000:00000\n", np.uint8)
PLUS_LINE = np.frombuffer(b"\n+\n", np.uint8)
QUALITIES = np.frombuffer(b"FFFFFFFFFFFFFF:,", np.uint8)
NEWLINE, ZERO, G = ord("\n"), ord("0"), 2
PAIRS_PER_ROW, ROWS_PER_TILE = 128, 2048
PAIRS_PER_TASK = 1 << 14
FOREIGN = -1


class Profile(NamedTuple):
    """The defaults are the rates of `dwgsim -e 0.001-0.01 -E 0.002-0.02 -r 0.001 -R 0.15 -y 0.005`."""

    length: int = 150
    fragment_mean: float = 350.0
    fragment_deviation: float = 40.0
    # For each mate, the error rates at its first and last base.
    error_rates: tuple[tuple[float, float], tuple[float, float]] = ((0.001, 0.01), (0.002, 0.02))
    mutation_rate: float = 0.001
    indel_share: float = 0.15
    indel_extension: float = 0.3
    foreign_share: float = 0.005
    # Reads whose last 10% to 70% is G, as two-colour instruments report a lost signal.
    poly_g_share: float = 0.0


class Truth(NamedTuple):
    """Where reads come from. Each array is [pairs, 2]."""

    sequence: np.ndarray  # FOREIGN for random reads
    position: np.ndarray  # of the leftmost base, from 0
    reverse: np.ndarray


def record_size(profile: Profile) -> int:
    return len(HEADER) + 2 * profile.length + len(PLUS_LINE) + 1


def simulate(
    genome: Genome,
    texts: tuple[np.ndarray, np.ndarray],
    profile: Profile,
    seed: int,
    regions: np.ndarray | None = None,
    first_pair: int = 0,
) -> Truth:
    """Fills each mate's text, a whole number of records long, with FASTQ of the pairs from `first_pair` on.

    Fragments start in `regions`, rows of (start, end) in the genome's bases that are drawn equally often.
    """
    first, second = (np.asarray(text).reshape(-1, record_size(profile)) for text in texts)
    starts = np.array([[0, len(genome.bases)]]) if regions is None else regions
    places = np.empty((len(first), 2), np.int64)
    truth = Truth(*(np.empty(places.shape, kind) for kind in (np.int32, np.int64, np.bool_)))

    def fill(part: slice) -> None:
        records = first[part], second[part]
        number = first_pair + part.start
        _fill_pairs(genome.bases, starts, profile, seed, number, records, places[part], truth.reverse[part])
        truth.sequence[part] = np.searchsorted(genome.starts, places[part], "right") - 1
        truth.position[part] = places[part] - genome.starts[truth.sequence[part]]

    in_parallel(fill, slices(len(first), PAIRS_PER_TASK))
    return truth


class LazyText:
    """One mate's FASTQ, of which each slice is simulated as it is asked for, since the whole is too large."""

    def __init__(self, genome: Genome, profile: Profile, seed: int, pairs: int, mate: int) -> None:
        self._simulate = partial(simulate, genome, profile=profile, seed=seed)
        self._record = record_size(profile)
        self._pairs = pairs
        self._mate = mate

    def __len__(self) -> int:
        return self._pairs * self._record

    def __getitem__(self, part: slice) -> np.ndarray:
        first_pair, skipped = divmod(part.start, self._record)
        size = part.stop - part.start
        texts = np.empty((2, (size // self._record + 2) * self._record), np.uint8)
        self._simulate((texts[0], texts[1]), first_pair=first_pair)
        return texts[self._mate, skipped : skipped + size]


@native
def _fill_pairs(
    bases: np.ndarray,
    regions: np.ndarray,
    profile: Profile,
    seed: int,
    first_number: int,
    records: tuple[np.ndarray, np.ndarray],
    places: np.ndarray,
    reverse: np.ndarray,
) -> None:
    length = profile.length
    longest = max(length, int(profile.fragment_mean + 6 * profile.fragment_deviation))
    stream, read = np.empty(1, np.uint64), np.empty(length, np.uint8)
    buffer, origins = np.empty(longest, np.uint8), np.empty(longest, np.int64)
    for pair in range(len(places)):
        draws.restart(stream, seed, first_number + pair)
        size = round(profile.fragment_mean + profile.fragment_deviation * draws.normal(stream))
        size = min(max(size, length), longest)
        fragment = buffer[:size]
        if draws.uniform(stream) < profile.foreign_share:
            draws.fill_bases(stream, fragment)
            origins[:size] = FOREIGN
        else:
            _draw_fragment(stream, bases, regions, profile, fragment, origins)
        reversed_mate, jitter = draws.below(stream, 2), draws.below(stream, 20)
        for mate in range(2):
            reverse[pair, mate] = mate == reversed_mate
            if mate == reversed_mate:
                places[pair, mate] = origins[size - length]
                for k in range(length):
                    read[k] = 3 - fragment[size - 1 - k]
            else:
                places[pair, mate] = origins[0]
                for k in range(length):
                    read[k] = fragment[k]
            _add_errors(stream, read, profile.error_rates[mate])
            if draws.uniform(stream) < profile.poly_g_share:
                read[int(length * (0.3 + 0.6 * draws.uniform(stream))) :] = G
            record = records[mate][pair]
            _write_header(record, first_number + pair, jitter)
            _write_read(stream, record[len(HEADER) :], read)


@native
def _draw_fragment(
    stream: np.ndarray,
    bases: np.ndarray,
    regions: np.ndarray,
    profile: Profile,
    fragment: np.ndarray,
    origins: np.ndarray,
) -> None:
    for _ in range(100_000):
        region = draws.below(stream, len(regions))
        start = regions[region, 0] + draws.below(stream, regions[region, 1] - regions[region, 0])
        if _copy_mutated(stream, bases, start, profile, fragment, origins):
            return
    raise ValueError("the genome has too few stretches without Ns that are as long as a fragment")


@native
def _copy_mutated(
    stream: np.ndarray,
    bases: np.ndarray,
    at: int,
    profile: Profile,
    fragment: np.ndarray,
    origins: np.ndarray,
) -> bool:
    """False if the fragment meets an ambiguous base, as it does at the end of a sequence."""
    filled = 0
    while True:
        kept = min(draws.failures(stream, profile.mutation_rate) + 1, len(fragment) - filled)
        source, seen = bases[at : at + kept], 0
        copy, places = fragment[filled:], origins[filled:]
        for k in range(len(source)):
            copy[k], places[k] = source[k], at + k
            seen |= source[k]
        if seen & AMBIGUOUS or len(source) < kept:
            return False
        at, filled = at + kept, filled + kept
        if filled == len(fragment):
            return True
        kind, size = draws.uniform(stream), 1 + draws.failures(stream, 1 - profile.indel_extension)
        if kind >= profile.indel_share:
            fragment[filled - 1] = draws.other_base(stream, fragment[filled - 1])
        elif kind < profile.indel_share / 2:
            if (bases[at : at + size] == AMBIGUOUS).any():
                return False
            at += size
        else:
            end = min(filled + size, len(fragment))
            draws.fill_bases(stream, fragment[filled:end])
            origins[filled:end] = at
            filled = end


@inlined
def _add_errors(stream: np.ndarray, read: np.ndarray, rates: tuple[float, float]) -> None:
    """Draws candidates at the highest rate, and keeps each in proportion to the rate at its place."""
    first, last = rates
    highest = max(first, last)
    at = draws.failures(stream, highest)
    while at < len(read):
        if draws.uniform(stream) * highest < first + (last - first) * at / len(read):
            read[at] = draws.other_base(stream, read[at])
        at += 1 + draws.failures(stream, highest)


@inlined
def _write_header(record: np.ndarray, number: int, jitter: int) -> None:
    """As on a patterned flow cell, x climbs in uneven steps along a row of one y. No two names are equal."""
    for k in range(len(HEADER)):
        record[k] = HEADER[k]
    row, column = divmod(number, PAIRS_PER_ROW)
    tile, row = divmod(row, ROWS_PER_TILE)
    end = len(HEADER) - 1
    _write_digits(record, end - 12, 4, 1101 + tile)
    _write_digits(record, end - 6, 5, 10_000 + 9 * (20 * column + jitter))
    _write_digits(record, end, 5, 10_000 + 16 * row)


@inlined
def _write_digits(record: np.ndarray, end: int, digits: int, value: int) -> None:
    for k in range(digits):
        record[end - 1 - k] = ZERO + value % 10
        value //= 10


@inlined
def _write_read(stream: np.ndarray, text: np.ndarray, read: np.ndarray) -> None:
    length, word = len(read), 0
    for k in range(length):
        text[k] = LETTERS[read[k]]
    for k in range(len(PLUS_LINE)):
        text[length + k] = PLUS_LINE[k]
    qualities = text[length + len(PLUS_LINE) :]
    for k in range(length):
        word = word >> 4 if k & 15 else draws.bits(stream)
        qualities[k] = QUALITIES[word & 15]
    qualities[length] = NEWLINE
