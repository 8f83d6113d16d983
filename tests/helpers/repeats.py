"""A repetitive genome in which every copy's place is known."""

import random

from oracles import reverse_complement
from samples import mutated, random_bases, substituted

_rng = random.Random("repeats")
COPIED, FAMILY, ABUNDANT = (random_bases(_rng, length) for length in (400, 170, 150))
UNIT, OTHER_UNIT = random_bases(_rng, 7), "GATTACA"


def _planted(copies, spacer):
    """The text, and each copy's start and strand."""
    text, places = "", []
    for copy in copies:
        text += random_bases(_rng, spacer)
        places.append((len(text), _rng.random() < 0.5))
        text += reverse_complement(copy) if places[-1][1] else copy
    return text, places


def _relative():
    gaps = [(_rng.randrange(20, 130), _rng.choice([-2, -1, 1, 3])) for _ in range(_rng.choice([0, 0, 1]))]
    return mutated(_rng, FAMILY, 160, _rng.randrange(4), gaps)


_copied, COPIED_PLACES = _planted([COPIED] * 40, 600)
_abundant, ABUNDANT_PLACES = _planted([ABUNDANT] * 3000, 5)
REPEATS = {
    "copied": _copied,
    "family": _planted([_relative() for _ in range(120)], 10)[0],
    "tandem": random_bases(_rng, 200) + UNIT * 40 + random_bases(_rng, 200),
    "abundant": _abundant,
    "unique": random_bases(_rng, 2000),
    "shorter": random_bases(_rng, 200) + OTHER_UNIT * 20 + random_bases(_rng, 200),
}
REPEATS["seedless"] = substituted(REPEATS["unique"][1000:1150], range(8, 150, 17))
