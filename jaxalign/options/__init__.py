"""Everything that a user may set. The command line, its help and docs/options.md are made from this."""

from jaxalign.options.input import Input
from jaxalign.options.output import Output, ReadFile, ReadGroup
from jaxalign.options.running import Common, Running
from jaxalign.options.search import LONGEST_FRAGMENT, LONGEST_READ, Options
from jaxalign.options.values import LengthFunction

__all__ = [
    "LONGEST_FRAGMENT",
    "LONGEST_READ",
    "Common",
    "Input",
    "LengthFunction",
    "Options",
    "Output",
    "ReadFile",
    "ReadGroup",
    "Running",
]
