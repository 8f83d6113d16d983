"""The command lines of `bowtie2-build` and `bowtie2-inspect`, and what all three programs call themselves."""

import argparse
from pathlib import Path

from jaxalign.cli.bowtie2.forms import located_index
from jaxalign.options.values import comma_list
from jaxalign.version import __version__

BOWTIE2_VERSION = "2.5.5"
# Each program, and the name under which Bowtie2 prints its version.
PROGRAMS = {
    "bowtie2": "bowtie2-align-s",
    "bowtie2-build": "bowtie2-build-s",
    "bowtie2-inspect": "bowtie2-inspect-s",
}
# These tune Bowtie2's own way of building, or its own tables.
IGNORED_SWITCHES = "-f -a --noauto -p --packed --nodc -r --noref -3 --justref --sanitized -v --verbose"
IGNORED_NUMBERS = "--bmax --bmaxdivn --dcv -o --offrate -t --ftabchars --seed"


def version_text(command: str) -> str:
    """Pipelines take the version from the first line, as its third word or as all that follows "version"."""
    if command not in PROGRAMS:
        return f"jaxalign {__version__}"
    return (
        f"jaxalign-as-{PROGRAMS[command]} version {BOWTIE2_VERSION}\n"
        f"This is jaxalign {__version__}, not Bowtie2. It takes the command line of the release above."
    )


def add_build_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("references", type=comma_list, help="a comma list of FASTA files, plain or compressed")
    add("prefix", type=Path, help="the index is written to PREFIX.jxi, beside six small .bt2 files")
    add("-c", dest="literal", action="store_true", help="take sequences in place of the files' names")
    add("--large-index", action="store_true", help="name the small files .bt2l")
    add("--threads", type=int, metavar="N", help="[the cores that the job may use]")
    add("-q", "--quiet", action="store_true", help="print nothing but errors")
    add("--usage", action="help", help=argparse.SUPPRESS)
    add("--debug", action="store_true", help="show the traceback of an error")
    add("--cutoff", help=argparse.SUPPRESS)
    add(*IGNORED_SWITCHES.split(), dest="ignored", action="store_true", help=argparse.SUPPRESS)
    add(*IGNORED_NUMBERS.split(), dest="ignored", type=int, help=argparse.SUPPRESS)
    parser.epilog = f"accepted, with nothing to do:\n  {IGNORED_SWITCHES}\n  {IGNORED_NUMBERS}"


def add_inspect_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=located_index, help="an index's prefix, ours or Bowtie2's")
    add("-a", "--across", type=int, metavar="N", help="letters in a line of FASTA, or 0 for all [60]")
    add("-n", "--names", action="store_true", help="print only the sequences' names")
    add("-s", "--summary", action="store_true", help="print the index's settings, and names and lengths")
    add("-o", "--output", type=Path, metavar="FILE", help="[standard output]")
    add("--usage", action="help", help=argparse.SUPPRESS)
    add("--debug", action="store_true", help="show the traceback of an error")
    add("--large-index", "-v", "--verbose", dest="ignored", action="store_true", help="nothing to do")
