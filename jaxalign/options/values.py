"""Option values that have several parts, and how they are read from text."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

_GROWTH: dict[str, Callable[[int], float]] = {
    "C": lambda length: 0,
    "L": lambda length: length,
    "S": math.sqrt,
    "G": lambda length: math.log(max(length, 1)),
}


@dataclass(frozen=True)
class LengthFunction:
    """Bowtie2's `T,a,b`: a + b g(length), truncated toward zero. T says whether g is 0 (C), the length (L),
    its square root (S) or its natural logarithm (G)."""

    kind: str
    constant: float
    slope: float = 0

    def __post_init__(self) -> None:
        if self.kind not in _GROWTH or not math.isfinite(self.constant + self.slope):
            raise ValueError("a function is C, L, S or G and then finite numbers, as in L,-0.6,-0.6")

    def __call__(self, length: int) -> int:
        return int(max(-1e9, min(self.constant + self.slope * _GROWTH[self.kind](length), 1e9)))

    def __str__(self) -> str:
        return f"{self.kind},{self.constant:g},{self.slope:g}"

    @classmethod
    def parse(cls, text: str) -> "LengthFunction":
        kind, *numbers = text.split(",")
        if len(numbers) not in (1, 2):
            raise ValueError("give a letter and one or two numbers, as in L,-0.6,-0.6")
        return cls(kind, *map(float, numbers))


def two_numbers(second: int) -> Callable[[str], tuple[int, int]]:
    """Reads "A,B", or "A" alone with this for B."""

    def parse(text: str) -> tuple[int, int]:
        first, comma, rest = text.partition(",")
        return int(first), int(rest) if comma else second

    return parse


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def windows(text: str) -> tuple[int, int]:
    """Reads -F's length and interval, as in "50,10" or "k:50,i:10"."""
    if not (parts := re.fullmatch(r"(?:k:)?(\d+),(?:i:)?(\d+)", text)):
        raise ValueError("give a length and an interval, as in 50,10")
    return int(parts[1]), int(parts[2])


def end_and_length(text: str) -> tuple[int, int]:
    """Reads --trim-to's end, which is 3 unless it is given, and its length, as in "5:100"."""
    if not (parts := re.fullmatch(r"(?:([35]):)?(\d+)", text)):
        raise ValueError("give a length, with 3: or 5: before it for the end to trim")
    return int(parts[1] or 3), int(parts[2])


def part_of(text: str) -> tuple[int, int]:
    """Reads --shard's number and count, as in "2/8"."""
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise ValueError("give a number from 1 and the count, as in 2/8")
    return int(parts[1]), int(parts[2])
