"""Duplicates under --umi, against a plain statement of the directional rule."""

import itertools
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from output_oracle import Genome, Read
from output_samples import arrays_of, write
from samples import pair_at
from sorting_oracle import (
    GROUPS,
    crowded_fragments,
    duplicates_in,
    indexed_genome,
    metrics_in,
    molecules_of,
    parts_of,
    sorted_lines,
)
from sorting_samples import SPILLING, lines_of, take_small_steps
from split_samples import split_fragments, split_parts_of

from jaxalign.alignments import Kind
from jaxalign.cli.main import main
from jaxalign.options import Options, Output

GENOME = Genome({"one": "ACGT" * 50})


class Sample:
    """Crowded alignments, with UMIs so few and alike that many are neighbours."""

    def __init__(self, folder, split):
        rng = random.Random(2)
        self.folder, self.split = folder, split
        self.genome = indexed_genome(rng, folder)
        self.fragments = []
        for lane, reads in crowded_fragments(rng, self.genome, 2500):
            umi = "".join(rng.choices("AAAAAAACCN", k=2)) + rng.choice(["T", "T", "T", "G", "-T"])
            self.fragments.append((lane, [replace(read, tags=(f"RX:Z:{umi}",)) for read in reads]))
        if split:
            self.fragments = split_fragments(rng, self.genome, self.fragments)
        unsorted = self.write(folder / "unsorted.bam")
        self.lines = sorted_lines(unsorted, True, umis=True)
        self.counts = duplicates_in(unsorted, umis=True)[1]

    def write(self, path, threads=2, shard=None, **options):
        own = self.fragments[shard[0] - 1 :: shard[1]] if shard else self.fragments
        parts = (split_parts_of if self.split else parts_of)(own, self.genome, 200)
        output = Output(path=path, read_groups=GROUPS, **options)
        write(output, self.genome.index, parts, 3, threads, shard, "RX", options=Options(split=self.split))
        return path

    def check(self, path):
        assert lines_of(path) == self.lines
        found = metrics_in(path.with_suffix(".duplicates.txt"))
        for library, counts in self.counts.items():
            assert {column: found[library][column] for column in counts} == counts
        assert found["one"]["READ_PAIR_OPTICAL_DUPLICATES"] and found["one"]["UNPAIRED_READ_DUPLICATES"]


@pytest.fixture(scope="module", params=["default", "split"])
def sample(request, tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("molecules"), request.param == "split")


@pytest.mark.parametrize(("sort_memory", "threads"), list(zip(SPILLING.values(), (1, 5, 2), strict=True)))
def test_flags_and_counts_whatever_the_spills_and_threads(
    sample, tmp_path, monkeypatch, sort_memory, threads
):
    take_small_steps(monkeypatch)
    sample.check(sample.write(tmp_path / "s.bam", threads, mark_duplicates=True, sort_memory=sort_memory))


def test_the_merge_learns_of_umis_from_the_shards(sample, tmp_path):
    shards = [sample.write(tmp_path / f"{n}.bam", shard=(n, 3)) for n in (1, 2, 3)]
    arguments = ["-x", sample.folder / "genome", *shards, "--mark-duplicates", "-o", tmp_path / "s.bam"]
    assert main(["merge", *map(str, arguments)]) == 0
    sample.check(tmp_path / "s.bam")


def kept_at_one_end(umis, folder):
    """Returns the numbers of the reads that are not flagged. The earliest of a molecule wins."""
    reads = [Read("ACGT", name=str(n), sequence=0, tags=(f"RX:Z:{umi}",)) for n, umi in enumerate(umis)]
    output = Output(path=folder / "s.bam", mark_duplicates=True)
    write(output, GENOME.index, [arrays_of(reads, GENOME)], umi="RX")
    return [int(line.split()[0]) for line in lines_of(output.path, "-F", "0x400")]


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.sampled_from([1, 3, 8, 31, 32]))
def test_umis_of_any_length_make_the_oracles_molecules(tmp_path_factory, rng, length):
    umis = ["".join(rng.choices("ACGT", k=length))]
    for _ in range(rng.randrange(60)):
        umi = rng.choice(umis)
        place = rng.choice([0, len(umi) - 1, rng.randrange(len(umi))])
        letter = rng.choice([*"ACGTN-", ""])
        umis += [umi[:place] + letter + umi[place + 1 :] or "A"] * rng.choice([1, 1, 1, 2, 3, 6])
    rng.shuffle(umis)
    molecules = molecules_of(umis)
    assert kept_at_one_end(umis, tmp_path_factory.mktemp("umis")) == sorted(
        set(map(molecules.index, molecules))
    )


@pytest.mark.parametrize(
    ("counts", "molecules"),
    [
        ({"AA": 3, "AC": 2}, 1),
        ({"AA": 2, "AC": 2}, 2),
        ({"AA": 4, "AC": 3}, 2),
        ({"AA": 9, "CC": 1}, 2),
        ({"AA": 1, "AC": 1, "CC": 1}, 1),
        ({"AA": 9, "AC": 1, "CC": 9}, 2),
        ({"AA": 9, "AAA": 1, "A": 1}, 3),
    ],
)
def test_a_umi_takes_in_neighbours_that_are_about_half_as_frequent(tmp_path, counts, molecules):
    umis = [umi for umi, count in counts.items() for _ in range(count)]
    assert len(kept_at_one_end(umis, tmp_path)) == molecules


def test_an_amplicon_may_have_every_umi(tmp_path):
    umis = list(map("".join, itertools.product("ACGT", repeat=6)))
    assert kept_at_one_end(umis, tmp_path) == [0]


@pytest.mark.parametrize("form", ["M:1:F:1:1:5:{x}:{umi}", "M:1:1:5:{x}:UMI_{umi}", "M:1:F:1:1:5:{x}_{umi}"])
def test_optical_duplicates_share_their_molecule(tmp_path, form):
    spots = {0: "AAAA", 100: "AAAC", 200: "GGGG", 300: "AAAA"}  # only another molecule links the last
    reads = [
        Read(
            "ACGT",
            name=form.format(x=x, umi=umi),
            kind=Kind.CP,
            sequence=0,
            position=at,
            tags=(f"RX:Z:{umi}",),
        )
        for x, umi in spots.items()
        for at in (0, 40)
    ]
    output = Output(path=tmp_path / "s.bam", mark_duplicates=True)
    write(output, GENOME.index, [arrays_of(reads, GENOME)], umi="RX")
    [row] = metrics_in(tmp_path / "s.duplicates.txt").values()
    assert (row["READ_PAIR_DUPLICATES"], row["READ_PAIR_OPTICAL_DUPLICATES"]) == (2, 1)


def test_the_command_marks_by_the_umis_in_names(command):
    options = command.inputs([pair_at(100, 300)] * 4)
    for path in command.folder.glob("reads-*.fq"):
        text = path.read_text()
        for number, umi in enumerate(["AAAA+rAACC", "AAAA+rAACC", "CCCC+rAACC", "AAAA+rAACG"]):
            text = text.replace(f"@r{number}\n", f"@r{number}:{umi}\n")
        path.write_text(text)
    assert command.run(*options, "--umi", "name", "--mark-duplicates", "-o", command.folder / "s.bam") == 0
    kept = lines_of(command.folder / "s.bam", "-F", "0x400")
    assert [line.split("\t")[11] for line in kept] == ["RX:Z:AAAA-GGTT", "RX:Z:CCCC-GGTT"] * 2
