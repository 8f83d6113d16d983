"""The C interface of htslib (hts.h, hfile.h and sam.h), as far as writing a file needs it.

pysam ships it, but wants a Python object for each record, or holds the GIL while its samtools runs.
"""

import ctypes
import os
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from pysam import libchtslib

from jaxalign.native import native
from jaxalign.native.instructions import call, signed

# bam1_t. `data` is a BAM record from its name on, with `l_extranul` more zeros to align the CIGAR.
BAM1 = np.dtype(
    [
        ("pos", np.int64),
        ("tid", np.int32),
        ("bin", np.uint16),
        ("qual", np.uint8),
        ("l_extranul", np.uint8),
        ("flag", np.uint16),
        ("l_qname", np.uint16),
        ("n_cigar", np.uint32),
        ("l_qseq", np.int32),
        ("mtid", np.int32),
        ("mpos", np.int64),
        ("isize", np.int64),
        ("id", np.uint64),
        ("data", np.uintp),
        ("l_data", np.int32),
        ("m_data", np.uint32),
        ("mempolicy", np.uint32),
    ],
    align=True,
)
USER_OWNS_STRUCT_AND_DATA = 3
_LOG_OFF = 0

_HTSLIB = ctypes.CDLL(libchtslib.__file__)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments, use_errno=True)((name, _HTSLIB))


_set_log_level = _function("hts_set_log_level", None, c_int)
_open_descriptor = _function("hdopen", c_void_p, c_int, c_char_p)
_open = _function("hts_hopen", c_void_p, c_void_p, c_char_p, c_char_p)
_close = _function("hts_close", c_int, c_void_p)
_add_option = _function("hts_opt_add", c_int, c_void_p, c_char_p)
_apply_options = _function("hts_opt_apply", c_int, c_void_p, c_void_p)
_free_options = _function("hts_opt_free", None, c_void_p)
_parse_header = _function("sam_hdr_parse", c_void_p, c_size_t, c_char_p)
_write_header = _function("sam_hdr_write", c_int, c_void_p, c_void_p)
_free_header = _function("sam_hdr_destroy", None, c_void_p)
_begin_index = _function("sam_idx_init", c_int, c_void_p, c_void_p, c_int, c_char_p)
_WRITE_RECORD = ctypes.cast(_HTSLIB.sam_write1, c_void_p).value or 0
_errno_location = ctypes.CFUNCTYPE(ctypes.POINTER(c_int))(("__errno_location", ctypes.CDLL(None)))


def _require(succeeded: object) -> None:
    if not succeeded:
        raise _error(ctypes.set_errno(0))


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number) if number else "htslib gives no cause")


class CramFile:
    """A CRAM file that htslib writes, for one thread at a time. A failure raises OSError."""

    def __init__(self, descriptor: int) -> None:
        _set_log_level(_LOG_OFF)
        self._descriptor = os.dup(descriptor)  # htslib closes it
        self._header = 0
        stream = _open_descriptor(self._descriptor, b"w")
        self._file = stream and _open(stream, b"-", b"wc")
        _require(self._file)

    def set(self, option: str) -> None:
        """Takes one `key=value`, as samtools does after --output-fmt-option."""
        options = c_void_p()
        _require(_add_option(ctypes.byref(options), os.fsencode(option)) == 0)
        status = _apply_options(self._file, options)
        _free_options(options)
        _require(status == 0)

    def write_header(self, text: bytes) -> None:
        self._header = _parse_header(len(text), text)
        _require(self._header and _write_header(self._file, self._header) == 0)

    def begin_index(self, descriptor: int) -> None:
        self._index_path = f"/dev/fd/{descriptor}".encode()  # htslib keeps the pointer
        _require(_begin_index(self._file, self._header, 0, self._index_path) == 0)

    def write(self, records: np.ndarray) -> None:
        """Takes an array of BAM1. htslib copies them, and encodes them on its own threads."""
        errno = np.ctypeslib.as_array(_errno_location(), (1,))
        written, cause = _write_records(_WRITE_RECORD, self._file, self._header, records, errno)
        if not written:
            raise _error(cause)

    def close(self) -> None:
        """Ends the file, unless that has been done."""
        file, self._file = self._file, None
        if file:
            status = _close(file)
            _free_header(self._header)
            _require(status == 0)

    def disconnect(self) -> None:
        """Discards whatever is written from now on, so that the file never looks whole.

        Another thread may be in any method but `close`.
        """
        if self._file:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._descriptor, inheritable=False)
            os.close(nowhere)


@native
def _write_records(
    write_record: int, file: int, header: int, records: np.ndarray, errno: np.ndarray
) -> tuple[bool, int]:
    """Returns whether all were written, and if not, this thread's errno before Python can change it."""
    errno[0] = 0
    for number in range(len(records)):
        record = signed(records.ctypes.data) + number * records.itemsize
        if np.int32(call(write_record, (file, header, record))) < 0:
            return False, errno[0]
    return True, 0
