"""Times jaxalign and the peers on a workspace's data. No measurement is taken twice."""

import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.data import Reads, ReadSet, Workspace
from benchmarks.measure import Run, measure
from benchmarks.peers import Peer, command
from benchmarks.threads import CORES

JAXALIGN = (sys.executable, "-m", "jaxalign")
FEW_READS = 1000
WARM_UP_PAIRS = 200_000  # enough to reach every loop that a long run does


class Runner:
    def __init__(self, data: Workspace, extra: Sequence[str]) -> None:
        self.data, self._extra = data, extra
        self.align = functools.cache(self._align)
        self.build_index = functools.cache(self._build_index)
        self.build_peer_index = functools.cache(self._build_peer_index)
        self.peer_rate = functools.cache(self._peer_rate)

    def index(self, genome: str) -> Path:
        prefix = self.data.folder / genome
        if not prefix.with_suffix(".jxi").exists():
            self.build_index(genome, None)
        return prefix

    @contextmanager
    def output(
        self,
        index: Path,
        reads: Reads,
        options: Sequence[str] = (),
        cores: int | None = None,
        environment: Mapping[str, str] | None = None,
        name: str = "out.bam",
    ) -> Iterator[tuple[Run, Path]]:
        """One run of `jaxalign align`, and the file that it wrote. An option may name others in {folder}."""
        with tempfile.TemporaryDirectory(dir=self.data.folder) as folder:
            bam = Path(folder, name)
            options = [option.replace("{folder}", folder) for option in options]
            files = ["-x", index, "-1", reads.first, "-2", reads.second, "-o", bam]
            words = [*JAXALIGN, "align", *files, *options, *self._extra]
            yield measure(words, cores, environment), bam

    def first_and_second_run(self, read_set: ReadSet, count: int, options: Sequence[str]) -> list[Run]:
        """From a FASTA file and empty caches, as a new user starts."""
        fasta, reads = self.data.fasta(read_set.genome), self.data.reads(read_set, count)
        caches = ("NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")
        environment = {name: value for name, value in os.environ.items() if name not in caches}
        runs = []
        with tempfile.TemporaryDirectory(dir=self.data.folder) as environment["JAXALIGN_CACHE"]:
            for _ in range(2):
                with self.output(fasta, reads, options, environment=environment) as (run, _):
                    runs.append(run)
        return runs

    def median(
        self,
        genome: str,
        reads: Reads,
        options: Sequence[str] = (),
        runs: int = 1,
        name: str = "out.bam",
        environment: Mapping[str, str] | None = None,
        cores: int | None = None,
    ) -> Run:
        """The middle one of some runs, all with a warm compilation cache."""

        def run_with(*more: str) -> Run:
            with self.output(self.index(genome), reads, [*options, *more], cores, environment, name) as (
                run,
                _,
            ):
                return run

        run_with("--upto", str(WARM_UP_PAIRS))
        timed = sorted((run_with() for _ in range(runs)), key=lambda run: run.seconds)
        return replace(timed[runs // 2], all_seconds=tuple(run.seconds for run in timed) if runs > 1 else ())

    def _align(
        self,
        read_set: ReadSet,
        count: int,
        suffix: str,
        options: tuple[str, ...],
        cores: int | None,
        runs: int = 1,
    ) -> tuple[Run, int]:
        """A run on simulated reads, and its exact number of reads."""
        reads = self.data.reads(read_set, count, suffix)
        return self.median(read_set.genome, reads, options, runs, cores=cores), reads.count

    def _build_index(self, genome: str, cores: int | None) -> Run:
        if genome != "bacterium":
            self.build_index("bacterium", None)  # fills the compilation cache
        prefix = self.data.folder / genome
        prefix.with_suffix(".jxi").unlink(missing_ok=True)
        # A build that is held to a few cores stands for a machine with no GPU.
        environment = {**os.environ, "JAX_PLATFORMS": "cpu"} if cores else None
        return measure([*JAXALIGN, "index", self.data.fasta(genome), prefix], cores, environment)

    def _peer_folder(self, peer: Peer, genome: str) -> Path:
        return self.data.folder / f"{genome}.{peer.name}"

    def _build_peer_index(self, peer: Peer, genome: str, cores: int | None) -> Run:
        assert peer.index
        folder = self._peer_folder(peer, genome)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fasta = self.data.fasta(genome)
        run = measure(command(peer.index, fasta=fasta, index=folder / "index", threads=cores or CORES), cores)
        (folder / "done").touch()
        return run

    def peer_values(self, peer: Peer, genome: str, cores: int | None) -> dict[str, object]:
        """For its command's template, with its index built."""
        folder = self._peer_folder(peer, genome)
        if peer.index and not (folder / "done").exists():
            self.build_peer_index(peer, genome, None)
        return {"fasta": self.data.fasta(genome), "index": folder / "index", "threads": cores or CORES}

    def _peer_rate(self, peer: Peer, read_set: ReadSet, count: int, cores: int | None) -> float:
        return self.peer_rate_on(peer, read_set.genome, self.data.reads(read_set, count), cores)

    def peer_rate_on(self, peer: Peer, genome: str, reads: Reads, cores: int | None) -> float:
        """Reads a second from plain FASTQ, without start-up or indexing."""
        common = self.peer_values(peer, genome, cores)

        def run_on(reads: Reads) -> Run:
            return measure(command(peer.align, first=reads.first, second=reads.second, **common), cores)

        run = run_on(reads)
        one_pair = self.data.reads(ReadSet(genome, genome), 2)
        seconds = peer.reported_seconds(run) or run.seconds - run_on(one_pair).seconds
        if seconds <= 0:
            raise ValueError(f"{reads.count:,} reads are too few to time {peer.name}; raise --peer-reads")
        return reads.count / seconds
