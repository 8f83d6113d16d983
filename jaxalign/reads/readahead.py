"""A thread for each read file, which fills buffers with whole records before they are asked for."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from io import BufferedReader
from pathlib import Path

import numpy as np

from jaxalign.buffers import BufferPool
from jaxalign.files import STANDARD_STREAM, input_name, open_input
from jaxalign.native.vectors import SPAN
from jaxalign.reads.records import (
    END,
    LONGEST_RECORD,
    NEWLINE,
    Records,
    find_records,
    layout_problem,
    refusal,
)

FILE_READ_BYTES = 1 << 22  # large, since this thread waits for the GIL after each read and each search
PIPE_READ_BYTES = 1 << 19  # a codec waits until it has this much, while the writer may wait on the mate
BYTES_PER_RECORD = 1024  # room that is set aside; what is never filled takes no memory
WAITING_LOADS = 2  # no fewer: a stopped thread may still put a load and its end
PATIENCE_SECONDS = 0.4


class Shelves:
    """Buffers with a region for each file, so that load n of both mates is read into one array."""

    def __init__(self, files: int, load_records: int) -> None:
        self.load_records = load_records
        self._region_bytes = load_records * BYTES_PER_RECORD + LONGEST_RECORD + FILE_READ_BYTES
        self._files = files
        self._pool = BufferPool(files * (self._region_bytes + SPAN))
        self._half_taken: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()

    def region(self, file: int, load: int | None) -> tuple[np.ndarray, int, int]:
        """A buffer and the range that this file may fill. With no `load`, the buffer is not shared."""
        with self._lock:
            if load is None or self._files == 1:
                text = self._pool.take()
            elif load in self._half_taken:
                text = self._half_taken.pop(load)
            else:
                text = self._half_taken[load] = self._pool.take()
        start = file * (self._region_bytes + SPAN)
        return text, start, start + self._region_bytes


class ReadAhead:
    def __init__(self, path: Path, file: int, shelves: Shelves, threads: int) -> None:
        self.source = input_name(path)
        self._file, self._shelves = file, shelves
        self._ready: queue.Queue[Records | Exception | None] = queue.Queue(WAITING_LOADS)
        self._failure: Exception | None = None
        self._stopped = threading.Event()
        # A daemon, because nothing can wake a thread that waits on a silent pipe.
        self._thread = threading.Thread(target=self._run, args=(path, threads), name="read", daemon=True)
        self._thread.start()

    def take(self, readers: Sequence["ReadAhead"]) -> Records | None:
        """The next records, at least one; None after the last. A failure of any of `readers` ends a wait."""
        while True:
            try:
                item = self._ready.get(timeout=PATIENCE_SECONDS)
            except queue.Empty:
                item = next((reader._failure for reader in readers if reader._failure), None)
                if item is None:
                    continue
            if isinstance(item, Exception):
                raise item
            return item

    def stop(self) -> None:
        self._stopped.set()
        with suppress(queue.Empty):
            while True:
                self._ready.get_nowait()
        self._thread.join(PATIENCE_SECONDS)

    def _run(self, path: Path, threads: int) -> None:
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(open_input(path, threads))
                is_file = path != STANDARD_STREAM and path.is_file()
                for records in self._loads(stream, FILE_READ_BYTES if is_file else PIPE_READ_BYTES):
                    self._ready.put(records)
                self._ready.put(None)
            except Exception as error:
                self._failure = error
                self._ready.put(error)
                # Closing a pipe now could kill its writer, and so cut off the mate's file and blame that.
                self._stopped.wait()

    def _loads(self, stream: BufferedReader, read_bytes: int) -> Iterator[Records]:
        """Loads of `load_records` records. One that outgrows its region comes in parts."""
        load_records = self._shelves.load_records
        left_over = np.empty(0, np.uint8)
        total, shared_loads, ended = 0, 0, False
        while True:
            load = total // load_records
            text, start, limit = self._shelves.region(self._file, load if load == shared_loads else None)
            shared_loads = load + 1
            end = start + len(left_over)
            text[start:end] = left_over
            lines = np.empty((shared_loads * load_records - total, END + 1), np.int32)
            count = 0
            while True:
                found, start, fault = find_records(text, start, end, lines[count:])
                count += found
                if fault or ended or count == len(lines) or end == limit:
                    break
                size = stream.readinto1(text[end : min(end + read_bytes, limit)].data)
                if self._stopped.is_set():
                    return
                if size == 0:  # the last line may lack its newline
                    text[end], size, ended = NEWLINE, 1, True
                end += size
            left_over = text[start:end]
            if count:
                yield Records(self.source, total, text, lines[:count])
            total += count
            exhausted = ended and count < len(lines)
            if fault or (exhausted and len(left_over)):
                rest = left_over.tobytes()
                raise refusal(self.source, total, rest, layout_problem(fault, rest))
            if exhausted or self._stopped.is_set():
                return
