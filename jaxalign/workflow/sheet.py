"""Reads the sample sheet, however a spreadsheet saved it."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jaxalign.errors import DataError, UsageError
from jaxalign.options import ReadGroup
from jaxalign.workflow.schema import Schema

# Finds a file that the user named. The second argument says where they did, for the error.
Locate = Callable[[str, str], str]

OTHER_HEADINGS = {
    "sample": "samplename sampleid",
    "lane": "unit unitname",
    "fq1": "fastq1 read1 r1",
    "fq2": "fastq2 read2 r2",
}
COLUMN_OF = {heading: column for column, headings in OTHER_HEADINGS.items() for heading in headings.split()}
READS_FILE = re.compile(r"\.(fq|fastq)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Lane:
    files: tuple[str, ...]  # two for pairs
    read_group: ReadGroup


@dataclass
class Sample:
    lanes: list[Lane] = field(default_factory=list)
    shards: int | None = None

    def files(self, mates: int, mate: int) -> list[str]:
        return [lane.files[mate] for lane in self.lanes if len(lane.files) == mates]

    @property
    def read_groups(self) -> list[list[str]]:
        """In the order that the aligner reads lanes: pairs first."""
        lanes = sorted(self.lanes, key=lambda lane: -len(lane.files))
        return [[lane.read_group.id, *lane.read_group.fields] for lane in lanes]


def read_sheet(path: Path, schema: Schema, locate: Locate) -> dict[str, Sample]:
    samples: dict[str, Sample] = {}
    spellings: dict[str, str] = {}
    for number, cells in _rows(path, schema):
        place = partial(_place, path, number)
        row = schema.checked(cells, place)
        name = row["sample"]
        if (other := spellings.setdefault(name.lower(), name)) != name:
            raise UsageError(f"{place('sample')}: {name} and {other} differ only in letter case; rename one")
        _add_lane(samples.setdefault(name, Sample()), row, place, locate)
    if not samples:
        raise UsageError(f"{path}: lists no samples; add a row for each sample or lane")
    return samples


def _place(path: Path, row: int, column: str) -> str:
    return f"{path}, row {row}, column {column}"


def _add_lane(sample: Sample, row: dict[str, Any], place: Callable[[str], str], locate: Locate) -> None:
    name = row["sample"]
    files: list[str] = []
    taken = {Path(file).resolve() for lane in sample.lanes for file in lane.files}
    for column in filter(row.get, ("fq1", "fq2")):
        files.append(locate(row[column], place(column)))
        if (real := Path(files[-1]).resolve()) in taken:
            raise UsageError(f"{place(column)}: sample {name} already has {row[column]}; list each file once")
        taken.add(real)

    lane = row.get("lane", len(sample.lanes) + 1)
    tags = {"SM": name, "LB": row.get("library", name), "PL": row["platform"], "PU": row.get("platform_unit")}
    group = ReadGroup(f"{name}.{lane}", tuple(f"{tag}:{value}" for tag, value in tags.items() if value))
    if any(earlier.read_group.id == group.id for earlier in sample.lanes):
        raise UsageError(f"{place('lane')}: sample {name} already has a lane {lane}; give each its own name")
    sample.lanes.append(Lane(tuple(files), group))

    if "shards" in row:
        if sample.shards not in (None, row["shards"]):
            raise UsageError(f"{place('shards')}: an earlier row gives {sample.shards} for sample {name}")
        sample.shards = row["shards"]


def _rows(path: Path, schema: Schema) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, numbered as a spreadsheet shows it."""
    columns, rows = _table(path, schema)
    for number, cells in rows:
        # An open quotation mark swallows the rows after it, and their samples would go missing.
        if any("\n" in cell and READS_FILE.search(cell) for cell in cells):
            raise UsageError(f"{path}, row {number}: a quotation mark is not closed")
        if not any(cells) or cells[0].startswith("#"):
            continue
        for at, cell in enumerate(cells):
            column = columns[at] if at < len(columns) else ""
            if cell and not column:
                raise UsageError(f"{_place(path, number, str(at + 1))}: {cell!r} stands under no heading")
            # Other columns are the user's own notes. But a misspelt fq2 would pass pairs off as single reads.
            if column not in schema.properties and READS_FILE.search(cell):
                raise UsageError(
                    f"{_place(path, number, column)}: reads under an unknown heading; {schema.hint(column)}"
                )
        yield number, dict(zip(columns, cells, strict=False))


def _table(path: Path, schema: Schema) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row that has the required headings, which also tells the delimiter."""
    text = _text(path)
    known = COLUMN_OF | {_plain(column): column for column in schema.properties}
    for delimiter in "\t,;":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(number, [cell.strip() for cell in cells]) for number, cells in enumerate(reader, 1)]
        except csv.Error as error:
            raise DataError(f"{path}, row {reader.line_num}: {error}; check its quotation marks") from error
        for number, cells in rows:
            columns = [known.get(_plain(cell), cell) for cell in cells]
            if set(schema.required) <= set(columns):
                for column in schema.properties:
                    if columns.count(column) > 1:
                        raise UsageError(f"{_place(path, number, column)}: the heading comes twice")
                return columns, rows[number:]
    raise UsageError(
        f"{path}: no row has the headings {' and '.join(schema.required)}, with tabs or commas between them"
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _text(path: Path) -> str:
    try:
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}); check the key samples") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: is not UTF-8 text; save it as CSV or TSV in UTF-8") from error
