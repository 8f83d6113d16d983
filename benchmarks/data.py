"""The references and read sets, made on first use and kept in the work folder."""

import functools
import gzip
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from benchmarks import genomes, large_genomes, repeats, storage
from benchmarks.genomes import Genome
from benchmarks.simulation import LazyText, Profile, Truth, record_size, simulate

SEED = 1
CONTIGS = 100_000
HUMAN_BASES = 49 * 63_025_521  # by default; the larger genomes shrink with it
# Left free for the indexes, the peers and the output, which share the memory with the reads.
HEADROOM = 45e9
WRITERS = {"fq": storage.write_plain, "fq.gz": storage.write_gzip, "fq.bgz": storage.write_bgzf}


class ReadSet(NamedTuple):
    name: str
    genome: str
    profile: Profile = Profile()
    regions: Callable[[np.ndarray], np.ndarray] | None = None


USUAL = ReadSet("usual", "reference")
HUMAN = ReadSet("human", "human")
WHEAT = ReadSet("wheat", "wheat")
SMALL_WHEAT = ReadSet("small-wheat", "small-wheat")
CATALOGUE = ReadSet("catalogue", "catalogue")
FOREIGN = ReadSet("foreign", "reference", Profile(foreign_share=0.9))
BACTERIAL = ReadSet("bacterial", "bacterium")
HARD = {
    "Satellite repeats": ReadSet("satellite", "reference", regions=repeats.satellites),
    "Simple repeats": ReadSet("simple", "reference", regions=repeats.simple_repeats),
    "Poly-G tails": ReadSet("poly-g", "reference", Profile(poly_g_share=1.0)),
    "90% foreign reads": FOREIGN,
    f"{CONTIGS:,} contigs": ReadSet("contigs", "contigs"),
}


@dataclass(frozen=True)
class Reads:
    first: Path
    second: Path
    count: int


class Workspace:
    def __init__(self, work: Path, reference: Path, copies: int, distinct: int) -> None:
        self.folder = work / f"{xxhash.xxh32_hexdigest(reference.read_bytes())}-{copies}"
        self._repeated = self.folder / "repeated"
        self._repeated.mkdir(parents=True, exist_ok=True)
        self._distinct = distinct

        def scaled(bases: float) -> int:
            return int(bases * copies * len(self._genomes["reference"]().bases) / HUMAN_BASES)

        self._genomes: dict[str, Callable[[], Genome]] = {
            "reference": functools.cache(lambda: genomes.load_genome(reference)),
            "human": functools.cache(lambda: genomes.human_like(self._genomes["reference"](), copies)),
            "contigs": functools.cache(lambda: genomes.contigs(self._genomes["reference"](), CONTIGS)),
            "bacterium": genomes.bacterium,
            # These are too large to keep in memory.
            "wheat": lambda: large_genomes.wheat_like(scaled(15e9)),
            "small-wheat": lambda: large_genomes.wheat_like(scaled(HUMAN_BASES)),
            "catalogue": lambda: large_genomes.gene_catalogue(scaled(5e9)),
        }
        self._regions = functools.cache(lambda find, genome: find(self._genomes[genome]().bases))

    def fasta(self, genome: str) -> Path:
        path = self.folder / f"{genome}.fa"
        if not path.exists():
            genomes.write_fasta(self._genomes[genome](), path)
        return path

    def reads(self, read_set: ReadSet, count: int, suffix: str = "fq") -> Reads:
        """About `count` reads: a whole number of copies of a distinct part."""
        times = max(count // self._distinct, 1)
        pairs = max(count // (2 * times), 1)
        stem = self._simulated(read_set, pairs)
        paths = sources = _mates(stem, "fq")
        if times > 1 or suffix != "fq":
            paths = _mates(self._repeated / f"{stem.name}x{times}", suffix)
            if not all(path.exists() for path in paths):
                self._make_room(2 * times * sources[0].stat().st_size // (1 if suffix == "fq" else 4))
                for source, path in zip(sources, paths, strict=True):
                    WRITERS[suffix](path, storage.mapped_input(source), times)
        return Reads(*paths, 2 * pairs * times)

    def distinct_gzip(self, read_set: ReadSet, count: int) -> Reads:
        """Reads that all differ, for sorted output, where copies would deflate to nothing."""
        pairs = count // 2
        paths = _mates(self.folder / f"{read_set.name}-{pairs}", "fq.gz")
        for mate, path in enumerate(paths):
            if not path.exists():
                genome = self._genomes[read_set.genome]()
                storage.write_gzip(path, LazyText(genome, read_set.profile, SEED, pairs, mate), 1)
        return Reads(*paths, 2 * pairs)

    def repeated(self, sources: Sequence[Path], count: int) -> Reads:
        """About `count` reads as plain FASTQ: copies of a pair of gzip files."""
        texts = [gzip.decompress(source.read_bytes()) for source in sources]
        distinct = sum(text.count(b"\n") // 4 for text in texts)
        times = max(count // distinct, 1)
        paths = _mates(self._repeated / f"{xxhash.xxh32_hexdigest(texts[0])}x{times}", "fq")
        self._make_room(times * sum(map(len, texts)))
        for text, path in zip(texts, paths, strict=True):
            storage.write_plain(path, np.frombuffer(text, np.uint8), times)
        return Reads(*paths, distinct * times)

    def truth(self, reads: Reads) -> Truth:
        """Of the distinct part of `reads`."""
        stem = re.sub(r"(x\d+)?_1\..*", "", reads.first.name)
        return Truth(**np.load(self.folder / f"{stem}.npz"))

    def _simulated(self, read_set: ReadSet, pairs: int) -> Path:
        stem = self.folder / f"{read_set.name}-{pairs}"
        paths, size = _mates(stem, "fq"), pairs * record_size(read_set.profile)
        if not all(path.exists() for path in paths):
            genome = self._genomes[read_set.genome]()
            regions = self._regions(read_set.regions, read_set.genome) if read_set.regions else None
            self._make_room(2 * size)
            with storage.mapped_output(paths[0], size) as one, storage.mapped_output(paths[1], size) as two:
                truth = simulate(genome, (one, two), read_set.profile, SEED, regions)
                np.savez(f"{stem}.npz", **truth._asdict())
        return stem

    def _make_room(self, size: int) -> None:
        """Drops repeated files, which are quick to make again, oldest first."""
        if size < 1e9:
            return
        for path in sorted(self._repeated.iterdir(), key=lambda path: path.stat().st_mtime):
            if storage.free_bytes(self.folder) < size + HEADROOM:
                path.unlink()


def _mates(stem: Path, suffix: str) -> tuple[Path, Path]:
    return Path(f"{stem}_1.{suffix}"), Path(f"{stem}_2.{suffix}")
