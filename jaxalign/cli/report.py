"""`jaxalign report`: adds up the metrics of a sample's shards."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from jaxalign.cli.outputs import claims
from jaxalign.errors import DataError
from jaxalign.metrics.document import add_documents, missing_shards, options_of, read_document
from jaxalign.metrics.files import claim_files
from jaxalign.output.summary import Summary


def report(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    first, *others = given["parts"]
    with ExitStack() as stack:
        write = claim_files(given.get("metrics"), given.get("report"), claims(stack, given["parts"]))
        total = read_document(first)
        for path in others:
            try:
                total = add_documents(total, read_document(path))
            except ValueError as error:
                raise DataError(
                    f"{path}: it cannot be added to the files before it, as {error}; "
                    "give each shard of one sample once"
                ) from error
        if missing := missing_shards(total):
            notify(f"Warning: the total lacks the shards {', '.join(missing)}")
        notify(Summary.from_keys(total["summary"]).text(options_of(total)).rstrip("\n"))
        if total["advice"]:
            notify(total["advice"])
        write(total)
