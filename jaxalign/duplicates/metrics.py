"""The counts of duplicates, in the layout of Picard's DuplicationMetrics."""

import math
from collections.abc import Mapping, Sequence

from jaxalign.output.header import escaped
from jaxalign.version import __version__

PICARD_COLUMNS = (
    "LIBRARY", "UNPAIRED_READS_EXAMINED", "READ_PAIRS_EXAMINED", "SECONDARY_OR_SUPPLEMENTARY_RDS",
    "UNMAPPED_READS", "UNPAIRED_READ_DUPLICATES", "READ_PAIR_DUPLICATES", "READ_PAIR_OPTICAL_DUPLICATES",
    "PERCENT_DUPLICATION", "ESTIMATED_LIBRARY_SIZE",
)  # fmt: skip


def metrics_text(output_name: str, counts: Mapping[str, Sequence[int]]) -> str:
    """Returns the text of the metrics file, from each library's row of counts."""
    lines = [
        "## htsjdk.samtools.metrics.StringHeader",
        # MultiQC takes the sample's name from a line of this shape.
        f"# jaxalign {__version__}, by the rule of MarkDuplicates: INPUT=[{escaped(output_name)}]",
        "",
        "## METRICS CLASS\tpicard.sam.DuplicationMetrics",
        "\t".join(PICARD_COLUMNS),
    ]
    for library, row in counts.items():
        share, size = duplicate_rate(row), estimated_size(row) or ""
        lines.append("\t".join(map(str, [library, *row, f"{share:.6f}", size])))
    # After a final blank line, MultiQC would report the first library alone.
    return "\n".join(lines) + "\n"


def duplicate_rate(row: Sequence[int]) -> float:
    singles, pairs, _, _, single_duplicates, pair_duplicates, _ = row
    return (single_duplicates + 2 * pair_duplicates) / max(singles + 2 * pairs, 1)


def estimated_size(row: Sequence[int]) -> int | None:
    _, pairs, _, _, _, duplicates, optical = row
    # An optical duplicate is no second draw from the library, so it says nothing of the size.
    return library_size(pairs - optical, pairs - duplicates) if duplicates > optical else None


def library_size(pairs: int, distinct: int) -> int:
    """Estimates how many molecules the library holds, by bisection.

    It is the number from which `pairs` random draws are expected to give `distinct` different ones.
    """
    low, high = float(distinct), float(pairs) ** 2
    for _ in range(200):
        size = (low + high) / 2
        expected = -size * math.expm1(-pairs / size)
        if expected < distinct:
            low = size
        else:
            high = size
    return int(low)
