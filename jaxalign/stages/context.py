"""What every stage is given: the compile-time plan, and the run-time settings.

The stages hold a score as its distance below a perfect one. In local mode an unmatched base therefore
costs the match bonus as well, and the report adds the perfect score back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.backends.base import Backend
from jaxalign.backends.work import count_not_above
from jaxalign.kernels.dp import HIGHEST_INT16_SCORE, LOWEST_INT16_SCORE, LOWEST_SCORE, NARROWEST_BAND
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
    band: int  # diagonals
    narrowed: bool  # whether the options ask for fewer, by more than its rounding
    most_gaps: int
    fits_int16: bool
    observer: Observer | None = None  # for --debug-read

    def note(self, event: str, **values: object) -> None:
        """Shows arrays to the observer as the program runs. With no observer nothing is compiled."""
        if observer := self.observer:
            jax.debug.callback(lambda values: observer(event, values), values, ordered=True)


class Effort(NamedTuple):
    """As in `Options`."""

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
    mixed: Array
    discordant: Array
    min_mapq: Array
    most_listed: Array


class Settings(NamedTuple):
    costs: Costs
    effort: Effort
    reporting: Reporting
    penalties: Array  # by a symbol's quality
    # The next three go by read length.
    min_scores: Array
    n_ceilings: Array
    seed_intervals: Array
    worst_mismatch: Array  # the unit of the search's margins
    shortest_read: Array
    open_strands: Array  # for mates 1 and 2: bit 0 if the forward strand is searched, bit 1 the reverse
    tie_seed: Array


def _effort(options: Options, paired: bool) -> Effort:
    preset = options.seeding
    tries = -(-preset.tries // (1 + paired))
    own: dict = {
        "seed_length": preset.seed_length,
        "shortest_seed": options.seed_length or preset.seed_length - SEED_SHORTENING,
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


def make_settings(options: Options, paired: bool) -> Settings:
    scoring, lengths = options.scoring, range(LONGEST_READ + 1)
    bonus, spacing = scoring.match_bonus, PAIRED_SPACING if paired else 1
    penalties = [*map(scoring.mismatch_penalty, range(N_SYMBOL >> 2)), scoring.n_penalty]
    min_scores = [scoring.min_score(length) - bonus * length for length in lengths]
    costs = (
        *(bonus, scoring.n_penalty),
        *(sum(scoring.deletion), scoring.deletion[1], sum(scoring.insertion), scoring.insertion[1]),
        *(options.gap_barrier if scoring.reach else LONGEST_READ, scoring.reach),
    )
    values: list = [
        Costs(*costs),  # type: ignore[arg-type]
        _effort(options, paired),
        Reporting(options.mixed, options.discordant, options.min_mapq, options.most_listed),  # type: ignore[arg-type]
        np.add(penalties, bonus),
        np.clip(min_scores, LOWEST_SCORE, int(options.local)),
        np.array([max(options.n_ceiling(length), 0) for length in lengths]),
        np.clip([int(options.seeding.seed_interval(n) * spacing + 0.5) for n in lengths], 1, LONGEST_READ),
        scoring.mismatch[0] + bonus,
        max(options.shortest_read, 2),
        np.array(_open_strands(options, paired)),
        options.seed,
    ]
    return jax.tree.map(lambda value: np.asarray(value, np.int32), Settings(*values))


def make_plan(backend: Backend, options: Options, settings: Settings, width: int) -> Plan:
    """The plan for reads of up to `width` bases."""
    lengths = np.arange(min(width, LONGEST_READ) + 1)
    seeds = np.maximum(lengths - settings.effort.seed_length, 0) // settings.seed_intervals[lengths] + 1
    lowest_score = int(settings.min_scores[lengths].min())
    cheapest_gap = int(min(settings.costs.deletion_first, settings.costs.insertion_first))
    band = max(NARROWEST_BAND, 1 << (2 * options.scoring.reach).bit_length())
    return Plan(
        backend=backend,
        layout=Layout(width // 32, BASE_PLANES + max(int(settings.penalties.max()).bit_length(), 3)),
        seeds=int(seeds.max()),
        tiles=max(int(lengths[-1] // settings.effort.seed_length), FEWEST_TILES),
        mismatch_seeds=bool(options.seed_mismatches),
        local=options.local,
        band=band,
        narrowed=options.scoring.reach < band // 2 - 2,
        # Rounded up, so that most scoring schemes share their programs.
        most_gaps=min(max(16, 1 << (-lowest_score // cheapest_gap).bit_length()), MOST_GAPS),
        fits_int16=options.scoring.match_bonus * width <= HIGHEST_INT16_SCORE
        if options.local
        else lowest_score >= LOWEST_INT16_SCORE and band == NARROWEST_BAND,
    )


def sequence_at(index: DeviceIndex, position: Array) -> Array:
    """The sequence that holds a text position; the nearest one for a position in the padding."""
    return jnp.clip(count_not_above(index.starts, position) - 1, 0, index.sequences - 1)
