"""Times jaxalign and the peers on a workspace's data. No measurement is taken twice."""

import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data import Reads, ReadSet, Workspace
from benchmarks.measure import Run, measure
from benchmarks.peers import Peer, command
from benchmarks.threads import CORES

JAXALIGN = (sys.executable, "-m", "jaxalign")
FEW_READS = 1000


class Runner:
    def __init__(self, data: Workspace, extra: Sequence[str]) -> None:
        self.data, self._extra = data, extra
        self._warm_up = functools.cache(self._warm_up_now)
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
    ) -> Iterator[tuple[Run, Path]]:
        """One run of `jaxalign align`, and the BAM file that it wrote."""
        with tempfile.TemporaryDirectory(dir=self.data.folder) as folder:
            bam = Path(folder, "out.bam")
            files = ["-x", index, "-1", reads.first, "-2", reads.second, "-o", bam]
            words = [*JAXALIGN, "align", *files, "--time", *options, *self._extra]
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

    def _align(
        self, read_set: ReadSet, count: int, suffix: str, options: tuple[str, ...], cores: int | None
    ) -> tuple[Run, int]:
        """A run with a warm compilation cache, and its exact number of reads."""
        self._warm_up(ReadSet(read_set.genome, read_set.genome), options)
        reads = self.data.reads(read_set, count, suffix)
        with self.output(self.index(read_set.genome), reads, options, cores) as (run, _):
            return run, reads.count

    def _warm_up_now(self, read_set: ReadSet, options: tuple[str, ...]) -> None:
        with self.output(self.index(read_set.genome), self.data.reads(read_set, FEW_READS), options):
            pass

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
        """Reads a second from plain FASTQ, without start-up or indexing."""
        common = self.peer_values(peer, read_set.genome, cores)

        def run_on(reads: Reads) -> Run:
            return measure(command(peer.align, first=reads.first, second=reads.second, **common), cores)

        reads = self.data.reads(read_set, count)
        run = run_on(reads)
        seconds = peer.reported_seconds(run) or run.seconds - run_on(self.data.reads(read_set, 2)).seconds
        if seconds <= 0:
            raise ValueError(f"{count:,} reads are too few to time {peer.name}; raise --peer-reads")
        return reads.count / seconds
