"""Inflates one piece with libdeflate, whether or not the text before it is known yet."""

from typing import NamedTuple

import numpy as np

from jaxalign.io.gunzip import framing
from jaxalign.io.gunzip.cutting import At, Cut, Piece
from jaxalign.io.gunzip.framing import LONGEST_LEAD, SEAL_TEXT, WINDOW
from jaxalign.io.gunzip.headers import TRAILER_BYTES, after_header
from jaxalign.native import inlined, native
from jaxalign.native.codecs import FUNCTIONS, Functions, crc32, free_inflater, inflate_stream, new_inflater
from jaxalign.native.instructions import borrowed, load8, load32, load64, store8
from jaxalign.support.buffers import BufferPool

# Two made-up windows. A byte that was copied from place p is p % 256 behind the first, and behind the second
# it is greater by 1 + p // 256. Any other byte is the same behind both.
_PLACES = np.arange(WINDOW)
_FIRST_WINDOW = _PLACES.astype(np.uint8).tobytes()
_SECOND_WINDOW = (_PLACES + 1 + _PLACES // 256).astype(np.uint8).tobytes()
_EVERY_BYTE = bytes(range(256))
_STEP = 32  # bytes that are compared at once
_CACHED_BYTES = 1 << 17  # are resolved, and then summed while they are still in the cache


class Inflated(NamedTuple):
    """Holds some text. Any members that lie between its *head* and its *tail* have been checked."""

    text: np.ndarray
    head_end: int  # the head is the text of the first member, which may have begun earlier
    tail_start: int  # the tail is that of a later member which has not ended yet
    trailer: bytes = b""  # of the first member, if it ends here
    second_head: np.ndarray | None = None  # if the window was not known: the head behind _SECOND_WINDOW

    def window_after(self, window: bytes) -> bytes:
        """Returns the window that follows this text, given the one before it."""
        if self.trailer:
            return self.text[self.tail_start :][-WINDOW:].tobytes()
        last = self.text[-WINDOW:]
        if self.second_head is not None:
            last = np.frombuffer(bytearray(last.data), np.uint8)
            _resolve(last, self.second_head[-WINDOW:], _table(window))
        return (window + last.tobytes())[-WINDOW:]

    def finish(self, window: bytes) -> tuple[int, int]:
        """Fills in what was copied from the window. Returns the CRC-32 of the head and that of the tail."""
        head = self.text[: self.head_end]
        second_head = head[:0] if self.second_head is None else self.second_head
        return _finish(FUNCTIONS, head, second_head, _table(window), self.text[self.tail_start :])


def inflate(piece: Piece, window: bytes, rooms: BufferPool) -> Inflated | None:
    """Inflates a piece that follows `window`.

    Returns None unless its text fits in a room and it ends just as its cut says.
    """
    return _one_pass(piece, window, rooms.take())[0]


def inflate_early(piece: Piece, rooms: BufferPool) -> Inflated | None:
    """Does the same before the window is known. That takes two passes, unless the piece starts a member."""
    if piece.start.at is At.MEMBER:
        return inflate(piece, b"", rooms)
    first, head = _one_pass(piece, _FIRST_WINDOW, rooms.take())
    second = first and inflate(head, _SECOND_WINDOW, rooms)
    return first._replace(second_head=second.text) if first and second else None


def _one_pass(piece: Piece, window: bytes, room: np.ndarray) -> tuple[Inflated | None, Piece]:
    """Also returns as much of the piece as belongs to its first member."""
    if not (piece.size and {piece.start.at, piece.end.at} <= {At.MEMBER, At.BLOCK}):
        return None, piece
    in_member, is_sealed = piece.start.at is At.BLOCK, piece.end.at is At.BLOCK
    memory = piece.buffer.data
    first_byte = memory[LONGEST_LEAD]
    lead = framing.lead(window, first_byte, piece.start.bit) if in_member else bytes([first_byte])
    seal = framing.seal(piece.byte_after, piece.end.bit) if is_sealed else b""
    start, end = LONGEST_LEAD + 1 - len(lead), LONGEST_LEAD + piece.size
    memory[start : LONGEST_LEAD + 1] = lead
    memory[end : end + len(seal)] = seal
    size, head_end, trailer_at, tail_start = _inflate_members(
        FUNCTIONS, room, piece.buffer[: end + len(seal)], start, end, in_member
    )
    memory[LONGEST_LEAD] = first_byte
    if size < 0 or (is_sealed and room[tail_start:size][-len(SEAL_TEXT) :].tobytes() != SEAL_TEXT):
        return None, piece
    skipped = len(window) if in_member else 0
    text = room[skipped : size - is_sealed * len(SEAL_TEXT)]
    if not trailer_at:
        return Inflated(text, len(text), len(text)), piece
    trailer = memory[trailer_at : trailer_at + TRAILER_BYTES].tobytes()
    head = piece._replace(size=trailer_at + TRAILER_BYTES - LONGEST_LEAD, end=Cut(At.MEMBER))
    return Inflated(text, head_end - skipped, tail_start - skipped, trailer), head


@native
def _inflate_members(
    functions: Functions, room: np.ndarray, data: np.ndarray, at: int, end: int, in_member: bool
) -> tuple[int, int, int, int]:
    """Inflates data[at:end], and on into the seal if one follows. Checks every member but the first.

    Returns the size of the text, or -1; where the head ends; where its trailer is in `data`, or 0; and where
    the tail starts.
    """
    inflater = new_inflater(functions)
    size = head_end = trailer_at = tail_start = 0
    while True:
        if not in_member:
            at = after_header(functions, data[:end], at)
            if at < 0:
                break
        in_member = False
        status, used, made = inflate_stream(functions, inflater, room[size:], data[at:])
        at += used
        size += made
        if status or at + TRAILER_BYTES > end:
            at = len(data) if not status and at > end else -1
            break
        if not trailer_at:
            head_end, trailer_at = size, at
        elif load32(data, at) != crc32(functions, 0, room[tail_start:size]) or load32(data, at + 4) != made:
            at = -1
            break
        tail_start = size
        at += TRAILER_BYTES
        while at < end and data[at] == 0:  # gzip allows such padding
            at += 1
        if at == end:
            break
    free_inflater(functions, inflater)
    return size if at == len(data) else -1, head_end, trailer_at, tail_start


def _table(window: bytes) -> np.ndarray:
    return np.frombuffer(_EVERY_BYTE + window, np.uint8)


@native
def _resolve(first: np.ndarray, second: np.ndarray, table: np.ndarray) -> None:
    """Makes `first` the true text: table[256 * (second - first) + first], with the difference modulo 256."""
    first, second, table = borrowed(first), borrowed(second), borrowed(table)
    whole = len(second) - len(second) % _STEP
    for start in range(0, whole, _STEP):
        differences = np.uint64(0)
        for at in range(start, start + _STEP, 8):
            differences |= load64(first, at) ^ load64(second, at)
        if differences:
            for offset in range(_STEP):
                _resolve_byte(first, second, table, start + offset)
    for at in range(whole, len(second)):
        _resolve_byte(first, second, table, at)


@inlined
def _resolve_byte(first: np.ndarray, second: np.ndarray, table: np.ndarray, at: int) -> None:
    byte = load8(first, at)
    store8(first, at, load8(table, ((load8(second, at) - byte) & 255) << 8 | byte))


@native
def _finish(
    functions: Functions, head: np.ndarray, second_head: np.ndarray, table: np.ndarray, tail: np.ndarray
) -> tuple[int, int]:
    crc = 0
    for start in range(0, len(head), _CACHED_BYTES):
        end = start + _CACHED_BYTES
        _resolve(head[start:end], second_head[start:end], table)
        crc = crc32(functions, crc, head[start:end])
    return crc, crc32(functions, 0, tail)
