"""Each sample's own output files, from names that hold {sample}."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from jaxalign.errors import UsageError
from jaxalign.options import Output
from jaxalign.options.output import ReadFile

MARK = "{sample}"


def _files(output: Output) -> dict[str, Path]:
    """Returns each file that the options name, by its field. All samples may share a folder for spills."""
    values = {field.name: getattr(output, field.name) for field in fields(output) if field.name != "tmp_dir"}
    paths = {name: value.path if isinstance(value, ReadFile) else value for name, value in values.items()}
    return {name: path for name, path in paths.items() if isinstance(path, Path) and str(path) != os.devnull}


def output_paths(output: Output) -> list[Path]:
    return list(_files(output).values())


def output_for(sample: str, output: Output) -> Output:
    """Puts the sample's name into each file's."""
    if not (output.path or output.sam):
        raise UsageError(f"--sample-sheet needs a file for each sample; give -o 'FOLDER/{MARK}.bam'")
    own: dict[str, Any] = {}
    for name, path in _files(output).items():
        if MARK not in str(path):
            raise UsageError(f"{path}: every sample would write this file; put {MARK} into its name")
        value, own_path = getattr(output, name), Path(str(path).replace(MARK, sample))
        own[name] = value._replace(path=own_path) if isinstance(value, ReadFile) else own_path
    return replace(output, **own)
