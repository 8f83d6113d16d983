"""Counts of how reads aligned, and Bowtie2's summary of them."""

from dataclasses import dataclass, field

import numpy as np

from jaxalign.alignments import NO_SCORE, Alignments, Kind, Role
from jaxalign.native import native
from jaxalign.options import Options
from jaxalign.output.parts import supplementaries_of_split_reads

# The columns of the counts: how often a read aligned.
NEVER, ONCE, SEVERAL = range(3)

# For each count in a metrics file: its row and column here, and how many reads it counts as one.
SUMMARY_KEYS = {
    "concordant_once": (Kind.CP, ONCE, 2),
    "concordant_several": (Kind.CP, SEVERAL, 2),
    "discordant": (Kind.DP, ONCE, 2),
    **{
        f"{who}_{times}": (kind, column, 1)
        for who, kind in (("mates", Kind.UP), ("unpaired", Kind.UU))
        for times, column in (("unaligned", NEVER), ("once", ONCE), ("several", SEVERAL))
    },
}


@dataclass(frozen=True, eq=False)
class Summary:
    """Counts how reads aligned. Start from `Summary()` and add `Summary.of(records)` for each batch."""

    # Reads (not pairs) by their Kind and by how often they aligned; for CP, how often their pair did.
    counts: np.ndarray = field(default_factory=lambda: np.zeros((len(Kind), 3), np.int64))
    split: int = 0  # reads that have a supplementary alignment

    @classmethod
    def of(cls, records: np.ndarray, extras: Alignments | None = None) -> "Summary":
        summary = cls(split=len(supplementaries_of_split_reads(extras)))
        _count(summary.counts, records)
        return summary

    @classmethod
    def from_keys(cls, keys: dict[str, int]) -> "Summary":
        summary = cls(split=keys["split"])
        for key, (kind, column, reads) in SUMMARY_KEYS.items():
            summary.counts[kind, column] = keys[key] * reads
        return summary

    def as_keys(self) -> dict[str, int]:
        totals = {
            "reads": self.reads,
            "aligned": self.aligned,
            "pairs": self.pairs,
            "unpaired": self.unpaired,
            "split": self.split,
        }
        return totals | {
            key: int(self.counts[kind, column]) // n for key, (kind, column, n) in SUMMARY_KEYS.items()
        }

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.counts + other.counts, self.split + other.split)

    @property
    def reads(self) -> int:
        """The number of reads, with each mate counted as one."""
        return int(self.counts.sum())

    @property
    def aligned(self) -> int:
        return self.reads - int(self.counts[:, NEVER].sum())

    @property
    def unpaired(self) -> int:
        return int(self.counts[Kind.UU].sum())

    @property
    def pairs(self) -> int:
        return (self.reads - self.unpaired) // 2

    def text(self, options: Options) -> str:
        """Returns Bowtie2's summary, in which a pair counts as one read."""
        pairs = self.pairs
        unpaired = self.unpaired
        total = pairs + unpaired
        lines = [f"{total} reads; of these:" if total else "0 reads"]
        if pairs:
            lines += [f"  {_share(pairs, total)} were paired; of these:", *self._pair_lines(pairs, options)]
        if unpaired:
            lines += [f"  {_share(unpaired, total)} were unpaired; of these:"]
            lines += _times_lines("    ", "aligned", self.counts[Kind.UU].tolist())
        lines.append(f"{_percent(self.aligned, self.reads)} overall alignment rate")
        if options.split:  # it comes last, so that programs that read Bowtie2's lines find them unchanged
            lines.append(f"{_share(self.split, self.reads)} of all reads and mates were split into parts")
        return "\n".join(lines) + "\n"

    def _pair_lines(self, pairs: int, options: Options) -> list[str]:
        _, once, several = (self.counts[Kind.CP] // 2).tolist()
        others = pairs - once - several
        discordant = int(self.counts[Kind.DP].sum()) // 2
        mixed = others - discordant
        lines = _times_lines("    ", "aligned concordantly", [others, once, several])
        if options.discordant:
            lines += [
                "    ----",
                f"    {others} pairs aligned concordantly 0 times; of these:",
                f"      {_share(discordant, others)} aligned discordantly 1 time",
            ]
        if options.mixed:
            lines += [
                "    ----",
                f"    {mixed} pairs aligned 0 times concordantly or discordantly; of these:",
                f"      {2 * mixed} mates make up the pairs; of these:",
                *_times_lines("        ", "aligned", self.counts[Kind.UP].tolist()),
            ]
        return lines


@native
def _count(counts: np.ndarray, alignments: np.ndarray) -> None:
    for number in range(len(alignments)):
        read = alignments[number]
        if read.role != Role.PRIMARY:
            continue
        if read.kind >= len(counts):
            raise ValueError("an alignment is of no known kind")
        has_second = read.second_pair != 0 if read.kind == Kind.CP else read.second_score != NO_SCORE
        column = SEVERAL if has_second & (read.kind != Kind.DP) else ONCE
        counts[read.kind, column if read.sequence >= 0 else NEVER] += 1


def _times_lines(indent: str, verb: str, counts: list[int]) -> list[str]:
    return [
        f"{indent}{_share(count, sum(counts))} {verb} {times}"
        for count, times in zip(counts, ["0 times", "exactly 1 time", ">1 times"], strict=True)
    ]


def _share(part: int, whole: int) -> str:
    return f"{part} ({_percent(part, whole)})"


def _percent(part: int, whole: int) -> str:
    return f"{100 * part / max(whole, 1):.2f}%"
