"""How an option is declared: as a field of a dataclass, which carries its flags, help and limits."""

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
    """`usage` is the flags and then the value's name, as in "-L --seed-len N"."""
    *flags, metavar = usage.split()
    return _field(default, Declaration(help, tuple(flags), metavar, parse, **more))


def number(default: int | None, flags: str, help: str, least: int = 0, most: int = 2**31 - 1) -> Any:
    return value(default, f"{flags} N", help, int, within=(least, most))


def switch(default: bool, flags: str, help: str, undo: str = "") -> Any:
    """`flags` turn the default round, and `undo` restores it. The last one given wins."""
    switches = {flag: {THIS: not default} for flag in flags.split()}
    return _field(default, Declaration(help, switches=switches | {f: {THIS: default} for f in undo.split()}))


def choice(default: Any, switches: Mapping[str, Any], help: str, usage: str = "") -> Any:
    """Each switch gives the field's value, or a dict of the values of several fields."""
    settings = {flag: to if isinstance(to, dict) else {THIS: to} for flag, to in switches.items()}
    choices = tuple(dict.fromkeys([default, *(to[THIS] for to in settings.values())]))
    *flags, metavar = usage.split() or [""]
    return _field(default, Declaration(help, tuple(flags), metavar, choices=choices, switches=settings))


def declarations(group: type) -> Iterator[tuple[dataclasses.Field, Declaration]]:
    for field in dataclasses.fields(group):
        if Declaration in field.metadata:
            yield field, field.metadata[Declaration]


def check_limits(options: Any) -> None:
    """The same checks serve the command line and Python."""
    for field, declared in declarations(type(options)):
        given, name = getattr(options, field.name), (*declared.flags, field.name)[0]
        if given is None:
            continue
        if declared.choices and given not in declared.choices:
            raise UsageError(f"{name} {given!r} is not one of {', '.join(map(str, declared.choices))}")
        if declared.within:
            least, most = declared.within
            for part in given if isinstance(given, tuple) else [given]:
                if not least <= part <= most:
                    raise UsageError(f"{name} {part} is out of range: give {least} to {most}")
