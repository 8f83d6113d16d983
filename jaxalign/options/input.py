"""The options that say what is read."""

from dataclasses import dataclass
from typing import Any

from jaxalign.errors import UsageError
from jaxalign.options import values
from jaxalign.options.declare import check_limits, choice, number, switch, value
from jaxalign.options.search import LONGEST_READ

FORMATS = {
    "-q": "fastq", "-f": "fasta", "-r": "raw", "-c": "literal", "--qseq": "qseq",
    "--detect-format": "fastq-or-fasta",
}  # fmt: skip
FORMATS_WITH_HEADERS = "fastq", "fasta", "fastq-or-fasta"
# The fields of `Input` whose every entry begins a lane, in the order that their lanes are read.
LANE_FIELDS = "first", "interleaved", "tab5", "tab6", "bam", "unpaired"


def _sources(usage: str, help: str) -> Any:
    return value((), usage, help, values.comma_list, repeats=True)


@dataclass(frozen=True, kw_only=True)
class Input:
    """reads (each takes a comma list of files, plain or compressed, with - for standard input)"""

    first: tuple[str, ...] = _sources("-1 FILES", "first mates")
    second: tuple[str, ...] = _sources("-2 FILES", "second mates")
    unpaired: tuple[str, ...] = _sources("-U FILES", "unpaired reads")
    interleaved: tuple[str, ...] = _sources("--interleaved FILES", "pairs, each mate after the other")
    pair_by_name: bool = switch(
        False, "--pair-by-name", "with --interleaved, a read is single unless its neighbour has its name"
    )
    tab5: tuple[str, ...] = _sources("--tab5 --12 FILES", "lines of name, bases, qualities, and a mate's two")
    tab6: tuple[str, ...] = _sources("--tab6 FILES", "the same with a name for each mate")
    bam: tuple[str, ...] = _sources("-b FILES", "unaligned BAM")
    bam_pairs: bool = switch(False, "--align-paired-reads", "with -b, refuse unpaired records")
    preserve_tags: bool = switch(False, "--preserve-tags", "with -b, keep the tags and the read groups")
    format: str = choice(
        "fastq",
        FORMATS,
        "FASTQ, FASTA, a sequence on each line, sequences in place of file names, Illumina's qseq, "
        "or FASTQ or FASTA by how each file begins",
    )
    windows: tuple[int, int] | None = value(
        None, "-F K,I", "cut reads of K bases from FASTA, one every I", values.windows, within=(1, 2**31 - 1)
    )
    qualities: str | None = choice(
        None,
        {"--phred33": "phred33", "--phred64": "phred64", "--solexa-quals": "solexa"}
        | {"--phred33-quals": "phred33", "--phred64-quals": "phred64", "--solexa1.3-quals": "phred64"},
        "how qualities are written [Phred+33, but a file that looks like Phred+64 is refused]",
    )
    integer_qualities: bool = switch(
        False, "--int-quals --integer-quals", "qualities are numbers between spaces"
    )
    qc_filter: bool = switch(False, "--qc-filter", "filter reads that qseq marks as failed")
    whole_names: bool = switch(False, "--sam-no-qname-trunc", "keep what follows a space in a name")
    drop_mate_suffix: bool = switch(
        False, "--drop-mate-suffix", "drop a final /1, /2 or /3 from a single read's name, as from a mate's"
    )
    append_comment: bool = switch(False, "--sam-append-comment", "append each read's comment as tags")
    umi: str | None = value(
        None,
        "--umi name|RX",
        "take a UMI from each name's end or RX tag, write it as RX, and make duplicates share it",
        choices=("name", "RX"),
    )
    skip: int = number(0, "-s --skip", "skip the first N reads or pairs", most=2**62)
    upto: int | None = number(None, "-u --upto --qupto --max-reads", "then take only N", 1, 2**62)
    trim5: int = number(0, "-5 --trim5", "trim N bases from the 5' end")
    trim3: int = number(0, "-3 --trim3", "trim N bases from the 3' end")
    trim_to: tuple[int, int] | None = value(
        None, "--trim-to --max-read-len [3:|5:]N", "trim longer reads to N bases", values.end_and_length
    )
    shard: tuple[int, int] | None = value(
        None, "--shard I/N", "align every Nth read or pair from the Ith, for `jaxalign merge`", values.part_of
    )
    # For each entry of the LANE_FIELDS, the name of its field, in the order of the command line.
    typed_order: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_limits(self)
        if len(self.first) != len(self.second):
            raise UsageError(
                f"-1 names {len(self.first)} files and -2 {len(self.second)}; give a mate for each"
            )
        if not self.lanes:
            raise UsageError("give reads: -U READS, or both -1 R1 and -2 R2")
        for is_wrong, message in self._rules():
            if is_wrong:
                raise UsageError(message)

    def _rules(self) -> list[tuple[Any, str]]:
        """Lists each combination that is refused, as whether it was given and what to say.

        No option may be left with nothing to act on.
        """
        tabbed = self.tab5 or self.tab6
        in_format = self.first or self.unpaired or self.interleaved
        form = "windows" if self.windows else self.format
        flag = "-F" if self.windows else {name: flag for flag, name in FORMATS.items()}[form]
        has_qualities = tabbed or (in_format and form in ("fastq", "fastq-or-fasta", "literal", "qseq"))
        has_comments = tabbed or (in_format and form in FORMATS_WITH_HEADERS)
        return [
            ("" in self.files, "a list of read files has an empty name; remove the stray comma"),
            (self.files.count("-") > 1, "standard input can be read only once; give - for one file"),
            (
                form != "fastq" and not in_format,
                f"{flag} does not apply to -b, --tab5 or --tab6; leave it out",
            ),
            (
                form == "literal" and (self.interleaved or tabbed or self.bam),
                "-c takes sequences from -U, -1 and -2; give files of reads in a run of their own",
            ),
            (
                self.windows and self.format not in FORMATS_WITH_HEADERS,
                "-F reads FASTA; leave out -r, -c, --qseq",
            ),
            (
                self.windows and (self.first or self.interleaved),
                "-F makes unpaired reads; give its file with -U",
            ),
            (
                self.windows and self.windows[0] > LONGEST_READ,
                f"-F cuts reads of at most {LONGEST_READ:,} bases; give a smaller K",
            ),
            (
                self.quality_flags and not has_qualities,
                f"{' '.join(self.quality_flags)}: these reads have no qualities as text; leave it out",
            ),
            (
                self.integer_qualities and self.qualities == "phred64",
                "--int-quals reads numbers and --phred64 letters; give one of them",
            ),
            (
                self.pair_by_name and not (self.interleaved and form in FORMATS_WITH_HEADERS),
                "--pair-by-name is for FASTQ or FASTA; give the reads with --interleaved",
            ),
            (
                self.drop_mate_suffix and self.whole_names,
                "--drop-mate-suffix cannot go with --sam-no-qname-trunc; give either",
            ),
            (self.qc_filter and form != "qseq", "--qc-filter reads qseq's last column; give --qseq too"),
            (self.bam_pairs and not self.bam, "--align-paired-reads is for BAM; give the reads with -b"),
            (self.preserve_tags and not self.bam, "--preserve-tags is for BAM; give the reads with -b"),
            (
                self.append_comment and not has_comments,
                "--sam-append-comment: these reads have no comments; leave it out",
            ),
            (
                self.umi and in_format and form not in FORMATS_WITH_HEADERS,
                f"--umi cannot go with {flag}, whose reads have no UMI in a name or a tag; leave it out",
            ),
            (self.trim_to and (self.trim5 or self.trim3), "--trim-to cannot go with -5 or -3; give either"),
        ]

    @property
    def quality_flags(self) -> list[str]:
        """The options that say how qualities differ from Phred+33 letters."""
        flags = []
        if self.qualities == "phred64":
            flags.append("--phred64")
        if self.qualities == "solexa":
            flags.append("--solexa-quals")
        if self.integer_qualities:
            flags.append("--int-quals")
        return flags

    @property
    def is_plain_fastq(self) -> bool:
        """Whether all reads are parsed where they lie, in no more room than they came in."""
        other_formats = self.tab5 or self.tab6 or self.bam or self.windows or self.format != "fastq"
        return not (other_formats or self.interleaved or self.append_comment)

    @property
    def files(self) -> list[str]:
        return [] if self.format == "literal" else [name for _, names in self.lanes for name in names]

    @property
    def lanes(self) -> list[tuple[str, tuple[str, ...]]]:
        """Lists each source of reads, in the order that they are read, as its kind and its files.

        The kind is "mates" for -1 and -2, and otherwise the name of the field.
        """

        def listed(kind: str) -> tuple[str, ...]:
            names = getattr(self, kind)
            return (",".join(names),) if names and self.format == "literal" else names  # as if one file

        lanes = [("mates", mates) for mates in zip(listed("first"), listed("second"), strict=True)]
        return [*lanes, *((kind, (name,)) for kind in LANE_FIELDS[1:] for name in listed(kind))]

    @property
    def typed_places(self) -> list[int]:
        """For each of `lanes`, its place among them on the command line."""
        if not self.typed_order:
            return list(range(len(self.lanes)))
        fields = list(dict.fromkeys(self.typed_order) if self.format == "literal" else self.typed_order)
        return sorted(range(len(fields)), key=lambda place: LANE_FIELDS.index(fields[place]))
