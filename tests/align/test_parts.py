"""An index of several parts is searched as one. All here have three parts, so that they share programs."""

import mmap
import random
import re
from dataclasses import replace

import numpy as np
import pysam
import pytest
from command import Command
from oracles import reverse_complement
from samples import mutated, random_bases, read_of

import jaxalign
from jaxalign.index.cache import index_fasta
from jaxalign.index.layout import Part, Tables
from jaxalign.index.parts import FORCING_VARIABLE
from jaxalign.runtime import gpu_memory
from jaxalign.runtime.devices import choose_devices

pytestmark = pytest.mark.slow
ON_CPU = jaxalign.Running(device="cpu")
MAP_NORESERVE = 0x4000  # Linux's


def _genome():
    """Eight sequences share families of a few copies, so that no seed has more rows than are located."""
    rng = random.Random(1)
    families = [random_bases(rng, 500) for _ in range(40)]
    copies = [mutated(rng, unit, 500, rng.choice([0, 0, 2, 10, 25])) for unit in families for _ in range(4)]
    rng.shuffle(copies)
    pieces = [rng.choice([copy, reverse_complement(copy)]) + random_bases(rng, 400) for copy in copies]
    sequences = {f"chr{n}": "".join(pieces[n::8]) for n in range(8)}
    sequences["chr2"] += "N" * 40 + random_bases(rng, 300)
    sequences["chr0_alt"] = mutated(rng, sequences["chr0"][3000:], 2000, 20)
    return sequences


GENOME = _genome()


def _pairs():
    """Pairs from anywhere and from every sequence's ends, with gaps, chimeras and mates that have no seed."""
    rng, pairs = random.Random(2), []
    for number in range(1500):
        text = rng.choice(list(GENOME.values()))
        text = rng.choice([text, reverse_complement(text)])
        fragment = text[rng.choice([0, 3, *[rng.randrange(len(text) - 400)] * 8]) :][
            : rng.randrange(250, 400)
        ]
        gaps = [(rng.randrange(20, 130), rng.choice([-3, -1, 2, 9]))] * (number % 4 == 0)
        first = mutated(rng, fragment, 150, rng.randrange(4), gaps)
        second = mutated(rng, reverse_complement(fragment), 150, rng.choice([0, 1, 3, 13]))
        if number % 10 == 1:
            first = first[:80] + pairs[rng.randrange(number)][0].bases[:70]
        pairs.append((read_of(first), read_of(second)))
    return pairs


PAIRS = _pairs()


def in_three_parts(sequences, build=jaxalign.build_index):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FORCING_VARIABLE, str(sum(map(len, sequences.values())) * 2 // 5))
        return build(sequences)


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    (folder / "ref.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in GENOME.items()))
    index_fasta(folder / "ref.fa", folder / "one", 1, print)
    in_three_parts(GENOME, lambda _: index_fasta(folder / "ref.fa", folder / "three", 1, print))
    assert len(jaxalign.open_index(folder / "three").parts) == 3
    return folder / "one", folder / "three"


@pytest.fixture
def commands(prefixes, tmp_path, capfd):
    return [Command(prefix, tmp_path, capfd) for prefix in prefixes]


def differing(lines, others):
    assert len(lines) == len(others) >= len(PAIRS)
    return [(one, other) for one, other in zip(lines, others, strict=True) if one != other]


@pytest.mark.parametrize(
    "options",
    ["", "--ignore-alt", "-k 3", "-a", "--mode best-exact", "--device cpu:0,1 --batch-size 500"],
)
def test_the_records_are_those_of_one_part(commands, options):
    one, three = (command.lines(PAIRS, *options.split()) for command in commands)
    assert not differing(one, three)


def test_so_are_split_reads_but_for_one_in_a_thousand(commands):
    """Which weak rivals get DP may follow from the order of a seed's rows, which differs."""
    one, three = (command.lines(PAIRS, "--split") for command in commands)
    assert any(int(line.split("\t")[1]) & 2048 for line in one)
    assert len(differing(one, three)) <= len(one) // 1000


def test_so_they_are_in_local_mode_with_mismatched_seeds(commands):
    one, three = (command.lines([read for read, _ in PAIRS], "--local", "-N", "1") for command in commands)
    assert not differing(one, three)


def test_and_in_sorted_cram_with_duplicates_marked(commands, tmp_path, monkeypatch):
    monkeypatch.setenv("REF_PATH", "/dev/null")
    found = []
    for command in commands:
        outputs = "-o", tmp_path / "out.cram", "--mark-duplicates", "--report", tmp_path / "report.html"
        assert command.run(*command.inputs(PAIRS + PAIRS[:50]), *outputs) == 0
        found.append(pysam.view("-T", str(command.index.parent / "ref.fa"), str(outputs[1])).splitlines())
    assert not differing(*found)


def test_an_index_that_fits_no_card_goes_to_the_cpu(commands, monkeypatch):
    _, command = commands
    [cpu] = choose_devices("cpu")
    card = replace(cpu, kernels="pallas")
    monkeypatch.setattr("jaxalign.aligner.choose_devices", lambda name, *_: [cpu if name == "cpu" else card])
    monkeypatch.setattr("jaxalign.runtime.devices.choose_devices", lambda *_: [cpu])
    monkeypatch.setattr(gpu_memory, "free_bytes", lambda *_: 0)
    assert command.lines(PAIRS[:4]) == command.lines(PAIRS[:4], "--quiet", "--device", "gpu")
    assert command.err.startswith("Leaving the GPU alone, as the index takes")


@pytest.mark.parametrize("copies", [(1, 1, 1), (1, 0, 3), (10, 25, 5), (300, 6, 100)])
def test_copies_of_a_repeat_in_different_parts_are_drawn_evenly(copies):
    rng, reads = random.Random(3), 2000
    unit = random_bases(rng, 400)
    planted = (
        "".join(random_bases(rng, 500) + rng.choice([unit, reverse_complement(unit)]) for _ in range(count))
        for count in copies
    )
    sequences = {f"s{n}": text + random_bases(rng, 300_000 - len(text)) for n, text in enumerate(planted)}
    index = in_three_parts(sequences)
    assert len(index.parts) == 3
    fragments = [unit[rng.randrange(100) :][:300] for _ in range(reads)]
    mates = [fragment[:150] for fragment in fragments], [reverse_complement(f)[:150] for f in fragments]
    found = jaxalign.Aligner(index, jaxalign.Options(max_fragment=500), ON_CPU).align(*mates)
    assert found.concordant.all() and found.mapq.max() <= 1
    shares = np.divide(copies, sum(copies))
    counts = np.bincount(found.sequence[::2], minlength=3)
    assert (abs(counts - reads * shares) <= 4 * np.sqrt(reads * shares * (1 - shares))).all()


def moved_on(index, distance):
    """Puts sequences that no part covers before the index's own. Their text is never touched."""
    unused = -(-distance // 2**30)
    old = index.tables
    starts = np.append(
        np.linspace(old.starts[0], distance, unused, endpoint=False, dtype=np.int64), old.starts + distance
    )
    memory = mmap.mmap(-1, distance // 32 * 12 + old.text.nbytes, mmap.MAP_PRIVATE | MAP_NORESERVE)
    text = np.frombuffer(memory, np.uint32).reshape(-1, 3)
    text[distance // 32 :] = old.text
    return replace(
        index,
        names=[*map(str, range(unused)), *index.names],
        checksums=[],
        tables=Tables(starts, text),
        parts=[Part(offset + distance, tables) for offset, tables in index.parts],
    ), unused


@pytest.mark.parametrize(
    "options", [{}, {"most_reported": 3}, {"split": True}], ids=["best", "-k", "--split"]
)
@pytest.mark.parametrize("distance", [2**32 - 150 * 512, 2**35 - 150 * 512, 15 * 2**32])
def test_positions_keep_their_high_bits(distance, options):
    """The first two put a power of two inside the genome. That changes the lots that break ties."""
    index = in_three_parts(GENOME)
    far, unused = moved_on(index, distance)
    reads, mates = ([read.bases for read in own] for own in zip(*PAIRS, strict=True))
    aligners = (jaxalign.Aligner(own, jaxalign.Options(**options), ON_CPU) for own in (index, far))
    near, found = (aligner.align(reads, mates) for aligner in aligners)
    ours, theirs = (np.flatnonzero(~each.secondary & ~each.supplementary) for each in (found, near))
    sure = near.mapq[theirs] >= 10
    assert sure.sum() > len(PAIRS)
    assert (found.sequence[ours] - unused == near.sequence[theirs])[sure].all()
    has_same_lots = distance % 2**32 == 0
    for name in ["position", "cigar", "score", "edit_distance"] + ["mapq"] * has_same_lots:
        assert (getattr(found, name)[ours] == getattr(near, name)[theirs])[sure].all(), name


def test_a_read_is_explained_with_the_high_bits_of_its_hits(commands, monkeypatch):
    _, command = commands
    far, _ = moved_on(jaxalign.open_index(command.index), 2**32)
    monkeypatch.setattr("jaxalign.cli.start.open_index", lambda *_: far)
    read = read_of(GENOME["chr2"][-200:-50])
    [line] = command.lines([read], "--debug-read", "r0")
    position = len(GENOME["chr2"]) - 199
    assert line.split("\t")[2:4] == ["chr2", str(position)]
    assert re.search(rf"located \d+ at chr2:{position}\+", command.err)
