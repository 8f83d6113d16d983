"""A thread for each read file, which fills buffers with whole records before they are asked for."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from jaxalign.errors import DataError
from jaxalign.io.files import PIPE_BYTES
from jaxalign.native.vectors import SPAN
from jaxalign.reads.records import END, HEADER, LONGEST_RECORD, ReadLayout, Records
from jaxalign.support.buffers import shared_pool
from jaxalign.support.descriptors import STANDARD_STREAM

FILE_READ_BYTES = 1 << 27  # a whole load, since this thread waits for the GIL after each read and each search
SLACK_BYTES = 1 << 24  # in a region, so that even a load of few records can be long
SPARE_READ_BYTES = 1 << 16  # beyond what a load should need; what is left over must be copied to the next
BYTES_PER_RECORD = 1024  # room that is set aside; what is never filled takes no memory
WAITING_LOADS = 4  # no fewer than 2: a stopped thread may still put a load and its end
PATIENCE_SECONDS = 0.4


class Shelves:
    """Lends buffers that have a region for each file, so that load n of both mates lands in one array.

    A *load* is the records that a reader hands on at one time, which are enough for one or more chunks.
    """

    def __init__(self, files: int, load_records: int, most_records: int) -> None:
        self.load_records = load_records
        self.most_records = most_records
        self._region_bytes = load_records * BYTES_PER_RECORD + LONGEST_RECORD + SLACK_BYTES
        self._files = files
        self._pool = shared_pool(LONGEST_RECORD + files * (self._region_bytes + SPAN))
        self._half_taken: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()

    def region(self, file: int, load: int | None) -> tuple[np.ndarray, int, int]:
        """Returns a buffer, and the start and end of the part of it that this file may fill.

        Files that ask for the same `load` get the same buffer. With None, the buffer is not shared. It
        begins with room for a record that is carried over from the load before.
        """
        with self._lock:
            if load is None or self._files == 1:
                text = self._pool.take()
            elif load in self._half_taken:
                text = self._half_taken.pop(load)
            else:
                text = self._half_taken[load] = self._pool.take()
        start = LONGEST_RECORD + file * (self._region_bytes + SPAN)
        return text, start, start + self._region_bytes


class ReadAhead:
    """Reads one file on a thread of its own, and keeps a few loads of its records waiting."""

    def __init__(self, name: str, layout: ReadLayout, file: int, shelves: Shelves, threads: int) -> None:
        self.source = layout.name(name)
        self._layout = layout
        self._file = file
        self._shelves = shelves
        self._ready: queue.Queue[Records | Exception | None] = queue.Queue(WAITING_LOADS)
        self._failure: Exception | None = None
        self._stopped = threading.Event()
        # A daemon, because nothing can wake a thread that waits on a silent pipe.
        self._thread = threading.Thread(target=self._run, args=(name, threads), name="read", daemon=True)
        self._thread.start()

    def take(self, readers: Sequence["ReadAhead"]) -> Records | None:
        """Returns the next records, of which there is at least one, or None after the last.

        While it waits, a failure of any of `readers` is raised.
        """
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
        """Tells the thread to end, and empties the queue so that it is not left waiting to add to it."""
        self._stopped.set()
        with suppress(queue.Empty):
            while True:
                self._ready.get_nowait()
        self._thread.join(PATIENCE_SECONDS)

    def _run(self, name: str, threads: int) -> None:
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(self._layout.open(name, threads))
                self._layout = self._layout.for_content(stream)
                is_file = Path(name) != STANDARD_STREAM and os.path.isfile(name)  # noqa: PTH113
                for records in self._loads(stream):
                    self._ready.put(records)
                self._ready.put(None)
                # A writer of both mates' pipes must be able to go on until the other has enough too.
                with suppress(DataError):
                    while not (is_file or self._stopped.is_set()) and stream.read1(PIPE_BYTES):
                        pass
            except Exception as error:
                self._failure = error
                self._ready.put(error)
                # Closing a pipe now could kill its writer, and so cut off the mate's file and blame that.
                self._stopped.wait()

    def _loads(self, stream: BufferedIOBase) -> Iterator[Records]:
        """Yields the file's records, `load_records` at a time. A load that outgrows its region comes in
        parts.
        """
        layout = self._layout
        load_records = self._shelves.load_records
        most = self._shelves.most_records
        left_over = np.empty(0, np.uint8)
        total = 0  # records handed on
        shared_loads = 0  # loads begun
        record_bytes = BYTES_PER_RECORD / 8  # a low guess, until some records have been found
        ended = False
        while True:
            load = total // load_records
            # Only the first part of a load shares its buffer with the mate's file.
            text, start, limit = self._shelves.region(self._file, load if load == shared_loads else None)
            shared_loads = load + 1
            end = start + len(left_over)
            text[start:end] = left_over
            lines = np.empty((min(shared_loads * load_records, most) - total, END + 1), np.int32)
            count = 0
            while True:
                found, start, fault = layout.find(text, start, end, ended, lines[count:])
                count += found
                if fault or ended or count == len(lines) or end == limit:
                    break
                if found:
                    record_bytes = (start - int(lines[0, HEADER])) / count
                needed = int((len(lines) - count) * record_bytes) + SPARE_READ_BYTES
                size = stream.readinto1(text[end : min(end + min(needed, FILE_READ_BYTES), limit)].data)
                if self._stopped.is_set():
                    return
                if size == 0:
                    size = len(layout.ending)
                    ended = True
                    text.data[end : end + size] = layout.ending
                end += size
            left_over = text[start:end]
            if count:
                yield Records(layout, self.source, total, text, lines[:count])
            total += count
            exhausted = ended and count < len(lines)
            if fault or (exhausted and len(left_over)):
                rest = left_over.tobytes()
                raise layout.refusal(self.source, total, rest, layout.problem(fault, rest))
            if exhausted or total == most or self._stopped.is_set():
                return
