"""Runs this copy of jaxalign as a Snakemake job, with no shell between the job's values and the command."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from jaxalign.errors import JaxalignError
from jaxalign.support.caches import can_write, has_roots_code, user_cache

SPARE_CACHE = Path(".snakemake/jaxalign")

Launch = Callable[..., None]


@contextmanager
def launcher(job: Any) -> Iterator[Launch]:
    """Yields a function that runs jaxalign with given arguments. `job` is a script's `snakemake` object.

    A failure goes to the job's log, and also to Snakemake's output.
    """
    with ExitStack() as stack:
        log = stack.enter_context(Path(job.log[0]).open("w+")) if job.log else None

        def launch(arguments: Sequence[str], variables: Mapping[str, str] = {}) -> None:
            megabytes = job.resources.get("mem_mb")
            if isinstance(megabytes, int) and megabytes and not os.environ.get("JAXALIGN_MEMORY"):
                variables = {"JAXALIGN_MEMORY": f"{megabytes}M", **variables}
            _run(arguments, variables, log)

        try:
            yield launch
        except JaxalignError as error:
            if log and not log.tell():
                print(f"jaxalign: {error}", file=log)
            sys.exit(f"Rule {job.rule}: {error}")


def _run(arguments: Sequence[str], variables: Mapping[str, str], log: TextIO | None) -> None:
    # With no home to write in, each job would otherwise compile for itself.
    cache = user_cache() if has_roots_code() or can_write(user_cache()) else SPARE_CACHE.resolve()
    search_path = filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")))
    own = {"PYTHONPATH": os.pathsep.join(search_path), "JAXALIGN_CACHE": str(cache)}
    command = [sys.executable, "-P", "-m", "jaxalign", *arguments]
    if status := subprocess.run(command, env={**os.environ, **own, **variables}, stderr=log).returncode:
        lines = Path(log.name).read_text(errors="replace").splitlines() if log else []
        cause = [line.removeprefix("jaxalign: ") for line in lines if line.startswith("jaxalign: ")]
        raise JaxalignError(cause[-1] if cause else f"jaxalign {arguments[0]} ended with status {status}")
