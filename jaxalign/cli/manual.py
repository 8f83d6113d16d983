"""Writes docs/options.md from the declarations: `python -m jaxalign.cli.manual > docs/options.md`."""

from collections.abc import Iterator

from jaxalign.cli.arguments import ALIGN_GROUPS, INDEX_HELP, READ_GROUP_HELP, SHEET_HELP, flags_of, help_of
from jaxalign.options import Output
from jaxalign.options.declare import declarations
from jaxalign.options.foreign import ACCEPTED, REFUSED, SHORTHANDS
from jaxalign.options.search import PRESETS

INTRODUCTION = f"""\
# Options

These are the options of `jaxalign align`, and of `jaxalign-bowtie2`, which is the same command as one
executable. Defaults are in brackets, and a long option may be shortened while it stays unambiguous.
[modes.md](modes.md) says how the modes behave and where they differ from Bowtie2's.

`-x INDEX` is {INDEX_HELP}.

[`--sample-sheet FILE`](samples.md) is {SHEET_HELP}.

A FUNC is `T,A,B`, for A + B g(read length), truncated toward zero. T says whether g is 0 (`C`), the length
(`L`), its square root (`S`) or its natural logarithm (`G`).
"""


def _code(words: list[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(heading: str, *rows: tuple[object, ...]) -> Iterator[str]:
    yield f"## {heading[0].upper()}{heading[1:]}\n"
    for cells in rows[0], ["---"] * len(rows[0]), *rows[1:]:
        yield "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _options(group: type) -> Iterator[tuple[str, str, str]]:
    for field, declared in declarations(group):
        valued, switches = flags_of(declared)
        flags = [*valued[:-1], *(f"{flag} {declared.metavar}" for flag in valued[-1:]), *switches]
        yield _code(flags), help_of(field, declared), _code([field.name])
    if group is Output:
        for flag, (metavar, help) in READ_GROUP_HELP.items():
            yield _code([f"{flag} {metavar}"]), help, "`read_groups`"


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for group in ALIGN_GROUPS:
        yield from _table(str(group.__doc__), ("Option", "Meaning", "Field"), *_options(group))
    presets = [
        (f"`--{name}{ending}`", *preset)
        for name, both in PRESETS.items()
        for ending, preset in zip(("", "-local"), both, strict=True)
    ]
    yield from _table("Presets", ("Preset", "-D", "-R", "-L", "-i"), *presets)
    shorthands = [(f"`{flag}`", f"`{meaning}`") for flag, meaning in SHORTHANDS.items()]
    multiseed = "`--multiseed N,L,FUNC`", "`-N N -L L -i FUNC`"
    yield from _table("Shorthands", ("Option", "Stands for"), multiseed, *shorthands)
    remedies = {remedy: [flag for flag in REFUSED if REFUSED[flag] == remedy] for remedy in REFUSED.values()}
    yield from _table(
        "Refused", ("Option", "Instead"), *((_code(flags), text) for text, flags in remedies.items())
    )
    yield "## Accepted, with nothing to do\n"
    yield f"{_code(list(ACCEPTED))}.\n\n`--non-deterministic` draws a random `--seed`."


if __name__ == "__main__":
    print(*lines(), sep="\n")
