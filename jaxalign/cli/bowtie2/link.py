"""`jaxalign link-bowtie2`: fills a folder with scripts that have the names of Bowtie2's programs."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxalign.cli.bowtie2.grammar import PROGRAMS
from jaxalign.errors import DataError
from jaxalign.support.atomic import atomic_file, writing

EXECUTABLE = 0o777  # less the umask
FIRST_LINES = b"#!/bin/sh\n# Written by `jaxalign link-bowtie2`. This runs jaxalign, not Bowtie2.\n"


def link(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    folder = given["folder"].absolute()
    scripts = [folder / program for program in PROGRAMS]
    for script in scripts:
        if os.path.lexists(script) and not _is_ours(script):
            raise DataError(f"{script}: another program has this name; remove it, or choose another folder")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for script in scripts:
        with atomic_file(script, EXECUTABLE) as stream:
            stream.write(FIRST_LINES + os.fsencode(_command(script.name)))
    notify(f'Wrote {", ".join(PROGRAMS)}. To use them: export PATH={shlex.quote(str(folder))}:"$PATH"')


def _is_ours(script: Path) -> bool:
    with suppress(OSError), script.open("rb") as file:
        return file.read(len(FIRST_LINES)) == FIRST_LINES
    return False


def _command(program: str) -> str:
    """Names this Python and this copy of the package, since a pipeline runs in an environment of its own."""
    beside_package = shlex.quote(str(Path(__file__).parents[3]))
    return (
        f'export PYTHONPATH={beside_package}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {shlex.quote(sys.executable)} -P -m jaxalign {program} "$@"\n'
    )
