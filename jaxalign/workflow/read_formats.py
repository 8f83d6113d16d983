"""Tells the format of a job's reads from the names of their files."""

import re
from collections.abc import Iterable
from pathlib import Path

from jaxalign.errors import UsageError

COMPRESSION_ENDING = re.compile(r"\.(gz|bgz|bz2|xz|zst)$")
FORMAT_OF_ENDING = {
    ".fq": "fastq", ".fastq": "fastq",
    ".fa": "fasta", ".fasta": "fasta", ".fna": "fasta", ".mfa": "fasta",
    ".bam": "bam", ".ubam": "bam",
    ".tab5": "tab5", ".tab6": "tab6",
}  # fmt: skip


def read_format(files: Iterable[str]) -> str:
    """Returns the one format of these files. A name that tells nothing follows the rest, or means FASTQ."""
    file_of_format: dict[str, str] = {}
    for file in files:
        ending = Path(COMPRESSION_ENDING.sub("", file.lower())).suffix
        if ending in (".sam", ".cram"):
            raise UsageError(
                f"{file}: reads are not taken from SAM or CRAM; convert it with samtools view -b"
            )
        if ending in FORMAT_OF_ENDING:
            file_of_format.setdefault(FORMAT_OF_ENDING[ending], file)
    if len(file_of_format) > 1:
        named = " and ".join(file_of_format.values())
        raise UsageError(f"{named} are in different formats; give one job reads of one format")
    return next(iter(file_of_format), "fastq")
