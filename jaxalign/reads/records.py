"""Tables of where records lie in a text, and what a format must provide to make and read them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import Self

import numpy as np

from jaxalign.bam.fields import put_bytes
from jaxalign.errors import DataError
from jaxalign.io.files import input_name, open_input
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, prefetch_ahead
from jaxalign.native.vectors import SPAN
from jaxalign.options import LONGEST_READ
from jaxalign.reads.scanning import BLANKS

LONGEST_RECORD = 1 << 16
# The sample by which a whole file is judged ends within its first load, whatever the batch size.
SAMPLED_RECORDS = 8192
SAMPLED_BYTES = 1 << 22

# The columns of a table of FASTQ records: where each line starts, and where the last one has ended.
# In another format, HEADER and END bound the record and its layout has the use of the rest.
HEADER, BASES, SEPARATOR, QUALITIES, END = range(5)

# What stopped a search for records. Layouts number faults of their own from OWN_FAULTS.
NO_FAULT, NO_HEADER, TOO_LONG, OWN_FAULTS = range(4)

_OPENINGS = {
    b">": "this looks like FASTA; give -f for reads in FASTA, and the reference with -x",
    b"@": "this looks like FASTQ; give it with -U, or -1 and -2, and no option for another format",
    b"BAM\1": "this looks like BAM; give it with -b",
}


class ReadLayout(ABC):
    """A layout is a format of read files. It finds the records in a text, and rewrites them as FASTQ.

    `find` runs on the thread that reads a file, and `as_fastq` on the workers.
    """

    description: str  # of a valid file, for remedies
    has_qualities = True  # as text, in the encoding that the user names
    ending = b"\n"  # is added to every file, since its last line may lack a newline
    mates_share_record = False

    def name(self, given: str) -> str:
        """Returns what messages call the file."""
        return input_name(Path(given))

    def open(self, given: str, threads: int) -> AbstractContextManager[BufferedIOBase]:
        return open_input(given, threads)

    def for_content(self, stream: BufferedIOBase) -> "ReadLayout":
        """Returns the layout of a file that has just been opened, and leaves its content unread."""
        return self

    @abstractmethod
    def find(
        self, text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray
    ) -> tuple[int, int, int]:
        """Fills a row of `lines` for each whole record in text[start:end].

        `ended` says that the file has no more. Returns the number of records, the start of what is left, and
        the fault that stopped the search, if any.
        """

    @abstractmethod
    def as_fastq(self, records: "Records") -> "Records":
        """Returns the same reads as four lines each, to be checked as FASTQ is."""

    def paired(self, records: "Records") -> np.ndarray:
        """Returns, for each record, whether it says that it belongs to a pair."""
        return np.zeros(len(records), bool)

    def qualities(self, records: "Records") -> np.ndarray:
        """Returns the qualities of each record's first read, with white space between them."""
        reads = self.as_fastq(records)
        return joined(reads.text, reads.lines[:, QUALITIES:])

    def copied(self, records: "Records") -> np.ndarray:
        """Returns the text that --un, --al and their paired forms write for these records."""
        return joined(records.text, records.lines[:, [HEADER, END]])

    def label(self, record: bytes) -> bytes:
        """Returns the part of a record that a message quotes to identify it."""
        return b"".join(record.splitlines()[:1]).rstrip(BLANKS)

    def problem(self, fault: int, text: bytes) -> str:
        """Words why `text` does not begin with a record. With NO_FAULT, the file ends where `text` does."""
        if fault == TOO_LONG:
            limits = f"{self.description} and reads of at most {LONGEST_READ:,} bases"
            return f"it runs past {LONGEST_RECORD:,} bytes; give {limits}"
        if fault == NO_FAULT:
            return "the file ends inside the record; copy or download the file again"
        likely = (hint for opening, hint in _OPENINGS.items() if text.startswith(opening))
        return next(likely, f"it does not start as a record should; give {self.description}")

    def refusal(self, source: str, record: int, text: bytes, problem: str) -> DataError:
        """Makes the error about the record with that 0-based number, which begins with `text`."""
        return DataError(f"{source}: record {record + 1:,} ({quoted(self.label(text))}): {problem}")


@dataclass(frozen=True)
class Records:
    """Holds some records of one file, unparsed, as a text and a table of where they lie in it.

    They follow each other in the file from number `first` on, counting from 0, unless they were picked out.
    """

    layout: ReadLayout
    source: str
    first: int
    text: np.ndarray  # uint8, with SPAN spare bytes at the end
    lines: np.ndarray  # int32[records, 5]
    offsets: np.ndarray | None = None  # from `first`, of those that were picked out
    mate: int = 0  # 1 or 2 where a file holds both mates

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, part: slice | np.ndarray) -> Self:
        """Returns the records of a slice without a step, or those with these places."""
        lines = self.lines[part] if isinstance(part, slice) else self.lines.take(part, axis=0)
        if self.offsets is not None:
            return replace(self, offsets=self.offsets[part], lines=lines)
        if isinstance(part, slice):
            return replace(self, first=self.first + part.indices(len(self))[0], lines=lines)
        return replace(self, offsets=part, lines=lines)

    def preceded_by(self, record: "Records") -> Self:
        """Returns a whole load with one more record at its start, which is copied to the room before it."""
        content = record.whole(0)
        end = int(self.lines[0, HEADER])
        self.text.data[end - len(content) : end] = content
        lines = np.concatenate([record.lines, self.lines])
        self.layout.find(self.text, end - len(content), end, True, lines[:1])
        return replace(self, first=record.first, lines=lines)

    def sample(self) -> Self:
        """Returns the leading records, by which a whole file is judged."""
        ends = self.lines[:SAMPLED_RECORDS, END] - self.lines[0, HEADER]
        return self[: np.count_nonzero(ends <= SAMPLED_BYTES)]

    def line(self, record: int, column: int) -> bytes:
        start, end = self.lines[record, column : column + 2]
        return self.text[start:end].tobytes().rstrip(BLANKS)

    def whole(self, record: int) -> bytes:
        return self.text[self.lines[record, HEADER] : self.lines[record, END]].tobytes()

    def refusal(self, record: int, problem: str) -> DataError:
        number = self.first + (record if self.offsets is None else int(self.offsets[record]))
        return self.layout.refusal(self.source, number, self.whole(record), problem)


def quoted(text: bytes, longest: int = 60) -> str:
    """Returns bytes from a file as a message shows them: in quotes, escaped, and cut short."""
    return repr(text[:longest])[1:] + ("..." if len(text) > longest else "")


def copied_together(mates: Sequence[Records], room: int) -> tuple[Records, ...]:
    """Copies the mates' FASTQ records into one new text, which begins with `room` free bytes."""
    spans = [(int(records.lines[0, HEADER]), int(records.lines[-1, END])) for records in mates]
    text = np.empty(room + sum(end - start for start, end in spans) + SPAN, np.uint8)
    copies = []
    position = room
    for records, (start, end) in zip(mates, spans, strict=True):
        text[position : position + end - start] = records.text[start:end]
        copies.append(replace(records, text=text, lines=records.lines - start + position))
        position += end - start
    return tuple(copies)


def joined(text: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Returns the parts of `text` between each start and end in `spans`, one after the other."""
    spans = np.ascontiguousarray(spans).reshape(-1, 2)
    out = np.empty(np.diff(spans).sum() + SPAN, np.uint8)
    return out[: _join(text, spans, out)]


@native
def _join(text: np.ndarray, spans: np.ndarray, out: np.ndarray) -> int:
    text, out = borrowed(text), borrowed(out)
    at = 0
    for span in range(len(spans)):
        prefetch_ahead(text, spans[span, 0], spans[span, 1])
        at = put_bytes(out, at, text, spans[span, 0], spans[span, 1] - spans[span, 0])
    return at
