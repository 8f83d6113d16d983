"""--multiqc: the metrics as MultiQC's custom content, which needs a file for each section."""

import json
from collections.abc import Iterable
from typing import Any

from jaxalign.metrics.curves import adapter_percents, adapter_share, clipped_percents, median, window_depths
from jaxalign.metrics.document import Document

Section = dict[str, Any]

PERCENTAGE = {"suffix": "%", "min": 0, "max": 100}
COLUMNS = {
    "duplicates": {"title": "Duplicates", "scale": "OrRd", **PERCENTAGE},
    "library_size": {"title": "Library size", "description": "Estimated molecules", "format": "{:,.0f}"},
    "mean_depth": {"title": "Mean depth", "format": "{:,.2f}", "min": 0},
    "breadth": {"title": "Breadth", "description": "Bases with a depth of 1 or more", **PERCENTAGE},
    "with_adapter": {"title": "With adapter", "scale": "OrRd", **PERCENTAGE},
    "median_fragment": {"title": "Median fragment", "format": "{:,.0f}"},
}


def section_json(name: str, sample: str, document: Document) -> str:
    """Returns the file for one section. MultiQC joins the files of all samples by their id."""
    make = {
        "general": _general,
        "depth": _depth,
        "fragments": _fragments,
        "adapters": _adapters,
        "clipping": _clipping,
    }[name]
    section = make(sample, document)
    if name != "general":
        section |= {"parent_id": "jaxalign", "parent_name": "jaxalign"}
        section["pconfig"]["id"] = f"jaxalign_{name}_plot"
    return json.dumps({"id": f"jaxalign_{name}", **section}) + "\n"


def _general(sample: str, document: Document) -> Section:
    duplicates, depth = document["duplicates"] or {}, document["depth"] or {}
    fragments = document["histograms"]["concordant_fragments"]
    shares = {
        "duplicates": duplicates.get("rate"),
        "breadth": depth.get("breadth"),
        "with_adapter": adapter_share(document),
    }
    values = {key: share and 100 * share for key, share in shares.items()} | {
        "library_size": duplicates.get("library_size"),
        "mean_depth": depth.get("mean"),
        "median_fragment": median(fragments) if fragments else None,
    }
    known = {key: value for key, value in values.items() if value is not None}
    return {"plot_type": "generalstats", "headers": COLUMNS, "data": {sample: known}}


def _lines(title: str, across: str, up: str, lines: dict[str, Iterable[tuple[float, float]]]) -> Section:
    data = {name: [[x, round(y, 4)] for x, y in points] for name, points in lines.items()}
    return {
        "section_name": title,
        "plot_type": "linegraph",
        "pconfig": {"title": f"jaxalign: {title}", "xlab": across, "ylab": up, "ymin": 0},
        "data": {name: points for name, points in data.items() if points},
    }


def _depth(sample: str, document: Document) -> Section:
    depths = window_depths(document) if document["depth"] else []
    points = [(n * document["depth"]["window"], depth) for n, depth in enumerate(depths)]
    return _lines("Depth along the genome", "Bases, with sequences end to end", "Depth", {sample: points})


def _fragments(sample: str, document: Document) -> Section:
    counts = document["histograms"]["concordant_fragments"]
    return _lines("Fragment lengths", "TLEN", "Proper pairs", {sample: enumerate(counts)})


def _adapters(sample: str, document: Document) -> Section:
    total = map(sum, zip(*adapter_percents(document).values(), strict=True))
    return _lines("Adapter and poly-G content", "Cycle", "% of reads trimmed", {sample: enumerate(total, 1)})


def _clipping(sample: str, document: Document) -> Section:
    mates = (1, 2) if document["clipping"] else ()
    # The sample comes last, as MultiQC cuts endings such as .sorted, and all after them, from a name.
    lines: dict = {f"mate {n} of {sample}": enumerate(clipped_percents(document, n), 1) for n in mates}
    return _lines("Clipping by cycle", "Cycle", "% of aligned reads clipped", lines)
