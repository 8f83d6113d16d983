"""Gathers small samples into jobs, since each would take less time to align than a job takes to start."""

from collections.abc import Iterator

from jaxalign.errors import UsageError
from jaxalign.support.sizes import unpacked_mb
from jaxalign.workflow.assays import Recipe
from jaxalign.workflow.read_formats import read_format
from jaxalign.workflow.settings import WorkflowSettings

# Of FASTQ text. A small sample has up to about 1.5 million reads.
SMALL_SAMPLE_MB = 500
GROUP_MB = 10_000
# Fewer would save little, and a sample in a group is aligned again whenever any of the others is.
FEWEST_SAMPLES = 4


def groups_of(settings: WorkflowSettings) -> list[list[str]]:
    """Lists each group's samples. They keep the sheet's order, so rows added to it change only the last."""
    by_recipe: dict[Recipe, list[tuple[str, float]]] = {}  # a group has one command line
    for name, size in _small_samples(settings):
        by_recipe.setdefault(settings.recipes[name], []).append((name, size))
    groups: list[list[str]] = []
    for samples in by_recipe.values():
        groups.append([])
        total = 0.0
        for name, size in samples:
            if len(groups[-1]) == settings.group_size or total + size > GROUP_MB:
                groups.append([])
                total = 0
            groups[-1].append(name)
            total += size
    return [group for group in groups if len(group) >= max(min(FEWEST_SAMPLES, settings.group_size), 2)]


def _small_samples(settings: WorkflowSettings) -> Iterator[tuple[str, float]]:
    for name, sample in settings.samples.items():
        files = [file for lane in sample.lanes for file in lane.files]
        try:
            is_fastq = read_format(files) == "fastq"
        except UsageError:  # its own job will say so
            continue
        if is_fastq and settings.shards_of(name) == 1 and (size := unpacked_mb(files)) <= SMALL_SAMPLE_MB:
            yield name, size
