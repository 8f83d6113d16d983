"""Turns the command line of `bwa mem` into the options of `jaxalign align --split`."""

import getopt
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxalign.cli.arguments import flags_of, parse_arguments
from jaxalign.errors import UsageError
from jaxalign.options import LengthFunction, Options, Running
from jaxalign.options.declare import declarations
from jaxalign.options.search import SPLIT, SPLIT_SEED_LENGTH
from jaxalign.options.trimming import Trimming

HELP = r"""usage: jaxalign mem [options] REFERENCE READS [MATES]

Align as `jaxalign align --split` does, with the command line of `bwa mem`, and write SAM.
REFERENCE is a FASTA file or an index's prefix (ours, BWA's or Bowtie2's).
Reads are FASTQ or FASTA, plain or compressed, with - for standard input.

reads and output:
  -p            READS holds pairs: neighbours with the same name. Other reads are single
  -C            append each read's comment as tags
  -o FILE       write SAM to this file [standard output]
  -R LINE       the read group, as in '@RG\tID:lane1\tSM:sample'
  -H LINE|FILE  add a line that starts with @, or such lines of a file, to the header
  -Y            keep the whole read in a supplementary record
  -M            flag a read's further parts 0x100, not 0x800
  --trim-adapters and --adapter are as in `jaxalign align`

search:
  -k N          the length of a seed [19]
  -j            treat ALT contigs as any other sequence
  -5            make primary the part nearest the 5' end
  -S            do not look for a mate beside the other
  -P            place each mate on its own, and call no pair proper
  -I MEAN[,SD[,MAX[,MIN]]]
                the fragments' lengths [learnt; SD is MEAN / 10, and the limits are 4 SD from MEAN]

scores (-A multiplies those that are not given):
  -A N          a match [1]
  -B N          a mismatch [4]
  -O N[,N]      opening a deletion, and an insertion [6]
  -E N[,N]      each base of a deletion, and of an insertion [1]
  -L N          clipping an end [5]
  -U N          leaving a pair unpaired [17]
  -T N          the least score that is reported [30]

running:
  -t N          host threads [the cores that the job may use]
  -v N          with 1 or less, print nothing but errors [3]
  -K N          has no effect, since records never depend on batches or threads
  --device, --kernels, --batch-size, --time, --debug-read and --debug are as in `jaxalign align`
"""

# Each of these sets a field of the options to a value.
SWITCHES = {
    "-C": ("append_comment", True),
    "-Y": ("soft_clip_supplementary", True),
    "-M": ("supplementary_as_secondary", True),
    "-j": ("alt_aware", False),
    "-5": ("five_prime_primary", True),
    "-S": ("rescue", False),
    "-P": ("pairing", False),
    "-p": ("pair_by_name", True),
}
WITH_VALUE = "oRHkIABOELUTtvK"
# BWA takes FASTA or FASTQ, copies any qualities, and drops a final /1 from a single read's name too.
AS_BWA_READS = {"format": "fastq-or-fasta", "qualities": "phred33", "drop_mate_suffix": True}
PROPER_DEVIATIONS = 4

Typed = dict[str, str]  # the last value of each flag


def parse_bwa_arguments(argv: list[str]) -> dict[str, Any]:
    """Returns what `parse_arguments` does, for the words that follow `jaxalign mem`."""
    flags, files = _flags_and_files(argv)
    typed = dict(flags)
    if "--help" in typed:
        print(HELP, end="")
        raise SystemExit(0)
    long_options = [f"{flag}={text}" if text else flag for flag, text in flags if flag.startswith("--")]
    given = parse_arguments(["align", "-x", "-", "--split", *long_options])
    if len(files) not in (2, 3):
        raise UsageError("give a reference, and one or two files of reads (see `jaxalign mem --help`)")
    given |= {"command": "mem", "index": Path(files[0])} | AS_BWA_READS
    given |= dict(SWITCHES[flag] for flag in typed if flag in SWITCHES)
    return (
        given
        | _reads(files[1:], typed)
        | _scores(typed)
        | _fragments(typed)
        | _running(typed)
        | _output(flags)
    )


def _flags_and_files(argv: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Parts the words by C's rules, as BWA does: flags may be bundled, and may follow the files."""
    letters = "".join(flag[1] for flag in SWITCHES) + "".join(f"{letter}:" for letter in WITH_VALUE)
    long_names = ["help", "version"]
    for _, declared in *declarations(Running), *declarations(Trimming):
        valued, switches = flags_of(declared)
        long_names += [f"{flag[2:]}=" for flag in valued if flag.startswith("--")]
        long_names += [flag[2:] for flag in switches if flag.startswith("--")]
    try:
        return getopt.gnu_getopt(argv, letters, long_names)
    except getopt.GetoptError as error:
        problem = error.msg.replace("not recognized", "is not supported")
        raise UsageError(f"{problem} (see `jaxalign mem --help`)") from None


@contextmanager
def _blaming(flag: str, text: str = "") -> Iterator[None]:
    """Begins a refusal with the option as it was typed."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{flag} {text}".rstrip() + f": {error}") from None


def _numbers(typed: Typed, flag: str, most: int = 1, kind: type = int) -> list:
    """Returns the numbers between the commas of a flag's value, or none if it was not given."""
    if flag not in typed:
        return []
    try:
        numbers = [kind(part) for part in typed[flag].split(",")]
        if len(numbers) <= most and all(map(math.isfinite, numbers)):
            return numbers
    except (ValueError, OverflowError):
        pass
    wanted = "a whole number" if most == 1 else f"up to {most} numbers between commas"
    raise UsageError(f"{flag} {typed[flag]}: give {wanted}")


def _checked(typed: Typed, flags: str, **fields: Any) -> dict[str, Any]:
    """Returns these fields of `Options`. If they are not allowed, it blames the flags that they came from."""
    with _blaming(" ".join(f"{flag} {typed[flag]}" for flag in flags.split() if flag in typed)):
        try:
            Options(split=True, **fields)
        except UsageError as error:
            raise UsageError(f"in the terms of `jaxalign align`, {error}") from None
    return fields


def _reads(files: list[str], typed: Typed) -> dict[str, Any]:
    if "-p" in typed:
        return {"interleaved": (files[0],), "ignored_files": files[1:]}
    if len(files) == 2:
        return {"first": (files[0],), "second": (files[1],)}
    return {"unpaired": (files[0],)}


def _scores(typed: Typed) -> dict[str, Any]:
    (match,) = _numbers(typed, "-A") or [SPLIT.match_bonus]
    (seed_length,) = _numbers(typed, "-k") or [SPLIT_SEED_LENGTH]

    def pair(flag: str, default: int) -> tuple[int, int]:
        numbers = _numbers(typed, flag, most=2) or [match * default]
        return numbers[0], numbers[-1]

    def single(flag: str, default: int) -> int:
        (number,) = _numbers(typed, flag) or [match * default]
        return number

    mismatch = single("-B", SPLIT.mismatch[0])
    deletion, insertion = zip(pair("-O", SPLIT.deletion[0]), pair("-E", SPLIT.deletion[1]), strict=True)
    clip_start, clip_end = pair("-L", Options.clip_penalty)
    if clip_start != clip_end:
        raise UsageError(f"-L {typed['-L']}: the two ends cannot have different penalties; give one")
    least = single("-T", int(SPLIT.min_score.constant))
    if least <= 0:  # Hi-C's recipes have -T 0, under which BWA still finds nothing shorter than a seed
        least = match * seed_length
    return {
        **_checked(typed, "-A", match_bonus=match),
        **_checked(typed, "-k", seed_length=seed_length),
        **_checked(typed, "-B", mismatch=(mismatch, mismatch)),
        **_checked(typed, "-O -E", deletion=deletion, insertion=insertion),
        **_checked(typed, "-L", clip_penalty=clip_start),
        **_checked(typed, "-U", unpaired_penalty=single("-U", Options.unpaired_penalty)),
        **_checked(typed, "-T", min_score=LengthFunction("C", least)),
    }


def _fragments(typed: Typed) -> dict[str, Any]:
    if "-I" not in typed:
        return {}
    mean, *rest = _numbers(typed, "-I", most=4, kind=float)
    deviation = rest[0] if rest else mean / 10
    longest = rest[1] if len(rest) > 1 else mean + (PROPER_DEVIATIONS * deviation)
    shortest = rest[2] if len(rest) > 2 else max(mean - (PROPER_DEVIATIONS * deviation), 1)
    lengths = round(mean), round(deviation) or 1  # to --fragment-lengths, 0 would mean the default
    return _checked(
        typed, "-I", fragment_lengths=lengths, max_fragment=round(longest), min_fragment=round(shortest)
    )


def _running(typed: Typed) -> dict[str, Any]:
    _numbers(typed, "-K")  # it is only checked
    fields: dict[str, Any] = {}
    if threads := _numbers(typed, "-t"):
        fields["threads"] = max(threads[0], 1)
    if verbosity := _numbers(typed, "-v"):
        fields["quiet"] = verbosity[0] <= 1
    return fields


def _output(flags: list[tuple[str, str]]) -> dict[str, Any]:
    from jaxalign.cli.bwa_header import header_lines, read_group  # slow to import; --help has no use for it

    fields: dict[str, Any] = {}
    for flag, text in flags:
        with _blaming(flag):
            if flag == "-o":
                fields["sam"] = Path(text)
            elif flag == "-R":
                fields["read_groups"] = (read_group(text),)
            elif flag == "-H":
                fields.setdefault("header_lines", []).extend(header_lines(text))
                if not text.startswith("@"):
                    fields.setdefault("header_files", []).append(Path(text))
    return fields
