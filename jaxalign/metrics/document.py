"""The metrics as plain data, under the keys that docs/report.md lists: made, stored and added up."""

import dataclasses
import json
from collections.abc import Callable
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from jaxalign.alignments import Filter
from jaxalign.errors import DataError
from jaxalign.io.files import input_name, open_input
from jaxalign.metrics.advice import advice_for
from jaxalign.metrics.counts import Counts
from jaxalign.metrics.whole_sample import MERGE_FORMAT, add_sorted_keys, sorted_keys
from jaxalign.options import LengthFunction, Options
from jaxalign.output.summary import Summary
from jaxalign.sink import Run
from jaxalign.trimming.adapters import Cause
from jaxalign.version import __version__

Document = dict[str, Any]

METRICS_FORMAT = "jaxalign metrics 1"
SEED_KEYS = "ranges", "hits", "rarest_hits", "commonest_hits"  # for counts.SEED_FIELDS


def describe(
    run: Run, summary: Summary, counts: Counts, on_sequences: np.ndarray, seconds: float
) -> Document:
    """Returns the document of a run. The caller adds the sample, trimming, evidence and advice."""
    histograms = counts.histograms[0]
    aligned = [_trimmed(row.cumsum()) for row in histograms["aligned_changes"]]
    lengths = histograms["aligned_lengths"]
    reaching = lengths.sum(axis=1, keepdims=True) - lengths.cumsum(axis=1)  # aligned reads, by cycle
    clipped = reaching - histograms["aligned_changes"].cumsum(axis=1)
    return {
        "format": METRICS_FORMAT,
        "summary": summary.as_keys(),
        "filtered": {reason.name: int(histograms["filter"][reason]) for reason in Filter if reason},
        "runs": [
            {
                "version": __version__,
                "command": list(run.command_line),
                "inputs": [name for _, names in run.source.lanes for name in names],
                "shard": run.source.shard,
                "devices": list(run.devices),
                "threads": run.threads,
                "seconds": round(seconds, 3),
                "longest_fragment": max(
                    (limit.longest for limit in run.fragment_limits.values()), default=None
                ),
                "lanes": [_lane(run, lane) for lane in range(len(run.source.lanes))],
            }
        ],
        "options": _in_force(run.options),
        "stage_seconds": {stage: round(spent, 3) for stage, spent in run.clock.seconds.items()},
        "histograms": {
            **{name: _trimmed(histograms[name]) for name in ("read_length", "mapq")},
            "edit_distance": _trimmed(run.edits.total("edit_distance")),
            "concordant_fragments": _trimmed(counts.fragments[0]),
            "discordant_fragments": _trimmed(counts.fragments[1]),
            "seed_hits": _trimmed(histograms["seed_rows"]),
            "rarest_seed_hits": _trimmed(histograms["top_rows"]),
        },
        "cycles": {
            f"{key}_{mate + 1}": row
            for mate, own in enumerate(aligned)
            for key, row in (
                ("aligned", own),
                ("mismatches", run.edits.total("mismatches")[mate, : len(own)].tolist()),
            )
        },
        "clipping": {f"clipped_{mate + 1}": _trimmed(row) for mate, row in enumerate(clipped)},
        "longer_fragments": int(histograms["longer_fragments"]),
        **sorted_keys(run.sorted_figures),
        "seed_totals": dict(zip(SEED_KEYS, histograms["seed_totals"].tolist(), strict=True)),
        "seed_maxima": dict(zip(SEED_KEYS, counts.seed_maxima.tolist(), strict=True)),
        "best_and_second": counts.score_rows(),
        "sequences": {
            "names": run.index.names,
            "lengths": run.index.lengths.tolist(),
            "reads": on_sequences.tolist(),
        },
    }


def describe_trimming(counts: np.ndarray) -> Document:
    """Returns the key `trimming`, from one TRIM_COUNTS. Both mates are counted together."""
    by_cycle, bases = counts["by_cycle"][0].sum(axis=1), counts["bases"][0].sum(axis=1)
    return {
        cause.name.lower(): {
            "reads": int(by_cycle[cause].sum()),
            "bases": int(bases[cause]),
            "first_cycles": _trimmed(by_cycle[cause]),
        }
        for cause in Cause
        if bases[cause]
    }


def _lane(run: Run, lane: int) -> dict[str, Any]:
    _, inputs = run.source.lanes[lane]
    longest, learnt_from = run.fragment_limits.get(lane, (None, 0))
    return {"inputs": list(inputs), "longest_fragment": longest, "learnt_from_pairs": learnt_from}


def _trimmed(counts: np.ndarray) -> list[int]:
    return np.trim_zeros(counts, "b").tolist()


def _in_force(options: Options) -> dict[str, Any]:
    """Returns every option's value, with those that the preset and the mode stand for filled in."""
    values = vars(options) | options.seeding._asdict() | vars(options.scoring)
    values["adapters"] = list(options.adapters)  # as it is read back from JSON
    own = ((field.name, values[field.name]) for field in dataclasses.fields(options))
    return {name: str(value) if isinstance(value, LengthFunction) else value for name, value in own}


def options_of(document: Document) -> Options:
    """Rebuilds those options of a document's run that the summary and the advice depend on."""
    names = "local", "split", "orientation", "mixed", "discordant", "pairing", "max_fragment", "trim_adapters"
    return Options(**{name: document["options"][name] for name in names})


def as_json(document: Document) -> str:
    """Returns JSON with a line for each key of the first two levels. `json` indents long lists slowly."""

    def lines(values: dict[str, Any], indent: str, write: Callable[[Any], str]) -> str:
        rows = ",\n".join(f"{indent}  {json.dumps(key)}: {write(value)}" for key, value in values.items())
        return f"{{\n{rows}\n{indent}}}"

    def second_level(value: Any) -> str:
        return lines(value, "  ", json.dumps) if isinstance(value, dict) else json.dumps(value)

    return lines(document, "", second_level) + "\n"


def read_document(path: Path) -> Document:
    """Reads a metrics file, and fills in the keys that it lacks if an earlier release wrote it."""
    with open_input(path) as stream:
        try:
            # A large file of another kind is refused unread.
            document = json.load(stream) if stream.peek(1).lstrip().startswith(b"{") else {}
        except ValueError:
            document = {}
    if document.get("format") == MERGE_FORMAT:
        return document
    if document.get("format") != METRICS_FORMAT:
        raise DataError(
            f"{input_name(path)}: this is not a whole metrics file of this version of jaxalign; "
            "give what `jaxalign align --metrics` wrote"
        )
    for unknown in "sample", "clipping", "longer_fragments", "duplicates", "depth":
        document.setdefault(unknown, None)
    document.setdefault("trimming", {})
    document["summary"].setdefault("split", 0)
    # A run from before an option existed did what its default does.
    for name, default in _in_force(Options()).items():
        document["options"].setdefault(name, default)
    return document


def add_documents(total: Document, other: Document) -> Document:
    """Returns the sum of two documents.

    Raises ValueError, with the cause, unless they describe different reads that were aligned in the same way.
    """
    if any(total["sequences"][key] != other["sequences"][key] for key in ("names", "lengths")):
        raise ValueError("its reference differs")
    for name, value in total["options"].items():
        if name != "seed" and other["options"][name] != value:
            raise ValueError(f"its option {name} differs")
    for one, two in product(total["runs"], other["runs"]):
        (number, count), (other_number, other_count) = (run["shard"] or (1, 1) for run in (one, two))
        if one["inputs"] == two["inputs"] and (one == two or _are_files(one["inputs"])):
            if count != other_count:
                raise ValueError("its reads were cut into another number of shards")
            if number == other_number:
                raise ValueError("its reads have been counted already")

    scores: dict[tuple[int, int], int] = {}
    for best, second, reads in total["best_and_second"] + other["best_and_second"]:
        scores[best, second] = scores.get((best, second), 0) + reads
    summed: tuple[str, ...] = "filtered", "stage_seconds", "histograms", "cycles", "seed_totals", "evidence"
    summed += "trimming", "clipping", "longer_fragments"
    result = total | {key: _sum(total[key], other[key]) for key in summed}
    return result | {
        "sample": total["sample"] if total["sample"] == other["sample"] else None,
        **add_sorted_keys(total, other),
        "summary": (Summary.from_keys(total["summary"]) + Summary.from_keys(other["summary"])).as_keys(),
        "runs": total["runs"] + other["runs"],
        "seed_maxima": {key: max(total["seed_maxima"][key], other["seed_maxima"][key]) for key in SEED_KEYS},
        "best_and_second": [[*key, reads] for key, reads in sorted(scores.items())],
        "sequences": total["sequences"]
        | {"reads": _sum(total["sequences"]["reads"], other["sequences"]["reads"])},
        "advice": advice_for(result["evidence"], options_of(total)),
    }


def _sum(one: Any, other: Any) -> Any:
    """Adds two numbers, or two lists or dictionaries item by item. If either is unknown, so is the sum."""
    if one is None or other is None:
        return None
    if isinstance(one, dict):
        return one | other | {key: _sum(one[key], other[key]) for key in one if key in other}
    if isinstance(one, list):
        return [a + b for a, b in zip_longest(one, other, fillvalue=0)]
    return round(one + other, 3)


def _are_files(inputs: list[str]) -> bool:
    """Tells whether no input is a stream, whose name says nothing of the reads that came through it."""
    return not any(name == "-" or name.startswith("/dev/") for name in inputs)


def missing_shards(document: Document) -> list[str]:
    """Returns the shards, such as "2/3", that the document lacks to cover whole runs."""
    present = {tuple(run["shard"]) for run in document["runs"] if run["shard"]}
    wanted = {(number, count) for _, count in present for number in range(1, count + 1)}
    return [f"{number}/{count}" for number, count in sorted(wanted - present)]
