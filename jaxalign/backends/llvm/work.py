"""What `backends.work.for_each` does with a sum and a search, a CPU does faster in one pass."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.llvm.code import INT32, Buffer, Value, Variable
from jaxalign.backends.llvm.routine import Routine
from jaxalign.backends.work import Chunk

Carry = TypeVar("Carry")
# The next unit's owner, and how many of that owner's units came before it.
_Cursor = tuple[Array, Array]
_RUN = 8  # units that are written at once


def for_each(counts: Array, size: int, body: Callable[[Chunk, Carry], Carry], carry: Carry) -> Carry:
    is_flags = counts.dtype == bool
    counts = counts.reshape(-1).astype(jnp.uint8 if is_flags else jnp.int32)
    deal = partial(_deal, _deal_flags if is_flags else _deal_counts, counts, size)

    def advance(state: tuple[Chunk, _Cursor, Carry]) -> tuple[Chunk, _Cursor, Carry]:
        chunk, cursor, carry = state
        carry = body(Chunk(chunk.owner[:size], chunk.rank[:size], chunk.filled), carry)
        return *deal(cursor), carry

    first = deal((jnp.int32(0), jnp.int32(0)))
    return lax.while_loop(lambda state: state[0].filled > 0, advance, (*first, carry))[2]


class _Dealer(NamedTuple):
    """What the routine that fills a chunk works with."""

    code: Routine
    counts: Buffer
    owner_of: Buffer
    rank_of: Buffer

    def put(self, at: Value, owner: Value, rank: Value) -> None:
        self.code.store(self.owner_of, at, self.code.spread(owner, _RUN))
        self.code.store(self.rank_of, at, self.code.spread(rank, _RUN))


def _deal_flags(dealer: _Dealer, cursor: Variable, filled: Variable, room: Value) -> None:
    """Writes the owner, and keeps it if its flag is set. That takes no branch."""
    code, (owner, rank), at = dealer.code, cursor.get(), filled.get()
    code.store(dealer.owner_of, at, owner)
    code.store(dealer.rank_of, at, code.constant(0))
    filled.set(at + code.convert(code.load(dealer.counts, owner), INT32))
    cursor.set((owner + 1, rank))


def _deal_counts(dealer: _Dealer, cursor: Variable, filled: Variable, room: Value) -> None:
    """Writes a whole run of units, and keeps as many as their owner has and the chunk can take."""
    code, (owner, rank), at = dealer.code, cursor.get(), filled.get()
    left = code.load(dealer.counts, owner) - rank
    cursor.set((owner + 1, code.constant(0)))
    with code.when(left > 0):
        dealer.put(at, owner, code.counting(_RUN) + rank)
        kept = code.intrinsic("smin", left, code.intrinsic("smin", room - at, code.constant(_RUN)))
        filled.set(at + kept)
        with code.when(kept < left):
            cursor.set((owner, rank + kept))


def _deal(turn: Callable, counts: Array, size: int, start: _Cursor) -> tuple[Chunk, _Cursor]:
    """Returns the chunk that begins at `start`, with a run's spare room at its end, and the next cursor."""
    code = Routine()
    own_counts, own_start, owners, room = code.inputs(
        (counts, start, jnp.int32(counts.size), jnp.int32(size))
    )
    dealer = _Dealer(code, own_counts, code.output(INT32, size + _RUN), code.output(INT32, size + _RUN))
    cursor, filled = Variable(code, own_start), Variable(code, code.constant(0))
    with code.forever() as end:
        code.leave_unless((cursor.get()[0] < owners) & (filled.get() < room), end)
        turn(dealer, cursor, filled, room)
    with code.when(filled.get() > 0):
        last = [code.load(table, filled.get() - 1) for table in (dealer.owner_of, dealer.rank_of)]
        with code.count(filled.get(), room, _RUN) as at:
            dealer.put(at, *last)
    owner, rank, scalars = code.call(
        (dealer.owner_of, dealer.rank_of, code.results((filled.get(), cursor.get())))
    )
    return Chunk(owner, rank, scalars[0]), scalars[1]
