"""What each assay stands for: options of `jaxalign align`, and tracks beside the alignments."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from jaxalign.workflow.extra import check_together, shared_out, without_fields


class Assay(NamedTuple):
    options: str
    tracks: tuple[str, ...] = ()


# No preset is among the options, since it could not go with --split.
ASSAYS = {
    "generic": Assay(""),
    "variants": Assay("--split"),
    "atac": Assay(
        "-X 2000 --track-mapq 30 --bin-size 10 --per-million --whole-fragments --tn5-shift",
        ("coverage", "fragments"),
    ),
    "chip": Assay("--track-mapq 30 --per-million --whole-fragments", ("coverage",)),
}
# The fields of `Output` that mean something only with each track.
TRACK_FIELDS = {"coverage": {"bin_size", "per_million", "whole_fragments"}, "fragments": {"tn5_shift"}}


class Recipe(NamedTuple):
    """Says how a sample is aligned."""

    tracks: tuple[str, ...]
    options: str  # for a job that aligns all of it
    for_shards: str
    for_merge: str


@cache
def recipe_of(assay: str, has_pairs: bool, extra: str, mark_duplicates: bool) -> Recipe:
    """Puts `extra` after the assay's options, without those of tracks that the sample does not get."""
    tracks = tuple(track for track in ASSAYS[assay].tracks if has_pairs or track != "fragments")
    options = without_other_tracks(f"{ASSAYS[assay].options} {extra}", tracks)
    check_together(options, mark_duplicates, tracks)
    return Recipe(tracks, options, *shared_out(options))


def without_other_tracks(options: str, tracks: Collection[str]) -> str:
    unused = {field for track, fields in TRACK_FIELDS.items() if track not in tracks for field in fields}
    return without_fields(options, unused)
