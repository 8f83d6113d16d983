"""What the log and the header say of each lane's fragment limit."""

from collections.abc import Callable

from jaxalign.alignments import FragmentLimit
from jaxalign.options import Input, Options


class LimitLog:
    """Reports each lane's fragment limit as it is learnt, and keeps the lines for the header."""

    def __init__(self, source: Input, options: Options, notify: Callable[[str], None]) -> None:
        self._several_lanes = len(source.lanes) > 1
        self._was_given = options.max_fragment is not None or options.fragment_lengths is not None
        self._notify = notify
        self._lines: list[str] = []

    def announce(self, lane: int, limit: FragmentLimit) -> None:
        if self._was_given:
            return
        line = f"Longest concordant fragment (-X): {limit.longest}, "
        if limit.learnt_from:
            line += f"learnt from {limit.learnt_from} pairs"
        else:
            line += "the default, as too few pairs were placed with confidence"
        if self._several_lanes:
            line += f", in lane {lane + 1}"
        self._lines.append(line)
        self._notify(line)

    def header_comments(self) -> list[str]:
        """Returns the limit's line if there is only one lane. The header is written before a second is
        reached.
        """
        return [] if self._several_lanes else list(self._lines)
