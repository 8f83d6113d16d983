"""Random numbers for compiled loops (SplitMix64).

Each piece of work starts a stream from its own number, so no result depends on the thread count.
A stream is an array of one uint64.
"""

import math

import numpy as np

from jaxalign.native import inlined


@inlined
def scrambled(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def restart(stream: np.ndarray, seed: int, number: int) -> None:
    stream[0] = scrambled(scrambled(np.uint64(seed + 1)) + np.uint64(number))


@inlined
def bits(stream: np.ndarray) -> int:
    """64 random bits, as a signed number."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(scrambled(stream[0]))  # type: ignore[return-value]


@inlined
def uniform(stream: np.ndarray) -> float:
    """Strictly between 0 and 1."""
    return ((bits(stream) & (2**52 - 1)) + 0.5) / 2**52


@inlined
def below(stream: np.ndarray, limit: int) -> int:
    return int(uniform(stream) * limit)


@inlined
def normal(stream: np.ndarray) -> float:
    return math.sqrt(-2 * math.log(uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@inlined
def failures(stream: np.ndarray, rate: float) -> int:
    """How many trials fail before one succeeds, so that rare events cost a draw each and not one per base."""
    return int(math.log(uniform(stream)) / math.log1p(-rate)) if rate > 0 else 2**40


@inlined
def other_base(stream: np.ndarray, base: int) -> int:
    return (base + 1 + below(stream, 3)) & 3


@inlined
def fill_bases(stream: np.ndarray, bases: np.ndarray) -> None:
    for start in range(0, len(bases), 32):
        word = bits(stream)
        for k in range(min(32, len(bases) - start)):
            bases[start + k] = (word >> 2 * k) & 3
