"""The command line's grammar, made from the declarations in `options`."""

import argparse
import dataclasses
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from jaxalign.cli.bowtie2.forms import located_index, plain_words, take_bare_arguments
from jaxalign.cli.bowtie2.grammar import add_build_arguments, add_inspect_arguments, version_text
from jaxalign.errors import UsageError
from jaxalign.options import Common, Input, Output, ReadGroup, Running
from jaxalign.options.declare import THIS, Declaration, declarations
from jaxalign.options.foreign import ACCEPTED, REFUSED
from jaxalign.options.input import LANE_FIELDS
from jaxalign.options.search import LONGEST_READ, Modes, Pairs, Scores, SeedsAndEffort, Splitting
from jaxalign.options.trimming import Trimming
from jaxalign.version import __version__

Group = TypeVar("Group")

ALIGN_GROUPS = Input, Trimming, Output, Modes, Pairs, Scores, SeedsAndEffort, Splitting, Running
MERGE_FIELDS = (
    "path", "sam", "compression_level", "bam_index", "mark_duplicates", "duplicate_metrics",
    "optical_distance", "sort_memory", "tmp_dir", "coverage", "bin_size", "per_million", "whole_fragments",
    "fragments", "tn5_shift", "track_mapq", "metrics",
)  # fmt: skip
SHORTEST_COMPILED = 16
INDEX_HELP = "an index's prefix (ours, Bowtie2's or BWA's), or a FASTA file to index on first use"
SHEET_HELP = (
    "a table of samples and their reads, all to be aligned in this run; put {sample} in each output's name"
)
READ_GROUP_HELP = {
    "--rg-id": ("ID", "the read group of every record; or give one for each lane, in the order typed"),
    "--rg": (
        "TAG:VALUE",
        "a field of the read group named last, or of all if none has been; may be repeated",
    ),
}
ALIGN_EXAMPLES = """\
FUNC is T,A,B for A + B * g(read length), where T is C (g = 0), L (linear), S (square root) or G (log).

examples:
  jaxalign align -x genome.fa.gz -1 reads_1.fq.gz -2 reads_2.fq.gz -o sample.bam
  jaxalign align -x genome -U reads.fq --very-sensitive-local -k 5 > sample.sam
  jaxalign align -x genome -1 a_1.fq,b_1.fq -2 a_2.fq,b_2.fq --rg SM:s --rg-id a --rg-id b \\
      --mark-duplicates --report s.html -o s.bam
"""


class _ArgumentParser(argparse.ArgumentParser):
    """Raises UsageError where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def valued_flags(self) -> set[str]:
        return {flag for action in self._actions if action.nargs != 0 for flag in action.option_strings}


def _action(act: Callable[[dict[str, Any], str, Any], None]) -> type[argparse.Action]:
    """Makes an argparse action that calls `act` with what has been given so far, a flag, and its value."""

    class Action(argparse.Action):
        def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
            try:
                act(vars(namespace), option_string, values)
            except ValueError as error:
                cause = "not a number" if str(error).startswith(("invalid lit", "could not")) else error
                parser.error(f"{option_string} {values}: {cause}")

    return Action


def flags_of(declared: Declaration) -> tuple[list[str], list[str]]:
    """Returns an option's flags that take a value, and those that do not."""
    endings = [f"{declared.flags[0]}-{ending}" for ending in declared.endings]
    return [*declared.flags, *endings], list(declared.switches)


def help_of(field: dataclasses.Field, declared: Declaration) -> str:
    """Returns an option's help, with its default in brackets unless the help gives that itself."""
    default = field.default
    if declared.help.endswith("]") or default in (None, ()) or isinstance(default, bool):
        return declared.help
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{declared.help} [{shown}]"


def _add_option(group: Any, field: dataclasses.Field, declared: Declaration) -> None:
    def take_value(given: dict[str, Any], flag: str, text: str) -> None:
        ending = [] if flag in declared.flags else [flag.rpartition("-")[2]]
        value = declared.parse(text, *ending)
        given[field.name] = given.get(field.name, ()) + value if declared.repeats else value
        if field.name in LANE_FIELDS:
            given["typed_order"] = given.get("typed_order", ()) + ((field.name,) * len(value))

    def take_switch(given: dict[str, Any], flag: str, _: list) -> None:
        for name, setting in declared.switches[flag].items():
            given[field.name if name == THIS else name] = setting

    valued, switches = flags_of(declared)
    help = help_of(field, declared)
    if valued:
        group.add_argument(*valued, action=_action(take_value), metavar=declared.metavar, help=help)
    if switches:
        group.add_argument(
            *switches, action=_action(take_switch), nargs=0, help="likewise" if valued else help
        )


def _add_group(parser: argparse.ArgumentParser, kind: type, only: tuple[str, ...] | None = None) -> Any:
    group = parser.add_argument_group(kind.__doc__)
    for field, declared in declarations(kind):
        if only is None or field.name in only:
            _add_option(group, field, declared)
    return group


def _add_read_groups(group: Any) -> None:
    def take(given: dict[str, Any], flag: str, text: str) -> None:
        given.setdefault("read_group_parts", []).append((flag, text))

    for flag, (metavar, help) in READ_GROUP_HELP.items():
        group.add_argument(flag, f"--sam{flag[1:]}", action=_action(take), metavar=metavar, help=help)


def _read_groups(parts: list[tuple[str, str]]) -> Iterator[ReadGroup]:
    """Makes read groups from each --rg-id and --rg in turn. Fields before the first ID go to all groups."""
    shared_fields: list[str] = []
    groups: list[list[str]] = []  # each is an ID and then its own fields
    for flag, text in parts:
        if flag.endswith("-id"):
            groups.append([text])
        elif groups:
            groups[-1].append(text)
        else:
            shared_fields.append(text)
    if shared_fields and not groups:
        raise UsageError("--rg needs --rg-id to name the read group")
    return (ReadGroup(name, (*shared_fields, *fields)) for name, *fields in groups)


def _add_foreign(parser: argparse.ArgumentParser) -> None:
    """Adds the options of Bowtie2 and nvBowtie that are refused with advice, or accepted and ignored."""

    def refuse(given: dict[str, Any], flag: str, _: Any) -> None:
        raise UsageError(f"{flag} is not supported: {REFUSED[flag]}")

    def any_seed(given: dict[str, Any], flag: str, _: Any) -> None:
        given["seed"] = random.randrange(2**31)

    parser.add_argument(*REFUSED, action=_action(refuse), nargs="?", help=argparse.SUPPRESS)
    for flag, values in ACCEPTED.items():
        parser.add_argument(flag, action=_action(lambda *_: None), nargs=values, help=argparse.SUPPRESS)
    parser.add_argument("--non-deterministic", action=_action(any_seed), nargs=0, help="use a random --seed")


def _read_lengths(text: str) -> tuple[int, ...]:
    words = text.split(",")
    if not all(word.isdecimal() and SHORTEST_COMPILED <= int(word) <= LONGEST_READ for word in words):
        raise argparse.ArgumentTypeError(
            f"give numbers from {SHORTEST_COMPILED} to {LONGEST_READ}, with commas between"
        )
    return tuple(map(int, words))


def _parse_align(parser: _ArgumentParser, words: list[str]) -> dict[str, Any]:
    values, bare = parser.parse_known_args(list(plain_words(words, parser.valued_flags())))
    if any(word.startswith("-") and word != "-" for word in bare):
        parser.error(f"unrecognized arguments: {' '.join(bare)}")
    given = {"command": "align", **vars(values)}
    take_bare_arguments(given, bare)
    return given


def parse_arguments(argv: list[str]) -> dict[str, Any]:
    """Returns the values that were given, by their fields' names, and the subcommand as `command`."""
    parser = _ArgumentParser(prog="jaxalign", description="Align short DNA reads on a GPU or a CPU.")
    parser.add_argument("--version", action="version", version=f"jaxalign {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, help: str, **more: Any) -> _ArgumentParser:
        layout = argparse.RawDescriptionHelpFormatter
        command = commands.add_parser(
            name,
            help=help,
            description=help,
            argument_default=argparse.SUPPRESS,
            formatter_class=layout,
            **more,
        )
        command.add_argument("--version", action="version", version=version_text(argv[0] if argv else ""))
        return command

    usage = "jaxalign align -x INDEX (-1 FILES -2 FILES | -U FILES | --sample-sheet FILE) [-o FILE] [options]"
    align = add_command("align", "align reads", usage=usage, epilog=ALIGN_EXAMPLES, aliases=["bowtie2"])
    align.add_argument("-x", dest="index", type=located_index, metavar="INDEX", help=INDEX_HELP)
    align.add_argument("--sample-sheet", type=Path, metavar="FILE", help=SHEET_HELP)
    _add_foreign(align)
    for kind in ALIGN_GROUPS:
        group = _add_group(align, kind)
        if kind is Output:
            _add_read_groups(group)

    add_command("mem", "align reads with the command line of `bwa mem`")  # `bwa_arguments` parses it

    compile = add_command("compile", "fill the cache, so that no run with these options waits for a compiler")
    compile.add_argument(
        "--read-lengths",
        type=_read_lengths,
        default=(100, 150),
        metavar="N,N",
        help="the longest reads of each kind of sample [100,150]",
    )
    for kind in ALIGN_GROUPS:
        if kind not in (Input, Output):
            _add_group(compile, kind)

    index = add_command("index", "index a reference")
    index.add_argument(
        "reference", type=Path, help="FASTA, plain or compressed; or Bowtie2's or BWA's prefix"
    )
    index.add_argument("prefix", type=Path, help="the index is written to PREFIX.jxi")

    inspect = add_command("inspect", "print an index's version, size and sequences")
    inspect.add_argument("index", type=Path, help=INDEX_HELP)
    inspect.add_argument("--fasta", action="store_true", default=False, help="print its FASTA instead")

    merge = add_command("merge", "sort the outputs of `align --shard` into one file")
    merge.add_argument("-x", dest="index", type=Path, required=True, metavar="INDEX", help=INDEX_HELP)
    merge.add_argument("shards", type=Path, nargs="+", help="all of a sample's shards, in any order")
    _add_group(merge, Output, MERGE_FIELDS)

    report = add_command("report", "add up the metrics of a sample's shards, and print their summary")
    parts_help = "files from `align --metrics`, and at most one from `merge --metrics`"
    report.add_argument("parts", type=Path, nargs="+", metavar="METRICS", help=parts_help)
    _add_group(report, Output, ("metrics", "report", "multiqc")).title = "output"

    link = add_command("link-bowtie2", "put bowtie2, bowtie2-build and bowtie2-inspect in a folder, for PATH")
    link.add_argument("folder", type=Path, help="it is made if need be")
    add_build_arguments(add_command("bowtie2-build", "index a reference, with Bowtie2's command line"))
    add_inspect_arguments(add_command("bowtie2-inspect", "print an index, with Bowtie2's command line"))

    for command in index, inspect, merge, report, link:
        _add_group(command, Common)
    if argv[:1] in (["align"], ["bowtie2"]):
        given = _parse_align(align, argv[1:])
    else:
        given = vars(parser.parse_args(argv))
    given["read_groups"] = tuple(_read_groups(given.pop("read_group_parts", [])))
    return given


def gathered(kind: type[Group], given: dict[str, Any]) -> Group:
    """Makes one dataclass of options, such as `Input`, from those of the given values that are its fields."""
    names = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: given[name] for name in names if name in given})
