"""Draws the README's chart from the README's table of speeds: `python -m benchmarks.chart`."""

from html import escape
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]
README = CHECKOUT / "README.md"
CHART = CHECKOUT / "docs" / "images" / "speed.svg"

# In pixels.
WIDTH, MARGIN, LINE = 720, 16, 24
BAR_START, LONGEST_BAR, BAR_HEIGHT = 110, 510, 16
OUR_COLOUR, PEER_COLOUR = "#2a6fbb", "#a3abb5"


class Race(NamedTuple):
    title: str
    reads_per_second: dict[str, int]  # by aligner


def races_in(markdown: str) -> list[Race]:
    """Reads the table under "## Speed": hardware, work, and then a column for each aligner."""
    section = markdown.partition("\n## Speed\n")[2].partition("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    header, _rule, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    races = []
    for hardware, work, *cells in rows:
        rates = {
            name: int(cell.replace(",", "")) for name, cell in zip(header[2:], cells, strict=True) if cell
        }
        races.append(Race(f"{hardware}: {work}", rates))
    return races


def drawn(races: list[Race]) -> str:
    """Returns an SVG image with a group of bars for each race. Its own background suits dark pages too."""
    y = MARGIN + BAR_HEIGHT
    shapes = [_text(MARGIN, y, "Reads per second. Each group has its own scale.", 'fill="#57606a"')]
    for race in races:
        y += LINE + LINE // 2
        shapes.append(_text(MARGIN, y, race.title, 'font-weight="bold"'))
        fastest = max(race.reads_per_second.values())
        for name, rate in race.reads_per_second.items():
            y += LINE
            length = round(LONGEST_BAR * rate / fastest)
            colour = OUR_COLOUR if name == "jaxalign" else PEER_COLOUR
            top = y - 13  # so that the bar is level with the text
            shapes += [
                _text(MARGIN, y, name),
                f'<rect x="{BAR_START}" y="{top}" width="{length}" height="{BAR_HEIGHT}" fill="{colour}"/>',
                _text(BAR_START + length + 8, y, f"{rate:,}"),
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + MARGIN}" '
        f'viewBox="0 0 {WIDTH} {y + MARGIN}" font-family="sans-serif" font-size="14" fill="#1f2328">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


if __name__ == "__main__":
    CHART.write_text(drawn(races_in(README.read_text())))
