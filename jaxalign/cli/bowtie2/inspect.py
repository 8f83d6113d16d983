"""`bowtie2-inspect`: prints an index's FASTA, names or summary as Bowtie2 lays them out."""

from collections.abc import Callable, Iterator
from typing import Any

from jaxalign.errors import UsageError
from jaxalign.index.cache import index_inputs, open_index
from jaxalign.index.export import LINE_WIDTH, write_fasta
from jaxalign.index.layout import FORWARD, Index
from jaxalign.io.files import atomic_output
from jaxalign.io.overwriting import Inputs
from jaxalign.support.descriptors import STANDARD_STREAM
from jaxalign.support.limits import usable_cores

# Every index of Bowtie2 begins its summary so, and scripts skip the lines by their number.
FIXED_SUMMARY = "Flags\t1", "Reverse flags\t5", "2.0-compatible\t1"


def inspect(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    width = given.get("across", LINE_WIDTH)
    output = given.get("output", STANDARD_STREAM)
    if width < 0:
        raise UsageError(f"--across {width} is out of range: give 0 or more")
    Inputs(index_inputs(given["index"])).refuse_overwriting(output)
    index = open_index(given["index"], usable_cores(), notify)
    with atomic_output(output) as stream:
        if "names" in given or "summary" in given:
            for line in index.names if "names" in given else _summary(index):
                stream.write(f"{line}\n".encode())
        else:
            longest = int(index.lengths.max())
            write_fasta(index, stream, min(width or longest, longest))


def _summary(index: Index) -> Iterator[str]:
    yield from FIXED_SUMMARY
    yield f"SA-Sample\t1 in {index.sample_rates[FORWARD]}"
    yield f"FTab-Chars\t{index.jump_length}"
    for number, (name, length) in enumerate(zip(index.names, index.lengths.tolist(), strict=True), 1):
        yield f"Sequence-{number}\t{name}\t{length}"
