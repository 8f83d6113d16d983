import numpy as np
import pytest

from jaxalign.alignments import ALIGNMENT, NO_SCORE, Kind, Role
from jaxalign.options import Options
from jaxalign.output.summary import Summary


def reads(count, kind, sequence=0, second_score=NO_SCORE, second_pair=0):
    alignments = np.zeros(count, ALIGNMENT)
    alignments["kind"] = kind
    alignments["sequence"] = sequence
    alignments["second_score"] = second_score
    alignments["second_pair"] = second_pair
    return alignments


UNPAIRED = [reads(1, Kind.UU, -1, second_score=0), reads(2, Kind.UU), reads(4, Kind.UU, second_score=-3)]
PAIRED = [
    reads(12, Kind.CP),
    reads(2, Kind.CP, second_score=-3),  # a mate's own second place makes no second pair
    reads(6, Kind.CP, second_pair=1),
    reads(4, Kind.DP),
    reads(5, Kind.UP, -1),
    reads(2, Kind.UP),
    reads(1, Kind.UP, second_score=0),
]


def test_pairs_and_unpaired_reads_add_up_over_batches():
    summary = sum(map(Summary.of, PAIRED + UNPAIRED), Summary())
    assert summary.reads == 39
    assert summary.text(Options()) == (
        "23 reads; of these:\n"
        "  16 (69.57%) were paired; of these:\n"
        "    6 (37.50%) aligned concordantly 0 times\n"
        "    7 (43.75%) aligned concordantly exactly 1 time\n"
        "    3 (18.75%) aligned concordantly >1 times\n"
        "    ----\n"
        "    6 pairs aligned concordantly 0 times; of these:\n"
        "      2 (33.33%) aligned discordantly 1 time\n"
        "    ----\n"
        "    4 pairs aligned 0 times concordantly or discordantly; of these:\n"
        "      8 mates make up the pairs; of these:\n"
        "        5 (62.50%) aligned 0 times\n"
        "        2 (25.00%) aligned exactly 1 time\n"
        "        1 (12.50%) aligned >1 times\n"
        "  7 (30.43%) were unpaired; of these:\n"
        "    1 (14.29%) aligned 0 times\n"
        "    2 (28.57%) aligned exactly 1 time\n"
        "    4 (57.14%) aligned >1 times\n"
        "84.62% overall alignment rate\n"
    )


def test_a_block_with_no_reads_is_left_out():
    assert "were paired" not in Summary.of(np.concatenate(UNPAIRED)).text(Options())
    assert "were unpaired" not in Summary.of(np.concatenate(PAIRED)).text(Options())


def test_none_of_none_is_zero_percent():
    assert "      0 (0.00%) aligned discordantly 1 time\n" in Summary.of(reads(2, Kind.CP)).text(Options())


def test_no_reads():
    assert Summary.of(reads(0, Kind.UU)).text(Options()) == "0 reads\n0.00% overall alignment rate\n"


@pytest.mark.parametrize("role", [Role.SECONDARY, Role.POINTED_TO])
def test_only_primary_records_count(role):
    records = reads(3, Kind.UU)
    records["role"][1:] = role
    assert Summary.of(records).reads == 1


def test_no_discordant_and_no_mixed_each_remove_a_section():
    def sections(**options):
        text = Summary.of(reads(2, Kind.UP, -1)).text(Options(**options))
        return text.removesuffix("0.00% overall alignment rate\n").split("    ----\n")

    concordant, discordant, mixed = sections()
    assert sections(discordant=False) == [concordant, mixed]
    assert sections(mixed=False) == [concordant, discordant]
    assert sections(mixed=False, discordant=False) == [concordant]
