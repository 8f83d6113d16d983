"""Runs a copy of jaxalign, and describes how two lists of SAM records differ."""

import os
import subprocess
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
EXAMPLE = CHECKOUT / "example"
EXAMPLE_INPUTS = [
    *("-x", str(EXAMPLE / "reference.fa.gz")),
    *("-1", str(EXAMPLE / "reads_1.fq.gz")),
    *("-2", str(EXAMPLE / "reads_2.fq.gz")),
]
COLUMNS = ("QNAME", "FLAG", "RNAME", "POS", "MAPQ", "CIGAR", "RNEXT", "PNEXT", "TLEN", "SEQ/QUAL")
SECOND_MATE = 0x80
READS_SHOWN = 5


def aligned(checkout: Path, options: Sequence[str]) -> list[str]:
    """Returns the records that the package in `checkout` writes under these options, in compact form."""
    command = [sys.executable, "-P", "-m", "jaxalign", "align", "--quiet", "--no-head", *options]
    environment = {**os.environ, "PYTHONPATH": str(checkout)}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"The jaxalign in {checkout} ended with status {done.returncode}")
    return [compact(line) for line in done.stdout.splitlines()]


def compact(line: str) -> str:
    """Replaces the bases and qualities of a SAM line, which are most of its size, with one checksum."""
    fields = line.split("\t")
    checksum = zlib.crc32("\t".join(fields[9:11]).encode())
    return "\t".join([*fields[:9], f"{checksum:08x}", *fields[11:]])


def differences(old: list[str], new: list[str]) -> str:
    """Counts the reads that differ in each field, and shows the first few. It is empty if none do."""
    if old == new:
        return ""
    before, after = _by_read(old), _by_read(new)
    reads = list(before | after)
    changed = [read for read in reads if before[read] != after[read]]
    if not changed:
        return "The records are the same, but their order is not."
    counts = Counter(field for read in changed for field in _changed_fields(before[read], after[read]))
    lines = [f"{len(changed):,} of {len(reads):,} reads differ:"]
    lines += [f"{count:9,} in {field}" for field, count in counts.most_common()]
    for read in changed[:READS_SHOWN]:
        lines.append("")
        lines += [f"- {record}" for record in before[read]]
        lines += [f"+ {record}" for record in after[read]]
    return "\n".join(lines)


def _by_read(records: list[str]) -> defaultdict[tuple[str, int], list[str]]:
    """Groups records by name and mate, since a read has several under -k and -a."""
    reads = defaultdict(list)
    for record in records:
        name, flag, _ = record.split("\t", 2)
        reads[name, int(flag) & SECOND_MATE].append(record)
    return reads


def _changed_fields(old: list[str], new: list[str]) -> list[str]:
    if len(old) != len(new):
        return ["the number of records"]
    changed = set()
    for one, other in zip(map(_fields, old), map(_fields, new), strict=True):
        changed |= {name for name in one | other if one.get(name) != other.get(name)}
    return sorted(changed) or ["the order of tags"]


def _fields(record: str) -> dict[str, str]:
    values = record.split("\t")
    tags = {tag[:2]: tag for tag in values[len(COLUMNS) :]}
    return dict(zip(COLUMNS, values, strict=False)) | tags
