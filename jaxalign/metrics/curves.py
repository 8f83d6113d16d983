"""What the page and MultiQC both plot, worked out from a document."""

from collections.abc import Sequence
from itertools import accumulate, zip_longest

from jaxalign.metrics.document import Document
from jaxalign.trimming.adapters import CAUSE_NAMES, Cause


def median(counts: Sequence[int]) -> int:
    return quantile(counts, 0.5)


def quantile(counts: Sequence[int], share: float) -> int:
    """Returns the value that this share does not exceed, in a histogram whose item n counts the value n."""
    left = sum(counts) * share
    return next(value for value, count in enumerate(counts) if (left := left - count) <= 0)


def percents(parts: Sequence[int], wholes: Sequence[int]) -> list[float]:
    return [100 * part / (whole or 1) for part, whole in zip_longest(parts, wholes, fillvalue=0)]


def window_depths(document: Document) -> list[float]:
    """Returns the mean depth in each window along the genome. The last may be short."""
    length, size = sum(document["sequences"]["lengths"]), document["depth"]["window"]
    return [total / min(size, length - n * size) for n, total in enumerate(document["depth"]["window_sums"])]


def clipped_percents(document: Document, mate: int) -> list[float]:
    """Returns for each cycle the percentage that is clipped, of the aligned reads that reach it."""
    clipped = document["clipping"][f"clipped_{mate}"]
    aligned = document["cycles"][f"aligned_{mate}"]
    return percents(clipped, list(map(sum, zip_longest(clipped, aligned, fillvalue=0))))


def adapter_percents(document: Document) -> dict[str, list[float]]:
    """Returns the percentage of all reads that are trimmed by each cycle, for each cause from the top."""
    cycles = max((len(own["first_cycles"]) for own in document["trimming"].values()), default=0)
    cycles = max(cycles, len(document["histograms"]["read_length"]) - 1)
    reads = [document["summary"]["reads"]] * cycles
    return {
        CAUSE_NAMES[Cause[cause.upper()]]: percents(
            list(accumulate(own["first_cycles"] + [0] * (cycles - len(own["first_cycles"])))), reads
        )
        for cause, own in sorted(document["trimming"].items(), key=lambda item: -item[1]["reads"])
    }


def adapter_share(document: Document) -> float | None:
    """Returns the share of reads with adapter: of all if they were trimmed, or else of the first few."""
    if document["options"]["trim_adapters"]:
        reads = sum(own["reads"] for cause, own in document["trimming"].items() if cause != "poly_g")
        return reads / (document["summary"]["reads"] or 1)
    searched = document["evidence"].get("searched_for_adapter")
    return document["evidence"]["with_adapter"] / searched if searched else None
