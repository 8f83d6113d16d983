"""The manual, held to the program and to the files that it names."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pysam
import pytest
from command import HANG_SECONDS

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.options import Options, Output

CHECKOUT = Path(__file__).parents[2]
PAGES = [
    str(page.relative_to(CHECKOUT))
    for pattern in ("*.md", "docs/*.md", "*/README.md", "jaxalign/*/README.md")
    for page in sorted(CHECKOUT.glob(pattern))
    if not page.parent.name.startswith(".") or page.parent == CHECKOUT
]


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    page = (CHECKOUT / "docs/tutorial.md").read_text()
    (tmp_path / "example").symlink_to(CHECKOUT / "example")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if kind == "text":
            assert set(block.splitlines()) <= set(printed.splitlines()), printed
            continue
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", block],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        printed = done.stdout + done.stderr
        assert done.returncode == 0, printed
    with pysam.AlignmentFile(tmp_path / "tutorial/sample1.bam") as file:
        assert file.mapped > 0  # which is read from the index


def test_the_options_for_each_assay_are_accepted():
    rows = re.findall(r"^\| [^|]+ \| `([^`]+)` \|", (CHECKOUT / "docs/assays.md").read_text(), re.M)
    assert rows
    for options in rows:
        given = parse_arguments(
            ["align", "-x", "x", "-1", "a", "-2", "b", "-o", "x.bam", *shlex.split(options)]
        )
        gathered(Options, given)
        gathered(Output, given)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    source = CHECKOUT / page
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
        target = source.parent / name if name else source
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_path_in_contributing_exists():
    """A path starts from the top of the checkout, or from the package."""
    text = (CHECKOUT / "CONTRIBUTING.md").read_text()
    words = [word for quoted in re.findall(r"`([^`\n]+)`", text) for word in quoted.split()]
    paths = [word for word in words if "/" in word or re.search(r"\.(py|md|toml)$", word)]
    missing = [p for p in paths if not (CHECKOUT / p).exists() and not (CHECKOUT / "jaxalign" / p).exists()]
    assert paths
    assert missing == []


def test_contributing_names_every_folder_of_the_package():
    text = (CHECKOUT / "CONTRIBUTING.md").read_text()
    folders = [path.parent.name for path in CHECKOUT.glob("jaxalign/*/__init__.py")]
    assert [folder for folder in folders if f"`{folder}/`" not in text] == []
