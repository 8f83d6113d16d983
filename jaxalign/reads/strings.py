"""Finds the bytes of the strings in a list or a NumPy array, without copying or making an object for each."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.native import native
from jaxalign.native.instructions import call, signed

Texts = Sequence[str | bytes] | np.ndarray
NOT_ASCII = 0xFF


class Strings(NamedTuple):
    """Says where some strings lie in memory."""

    addresses: np.ndarray  # int64
    lengths: np.ndarray  # int64
    owner: object  # keeps the addresses valid


class _Python(NamedTuple):
    """Holds the addresses of some functions of Python's stable C interface."""

    PyGILState_Ensure: int
    PyGILState_Release: int
    PyErr_Clear: int
    PyList_GetItem: int
    PyBytes_AsStringAndSize: int
    PyUnicode_AsUTF8AndSize: int


def address_of(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


_PYTHON = _Python(*(address_of(ctypes.pythonapi, name) for name in _Python._fields))


def checked(texts: Texts, what: str) -> Texts:
    """Returns a caller's strings in a form that `strings_of` takes slices of. `what` names them in errors."""
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) == 0:
        raise UsageError(f"the {what} are one string; give a list with a string for each read")
    if not isinstance(texts, np.ndarray):
        return texts if isinstance(texts, list | tuple) else list(texts)
    holds_strings = texts.ndim == 1 and (texts.dtype.kind in "SUTO" or not len(texts))
    if not (holds_strings or (texts.ndim == 2 and texts.dtype == np.uint8)):
        raise UsageError(
            f"the {what} are an array of {texts.dtype} with the shape {texts.shape}; "
            "give an array of strings, or one of uint8 with a row of letters for each read"
        )
    return texts


def strings_of(texts: Texts, what: str) -> Strings:
    if not isinstance(texts, np.ndarray):
        return _of_list(texts if type(texts) is list else list(texts), what)
    if texts.dtype.kind in "TO":
        return _of_list(texts.tolist(), what)
    if texts.dtype.kind == "U":
        points = np.ascontiguousarray(texts, texts.dtype.newbyteorder("=")).view(np.uint32)
        rows = np.minimum(points, NOT_ASCII, out=np.empty(len(points), np.uint8), casting="unsafe")
    else:
        rows = np.ascontiguousarray(texts).view(np.uint8)
    rows = np.asarray(rows).reshape(len(texts), -1)
    rows.flags.writeable = False  # so one compiled loop serves all arrays
    return Strings(*_unpadded_rows(rows), rows)


@native
def _unpadded_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's address, and its length without the zeros that end it."""
    count, width = rows.shape
    addresses = np.empty(count, np.int64)
    lengths = np.empty(count, np.int64)
    for row in range(count):
        length = width
        while length and not rows[row, length - 1]:
            length -= 1
        addresses[row] = signed(rows.ctypes.data) + row * width
        lengths[row] = length
    return addresses, lengths


def _of_list(texts: list, what: str) -> Strings:
    """No other thread may have the list."""
    strings = Strings(np.empty(len(texts), np.int64), np.empty(len(texts), np.int64), texts)
    if _find_items(_PYTHON, id(texts), isinstance(texts[0], str), strings.addresses, strings.lengths):
        return strings
    return _of_list([_as_bytes(text, what) for text in texts], what)


def _as_bytes(text: object, what: str) -> bytes:
    if isinstance(text, str):
        return text.encode(errors="replace")
    try:
        return bytes(memoryview(text))  # type: ignore[arg-type]
    except TypeError:
        raise UsageError(f"one of the {what} is a {type(text).__name__}; give str or bytes") from None


@native
def _find_items(
    python: _Python, texts: int, are_str: bool, addresses: np.ndarray, lengths: np.ndarray
) -> bool:
    """Takes the address of a list. Returns whether all its items are of the one kind, str or else bytes."""
    state = call(python.PyGILState_Ensure, ())
    found = True
    for number in range(len(addresses)):
        item = call(python.PyList_GetItem, (texts, number))
        address = signed(addresses.ctypes.data) + number * addresses.itemsize
        length = signed(lengths.ctypes.data) + number * lengths.itemsize
        if are_str:
            addresses[number] = call(python.PyUnicode_AsUTF8AndSize, (item, length))
            found = addresses[number] != 0
        else:
            found = np.int32(call(python.PyBytes_AsStringAndSize, (item, address, length))) == 0
        if not found:
            call(python.PyErr_Clear, ())
            break
    call(python.PyGILState_Release, (state,))
    return found
