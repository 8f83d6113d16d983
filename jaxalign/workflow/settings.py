"""The workflow's config and sample sheet, checked before any job starts."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from jaxalign.errors import UsageError
from jaxalign.index.paths import files_read_with, find_alt_file
from jaxalign.sheets.schema import Schema
from jaxalign.sheets.sheet import Sample, read_sheet
from jaxalign.workflow import example
from jaxalign.workflow.assays import Recipe, recipe_of, without_other_tracks
from jaxalign.workflow.extra import check_words


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Says where the config came from, which Snakemake's merged `config` does not tell."""

    typed_keys: Collection[str] = ()  # given by --config
    borrowed_keys: Collection[str] = ()  # from the checkout's config, as the working folder has none
    config_files: Sequence[Path] = ()  # all that were read
    launch_folder: Path | None = None  # where the command was typed, under --directory
    is_module: bool = False  # whether another workflow imports ours


@dataclass(frozen=True, kw_only=True)
class WorkflowSettings:
    """Holds the checked config and samples. workflow/schemas/config.schema.yaml describes the fields."""

    samples: dict[str, Sample]
    reference: str | None = None
    index: str | None = None
    device: str
    threads: int
    shards: int
    group_size: int
    mark_duplicates: bool
    format: str
    bam_index: str
    multiqc: bool
    extra: str  # after the options that the keys split and trim_adapters ask for
    recipes: dict[str, Recipe]  # by sample

    @property
    def reference_files(self) -> list[str]:
        """The files that hold the reference. Of a BWA index's, the one with the bases is first."""
        return [str(file) for file in files_read_with(Path(self.reference))] if self.reference else []

    @property
    def alt_files(self) -> list[str]:
        """The `.alt` file beside the reference or the given index, if there is one."""
        found = find_alt_file(Path(genome) for genome in (self.reference, self.index) if genome)
        return [str(found)] if found else []

    def shards_of(self, sample: str) -> int:
        return self.samples[sample].shards or self.shards


def load_settings(
    config: Mapping[str, Any], checkout: Path, origin: Origin, warn: Callable[[str], None]
) -> WorkflowSettings:
    """Checks the config, finds the files that it names, and reads the sheet."""
    schema = Schema(yaml.safe_load((checkout / "workflow/schemas/config.schema.yaml").read_bytes()))
    values = _checked_values(config, schema, origin.is_module)
    # A workflow that imports ours may make the files in its own rules.
    locate = partial(_locate, must_exist=not origin.is_module)
    locate_in_either = partial(locate, second_folder=checkout)

    def locate_value(key: str, name: str) -> str:
        is_checkouts = key in origin.borrowed_keys or name == example.REFERENCE
        return locate_in_either(name, _place(key)) if is_checkouts else locate(name, _place(key))

    sheet = Path(locate_value("samples", values["samples"]))
    # A relative path means that the working folder has a sheet of that name.
    sheet_is_borrowed = "samples" in origin.borrowed_keys and sheet.is_absolute()

    def locate_reads(name: str, place: str) -> str:
        is_checkouts = sheet_is_borrowed or name in example.READS
        return locate_in_either(name, place) if is_checkouts else locate(name, place)

    genome_key = "index" if "index" in values else "reference"
    genome = f"{values['index'].removesuffix('.jxi')}.jxi" if "index" in values else values["reference"]
    genome_is_given = genome != example.REFERENCE or "reference" in origin.typed_keys
    if sheet_is_borrowed or genome_key in origin.borrowed_keys or not genome_is_given:
        _refuse_unread_settings(sheet, checkout, origin)
    if origin.is_module and sheet_is_borrowed and not genome_is_given:
        raise UsageError("config: samples and reference are missing; give them in the module's config")

    samples = read_sheet(sheet, locate_reads, warn)
    sheet_is_given = values["samples"] != example.SHEET or "samples" in origin.typed_keys
    example_is_asked_for = sheet_is_given and Path(genome).match(example.REFERENCE)
    if not genome_is_given:
        example.check_samples_are_its_own(samples)
    elif not example_is_asked_for:
        example.check_samples_are_the_users(samples, sheet)
    values.pop("reference", None)  # an index takes its place
    values[genome_key] = locate_value(genome_key, genome)
    values["samples"] = samples
    assay = values.pop("assay")
    values["recipes"] = _recipes(samples, assay, values["extra"], values["mark_duplicates"])
    return WorkflowSettings(**values)


def _recipes(samples: dict[str, Sample], assay: str, extra: str, mark_duplicates: bool) -> dict[str, Recipe]:
    recipes = {}
    for name, sample in samples.items():
        own = sample.assay or assay
        try:
            recipes[name] = recipe_of(own, bool(sample.reads["first"]), extra, mark_duplicates)
        except UsageError as error:
            origin = f" (sample {name} has the assay {own})" if own != "generic" else ""
            raise UsageError(f"{_place('extra')}: {error}{origin}") from error
    made = {track for recipe in recipes.values() for track in recipe.tracks}
    if without_other_tracks(extra, made) != shlex.join(shlex.split(extra)):
        raise UsageError(f"{_place('extra')}: an option is for a track that no sample gets; choose an assay")
    return recipes


def _checked_values(config: Mapping[str, Any], schema: Schema, is_module: bool) -> dict[str, Any]:
    """Returns the value or default of each key. A module's config may also have its importer's keys."""
    if not is_module:
        for key in config.keys() - schema.properties.keys():
            raise UsageError(f"{_place(key)}: there is no such key; {schema.hint(str(key))}")
    if not (config.get("reference") or config.get("index")):
        also = "" if config.get("samples") else "; and give a sample sheet under the key samples"
        raise UsageError(
            f"{_place('reference')}: is empty; give a FASTA file, or an index under the key index{also}"
        )
    values = schema.checked(config, _place)
    flags = [f"--{key.replace('_', '-')}" for key in ("split", "trim_adapters") if values.pop(key)]
    values["extra"] = " ".join([*flags, values["extra"]]).strip()
    try:
        check_words(values["extra"])
    except UsageError as error:
        raise UsageError(f"{_place('extra')}: {error}") from error
    return values


def _refuse_unread_settings(sheet: Path, checkout: Path, origin: Origin) -> None:
    folders = [Path.cwd()]
    if origin.launch_folder and not Path(example.CONFIG).exists():
        folders.append(origin.launch_folder)
    known = [sheet, *origin.config_files, checkout / example.CONFIG, checkout / example.SHEET]
    example.refuse_unread_settings(folders, known)


def _place(key: str) -> str:
    return f"config, key {key}"


def _locate(name: str, place: str, must_exist: bool, second_folder: Path | None = None) -> str:
    """Finds a file from the working folder, or else from the second folder if there is one."""
    if "{" in name or "}" in name:
        raise UsageError(f"{place}: Snakemake takes the braces in {name!r} for a wildcard; rename the file")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    for candidate in [path, second_folder / path] if second_folder else [path]:
        if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
            return str(candidate)
    if must_exist:
        raise UsageError(f"{place}: there is no file {name!r}; give its path from {Path.cwd()}, or in full")
    return str(path)
