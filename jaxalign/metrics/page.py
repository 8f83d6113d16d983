"""The report: one page of HTML that needs no script and no other file. All text from a run is escaped."""

import heapq
import shlex
from collections.abc import Iterator
from html import escape
from importlib import resources
from itertools import zip_longest
from pathlib import Path
from typing import Any

from jaxalign.metrics.charts import Bar, Series, bars, heat_map, histogram, lines, short
from jaxalign.metrics.curves import median, percents, quantile
from jaxalign.metrics.document import Document
from jaxalign.metrics.library_cards import library_cards, library_headlines
from jaxalign.metrics.markup import card, pairs_of, percent

MOST_SEQUENCES = 25
NO_MAPQ = 255
FILTER_WORDS = {
    "LN": "too short",
    "NS": "with too many Ns",
    "SC": "unable to reach the minimum score",
    "QC": "that failed QC",
}
SEED_FIGURES = {
    "ranges": "Seeds with hits",
    "hits": "Hits of all seeds",
    "rarest_hits": "Hits of the rarest seed",
    "commonest_hits": "Hits of the commonest seed",
}


def as_html(document: Document) -> str:
    inputs = list(dict.fromkeys(Path(name).name for run in document["runs"] for name in run["inputs"]))
    subject = escape(", ".join(inputs[:4]))
    if len(inputs) > 4:
        subject += f" and {len(inputs) - 4} more"
    title = escape(document["sample"] or "") or subject
    origin = f" on {subject}" if document["sample"] else ""
    style = resources.files("jaxalign.metrics").joinpath("page.css").read_text()
    advice = f'<p class="advice">{escape(document["advice"])}</p>' if document["advice"] else ""
    sections = {
        "Alignments": _alignment_cards(document),
        "Library": library_cards(document),
        "Search": _search_cards(document),
        "Run": _run_cards(document),
    }
    body = "\n".join(
        f'<h2>{heading}</h2><div class="cards">{cards}</div>'
        for heading, each in sections.items()
        if (cards := "\n".join(each))
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}: jaxalign report</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
<p class="subject">jaxalign's report{origin}</p>
{advice}
{_headlines(document)}
{body}
</body>
</html>
"""


def _headlines(document: Document) -> str:
    summary = document["summary"]
    histograms = document["histograms"]
    reads = summary["reads"]
    all_paired = reads > 0 and reads == 2 * summary["pairs"]
    rows = [
        (f"reads, in {summary['pairs']:,} pairs" if all_paired else "reads", f"{reads:,}"),
        ("aligned", percent(summary["aligned"], reads)),
        ("with MAPQ 30 or more", percent(sum(histograms["mapq"][30:NO_MAPQ]), reads)),
    ]
    if document["options"]["split"]:
        rows.append(("split into parts", percent(summary["split"], reads)))
    if summary["pairs"]:
        concordant = summary["concordant_once"] + summary["concordant_several"]
        rows.append(("of pairs concordant", percent(concordant, summary["pairs"])))
    if histograms["concordant_fragments"]:
        rows.append(("median fragment", f"{median(histograms['concordant_fragments']):,}"))
    if reads:
        rows.append(("median read length", f"{median(histograms['read_length']):,}"))
    return pairs_of([*rows, *library_headlines(document)], "headlines")


def _alignment_cards(document: Document) -> Iterator[str]:
    yield _classes(document)
    histograms = document["histograms"]
    if not document["summary"]["aligned"]:
        return
    yield _mapq(histograms["mapq"])
    distances = histograms["edit_distance"]
    mean = sum(distance * count for distance, count in enumerate(distances)) / sum(distances)
    plot = histogram([Series("reads", "main", distances)], "edit distance (NM)", "reads", log=True)
    yield card(
        "Edit distance", plot, f"{percent(distances[0], sum(distances))} have none; the mean is {mean:.2f}."
    )
    if histograms["concordant_fragments"] or histograms["discordant_fragments"]:
        yield _fragments(document)
    yield _cycles(document["cycles"])
    if scores := document["best_and_second"]:
        tied = sum(reads for best, second, reads in scores if second >= best)
        note = (
            f"{sum(reads for *_, reads in scores):,} reads have a second alignment (XS); for {tied:,} it is "
            "as good or better. A mate's place is decided with its pair, so it can lie above the diagonal."
        )
        yield card(
            "Best against second-best score", heat_map(scores, "best score", "second-best score"), note
        )
    yield _sequences(document["sequences"])


def _classes(document: Document) -> str:
    summary = document["summary"]
    classes = []
    if summary["pairs"]:
        classes += [
            ("Concordant, one place", 2 * summary["concordant_once"], "main"),
            ("Concordant, several places", 2 * summary["concordant_several"], "soft"),
            ("Discordant", 2 * summary["discordant"], "other"),
            ("Lone mate, one place", summary["mates_once"], "other"),
            ("Lone mate, several places", summary["mates_several"], "other"),
        ]
    if summary["unpaired"]:
        classes += [
            ("Unpaired, one place", summary["unpaired_once"], "main"),
            ("Unpaired, several places", summary["unpaired_several"], "soft"),
        ]
    reads = summary["reads"]
    classes.append(("Unaligned", reads - summary["aligned"], "none"))
    rows = (
        Bar(name, n / (reads or 1), f"{n:,} · {percent(n, reads)}", colour) for name, n, colour in classes
    )
    filtered = ", ".join(f"{n:,} {FILTER_WORDS[tag]}" for tag, n in document["filtered"].items() if n)
    note = "Each mate counts as a read." if summary["pairs"] else ""
    if filtered:
        note += f" Filtered: {filtered}."
    return card("Alignment classes", bars(rows), note if reads else "The input held no reads.")


def _mapq(counts: list[int]) -> str:
    known = counts[:NO_MAPQ]
    unknown = sum(counts[NO_MAPQ:])
    while known and not known[-1]:
        known.pop()
    plot = histogram([Series("reads", "main", known)], "MAPQ", "reads", log=True) if known else ""
    if unknown:
        note = f"{unknown:,} reads have MAPQ {NO_MAPQ}, which -k and -a give when no second place was found."
    else:
        note = f"{percent(sum(known[:10]), sum(known))} of the aligned reads are under 10."
    return card("Mapping quality", plot, note)


def _fragments(document: Document) -> str:
    series = [
        Series(f"{kind} pairs", colour, document["histograms"][f"{kind}_fragments"])
        for kind, colour in (("concordant", "main"), ("discordant", "other"))
    ]
    limit = max(run["longest_fragment"] or 0 for run in document["runs"])
    counts = [int(sum(column)) for column in zip_longest(*(each.values for each in series), fillvalue=0)]
    stop = len(counts)
    # A far limit, as is usual for ATAC-seq, would squeeze the library's shape into a few bars.
    usual = quantile(counts, 0.99)
    is_far = limit > 2.5 * usual
    if is_far:
        stop = usual + usual // 4
        series = [each._replace(values=each.values[:stop]) for each in series]
    plot = histogram(
        series, "TLEN", "pairs", mark=None if is_far or not limit else (limit, f"limit {limit:,}")
    )
    note = _origin_of_limit(document) + (f" It is {limit:,}." if is_far else "")
    if longer := sum(counts[stop:]) + (document["longer_fragments"] or 0):
        note += f" {longer:,} longer pairs are not shown."
    return card("Fragment lengths", plot, note)


def _origin_of_limit(document: Document) -> str:
    if document["options"]["max_fragment"] is not None:
        return "The limit (-X) was given."
    if document["options"]["fragment_lengths"] is not None:
        return "The limit follows from --fragment-lengths."
    lanes = [lane for run in document["runs"] for lane in run.get("lanes", []) if lane["longest_fragment"]]
    limits = sorted({lane["longest_fragment"] for lane in lanes})
    if len(limits) > 1:
        return f"Each lane has its own limit (-X), from {limits[0]:,} to {limits[-1]:,}."
    if any(lane["learnt_from_pairs"] for lane in lanes):
        return "The limit (-X) was learnt."
    return "No limit (-X) was given."


def _cycles(cycles: dict[str, list[int]]) -> str:
    series = []
    for mate, colour in (1, "main"), (2, "other"):
        if rates := percents(cycles[f"mismatches_{mate}"], cycles[f"aligned_{mate}"]):
            series.append(Series(f"mate {mate}", colour, rates))
    note = "Of the aligned bases at each cycle, counted from the 5' end. Ns count as mismatches."
    return card("Mismatches by cycle", lines(series, "cycle", "% mismatched"), note)


def _sequences(sequences: dict[str, list]) -> str:
    names = sequences["names"]
    lengths = sequences["lengths"]
    reads = sequences["reads"]
    shown = [n for n in heapq.nlargest(MOST_SEQUENCES, range(len(names)), key=reads.__getitem__) if reads[n]]
    rows = (
        Bar(names[n], reads[n] / reads[shown[0]], f"{reads[n]:,} · {short(1000 * reads[n] / lengths[n])}/kb")
        for n in shown
    )
    note = f"Sequences with reads: {len(reads) - reads.count(0):,} of {len(reads):,}."
    if rest := sum(reads) - sum(reads[n] for n in shown):
        note += f" Those not shown have {rest:,} reads; --metrics lists them all."
    return card("Reads per sequence", bars(rows), note, wide=True)


def _search_cards(document: Document) -> Iterator[str]:
    reads = document["summary"]["reads"]
    if not reads:
        return

    def least(bits: int) -> int:
        """Returns the least number that has this many bits."""
        return (1 << bits) >> 1

    def in_short(bits: int) -> str:
        """Writes that number with a binary prefix, such as 4Ki."""
        prefix = max(bits - 1, 0) // 10
        return f"{least(bits) >> (10 * prefix)}{('', 'Ki', 'Mi', 'Gi')[prefix]}"

    for key, title, note in (
        ("seed_hits", "Hits of all seeds", "How repetitive the reads are, by their first round of seeds."),
        ("rarest_seed_hits", "Hits of the rarest seed", "A read with one hit here has a seed of its own."),
    ):
        plot = histogram(
            [Series("reads", "main", document["histograms"][key])],
            "hits in the reference, at least",
            "reads",
            log=True,
            label=in_short,
            describe=lambda bits, _: f"{least(bits):,} to {least(bits + 1) - 1:,} hits",
        )
        yield card(title, plot, note)
    rows = "".join(
        f"<tr><th>{name}</th><td>{document['seed_totals'][key] / reads:,.2f}</td>"
        f"<td>{document['seed_maxima'][key]:,}</td></tr>"
        for key, name in SEED_FIGURES.items()
    )
    yield card("Seeds for each read", f"<table><tr><td></td><th>mean</th><th>most</th></tr>{rows}</table>")


def _run_cards(document: Document) -> Iterator[str]:
    stages = document["stage_seconds"]
    longest = max(stages.values(), default=0) or 1
    rows = (Bar(stage, seconds / longest, f"{seconds:,.2f} s") for stage, seconds in stages.items())
    note = (
        "Summed over threads and shards. Stages overlap, so they do not add up to the time elapsed. "
        "A GPU's stages are timed exactly only with --time."
    )
    yield card("Time per stage", bars(rows), note, wide=True)
    for run in document["runs"]:
        facts = {
            "Device": ", ".join(run["devices"]),
            "Threads": run["threads"],
            "Elapsed": f"{run['seconds']:,.2f} s",
            "Version": run["version"],
        }
        title = "Shard {:d} of {:d}".format(*run["shard"]) if run["shard"] else "Command and device"
        command = f"<pre>{escape(shlex.join(run['command']))}</pre>"
        yield card(title, command + pairs_of(facts.items(), "facts"), wide=True)
    options = ((name.replace("_", " "), _in_words(value)) for name, value in document["options"].items())
    yield card("Options in force", pairs_of(options, "options"), wide=True)


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "not set" if value is None else str(value)
