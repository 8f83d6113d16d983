"""The one line of advice that a run ends with, where its figures point at a mistake."""

from collections.abc import Mapping
from typing import Any

from jaxalign.metrics.long_pairs import limit_that_covers
from jaxalign.options import Options

# The strands of mates 1 and 2 when mate 1 is upstream. As an index, r is 1 and mate 1 is the higher bit.
ORIENTATIONS = "ff", "fr", "rf", "rr"
MANY = 0.05  # of all reads
MANY_PAST_LIMIT = 0.02  # of the pairs whose mates lie near each other
MANY_WITH_ADAPTER = 0.02  # of the reads that were searched for one
ALMOST_NONE = 0.05
FEWEST = 20  # reads or pairs, under which a share may be chance


def advice_for(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Returns the line of advice that the evidence calls for, if any.

    No line may look like part of Bowtie2's summary or command, or MultiQC would take it for one.
    """
    if evidence["reads"] < FEWEST:
        return None
    line = (
        _other_orientation(evidence, options)
        or _longer_limit(evidence, options)
        or _trimming(evidence, options)
        or _local(evidence, options)
        or _nothing(evidence, options)
    )
    return line and f"Advice: {line}"


def _other_orientation(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Advises another orientation if most pairs have it."""
    if not options.pairing:
        return None
    commonest = max(ORIENTATIONS, key=evidence.__getitem__)
    count = evidence[commonest]
    pairs = sum(evidence[orientation] for orientation in ORIENTATIONS)
    if commonest == options.orientation or count < FEWEST or 2 * count <= pairs:
        return None
    return (
        f"{count / pairs:.0%} of the pairs whose mates lie near each other have the orientation "
        f"{commonest}, not {options.orientation}; try --{commonest}"
    )


def _longer_limit(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Advises a greater -X if many pairs are just too long."""
    if options.split and options.max_fragment is None:  # proper pairs then follow the library's own lengths
        return None
    histogram = evidence.get("pairs_past_limit", [])
    count = sum(histogram)
    pairs = sum(evidence[orientation] for orientation in ORIENTATIONS)
    if count < FEWEST or count < MANY_PAST_LIMIT * pairs:
        return None
    return (
        f"{count:,} pairs lie as concordant ones do, but are longer than the fragment limit; "
        f"try -X {limit_that_covers(histogram, pairs)}"
    )


def _trimming(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Advises --trim-adapters if many reads hold a known adapter."""
    count, searched = evidence.get("with_adapter", 0), evidence.get("searched_for_adapter", 0)
    if options.trim_adapters or count < FEWEST or count < MANY_WITH_ADAPTER * searched:
        return None
    return f"about {count / searched:.0%} of the reads run into adapter; try --trim-adapters"


def _local(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Advises --local if many unaligned reads match in part."""
    share = evidence["match_in_part"] / evidence["reads"]
    if options.local or share < MANY:
        return None
    remedy = "give --adapter if theirs was missed" if options.trim_adapters else "give --trim-adapters"
    return (
        f"about {share:.0%} of the reads did not align but match the reference in part, "
        f"as reads with adapter do; {remedy}, or try --local"
    )


def _nothing(evidence: Mapping[str, Any], options: Options) -> str | None:
    """Names the likely cause if almost nothing aligned."""
    reads = evidence["reads"]
    unaligned = evidence["unaligned"]
    if reads - unaligned >= ALMOST_NONE * reads:
        return None
    if 2 * evidence["filtered"] > unaligned:
        clues = "the trimming" if options.split else "the trimming and the YF tags"
        cause = f"as most were filtered as too short, full of Ns or failed; check {clues}"
    elif 2 * (evidence["match_whole"] + evidence["match_in_part"]) > unaligned:
        limits = "strands and scores" if options.split else "pairs, strands, scores and MAPQ"
        cause = f"yet most match the reference; check the limits on {limits}"
    else:
        cause = "and few match the reference even in part; check that it is the right one"
    return f"almost nothing aligned ({1 - unaligned / reads:.2%}), {cause}"
