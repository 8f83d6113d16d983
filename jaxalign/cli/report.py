"""`jaxalign report`: adds up the metrics of a sample's shards."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.outputs import claims
from jaxalign.errors import DataError, UsageError
from jaxalign.io.overwriting import Inputs
from jaxalign.metrics.document import Document, add_documents, missing_shards, options_of, read_document
from jaxalign.metrics.files import claim_files
from jaxalign.metrics.whole_sample import MERGE_FORMAT, with_merge
from jaxalign.options import Output
from jaxalign.output.summary import Summary


def _total(paths: Sequence[Path]) -> Document:
    total = None
    merges = []
    try:
        for path in paths:
            document = read_document(path)
            if document["format"] == MERGE_FORMAT:
                merges.append((path, document))
            else:
                total = add_documents(total, document) if total else document
        if not total or len(merges) > 1:
            raise UsageError("give the metrics of each shard, and with them those of at most one merge")
        for path, document in merges:  # noqa: B007 (an error names it)
            total = with_merge(total, document)
    except ValueError as error:
        raise DataError(
            f"{path}: it cannot be added to the other files, as {error}; give each shard of one sample once"
        ) from error
    return total


def report(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    with ExitStack() as stack:
        write = claim_files(gathered(Output, given), claims(stack, Inputs(given["parts"])))
        total = _total(given["parts"])
        if missing := missing_shards(total):
            notify(f"Warning: the total lacks the shards {', '.join(missing)}")
        notify(Summary.from_keys(total["summary"]).text(options_of(total)).rstrip("\n"))
        if total["advice"]:
            notify(total["advice"])
        write(total)
