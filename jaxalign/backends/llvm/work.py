"""What `backends.work.ArrayWork` does with sums, searches and scatters, a CPU does faster in one pass."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxalign.backends.llvm.code import INT32, Value, Variable
from jaxalign.backends.llvm.items import VECTOR
from jaxalign.backends.llvm.routine import Routine
from jaxalign.backends.work import Chunk

Carry = TypeVar("Carry")
# The next unit's owner, and how many of that owner's units came before it.
_Cursor = tuple[Array, Array]


def for_each(counts: Array, size: int, body: Callable[[Chunk, Carry], Carry], carry: Carry) -> Carry:
    counts = counts.reshape(-1).astype(jnp.uint8 if counts.dtype == bool else jnp.int32)

    def advance(state: tuple[Chunk, _Cursor, Carry]) -> tuple[Chunk, _Cursor, Carry]:
        chunk, cursor, carry = state
        carry = body(Chunk(chunk.owner[:size], chunk.rank[:size], chunk.filled), carry)
        return *_deal(counts, size, cursor), carry

    first = _deal(counts, size, (jnp.int32(0), jnp.int32(0)))
    return lax.while_loop(lambda state: state[0].filled > 0, advance, (*first, carry))[2]


def _deal(counts: Array, size: int, cursor: _Cursor) -> tuple[Chunk, _Cursor]:
    """Returns the chunk at the cursor, with a vector's spare room at its end, and the next cursor."""
    code = Routine()
    own_counts, start, owners, room = code.inputs((counts, cursor, jnp.int32(counts.size), jnp.int32(size)))
    owner_of, rank_of = (code.output(INT32, size + VECTOR) for _ in range(2))
    place, filled = Variable(code, start), Variable(code, code.constant(0))

    def put(at: Value, owner: Value, rank: Value) -> None:
        code.store(owner_of, at, code.spread(owner, VECTOR))
        code.store(rank_of, at, code.spread(rank, VECTOR))

    # Each turn writes a whole vector of units, and keeps as many as its owner has and the chunk can take.
    with code.forever() as end:
        (owner, rank), at = place.get(), filled.get()
        code.leave_unless((owner < owners) & (at < room), end)
        left = code.convert(code.load(own_counts, owner), INT32) - rank
        put(at, owner, code.counting(VECTOR) + rank)
        kept = code.intrinsic("smin", left, code.intrinsic("smin", room - at, code.constant(VECTOR)))
        filled.set(at + kept)
        place.set((owner + 1, code.constant(0)))
        with code.when(kept < left):
            place.set((owner, rank + kept))

    with code.when(filled.get() > 0):
        last = code.load(owner_of, filled.get() - 1), code.load(rank_of, filled.get() - 1)
        with code.count(filled.get(), room, VECTOR) as at:
            put(at, *last)
    results = [code.output(INT32) for _ in range(3)]
    for result, value in zip(results, (filled.get(), *place.get()), strict=True):
        code.store(result, 0, value)
    return code.call((Chunk(owner_of, rank_of, results[0]), tuple(results[1:])))  # type: ignore[arg-type]


def keep_greatest(kept: Array, keys: Array, owner: Array) -> Array:
    slots, owners = kept.shape
    code = Routine()
    own_keys, owner_of = code.inputs((keys, owner))
    columns = code.updated(kept)
    # The slots of the latest key's owner are one vector.
    rows = [code.from_index(columns, slot * owners) for slot in range(slots)]
    staging = code.on_stack(np.dtype(np.uint64), slots)
    highest = code.spread(code.constant(-1, staging.dtype), slots)
    number = Variable(code, code.constant(0))
    with code.forever() as end:
        code.leave_unless(number.get() < keys.size, end)
        column = code.load(owner_of, number.get())
        held = Variable(code, code.joined([code.load(row, column) for row in rows]))
        with code.forever() as end_of_run:
            at = number.get()
            code.leave_unless(at < keys.size, end_of_run)
            code.leave_unless(code.compare("eq", code.load(owner_of, at), column), end_of_run)
            key, before = code.load(own_keys, at), held.get()
            above = code.shuffle(before, highest, [slots, *range(slots - 1)])
            after = code.intrinsic("umax", before, code.intrinsic("umin", above, key))
            is_known = code.compare("ne", code.as_bits(code.compare("eq", before, key)), 0)
            held.set(code.select(is_known, before, after))
            number.set(at + 1)
        code.store(staging, 0, held.get())
        for slot, row in enumerate(rows):
            code.store(row, column, code.load(staging, slot))
    return code.call(columns)
