"""A reference in memory: its names and its packed text."""

import re
import string
from dataclasses import dataclass

import numpy as np

from jaxalign.errors import DataError
from jaxalign.index.layout import LONGEST_TEXT, PADDING

LONGEST_SEQUENCE = 2**31 - 1  # SAM's limit
MOST_BASES = LONGEST_TEXT - 2 * PADDING
SAM_NAME = re.compile(r"(?![*=])[0-9A-Za-z!#$%&*+./:;=?@^_|~-]+")

# The codes after 0 to 3 for ACGT. Bits 0 to 2 of a code are its bits in the text.
AMBIGUOUS, AMINO_ACID, FORBIDDEN = 4, 12, 255
BASES_PACKED_AT_ONCE = 2**19


def _code(character: str) -> int:
    if character not in string.ascii_letters + "-.*":
        return FORBIDDEN
    letter = character.upper()
    if letter in "ACGT":
        return "ACGT".index(letter)
    return AMINO_ACID if letter in "EFIJLOPQZ" else AMBIGUOUS


CODES = bytes(_code(chr(byte)) for byte in range(256))


@dataclass(frozen=True)
class Reference:
    """`starts` and `text` are those of `layout.Tables`. Neither end of the text is an A."""

    names: list[str]
    starts: np.ndarray
    text: np.ndarray

    @staticmethod
    def from_sequences(sequences: dict[str, str]) -> "Reference":
        packer = ReferencePacker()
        for name, letters in sequences.items():
            packer.begin_sequence(name)
            packer.add_bases(letters.encode().translate(CODES))
        return packer.finish()


class ReferencePacker:
    """Packs sequences as they arrive, at three bits a base. The caller adds the place to a refusal."""

    def __init__(self) -> None:
        self.starts: dict[str, int] = {}
        self.empty_names: list[str] = []
        self.bases = 0
        self._name = ""
        self._unpacked = bytearray([AMBIGUOUS]) * PADDING
        self._packed: list[np.ndarray] = []
        self._fill = np.random.PCG64(0)

    def begin_sequence(self, name: str) -> None:
        """A sequence with no name is given its number, and one with no bases is left out."""
        self._end_sequence()
        name = name or str(len(self.starts))
        if not SAM_NAME.fullmatch(name):
            raise DataError(
                f"SAM forbids the sequence name {name[:80]!a}; rename it in printable ASCII, "
                "with no comma, quote, bracket or backslash, and no * or = at the start"
            )
        if name in self.starts:
            raise DataError(f"a second sequence is named {name[:80]!a}; rename or remove one of them")
        self._name = name
        self.starts[name] = self.bases

    def add_bases(self, codes: bytes) -> None:
        if FORBIDDEN in codes:
            raise DataError(f"sequence {self._name} has a character that is not a base; remove it")
        self.bases += len(codes)
        if self.bases - self.starts[self._name] > LONGEST_SEQUENCE:
            raise DataError(f"sequence {self._name} is past SAM's {LONGEST_SEQUENCE:,} bases; split it")
        if self.bases > MOST_BASES:
            raise DataError(f"the reference is past the limit of {MOST_BASES:,} bases; index it in parts")
        self._unpacked += codes
        if len(self._unpacked) >= BASES_PACKED_AT_ONCE:
            self._pack_whole_words()

    def finish(self) -> Reference:
        self._end_sequence()
        if not self.bases:
            raise DataError("the reference has no bases; give a FASTA file with at least one sequence")
        self._unpacked += bytes([AMBIGUOUS]) * (PADDING + -self.bases % 32)
        self._pack_whole_words()
        text = np.concatenate(self._packed)
        # Both ends are padding, so any base will do, and the suffix sort needs one that is not an A.
        text[0, 0] |= 1
        text[-1, 0] |= 1 << 31
        starts = np.array([*self.starts.values(), self.bases], np.uint32) + PADDING
        return Reference(list(self.starts), starts, text)

    def _end_sequence(self) -> None:
        if self.starts.get(self._name) == self.bases:
            del self.starts[self._name]
            self.empty_names.append(self._name)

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
