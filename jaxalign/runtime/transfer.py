"""Moving the index to a device, and results back.

Shapes are compiled in. So that all genomes share their programs, each table is given to them as a view that
claims the length which it would have for the longest text. No memory stands behind the rest of that view, and
`backends.base.Table` keeps every read within the real words.
"""

import ctypes
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxalign.backends.base import Table
from jaxalign.index.build import LONGEST_JUMP, SPARSE_RATES
from jaxalign.index.layout import Index, Tables
from jaxalign.kernels.parts import Parted, PartedScalar, PartedText, SeenSequences, ShiftedTable, has_parts
from jaxalign.kernels.tables import BASE_PLANES, DeviceIndex
from jaxalign.runtime.devices import is_cuda
from jaxalign.runtime.gpu_memory import card_bytes, expected_index_bytes
from jaxalign.support.buffers import BufferPool

FULL_TEXT = 2**32
TEXT_STEP = 2**24
SEQUENCES_ON_A_SMALL_CARD = 2**22
# XLA complains of a program whose arguments seem to take over four fifths of a GPU's memory.
SHARE_OF_CARD = 0.7
PARTS_TABLES_AT_ONCE = 4  # on their way to a device, since JAX may first copy each on the host


def as_table(array: np.ndarray) -> Table:
    words: Any = array.reshape(-1)
    last: Any = np.int32(array.size - 1)
    return Table(words, last)


def flat_tables(index: Index, alt_aware: bool = True) -> DeviceIndex:
    """The index as the kernels read it, still on the host."""
    flat: dict[str, Any] = {
        "starts": as_table(index.tables.starts),
        "alt": as_table((index.alt & alt_aware).astype(np.int32)),
        "jump_length": np.int32(index.jump_length),
        "sequences": np.int32(len(index.names)),
    }
    if not index.parts:
        return DeviceIndex(**flat, **_searched(index.tables))

    def joined(*each: Any) -> Parted:
        return Parted(each) if _is_table(each[0]) else PartedScalar(each)

    parts = jax.tree.map(joined, *(_searched(part.tables) for part in index.parts), is_leaf=_is_table)
    parts["text"] = _parted_text(index, parts["text"])
    return DeviceIndex(**flat, **parts)


def _parted_text(index: Index, tables: Parted) -> PartedText:
    starts = index.tables.starts
    offsets: Any = np.array([part.offset for part in index.parts], np.int64)
    ends = offsets + [32 * len(part.tables.text) for part in index.parts]
    first, last = np.maximum(starts[:-1].searchsorted([offsets, ends], "right") - 1, 0).astype(np.int32)
    shifted = ShiftedTable(as_table(starts.astype(np.uint32)), PartedScalar(tuple(offsets.astype(np.uint32))))
    sequences = SeenSequences(shifted, PartedScalar(tuple(first)), PartedScalar(tuple(last - first + 1)))
    return PartedText(tables, offsets, sequences)


def _is_table(node: Any) -> bool:
    return isinstance(node, Table)


def _searched(tables: Tables) -> dict[str, Any]:
    """The fields of `DeviceIndex` that each part has its own of."""
    return {
        "text": as_table(tables.text),
        "blocks": as_table(tables.blocks),
        "jumps": as_table(tables.jumps),
        "marks": as_table(tables.marks),
        "samples": as_table(tables.samples),
        "whole_text_rows": tuple(tables.whole_text_rows),
        "text_length": np.uint32(32 * len(tables.text)),
    }


def _words_for(bases: int) -> dict[str, int]:
    """The words that each table of `index.layout.Tables` has room for, given so long a text."""
    sequences = bases // 32 if bases == FULL_TEXT else SEQUENCES_ON_A_SMALL_CARD
    return {
        "starts": sequences,
        "alt": sequences,
        "text": bases // 32 * BASE_PLANES,
        "blocks": bases // 4,
        "jumps": 4 * 4**LONGEST_JUMP,
        "marks": bases // 8,
        "samples": sum(bases // rate for rate in SPARSE_RATES),
    }


def _claimed_words(jax_device: Any) -> dict[str, int]:
    if jax_device.platform == "cpu":
        return _words_for(FULL_TEXT)
    if not is_cuda(jax_device):  # it may have no views
        return {}
    size = card_bytes(jax_device)
    room = max(SHARE_OF_CARD * size, expected_index_bytes(size))
    choices = map(_words_for, range(FULL_TEXT, 0, -TEXT_STEP))
    return next((words for words in choices if 4 * sum(words.values()) <= room), {})


def compiled_shapes(tables: DeviceIndex, jax_device: Any) -> DeviceIndex:
    """The shapes that programs see. A table that is longer than the usual claim keeps its own length."""
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), tables)
    if has_parts(tables) and jax_device.platform != "cpu":  # a card has no room for several full claims
        return shapes
    for name, claimed in _claimed_words(jax_device).items():
        claims = jax.tree.map(partial(_claiming, claimed), getattr(shapes, name), is_leaf=_is_table)
        shapes = shapes._replace(**{name: claims})
    return shapes


def _claiming(claimed: int, node: Any) -> Any:
    if not _is_table(node):
        return node
    return node._replace(words=jax.ShapeDtypeStruct((max(claimed, node.words.size),), node.words.dtype))


class _DlTensor(ctypes.Structure):
    """The start of DLPack's description of an array."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("dimensions", ctypes.c_int32),
        ("element", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


_tensor_in = ctypes.PYFUNCTYPE(ctypes.POINTER(_DlTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Claim:
    """Offers a device's array through DLPack under another length. The view keeps its memory alive."""

    def __init__(self, array: Any, length: int) -> None:
        self._array = array
        self._length = length

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()[0], self._array.device.local_hardware_id

    def __dlpack__(self, stream: int | None = None, **_: object) -> object:
        capsule = self._array.__dlpack__(stream=stream)
        _tensor_in(capsule, b"dltensor").contents.shape[0] = self._length
        return capsule


def to_device(tables: DeviceIndex, shapes: DeviceIndex, jax_device: Any) -> DeviceIndex:
    """Places all tables at once, and returns views of these shapes. A CPU uses a mapped file in place."""

    def place(leaf: np.ndarray) -> jax.Array:
        with jax.enable_x64():  # or else the positions of several parts would be cut to 32 bits
            return jax.device_put(leaf, jax_device).block_until_ready()

    def view(array: jax.Array, shape: jax.ShapeDtypeStruct) -> jax.Array:
        if array.shape == shape.shape:
            return array
        with jax.enable_x64():
            return jax.dlpack.from_dlpack(_Claim(array, shape.size), copy=False)

    leaves, structure = jax.tree.flatten(tables)
    with ThreadPoolExecutor(PARTS_TABLES_AT_ONCE if has_parts(tables) else len(tables)) as pool:
        placed = list(pool.map(place, leaves))
    # Only now, since making a view holds the GIL, and would wait for the other copies.
    return jax.tree.unflatten(structure, list(map(view, placed, jax.tree.leaves(shapes))))


class SendingPool(BufferPool):
    """Lends buffers that a card reads where they are. Of any others, JAX first makes a copy."""

    def __init__(self, size: int, jax_device: Any) -> None:
        super().__init__(size)
        self._client = jax_device.client if is_cuda(jax_device) else None

    def _new(self) -> np.ndarray:
        memory = super()._new()
        if self._client:
            with suppress(jax.errors.JaxRuntimeError):  # the system may limit how much memory is pinned
                self._client.dma_map(memory.ctypes.data, memory.nbytes)
                unpin: Any = weakref.finalize(memory, self._client.dma_unmap, memory.ctypes.data)
                unpin.atexit = False
        return memory


def to_host(arrays: Any, jax_device: Any) -> Any:
    """Returns NumPy views of the arrays. From a GPU they go through pinned memory, which is far faster."""
    if is_cuda(jax_device):
        arrays = jax.device_put(
            arrays, jax.sharding.SingleDeviceSharding(jax_device, memory_kind="pinned_host")
        )
    elif jax_device.platform != "cpu":
        return jax.device_get(arrays)
    return jax.tree.map(np.from_dlpack, jax.block_until_ready(arrays))
