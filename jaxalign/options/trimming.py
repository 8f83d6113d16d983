"""The options that have adapters trimmed before reads are aligned."""

import re
from dataclasses import dataclass

from jaxalign.errors import UsageError
from jaxalign.options.declare import choice, value
from jaxalign.options.values import comma_list

SHORTEST_ADAPTER = 10  # fewer bases would often be found by chance
MOST_ADAPTERS = 16


@dataclass(frozen=True, kw_only=True)
class Trimming:
    """adapters"""

    trim_adapters: bool | None = choice(
        None,
        {"--trim-adapters": True, "--no-trim-adapters": False},
        "leave adapters and poly-G tails out of the alignment, as soft clips [only with --adapter]",
    )
    adapters: tuple[str, ...] = value(
        (),
        "--adapter SEQ",
        "trim this 3' adapter, from its first base as it is read; may be repeated [recognised for each lane]",
        comma_list,
        repeats=True,
    )

    def check_trimming(self) -> None:
        """Refuses adapters that cannot be used, and settles whether reads are trimmed."""
        if isinstance(self.adapters, str):
            raise UsageError("the adapters are one string; give a list with a string for each")
        if self.adapters and self.trim_adapters is False:
            raise UsageError("--adapter cannot go with --no-trim-adapters; give either")
        if len(self.adapters) > MOST_ADAPTERS:
            raise UsageError(f"--adapter names {len(self.adapters)} sequences; give {MOST_ADAPTERS} at most")
        for adapter in self.adapters:
            if not re.fullmatch("[ACGTacgt]*", adapter):
                raise UsageError(f"--adapter {adapter}: give only A, C, G and T, and stop before any index")
            if len(adapter) < SHORTEST_ADAPTER:
                raise UsageError(f"--adapter {adapter}: give {SHORTEST_ADAPTER} bases or more")
        object.__setattr__(self, "adapters", tuple(adapter.upper() for adapter in self.adapters))
        object.__setattr__(self, "trim_adapters", bool(self.trim_adapters or self.adapters))
