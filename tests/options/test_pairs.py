"""The options that say how mates must lie, and what is reported when they do not."""

import pytest
from oracles import LOCAL
from sam import aligned
from samples import GENOME, PLAIN, TRIPLE, pair_at, read_of, substituted


def kinds(command, pairs, *options):
    return [first.tags["YT"] for first, _ in aligned(command, GENOME, pairs, *options)]


def seedless(read):
    return read_of(substituted(read.bases, range(5, 150, 10)), "#")


def laid(strands, damage=lambda read: read):
    """A fragment with mate 1 upstream and its mates on these strands; and the same fragment turned over."""
    left, right = read_of(PLAIN[1000:1150]), damage(read_of(PLAIN[1250:1400]))
    first, second = (strand == "r" for strand in strands)
    turned = read_of(PLAIN[1250:1400]).flipped(not first), damage(left).flipped(not second)
    return [(left.flipped(first), right.flipped(second)), turned]


@pytest.mark.parametrize("orientation", ["fr", "rf", "ff", "rr"])
def test_only_the_named_orientation_is_concordant_and_rescued(command, orientation):
    layouts = "fr", "rf", "ff", "rr"
    found = kinds(command, [pair for strands in layouts for pair in laid(strands)], f"--{orientation}")
    assert found == ["CP" if strands == orientation else "DP" for strands in layouts for _ in range(2)]
    found = kinds(
        command, [pair for strands in layouts for pair in laid(strands, seedless)], f"--{orientation}"
    )
    assert found == ["CP" if strands == orientation else "UP" for strands in layouts for _ in range(2)]


def test_a_mate_within_the_other_is_rescued_under_any_limit(command):
    read = read_of(PLAIN[3000:3150])
    assert kinds(command, [(read, seedless(read).flipped())], "-X", "50") == ["CP"]


@pytest.mark.parametrize("orientation", ["rf", "ff"])
def test_the_limit_is_learnt_in_the_named_orientation(command, orientation):
    first, second = (strand == "r" for strand in orientation)
    pairs = [
        (left.flipped(first), right.flipped(not second))
        for left, right in (pair_at(n, 900) for n in range(50))
    ]
    assert set(kinds(command, pairs, f"--{orientation}")) == {"CP"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "CP CP CP CP DP DP"),
        (["--dovetail"], "CP CP CP CP CP CP"),
        (["--no-contain"], "CP CP DP DP DP DP"),
        (["--no-contain", "--dovetail"], "CP CP DP DP DP CP"),
        (["--no-overlap"], "CP DP DP DP DP DP"),
        (["--dovetail", "--no-dovetail"], "CP CP CP CP DP DP"),
        (["-X", "20"], "DP DP CP CP DP DP"),
        (["-X", "20", "--dovetail"], "DP DP CP CP CP DP"),
        (["-X", "20", "--no-contain"], "DP DP DP DP DP DP"),
    ],
)
def test_overlap_containment_and_dovetails(command, options, expected):
    # Beside, overlapping, equal, sharing an end, strictly inside, and running past the other.
    spans = (3150, 3300), (3149, 3299), (3000, 3150), (3050, 3150), (3020, 3120), (2990, 3140)
    pairs = [(read_of(PLAIN[3000:3150]), read_of(PLAIN[start:end]).flipped()) for start, end in spans]
    assert kinds(command, pairs, *options) == expected.split()


def test_a_dovetailed_mate_is_rescued(command):
    pair = read_of(PLAIN[3000:3150]), seedless(read_of(PLAIN[2960:3110])).flipped()
    assert [kinds(command, [pair], *options) for options in ([], ["--dovetail"])] == [["UP"], ["CP"]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--no-discordant"], [("CP", 2), ("UP", 2), ("UP", 2)]),
        (["--no-mixed"], [("CP", 2), ("DP", 2), ("UP", 0)]),
        (["--no-mixed", "--no-discordant"], [("CP", 2), ("UP", 0), ("UP", 0)]),
    ],
)
def test_mixed_and_discordant_pairs_can_be_turned_off(command, options, expected):
    pairs = [pair_at(0, 300), pair_at(0, 5000), (read_of(PLAIN[:150]), read_of(TRIPLE[:150]))]
    found = aligned(command, GENOME, pairs, *options)
    assert [(one.tags["YT"], sum(bool(mate.place) for mate in (one, two))) for one, two in found] == expected


@pytest.mark.parametrize(("option", "kept"), [("--norc", 0), ("--nofw", 1)])
def test_strand_options_speak_of_the_read_or_the_fragment(command, option, kept):
    read, pair = read_of(PLAIN[:150]), pair_at(0, 300)
    for fragments in [read, read.flipped()], [pair, pair[::-1]]:
        found = aligned(command, GENOME, fragments, option)
        assert [{bool(line.place) for line in lines} for lines in found] == [{n == kept} for n in (0, 1)]


def test_ungapped_mates_forbids_gaps_only_in_a_rescue(command):
    left, right = pair_at(2000, 400)
    gapped = read_of(PLAIN[2248:2320] + PLAIN[2322:2400]).flipped()
    pairs = [
        (left, seedless(right)),
        (left, read_of(substituted(gapped.bases, range(5, 150, 10)), "5")),
        (left, gapped),
    ]
    assert kinds(command, pairs) == ["CP", "CP", "CP"]
    assert kinds(command, pairs, "--ungapped-mates") == ["CP", "UP", "CP"]


def test_fragments_of_ten_thousand_bases(command):
    pairs = [(left, seedless(right)) for left, right in (pair_at(100, span) for span in (10_000, 10_001))]
    assert [kind == "CP" for kind in kinds(command, pairs, "-X10000")] == [True, False]


def test_the_span_of_a_local_pair_leaves_out_its_clips(command):
    def with_adapter(start, end):
        return substituted(PLAIN[start - 30 : start], range(30)) + PLAIN[start:end]

    left = read_of(with_adapter(1000, 1120))
    pairs = [
        (left, damage(pair_at(1000, span)[1]))
        for damage in (lambda read: read, seedless)
        for span in (400, 401)
    ]
    found = aligned(command, GENOME, pairs, "--local", "-X", 400, scheme=LOCAL)
    assert [(one.cigar, one.tags["YT"] == "CP") for one, _ in found] == [
        ("30S120M", True),
        ("30S120M", False),
    ] * 2


def test_alignments_under_a_mapq_are_reported_as_unaligned(command):
    reads = [read_of(PLAIN[:150]), read_of(TRIPLE[:150])]
    assert [
        [bool(line.place) for [line] in aligned(command, GENOME, reads, "-Q", least)] for least in (1, 2, 43)
    ] == [
        [True, True],
        [True, False],
        [False, False],
    ]
    [pair] = aligned(command, GENOME, [tuple(reads)], "-Q", 2)
    assert [line.flag for line in pair] == [73, 133]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [[None, 0], [0, 0], [None, 0]]),
        ("--no-mixed", [[None, None], [0, 0], [None, 0]]),
        ("--no-mixed -k 3", [[None, None], [0, 0], [None, 0]]),
    ],
)
def test_under_no_mixed_only_concordant_places_give_xs(command, options, expected):
    """Bismark drops a pair whose XS tags add up to its score. The values are those of Bowtie2 2.5.5."""
    at_the_edge, inside = (pair_at(start, 400, GENOME["triple"]) for start in (400, 600))
    pairs = [at_the_edge, inside, pair_at(350, 300, GENOME["tandem"])]
    found = aligned(command, GENOME, pairs, *options.split())
    assert [[line.tags.get("XS") for line in lines[:2]] for lines in found] == expected
