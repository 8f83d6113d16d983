"""What every stage is given: the compile-time plan, and the run-time settings."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.backends.base import Backend
from jaxalign.backends.work import count_not_above
from jaxalign.kernels.dp import LOWEST_INT16_SCORE
from jaxalign.kernels.tables import BASE_PLANES, Costs, DeviceIndex, Layout
from jaxalign.options import LONGEST_READ, Options
from jaxalign.reads.batch import N_SYMBOL

# A read's candidates, and later its alignments, lie in this many slots: arrays are [slots, reads].
SLOTS = 16
# Bowtie2 spaces the seeds of mates this much further apart.
PAIRED_SPACING = 1.2


@dataclass(frozen=True)
class Plan:
    """All that is compiled in. It is kept small, so that few programs are ever compiled."""

    backend: Backend
    layout: Layout
    seeds: int  # the most on one strand in one round
    most_gaps: int
    fits_int16: bool


class Settings(NamedTuple):
    costs: Costs
    penalties: Array  # by a symbol's quality
    # The next three go by read length.
    min_scores: Array
    n_ceilings: Array
    seed_intervals: Array
    seed_length: Array
    reseeds: Array
    seed_rows: Array
    hits: Array
    tries: Array
    tie_seed: Array


def make_settings(options: Options, paired: bool) -> Settings:
    scoring, effort = options.scoring, options.seeding
    lengths = range(LONGEST_READ + 1)
    spacing = PAIRED_SPACING if paired else 1
    values = (
        [scoring.mismatch_penalty(quality) for quality in range(N_SYMBOL >> 2)] + [scoring.n_penalty],
        [scoring.min_score(length) for length in lengths],
        [options.n_ceiling(length) for length in lengths],
        [max(1, int(effort.seed_interval(length) * spacing + 0.5)) for length in lengths],
        effort.seed_length,
        effort.reseeds,
        8,
        48,
        8,
        options.seed % 2**31,
    )
    costs = (
        scoring.n_penalty,
        sum(scoring.deletion),
        scoring.deletion[1],
        sum(scoring.insertion),
        scoring.insertion[1],
        options.gap_barrier,
    )
    arrays: list = [np.asarray(value, np.int32) for value in (*costs, *values)]
    return Settings(Costs(*arrays[: len(costs)]), *arrays[len(costs) :])


def make_plan(backend: Backend, settings: Settings, width: int) -> Plan:
    """The plan for reads of up to `width` bases."""
    lengths = np.arange(min(width, LONGEST_READ) + 1)
    seeds = np.maximum(lengths - settings.seed_length, 0) // settings.seed_intervals[lengths] + 1
    lowest_score = int(settings.min_scores[lengths].min())
    cheapest_gap = int(min(settings.costs.deletion_first, settings.costs.insertion_first))
    return Plan(
        backend=backend,
        layout=Layout(width // 32, BASE_PLANES + int(settings.penalties.max()).bit_length()),
        seeds=int(seeds.max()),
        most_gaps=max(1, -lowest_score // cheapest_gap),
        fits_int16=lowest_score >= LOWEST_INT16_SCORE,
    )


def sequence_at(index: DeviceIndex, position: Array) -> Array:
    """The sequence that holds a text position; the nearest one for a position in the padding."""
    return jnp.clip(count_not_above(index.starts, position) - 1, 0, index.sequences - 1)
