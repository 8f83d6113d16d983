"""Decides whether a run is of the example, which never goes with files of the user's.

The files in config/ name the example until they are edited. So those names count as nothing given.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from jaxalign.errors import UsageError
from jaxalign.sheets.sheet import Sample

CONFIG = "config/config.yaml"
SHEET = "config/samples.tsv"
SAMPLE = "example"
READS = "example/reads_1.fq.gz", "example/reads_2.fq.gz"
REFERENCE = "example/reference.fa.gz"

SETTINGS_ENDING = re.compile(r"\.(ya?ml|json|toml|[tc]sv|txt|xlsx?)$", re.IGNORECASE)
SETTINGS_NAME = re.compile(r"(conf|configs?|configuration|samples|sample.?sheet)(\b|_)", re.IGNORECASE)


def check_samples_are_its_own(samples: Mapping[str, Sample]) -> None:
    """Refuses the user's samples, in a run that has only the example's reference."""
    if not all(_example_lanes(samples)):
        raise UsageError(
            f"config, key reference: is missing, since {REFERENCE} is only for the example's samples; "
            "give your FASTA file, or an index under the key index. "
            "If you mean the example's reference, give its full path"
        )


def check_samples_are_the_users(samples: Mapping[str, Sample], sheet: Path) -> None:
    """Refuses the example's row, in a run that has the user's reference."""
    if all(_example_lanes(samples)):
        raise UsageError(
            f"config, key samples: is missing, since {sheet} lists only the example's reads; "
            "list your samples there, or give the path of your own sheet"
        )
    if any(_example_lanes(samples)):
        raise UsageError(f"{sheet}: the example's row stands among your samples; delete it")


def _example_lanes(samples: Mapping[str, Sample]) -> Iterator[bool]:
    """Tells for each lane whether it is the example's."""
    for name, sample in samples.items():
        for lane in sample.lanes:
            files = zip(lane.files, READS, strict=False)
            yield name == SAMPLE and all(Path(file).match(shipped) for file, shipped in files)


def refuse_unread_settings(folders: Collection[Path], known: Collection[Path]) -> None:
    """Refuses a file in these folders that looks like a config or a sheet, and is not among the known."""
    known_paths = {path.resolve() for path in known}
    for folder in folders:
        for path in _settings_files(folder):
            if path.resolve() not in known_paths:
                raise UsageError(
                    f"{path} is not read, so the samples or the reference that you meant are missing; "
                    f"name your config {Path(CONFIG).absolute()} or pass it with --configfile, "
                    "and give your sheet under its key samples"
                )


def _settings_files(folder: Path) -> Iterator[Path]:
    """Finds files such as config.yml, samples.csv and configs/mine.yaml."""
    for entry in sorted(folder.glob("*")):
        if not SETTINGS_NAME.match(entry.name):
            continue
        files = sorted(entry.glob("[!.]*")) if entry.is_dir() else [entry]
        yield from (file for file in files if SETTINGS_ENDING.search(file.name))
