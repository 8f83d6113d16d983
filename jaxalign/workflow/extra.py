"""The config's `extra` options of `jaxalign align`: checks them, and shares them out among the jobs."""

import shlex
from collections.abc import Iterable, Iterator, Set
from dataclasses import fields
from typing import Any

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.errors import UsageError
from jaxalign.options import Common, Input, Options, Output

# The least that each command's parser accepts.
ALIGN = "align", "-x", "-", "-U", "-"
MERGE = "merge", "-x", "-", "-"

# Fields of `options` that `extra` may not set, since the rules do, or since every job would write one file.
SET_BY_RULES = (
    "first", "second", "interleaved", "tab5", "tab6", "bam", "shard", "read_groups", "path",
    "sam", "sort", "bam_index", "mark_duplicates", "duplicate_metrics", "metrics", "report", "un", "al",
    "un_conc", "al_conc", "sort_memory", "device", "threads", "index", "sample_sheet", "coverage",
    "fragments", "multiqc",
)  # fmt: skip


def check_words(extra: str) -> None:
    """Refuses bad `extra` options by the aligner's own parser, before any wait for an index or in a queue."""
    try:
        changed = _fields_set(ALIGN, shlex.split(extra))
    except ValueError as error:
        raise UsageError(str(error)) from error
    except SystemExit:
        raise UsageError("with --help or --version nothing is aligned; leave that option out") from None
    if "unpaired" in changed:  # by -U, or by a word that follows no option
        word = changed["unpaired"][-1]
        raise UsageError(f"the workflow itself decides unpaired reads, and {word!r} would be some; remove it")
    for name in SET_BY_RULES:
        if name in changed:
            raise UsageError(f"the workflow itself decides {name.replace('_', ' ')}; leave that option out")


def check_together(options: str, mark_duplicates: bool, tracks: Iterable[str]) -> None:
    """Refuses options that cannot go with each other, or with a sample's outputs."""
    words = shlex.split(options)
    sorting = "--mark-duplicates" if mark_duplicates else "--sort"
    given = parse_arguments(
        [*ALIGN, "--output=sample.bam", sorting, *(f"--{track}=file" for track in tracks), *words]
    )
    for group in Input, Options, Output:
        gathered(group, given)


def shared_out(extra: str) -> tuple[str, str]:
    """Returns the options for a sample's shards, and those for their merge.

    The merge gets each option that means the same to it as to `align`. Those are about the final file,
    so the shards go without them, apart from the ones that every command takes.
    """
    common = {field.name for field in fields(Common)}
    for_shards: list[str] = []
    for_merge: list[str] = []
    for option, meaning in _options(extra):
        merge_takes_it = _meaning(MERGE, option) == meaning
        if merge_takes_it:
            for_merge += option
        if not merge_takes_it or meaning.keys() <= common:
            for_shards += option
    return shlex.join(for_shards), shlex.join(for_merge)


def without_fields(extra: str, names: Set[str]) -> str:
    """Leaves out the options that set any of these fields."""
    return shlex.join(
        word for option, meaning in _options(extra) if not names & meaning.keys() for word in option
    )


def _options(extra: str) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Yields the words of each option, and the fields that it sets."""
    option: list[str] = []
    for word in shlex.split(extra):
        option.append(word)
        meaning = _meaning(ALIGN, option)
        if meaning is not None:  # or else its value is the next word
            yield option, meaning
            option = []


def _meaning(command: tuple[str, ...], words: list[str]) -> dict[str, Any] | None:
    """Returns the fields that the words set, or None if the command does not accept them."""
    try:
        return _fields_set(command, words)
    except UsageError:
        return None


def _fields_set(command: tuple[str, ...], words: list[str]) -> dict[str, Any]:
    before = parse_arguments([*command])
    after = parse_arguments([*command, *words])
    return {name: value for name, value in after.items() if name not in before or value != before[name]}
