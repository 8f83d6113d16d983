"""Brings other encodings of qualities to Phred+33, and tells Phred+64 that is not declared."""

import numpy as np

from jaxalign.errors import DataError
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, signed
from jaxalign.options import Input
from jaxalign.reads.records import END, QUALITIES, Records, quoted
from jaxalign.reads.scanning import SPACE, before_blanks, is_blank, read_number

LOWEST_PHRED64 = ord(";")  # Solexa's -5
# The best quality of a Phred+64 run is from Q30 to Q46. As Phred+33 that is Q61 to Q77: above what any
# instrument gives, and below the Q90 or so at which consensus callers stop.
BEST_PHRED64 = range(64 + 30, 64 + 47)
OFFSET = 64  # of Phred+64 and Solexa letters, and so of the tables that convert them


def refuse_phred64(leading: Records) -> None:
    """Refuses a file whose first records look like Phred+64, which would pass for excellent Phred+33."""
    sample = leading.sample()
    qualities = sample.layout.qualities(sample)
    if int(qualities.max(initial=0)) not in BEST_PHRED64:
        return
    qualities = qualities[qualities > SPACE]
    if qualities.min() >= LOWEST_PHRED64:
        option = "--phred64" if qualities.min() >= OFFSET else "--solexa-quals"
        raise DataError(
            f"{sample.source}: records 1 to {len(sample):,}: qualities run from {chr(qualities.min())!r} to "
            f"{chr(qualities.max())!r}, which looks like Phred+64; give {option}, "
            "or --phred33 if they really are that high"
        )


def convert_qualities(records: Records, source: Input) -> None:
    """Overwrites the qualities of FASTQ records with Phred+33, from the encoding that `source` names."""
    solexa = source.qualities == "solexa"
    integers = source.integer_qualities
    lowest = 0
    if solexa:
        lowest = -40 if integers else -5
    highest = 93 if integers else 62
    values = np.arange(lowest, highest + 1)
    # Solexa's scale is that of the odds of an error, and Phred's that of its probability.
    phred = np.rint(10 * np.log10(1 + 10 ** (values / 10))) if solexa else values
    table = np.zeros(256, np.uint8)
    table[values + OFFSET] = 33 + phred
    convert = _convert_integers if integers else _convert_letters
    record, place = convert(records.text, records.lines, table)
    if record >= 0:
        rest = records.text[place : records.lines[record, END]].tobytes()
        found = quoted(rest.split(b" ")[0].rstrip(b"\r\n") if integers else rest[:1])
        flags = " ".join(source.quality_flags)
        valid = f"{lowest} to {highest}" if integers else f"{chr(lowest + OFFSET)!r} to '~'"
        problem = f"{found} is not a quality under {flags}, which takes {valid}; name the file's encoding"
        raise records.refusal(record, problem)


@native
def _convert_letters(text: np.ndarray, lines: np.ndarray, table: np.ndarray) -> tuple[int, int]:
    """Replaces each quality letter by its entry in `table`.

    Returns the record and the place of the first quality that has no entry, or -1 for the record.
    """
    text = borrowed(text)
    for record in range(len(lines)):
        start = lines[record, QUALITIES]
        for place in range(np.uint64(start), np.uint64(before_blanks(text, start, lines[record, END]))):
            if not table[text[place]]:
                return record, signed(place)
            text[place] = table[text[place]]
    return -1, 0


@native
def _convert_integers(text: np.ndarray, lines: np.ndarray, table: np.ndarray) -> tuple[int, int]:
    """Replaces each quality that is written as a number by its letter in `table`, and pads with spaces.

    Returns the record and the place of the first quality that has no entry, or -1 for the record.
    """
    text = borrowed(text)
    for record in range(len(lines)):
        place = written = signed(lines[record, QUALITIES])
        end = lines[record, END] - 1
        while place < end:
            if is_blank(text[place]):
                place += 1
                continue
            value, following = read_number(text, place, end, False)
            in_table = 0 <= value + OFFSET < len(table) and table[int(value) + OFFSET] != 0
            if not (in_table and is_blank(text[following])):
                return record, place
            text[written] = table[int(value) + OFFSET]
            place = following
            written = written + 1
        text[written:end] = SPACE
    return -1, 0
