"""The small aligner behind the advice gives the real aligner's verdicts."""

import random

import numpy as np
from sam import Line
from samples import PLAIN, mutated, random_bases, read_of

from jaxalign.index.store import load_index
from jaxalign.metrics.probe import probe
from jaxalign.reads.batch import pack_symbols
from jaxalign.reads.memory import batch_from_sequences

LENGTH = 150


def assorted_reads(rng):
    """Reads that match wholly, up to an adapter, in their middle, and not at all; on both strands."""
    for start in range(1000, 11_000, 500):
        text = PLAIN[start:]
        for bases in (
            mutated(rng, text, LENGTH, substitutions=rng.randrange(5)),
            text[:80] + random_bases(rng, 70),
            random_bases(rng, 45) + text[:60] + random_bases(rng, 45),
            random_bases(rng, LENGTH),
        ):
            yield read_of(bases).flipped(rng.random() < 0.5)


def test_the_probe_agrees_with_end_to_end_and_local_alignment(command):
    reads = list(assorted_reads(random.Random(1)))
    batch = batch_from_sequences([read.bases for read in reads], [read.qualities for read in reads])
    symbols = np.empty((len(reads), LENGTH), np.uint8)
    pack_symbols(batch, np.arange(len(reads)), symbols)
    index = load_index(command.index, 1)
    matches = probe(index, list(symbols))
    assert {match and match.whole for match in matches} == {True, False, None}

    end_to_end = map(Line.parse, command.lines(reads))
    local = map(Line.parse, command.lines(reads, "--local"))
    for match, whole, part in zip(matches, end_to_end, local, strict=True):
        assert bool(match and match.whole) == bool(whole.place)
        assert bool(match) == bool(part.place)
        if match:
            sequence, position, reverse = part.place
            assert (index.names[match.sequence], match.reverse) == (sequence, reverse)
            start = match.start - int(index.tables.starts[match.sequence])
            assert abs(start - position) < 45  # a gap may carry the real alignment into the random bases
