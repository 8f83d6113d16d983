"""Sizes in bytes, as a user writes them, and of files."""

import re
from collections.abc import Iterable
from pathlib import Path

PACKING = 4  # of FASTA or FASTQ by gzip, and of bases in Bowtie2's or BWA's index
PLAIN_SUFFIXES = ".fa", ".fasta", ".fna", ".fq", ".fastq"
_UNITS = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


def byte_count(text: str) -> int:
    """Returns the number of bytes in a size such as 500M or 1.5G."""
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?)([KMGT]?)B?", text.upper())):
        raise ValueError("give a size such as 500M or 8G")
    number, unit = parts.groups()
    return int(float(number) * _UNITS[unit])


def size_mb(path: str) -> float:
    return Path(path).stat().st_size / 1e6


def unpacked_mb(paths: Iterable[str]) -> float:
    """Estimates how much text the files hold, from their sizes and names."""
    return sum(size_mb(path) * (1 if path.lower().endswith(PLAIN_SUFFIXES) else PACKING) for path in paths)
