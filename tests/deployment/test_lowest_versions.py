"""The package works on the lowest version of each dependency that pyproject.toml allows."""

import sys
import tomllib

import pysam
import pytest
from workflows import CHECKOUT, EXAMPLE_RECORDS, run

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 13), reason="some have no wheels for this Python")

EXAMPLE = CHECKOUT / "example"
INPUTS = "-x", EXAMPLE / "reference.fa.gz", "-1", EXAMPLE / "reads_1.fq.gz", "-2", EXAMPLE / "reads_2.fq.gz"
# These two are used only on a terminal, and only where JAXALIGN_CACHE is not set.
USE_RICH_AND_PLATFORMDIRS = """
import sys
from jaxalign.support.caches import user_cache
from jaxalign.cli.progress import progress_bar
sys.stderr.isatty = lambda: True
with progress_bar(True) as show:
    show(1)
assert user_cache().name == "jaxalign"
"""


def lowest(dependency):
    """Turns "name>=1.2,<2" into "name==1.2"."""
    name, floor = dependency.partition(",")[0].split(">=")
    return f"{name}=={floor}"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    dependencies = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    run([sys.executable, "-m", "venv", folder], folder)
    install = folder / "bin/pip", "install", "--no-compile", "--only-binary", ":all:"
    run([*install, *map(lowest, dependencies), "pytest", "hypothesis"], folder, PYTHONPATH="")
    return folder / "bin/python"


def align(python, folder, *options):
    run([python, "-m", "jaxalign", "align", *INPUTS, *options], folder, PYTHONPATH=str(CHECKOUT))


def placements(path):
    with pysam.AlignmentFile(path) as file:
        return [(read.query_name, read.flag, read.reference_start, read.cigarstring) for read in file]


def test_the_example_aligns_as_on_the_newest_versions(python, tmp_path):
    align(sys.executable, tmp_path, "-o", "newest.bam")
    align(python, tmp_path, "-o", "lowest.bam", "--un-conc", "un%.fq.zst")
    assert len(placements(tmp_path / "lowest.bam")) == EXAMPLE_RECORDS
    assert placements(tmp_path / "lowest.bam") == placements(tmp_path / "newest.bam")


def test_libdeflate_and_samtools_write_their_formats(python, tmp_path):
    align(python, tmp_path, "-o", "out.bam", "--compression-level", "6")
    align(python, tmp_path, "-o", "out.cram")
    assert len(placements(tmp_path / "out.bam")) == EXAMPLE_RECORDS
    assert int(pysam.view("-c", str(tmp_path / "out.cram"))) == EXAMPLE_RECORDS


def test_the_progress_bar_and_the_usual_cache_folder(python):
    run([python, "-c", USE_RICH_AND_PLATFORMDIRS], CHECKOUT, JAXALIGN_CACHE="")


def test_the_pallas_kernels_lower(python):
    run([python, "-m", "pytest", "tests/backends/test_lowering.py", "-k", "every_stage"], CHECKOUT)
