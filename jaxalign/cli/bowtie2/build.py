"""`bowtie2-build`: writes our index, and small files under the names that pipelines look for."""

from collections.abc import Callable
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.errors import UsageError
from jaxalign.index import placeholders
from jaxalign.index.build import index_to_write
from jaxalign.index.fasta import read_fastas
from jaxalign.index.reference import Reference
from jaxalign.index.store import index_path, write_index
from jaxalign.io.files import atomic_output
from jaxalign.options import Common


def build(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    references, prefix = given["references"], given["prefix"]
    if "cutoff" in given:
        raise UsageError("--cutoff is not supported: cut the FASTA file first")
    if "" in references:
        raise UsageError("the list of references has an empty entry; remove the stray comma")
    threads = gathered(Common, given).threads
    ending = ".bt2l" if "large_index" in given else ".bt2"
    placeholders.refuse_real_index(prefix)
    with atomic_output(index_path(prefix)) as stream:
        if "literal" in given:
            reference = Reference.from_sequences(
                {str(n): bases for n, bases in enumerate(references)}, notify
            )
        else:
            reference = read_fastas(references, notify, prefix.parent)
        write_index(
            index_to_write(reference, threads), stream, threads, placeholders.as_source(prefix, ending)
        )
    # Last, since pipelines take them to mean that the index is complete.
    placeholders.write_placeholders(prefix, ending)
    notify(f"Wrote jaxalign's index {index_path(prefix)}; the {ending} files beside it are placeholders")
