"""The C interfaces of ISA-L (igzip_lib.h) and libdeflate (libdeflate.h), for `native` loops.

The `isal` and `deflate` packages ship both, but their Python functions take the GIL back after each block.
Addresses reach the loops as arguments, since cached machine code must not hold any.
"""

import ctypes
import weakref
from typing import Any, NamedTuple

import numpy as np
from deflate import _deflate
from isal import igzip_lib

from jaxalign.native import inlined
from jaxalign.native.instructions import call, signed

GZIP_HEADER_BYTES = 10

_ISAL = ctypes.CDLL(igzip_lib.__file__)
_LIBDEFLATE = ctypes.CDLL(_deflate.__file__)
_ISAL_ZSTREAM = np.dtype(
    [
        ("next_in", np.uintp),
        ("avail_in", np.uint32),
        ("total_in", np.uint32),
        ("next_out", np.uintp),
        ("avail_out", np.uint32),
        ("total_out", np.uint32),
        ("hufftables", np.uintp),
        ("level", np.uint32),
        ("level_buf_size", np.uint32),
        ("level_buf", np.uintp),
        ("end_of_stream", np.uint16),
        ("flush", np.uint16),
        ("gzip_flag", np.uint16),
        ("hist_bits", np.uint16),
        ("internal_state", np.uint64, 2**15),  # private to ISA-L, which needs a third of this
    ],
    align=True,
)
_ISAL_DEF_LVL1_DEFAULT = 276 * 1024
# More than an isal_huff_histogram and an isal_hufftables take, with either size of distance table.
_ISAL_HISTOGRAM_BYTES = 24 * 1024
_ISAL_HUFFTABLES_BYTES = 40 * 1024
_IGZIP_GZIP = 1
_SUCCESS = 0  # COMP_OK and LIBDEFLATE_SUCCESS

_new_compressor = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
    ("libdeflate_alloc_compressor", _LIBDEFLATE)
)
_free_compressor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("libdeflate_free_compressor", _LIBDEFLATE))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Functions(NamedTuple):
    """Holds the address of each C function that the loops call."""

    isal_deflate_stateless_init: int
    isal_deflate_stateless: int
    isal_update_histogram: int
    isal_create_hufftables: int
    libdeflate_gzip_compress: int
    libdeflate_alloc_decompressor: int
    libdeflate_gzip_decompress_ex: int
    libdeflate_deflate_decompress_ex: int
    libdeflate_free_decompressor: int
    libdeflate_crc32: int


FUNCTIONS = Functions(
    *(_address((_ISAL if name.startswith("isal") else _LIBDEFLATE)[name]) for name in Functions._fields)
)


class Deflater(NamedTuple):
    """Holds a compression library's working memory, for one thread at a time."""

    level: int
    compressor: int  # libdeflate's, or 0 for ISA-L
    stream: np.ndarray
    level_buffer: np.ndarray
    huffman_tables: np.ndarray  # for ISA-L's level 0; empty where each block gets its own


def isal_deflater(level: int) -> Deflater:
    """Makes a deflater that uses ISA-L, at its level 0 or 1."""
    tables = np.zeros(0 if level else _ISAL_HUFFTABLES_BYTES, np.uint8)
    return Deflater(level, 0, np.zeros(1, _ISAL_ZSTREAM), np.zeros(_ISAL_DEF_LVL1_DEFAULT, np.uint8), tables)


def libdeflate_deflater(level: int) -> Deflater:
    compressor = _new_compressor(level)
    if not compressor:
        raise MemoryError
    deflater = Deflater(
        level, compressor, np.zeros(0, _ISAL_ZSTREAM), np.zeros(0, np.uint8), np.zeros(0, np.uint8)
    )
    # At exit a thread may still be compressing.
    weakref.finalize(deflater.stream, _free_compressor, compressor).atexit = False  # type: ignore[misc]
    return deflater


@inlined
def fit_codes(functions: Functions, deflater: Deflater, sample: np.ndarray) -> None:
    """Fits the Huffman codes of ISA-L's level 0 to a sample. It must be called before `put_member`.

    Every symbol gets a code, whether or not the sample holds it.
    """
    if len(deflater.huffman_tables):
        histogram = deflater.level_buffer[:_ISAL_HISTOGRAM_BYTES]  # which level 0 has no other use for
        histogram[:] = 0
        call(functions.isal_update_histogram, (sample.ctypes.data, len(sample), histogram.ctypes.data))
        call(functions.isal_create_hufftables, (deflater.huffman_tables.ctypes.data, histogram.ctypes.data))


@inlined
def put_member(functions: Functions, deflater: Deflater, out: np.ndarray, payload: np.ndarray) -> int:
    """Writes one gzip member, with a header of GZIP_HEADER_BYTES. Returns its size, or 0 if it cannot."""
    if deflater.compressor:
        arguments = deflater.compressor, payload.ctypes.data, len(payload), out.ctypes.data, len(out)
        return call(functions.libdeflate_gzip_compress, arguments)
    call(functions.isal_deflate_stateless_init, (deflater.stream.ctypes.data,))
    stream = deflater.stream[0]
    stream.next_in, stream.avail_in = payload.ctypes.data, len(payload)
    stream.next_out, stream.avail_out = out.ctypes.data, len(out)
    stream.level_buf, stream.level_buf_size = deflater.level_buffer.ctypes.data, len(deflater.level_buffer)
    stream.level = deflater.level
    stream.end_of_stream = 1
    stream.gzip_flag = _IGZIP_GZIP
    if len(deflater.huffman_tables):
        stream.hufftables = deflater.huffman_tables.ctypes.data
    status = np.int32(call(functions.isal_deflate_stateless, (deflater.stream.ctypes.data,)))
    return signed(stream.total_out) if status == _SUCCESS else 0


@inlined
def new_inflater(functions: Functions) -> int:
    inflater = call(functions.libdeflate_alloc_decompressor, ())
    if not inflater:
        raise MemoryError
    return inflater


@inlined
def free_inflater(functions: Functions, inflater: int) -> None:
    call(functions.libdeflate_free_decompressor, (inflater,))


@inlined
def inflate_member(functions: Functions, inflater: int, out: np.ndarray, member: np.ndarray) -> bool:
    """Inflates one gzip member into `out`.

    Returns whether it was exactly one member, had the right CRC-32 and size, and has filled `out`.
    """
    used = np.zeros(1, np.intp)
    arguments = inflater, member.ctypes.data, len(member), out.ctypes.data, len(out), used.ctypes.data, 0
    status = np.int32(call(functions.libdeflate_gzip_decompress_ex, arguments))
    return bool(status == _SUCCESS) and used[0] == len(member)


@inlined
def inflate_stream(
    functions: Functions, inflater: int, out: np.ndarray, stream: np.ndarray
) -> tuple[int, int, int]:
    """Inflates bare deflate blocks into `out`, up to the one that is marked as the last.

    Returns libdeflate's status, which is 0 for success, and then the bytes that were used and made.
    """
    sizes = np.zeros(2, np.intp)
    spans = stream.ctypes.data, len(stream), out.ctypes.data, len(out)
    arguments = (inflater, *spans, sizes.ctypes.data, sizes[1:].ctypes.data)
    status = np.int32(call(functions.libdeflate_deflate_decompress_ex, arguments))
    return signed(status), sizes[0], sizes[1]


@inlined
def crc32(functions: Functions, crc: int, data: np.ndarray) -> int:
    """Continues a CRC-32 over `data`."""
    return call(functions.libdeflate_crc32, (crc, data.ctypes.data, len(data))) & 0xFFFFFFFF
