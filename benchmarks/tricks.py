"""Times nvBowtie's tricks against the plain way, on one batch of real seeds and hits.

python -m benchmarks.tricks INDEX R1 R2
"""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxalign.backends.work import Chunk, gather_ranges, iota, take
from jaxalign.index.store import load_index
from jaxalign.kernels import fm, screen
from jaxalign.kernels.seed_search import Seed, SeedState, SeedTables, seed_search
from jaxalign.kernels.tables import BASE_PLANES, read_words, signed, unsigned
from jaxalign.kernels.walk import WALK, Row
from jaxalign.options import Input, Options
from jaxalign.reads.batch import pack_symbols
from jaxalign.reads.chunks import read_chunks
from jaxalign.reads.parse import parse
from jaxalign.runtime.devices import choose_devices
from jaxalign.runtime.programs import tracing
from jaxalign.runtime.transfer import flat_tables
from jaxalign.stages.candidates import Candidates, home_of
from jaxalign.stages.context import Plan, make_plan, make_settings
from jaxalign.stages.locate import locate, select
from jaxalign.stages.mapping import Ranges, map_seeds
from jaxalign.stages.prepare import prepare
from jaxalign.stages.score import Search, Slots, align_targets, band_around
from jaxalign.stages.seeding import SEED_ROWS

WIDTH = 160
REPEATS = 50
FIRST_ROUND_HITS = Options().most_hits // 16


def milliseconds(function: Callable, search: Search, items: Any) -> float:
    """Repeats run inside one program, since a call from Python takes as long as most of these do."""

    def repeated(search: Search, items: Any, zero: Array) -> Any:
        def again(_: Array, last: Any) -> Any:
            # Each repeat seems to need the last, or the compiler would run only one.
            nothing = signed(jax.tree.leaves(last)[0][0]) & zero
            return function(search, jax.tree.map(lambda x: x + nothing.astype(x.dtype), items))

        return lax.fori_loop(
            0, REPEATS, again, jax.tree.map(jnp.zeros_like, jax.eval_shape(function, search, items))
        )

    compiled = jax.jit(repeated).lower(search, items, np.int32(0)).compile()
    times = []
    for _ in range(5):
        began = time.perf_counter()
        jax.block_until_ready(compiled(search, items, np.int32(0)))
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times) / REPEATS


def sorted_first(function: Callable, key: Callable) -> Callable:
    """Sort on the key's upper 16 bits, run, and put the results back in order."""

    def run(search: Search, items: Any) -> Any:
        keys = (key(items) >> 16).astype(jnp.uint16)
        _, order = lax.sort_key_val(keys, iota(keys.size))
        results = function(search, jax.tree.map(lambda column: take(column, order), items))
        return jax.tree.map(lambda column: column.at[order].set(column, unique_indices=True), results)

    return run


def comparisons(plan: Plan, search: Search) -> dict[str, tuple[Callable, Callable, Any]]:
    """For each trick: the way in use, the other way, and the items that both take."""
    backend, sizes, layout = plan.backend, plan.backend.sizes, plan.layout
    queue = Chunk(iota(sizes.seeded_reads), jnp.int32(0), jnp.int32(sizes.seeded_reads))
    hit_count = jnp.int32(sizes.hits // 2)

    def seed_round(search: Search, round_: Array) -> Ranges:
        shared = SeedTables(search.reference, search.reads.strands, jnp.uint32(SEED_ROWS))
        return map_seeds(plan, search.settings, shared, queue, queue.gather(search.reads.length), round_)

    @jax.jit
    def first_hits(search: Search) -> tuple[Row, screen.Hit, Ranges, Array]:
        ranges = seed_round(search, jnp.int32(0))
        taken = select(
            search.settings.effort,
            ranges.size,
            ranges.reverse,
            jnp.int32(SEED_ROWS),
            jnp.int32(FIRST_ROUND_HITS),
        )
        hits = gather_ranges(jnp.cumsum(taken.reshape(-1), dtype=jnp.int32), jnp.int32(0), sizes.hits // 2)
        own, read = hits.gather(ranges), hits.owner // taken.shape[1]
        origin = locate(plan, search, hits, own, read)
        located = screen.Hit(2 * read + own.reverse, origin, take(search.reads.length, read))
        return Row(own.row + unsigned(hits.rank), own.direction), located, ranges, hits.owner

    rows, hits, ranges, owners = first_hits(search)

    def two_phases(search: Search, rows: Row) -> Array:
        walk = backend.iterate(WALK, search.reference, rows, hit_count)
        return take(search.reference.samples, walk.sample) + unsigned(walk.steps)

    def one_pass(search: Search, rows: Row) -> Array:
        def kernel(ops: Any, index: Any, row: Row) -> Array:
            walk = lax.while_loop(
                WALK.running, partial(WALK.step, ops, index, row), WALK.start(ops, index, row)
            )
            return ops.load(index.samples, walk.sample) + unsigned(walk.steps)

        return backend.map(kernel, search.reference, rows, hit_count)

    def screened(search: Search, hits: screen.Hit) -> Any:
        shared = screen.ScreenTables(search.reference.text, search.reads.strands, search.settings.costs)
        return backend.map(partial(screen.screen, layout, False), shared, hits, hit_count)

    def banded(search: Search, hits: screen.Hit) -> Any:
        zero, reverse = jnp.zeros_like(hits.strand), hits.strand & 1
        sequence, diagonal = home_of(backend, search.reference, Candidates(zero, zero, hits.origin, reverse))
        slots = Slots(zero, sequence, reverse, zero, zero, diagonal, zero + plan.band // 2, zero)
        targets = band_around(plan, search.reference, hits.strand >> 1, slots)
        return align_targets(plan, search, targets, hit_count, plan.band)[0]

    def seeds(search: Search, seeds: Seed, packed: bool = False) -> Any:
        def step_from_planes(ops: Any, shared: SeedTables, seed: Seed, state: SeedState) -> SeedState:
            at = jnp.maximum(seed.end - 1 - state.match.depth, 0)
            words = read_words(ops, layout, shared.strands, seed.strand, at >> 5, BASE_PLANES)
            low, high, n = (signed(word >> unsigned(at & 31)) & 1 for word in words)
            match = fm.extend(ops, shared.reference, jnp.int32(0), state.match, low + 2 * high + 4 * n)
            return SeedState(match, signed((match.size != 0) & (match.depth < seed.length)))

        machine = seed_search(layout)._replace(step=step_from_planes) if packed else seed_search(layout)
        never_grow = SeedTables(search.reference, search.reads.strands, ~jnp.uint32(0))
        return backend.iterate(machine, never_grow, seeds, jnp.int32(seeds.end.size))

    def three_launches(search: Search, rounds: Seed) -> Any:
        return [seeds(search, jax.tree.map(lambda x, r=r: x.reshape(3, -1)[r], rounds)) for r in range(3)]

    def plain_hits(search: Search, items: tuple) -> Any:
        return jax.tree.map(lambda column: take(column, items[1]), items[0][:-1])

    def packed_hits(search: Search, items: tuple) -> Any:
        row, size, reverse, direction, offset, _ = items[0]
        tag = take(signed(size) << 12 | offset << 2 | direction << 1 | reverse, items[1])
        return take(row, items[1]), tag >> 12, tag & 1, tag >> 1 & 1, tag >> 2 & 1023

    round_, strand, place = jnp.indices((3, 2 * sizes.seeded_reads, 7), jnp.int32).reshape(3, -1)
    rounds = Seed(strand, 22 + 6 * round_ + 18 * place, jnp.full_like(strand, 22))
    bands = jax.tree.map(lambda column: column[::4], hits)
    return {
        "Sort hits before locate": (two_phases, sorted_first(two_phases, lambda rows: rows.row), rows),
        "Sort hits before the screen": (screened, sorted_first(screened, lambda hits: hits.origin), hits),
        "Sort hits before DP": (banded, sorted_first(banded, lambda hits: hits.origin), bands),
        "Locate in one pass": (two_phases, one_pass, rows),
        "Seed from packed reads": (seeds, partial(seeds, packed=True), rounds),
        "Pack ranges into 8 bytes": (plain_hits, packed_hits, (ranges, owners)),
        "Three rounds in one launch": (three_launches, seeds, rounds),
    }


def main(prefix: str, *read_files: str) -> None:
    device = choose_devices()[0]
    if not device.is_gpu:  # LLVM's kernels cannot hold the loop that one trick tries
        device = choose_devices(kernels="xla")[0]
    source = Input(first=read_files[:1], second=read_files[1:])
    with closing(read_chunks(source, device.batch_reads, 1)) as chunks:
        batch = parse(next(chunks))
    symbols = np.zeros((len(batch.reads), WIDTH), np.uint8)
    pack_symbols(batch, np.arange(len(symbols), dtype=np.int32), symbols)
    settings = make_settings(Options(), paired=True)
    plan = make_plan(device.backend(), Options(), settings, WIDTH)
    print(f"On {device}, in ms.\n\n| Trick | Without | With |\n|---|---|---|")
    with tracing():
        reads = jax.jit(partial(prepare, plan))(
            settings, symbols, batch.reads["length"], batch.reads["name_hash"]
        )
        search = jax.device_put(Search(flat_tables(load_index(prefix, 4)), settings, reads))
        for trick, (*ways, items) in comparisons(plan, search).items():
            print(f"| {trick} |", *(f"{milliseconds(way, search, items):.3f} |" for way in ways), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
