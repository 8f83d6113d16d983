"""Header lines that a user gives with `jaxalign mem -H`: their checks, and how they join ours."""

import re
from collections.abc import Sequence

from jaxalign.errors import UsageError

# For each kind of line but @CO, the tags that SAM requires. The first tells the lines of a kind apart.
REQUIRED_TAGS = {"@HD": ("VN",), "@SQ": ("SN", "LN"), "@RG": ("ID",), "@PG": ("ID",)}
KINDS = *REQUIRED_TAGS, "@CO"
FIELD = re.compile("[A-Za-z][A-Za-z0-9]:.+")


class GivenLine(str):
    """A whole line of the header. Among a run's comments, it is written as it is and not after @CO."""

    __slots__ = ()


def checked_line(line: str) -> GivenLine:
    """Refuses a line that SAM does not allow in a header, or that would be untrue of records as they come."""
    kind, *fields = line.split("\t")
    if kind not in KINDS or not fields:
        raise _refusal(line, f"must begin with one of {', '.join(KINDS)}, and then \\t")
    if not all(field.isprintable() for field in fields):
        raise _refusal(line, "holds an unprintable character")
    if kind == "@CO":
        return GivenLine(line)
    tags = tags_of(line)
    if not all(map(FIELD.fullmatch, fields)) or len(tags) != len(fields):
        raise _refusal(line, "must have fields such as ID:value, with no tag twice")
    if missing := [tag for tag in REQUIRED_TAGS[kind] if tag not in tags]:
        raise _refusal(line, f"lacks {missing[0]}")
    if kind == "@HD" and tags.get("SO") == "coordinate":
        raise _refusal(line, "says that the records are sorted, but they come in the reads' order")
    return GivenLine(line)


def tags_of(line: str) -> dict[str, str]:
    return {field[:2]: field[3:] for field in line.split("\t")[1:]}


def with_given_lines(ours: Sequence[str], given: Sequence[str]) -> list[str]:
    """Returns our lines and the given ones as one header, in which nothing is declared twice."""
    own = {_identity(line): line for line in ours}
    theirs: dict[tuple[str, str], str] = {}
    for line in given:
        if theirs.setdefault(_identity(line), line) != line:
            raise _refusal(line, "contradicts an earlier one; give one of them")
    joined = own | theirs
    for (kind, name), line in theirs.items():
        own_line = own.get((kind, name))
        if kind == "@SQ" and not own_line:
            raise _refusal(line, "names a sequence that the reference lacks")
        if own_line and kind in ("@SQ", "@RG"):
            joined[kind, name] = _completed(line, own_line)
        if own_line and kind == "@PG":  # the line of an earlier run keeps its ID, and this run takes another
            while (kind, name) in joined:
                name += ".1"
            joined[kind, name] = "\t".join([kind, f"ID:{name}", *own_line.split("\t")[2:]])
    return sorted(joined.values(), key=lambda line: KINDS.index(line[:3]))


def _identity(line: str) -> tuple[str, str]:
    """Returns a line's kind, and what no other line of that kind may share with it."""
    kind = line[:3]
    if kind == "@HD":
        return kind, ""
    return kind, line if kind == "@CO" else tags_of(line)[REQUIRED_TAGS[kind][0]]


def _completed(line: str, own_line: str) -> str:
    """Adds to a given line the fields that only ours has. Those that both have must agree."""
    tags = tags_of(line)
    for tag, value in tags_of(own_line).items():
        if tag not in tags:
            line += f"\t{tag}:{value}"
        elif (tags[tag].lower() if tag == "M5" else tags[tag]) != value:
            raise _refusal(line, f"contradicts this run's {tag}:{value}")
    return line


def _refusal(line: str, problem: str) -> UsageError:
    return UsageError(f"the header line {line[:200]!r} {problem}")
