"""Makes sure that Ctrl-C and SIGTERM end the command, and leave no partial output.

Both raise KeyboardInterrupt, which normally unwinds the run. But Python drops one that lands in a finalizer
or a callback, where it may even leave the import lock held, and delays one during a long call into C.
"""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from jaxalign.caches import discard_temporary_cache

INTERRUPTED = 130
GRACE_SECONDS = 1.0

partial_files: set[Path] = set()


def stop_on_signals() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    threading.Thread(target=_leave_after_signal, args=(arrivals,), name="signals", daemon=True).start()


def _leave_after_signal(arrivals: int) -> None:
    while os.read(arrivals, 1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(GRACE_SECONDS)
    try:
        for path in partial_files.copy():
            with suppress(OSError):
                path.unlink()
        discard_temporary_cache()
        os.write(2, b"jaxalign: interrupted\n")
    finally:
        os._exit(INTERRUPTED)
