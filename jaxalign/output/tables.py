"""Results as a table: of pandas or Polars, which only the caller need have, or to be looked at.

In each, the `sequence` column has names in place of numbers, and what is masked or unaligned is missing.
"""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxalign.output.header import as_bytes, escaped

Columns = dict[str, np.ndarray]
SHOWN_AT_EACH_END = 5  # rows
LONGEST_CELL = 40
GAP = "..."


def as_pandas(columns: Columns, names: Sequence[str]) -> Any:
    import pandas

    table: dict[str, Any] = {}
    for name, column in columns.items():
        if name == "sequence":
            table[name] = pandas.Categorical.from_codes(column, _as_unicode(names))
        elif isinstance(column, np.ma.MaskedArray):
            table[name] = pandas.arrays.IntegerArray(column.data, np.ma.getmaskarray(column))
        else:
            table[name] = pandas.array(column.astype(object), "string") if name == "cigar" else column
    return pandas.DataFrame(table)


def as_polars(columns: Columns, names: Sequence[str]) -> Any:
    import polars

    def with_nulls(values: np.ndarray, missing: np.ndarray) -> Any:
        return polars.select(polars.when(polars.Series(~missing)).then(polars.Series(values))).to_series()

    table: dict[str, Any] = {}
    for name, column in columns.items():
        if name == "sequence":
            categories = _as_unicode(names)
            table[name] = polars.Series(categories, dtype=polars.Enum(categories))[
                with_nulls(column, column < 0)
            ]
        elif isinstance(column, np.ma.MaskedArray):
            table[name] = with_nulls(column.data, np.ma.getmaskarray(column))
        else:
            table[name] = polars.Series(column.tolist(), dtype=polars.String) if name == "cigar" else column
    return polars.DataFrame(table)


def as_text(columns: Columns, names: Sequence[str]) -> str:
    rows = [list(columns), *_shown_rows(columns, names)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join([_title(columns), *(" ".join(map(str.rjust, row, widths)) for row in rows)])


def as_html(columns: Columns, names: Sequence[str]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    head = line(list(columns), "th")
    body = "".join(line(row, "td") for row in _shown_rows(columns, names))
    # The classes keep a notebook from taking a name with dollar signs for mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_title(columns)}</caption>'
        f"<thead>{head}</thead><tbody>{body}</tbody></table>"
    )


def _as_unicode(names: Sequence[str]) -> list[str]:
    """Spells out the bytes that are not UTF-8, which Arrow's strings cannot hold."""
    return [as_bytes(name).decode(errors="backslashreplace") for name in names]


def _title(columns: Columns) -> str:
    count = len(columns["read"])
    return f"Results: {count:,} {'record' if count == 1 else 'records'}"


def _shown_rows(columns: Columns, names: Sequence[str]) -> list[list[str]]:
    def cell(name: str, value: Any) -> str:
        if name == "sequence":
            value = names[value] if value >= 0 else np.ma.masked
        text = escaped(str(value))
        return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - len(GAP)] + GAP

    def rows(numbers: range) -> list[list[str]]:
        return [[cell(name, column[row]) for name, column in columns.items()] for row in numbers]

    every = range(len(columns["read"]))
    if len(every) <= 2 * SHOWN_AT_EACH_END:
        return rows(every)
    return [*rows(every[:SHOWN_AT_EACH_END]), [GAP] * len(columns), *rows(every[-SHOWN_AT_EACH_END:])]
