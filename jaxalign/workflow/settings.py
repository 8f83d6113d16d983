"""The workflow's config and sample sheet, checked before any job starts."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.errors import UsageError
from jaxalign.options import Input, Options
from jaxalign.workflow.schema import Schema
from jaxalign.workflow.sheet import Sample, read_sheet

# Fields of `options` that `extra` may not set, since the rules do, or since every job would write one file.
SET_BY_RULES = (
    "first", "second", "unpaired", "interleaved", "tab5", "tab6", "bam", "shard", "read_groups", "path",
    "sam", "sort", "mark_duplicates", "duplicate_metrics", "metrics", "report", "un", "al", "un_conc",
    "al_conc", "sort_memory", "device", "threads", "index",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Settings:
    """workflow/schemas/config.schema.yaml describes the fields."""

    samples: dict[str, Sample]
    reference: str | None = None
    index: str | None = None
    device: str
    threads: int
    shards: int
    mark_duplicates: bool
    format: str
    bam_index: str
    multiqc: bool
    extra: str

    def shards_of(self, sample: str) -> int:
        return self.samples[sample].shards or self.shards


def load_settings(config: Mapping[str, Any], checkout: Path, is_module: bool = False) -> Settings:
    """A workflow that imports ours may share its config, and may make the input files in its own rules."""
    schemas = checkout / "workflow" / "schemas"
    schema = Schema(schemas / "config.schema.yaml")
    if not is_module:
        for key in config.keys() - schema.properties.keys():
            raise UsageError(f"{_place(key)}: there is no such key; {schema.hint(str(key))}")
    values = schema.checked(config, _place)
    _check_extra(values["extra"])

    locate = partial(_locate, checkout, not is_module)
    if "index" in values:
        values["index"] = locate(f"{values['index'].removesuffix('.jxi')}.jxi", _place("index"))
        values["reference"] = None
    elif "reference" in values:
        values["reference"] = locate(values["reference"], _place("reference"))
    else:
        raise UsageError(
            f"{_place('reference')}: is empty; give a FASTA file, or an index under the key index"
        )
    sheet = Path(locate(values["samples"], _place("samples")))
    values["samples"] = read_sheet(sheet, Schema(schemas / "samples.schema.yaml"), locate)
    return Settings(**values)


def _place(key: str) -> str:
    return f"config, key {key}"


def _locate(checkout: Path, must_exist: bool, name: str, place: str) -> str:
    """The checkout comes second, so that the example also runs under --directory."""
    if "{" in name or "}" in name:
        raise UsageError(f"{place}: Snakemake takes the braces in {name!r} for a wildcard; rename the file")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    for candidate in path, checkout / path:
        if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
            return str(candidate)
    if must_exist:
        raise UsageError(f"{place}: there is no file {name!r}; give its path from {Path.cwd()}, or in full")
    return str(path)


def _check_extra(extra: str) -> None:
    """By the aligner's own parser, so that a slip costs no wait for an index or in a queue."""
    try:
        bare = ["align", "-x", "-", "-U", "-"]
        before, given = parse_arguments(bare), parse_arguments([*bare, *shlex.split(extra)])
        for name in SET_BY_RULES:
            if given.get(name) != before.get(name):
                raise UsageError(
                    f"the workflow itself decides {name.replace('_', ' ')}; leave that option out"
                )
        gathered(Input, given)
        gathered(Options, given)
    except (UsageError, ValueError) as error:
        raise UsageError(f"{_place('extra')}: {error}") from error
