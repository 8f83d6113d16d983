"""Which sinks a run has, and the files that they may write."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from jaxalign.errors import UsageError
from jaxalign.io.files import atomic_output
from jaxalign.io.overwriting import Inputs
from jaxalign.metrics.evidence import Advisor
from jaxalign.options import Input, Output
from jaxalign.output.file import AlignmentFile
from jaxalign.output.header import check_read_groups
from jaxalign.output.read_groups import in_order_of_lanes, preserved_groups
from jaxalign.sink import Claim, Sink

if TYPE_CHECKING:
    from jaxalign.sorting.file import SortedFile


def claims(stack: ExitStack, inputs: Inputs) -> Claim:
    """Returns the function by which sinks open their files. It refuses an input's name, or one used twice.

    The outputs get their names when `stack` closes without an error.
    """
    claimed = set()

    def claim(path: Path) -> BinaryIO:
        inputs.refuse_overwriting(path)
        if (real := os.path.realpath(path)) in claimed and real != os.devnull:
            raise UsageError(f"{path}: two outputs have this name; give each its own")
        claimed.add(real)
        return stack.enter_context(atomic_output(path))

    return claim


def open_alignment_file(
    source: Input, output: Output, claim: Claim, stack: ExitStack, threads: int = 1
) -> "AlignmentFile | SortedFile":
    """Returns the sink that writes SAM, BAM or CRAM, in input order or sorted.

    `threads` inflate an unaligned BAM from a pipe, if that must be opened now for its read groups.
    """
    check_read_groups(output.read_groups, len(source.lanes))
    if output.sorts and source.shard:
        raise UsageError("--shard cannot go with --sort or --mark-duplicates; `jaxalign merge` does both")
    header_groups = output.read_groups or preserved_groups(source, threads, stack)
    output = replace(output, read_groups=in_order_of_lanes(output.read_groups, source))
    if not output.sorts:
        return AlignmentFile(output, header_groups, claim, stack)
    from jaxalign.sorting.file import SortedFile

    return SortedFile(output, header_groups, claim, stack)


def open_sinks(source: Input, output: Output, claim: Claim, stack: ExitStack, threads: int = 1) -> list[Sink]:
    """Returns all of a run's sinks. Each is imported only if it is wanted, since that takes a while."""
    if output.fragments and all(kind == "unpaired" for kind, _ in source.lanes):
        raise UsageError("--fragments needs pairs, and these reads are unpaired; --coverage takes either")
    alignment_file = open_alignment_file(source, output, claim, stack, threads)
    sinks: list[Sink] = [alignment_file]
    if output.un or output.al or output.un_conc or output.al_conc:
        from jaxalign.output.read_files import ReadFiles

        if output.sam == Path(os.devnull) and not (output.sorts or output.measures):
            sinks.clear()  # only the reads are wanted, so no records are made
        sinks.append(ReadFiles(output, claim, stack))
    if output.measures:
        from jaxalign.metrics.sink import MetricsFiles

        sinks.append(MetricsFiles(output, claim, alignment_file.header_groups))
    else:
        sinks.append(Advisor())
    return sinks
