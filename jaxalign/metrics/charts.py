"""Plots as inline SVG, and bars as HTML so that long names can wrap. Colours are classes of page.css."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate
from typing import NamedTuple

# The drawing is about as wide as a phone, so that its text is legible there.
SVG_WIDTH = 360
SVG_HEIGHT = 210
PLOT_LEFT = 40
RIGHT_MARGIN = 14
PLOT_TOP = 22
PLOT_BOTTOM = SVG_HEIGHT - 36
GENOME_WIDTH = 1100  # the plot along the genome has a row to itself
LETTER_WIDTH = 7
MOST_BARS = 80
MOST_CELLS = 24


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]


@dataclass(frozen=True)
class _Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class _Frame:
    """A pair of axes, which turns values into coordinates of the drawing."""

    across: _Axis
    up: _Axis
    width: int = SVG_WIDTH

    @property
    def right(self) -> int:
        return self.width - RIGHT_MARGIN

    def x(self, value: float) -> float:
        return round(PLOT_LEFT + (self.right - PLOT_LEFT) * self.across.share(value), 1)

    def y(self, value: float) -> float:
        return round(PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * self.up.share(value), 1)

    def box(self, left: float, right: float, bottom: float, top: float, style: str, tip: str) -> str:
        x, y = self.x(left), self.y(top)
        size = f'width="{self.x(right) - x:.1f}" height="{self.y(bottom) - y:.1f}"'
        return f'<rect x="{x}" y="{y}" {size} {style}><title>{escape(tip)}</title></rect>'

    def around(self, marks: Iterable[str]) -> str:
        """Returns the whole SVG: the axes, with these marks drawn inside them."""
        parts = [
            _text(0, 10, self.up.title, "start"),
            _text((PLOT_LEFT + self.right) / 2, SVG_HEIGHT - 4, self.across.title),
        ]
        for value, label in self.up.ticks.items():
            y = self.y(value)
            parts += [
                f'<path class="grid" d="M{PLOT_LEFT} {y}H{self.right}"/>',
                _text(PLOT_LEFT - 5, y + 4, label, "end"),
            ]
        for value, label in self.across.ticks.items():
            x = self.x(value)
            parts += [f'<path class="axis" d="M{x} {PLOT_BOTTOM}v4"/>', _text(x, PLOT_BOTTOM + 16, label)]
        parts += [*marks, f'<path class="axis" d="M{PLOT_LEFT} {PLOT_BOTTOM}H{self.right}"/>']
        label = escape(f"{self.up.title} by {self.across.title}")
        view = f"0 0 {self.width} {SVG_HEIGHT}"
        return f'<svg viewBox="{view}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def short(number: float) -> str:
    """Writes a number in three digits and a suffix, such as 1.25M."""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(number) >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _round_step(least: float) -> float:
    """Returns the first of 1, 2, 5, 10, 20 and so on that is at least `least`."""
    power = 10 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


def _whole_step(count: int, most: int) -> int:
    """Returns a round whole step that cuts `count` into at most `most` parts."""
    return int(_round_step(max(count / most, 1)))


def _whole_numbers(title: str, first: int, stop: int, label: Callable[[int], str] = str) -> _Axis:
    """Makes an axis on which each whole number lies in the middle of its own unit."""
    step = _whole_step(stop - first, 7)
    ticks = range(-(-first // step) * step, stop, step)
    return _Axis(title, first - 0.5, stop - 0.5, {tick: label(tick) for tick in ticks})


def _from_zero(title: str, greatest: float, least_step: float) -> _Axis:
    step = _round_step(max(greatest / 5, least_step))
    steps = max(math.ceil(greatest / step), 1)
    return _Axis(title, 0, steps * step, {n * step: short(n * step) for n in range(steps + 1)})


def _powers_of_ten(title: str, greatest: float) -> _Axis:
    """Makes a logarithmic axis. It starts under 1, so that a count of one shows."""
    last = max(math.ceil(math.log10(greatest)), 1)
    return _Axis(
        f"{title} (log scale)", -0.3, last, {n: short(10**n) for n in range(0, last + 1, 1 + last // 7)}
    )


def _range(first: int, width: int) -> str:
    return f"{first}" if width == 1 else f"{first} to {first + width - 1}"


def _legend(series: Sequence[Series]) -> str:
    keys = "".join(f'<span><i class="{each.colour}"></i>{escape(each.name)}</span>' for each in series)
    return f'<p class="legend">{keys}</p>' if len(series) > 1 else ""


def histogram(
    series: Sequence[Series],
    across: str,
    up: str,
    *,
    log: bool = False,
    mark: tuple[int, str] | None = None,
    label: Callable[[int], str] = str,
    describe: Callable[[int, int], str] = _range,
) -> str:
    """Draws stacked bars from series of counts at 0, 1, 2 and so on. `mark` is a labelled line at a value."""
    stop = max(6, *(len(each.values) for each in series), math.ceil(1.1 * mark[0]) if mark else 0)
    width = _whole_step(stop, MOST_BARS)
    starts = range(0, stop, width)
    columns = [[sum(each.values[start : start + width]) for each in series] for start in starts]
    greatest = max(map(sum, columns))
    frame = _Frame(
        _whole_numbers(across, 0, starts[-1] + width, label),
        _powers_of_ten(up, greatest) if log else _from_zero(up, greatest, 1),
    )
    marks = []
    for start, column in zip(starts, columns, strict=True):
        left = start - 0.5 + 0.06 * width
        total = 0.0
        bottom = frame.up.low
        for each, count in zip(series, column, strict=True):
            if count:
                total += count
                top = math.log10(total) if log else total
                tip = f"{describe(start, width)}: {count:,} {each.name}"
                marks.append(frame.box(left, left + 0.88 * width, bottom, top, f'class="{each.colour}"', tip))
                bottom = top
    if mark:
        x = frame.x(mark[0])
        marks += [
            f'<path class="mark" d="M{x} {PLOT_TOP - 8}V{PLOT_BOTTOM}"/>',
            _text(max(x, 150), 10, mark[1], "end"),
        ]
    return frame.around(marks) + _legend(series)


def lines(series: Sequence[Series], across: str, up: str) -> str:
    """Draws a line for each series, whose values are at 1, 2, 3 and so on."""
    frame = _Frame(
        _whole_numbers(across, 1, 1 + max(len(each.values) for each in series)),
        _from_zero(up, max(max(each.values) for each in series), 0.01),
    )
    marks = []
    for each in series:
        points = " ".join(f"{frame.x(n)},{frame.y(value)}" for n, value in enumerate(each.values, 1))
        marks.append(f'<polyline class="{each.colour}" points="{points}"/>')
    return frame.around(marks) + _legend(series)


def along_genome(depths: Sequence[float], window: int, names: Sequence[str], lengths: Sequence[int]) -> str:
    """Draws the depth of each window. Sequences are marked off, and named, if they are wide enough."""
    length = sum(lengths)
    step = _whole_step(length, 10)
    ticks: dict[float, str] = {tick: short(tick) for tick in range(0, length + 1, step)}
    # A few windows, such as a mitochondrion's, must not flatten all the others.
    usual = sorted(depths)[len(depths) * 98 // 100]
    frame = _Frame(
        _Axis("bases, with the sequences end to end", 0, length, ticks),
        _from_zero("depth", min(max(depths), 3 * usual or math.inf) or 1, 1e-9),
        GENOME_WIDTH,
    )
    ends = list(accumulate(lengths))
    marks = []
    for number, depth in enumerate(depths):
        if depth:
            start, end = number * window, min((number + 1) * window, length)
            style = 'class="other"' if depth > frame.up.high else 'class="main"'
            first = bisect_right(ends, start)
            tip = f"from {names[first]}:{start - ends[first] + lengths[first] + 1:,}: {depth:,.4g}"
            marks.append(frame.box(start, end, 0, min(depth, frame.up.high), style, tip))
    for name, size, end in zip(names, lengths, ends, strict=True):
        room = size / length * GENOME_WIDTH
        if room >= LETTER_WIDTH and end < length:
            marks.append(f'<path class="mark" d="M{frame.x(end)} {PLOT_TOP - 8}V{PLOT_BOTTOM}"/>')
        label = name.removeprefix("chr")
        if room >= LETTER_WIDTH * len(label):
            marks.append(_text(frame.x(end - size / 2), PLOT_TOP - 3, label))
    key = '<p class="legend"><span><i class="other"></i>off the scale</span></p>'
    return f'<div class="genome">{frame.around(marks)}</div>{key if max(depths) > frame.up.high else ""}'


def heat_map(points: Sequence[Sequence[int]], across: str, up: str) -> str:
    """Draws points, each an x, a y and a count, as shaded cells. A diagonal shows where x equals y."""
    values = [value for x, y, _ in points for value in (x, y)]
    width = _whole_step(max(values) + 1 - min(values), MOST_CELLS)
    # Cells end at round numbers, so that the greatest score is not alone in its cell.
    first, stop = ((value - 1) // width * width + 1 for value in (min(values), max(values) + width))
    cells: dict[tuple[int, int], int] = {}
    for x, y, count in points:
        corner = x - (x - first) % width, y - (y - first) % width
        cells[corner] = cells.get(corner, 0) + count
    frame = _Frame(_whole_numbers(across, first, stop), _whole_numbers(up, first, stop))
    greatest = max(cells.values())
    marks = [f'<path class="mark" d="M{PLOT_LEFT} {PLOT_BOTTOM}L{frame.right} {PLOT_TOP}"/>']
    for (x, y), count in cells.items():
        style = f'class="main" opacity="{0.15 + 0.85 * math.log(2 * count) / math.log(2 * greatest):.2f}"'
        tip = f"{across} {_range(x, width)}, {up} {_range(y, width)}: {count:,}"
        marks.append(frame.box(x - 0.5, x - 0.5 + width, y - 0.5, y - 0.5 + width, style, tip))
    key = f'<p class="legend"><span>few<i class="ramp"></i>{greatest:,} reads (log scale)</span></p>'
    return frame.around(marks) + key


class Bar(NamedTuple):
    name: str
    share: float  # of the full length
    figures: str
    colour: str = "main"


def bars(rows: Iterable[Bar]) -> str:
    items = "".join(
        f"<li><span>{escape(row.name)}</span><span>{escape(row.figures)}</span>"
        f'<b><i class="{row.colour}" style="width:{row.share:.2%}"></i></b></li>'
        for row in rows
    )
    return f'<ul class="bars">{items}</ul>'
