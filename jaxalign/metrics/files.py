"""The two files that a document of metrics is written to."""

from collections.abc import Callable
from pathlib import Path

from jaxalign.metrics.document import Document, as_json
from jaxalign.metrics.page import as_html
from jaxalign.sink import Claim


def claim_files(metrics: Path | None, report: Path | None, claim: Claim) -> Callable[[Document], None]:
    """Opens the JSON and HTML files that are wanted, and returns a function that fills them."""
    streams = [(claim(path), form) for path, form in ((metrics, as_json), (report, as_html)) if path]

    def write(document: Document) -> None:
        for stream, form in streams:
            stream.write(form(document).encode(errors="backslashreplace"))  # a file's name may not be UTF-8

    return write
