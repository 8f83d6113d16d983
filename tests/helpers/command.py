"""Runs `jaxalign align`, and recomputes each record that it writes from the reads and the genome."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import oracles
import output_oracle
from samples import GENOME, Read

import jaxalign
from jaxalign.alignments import NO_SCORE, Filter, Kind
from jaxalign.cli.main import main

HANG_SECONDS = 600
_GENOME = output_oracle.Genome(GENOME)


@dataclass
class Record(output_oracle.Read):
    cigar: str = "*"

    @property
    def place(self):
        return (list(GENOME)[self.sequence], self.position, self.reverse) if self.mapped else None


def record_lines(sam):
    return [line for line in sam.splitlines() if not line.startswith("@")]


def parse_record(line, name, read):
    """The line's claims about where and how well the read aligns. All else is taken from the read."""
    _, flag, sequence, position, mapq, cigar, *rest = line.split("\t")
    tags = {tag[:2]: tag[5:] for tag in rest[5:]}
    record = Record(*read.flipped(int(flag) & 16), name, kind=Kind[tags["YT"]], cigar=cigar)
    if len(read.bases) < 2:
        record.filter = Filter.LN
    elif read.bases.count("N") > int(0.15 * len(read.bases)):
        record.filter = Filter.NS
    if not int(flag) & 4:
        record.sequence, record.position = list(GENOME).index(sequence), int(position) - 1
        record.reverse, record.mapq = bool(int(flag) & 16), int(mapq)
        record.second_score = int(tags.get("XS", NO_SCORE))
        offset = 0
        for size, operation in re.findall(r"(\d+)(\D)", cigar):
            if operation != "M":
                record.gaps += ((offset, int(size) if operation == "D" else -int(size)),)
            offset += int(size) * (operation != "D")
        record.score, _ = oracles.path_score(
            record.bases, record.qualities, GENOME[sequence], record.position, record.gaps
        )
    return record


def check_single(record):
    least = oracles.min_score(len(record.bases))
    assert record.score >= least
    assert record.filter == Filter.NONE
    assert _GENOME.under(record).count("N") <= int(0.15 * len(record.bases))
    if record.kind == Kind.UU:
        second = None if record.second_score == NO_SCORE else record.second_score
        assert second is None or least <= second <= record.score
        assert record.mapq == oracles.mapq(record.score, second, least)


def check_pair(one, two):
    assert one.kind == two.kind != Kind.UU
    if one.kind == Kind.CP:
        left, right = (two, one) if one.reverse else (one, two)
        assert (left.sequence, left.reverse, right.reverse) == (right.sequence, False, True)
        assert left.position <= right.position and left.end <= right.end
        assert one.mapq == two.mapq
    if one.kind == Kind.DP:
        least = oracles.min_score(len(one.bases)) + oracles.min_score(len(two.bases))
        assert one.mapq == two.mapq == oracles.mapq(one.score + two.score, None, least)


def checked_records(lines, fragments):
    """A record for each read, or two for each pair, once every line has been found right."""
    mates = 1 if isinstance(fragments[0], Read) else 2
    assert len(lines) == mates * len(fragments)
    records = []
    for number, fragment in enumerate(fragments):
        own = sorted(lines[mates * number :][:mates], key=lambda line: int(line.split("\t")[1]) & 128)
        reads = [fragment] if mates == 1 else fragment
        records += [parse_record(line, f"r{number}", read) for line, read in zip(own, reads, strict=True)]
    assert lines == output_oracle.expected_lines(records, _GENOME, None)
    for record in records:
        if record.mapped:
            check_single(record)
    if mates == 1:
        return records
    pairs = list(zip(records[::2], records[1::2], strict=True))
    for pair in pairs:
        check_pair(*pair)
    return pairs


class Command:
    """After a run, `out` and `err` hold what it printed."""

    def __init__(self, index, folder, capfd):
        self.index, self.folder, self._capfd = index, folder, capfd

    def inputs(self, fragments):
        """Writes reads, or pairs of them, and gives the options that name them and the index."""
        single = not fragments or isinstance(fragments[0], Read)
        files = (
            {"-U": fragments}
            if single
            else dict(zip(("-1", "-2"), zip(*fragments, strict=True), strict=True))
        )
        options = ["-x", self.index]
        for option, reads in files.items():
            path = self.folder / f"reads{option}.fq"
            path.write_text(
                "".join(f"@r{n}\n{read.bases}\n+\n{read.qualities}\n" for n, read in enumerate(reads))
            )
            options += [option, path]
        return options

    def run(self, *options):
        """The exit code. The device is the CPU unless the options name another."""
        self._capfd.readouterr()
        code = main(["align", "--device", "cpu", *map(str, options)])
        self.out, self.err = self._capfd.readouterr()
        return code

    def lines(self, fragments, *options):
        assert self.run(*self.inputs(fragments), *options) == 0, self.err
        return record_lines(self.out)

    def align(self, fragments, *options):
        return checked_records(self.lines(fragments, *options), fragments)

    def spawn(self, *options, program=("-m", "jaxalign", "align"), **environment):
        """`python -m jaxalign`, with its three streams as pipes."""
        return subprocess.Popen(
            [sys.executable, *program, "--device", "cpu", *map(str, options)],
            env={**os.environ, "PYTHONPATH": str(Path(jaxalign.__file__).parents[1]), **environment},
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
