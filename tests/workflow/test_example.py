"""The example runs only for a user who has given neither samples nor a reference."""

import shutil
from pathlib import Path

import pytest
import yaml
from workflows import CHECKOUT, SNAKEFILE, run, snakemake

from jaxalign.errors import UsageError
from jaxalign.workflow.example import CONFIG, READS, REFERENCE, SHEET
from jaxalign.workflow.settings import Origin, load_settings

MINE = "sample\tfq1\nmine\tmine.fq\n"
SHIPPED_SHEET = (CHECKOUT / SHEET).read_text()
SHIPPED = {CONFIG: (CHECKOUT / CONFIG).read_text(), SHEET: SHIPPED_SHEET}
NO_REFERENCE = "key reference: is missing"
NO_SAMPLES = "key samples: is missing"


def write_files(folder, files):
    for name, text in {"my.tsv": MINE, "mine.fq": "", "my.fa": "", "my.jxi": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the settings in a folder with these files, after merging the config as Snakemake does."""
    monkeypatch.chdir(tmp_path)

    def load(files, typed, checkout=CHECKOUT):
        write_files(tmp_path, files)
        file = Path(CONFIG) if CONFIG in files else checkout / CONFIG
        config = yaml.safe_load(file.read_text())
        borrowed = set() if CONFIG in files else config.keys() - typed.keys()
        origin = Origin(typed_keys=set(typed), borrowed_keys=borrowed, config_files=[file])
        return load_settings(config | typed, checkout, origin, print)

    return load


@pytest.mark.parametrize(
    ("files", "typed"),
    [
        ({}, {}),
        ({"sample.duplicates.txt": ""}, {"device": "cpu"}),
        (SHIPPED, {}),
        (SHIPPED, {"samples": SHEET, "reference": REFERENCE}),
    ],
)
def test_with_nothing_of_the_users_the_example_runs(load, files, typed):
    settings = load(files, typed)
    assert settings.reference == str(CHECKOUT / REFERENCE)
    assert settings.samples["example"].lanes[0].files == tuple(str(CHECKOUT / name) for name in READS)


@pytest.mark.parametrize(
    ("files", "typed", "message"),
    [
        ({}, {"samples": "my.tsv"}, NO_REFERENCE),
        ({SHEET: MINE}, {}, NO_REFERENCE),
        (SHIPPED | {SHEET: MINE}, {}, NO_REFERENCE),
        (SHIPPED | {SHEET: SHIPPED_SHEET + "mine\t1\tmine.fq\n"}, {}, NO_REFERENCE),
        ({CONFIG: f"samples: my.tsv\nreference: {REFERENCE}"}, {}, NO_REFERENCE),
        ({CONFIG: "samples: my.tsv"}, {}, "key reference: is empty"),
        ({}, {"reference": "my.fa"}, NO_SAMPLES),
        ({}, {"index": "my"}, NO_SAMPLES),
        (SHIPPED | {CONFIG: f"samples: {SHEET}\nreference: my.fa"}, {}, NO_SAMPLES),
        ({CONFIG: "reference: my.fa"}, {}, "key samples: is empty"),
        ({CONFIG: f"samples: {SHEET}\nreference: my.fa"}, {}, "key samples: there is no file"),
        ({}, {"samples": SHEET, "reference": "my.fa"}, "key samples: there is no file"),
        ({SHEET: SHIPPED_SHEET + "mine\t1\tmine.fq\n"}, {"reference": "my.fa"}, "the example's row stands"),
        ({"config/config.yml": ""}, {}, "config/config.yml is not read"),
        ({"config.yaml": ""}, {"samples": "my.tsv"}, "config.yaml is not read"),
        ({"Configs/mine.json": ""}, {}, "mine.json is not read"),
        (SHIPPED | {"config/samples.csv": MINE}, {}, "samples.csv is not read"),
    ],
)
def test_half_a_config_is_refused(load, files, typed, message):
    with pytest.raises(UsageError, match=message):
        load(files, typed)


@pytest.mark.parametrize(
    ("files", "typed"),
    [
        ({"config.yml": ""}, {"samples": "my.tsv", "reference": "my.fa"}),
        ({}, {"samples": "my.tsv", "reference": REFERENCE}),
        ({}, {"samples": "my.tsv", "index": "my"}),
        ({SHEET: MINE}, {"reference": "my.fa"}),
        ({CONFIG: f"samples: my.tsv\nreference: {CHECKOUT / REFERENCE}"}, {}),
    ],
)
def test_a_whole_config_runs_the_users_samples(load, files, typed):
    assert list(load(files, typed).samples) == ["mine"]


def test_an_edited_checkout_serves_a_folder_that_has_no_config(load, tmp_path):
    checkout = tmp_path / "checkout"
    edited = {
        CONFIG: f"samples: {SHEET}\nreference: c.fa",
        SHEET: "sample,fq1\nc,c.fq",
        "c.fa": "",
        "c.fq": "",
    }
    write_files(checkout, edited)
    shutil.copytree(CHECKOUT / "workflow/schemas", checkout / "workflow/schemas")
    settings = load({}, {}, checkout)
    assert settings.reference == str(checkout / "c.fa")
    assert settings.samples["c"].lanes[0].files == (str(checkout / "c.fq"),)


def test_snakemake_refuses_half_a_config_from_a_file(tmp_path):
    write_files(tmp_path, {"half.yaml": "samples: my.tsv"})
    assert NO_REFERENCE in snakemake(tmp_path, "--dry-run", "--configfile", "half.yaml", fails=True)


def test_snakemake_refuses_a_config_that_another_directory_leaves_behind(tmp_path):
    write_files(tmp_path, {CONFIG: "samples: my.tsv\nreference: my.fa"})
    printed = snakemake(tmp_path, "--dry-run", "--directory", "out", fails=True, PWD=str(tmp_path))
    assert f"{tmp_path / CONFIG} is not read" in printed


def import_as_module(folder, address):
    text = f"module jaxalign:\n    snakefile: {address}\n\nuse rule * from jaxalign\n"
    (folder / "Snakefile").write_text(text)
    return snakemake(folder, "--dry-run", snakefile="Snakefile", fails=True)


def test_a_module_that_is_given_no_config_is_refused(tmp_path):
    assert "samples and reference are missing" in import_as_module(tmp_path, repr(str(SNAKEFILE)))


def test_a_module_from_a_repository_is_told_to_use_a_checkout(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(CHECKOUT / "workflow", repository / "workflow")
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in "init", "add .", "commit --message=Start", "tag v1":
        run([*git, *step.split()], repository)
    address = f"gitfile({str(repository)!r}, path='workflow/Snakefile', tag='v1')"
    assert "runs only from a whole checkout" in import_as_module(tmp_path, address)
