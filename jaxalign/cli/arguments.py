"""The command line's grammar."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from jaxalign import __version__
from jaxalign.errors import UsageError

ALIGN_EXAMPLES = """examples:
  jaxalign align -x genome.fa.gz -1 reads_1.fq.gz -2 reads_2.fq.gz -o sample.bam
  jaxalign align -x genome -U reads.fq --rg-id lane1 --rg SM:sample > sample.sam
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _add_running(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    running = parser.add_argument_group("running")
    add = running.add_argument
    add(
        "-p",
        "--threads",
        type=_positive,
        default=usable_cores(),
        metavar="N",
        help="host threads [all usable cores]",
    )
    add("--quiet", action="store_true", help="print nothing but errors")
    add("--debug", action="store_true", help="show the traceback of an error")
    add("--version", action="version", version=f"jaxalign {__version__}")
    return running


def _add_align(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add(
        "-x",
        dest="index",
        type=Path,
        required=True,
        help="an index's prefix, or a FASTA file to index on first use",
    )
    add("-U", dest="unpaired", type=Path, metavar="READS", help="unpaired reads: FASTQ, plain or compressed")
    add("-1", dest="first", type=Path, metavar="R1", help="first mates")
    add("-2", dest="second", type=Path, metavar="R2", help="second mates")

    output = parser.add_argument_group("output (SAM on standard output unless a file is named)")
    add = output.add_mutually_exclusive_group().add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="FILE.bam or FILE.sam")
    add("-S", dest="sam", type=Path, metavar="FILE", help="write SAM, whatever the file's name")
    add = output.add_argument
    add(
        "--compression-level",
        type=int,
        choices=range(10),
        metavar="0-9",
        help="BAM: higher is smaller and slower",
    )
    add("--rg-id", metavar="ID", help="the read group of every record")
    add(
        "--rg",
        action="append",
        default=[],
        metavar="TAG:VALUE",
        help="a field of the @RG line; may be repeated",
    )

    add = parser.add_argument_group("pairs").add_argument
    add("-I", "--minins", type=int, default=0, metavar="N", help="the shortest concordant fragment [0]")
    add(
        "-X",
        "--maxins",
        type=int,
        metavar="N",
        help="the longest [learnt from the leading pairs; 500 or more]",
    )

    add = _add_running(parser).add_argument
    add("--device", default="auto", help="auto, cpu, gpu, gpu:0,1 or gpu:all [auto: a GPU if there is one]")
    add("--kernels", choices=["pallas", "xla"], help="[pallas on a GPU that can run them, else xla]")
    add("--batch-size", type=_positive, metavar="READS", help="reads in a batch [to suit the device]")
    add("--seed", type=int, default=0, metavar="N", help="varies the choice among equally good places [0]")
    add("-t", "--time", action="store_true", help="print the time spent in each stage")


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="jaxalign", description="Align short DNA reads on a GPU or a CPU.")
    parser.add_argument("--version", action="version", version=f"jaxalign {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    index = commands.add_parser("index", help="index a reference")
    index.add_argument("reference", type=Path, help="FASTA, plain or compressed")
    index.add_argument("prefix", type=Path, help="the index is written to PREFIX.jxi")
    _add_running(index)

    layout = argparse.RawDescriptionHelpFormatter
    _add_align(
        commands.add_parser("align", help="align reads", epilog=ALIGN_EXAMPLES, formatter_class=layout)
    )
    return parser.parse_args(argv)
