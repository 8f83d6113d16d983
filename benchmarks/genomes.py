"""References for the benchmarks, all derived from one real chromosome."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import draws
from benchmarks.repeats import recurring
from benchmarks.storage import mapped_output
from benchmarks.threads import in_parallel, slices
from jaxalign.index.fasta import read_fasta
from jaxalign.index.reference import AMBIGUOUS
from jaxalign.native import native

LETTERS = np.frombuffer(b"ACGTN", np.uint8)
LINE = 60
REPEAT_MUTATION_RATE = 0.03
# Mutated repeats alone are easier to tell apart than a human's. So this share of blocks is the same in two
# sequences, like young segmental duplications.
DUPLICATED_SHARE = 0.035
BLOCK = 1 << 14


@dataclass(frozen=True)
class Genome:
    names: list[str]
    # [sequences + 1]: where each sequence starts in `bases`, and the length of `bases`.
    starts: np.ndarray
    # 0 to 3 for ACGT, or AMBIGUOUS. One ambiguous base follows each sequence, so that no fragment joins two.
    bases: np.ndarray

    @classmethod
    def of(cls, sequences: dict[str, np.ndarray]) -> "Genome":
        gap = np.array([AMBIGUOUS], np.uint8)
        starts = np.cumsum([0, *(len(sequence) + 1 for sequence in sequences.values())])
        bases = np.concatenate([piece for sequence in sequences.values() for piece in (sequence, gap)])
        return cls(list(sequences), starts, bases)

    def sequence(self, number: int) -> np.ndarray:
        return self.bases[self.starts[number] : self.starts[number + 1] - 1]


def load_genome(path: Path) -> Genome:
    reference = read_fasta(path)
    low, high, ambiguous = (
        np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little")
        for words in reference.text.T
    )
    bases = np.where(ambiguous, AMBIGUOUS, low + 2 * high)
    return Genome.of(dict(zip(reference.names, np.split(bases, reference.starts)[1:-1], strict=True)))


def write_fasta(genome: Genome, path: Path) -> None:
    headers = [np.frombuffer(f">{name}\n".encode(), np.uint8) for name in genome.names]
    lengths = np.diff(genome.starts) - 1
    ends = np.cumsum([len(header) for header in headers] + lengths + -(-lengths // LINE))
    with mapped_output(path, int(ends[-1])) as text:

        def write(part: slice) -> None:
            for number in range(part.start, part.stop):
                start = ends[number - 1] if number else 0
                _write_record(text[start:], headers[number], genome.sequence(number))

        in_parallel(write, slices(len(headers), 1 + len(headers) // 100))


@native
def _write_record(text: np.ndarray, header: np.ndarray, bases: np.ndarray) -> None:
    for k in range(len(header)):
        text[k] = header[k]
    at = len(header)
    for start in range(0, len(bases), LINE):
        line, out = bases[start : start + LINE], text[at:]
        for k in range(len(line)):
            out[k] = LETTERS[line[k]]
        out[len(line)] = ord("\n")
        at += len(line) + 1


def human_like(chromosome: Genome, copies: int) -> Genome:
    """Copies that keep the chromosome's Ns and, with fresh mutations, its repeats; the rest is drawn anew.

    From 49 copies of chr20 come 3.1 Gbp, with about a human's count of Alu elements.
    """
    source = chromosome.bases
    kept = recurring(source) | (source == AMBIGUOUS)
    bases = np.empty((copies, len(source)), np.uint8)
    in_parallel(lambda copy: _fill_copy(source, kept, copy, bases[copy]), range(copies))
    names = [f"copy{copy + 1}" for copy in range(copies)]
    return Genome(names, np.arange(copies + 1) * len(source), bases.ravel())


@native
def _fill_copy(source: np.ndarray, kept: np.ndarray, copy: int, bases: np.ndarray) -> None:
    stream = np.empty(1, np.uint64)
    for start in range(0, len(source), BLOCK):
        # Copies 2i and 2i + 1 agree on which blocks they share, and draw those from the same stream.
        draws.restart(stream, copy & ~1, start)
        if draws.uniform(stream) >= DUPLICATED_SHARE:
            draws.restart(stream, copy, start + 1)
        part = slice(start, start + BLOCK)
        block, original, keep = bases[part], source[part], kept[part]
        draws.fill_bases(stream, block)
        for k in range(len(block)):
            block[k] ^= (block[k] ^ original[k]) * keep[k]  # no branch, so that it is vectorised
        at = draws.failures(stream, REPEAT_MUTATION_RATE)
        while at < len(block):
            if block[at] != AMBIGUOUS:
                block[at] = draws.other_base(stream, block[at])
            at += 1 + draws.failures(stream, REPEAT_MUTATION_RATE)


def contigs(genome: Genome, count: int) -> Genome:
    pieces = np.array_split(genome.bases[genome.bases != AMBIGUOUS], count)
    return Genome.of({f"contig{number + 1}": piece for number, piece in enumerate(pieces)})


def bacterium() -> Genome:
    """Random bases, as many as E. coli has."""
    return Genome.of({"bacterium": np.random.default_rng(0).integers(0, 4, 4_600_000, np.uint8)})
