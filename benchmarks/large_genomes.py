"""Made-up references past 2^32 bases: a cereal's genome, and a catalogue of genes."""

import numpy as np

from benchmarks import draws
from benchmarks.genomes import Genome
from benchmarks.threads import in_parallel, slices
from jaxalign.index.reference import AMBIGUOUS
from jaxalign.native import inlined, native

# Like bread wheat's, the genome has three versions of seven chromosomes, and 85% of it is transposons.
CHROMOSOMES, SUBGENOMES = 7, "ABD"
TRANSPOSON_SHARE = 0.85
FAMILIES, SUBFAMILIES, TRANSPOSON = 500, 64, 8192
SUBFAMILY_DIVERGENCE = 0.05
YOUNGEST, OLDEST = 0.005, 0.08  # how far a copy has drifted from its subfamily
GENE_DIVERGENCE = 0.015  # of each subgenome from their ancestor

GENE, RELATIVES, RELATIVE_DIVERGENCE = 1000, 4, 0.04
_FAMILY, _SUBFAMILY, _LAYOUT, _ANCESTOR, _OWN = range(5)  # the seeds of the streams


@inlined
def _mutate(stream: np.ndarray, bases: np.ndarray, rate: float) -> None:
    at = draws.failures(stream, rate)
    while at < len(bases):
        bases[at] = draws.other_base(stream, bases[at])
        at += 1 + draws.failures(stream, rate)


def wheat_like(size: int) -> Genome:
    """Returns about so many bases. The commonest family of transposons makes up a tenth of them."""
    names = [f"chr{number + 1}{letter}" for number in range(CHROMOSOMES) for letter in SUBGENOMES]
    blocks = max(size // (len(names) * TRANSPOSON), 1)
    bases = np.empty((len(names), blocks * TRANSPOSON + 1), np.uint8)
    bases[:, -1] = AMBIGUOUS
    transposons = _transposons()
    tasks = [(sequence, some) for sequence in range(len(names)) for some in slices(blocks, 2048)]
    in_parallel(
        lambda task: _fill_blocks(bases[task[0]], task[0], task[1].start, task[1].stop, transposons), tasks
    )
    return Genome(names, np.arange(len(names) + 1) * bases.shape[1], bases.ravel())


@native
def _transposons() -> np.ndarray:
    stream = np.empty(1, np.uint64)
    transposons = np.empty((FAMILIES, SUBFAMILIES, TRANSPOSON), np.uint8)
    for family in range(FAMILIES):
        for subfamily, bases in enumerate(transposons[family]):
            draws.restart(stream, _FAMILY, family)
            draws.fill_bases(stream, bases)
            draws.restart(stream, _SUBFAMILY, family * SUBFAMILIES + subfamily)
            _mutate(stream, bases, SUBFAMILY_DIVERGENCE)
    return transposons


@native
def _fill_blocks(bases: np.ndarray, sequence: int, first: int, stop: int, transposons: np.ndarray) -> None:
    """The subgenomes have the same genes in the same places, and each its own transposons between them."""
    stream = np.empty(1, np.uint64)
    for number in range(first, stop):
        block = bases[number * TRANSPOSON :][:TRANSPOSON]
        draws.restart(stream, _LAYOUT, (sequence // len(SUBGENOMES) << 32) + number)
        is_gene = draws.uniform(stream) >= TRANSPOSON_SHARE
        if is_gene:
            draws.fill_bases(stream, block)
        draws.restart(stream, _OWN, (sequence << 32) + number)
        if not is_gene:
            family = int(FAMILIES ** draws.uniform(stream)) - 1  # the n-th is about 1 / n as common
            source = transposons[family, draws.below(stream, SUBFAMILIES)]
            is_reverse = draws.uniform(stream) < 0.5
            for k in range(TRANSPOSON):
                block[k] = 3 - source[TRANSPOSON - 1 - k] if is_reverse else source[k]
        age = YOUNGEST + (OLDEST - YOUNGEST) * draws.uniform(stream)
        _mutate(stream, block, GENE_DIVERGENCE if is_gene else age)


def gene_catalogue(size: int) -> Genome:
    """Returns about so many bases of short sequences, each of which has relatives far along the list."""
    count = max(size // GENE, RELATIVES)
    bases = np.empty((count, GENE + 1), np.uint8)
    in_parallel(lambda some: _fill_genes(bases, some.start, some.stop), slices(count, 1 << 14))
    return Genome([f"gene{n + 1}" for n in range(count)], np.arange(count + 1) * (GENE + 1), bases.ravel())


@native
def _fill_genes(bases: np.ndarray, first: int, stop: int) -> None:
    stream = np.empty(1, np.uint64)
    for number in range(first, stop):
        draws.restart(stream, _ANCESTOR, number % (len(bases) // RELATIVES))
        draws.fill_bases(stream, bases[number, :GENE])
        draws.restart(stream, _OWN, number)
        _mutate(stream, bases[number, :GENE], RELATIVE_DIVERGENCE)
        bases[number, GENE] = AMBIGUOUS
