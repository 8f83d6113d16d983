"""Alignments that were made apart, put back in the order of their reads."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxalign.alignments import Alignments

# Gives each of some reads its place in the order, which it shares with its mate.
PlaceOf = Callable[[np.ndarray], np.ndarray]


def renumbered(alignments: Alignments, rows: np.ndarray) -> Alignments:
    """Returns a copy in which read i has become read rows[i]."""
    records = alignments.records.copy()
    records["read"] = rows[records["read"]]
    extras = alignments.extras
    return Alignments(records, alignments.gaps, None if extras is None else renumbered(extras, rows))


def joined(parts: Sequence[Alignments], place_of: PlaceOf = np.asarray) -> Alignments:
    """Joins alignments into one part, in the order of their reads or pairs."""
    if len(parts) == 1:
        return parts[0]
    whole = Alignments.concatenate(parts)
    whole = whole.take(np.argsort(place_of(whole.records["read"]), kind="stable"))
    extras = [part.extras for part in parts if part.extras is not None]
    return whole._replace(extras=joined(extras)) if extras else whole


def in_step(
    streams: Sequence[Iterator[Alignments]], places_of: Sequence[PlaceOf]
) -> Iterator[dict[int, Alignments]]:
    """Yields the alignments in rounds, each with a part of some of the streams, by the stream's number.

    Each stream is in order, and so are the rounds. One part of each stream is held at a time.
    """
    held = {number: next(stream) for number, stream in enumerate(streams)}
    while len(held) > 1:
        places = {number: places_of[number](part.records["read"]) for number, part in held.items()}
        last = min(own[-1] for own in places.values())
        ready = {}
        for number, own in places.items():
            first, rest = held.pop(number).split(int(own.searchsorted(last, "right")))
            if len(first.records):
                ready[number] = first
            if following := rest if len(rest.records) else next(streams[number], None):
                held[number] = following
        yield ready
    for number, part in held.items():
        yield {number: part}
        yield from ({number: part} for part in streams[number])
