"""The looser ways in which Bowtie2 lets its arguments be written."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from jaxalign.errors import UsageError
from jaxalign.options.foreign import SHORTHANDS
from jaxalign.options.input import LANE_FIELDS
from jaxalign.options.values import comma_list

# A flag and then a blank. Values with a blank in them, as in "--rg=DS:a b" or "-xmy index", do not match.
# The blank must be one that shlex splits at, or the word would be split for ever.
SEVERAL_WORDS = re.compile(r"\s*(--[\w.-]+|-\w\d*)[ \t\r\n]")


def plain_words(words: list[str], valued_flags: Collection[str]) -> Iterator[str]:
    """Splits the arguments that hold several options, drops empty ones, and spells out shorthands.

    What follows one of `valued_flags` is the user's text, and is left as it is.
    """
    waiting = words[::-1]
    while waiting:
        word = waiting.pop()
        flag, equals, value = word.partition("=")
        if word in valued_flags and waiting:
            yield from (word, waiting.pop())
        elif SEVERAL_WORDS.match(word):
            waiting += reversed(_split(word))
        elif flag in SHORTHANDS:
            waiting += reversed((SHORTHANDS[flag] + equals).split())
            waiting[-1] += value
        elif flag == "--multiseed":
            yield from _seed_options(value if equals or not waiting else waiting.pop())
        elif word.strip():
            yield word


def _split(word: str) -> list[str]:
    try:
        return shlex.split(word)
    except ValueError as error:
        raise UsageError(f"{word!r} cannot be split into options ({error}); give each on its own") from None


def _seed_options(value: str) -> list[str]:
    if not re.fullmatch(r"\d+(,\d+(,.+)?)?", value):
        raise UsageError(f"--multiseed {value}: give the values of -N, -L and -i, as in 0,20,S,1,0.5")
    return [flag + part for flag, part in zip(("-N", "-L", "-i"), value.split(",", 2), strict=False)]


def take_bare_arguments(given: dict[str, Any], bare: list[str]) -> None:
    """Adds the arguments that follow no flag: the index unless -x gave it, and then unpaired reads."""
    if "index" not in given:
        if not bare:
            raise UsageError("give the index with -x (see `jaxalign align --help`)")
        given["index"], *bare = located_index(bare[0]), *bare[1:]
    if not bare:
        return
    # A pattern such as `-1 *_1.fq` would otherwise have all mates but its first aligned as single reads.
    if any(field in given for field in LANE_FIELDS if field != "unpaired"):
        raise UsageError(
            f"{bare[0]} follows no option; join a list of read files with commas, "
            "and give single reads with -U and the output with -S"
        )
    files = comma_list(",".join(bare))
    given["unpaired"] = given.get("unpaired", ()) + files
    given["typed_order"] = given.get("typed_order", ()) + ("unpaired",) * len(files)


def located_index(name: str) -> Path:
    """An index that is not where its name says may lie in the folder that BOWTIE2_INDEXES names."""
    if not (folder := os.environ.get("BOWTIE2_INDEXES")):
        return Path(name)
    from jaxalign.index.cache import index_inputs  # slow to import, and --help has no use for it

    places = Path(name), Path(folder, name)
    return next((place for place in places if any(map(_is_not_folder, index_inputs(place)))), places[0])


def _is_not_folder(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (these never raise)
