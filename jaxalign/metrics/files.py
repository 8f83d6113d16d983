"""The files that a document of metrics is written to."""

from collections.abc import Callable
from functools import partial

from jaxalign.metrics.document import Document, as_json
from jaxalign.metrics.multiqc import section_json
from jaxalign.metrics.page import as_html
from jaxalign.options import Output
from jaxalign.options.output import multiqc_files
from jaxalign.sink import Claim


def claim_files(output: Output, claim: Claim) -> Callable[[Document], None]:
    """Opens the JSON, HTML and MultiQC files that are wanted, and returns a function that fills them."""
    forms: list = [(output.metrics, as_json), (output.report, as_html)]
    if output.multiqc:
        forms += [
            (path, partial(section_json, section, output.multiqc.name))
            for section, path in multiqc_files(output.multiqc).items()
        ]
    streams = [(claim(path), form) for path, form in forms if path]

    def write(document: Document) -> None:
        for stream, form in streams:
            stream.write(form(document).encode(errors="backslashreplace"))  # a file's name may not be UTF-8

    return write
