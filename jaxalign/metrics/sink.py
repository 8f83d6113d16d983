"""--metrics, --report and --multiqc."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.metrics.counts import Counts, count_batch
from jaxalign.metrics.document import describe, describe_trimming
from jaxalign.metrics.evidence import Advisor
from jaxalign.metrics.files import claim_files
from jaxalign.metrics.whole_sample import sample_name
from jaxalign.options import Output, ReadGroup
from jaxalign.output.summary import Summary
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run
from jaxalign.trimming.counts import TRIM_COUNTS, count_trimming


class MetricsFiles:
    """The sink of --metrics and --report. It runs the Advisor itself, since the files hold the advice."""

    takes_both_kinds = False

    def __init__(self, output: Output, claim: Claim, header_groups: Sequence[ReadGroup] = ()) -> None:
        self._began = time.perf_counter()
        self._write = claim_files(output, claim)
        self._sample_name = partial(sample_name, header_groups, output)
        self._advisor = Advisor()

    def begin(self, run: Run) -> None:
        self._advisor.begin(run)
        self._run = run
        self._summary = Summary()
        self._counts = Counts.none(0)
        self._trimming = np.zeros(1, TRIM_COUNTS)
        self._on_sequences = np.zeros(len(run.index.names), np.int64)

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        add_evidence = self._advisor.take(batch, alignments)
        summary = Summary.of(alignments.records, alignments.extras)
        # Discordant pairs past the limit show whether it cuts the library short.
        longest_span = 2 * self._run.fragment_limits[batch.lane].longest if batch.paired else 0
        counts, on_sequences = count_batch(batch, alignments, longest_span)
        trimming = count_trimming(batch, alignments) if self._run.options.trim_adapters else None

        def add() -> None:
            add_evidence()
            self._summary += summary
            self._counts.add(counts)
            if trimming is not None:
                self._trimming.view(np.int64)[:] += trimming.view(np.int64)
            self._on_sequences[on_sequences.keys] += on_sequences.counts

        return add

    def finish(self) -> None:
        evidence, advice = self._advisor.conclude()
        seconds = time.perf_counter() - self._began
        document = describe(self._run, self._summary, self._counts, self._on_sequences, seconds)
        document["sample"] = self._sample_name(bool(self._run.source.shard))
        document["trimming"] = describe_trimming(self._trimming)
        self._write(document | {"evidence": evidence, "advice": advice})
