"""--debug-read shows each part of a split read."""

from dataclasses import replace

from output_oracle import Genome, Read
from split_samples import split_arrays_of

from jaxalign.alignments import Role
from jaxalign.explain.sink import reported_lines
from jaxalign.explain.story import Story
from jaxalign.index.build import build_index
from jaxalign.index.reference import Reference
from jaxalign.options import Options


def test_each_part_is_drawn_and_its_rivals_are_listed():
    sequences = {"one": "AACCGTTGCATG", "two": "GGGATCCTAGGA"}
    index = build_index(Reference.from_sequences(sequences), 1)
    primary = Read("AACCGTATCC", sequence=0, right_clip=4, score=6, mapq=60)
    part = replace(
        primary, role=Role.SUPPLEMENTARY, sequence=1, position=3, left_clip=6, right_clip=0, score=4
    )
    rival = replace(part, role=Role.ALTERNATIVE, position=2, score=1)
    batch, alignments = split_arrays_of([primary, part, rival], Genome(sequences))
    story = Story(index, Options(split=True), [10])
    assert list(reported_lines(index, story, batch, [alignments], 0)) == [
        "reported: one:1+ 6M4S, score 6, MAPQ 60",
        "  read      AACCGTatcc",
        "            ||||||",
        "  reference AACCGT",
        "supplementary: two:4+ 6S4M, score 4, MAPQ 60",
        "  read      aaccgtATCC",
        "                  ||||",
        "  reference       ATCC",
        "  also fits: two:3+ 6S4M, score 1",
    ]
