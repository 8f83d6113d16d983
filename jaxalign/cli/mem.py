"""`jaxalign mem`, which is `jaxalign align --split` once `bwa_arguments` has translated its options."""

import logging
from collections.abc import Callable
from typing import Any

from jaxalign.cli.align import align


def mem(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    for name in given.get("ignored_files", []):
        logging.getLogger("jaxalign").warning(f"warning: as with BWA, -p leaves {name} unread")
    align(given, command_line, notify)
