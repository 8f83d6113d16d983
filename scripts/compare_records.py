"""Shows how the working tree's records differ from another commit's, and exits with 1 if any do."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.records import CHECKOUT, EXAMPLE_INPUTS, aligned, differences


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.compare_records", description=__doc__)
    parser.add_argument("commit", help="a commit, branch or tag")
    parser.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        help="options of `jaxalign align`, with no output file; without -x, the example is aligned",
    )
    given = parser.parse_args(argv)
    options = given.options
    if not any(option.startswith("-x") for option in options):
        options = [*EXAMPLE_INPUTS, *options]
    archive = subprocess.run(["git", "archive", given.commit, "jaxalign"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        parser.error(archive.stderr.decode().strip())
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        old = aligned(Path(folder), options)
    if not old:
        parser.error("no records came to standard output; leave out -o and -S")
    report = differences(old, aligned(CHECKOUT, options))
    print(report or f"All {len(old):,} records are the same as those of {given.commit}.")
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())
