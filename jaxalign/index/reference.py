"""A reference in memory: its names and its packed text."""

import mmap
import re
import string
import tempfile
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jaxalign.errors import DataError
from jaxalign.index.cautions import name_warnings
from jaxalign.index.layout import LONGEST_PARTED_TEXT, LONGEST_TEXT, PADDING, no_rare_letters
from jaxalign.io.temporary import TemporaryData

LONGEST_SEQUENCE = 2**31 - 1  # SAM's limit
MOST_BASES = LONGEST_PARTED_TEXT - 2 * PADDING
MOST_BASES_IN_ONE_PART = LONGEST_TEXT - 2 * PADDING
# In SAM's columns for a sequence's name, * means none, and = means the read's own.
WRITABLE_NAME = re.compile(r"(?![*=])[!-~]+")

# A, C, G and T have the codes 0 to 3. Bits 0 to 2 of a code are its bits in the text.
THYMINE = 3
AMBIGUOUS = 4
AMINO_ACID = AMBIGUOUS | 8
OTHER_LETTER = AMBIGUOUS | 16
URACIL = THYMINE | 32
FORBIDDEN = 255
BLANKS = string.whitespace.encode()
# About a third of a protein is letters that stand for no base.
PROTEIN_SHARE = 0.1
BASES_BEFORE_JUDGING = 2**19
BASES_PACKED_AT_ONCE = 2**19


def _code(character: str) -> int:
    if character not in string.ascii_letters + "-.*":
        return FORBIDDEN
    letter = character.upper()
    if letter in "ACGTN":
        return "ACGTN".index(letter)
    if letter == "U":
        return URACIL
    return AMINO_ACID if letter in "EFIJLOPQZ" else OTHER_LETTER


CODES = bytes(_code(chr(byte)) for byte in range(256))


class ForbiddenLetterError(DataError):
    def __init__(self, letters: bytes, name: str) -> None:
        self.place = next(
            i for i, byte in enumerate(letters) if CODES[byte] == FORBIDDEN and byte not in BLANKS
        )
        character = letters[self.place :][:4].decode(errors="replace")[0]
        super().__init__(f"{character!a} is not a base; remove it from sequence {name}, or replace it with N")


@dataclass(frozen=True)
class Reference:
    """Holds a reference's names and packed text, as `layout` describes them. Neither end of the text is A."""

    names: list[str]
    starts: np.ndarray
    text: np.ndarray
    rare_letters: np.ndarray = field(default_factory=no_rare_letters)
    # False if it came by way of a format that changes or drops letters, so that it has no sure checksums.
    has_original_letters: bool = True

    @staticmethod
    def from_sequences(
        sequences: Mapping[str, str | bytes], notify: Callable[[str], None] = warnings.warn
    ) -> "Reference":
        """Packs sequences that are in memory. Names and letters are held to the rules for a FASTA file."""
        packer = ReferencePacker()
        for name, letters in sequences.items():
            packer.begin_sequence(name)
            packer.add_bases(letters.encode(errors="replace") if isinstance(letters, str) else letters)
        return packer.finish(notify)


class ReferencePacker:
    """Packs sequences as they arrive, at three bits a base. The caller adds the place to a refusal.

    A text that is too long for one part goes to a temporary file in `folder`, or else in the system's.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.starts: dict[str, int] = {}
        self.bases = 0
        self._empty_names: list[str] = []
        self._rare_letters = [no_rare_letters()]
        self._amino_acids = 0
        self._first_protein = ""
        self._name = ""
        self._unpacked = bytearray([AMBIGUOUS]) * PADDING
        self._packed: list[np.ndarray] = []
        self._folder = folder
        self._on_disk: TemporaryData | None = None
        self._fill = np.random.PCG64(0)

    def begin_sequence(self, name: str) -> None:
        """Starts a sequence. One with no name is given its number, and one that gets no bases is left out."""
        self._end_sequence()
        name = name or str(len(self.starts))
        if not WRITABLE_NAME.fullmatch(name):
            raise DataError(
                f"SAM forbids the sequence name {name[:80]!a}; rename it in printable ASCII, "
                "with no blank, and no * or = at the start"
            )
        if name in self.starts:
            raise DataError(f"a second sequence is named {name[:80]!a}; rename or remove one of them")
        self._name = name
        self.starts[name] = self.bases

    def add_bases(self, letters: bytes) -> None:
        """Adds letters, in upper or lower case, to the current sequence. Blanks are skipped."""
        codes = letters.translate(CODES, BLANKS)
        if FORBIDDEN in codes:
            raise ForbiddenLetterError(letters, self._name)
        first = self.bases
        self.bases += len(codes)
        if self.bases - self.starts[self._name] > LONGEST_SEQUENCE:
            raise DataError(f"sequence {self._name} is past SAM's {LONGEST_SEQUENCE:,} bases; split it")
        if self.bases > MOST_BASES:
            raise DataError(f"the reference is past the limit of {MOST_BASES:,} bases; leave some of it out")
        if OTHER_LETTER in codes or AMINO_ACID in codes or URACIL in codes:
            self._keep_rare_letters(letters.translate(None, BLANKS), codes, PADDING + first)
        self._unpacked += codes
        if len(self._unpacked) >= BASES_PACKED_AT_ONCE:
            self._pack_whole_words()

    def finish(self, notify: Callable[[str], None]) -> Reference:
        """Pads the text and returns the reference. `notify` is given any warnings."""
        self._end_sequence()
        self._refuse_protein()
        if not self.bases:
            raise DataError("the reference has no bases; give a FASTA file with at least one sequence")
        if empty := self._empty_names:
            notify(f"left out {len(empty):,} sequence(s) with no bases, the first being {empty[0]}")
        names = list(self.starts)
        for warning in name_warnings(names):
            notify(warning)
        self._unpacked += bytes([AMBIGUOUS]) * (PADDING + (-self.bases % 32))  # up to a whole word
        self._pack_whole_words()
        text = self._whole_text()
        # Both ends are padding, so any base will do, and the suffix sort needs one that is not an A.
        text[0, 0] |= 1
        text[-1, 0] |= 1 << 31
        position = np.int64 if self._on_disk else np.uint32
        starts = np.array([*self.starts.values(), self.bases], position) + PADDING
        return Reference(names, starts, text, np.hstack(self._rare_letters).astype(position))

    def _whole_text(self) -> np.ndarray:
        if not self._on_disk:
            return np.concatenate(self._packed)
        with self._on_disk.file as file:
            return np.frombuffer(memoryview(mmap.mmap(file.fileno(), 0)), np.uint32).reshape(-1, 3)

    def _end_sequence(self) -> None:
        if self.starts.get(self._name) == self.bases:
            del self.starts[self._name]
            self._empty_names.append(self._name)

    def _keep_rare_letters(self, letters: bytes, codes: bytes, start: int) -> None:
        """Notes the runs that `Index.rare_letters` describes, for letters that begin at `start`."""
        places = np.flatnonzero(np.frombuffer(codes, np.uint8) >= THYMINE)
        others = np.frombuffer(letters.upper(), np.uint8)[places]  # all but A, C and G
        breaks = others[1:] != others[:-1]
        is_rare = (others != ord("T")) & (others != ord("N"))
        firsts = np.concatenate([[True], breaks]) & is_rare
        lasts = np.concatenate([breaks, [True]]) & is_rare
        runs = [start + places[firsts], start + places[lasts] + 1, others[firsts]]
        self._rare_letters.append(np.array(runs, np.int64))
        if AMINO_ACID in codes:
            self._amino_acids += codes.count(AMINO_ACID)
            self._first_protein = self._first_protein or self._name
            if self.bases > BASES_BEFORE_JUDGING:
                self._refuse_protein()

    def _refuse_protein(self) -> None:
        if self._amino_acids > PROTEIN_SHARE * self.bases:
            raise DataError(
                f"this looks like protein from sequence {self._first_protein} on; give a DNA reference"
            )

    def _pack_whole_words(self) -> None:
        words = len(self._unpacked) // 32
        codes = np.frombuffer(self._unpacked, np.uint8, 32 * words)
        low, high, ambiguous = (np.packbits(codes & bit, bitorder="little").view("<u4") for bit in (1, 2, 4))
        # One draw for every word, so that the fill does not depend on how the input was cut up.
        fill = self._fill.random_raw(words).view("<u4")
        low |= fill[::2] & ambiguous
        high |= fill[1::2] & ambiguous
        self._packed.append(np.stack([low, high, ambiguous], axis=1))
        self._unpacked = self._unpacked[32 * words :]
        if self.bases > MOST_BASES_IN_ONE_PART:
            folder = self._folder or Path(tempfile.gettempdir())
            self._on_disk = self._on_disk or TemporaryData(folder, ExitStack())
            self._on_disk.append(rows.ravel().data for rows in self._packed)
            self._packed.clear()
