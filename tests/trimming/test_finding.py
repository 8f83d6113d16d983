"""Where reads are cut. The truth is the length of the fragment that each was made from."""

import random

import numpy as np
import pytest
from adapter_samples import KITS, NEXTERA, UNKNOWN, sequenced
from samples import PLAIN, Read, random_bases, read_of, substituted

from jaxalign.alignments import ALIGNMENT, Alignments, Role
from jaxalign.errors import UsageError
from jaxalign.native import native
from jaxalign.native.vectors import load_vector
from jaxalign.options import Input, Options
from jaxalign.reads.chunks import read_chunks
from jaxalign.reads.memory import batch_from_sequences
from jaxalign.reads.parse import parse
from jaxalign.trimming import lanes
from jaxalign.trimming.adapters import Cause
from jaxalign.trimming.counts import count_trimming
from jaxalign.trimming.probes import PLACES, near_matches, probe_of
from jaxalign.trimming.recognition import recognise


@pytest.fixture
def rng():
    return random.Random(1)


def trimmed(fragments, *given):
    paired = not isinstance(fragments[0], Read)
    reads = [read for pair in fragments for read in pair] if paired else fragments
    batch = batch_from_sequences(*zip(*reads, strict=True), paired=paired)
    recognise([batch], given).trim(batch)
    assert (batch.reads["length"] + batch.reads["trimmed"]).tolist() == [len(read.bases) for read in reads]
    return batch


def kept(fragments, *given):
    return trimmed(fragments, *given).reads["length"].tolist()


def with_errors(rng, read, count):
    return read._replace(bases=substituted(read.bases, rng.sample(range(len(read.bases)), count)))


def fragment_of(rng, length):
    """It cannot be taken for the start of an adapter, or for a tail of G."""
    return random_bases(rng, length - 3) + "ACC"


@pytest.mark.parametrize("adapters", [*KITS.values(), UNKNOWN], ids=[*KITS, "unknown"])
@pytest.mark.parametrize("lengths", [(150, 150), (36, 36), (90, 50), (28, 301)])
def test_mates_end_where_their_fragment_does(rng, adapters, lengths):
    sizes = range(20, 320)
    pairs = [sequenced("GGT" + fragment_of(rng, size - 3), adapters, lengths) for size in sizes]
    pairs = [tuple(with_errors(rng, read, len(read.bases) // 70) for read in pair) for pair in pairs]
    assert kept(pairs) == [min(size, length) for size in sizes for length in lengths]


def test_a_probe_fits_where_few_letters_differ(rng):
    @native
    def hits(text, probe, size, most):
        return near_matches(text, 0, probe_of(load_vector(probe, 0), size), most)

    for _ in range(300):
        text, probe = ("".join(rng.choices("ACGTacgt", k=count)) for count in (64, 32))
        size, most = rng.randint(10, 16), rng.randint(4, 12)
        mismatches = [sum(map(str.__ne__, text[at:].upper(), probe[:size].upper())) for at in range(PLACES)]
        found = hits(*(np.frombuffer(own.encode(), np.uint8) for own in (text, probe)), size, most)
        assert found == sum(1 << at for at, count in enumerate(mismatches) if count <= most)


def test_pairs_need_no_adapter_in_common(rng):
    sizes = range(30, 150)
    pairs = [sequenced(random_bases(rng, size), [random_bases(rng, 150) for _ in "12"]) for size in sizes]
    assert kept(pairs) == [size for size in sizes for _ in "12"]


def test_errors_at_one_mates_start_and_lower_case_hide_nothing(rng):
    one, two = sequenced(random_bases(rng, 140))
    one = Read("N" * 10 + one.bases[10:].lower(), "#" * 10 + one.qualities[10:])
    assert kept([(one, two), (two, one)]) == [140] * 4


@pytest.mark.parametrize("period", [1, 2, 3, 5, 12, 31, 60, 120])
def test_a_tandem_repeat_is_trimmed_only_where_adapter_follows(rng, period):
    repeat = ("ACT"[:period] + random_bases(rng, max(period - 3, 0))) * 600
    assert set(kept([sequenced(repeat[:size]) for size in range(150, 600, 7)])) == {150}
    assert kept([sequenced(repeat[:size]) for size in (40, 140)]) == [40, 40, 140, 140]


def test_a_rare_fragment_that_ends_as_it_begins_is_left_alone(rng):
    copy = random_bases(rng, 60)
    others = [sequenced(fragment_of(rng, 300)) for _ in range(500)]
    assert set(kept([sequenced(copy + random_bases(rng, 300) + copy), *others])) == {150}


def test_an_unknown_adapter_is_learnt_and_then_counts_in_a_repeat(rng):
    others = [sequenced(fragment_of(rng, 100), UNKNOWN) for _ in range(10)]
    assert kept([sequenced("ACT" * 30, UNKNOWN), *others])[:2] == [90, 90]


def test_dimers_and_scraps_are_trimmed_to_nothing(rng):
    pairs = [sequenced(random_bases(rng, size)) for size in (0, 1, 14, 15)]
    assert kept(pairs) == [0] * 6 + [15, 15]
    assert kept(
        [read_of(KITS["Illumina TruSeq"][0][1:]), read_of("G" * 50), read_of(""), read_of("ACGT")]
    ) == [0, 0, 0, 4]


def test_a_mate_is_trimmed_even_if_the_other_failed(rng):
    one, _ = sequenced(random_bases(rng, 100))
    assert kept([(one, read_of("N" * 150)), (read_of("G" * 150), one)]) == [100, 150, 0, 100]


@pytest.mark.parametrize(
    ("tail", "lost"), [("G" * 11, 0), ("G" * 12, 12), ("g" * 30 + "T" + "G" * 9, 40), ("G" * 30 + "AG", 32)]
)
def test_poly_g(rng, tail, lost):
    read = read_of(fragment_of(rng, 60) + tail)
    assert kept([read]) == [len(read.bases) - lost]


@pytest.mark.parametrize("adapter", [adapter for pair in KITS.values() for adapter in pair])
def test_single_reads_of_each_kit(rng, adapter):
    sizes = range(15, 73)
    reads = [read_of((fragment_of(rng, size) + adapter + "A" * 75)[:75]) for size in sizes]
    assert kept(reads) == list(sizes)


def test_an_adapter_may_have_errors_and_a_gap(rng):
    adapter = NEXTERA[0]
    damaged = [
        adapter,
        substituted(adapter, [2, 9, 20]),
        adapter[:4] + adapter[5:],
        adapter[:12] + "G" + adapter[12:],
    ]
    assert kept([read_of(fragment_of(rng, 50) + own) for own in damaged]) == [50] * 4


def test_a_few_last_bases_count_only_where_the_adapter_is_common(rng):
    ends = [read_of(fragment_of(rng, 150 - size) + UNKNOWN[0][:size]) for size in (2, 3, 8, 9)]
    assert kept(ends, UNKNOWN[0]) == [150, 150, 150, 141]
    whole = read_of(fragment_of(rng, 100) + UNKNOWN[0])
    assert kept([*ends, whole], UNKNOWN[0].lower()) == [150, 147, 147, 141, 100]


@pytest.mark.parametrize(("length", "lost"), [(150, [0, 3, 11]), (75, [0, 10, 11])])
def test_ten_last_bases_may_have_a_mismatch_where_the_adapter_is_common(rng, length, lost):
    ends = [read_of(fragment_of(rng, length - n) + substituted(UNKNOWN[0][:n], [1])) for n in (9, 10, 11)]
    assert kept(ends, UNKNOWN[0]) == [length] * 3
    whole = read_of(fragment_of(rng, 100) + UNKNOWN[0])
    assert kept([*ends, whole], UNKNOWN[0])[:3] == [length - own for own in lost]


def test_reads_without_adapter_keep_their_bases():
    pairs = [sequenced(PLAIN[start : start + 150 + start % 300]) for start in range(0, 19_000, 4)]
    assert set(kept(pairs)) == set(kept([one for one, _ in pairs])) == {150}


def test_counts_go_by_cause_mate_and_cycle(rng):
    dark = read_of(fragment_of(rng, 120) + "G" * 30)
    batch = trimmed([sequenced(fragment_of(rng, 100)), (read_of(PLAIN[:150]), dark)])
    records = np.zeros(6, ALIGNMENT)
    records["read"], records["role"][2:4] = [0, 1, 0, 1, 2, 3], Role.SECONDARY
    (counts,) = count_trimming(batch, Alignments(records, np.zeros((6, 1), np.int32)))
    places = [[Cause.POLY_G, 1, 120], [Cause.NEXTERA, 0, 100], [Cause.NEXTERA, 1, 100]]
    assert np.argwhere(counts["by_cycle"]).tolist() == places and counts["by_cycle"].sum() == 3
    assert counts["bases"][[Cause.POLY_G, Cause.NEXTERA]].tolist() == [[0, 30], [50, 50]]


@pytest.mark.parametrize("batch_reads", [1, 7, 1000])
def test_each_lane_goes_by_its_own_leading_reads(rng, tmp_path, monkeypatch, batch_reads):
    monkeypatch.setattr(lanes, "LEADING_READS", 10)
    plain, nextera, mgi = (PLAIN[:60] + tail[:30] for tail in (PLAIN[60:], NEXTERA[0], KITS["MGI"][0]))
    for name, reads in ("a", [plain] * 9 + [nextera, mgi]), ("b", [plain] * 10 + [nextera]), ("c", [mgi]):
        (tmp_path / name).write_text("\n".join(reads))
    source = Input(unpaired=tuple(str(tmp_path / name) for name in "abc"), format="raw")
    said = []
    chunks = lanes.with_trimmers(
        read_chunks(source, batch_reads, 1), Options(trim_adapters=True), said.append
    )
    lengths = [length for chunk in chunks for length in parse(chunk).reads["length"]]
    assert lengths == [90] * 9 + [60, 90] + [90] * 11 + [60]
    assert [line.split(" (")[0] for line in said] == [
        "Adapters in lane 1: Nextera",
        "Adapters in lane 2: none recognised; if the reads have one, name it with --adapter",
        "Adapters in lane 3: MGI",
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"adapters": ["ACGTACGTA"]}, "10 bases or more"),
        ({"adapters": ["ACGTACGTACNNNNNN"]}, "only A, C, G and T"),
        ({"adapters": "ACGTACGTAC"}, "one string"),
        ({"adapters": ["ACGTACGTAC"] * 17}, "16 at most"),
        ({"adapters": ["ACGTACGTAC"], "trim_adapters": False}, "cannot go with --no-trim-adapters"),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(UsageError, match=message):
        Options(**fields)
