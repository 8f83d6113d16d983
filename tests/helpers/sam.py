"""SAM lines as fields, and their alignments rescored under any scheme."""

import re
from typing import NamedTuple

import oracles


class Line(NamedTuple):
    name: str
    flag: int
    sequence: str
    position: int  # from 0
    mapq: int
    cigar: str
    mate_position: int
    bases: str
    qualities: str
    tags: dict

    @classmethod
    def parse(cls, text):
        name, flag, sequence, position, mapq, cigar, _, mate, _, bases, qualities, *tags = text.split("\t")
        values = {tag[:2]: int(tag[5:]) if tag[3] == "i" else tag[5:] for tag in tags}
        numbers = int(position) - 1, int(mapq), cigar, int(mate) - 1
        return cls(name, int(flag), sequence, *numbers, bases, qualities, values)

    @property
    def score(self):
        return self.tags.get("AS")

    @property
    def place(self):
        return None if self.flag & 4 else (self.sequence, self.position, bool(self.flag & 16))

    @property
    def secondary(self):
        return bool(self.flag & 256)

    def columns(self):
        """(offset in the read, position) of each aligned base."""
        offset = 0
        at = self.position
        found = []
        for size, operation in re.findall(r"(\d+)(\D)", self.cigar):
            if operation in "M=X":
                found += [(offset + n, at + n) for n in range(int(size))]
            if operation != "D":
                offset += int(size)
            if operation in "M=XD":
                at += int(size)
        return found

    def rescored(self, text, scheme):
        offset = 0
        gaps = []
        for size, operation in re.findall(r"(\d+)([^S\d])", self.cigar):
            if operation in "ID":
                gaps.append((offset, int(size) if operation == "D" else -int(size)))
            if operation != "D":
                offset += int(size)
        left = int(clip[1]) if (clip := re.match(r"(\d+)S", self.cigar)) else 0
        aligned = (part[left : left + offset] for part in (self.bases, self.qualities))
        return oracles.path_score(*aligned, text, self.position, gaps, scheme)[0]


def aligned(command, genome, fragments, *options, scheme=oracles.DEFAULT):
    """The lines of each read or pair, once every score has been found to be that of its CIGAR."""
    groups = {f"r{number}": [] for number in range(len(fragments))}
    lines = [Line.parse(line) for line in command.lines(fragments, *options)]
    for line in lines:
        assert line.place is None or line.score == line.rescored(genome[line.sequence], scheme), line
        assert not re.search(r"(\D)\d+\1", line.cigar), line
        groups[line.name].append(line)
    assert [line for group in groups.values() for line in group] == lines
    return list(groups.values())
