"""The part of the page that is about the library: depth, duplicates, adapters and clips."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from jaxalign.metrics.charts import Bar, Series, along_genome, bars, lines, short
from jaxalign.metrics.curves import adapter_percents, adapter_share, clipped_percents, window_depths
from jaxalign.metrics.document import Document
from jaxalign.metrics.markup import card, pairs_of, percent

COLOURS = "main", "other", "soft", "none"
LEAST_SHARE_SHOWN = 0.002  # of the bases, where the plot of breadth ends
FEWEST_DEPTHS_SHOWN = 5


def library_headlines(document: Document) -> Iterator[tuple[str, str]]:
    if duplicates := document["duplicates"]:
        yield "duplicates", percent(duplicates["rate"])
        if duplicates["library_size"]:
            yield "molecules in the library", short(duplicates["library_size"])
    if depth := document["depth"]:
        yield "mean depth", f"{depth['mean']:,.1f}" if depth["mean"] >= 10 else f"{depth['mean']:.3g}"
        if depth["breadth"] is not None:
            yield "of the genome covered", percent(depth["breadth"])
    if document["options"]["trim_adapters"]:
        yield "with adapter", percent(adapter_share(document) or 0)


def library_cards(document: Document) -> Iterator[str]:
    if document["summary"]["aligned"]:
        yield from _depth_cards(document)
        yield _duplicates(document["duplicates"])
    if document["summary"]["reads"] and (share := adapter_share(document)) is not None:
        yield _adapters(document, share)
    if document["summary"]["aligned"] and document["clipping"]:
        yield _clipping(document)


def _depth_cards(document: Document) -> Iterator[str]:
    depth, sequences = document["depth"], document["sequences"]
    if not depth:
        yield card("Depth", "", "It is measured under --sort, or by `jaxalign merge --metrics` for shards.")
        return
    plot = along_genome(window_depths(document), depth["window"], sequences["names"], sequences["lengths"])
    note = (
        f"Means over {depth['window']:,} bases, of the {depth['counted_reads']:,} reads that have MAPQ "
        f"{depth['least_mapq']} or more and are not flagged as duplicates. The mates' overlap counts once."
    )
    yield card("Depth along the genome", plot, note, wide=True)
    if histogram := depth["histogram"]:
        length = sum(histogram)
        at_least = [(length - under) / length for under in accumulate(histogram + [0] * FEWEST_DEPTHS_SHOWN)]
        shown = max(sum(share > LEAST_SHARE_SHOWN * at_least[0] for share in at_least), FEWEST_DEPTHS_SHOWN)
        series = Series("bases", "main", [100 * share for share in at_least[:shown]])
        marks = [f"{percent(at_least[n - 1])} have {n} or more" for n in (1, 10, 30) if n < len(histogram)]
        note = f"Of all {length:,} bases, Ns included, {'; '.join(marks) or 'none is covered'}."
        yield card("Breadth", lines([series], "depth, at least", "% of bases"), note)


def _duplicates(duplicates: dict[str, Any] | None) -> str:
    if not duplicates:
        return card("Duplicates", "", "They are counted under --mark-duplicates.")
    libraries = duplicates["libraries"]

    def total(key: str) -> int:
        return sum(own[key] for own in libraries.values())

    reads = total("unpaired_reads_examined") + 2 * total("read_pairs_examined")
    flagged = total("unpaired_read_duplicates") + 2 * total("read_pair_duplicates")
    optical = 2 * total("read_pair_optical_duplicates")
    classes = (
        ("Kept", reads - flagged, "main"),
        ("Duplicates", flagged - optical, "other"),
        ("Optical duplicates", optical, "none"),
    )
    rows = (
        Bar(name, n / (reads or 1), f"{n:,} · {percent(n, reads)}", colour) for name, n, colour in classes
    )
    sizes = [
        ("Molecules" if len(libraries) == 1 else f"Molecules in {name}", f"{size:,}")
        for name, own in libraries.items()
        if (size := own["estimated_library_size"])
    ]
    if not duplicates["marked_together"]:
        note = "The runs were marked apart, so duplicates between them are missed, and no size is estimated."
    elif sizes:
        note = "Of the aligned reads. A library's size is estimated from its pairs, as by Picard."
    else:
        note = "Of the aligned reads. Estimating a library's size takes duplicate pairs."
    return card("Duplicates", bars(rows) + pairs_of(sizes, "options"), note)


def _adapters(document: Document, share: float) -> str:
    if not document["options"]["trim_adapters"]:
        note = (
            f"{percent(share)} of the first {document['evidence']['searched_for_adapter']:,} reads hold a "
            "known adapter. --trim-adapters takes it off, and counts it in all reads and by cycle."
        )
        return card("Adapter content", "", note)
    curves = adapter_percents(document)
    if not curves:
        return card("Adapter content", "", "No read had adapter or a poly-G tail.")
    series = [Series(name, colour, curves[name]) for colour, name in zip(COLOURS, curves, strict=False)]
    shares = ", ".join(f"{name} {curve[-1]:.2f}%" for name, curve in curves.items())
    bases = sum(own["bases"] for own in document["trimming"].values())
    note = f"Reads trimmed: {shares}. That clipped {bases:,} bases."
    return card("Adapter content", lines(series, "cycle", "% of reads trimmed by then"), note)


def _clipping(document: Document) -> str:
    if not any(document["clipping"].values()):
        return card("Clipping by cycle", "", "No read is clipped.")
    series = [Series(f"mate {mate}", COLOURS[mate - 1], clipped_percents(document, mate)) for mate in (1, 2)]
    plot = lines([each for each in series if each.values], "cycle", "% clipped")
    note = "Of the aligned reads that reach each cycle. Trimmed adapter is a soft clip too."
    return card("Clipping by cycle", plot, note)
