"""The package as it is built and installed, away from the checkout."""

import subprocess
import sys
import tarfile
import zipfile

import pytest
from workflows import CHECKOUT, EXAMPLE_RECORDS, records, run


def tracked(*folders):
    return set(subprocess.check_output(["git", "ls-files", *folders], cwd=CHECKOUT, text=True).splitlines())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], folder)
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{CHECKOUT.as_uri()}",
    }


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run([sys.executable, "-m", "venv", folder], folder)
    return folder / "bin"


def test_the_wheel_holds_the_package_and_the_sdist_the_workflow(built):
    with zipfile.ZipFile(built["wheel"]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == tracked("jaxalign")
    with tarfile.open(built["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names >= tracked("workflow", "wrappers", "envs", "config", "profiles", "example")


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_installed_copy_aligns_the_example(built, programs, tmp_path, source):
    example = CHECKOUT / "example"
    run([programs / "pip", "uninstall", "--yes", "jaxalign"], tmp_path, PYTHONPATH="")
    run([programs / "pip", "install", built[source]], tmp_path, PYTHONPATH="")
    reads = "-1", example / "reads_1.fq.gz", "-2", example / "reads_2.fq.gz"
    outputs = "--mark-duplicates", "--report", "out.html", "-o", "out.bam"
    run(
        [programs / "jaxalign", "align", "-x", example / "reference.fa.gz", *reads, *outputs],
        tmp_path,
        PYTHONPATH="",
    )
    assert len(records(tmp_path / "out.bam")) == EXAMPLE_RECORDS
    assert "<svg" in (tmp_path / "out.html").read_text()
