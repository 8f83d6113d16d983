"""The formats of reads. Each finds its records and rewrites them as FASTQ, so that checks exist once."""

from jaxalign.options import Input
from jaxalign.reads.layouts.bam import UnalignedBam
from jaxalign.reads.layouts.columns import Qseq, Raw, Tabbed
from jaxalign.reads.layouts.fasta import Fasta, FastqOrFasta
from jaxalign.reads.layouts.fastq import FASTQ
from jaxalign.reads.layouts.generated import FastaWindows, Literal
from jaxalign.reads.records import ReadLayout


def layout_of(source: Input, kind: str) -> ReadLayout:
    """Returns the layout of a lane's files. `kind` is the lane's, as `Input.lanes` gives it."""
    if kind == "bam":
        return UnalignedBam(source.preserve_tags or source.umi == "RX", source.bam_pairs)
    if kind in ("tab5", "tab6"):
        return Tabbed(named_mates=kind == "tab6")
    if source.windows:
        return FastaWindows(*source.windows)
    if source.format == "literal":
        return Literal(source)
    if source.format == "fastq-or-fasta":
        return FastqOrFasta()
    return {"fastq": FASTQ, "fasta": Fasta(), "raw": Raw(), "qseq": Qseq()}[source.format]
