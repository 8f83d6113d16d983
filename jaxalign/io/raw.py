"""A file whose large reads are shared among threads, since one core copies only a few GB a second."""

import io
import os
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

SHARE_BYTES = 1 << 22  # that one thread reads at a time


class RawInput(io.FileIO):
    """Reads a path, or a descriptor that stays open. It has no buffer."""

    def __init__(self, file: Path | int, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, "read")  # starts threads only when they get work
        super().__init__(file, closefd=not isinstance(file, int))

    def readinto(self, buffer: Any) -> int:
        if self._threads == 1 or len(buffer) <= SHARE_BYTES or not self.seekable():
            return super().readinto(buffer)
        position = self.tell()
        shares = [
            self._pool.submit(
                os.preadv, self.fileno(), [memoryview(buffer)[start:][:SHARE_BYTES]], position + start
            )
            for start in range(0, len(buffer), SHARE_BYTES)
        ]
        wait(shares)  # even after a failure, none may go on writing to the buffer
        size = 0
        for share in shares:
            size += share.result()
            if share.result() < SHARE_BYTES:
                break
        self.seek(position + size)
        return size

    def close(self) -> None:
        self._pool.shutdown()
        super().close()
