"""Keeps Python's collector of cycles out of a command's start.

Imports and tracing make a great many objects that stay, and looking through them takes a tenth of that time.
"""

import gc


def pause_collector() -> None:
    gc.disable()


def resume_collector() -> None:
    """Ends a pause, if there was one. What was made until now is never looked through."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
