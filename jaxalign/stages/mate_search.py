"""Find mates: look for each read's mate in the windows beside the read's best alignments, its *anchors*.

1. Choose the anchors: the read's part of the best pair, and its best alignments that have no mate yet.
2. Scan each window that might hold the best or the second-best pair. That is cheap.
3. Run full DP over the windows that might hold the best pair. That is dear, but misses nothing in them.
4. Align the mate in a band around the diagonal that the DP, or failing that the scan, points to.

Arrays are [anchors, reads], and a window lies in its anchor's column. Scores count down from a perfect 0.

In: `Slots`, as [slots, reads], with mates in neighbouring columns. Out: `Mated`, which has a slot
for each anchor. `reduce.of_mate` moves a value from the anchor's column to the mate's.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, iota, take, unfused
from jaxalign.kernels.strips import WINDOW, unzigzag, zigzag
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.context import Plan
from jaxalign.stages.reduce import BestPair, Fragments
from jaxalign.stages.score import Search, Slots, Target, align_targets, ambiguous_bases, realign
from jaxalign.stages.windows import FEWEST_RUNS, Windows, scan_windows, telling_runs, windows_beside

# The wave of full DP in which each anchor has its turn. A wave's sure finds spare later ones their work.
# The first anchor is the best pair's, and the others follow by falling score.
ANCHOR_WAVES = 0, 0, 1, 1, 2, 2, 2
# Where the scan sees no sign of the mate, an alignment is taken to have an edit in every so many bases.
BASES_PER_HIDDEN_EDIT = 8
# Where the band's middle is put in turn, in eighths of its width from the diagonal on which the mate ends.
BAND_SHIFTS = 0, 4, -4, 2, -2, 1, -1, 3, -3
# A window's winner is the least of its strips' keys: the penalty, then the distance from the likeliest.
_SPOT_KEY = BitFields(penalty=32, distance=31, doubtful=1)


class Mated(NamedTuple):
    """What the search for mates has found, and the best pair of all the alignments so far."""

    found: Slots  # beside each of the mate's anchors
    best: BestPair  # its second score is still that of the pairs that seeds found


class _Spot(NamedTuple):
    """The best alignment in a window, by its score and the diagonal on which it ends."""

    score: Array
    diagonal: Array


def search_mates(
    plan: Plan, search: Search, slots: Slots, unseen_penalty: Array, fragments: Fragments
) -> Mated:
    """Takes the four steps above for a batch of pairs.

    `unseen_penalty` is what an alignment that a read's seeds missed would probably lose, at the least.
    """
    search = for_mates(plan, search)
    reads = search.reads

    # 1. Choose the anchors. The first, the *leader*, is the read's part of the best pair.
    merits = reduce.pair_merits(plan.backend, slots, fragments)
    best = reduce.best_two_pairs(plan.backend, slots, merits, reads.length, fragments)
    anchors = reduce.joined(reduce.one_slot(best.mates), _lonely_anchors(plan, search, slots, merits))
    windows = windows_beside(search, anchors, fragments)
    possible = (anchors.score > NO_SCORE) & (windows.length > 0) & (fragments.shortest <= fragments.longest)
    rank = iota(len(ANCHOR_WAVES))[:, None]
    is_leader = rank == 0

    # 2. Scan. The ceiling is the most that a new pair beside each anchor is likely to score.
    ceiling = anchors.score - reduce.of_mate(unseen_penalty)
    may_lead = _may_lead(search, ceiling, best.score)
    may_be_second = ~is_leader & (
        ceiling > jnp.maximum(best.second_score, _horizon(plan, search, best.score))
    )
    # With no pair known, a mate just outside its window is wanted too, as a discordant one.
    margin = reduce.of_mate(_margin(plan, search, with_gaps=best.score == NO_SCORE))
    low, high = reduce.of_mate(reduce.diagonal_span(best.mates, reads.length))
    # The leader's scan skips the diagonals of the mate that it already has. The others get an empty range.
    known = low, jnp.where(is_leader, high, low - 1)
    fit = scan_windows(plan, search, windows, margin, known, possible & (may_lead | may_be_second))
    # Beside the leader, a few runs may be the far side of a long gap.
    seen = fit.runs >= jnp.where(is_leader, FEWEST_RUNS + 1, telling_runs(windows.length))

    # 3. Run full DP. A mate that the scan did not see has many edits, which lowers the ceiling.
    # The leader, which has a mate already, gets none unless the scan saw another.
    hidden_penalty = (windows.length // BASES_PER_HIDDEN_EDIT * reduce.of_mate(reads.mean_penalty)) >> 4
    ceiling = jnp.where(seen, ceiling, jnp.minimum(ceiling, anchors.score - hidden_penalty))
    in_doubt = seen | ~is_leader
    if plan.split:  # its wide band goes where the scan points, and the leader's long gaps are bridged already
        in_doubt &= ~seen | (best.score == NO_SCORE)
    spots = _search_in_full(plan, search, anchors, windows, possible & in_doubt, ceiling, best, fragments)
    in_window = spots.score > NO_SCORE

    # 4. Align in bands. A mate that is too poor for the scan to see may still lie just past the limit.
    # That is tried beside the best anchor without a mate, which has rank 1.
    unpaired = (best.score == NO_SCORE) & ~reduce.greater_of_mates(in_window.any(axis=0))
    guess = jnp.where(seen, fit.diagonal, windows.past_the_limit(plan.mate_band // 2 - 1))
    wanted = in_window | (possible & ~is_leader & (seen | (unpaired & (rank == 1))))
    beside = anchors._replace(reverse=windows.reverse, diagonal=jnp.where(in_window, spots.diagonal, guess))
    found = _align_in_bands(plan, search, *reduce.of_mate((beside, spots.score, wanted)))
    plan.note("rescued", found=found)
    return Mated(found, _with_rescued(best, anchors, found, fragments))


def for_mates(plan: Plan, search: Search) -> Search:
    """Returns the search with the costs that hold for a mate which is found beside the other."""
    settings = search.settings
    barrier = jnp.where(settings.effort.gapped_mates != 0, settings.costs.gap_barrier, plan.layout.width)
    return search.with_costs(gap_barrier=barrier)


def _lonely_anchors(plan: Plan, search: Search, slots: Slots, merits: Array) -> Slots:
    """Returns each read's best distinct alignments that have no concordant mate."""
    _, settings, reads = search
    lonely = reduce.score_of(merits) == NO_SCORE
    if plan.split:  # a pair with a worse anchor would lose to no pair at all
        least = slots.score.max(axis=0) - settings.splitting.unpaired_penalty
        lonely &= slots.score >= jnp.maximum(least, settings.reportable_scores[reads.length])
    return reduce.best_distinct(plan.backend, reduce.only(lonely, slots), reads.length, len(ANCHOR_WAVES) - 1)


def _may_lead(search: Search, ceiling: Array, best_score: Array) -> Array:
    """Whether a pair of this score would come within a mismatch of the best one."""
    return ceiling + search.settings.worst_mismatch >= best_score


def _horizon(plan: Plan, search: Search, best_score: Array) -> Array:
    """A score under which no second pair can bring the best one's MAPQ below 10.

    By the tables in mapq.py, a rival does so from an eighth of the score range behind a perfect pair, and
    from further behind the more that the best pair itself loses: by twice that loss, which makes three
    times its score.
    """
    if plan.split:  # there, a rival counts until it is as far behind as no pair at all
        return best_score - search.settings.splitting.unpaired_penalty
    least = search.reads.min_score
    return 3 * best_score + (least + reduce.of_mate(least)) // 8


def _margin(plan: Plan, search: Search, with_gaps: Array | bool) -> Array:
    """By how many diagonals each read's alignment may stray outside a window's bounds."""
    reads = search.reads
    settings = search.settings
    margin = jnp.where(with_gaps, settings.longest_gaps[reads.length], 0)
    if plan.local:
        clippable = -reads.min_score // settings.costs.match
        margin = jnp.maximum(margin, clippable)
    return margin


def _search_in_full(
    plan: Plan,
    search: Search,
    anchors: Slots,
    windows: Windows,
    possible: Array,
    ceiling: Array,
    best: BestPair,
    fragments: Fragments,
) -> _Spot:
    """Full DP over each window whose `ceiling` may lead, given what the waves before it found."""
    first, diagonals = windows.diagonals(reduce.of_mate(_margin(plan, search, with_gaps=True)))
    # A wide window is cut into strips, which overlap so that any alignment lies wholly in one.
    stride = WINDOW - search.settings.longest_gaps[windows.length]
    strips = (jnp.maximum(diagonals - WINDOW, 0) + stride - 1) // stride + 1

    def search_chunk(chunk: Chunk, keys: Array) -> Array:
        own, own_first, own_stride = chunk.gather((windows, first, stride))
        targets = Target(
            read=own.read,
            reverse=own.reverse,
            sequence=own.sequence,
            first=own_first + chunk.rank * own_stride,
            favoured=own.likeliest,
            reach=jnp.full_like(own_first, WINDOW),
            bounds=own.bounds,
        )
        found, _ = align_targets(plan, search, targets, chunk.filled, WINDOW)
        distance = zigzag(found.last_diagonal - own.likeliest)
        doubtful = _may_make_no_pair(plan, search, own, found.last_diagonal, fragments)
        key = _SPOT_KEY.pack(jnp.int64, penalty=-found.score, distance=distance, doubtful=doubtful)
        return keys.at[chunk.targets(keys.size)].min(key, mode="drop")

    def spots_of(keys: Array) -> _Spot:
        keys = keys.reshape(strips.shape)
        return _Spot(
            score=-signed(_SPOT_KEY.get(keys, "penalty")),
            diagonal=windows.likeliest + unzigzag(signed(_SPOT_KEY.get(keys, "distance"))),
        )

    def wave(number: Array, keys: Array) -> Array:
        found = spots_of(keys).score
        sure = (found > NO_SCORE) & (_SPOT_KEY.get(keys, "doubtful").reshape(found.shape) == 0)
        rescued = jnp.where(sure, anchors.score + found, NO_SCORE).max(axis=0)
        best_score = jnp.maximum(best.score, reduce.greater_of_mates(rescued))
        in_turn = jnp.array(ANCHOR_WAVES, jnp.int32)[:, None] == number
        chosen = in_turn & possible & _may_lead(search, ceiling, best_score)
        plan.note("windows", chosen=chosen, anchors=anchors, bounds=windows.bounds)
        return plan.backend.for_each(
            jnp.where(chosen, strips, 0), plan.backend.sizes.windows, search_chunk, keys
        )

    zero = jnp.zeros(strips.size, jnp.int32)
    nothing = _SPOT_KEY.pack(jnp.int64, penalty=zero - NO_SCORE, distance=zero, doubtful=zero)
    return spots_of(lax.fori_loop(jnp.int32(0), jnp.int32(max(ANCHOR_WAVES) + 1), wave, nothing))


def _may_make_no_pair(
    plan: Plan, search: Search, windows: Windows, diagonal: Array, fragments: Fragments
) -> Array:
    """Marks the windows' finds, by their last diagonals, that a band may not bear out as concordant mates.

    One at the window's edge may have been bent to fit. A window also knows no N ceiling and no --no-contain.
    """
    start, end = diagonal, diagonal + windows.length
    at_edge = (start <= windows.bounds.least_start) | (end >= windows.bounds.most_end)
    earliest = start - search.settings.longest_gaps[windows.length]
    ambiguous = ambiguous_bases(plan.for_long_gaps(), search.reference, windows.sequence, earliest, end)
    return at_edge | (ambiguous > take(search.reads.n_ceiling, windows.read)) | (fragments.contain == 0)


def _align_in_bands(plan: Plan, search: Search, beside: Slots, promised: Array, wanted: Array) -> Slots:
    """The alignments around these diagonals, in the columns of the reads that are aligned.

    A window only says where to look. Held to its bounds, a mate that lies a few bases too far off would be
    given a false gap to make it concordant. The window does not tell on which side of its last diagonal an
    alignment with long gaps began, so the band is shifted until it yields the `promised` score.
    """
    wide = plan.for_long_gaps()
    half = plan.mate_band // 2
    shifts = jnp.array([max(eighths * half // 4, 1 - half) for eighths in BAND_SHIFTS], jnp.int32)
    beside = beside._replace(score=jnp.full_like(promised, NO_SCORE), reach=jnp.full_like(promised, half))

    def shift_band(state: tuple[Array, Array, Slots]) -> tuple[Array, Array, Slots]:
        turn, wanted, best = state
        shifted = beside.diagonal + shifts[turn]
        best = realign(wide, search, best, wanted, lambda dp: dp.new.score > dp.old.score, diagonal=shifted)
        return turn + 1, best.score < promised, best

    def unfinished(state: tuple[Array, Array, Slots]) -> Array:
        turn, wanted, _ = state
        return (turn < len(BAND_SHIFTS)) & wanted.any()

    return lax.while_loop(unfinished, shift_band, (jnp.int32(0), wanted, beside))[-1]


def _with_rescued(best: BestPair, anchors: Slots, found: Slots, fragments: Fragments) -> BestPair:
    """Replaces the best pair wherever an anchor and the mate found beside it score more."""
    read = iota(best.score.size)
    pairs = reduce.in_order(read, anchors, reduce.of_mate(found))
    scores = unfused(reduce.score_of(reduce.pair_merit(*pairs, fragments)))
    slot, score = reduce.best_slot(scores), scores.max(axis=0)
    has_anchor = score >= reduce.of_mate(score) + (read & 1)  # mate 1's wins a tie
    mates = reduce.choose(has_anchor, reduce.pick(anchors, slot), reduce.pick(found, reduce.of_mate(slot)))
    rescued = BestPair(mates=mates, score=reduce.greater_of_mates(score), second_score=best.second_score)
    return reduce.choose(rescued.score > best.score, rescued, best)
