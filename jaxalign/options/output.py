"""The options that say what is written."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jaxalign.errors import UsageError
from jaxalign.options.declare import check_limits, number, switch, value
from jaxalign.support.sizes import byte_count

CODECS = "gz", "bz2", "zst"
OPTICAL_DISTANCE = 100  # Picard's default
BIN_SIZE = 50
TRACK_MAPQ = 10
SORTING = "--sort or --mark-duplicates; with --shard, give it to `jaxalign merge`"


class ReadGroup(NamedTuple):
    """Holds one @RG line of the header."""

    id: str
    fields: tuple[str, ...] = ()  # each TAG:VALUE

    @property
    def sample(self) -> str | None:
        return next((field[3:] for field in self.fields if field.startswith("SM:")), None)


class ReadFile(NamedTuple):
    """Names a file that --un, --al or their paired forms write reads to."""

    path: Path
    compression: str | None = None  # one of CODECS

    @classmethod
    def parse(cls, name: str, compression: str | None = None) -> "ReadFile":
        return cls(Path(name), compression)


def multiqc_files(prefix: Path | str) -> dict[str, Path]:
    """Returns the file that --multiqc writes for each section."""
    sections = "general", "depth", "fragments", "adapters", "clipping"
    return {section: Path(f"{prefix}.{section}_mqc.json") for section in sections}


@dataclass(frozen=True, kw_only=True)
class Output:
    """output (SAM on standard output unless a file is named)"""

    path: Path | None = value(None, "-o --output FILE", "FILE.bam, FILE.cram or FILE.sam", Path)
    sam: Path | None = value(None, "-S FILE", "write SAM, whatever the file's name", Path)
    compression_level: int | None = number(
        None, "--compression-level", "of BAM or CRAM, from 0 to 9; higher is smaller and slower", most=9
    )
    # From --rg-id and --rg: one for all lanes, or one for each.
    read_groups: tuple[ReadGroup, ...] = ()
    unaligned_records: bool = switch(True, "--no-unal", "write no records of unaligned reads")
    header: bool = switch(True, "--no-head --no-hd --sam-no-hd --sam-nohead", "write no SAM header")
    sequence_lines: bool = switch(True, "--no-sq --sam-no-sq", "write no @SQ lines in a SAM header")
    xeq: bool = switch(False, "--xeq", "write = and X in CIGAR, not M")
    secondary_bases: bool = switch(True, "--omit-sec-seq", "write * for a secondary record's SEQ and QUAL")
    soft_clip_supplementary: bool = switch(
        False, "--soft-clip-supplementary", "with --split, keep the whole read in a supplementary record"
    )
    supplementary_as_secondary: bool = switch(
        False, "--supplementary-as-secondary", "with --split, flag a read's further parts 0x100, not 0x800"
    )
    un: ReadFile | None = value(
        None, "--un FILE", "unpaired reads that do not align", ReadFile.parse, endings=CODECS
    )
    al: ReadFile | None = value(
        None, "--al FILE", "unpaired reads that align", ReadFile.parse, endings=CODECS
    )
    un_conc: ReadFile | None = value(
        None, "--un-conc FILE", "pairs that are not concordant", ReadFile.parse, endings=CODECS
    )
    al_conc: ReadFile | None = value(
        None, "--al-conc FILE", "concordant pairs", ReadFile.parse, endings=CODECS
    )
    sort: bool = switch(False, "--sort", "write coordinate order, and an index beside it")
    bam_index: str | None = value(
        None,
        "--bam-index bai|csi",
        "the kind of index beside a sorted BAM [bai, or csi if a sequence is too long for bai]",
        choices=("bai", "csi"),
    )
    mark_duplicates: bool = switch(False, "--mark-duplicates", "sort, and flag duplicates by Picard's rule")
    duplicate_metrics: Path | None = value(
        None,
        "--duplicate-metrics FILE",
        "where the counts of duplicates go [the output's name, ending in .duplicates.txt]",
        Path,
    )
    optical_distance: int = number(
        OPTICAL_DISTANCE,
        "--optical-distance",
        "pixels within which a duplicate counts as optical; 2500 suits patterned flow cells",
    )
    sort_memory: int | None = value(
        None,
        "--sort-memory SIZE",
        "records held before they spill to disk [half the job's memory, or less if it runs short]",
        byte_count,
    )
    tmp_dir: Path | None = value(
        None, "--tmp-dir FOLDER", "where the sort spills to disk [beside the output]", Path
    )
    coverage: Path | None = value(None, "--coverage FILE", "write the depth as a bigWig; needs --sort", Path)
    bin_size: int = number(BIN_SIZE, "--bin-size", "bases over which --coverage takes each mean", least=1)
    per_million: bool = switch(
        False, "--per-million", "divide --coverage by the millions of reads in it", "--no-per-million"
    )
    whole_fragments: bool = switch(
        False,
        "--whole-fragments",
        "in --coverage, a proper pair also covers the bases between its mates",
        "--no-whole-fragments",
    )
    fragments: Path | None = value(
        None, "--fragments FILE", "write proper pairs as FILE.tsv.gz, with a tabix index; needs --sort", Path
    )
    tn5_shift: bool = switch(
        False, "--tn5-shift", "in --fragments, add 4 to each start and -5 to each end", "--no-tn5-shift"
    )
    track_mapq: int = number(
        TRACK_MAPQ,
        "--track-mapq",
        "the least MAPQ that counts in --coverage, --fragments and the report's depth",
        most=255,
    )
    metrics: Path | None = value(None, "--metrics FILE", "write counts, histograms and times as JSON", Path)
    report: Path | None = value(None, "--report FILE", "write the metrics as a page of HTML with plots", Path)
    multiqc: Path | None = value(
        None, "--multiqc PREFIX", "write the metrics as PREFIX.*_mqc.json, for MultiQC to show", Path
    )

    def __post_init__(self) -> None:
        check_limits(self)
        if self.path and self.sam:
            raise UsageError("give -o or -S, not both")
        if self.format not in ("bam", "cram", "sam"):
            raise UsageError(
                f"-o {self.path}: the name must end in .bam, .cram or .sam; -S writes SAM under any name"
            )
        if self.format != "sam" and not (self.header and self.sequence_lines):
            raise UsageError("--no-head and --no-sq are for SAM; BAM and CRAM need their header")
        if self.duplicate_metrics and not self.mark_duplicates:
            raise UsageError("--duplicate-metrics needs --mark-duplicates")
        if self.optical_distance != OPTICAL_DISTANCE and not self.mark_duplicates:
            raise UsageError("--optical-distance needs --mark-duplicates")
        if self.bam_index and not (self.sorts and self.format == "bam"):
            raise UsageError("--bam-index needs sorted BAM")
        self._check_tracks()

    def _check_tracks(self) -> None:
        for flag, is_given, needed, is_met in (
            ("--coverage", self.coverage, SORTING, self.sorts),
            ("--fragments", self.fragments, SORTING, self.sorts),
            ("--bin-size", self.bin_size != BIN_SIZE, "--coverage", self.coverage),
            ("--per-million", self.per_million, "--coverage", self.coverage),
            ("--whole-fragments", self.whole_fragments, "--coverage", self.coverage),
            ("--tn5-shift", self.tn5_shift, "--fragments", self.fragments),
            ("--track-mapq", self.track_mapq != TRACK_MAPQ, SORTING, self.sorts),
        ):
            if is_given and not is_met:
                raise UsageError(f"{flag} needs {needed}")

    def check_mode(self, split: bool) -> None:
        """Refuses the options that would do nothing in a run with, or without, --split."""
        if self.soft_clip_supplementary and not split:
            raise UsageError("--soft-clip-supplementary needs --split")
        if self.supplementary_as_secondary and not split:
            raise UsageError("--supplementary-as-secondary needs --split")
        if split and not self.secondary_bases:
            raise UsageError("--omit-sec-seq cannot go with --split, whose records all keep their bases")

    @property
    def sorts(self) -> bool:
        return self.sort or self.mark_duplicates

    @property
    def measures(self) -> bool:
        return bool(self.metrics or self.report or self.multiqc)

    @property
    def destination(self) -> Path:
        return self.path or self.sam or Path("-")

    @property
    def format(self) -> str:
        return self.path.suffix.lower()[1:] if self.path else "sam"
