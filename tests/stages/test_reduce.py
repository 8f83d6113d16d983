"""The best two alignments and pairs against brute force, and MAPQ against Bowtie2's table."""

import itertools
from functools import partial
from types import SimpleNamespace

import numpy as np
import oracles
import pytest
from harness import ITEMS, compiled
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.tree_util import Partial

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.options import Options
from jaxalign.search.lists.placements import Listed, Lots
from jaxalign.search.lists.ranking import Ranker
from jaxalign.stages import reduce
from jaxalign.stages.census import NO_STRAND
from jaxalign.stages.mapq import mapping_quality
from jaxalign.stages.reduce import NO_MERIT, Fragments, best_two, best_two_pairs, pair_merit, pair_merits
from jaxalign.stages.score import Slots

SLOTS, READS = 5, ITEMS
RANDOMS = st.randoms(use_true_random=True)


def crowded_slots(rng):
    """Each read's length and alignments, so close that ties, overlaps and limits are often met."""

    def alignment(length):
        start, score = rng.randrange(25), rng.choice([NO_SCORE, 0, -2, -2, -5, -8])
        end = start + length + rng.choice([0, 0, -3, 1, 4])
        return Slots(score, int(rng.random() < 0.2), rng.randrange(2), start, end, start, 32, 0)

    lengths = rng.choices([10, 14], k=READS)
    reads = [[alignment(length) for _ in range(SLOTS)] for length in lengths]
    return lengths, reads, Slots(*np.int32([[found[:-1] for found in read] for read in reads]).T)


def distinct(one, other, length):
    def diagonals(found):
        low, high = sorted([found.start, found.end - length])
        return {(found.sequence, found.reverse, diagonal) for diagonal in range(low, high + 1)}

    return not diagonals(one) & diagonals(other)


def concordant_span(one, other, shortest, longest):
    left, right = (other, one) if one.reverse else (one, other)
    if NO_SCORE in (one.score, other.score) or one.sequence != other.sequence or one.reverse == other.reverse:
        return None
    span = max(left.end, right.end) - min(left.start, right.start)
    dovetails = left.end > right.end or right.start < left.start
    return span if shortest <= span <= longest and not dovetails else None


def test_the_best_two_distinct_alignments_of_a_read(device):
    run = compiled(device, partial(best_two, device.backend()))

    @settings(max_examples=20)
    @given(RANDOMS)
    def check(rng):
        lengths, reads, slots = crowded_slots(rng)
        best, second = run(slots, np.array(lengths, np.int32))
        for n, read in enumerate(reads):
            expected = max(read, key=lambda found: found.score)
            assert Slots(*(field[n] for field in best[:-1])) == expected
            others = [found.score for found in read if distinct(found, expected, lengths[n])]
            assert second[n] == max(others, default=NO_SCORE)

    check()


def test_each_filled_slot_gets_its_best_with_any_mate_in_reach(device):
    @partial(compiled, device)
    def run(slots, filled, reach):
        merit = Partial(lambda first, second: (first.score * second.score & 7) - second.score)
        return reduce.best_with_any_mate(device.backend(), merit, slots, filled, reach)

    rng, shape = np.random.default_rng(0), (32, READS)
    slots, filled = Slots(*rng.integers(0, 99, (8, *shape), np.int32)), rng.random(shape) < 0.3
    reach = rng.integers(0, 30, READS, np.int32)
    for (slot, read), found in np.ndenumerate(run(slots, filled, reach)):
        near = abs(slots.start[:, read ^ 1] - slots.start[slot, read]) <= reach[read]
        others = slots.score[near & filled[:, read ^ 1] & filled[slot, read], read ^ 1]
        pairs = [(slots.score[slot, read], other)[:: -1 if read % 2 else 1] for other in others]
        assert found == max((first * second % 8 - second for first, second in pairs), default=NO_MERIT)


def test_the_best_two_concordant_pairs(device):
    @partial(compiled, device)
    def run(slots, lengths, fragments):
        merits = pair_merits(device.backend(), slots, fragments)
        return best_two_pairs(device.backend(), slots, merits, lengths, fragments)

    @settings(max_examples=30)
    @given(RANDOMS, st.integers(0, 20), st.integers(20, 40), st.integers(10, 30))
    def check(rng, shortest, longest, typical):
        lengths, reads, slots = crowded_slots(rng)
        found = run(
            slots,
            np.array(lengths, np.int32),
            Fragments(*np.int32([shortest, longest, typical, 0, 0, 0, 1, 1, longest])),
        )
        for n in range(READS // 2):
            mates, own_lengths = reads[2 * n : 2 * n + 2], lengths[2 * n : 2 * n + 2]
            merits = {
                pair: (pair[0].score + pair[1].score, -abs(span - typical))
                for pair in itertools.product(*mates)
                if (span := concordant_span(*pair, shortest, longest))
            }
            if not merits:
                assert found.score[2 * n] == found.second_score[2 * n] == NO_SCORE
                continue
            chosen = tuple(Slots(*(field[2 * n + mate] for field in found.mates[:-1])) for mate in (0, 1))
            assert merits[chosen] == max(merits.values())
            assert found.score[2 * n] == merits[chosen][0]
            others = [merits[pair][0] for pair in merits if any(map(distinct, pair, chosen, own_lengths))]
            assert found.second_score[2 * n] == max(others, default=NO_SCORE)

    check()


@pytest.mark.parametrize("longest", [300, 100_000])
def test_the_hosts_ranking_begins_with_the_devices_best_two_pairs(device, longest):
    rng, shape = np.random.default_rng(0), (SLOTS, READS)
    # No two of a read's alignments share a diagonal, since the host keeps only one version of a placement.
    start = 80 * np.arange(SLOTS)[:, None] + rng.integers(0, 40, shape)
    score = rng.choice([NO_SCORE, 0, -2, -2, -5], shape)
    sequence, reverse, zero = rng.random(shape) < 0.2, rng.integers(0, 2, shape), np.zeros(shape)
    slots = Slots(*np.int32([score, sequence, reverse, start, start + 30, start, zero, zero]))
    lengths = np.full(READS, 30, np.int32)
    fragments = Fragments(*np.int32([0, longest, 150, 0, 0, 0, 1, 1, longest]))

    @partial(compiled, device)
    def on_device(slots, lengths, fragments):
        merits = pair_merits(device.backend(), slots, fragments)
        return best_two_pairs(device.backend(), slots, merits, lengths, fragments)

    best = on_device(slots, lengths, fragments)

    index = SimpleNamespace(alt=np.zeros(2, bool), tables=SimpleNamespace(starts=np.uint32([0, 1000, 2000])))
    lots = Lots(np.arange(READS, dtype=np.uint32), np.full(READS, NO_STRAND, np.int32))
    rows = np.stack([np.indices(shape, np.int32)[1], *slots[:-1]], axis=-1)[score > NO_SCORE]
    [ranked] = Ranker(index, Options(), fragments, lengths, lots).rank(Listed(rows), range(READS))
    _, choice = ranked.part(0, READS)

    assert (choice.role == Role.PRIMARY).all()
    paired = np.asarray(best.score) > NO_SCORE
    assert 0 < paired.sum() < READS
    assert ((choice.kind == Kind.CP) == paired).all()
    assert (choice.rival_score == best.second_score)[paired].all()
    # The two break exact ties by different lots, so it is the winners' merits that must agree.
    merits = [
        pair_merit(*(Slots(*np.int32(winner[:-1])[:, mate::2]) for mate in (0, 1)), fragments)
        for winner in (choice.winner, best.mates)
    ]
    assert (merits[0] == merits[1])[paired[::2]].all()


def test_mapq_follows_the_table(device):
    cases = [
        (best, second, least)
        for least in (-1, -12, -22, -25, -50, -60, -90, -100, -180, -1200)
        for best in range(least, 1, 1 if least > -200 else 12)
        for second in (None, *range(least, best + 1, 1 if least > -200 else 12))
    ]
    arrays = np.array(
        [(best, NO_SCORE if second is None else second, least) for best, second, least in cases]
    )
    found = compiled(device, mapping_quality)(*arrays.T.astype(np.int32))
    assert found.tolist() == [oracles.mapq(*case) for case in cases]
    assert found[cases.index((-12, None, -60))] == 40  # exact decimals would give 42
