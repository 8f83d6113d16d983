"""The config's `extra` options of `jaxalign align`: checks them, and shares them out among the jobs."""

import shlex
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
    "first", "second", "unpaired", "interleaved", "tab5", "tab6", "bam", "shard", "read_groups", "path",
    "sam", "sort", "bam_index", "mark_duplicates", "duplicate_metrics", "metrics", "report", "un", "al",
    "un_conc", "al_conc", "sort_memory", "device", "threads", "index", "sample_sheet",
)  # fmt: skip


def check_extra(extra: str, mark_duplicates: bool) -> None:
    """Refuses bad `extra` options by the aligner's own parser, before any wait for an index or in a queue."""
    try:
        words = shlex.split(extra)
        changed = _fields_set(ALIGN, words)
    except ValueError as error:
        raise UsageError(str(error)) from error
    except SystemExit:
        raise UsageError("with --help or --version nothing is aligned; leave that option out") from None
    for name in SET_BY_RULES:
        if name in changed:
            raise UsageError(f"the workflow itself decides {name.replace('_', ' ')}; leave that option out")
    sorting = "--mark-duplicates" if mark_duplicates else "--sort"
    given = parse_arguments([*ALIGN, "--output=sample.bam", sorting, *words])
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
    option: list[str] = []
    for word in shlex.split(extra):
        option.append(word)
        meaning = _meaning(ALIGN, option)
        if meaning is None:  # its value is the next word
            continue
        merge_takes_it = _meaning(MERGE, option) == meaning
        if merge_takes_it:
            for_merge += option
        if not merge_takes_it or meaning.keys() <= common:
            for_shards += option
        option = []
    return shlex.join(for_shards), shlex.join(for_merge)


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
