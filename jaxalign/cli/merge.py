"""`jaxalign merge`: sorts the shards of one run into the file that the whole run would have written."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.outputs import claims
from jaxalign.index.cache import index_inputs, open_index
from jaxalign.io.overwriting import Inputs
from jaxalign.metrics.files import claim_files
from jaxalign.metrics.whole_sample import describe_merge, sample_name
from jaxalign.options import Common, Output
from jaxalign.shards.interleave import ShardRecords, interleave, rounds
from jaxalign.shards.opening import open_shards
from jaxalign.sink import SortedFigures
from jaxalign.sorting.sorter import Sorter
from jaxalign.support.ordered import in_order
from jaxalign.support.timing import Clock


def merge(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    output = gathered(Output, given | {"sort": True})
    threads = gathered(Common, given).threads
    with ExitStack() as stack:
        claim = claims(stack, Inputs([*index_inputs(given["index"]), *given["shards"]]))
        sorter = Sorter(output, claim, stack)
        write_metrics = claim_files(output, claim)
        index = open_index(given["index"], threads, notify)
        shards = open_shards(given["shards"], index, threads, stack)
        first = shards[0]
        comments = [*first.comments, f"The first of {len(shards)} shards was aligned by {first.command}"]
        sorter.begin(
            index,
            first.read_groups,
            command_line,
            comments,
            threads,
            Clock(),
            umis=first.label.umis,
        )

        def take(taken: list[ShardRecords]) -> Callable[[], None]:
            records, count = interleave(taken, sorter.arena, first.label.unaligned == "kept")
            return sorter.take([records], count)

        for add in in_order(take, rounds(shards, len(index.names), threads), threads):
            add()
        figures = SortedFigures()
        sorter.finish(figures)
        write_metrics(describe_merge(sample_name(first.read_groups, output), index, figures))
