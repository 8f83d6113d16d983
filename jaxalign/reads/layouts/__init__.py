"""The formats of reads. Each finds its records and rewrites them as FASTQ, so that checks exist once."""

from jaxalign.options import Input
from jaxalign.reads.layouts.bam import Bam
from jaxalign.reads.layouts.columns import Qseq, Raw, Tabbed
from jaxalign.reads.layouts.fasta import Fasta
from jaxalign.reads.layouts.fastq import FASTQ
from jaxalign.reads.layouts.generated import Literal, Windows
from jaxalign.reads.records import Layout


def layout_of(source: Input, kind: str) -> Layout:
    """For a lane of that kind."""
    if kind == "bam":
        return Bam(source.preserve_tags, source.bam_pairs)
    if kind in ("tab5", "tab6"):
        return Tabbed(named_mates=kind == "tab6")
    if source.windows:
        return Windows(*source.windows)
    if source.format == "literal":
        return Literal(source)
    return {"fastq": FASTQ, "fasta": Fasta(), "raw": Raw(), "qseq": Qseq()}[source.format]
