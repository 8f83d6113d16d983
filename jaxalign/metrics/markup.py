"""The pieces that the page is built of. They escape all text that comes from a run."""

from collections.abc import Iterable
from html import escape
from typing import Any


def percent(part: float, whole: float = 1) -> str:
    return f"{part / (whole or 1):.2%}"


def card(title: str, content: str, note: str = "", wide: bool = False) -> str:
    caption = f'<p class="note">{escape(note)}</p>' if note else ""
    kind = ' class="wide"' if wide else ""
    return f"<section{kind}><h3>{title}</h3>{content}{caption}</section>"


def pairs_of(rows: Iterable[tuple[str, Any]], kind: str) -> str:
    items = "".join(
        f"<div><dt>{escape(name)}</dt><dd>{escape(str(value))}</dd></div>" for name, value in rows
    )
    return f'<dl class="{kind}">{items}</dl>'
