"""Makes sure that Ctrl-C, SIGTERM and SIGHUP end the command, and leave no partial output.

All raise KeyboardInterrupt, which normally unwinds the run. But Python drops one that lands in a finalizer
or a callback, where it may even leave the import lock held, and delays one during a long call into C.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
INTERRUPTED = 130
GRACE_SECONDS = 1.0

partial_files: set[Path] = set()


def stop_on_signals() -> None:
    """Makes each of SIGNALS interrupt the run, and end the process if it is still there a moment later."""
    _handle_signals_with(_interrupt_once)
    sys.unraisablehook = _report_all_but_interrupts
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    threading.Thread(target=_leave_after_signal, args=(arrivals,), name="signals", daemon=True).start()


def _handle_signals_with(handler: Callable[[int, object], None]) -> None:
    for number in SIGNALS:
        # What is ignored stays so: SIGINT in a background job, and SIGHUP under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _interrupt_once(number: int, frame: object) -> None:
    """Raises KeyboardInterrupt for the first signal only, as a second would break off the clean-up."""
    _handle_signals_with(lambda *_: None)
    raise KeyboardInterrupt


def _report_all_but_interrupts(dropped: "sys.UnraisableHookArgs") -> None:
    if dropped.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(dropped)


def _leave_after_signal(arrivals: int) -> None:
    while os.read(arrivals, 1)[0] not in SIGNALS:
        pass
    time.sleep(GRACE_SECONDS)
    try:
        for path in partial_files.copy():
            with suppress(OSError):
                path.unlink()
        os.write(2, b"jaxalign: interrupted\n")
    finally:
        os._exit(INTERRUPTED)
