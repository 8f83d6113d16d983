"""Crowded made-up alignments, for the tests of sorting and of duplicates."""

import random

import pysam
from output_samples import write
from sorting_oracle import (
    GROUPS,
    crowded_fragments,
    crowded_genome,
    parts_of,
)

from jaxalign.bam import arena
from jaxalign.duplicates import heaps
from jaxalign.options import Output
from jaxalign.sorting import keys, sorter, spills, stretches

SPILLING = {"in memory": 2**30, "a few spills": 300_000, "spills of spills": 1}


def take_small_steps(monkeypatch):
    """Shrinks the sorter's units of work, so that little data meets every kind of boundary."""
    monkeypatch.setattr(stretches, "STRETCH_RECORDS", 700)
    monkeypatch.setattr(spills, "MARK_EVERY", 16)
    monkeypatch.setattr(sorter, "MOST_SPILLS", 4)
    monkeypatch.setattr(heaps, "ENTRIES_AT_ONCE", 500)
    monkeypatch.setattr(keys, "FEWEST_TO_SHARE", 100)
    monkeypatch.setattr(arena, "SLAB", 2**20)


class SortingSample:
    def __init__(self, folder, seed, count, skipped=0):
        rng = random.Random(seed)
        self.genome = crowded_genome(rng, skipped)
        self.parts = parts_of(crowded_fragments(rng, self.genome, count), self.genome, 200)
        self.unsorted = self.write(folder / "unsorted.bam")

    def write(self, path, threads=2, gpu=None, **options):
        output = Output(path=path, **{"read_groups": GROUPS} | options)
        write(output, self.genome.index, self.parts, lanes=3, threads=threads, gpu=gpu)
        return path


def lines_of(path, *arguments):
    return pysam.view(str(path), *arguments).splitlines()
