"""Reads the sample sheet, however a spreadsheet saved it."""

import csv
import difflib
import io
import json
import os
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jaxalign.errors import DataError, UsageError
from jaxalign.options import ReadGroup
from jaxalign.sheets.schema import Schema

# Finds a file that the user named. The second argument says where they did, for the error.
Locate = Callable[[str, str], str]

ROW_SCHEMA = Path(__file__).with_name("row.schema.json")
OTHER_HEADINGS = {
    "sample": "samplename sampleid",
    "lane": "laneid lanename unit unitid unitname",
    "fq1": "fastq1 read1 r1",
    "fq2": "fastq2 read2 r2",
    "library": "libraryid libraryname lib libid libname lb",
    "platform": "pl",
    "platform_unit": "pu",
}
COLUMN_OF = {heading: column for column, headings in OTHER_HEADINGS.items() for heading in headings.split()}
READS_FILE = re.compile(r"\.(fq|fastq)\b", re.IGNORECASE)
# By difflib's measure, "libary" is this like "library", and "library_type" is not.
MISSPELLING_LIKENESS = 0.85


@dataclass(frozen=True)
class SheetLane:
    files: tuple[str, ...]  # two for pairs
    read_group: ReadGroup
    row: dict[str, Any]  # checked, and with the files as they were found


@dataclass
class Sample:
    lanes: list[SheetLane] = field(default_factory=list)
    shards: int | None = None
    assay: str | None = None

    def files(self, mates: int, mate: int) -> list[str]:
        """Lists file number `mate`, from 0, of each lane that has `mates` files."""
        return [lane.files[mate] for lane in self.lanes if len(lane.files) == mates]

    @property
    def reads(self) -> dict[str, list[str]]:
        """Lists the files under the names of their fields in `options.Input`."""
        return {"first": self.files(2, 0), "second": self.files(2, 1), "unpaired": self.files(1, 0)}

    @property
    def groups(self) -> tuple[ReadGroup, ...]:
        """Each lane's read group in the order that the command names lanes, pairs first."""
        return tuple(lane.read_group for lane in sorted(self.lanes, key=lambda lane: -len(lane.files)))

    @property
    def read_groups(self) -> list[list[str]]:
        """The same as plain lists, each of an ID and its fields."""
        return [[group.id, *group.fields] for group in self.groups]


def read_sheet(path: Path, locate: Locate, warn: Callable[[str], None]) -> dict[str, Sample]:
    """Returns the samples by their names, in the sheet's order."""
    schema = Schema(json.loads(ROW_SCHEMA.read_bytes()))
    samples: dict[str, Sample] = {}
    spellings: dict[str, str] = {}
    listings: dict[Hashable, str] = {}  # where each file was listed, by its identity
    for number, cells in _rows(path, schema, warn):
        place = partial(_place, path, number)
        row = schema.checked(cells, place)
        name = row["sample"]
        if (other := spellings.setdefault(name.lower(), name)) != name:
            raise UsageError(f"{place('sample')}: {name} and {other} differ only in letter case; rename one")
        files = []
        for column in filter(row.get, ("fq1", "fq2")):
            files.append(locate(row[column], place(column)))
            identity = _identity(files[-1])
            if identity in listings:
                raise UsageError(f"{place(column)}: {listings[identity]}; list each file once")
            listings[identity] = f"sample {name} already has this file, as {row[column]} in row {number}"
        _add_lane(samples.setdefault(name, Sample()), tuple(files), row, place)
    if not samples:
        raise UsageError(f"{path}: lists no samples; add a row for each sample or lane")
    return samples


def _place(path: Path, row: int, column: str) -> str:
    return f"{path}, row {row}, column {column}"


def _identity(file: str) -> Hashable:
    """Returns a value that is the same for all paths and links to one file."""
    try:
        status = Path(file).stat()
    except OSError:  # a rule of an importing workflow has yet to make it
        return os.path.realpath(file)
    return status.st_dev, status.st_ino


def _add_lane(
    sample: Sample, files: tuple[str, ...], row: dict[str, Any], place: Callable[[str], str]
) -> None:
    name = row["sample"]
    lane = row.get("lane", len(sample.lanes) + 1)
    tags = {"SM": name, "LB": row.get("library", name), "PL": row["platform"], "PU": row.get("platform_unit")}
    group = ReadGroup(f"{name}.{lane}", tuple(f"{tag}:{value}" for tag, value in tags.items() if value))
    if any(earlier.read_group.id == group.id for earlier in sample.lanes):
        raise UsageError(f"{place('lane')}: sample {name} already has a lane {lane}; give each its own name")
    sample.lanes.append(SheetLane(files, group, row | dict(zip(("fq1", "fq2"), files, strict=False))))

    for column in filter(row.get, ("shards", "assay")):  # these are of the whole sample
        if (earlier := getattr(sample, column)) not in (None, row[column]):
            raise UsageError(f"{place(column)}: an earlier row gives {earlier} for sample {name}")
        setattr(sample, column, row[column])


def _rows(path: Path, schema: Schema, warn: Callable[[str], None]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields each lane's row, numbered as a spreadsheet shows it."""
    columns, rows = _table(path, schema)
    for number, cells in rows:
        # An open quotation mark swallows the rows after it, and their samples would go missing.
        if any("\n" in cell and READS_FILE.search(cell) for cell in cells):
            raise UsageError(f"{path}, row {number}: a quotation mark is not closed")
        if not any(cells) or _is_comment(columns, cells, f"{path}, row {number}", warn):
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


def _is_comment(columns: list[str], cells: list[str], place: str, warn: Callable[[str], None]) -> bool:
    """Tells a comment from a lane whose first cell merely starts with #. No lane is left out in silence."""
    sample = dict(zip(columns, cells, strict=False)).get("sample", "")
    if not (cells[0].startswith("#") or sample.startswith("#")):
        return False
    if not _names_reads(columns, cells):
        return True
    if re.fullmatch(r"#\d+", sample):
        raise UsageError(
            f"{place}: {sample!r} may be a name or a comment; "
            "remove the # to align the row, or put a space after it to leave the row out"
        )
    if sample.startswith("#") or columns[0] in ("fq1", "fq2"):
        warn(f"{place} is left out, since a # marks it as a comment.")
        return True
    warn(f"{place} is aligned, though it starts with {cells[0]!r}. To leave it out, put # before its sample.")
    return False


def _names_reads(columns: list[str], cells: list[str]) -> bool:
    """Tells whether a row looks like a lane's, with a sample and a file of reads."""
    row = dict(zip(columns, cells, strict=False))
    file = row.get("fq1", "")
    return bool(row.get("sample") and (READS_FILE.search(file) or os.path.isfile(file)))  # noqa: PTH113


def _table(path: Path, schema: Schema) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Returns the columns and the rows under the header.

    The header is the first row that has the required headings, which also tells the delimiter.
    """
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
                _check_headings(cells, columns, schema, partial(_place, path, number))
                for above, title in rows[: number - 1]:
                    if _names_reads(columns, title) and not title[0].startswith("#"):
                        raise UsageError(
                            f"{path}, row {above}: a sample stands above the header; move it down"
                        )
                return columns, rows[number:]
    raise UsageError(
        f"{path}: no row has the headings {' and '.join(schema.required)}, with tabs or commas between them"
    )


def _check_headings(
    headings: list[str], columns: list[str], schema: Schema, place: Callable[[str], str]
) -> None:
    """Refuses a column that comes twice, or that is misspelt and would pass for the user's notes."""
    unknown = {_plain(column): column for column in columns if column not in schema.properties}
    for column in schema.properties:
        given = [heading for heading, meant in zip(headings, columns, strict=True) if meant == column]
        if len(given) > 1:
            raise UsageError(
                f"{place(column)}: the heading comes twice, as {' and '.join(given)}; rename one"
            )
        near = difflib.get_close_matches(_plain(column), unknown, 1, MISSPELLING_LIKENESS)
        if near and not given:
            raise UsageError(
                f"{place(unknown[near[0]])}: did you mean {column}? If not, give it a heading less like that"
            )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _text(path: Path) -> str:
    try:
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise DataError(
            f"{path}: cannot be read ({error.strerror}); check the sample sheet's path"
        ) from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: is not UTF-8 text; save it as CSV or TSV in UTF-8") from error
