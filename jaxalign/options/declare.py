"""How an option is declared: as a field of a dataclass, which carries its flags, help and limits.

Each such dataclass is a section of --help, and its docstring is that section's heading.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jaxalign.errors import UsageError


@dataclass(frozen=True)
class Declaration:
    """A flag either takes a value, which `parse` reads, or is one of `switches`, which sets fields."""

    help: str
    flags: tuple[str, ...] = ()
    metavar: str = ""
    parse: Callable[..., Any] = str
    endings: tuple[str, ...] = ()  # FLAG-ENDING is a flag too, and passes its ending to `parse`
    within: tuple[int, int] | None = None
    choices: tuple[Any, ...] | None = None
    repeats: bool = False  # each use adds to the tuple
    switches: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)


THIS = ""  # in a switch, stands for the field that declares it


def _field(default: Any, declaration: Declaration) -> Any:
    return dataclasses.field(default=default, metadata={Declaration: declaration})


def value(default: Any, usage: str, help: str, parse: Callable[[str], Any] = str, **more: Any) -> Any:
    """Declares an option that takes a value. `usage` is its flags and the value's name: "-L --seed-len N"."""
    *flags, metavar = usage.split()
    return _field(default, Declaration(help, tuple(flags), metavar, parse, **more))


def number(default: int | None, flags: str, help: str, least: int = 0, most: int = 2**31 - 1) -> Any:
    """Declares an option that takes a whole number from `least` to `most`."""
    return value(default, f"{flags} N", help, int, within=(least, most))


def switch(default: bool, flags: str, help: str, undo: str = "") -> Any:
    """Declares a yes-or-no option. `flags` turn the default round, `undo` restores it, and the last wins."""
    turning = {flag: {THIS: not default} for flag in flags.split()}
    restoring = {flag: {THIS: default} for flag in undo.split()}
    return _field(default, Declaration(help, switches=turning | restoring))


def choice(default: Any, switches: Mapping[str, Any], help: str, usage: str = "") -> Any:
    """Declares an option that has one of a few values, each with a flag of its own.

    `switches` maps a flag to this field's value, or to a dict of the values of several fields."""
    settings = {
        flag: effect if isinstance(effect, dict) else {THIS: effect} for flag, effect in switches.items()
    }
    choices = tuple(dict.fromkeys([default, *(setting[THIS] for setting in settings.values())]))
    *flags, metavar = usage.split() or [""]
    return _field(default, Declaration(help, tuple(flags), metavar, choices=choices, switches=settings))


def declarations(group: type) -> Iterator[tuple[dataclasses.Field, Declaration]]:
    """Yields the fields of a dataclass that are options, each with its declaration."""
    for field in dataclasses.fields(group):
        if Declaration in field.metadata:
            yield field, field.metadata[Declaration]


def check_limits(options: Any) -> None:
    """Refuses a value that is outside its declared range or choices, from the command line or Python."""
    for field, declared in declarations(type(options)):
        given = getattr(options, field.name)
        name = declared.flags[0] if declared.flags else field.name
        if given is None:
            continue
        if declared.choices and given not in declared.choices:
            raise UsageError(f"{name} {given!r} is not one of {', '.join(map(str, declared.choices))}")
        if declared.within:
            least, most = declared.within
            for part in given if isinstance(given, tuple) else [given]:
                if not least <= part <= most:
                    raise UsageError(f"{name} {part} is out of range: give {least} to {most}")
