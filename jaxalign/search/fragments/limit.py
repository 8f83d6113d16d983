"""From the spans of a sample of pairs to the fragment lengths that make a pair concordant."""

from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import FragmentLimit
from jaxalign.options import LONGEST_FRAGMENT, Options
from jaxalign.stages.reduce import Fragments

LEAST_LIMIT = 500
GREATEST_LIMIT = 10_000
LIMIT_STEP = 50
# Fewer spans than this say too little about the tail.
FEWEST_SPANS = 20
# The spans of an amplicon are all the same, but a pair with an indel is a proper one too.
LEAST_DEVIATION = 10.0


class Learnt(NamedTuple):
    fragments: Fragments
    limit: FragmentLimit


def _fragments(
    options: Options, shortest: int, longest: int, typical: int, deviation: float = 0
) -> Fragments:
    first, second = options.reversed_when_upstream
    # As in Bowtie2, -X never rules out a pair that is no longer than one of its reads.
    lets_nested_pass = shortest <= longest and not options.split
    values: dict[str, Any] = {
        "shortest": shortest,
        "longest": longest,
        "typical": typical,
        "precision": round(2**16 / max(deviation, 1)) if deviation else 0,
        "turned": first | (second << 1),
        "dovetail": options.dovetail or options.split,
        "contain": options.contain,
        "overlap": options.overlap,
        "longest_nested": LONGEST_FRAGMENT if lets_nested_pass else longest,
    }
    return Fragments._make(np.int32(values[name]) for name in Fragments._fields)


def apart(options: Options) -> Fragments:
    """Returns limits under which no pair is concordant, so that each mate is placed on its own merits."""
    return _fragments(options, shortest=1, longest=0, typical=0)


def learn_fragments(spans: np.ndarray, options: Options) -> Learnt:
    """Derives the typical and the longest fragment from a sample of spans, unless -X gives one.

    The limit is a fence far out in the tail, which a few chimeras cannot move.
    """
    spans = spans[spans <= GREATEST_LIMIT]
    if options.split and (options.fragment_lengths or len(spans) >= FEWEST_SPANS):
        return _as_bwa_does(spans, options)
    least = min(max(LEAST_LIMIT, 2 * options.min_fragment), LONGEST_FRAGMENT)
    limit = FragmentLimit(least, learnt_from=0)
    typical = least // 2
    if len(spans) >= FEWEST_SPANS:
        typical, tail = (int(span) for span in np.percentile(spans, [50, 90], method="lower"))
        fence = min(tail + 3 * (tail - typical), GREATEST_LIMIT)
        limit = FragmentLimit(max(least, -(-fence // LIMIT_STEP) * LIMIT_STEP), learnt_from=len(spans))
    if options.max_fragment is not None:
        limit = FragmentLimit(options.max_fragment, learnt_from=0)
    return Learnt(_fragments(options, options.min_fragment, limit.longest, typical), limit)


def _as_bwa_does(spans: np.ndarray, options: Options) -> Learnt:
    """A proper pair is within three interquartile ranges of the quartiles, or four deviations of the mean."""
    if options.fragment_lengths:
        mean, deviation = map(float, options.fragment_lengths)
        deviation = deviation or mean / 10
        shortest, longest = mean, mean
    else:
        lower, upper = np.percentile(spans, [25, 75], method="lower").tolist()
        spread = upper - lower
        usual = spans[(spans >= lower - 2 * spread) & (spans <= upper + 2 * spread)]
        mean, deviation = float(usual.mean()), max(float(usual.std()), LEAST_DEVIATION)
        shortest, longest = lower - 3 * spread, upper + 3 * spread
    shortest = options.min_fragment or max(min(shortest, mean - 4 * deviation), 0)
    longest = min(max(longest, mean + 4 * deviation), LONGEST_FRAGMENT)
    limit = FragmentLimit(round(longest), learnt_from=0 if options.fragment_lengths else len(spans))
    if options.max_fragment is not None:
        limit = FragmentLimit(options.max_fragment, learnt_from=0)
    return Learnt(_fragments(options, round(shortest), limit.longest, round(mean), deviation), limit)
