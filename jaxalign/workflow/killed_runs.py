"""Lifts the lock that a killed Snakemake leaves on its folder, once it is certain that no run holds it."""

import atexit
import os
import shutil
import socket
from pathlib import Path

import psutil

RUNS, LOCKS = Path(".snakemake/jaxalign-runs"), Path(".snakemake/locks")


def note_this_run() -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    note = RUNS.resolve() / f"{os.getpid()}@{socket.gethostname()}"
    note.touch()
    atexit.register(note.unlink, missing_ok=True)


def unlock_after_killed_runs() -> None:
    """A lock that is newer than every note belongs to a run that we know nothing of."""
    notes = list(RUNS.glob("*@*"))
    if not notes or not all(map(_is_dead, notes)):
        return
    noted = max(note.stat().st_mtime for note in notes)
    if all(lock.stat().st_mtime <= noted for lock in LOCKS.glob("*")):
        shutil.rmtree(LOCKS, ignore_errors=True)
    for note in notes:
        note.unlink(missing_ok=True)


def _is_dead(note: Path) -> bool:
    """Of a run on another host nothing is known."""
    pid, _, host = note.name.partition("@")
    return host == socket.gethostname() and not psutil.pid_exists(int(pid))
