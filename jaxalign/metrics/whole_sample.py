"""The metrics that only sorting can give, duplicates and depth: made, added up, and taken from a merge."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxalign.duplicates.metrics import PICARD_COLUMNS, duplicate_rate, estimated_size
from jaxalign.index.layout import Index
from jaxalign.options import Output, ReadGroup
from jaxalign.sink import SortedFigures

MERGE_FORMAT = "jaxalign merge metrics 1"
COUNT_KEYS = [column.lower() for column in PICARD_COLUMNS[1:-2]]


def sample_name(read_groups: Iterable[ReadGroup], output: Output, is_shard: bool = False) -> str | None:
    """Returns the samples of the read groups, or else the name of the BAM, CRAM or SAM file."""
    if samples := dict.fromkeys(group.sample for group in read_groups if group.sample):
        return ", ".join(samples)
    path = output.destination
    return path.stem if path.suffix.lower() in (".bam", ".cram", ".sam") and not is_shard else None


def sorted_keys(figures: SortedFigures) -> dict[str, Any]:
    duplicates = None if figures.duplicates is None else _duplicates(figures.duplicates, True)
    return {"duplicates": duplicates, "depth": figures.depth}


def _duplicates(rows: Mapping[str, Sequence[int]], marked_together: bool) -> dict[str, Any]:
    """Describes each library's row of counts. A size needs all of a library's pairs to have been compared."""
    libraries: dict[str, dict[str, Any]] = {
        library: dict(zip(COUNT_KEYS, row, strict=True))
        | {"estimated_library_size": estimated_size(row) if marked_together else None}
        for library, row in rows.items()
    }
    sizes = [own["estimated_library_size"] for own in libraries.values() if own["read_pairs_examined"]]
    return {
        "rate": duplicate_rate([sum(own[key] for own in libraries.values()) for key in COUNT_KEYS]),
        "library_size": sum(sizes) if sizes and all(sizes) else None,
        "marked_together": marked_together,
        "libraries": libraries,
    }


def add_sorted_keys(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """Adds up two runs that were sorted apart. What cannot be added, or what either lacks, is None."""
    total: dict[str, Any] = {"duplicates": None, "depth": None}
    if one["duplicates"] and other["duplicates"]:
        rows: dict[str, list[int]] = {}
        for part in one, other:
            for library, own in part["duplicates"]["libraries"].items():
                before = rows.get(library, [0] * len(COUNT_KEYS))
                rows[library] = [count + own[key] for count, key in zip(before, COUNT_KEYS, strict=True)]
        total["duplicates"] = _duplicates(rows, False)
    first, second = one["depth"], other["depth"]
    if first and second and first["least_mapq"] == second["least_mapq"]:
        total["depth"] = first | {
            **{key: first[key] + second[key] for key in ("aligned_reads", "counted_reads", "mean")},
            "window_sums": list(map(sum, zip(first["window_sums"], second["window_sums"], strict=True))),
            "breadth": None,
            "histogram": None,
        }
    return total


def describe_merge(sample: str | None, index: Index, figures: SortedFigures) -> dict[str, Any]:
    """Returns the document of `jaxalign merge --metrics`."""
    sequences = {"names": index.names, "lengths": index.lengths.tolist()}
    return {"format": MERGE_FORMAT, "sample": sample, **sorted_keys(figures), "sequences": sequences}


def with_merge(shards: dict[str, Any], merge: Mapping[str, Any]) -> dict[str, Any]:
    """Completes the total of shards with their merge's document. Raises ValueError if it is not theirs."""
    if any(shards["sequences"][key] != values for key, values in merge["sequences"].items()):
        raise ValueError("its reference differs")
    merged, aligned = merge["depth"]["aligned_reads"], shards["summary"]["aligned"]
    if merged != aligned:
        raise ValueError(f"it merged {merged:,} aligned reads, and they have {aligned:,}")
    return shards | {key: merge[key] or shards[key] for key in ("sample", "duplicates", "depth")}
