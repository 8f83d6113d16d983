"""`jaxalign align --sample-sheet`: one process aligns every sample, and the small ones side by side."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxalign.cli.arguments import gathered
from jaxalign.cli.progress import progress_bar
from jaxalign.cli.start import Start
from jaxalign.errors import DataError, JaxalignError, UsageError
from jaxalign.index.cache import index_inputs
from jaxalign.io.overwriting import Inputs
from jaxalign.options import Input, Options, Output, Running
from jaxalign.options.input import LANE_FIELDS
from jaxalign.sheets.outputs import output_for, output_paths
from jaxalign.sheets.sheet import Sample, read_sheet
from jaxalign.support.atomic import writing
from jaxalign.support.sizes import unpacked_mb
from jaxalign.support.timing import Clock

if TYPE_CHECKING:
    from jaxalign.aligner import Aligner

# A sample gets a thread for each so many megabytes of reads, which is about a GPU's batch. So those that run
# together hold no more in memory than one large sample does.
MB_PER_THREAD = 100
# Each keeps up to about twenty files open, and a process is often allowed only 1,024.
MOST_AT_ONCE = 32

_log = logging.getLogger("jaxalign")


class _Job(NamedTuple):
    name: str
    source: Input
    output: Output


def samples(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    """A sample that fails does not stop the others."""
    options = gathered(Options, given)
    running = gathered(Running, given)
    if any(given.get(name) for name in (*LANE_FIELDS, "second", "read_groups", "debug_read")):
        raise UsageError(
            "--sample-sheet names the reads and their read groups; "
            "leave out -1, -2, -U and their like, --rg, --rg-id and --debug-read"
        )
    output = gathered(Output, given)
    output.check_mode(options.split)
    sheet = read_sheet(given["sample_sheet"], _existing, _log.warning)
    if any(sample.assay for sample in sheet.values()):
        _log.warning(
            "The sheet's column assay is only for the workflow; here every sample gets the options given."
        )
    jobs = [_job(name, sample, given, output) for name, sample in sheet.items()]
    start = Start(running)
    with start.clock("start"):
        reads = (Path(file) for job in jobs for file in job.source.files)
        inputs = Inputs([given["sample_sheet"], *index_inputs(given["index"]), *reads])
        outputs = [path for job in jobs for path in output_paths(job.output)]
        for path in outputs:
            inputs.refuse_overwriting(path)
        for folder in {path.parent for path in outputs}:
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
    aligner = start.aligner(given["index"], options, notify)
    with progress_bar(not running.quiet) as progress:
        side_by_side = _SideBySide(aligner, running, inputs, command_line, start.clock, notify, progress)
        faults = side_by_side.align(jobs)
    start.print_times()
    if faults:
        raise DataError(
            f"{len(faults)} of {len(jobs)} samples failed, and the rest are complete. {faults[0]}"
        )


def _existing(name: str, place: str) -> str:
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    if not path.is_file():
        raise UsageError(f"{place}: there is no file {name!r}; give its path from {Path.cwd()}, or in full")
    return str(path)


def _job(name: str, sample: Sample, given: dict[str, Any], output: Output) -> _Job:
    source = gathered(Input, given | {field: tuple(files) for field, files in sample.reads.items()})
    return _Job(name, source, replace(output_for(name, output), read_groups=sample.groups))


class _SideBySide:
    """Deals the threads out among the samples, in the sheet's order."""

    def __init__(
        self,
        aligner: "Aligner",
        running: Running,
        inputs: Inputs,
        command_line: list[str],
        clock: Clock,
        notify: Callable[[str], None],
        progress: Callable[[int], None],
    ) -> None:
        self._aligner = aligner
        self._running = running
        self._inputs = inputs  # of all samples, as one's output could name another's reads
        self._command_line = command_line
        self._clock = clock
        self._notify = notify
        self._progress = progress
        self._reads_done: dict[str, int] = {}
        self._idle = threading.Semaphore(aligner.workers)
        self._stopping = threading.Event()

    def align(self, jobs: list[_Job]) -> list[str]:
        """Returns a line for each sample that failed."""
        self._reads_done = dict.fromkeys((job.name for job in jobs), 0)
        workers = self._aligner.workers
        outcomes = []
        with ThreadPoolExecutor(workers) as pool:
            try:
                for job in jobs:
                    by_size = 1 + int(unpacked_mb(job.source.files) / MB_PER_THREAD)
                    share = min(
                        max(by_size, math.ceil(workers / MOST_AT_ONCE), workers // len(jobs)), workers
                    )
                    for _ in range(share):
                        self._idle.acquire()
                    outcomes.append(pool.submit(self._try_one, job, share))
                return [fault for outcome in outcomes if (fault := outcome.result())]
            finally:
                self._stopping.set()  # after an interrupt, the samples under way remove their partial files

    def _try_one(self, job: _Job, share: int) -> str | None:
        """A sample's messages are shown together, at its end."""
        lines = [f"== {job.name}"]
        try:
            self._align_one(job, share, lines.append)
        except JaxalignError as error:
            _log.warning(fault := f"Sample {job.name}: {error}")
            return fault
        finally:
            self._idle.release(share)
        self._notify("\n".join(lines))
        return None

    def _align_one(self, job: _Job, share: int, notify: Callable[[str], None]) -> None:
        from jaxalign.cli.one_sample import Reporter, align_sample
        from jaxalign.cli.outputs import claims, open_sinks

        running = replace(self._running, threads=min(share, self._running.threads))
        output = job.output
        if output.sort_memory:
            output = replace(output, sort_memory=output.sort_memory * share // self._aligner.workers)
        clock = Clock()
        with ExitStack() as stack:
            sinks = open_sinks(job.source, output, claims(stack, self._inputs), stack, running.threads)
            aligner = self._aligner.with_threads(running.threads)
            reporter = Reporter(notify, clock, nullcontext(partial(self._count, job.name)))
            align_sample(aligner, job.source, sinks, running, self._command_line, reporter)
        self._clock.add(clock)

    def _count(self, name: str, reads: int) -> None:
        if self._stopping.is_set():
            raise CancelledError
        self._reads_done[name] = reads
        self._progress(sum(self._reads_done.values()))
