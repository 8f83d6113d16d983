"""`jaxalign index`."""

from collections.abc import Callable
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.index.cache import index_fasta
from jaxalign.options import Common


def index(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    index_fasta(given["reference"], given["prefix"], gathered(Common, given).threads, notify)
