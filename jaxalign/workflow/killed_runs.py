"""Lifts the lock that a killed Snakemake leaves on its folder, once it is certain that no run holds it."""

import atexit
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

RUNS = Path(".snakemake/jaxalign-runs")
# With an empty Snakefile, since ours would call this again.
UNLOCK = "-m", "snakemake", "--unlock", "--snakefile", os.devnull, "--workflow-profile", "none"


def note_this_run() -> None:
    """Leaves a note of this process, which stays only if the process is killed."""
    RUNS.mkdir(parents=True, exist_ok=True)
    note = RUNS.resolve() / f"{os.getpid()}@{socket.gethostname()}"
    note.touch()
    atexit.register(note.unlink, missing_ok=True)


def unlock_after_killed_runs() -> None:
    """Runs `snakemake --unlock` if every noted run is dead and no other is at work in this folder."""
    notes = list(RUNS.glob("*@*"))
    if not notes or not all(map(_is_dead, notes)) or _another_snakemake_works_here():
        return
    # If this fails, the run goes on to Snakemake's own message about the lock.
    if subprocess.run([sys.executable, *UNLOCK], capture_output=True).returncode == 0:
        for note in notes:
            note.unlink(missing_ok=True)


def _is_dead(note: Path) -> bool:
    """Tells whether a note's run has ended. A run on another host may not have."""
    pid, _, host = note.name.partition("@")
    return host == socket.gethostname() and not psutil.pid_exists(int(pid))


def _another_snakemake_works_here() -> bool:
    """Finds a run that has left no note, such as one of another workflow."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter(["cwd", "cmdline"]):
        # It starts as `python .../snakemake` or as `python -m snakemake`.
        is_snakemake = any(Path(word).name == "snakemake" for word in (process.info["cmdline"] or [])[:3])
        if is_snakemake and process.pid not in ours and process.info["cwd"] == str(Path.cwd()):
            return True
    return False
