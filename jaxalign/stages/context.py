"""What every stage is given: the compile-time plan, and the run-time settings.

The stages hold a score as its distance below a perfect one. In local mode an unmatched base therefore
costs the match bonus as well, and the report adds the perfect score back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxalign.backends.base import Backend
from jaxalign.index.filler import NO_FILLER, Filler
from jaxalign.kernels.dp import HIGHEST_INT16_SCORE, LOWEST_INT16_SCORE, LOWEST_SCORE
from jaxalign.kernels.parts import PartedBackend, has_parts
from jaxalign.kernels.strips import NARROWEST_BAND, WIDEST_BAND, widest_local_band
from jaxalign.kernels.tables import BASE_PLANES, Costs, DeviceIndex, Layout
from jaxalign.options.search import LONGEST_READ, Options
from jaxalign.symbols import N_SYMBOL

# A read's candidates, and later its alignments, lie in this many slots: arrays are [slots, reads].
SLOTS = 16
# Bowtie2 spaces the seeds of mates this much further apart.
PAIRED_SPACING = 1.2
# Reseeding shortens a preset's seeds by this much in all.
SEED_SHORTENING = 4
MOST_GAPS = 255
FEWEST_TILES = 2

Observer = Callable[[str, dict], None]


@dataclass(frozen=True)
class Plan:
    """All that is compiled in. It is kept small, so that few programs are ever compiled."""

    backend: Backend
    layout: Layout
    seeds: int  # the most on one strand in one round
    tiles: int  # the most on one strand
    mismatch_seeds: bool
    local: bool
    split: bool
    band: int  # diagonals
    mate_band: int  # the same for a mate that is found beside the other, which may have longer gaps,
    # and under --split for any clipped read
    narrowed: bool  # whether the options ask for fewer, by more than its rounding
    most_gaps: int
    fits_int16: bool
    observer: Observer | None = None  # for --debug-read

    def for_index(self, index: DeviceIndex) -> "Plan":
        """The plan for an index that may have several parts. Their number shows in its shapes."""
        backend: Any = PartedBackend(self.backend) if has_parts(index) else self.backend
        return replace(self, backend=backend)

    @property
    def has_parts(self) -> bool:
        return isinstance(self.backend, PartedBackend)

    def for_long_gaps(self) -> "Plan":
        """The plan for the bands of mates that are found beside the other."""
        # A wider band's tags leave too few of 16 bits for its scores.
        fits_int16 = self.fits_int16 and self.mate_band == self.band
        return replace(self, band=self.mate_band, narrowed=False, fits_int16=fits_int16)

    def note(self, event: str, **values: object) -> None:
        """Shows arrays to the observer as the program runs. With no observer nothing is compiled."""
        if observer := self.observer:
            jax.debug.callback(lambda values: observer(event, values), values, ordered=True)


class Effort(NamedTuple):
    """How hard the search tries. The fields are scalars, and mean what they do in `Options`."""

    seed_length: Array
    shortest_seed: Array
    subseed_length: Array
    reseeds: Array
    whole_read_search: Array
    repetitive_rows: Array
    most_ranges: Array
    most_hits: Array
    whole_top_range: Array
    random_rows: Array
    tries: Array
    first_tries: Array
    free_extensions: Array
    gapped_mates: Array


class Reporting(NamedTuple):
    """Which alignments are reported. The fields are scalars, and mean what they do in `Options`."""

    mixed: Array
    discordant: Array
    min_mapq: Array
    most_listed: Array


class SplitRules(NamedTuple):
    """The scalars that only --split uses. Scores here count up from 0."""

    least_reported: Array  # for a read that is in no proper pair
    least_counted: Array  # for a rival, or a mate of a proper pair: a seed's score
    unpaired_penalty: Array
    pairing: Array


class Settings(NamedTuple):
    """The options that programs take as int32 arrays, so that changing one compiles nothing."""

    costs: Costs
    effort: Effort
    reporting: Reporting
    splitting: SplitRules
    penalties: Array  # by a symbol's quality
    # The next six go by read length.
    row_factors: Array  # by which the limits on located rows are multiplied
    min_scores: Array  # of the alignments that are kept
    reportable_scores: Array  # the same, but for --split, which keeps rivals that it would not report
    n_ceilings: Array
    seed_intervals: Array
    longest_gaps: Array  # that an alignment can afford
    worst_mismatch: Array  # the unit of the search's margins
    shortest_read: Array
    open_strands: Array  # for mates 1 and 2: bit 0 if the forward strand is searched, bit 1 the reverse
    tie_seed: Array


def _effort(options: Options, paired: bool) -> Effort:
    preset = options.seeding
    tries = (preset.tries + 1) // 2 if paired else preset.tries
    shortens = not (options.seed_length or options.split)
    own: dict = {
        "seed_length": preset.seed_length,
        "shortest_seed": preset.seed_length - (SEED_SHORTENING if shortens else 0),
        "reseeds": preset.reseeds,
        "tries": tries,
        "first_tries": options.first_tries or tries,
    }
    return Effort(*(own[name] if name in own else getattr(options, name) for name in Effort._fields))


def _open_strands(options: Options, paired: bool) -> list[int]:
    """--nofw and --norc speak of the fragment's strand, and the orientation says what that is for a mate."""
    forward, reverse = options.forward, options.reverse
    strands = options.orientation if paired else "ff"
    return [forward + 2 * reverse if strand == "f" else reverse + 2 * forward for strand in strands]


def _longest_gap(options: Options, length: int) -> int:
    """The longest gap that the minimum score allows in a read of this length, and that a band can hold."""
    scoring = options.scoring
    perfect = scoring.match_bonus * length
    affordable = perfect - scoring.min_score(length)
    if options.local:  # a gap must also cost less than clipping the shorter of its two sides
        affordable = min(affordable, perfect // 2)
    longest = max(
        (affordable - opening) // extension if extension else WIDEST_BAND
        for opening, extension in (scoring.deletion, scoring.insertion)
    )
    return min(max(longest, 0), widest_local_band(perfect) - 1)


def make_settings(options: Options, paired: bool, filler: Filler = NO_FILLER) -> Settings:
    """Turns the options into arrays, with a table for each that depends on the read's length."""
    scoring = options.scoring
    lengths = range(LONGEST_READ + 1)
    spacing = PAIRED_SPACING if paired and not options.split else 1
    penalties = [*map(scoring.mismatch_penalty, range(N_SYMBOL >> 2)), scoring.n_penalty]
    perfect = scoring.match_bonus * np.array(lengths)
    min_scores = reportable_scores = np.array([scoring.min_score(length) for length in lengths]) - perfect
    clip = options.clip_penalty if options.split else 0
    least_reported = scoring.min_score(0) if options.split else 0
    least_counted = min(options.seeding.seed_length * scoring.match_bonus, least_reported)
    if options.split:  # both ends may have been charged for a clip
        reportable_scores = least_reported - 2 * clip - perfect
        min_scores = least_counted - 2 * clip - perfect
    splitting: dict[str, Any] = {
        "least_reported": least_reported,
        "least_counted": least_counted,
        "unpaired_penalty": options.unpaired_penalty,
        "pairing": options.pairing,
    }
    intervals = [int(options.seeding.seed_interval(length) * spacing + 0.5) for length in lengths]
    costs: dict[str, Any] = {
        "match": scoring.match_bonus,
        "n_penalty": scoring.n_penalty,
        "deletion_first": sum(scoring.deletion),
        "deletion_extend": scoring.deletion[1],
        "insertion_first": sum(scoring.insertion),
        "insertion_extend": scoring.insertion[1],
        "clip": clip,
        "gap_barrier": scoring.gap_barrier if scoring.reach else LONGEST_READ,
        "reach": scoring.reach,
    }
    settings: dict[str, Any] = {
        "costs": Costs(**costs),
        "effort": _effort(options, paired),
        "reporting": Reporting(**{name: getattr(options, name) for name in Reporting._fields}),
        "splitting": SplitRules(**splitting),
        "penalties": np.add(penalties, scoring.match_bonus),
        "row_factors": np.where(np.array(lengths) <= filler.longest_match, filler.dilution, 1),
        "min_scores": np.clip(min_scores, LOWEST_SCORE, int(options.local)),
        "reportable_scores": np.clip(reportable_scores, LOWEST_SCORE, int(options.local)),
        "n_ceilings": np.array([max(scoring.n_ceiling(length), 0) for length in lengths]),
        "seed_intervals": np.clip(intervals, 1, LONGEST_READ),
        "longest_gaps": np.array([_longest_gap(options, length) if paired else 0 for length in lengths]),
        "worst_mismatch": scoring.mismatch[0] + scoring.match_bonus,
        "shortest_read": max(options.shortest_read, 2),
        "open_strands": np.array(_open_strands(options, paired)),
        "tie_seed": options.seed,
    }
    return jax.tree.map(lambda value: np.asarray(value, np.int32), Settings(**settings))


def make_plan(backend: Backend, options: Options, settings: Settings, width: int) -> Plan:
    """The plan for reads of up to `width` bases."""
    lengths = np.arange(min(width, LONGEST_READ) + 1)
    seeds = np.maximum(lengths - settings.effort.seed_length, 0) // settings.seed_intervals[lengths] + 1
    lowest_score = int(settings.min_scores[lengths].min())
    cheapest_gap = int(min(settings.costs.deletion_first, settings.costs.insertion_first))
    band = max(NARROWEST_BAND, 1 << (2 * options.scoring.reach).bit_length())
    longest_gap = int(settings.longest_gaps[lengths].max())
    mate_band = min(
        1 << longest_gap.bit_length(), widest_local_band(options.scoring.match_bonus * int(lengths[-1]))
    )
    if options.split:
        mate_band = WIDEST_BAND
    if options.local:
        fits_int16 = options.scoring.match_bonus * width + 2 * int(settings.costs.clip) <= HIGHEST_INT16_SCORE
    else:
        fits_int16 = lowest_score >= LOWEST_INT16_SCORE and band == NARROWEST_BAND
    return Plan(
        backend=backend,
        layout=Layout(width // 32, BASE_PLANES + max(int(settings.penalties.max()).bit_length(), 3)),
        seeds=int(seeds.max()),
        tiles=max(int(lengths[-1] // settings.effort.seed_length), FEWEST_TILES),
        mismatch_seeds=bool(options.seed_mismatches),
        local=options.local,
        split=options.split,
        band=band,
        mate_band=max(band, mate_band),
        narrowed=options.scoring.reach < band // 2 - 2,
        # Rounded up, so that most scoring schemes share their programs.
        most_gaps=min(max(16, 1 << (-lowest_score // cheapest_gap).bit_length()), MOST_GAPS),
        fits_int16=fits_int16,
    )
