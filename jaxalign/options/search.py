"""The options that decide where reads align, with their presets and their consistency check."""

import struct
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

from jaxalign.errors import UsageError
from jaxalign.options.declare import THIS, check_limits, choice, number, switch, value
from jaxalign.options.trimming import Trimming
from jaxalign.options.values import LengthFunction, two_numbers

LONGEST_READ = 1000
LONGEST_FRAGMENT = 100_000
GREATEST_PENALTY = 10_000
MOST_TRIES = 10**9


class Preset(NamedTuple):
    """Holds the values of -D, -R, -L and -i, which a flag such as --sensitive sets together."""

    tries: int
    reseeds: int
    seed_length: int
    seed_interval: LengthFunction


def _preset(tries: int, reseeds: int, seed_length: int, constant: float, slope: float) -> Preset:
    return Preset(tries, reseeds, seed_length, LengthFunction("S", constant, slope))


# End-to-end, then local.
PRESETS = {
    "very-fast": (_preset(5, 1, 22, 0, 2.5), _preset(5, 1, 25, 1, 2.0)),
    "fast": (_preset(10, 2, 22, 0, 2.5), _preset(10, 2, 22, 1, 1.75)),
    "sensitive": (_preset(15, 2, 22, 1, 1.15), _preset(15, 2, 20, 1, 0.75)),
    "very-sensitive": (_preset(20, 3, 20, 1, 0.5), _preset(20, 3, 20, 1, 0.5)),
}
# Bowtie2 holds its default slope as a float32, which decides the minimum where 0.6 (L + 1) is whole.
(_SLOPE,) = struct.unpack("f", struct.pack("f", -0.6))
END_TO_END_MIN_SCORE = LengthFunction("L", _SLOPE, _SLOPE)
LOCAL_MIN_SCORE = LengthFunction("G", 20, 8)


@dataclass(frozen=True, kw_only=True)
class Modes:
    """modes"""

    local: bool = switch(False, "--local", "let the ends of a read be clipped", undo="--end-to-end")
    split: bool = switch(
        False,
        "--split",
        "score, split and pair reads as BWA-MEM does; best for calling variants",
        "--no-split",
    )
    preset: str = choice(
        "sensitive",
        {f"--{name}": name for name in PRESETS}
        | {f"--{name}-local": {THIS: name, "local": True} for name in PRESETS},
        "values for -D, -R, -L and -i, where those are not given",
    )
    mode: str = choice(
        "best",
        {"--best-exact": "best-exact", "-a": "all", "--all": "all"},
        "the best alignment found; the best there is within a bound on edits; or all that are found",
        usage="--mode best|best-exact|all",
    )
    most_reported: int | None = number(None, "-k", "report up to N alignments, or pairs", least=1)
    min_mapq: int = number(0, "-Q --mapQ-filter", "report alignments under this MAPQ as unaligned", most=255)
    forward: bool = switch(True, "--nofw", "do not align reads, or fragments, to the forward strand")
    reverse: bool = switch(True, "--norc", "do not align them to the reverse strand")
    alt_aware: bool = switch(True, "--ignore-alt", "treat ALT contigs as any other sequence")
    seed: int = number(0, "--seed", "varies the choice among equally good places")


@dataclass(frozen=True, kw_only=True)
class SeedsAndEffort:
    """seeds and effort (each limit is for one read)"""

    seed_length: int | None = number(None, "-L --seed-len", "the length of a seed [by preset]", 1, 32)
    seed_interval: LengthFunction | None = value(
        None, "-i --seed-freq FUNC", "the distance between seeds [by preset]", LengthFunction.parse
    )
    seed_mismatches: int = number(0, "-N", "mismatches in a seed", most=1)
    subseed_length: int = number(
        0, "--subseed-len", "with -N 1, keep a seed's last N bases exact and use one index", most=32
    )
    whole_read_search: bool = switch(True, "--no-1mm-upfront", "do not search whole reads with one mismatch")
    reseeds: int | None = number(None, "-R --max-reseed", "further rounds of seeds [by preset]", most=100)
    repetitive_rows: int = number(300, "--rep-seeds", "reseed if seeds have this many hits on average", 1)
    most_ranges: int = number(100, "--max-hits", "seeds whose hits are used in a round, rarest first", 1)
    most_hits: int = number(
        768, "--max-ext", "hits located in the third round; a fourth as many in each before", 1, 4096
    )
    whole_top_range: int = number(0, "--top", "1: use all hits of the rarest seed, up to --max-ext", most=1)
    random_rows: bool = switch(True, "--no-rand", "use a repeat's first hits, not random ones", undo="--rand")
    tries: int | None = number(
        None,
        "-D --max-effort",
        "extensions in a row that may fail; half for pairs [by preset]",
        1,
        MOST_TRIES,
    )
    first_tries: int | None = number(
        None, "--max-effort-init", "the same before any has succeeded [-D]", 1, MOST_TRIES
    )
    free_extensions: int = number(0, "--min-ext", "extensions made before failures count", most=MOST_TRIES)
    dpad: int = number(15, "--dpad", "gaps may shift an alignment by twice this from its seed", most=63)
    shortest_read: int = number(2, "--min-read-len", "shorter reads are filtered")


@dataclass(frozen=True, kw_only=True)
class Scores:
    """scores"""

    scheme: str = choice(
        "sw", {"--sw": "sw", "--ed": "ed"}, "the penalties below, or 1 for each edit", usage="--scoring sw|ed"
    )
    max_distance: int | None = number(
        None,
        "--max-dist",
        "how far gaps may shift an alignment; under --scoring ed, the most edits [2 x --dpad; 15]",
        most=127,
    )
    match_bonus: int | None = number(
        None, "--ma", "with --local or --split, the score of a match [2; split 1]", most=15
    )
    mismatch: tuple[int, int] | None = value(
        None,
        "--mp MAX,MIN",
        "a mismatch's penalty at quality 40 and at 0 [6,2; split 4,4]",
        two_numbers(2),
        within=(0, GREATEST_PENALTY),
    )
    ignore_qualities: bool = switch(False, "--ignore-quals", "always charge the greater mismatch penalty")
    n_penalty: int = number(1, "--np", "the penalty for an N in read or reference", most=GREATEST_PENALTY)
    deletion: tuple[int, int] | None = value(
        None,
        "--rdg OPEN,EXTEND",
        "a deletion of n bases costs OPEN + n EXTEND [5,3; split 6,1]",
        two_numbers(3),
        within=(0, GREATEST_PENALTY),
    )
    insertion: tuple[int, int] | None = value(
        None, "--rfg OPEN,EXTEND", "the same for insertions", two_numbers(3), within=(0, GREATEST_PENALTY)
    )
    min_score: LengthFunction | None = value(
        None,
        "--score-min FUNC",
        "the least valid score [L,-0.6,-0.6; local G,20,8; split C,30,0]",
        LengthFunction.parse,
    )
    n_ceiling: LengthFunction | None = value(
        None,
        "--n-ceil FUNC",
        "the most Ns in a read, or under it [L,0,0.15; split any]",
        LengthFunction.parse,
    )
    gap_barrier: int | None = number(
        None, "--gbar", "no gap within this many bases of a read's end [4; split 1]", least=1
    )


@dataclass(frozen=True, kw_only=True)
class Pairs:
    """pairs"""

    min_fragment: int = number(0, "-I --minins", "the shortest concordant fragment", most=LONGEST_FRAGMENT)
    max_fragment: int | None = number(
        None, "-X --maxins", "the longest [learnt for each lane; 500 or more]", most=LONGEST_FRAGMENT
    )
    orientation: str = choice(
        "fr",
        {f"--{name}": name for name in ("fr", "rf", "ff", "rr")},
        "the strands of mates 1 and 2 when mate 1 is upstream",
    )
    mixed: bool = switch(True, "--no-mixed", "do not align mates singly")
    discordant: bool = switch(True, "--no-discordant", "report no discordant pairs", undo="--discordant")
    dovetail: bool = switch(False, "--dovetail", "let mates run past each other", undo="--no-dovetail")
    contain: bool = switch(True, "--no-contain", "do not let a mate contain the other", undo="--contain")
    overlap: bool = switch(True, "--no-overlap", "do not let mates overlap", undo="--overlap")
    gapped_mates: bool = switch(
        True, "--ungapped-mates -ug", "allow no gaps in a mate found beside the other"
    )


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """with --split"""

    clip_penalty: int = number(5, "--clip-penalty", "what clipping an end must gain", most=100)
    unpaired_penalty: int = number(
        17, "--unpaired-penalty", "what a pair may lose in order to be a proper one", most=GREATEST_PENALTY
    )
    fragment_lengths: tuple[int, int] | None = value(
        None,
        "--fragment-lengths MEAN,SD",
        "the library's mean and standard deviation [learnt for each lane]",
        two_numbers(0),
        within=(0, LONGEST_FRAGMENT),
    )
    five_prime_primary: bool = switch(
        False, "--five-prime-primary", "make primary the part nearest the 5' end"
    )
    rescue: bool = switch(True, "--no-rescue", "do not look for a mate beside the other")
    pairing: bool = switch(True, "--no-pairing", "place each mate on its own, and call no pair proper")


@dataclass(frozen=True)
class Scheme:
    """The scores in force. A gap's pair is its opening and extension penalties."""

    match_bonus: int
    mismatch: tuple[int, int]
    n_penalty: int
    deletion: tuple[int, int]
    insertion: tuple[int, int]
    min_score: LengthFunction
    reach: int  # diagonals to either side of a seed
    n_ceiling: LengthFunction
    gap_barrier: int

    def mismatch_penalty(self, quality: int) -> int:
        most, least = self.mismatch
        return least + (most - least) * min(quality, 40) // 40


END_TO_END = Scheme(
    match_bonus=0,
    mismatch=(6, 2),
    n_penalty=1,
    deletion=(5, 3),
    insertion=(5, 3),
    min_score=END_TO_END_MIN_SCORE,
    reach=30,
    n_ceiling=LengthFunction("L", 0, 0.15),
    gap_barrier=4,
)
LOCAL = replace(END_TO_END, match_bonus=2, min_score=LOCAL_MIN_SCORE)
EDIT_DISTANCE = replace(END_TO_END, mismatch=(1, 1), deletion=(0, 1), insertion=(0, 1))
SPLIT = replace(
    END_TO_END,
    match_bonus=1,
    mismatch=(4, 4),
    deletion=(6, 1),
    insertion=(6, 1),
    min_score=LengthFunction("C", 30),
    n_ceiling=LengthFunction("L", 0, 1),
    gap_barrier=1,
)
SPLIT_SEED_LENGTH = 19


@dataclass(frozen=True, kw_only=True)
class Options(Trimming, Splitting, Pairs, Scores, SeedsAndEffort, Modes):
    """These decide where reads align. Give fields by keyword; None leaves one to the mode and preset."""

    def __post_init__(self) -> None:
        check_limits(self)
        self.check_trimming()
        if self.split:  # it is a kind of local alignment
            object.__setattr__(self, "local", True)
        scoring = self.scoring
        minima = [scoring.min_score(length) for length in (2, LONGEST_READ)]
        for wrong, message in (
            (
                self.max_fragment is not None and self.min_fragment > self.max_fragment,
                f"-I {self.min_fragment} is more than -X {self.max_fragment}",
            ),
            (self.most_reported and self.mode != "best", f"-k cannot go with the mode {self.mode}"),
            (
                self.split and (self.most_reported or self.mode != "best"),
                "--split cannot go with -k, -a or best-exact",
            ),
            (
                self.split and len(set(minima)) > 1,
                "with --split, --score-min must be a constant, as in C,30,0",
            ),
            (self.split and self.seeding.seed_length < 4, "with --split, -L must be 4 or more"),
            (self.split and self.scheme == "ed", "--split cannot go with --scoring ed"),
            (self.split and self.min_mapq, "--split cannot go with -Q; filter its output by MAPQ"),
            (
                self.split and self._sets("mixed", "discordant", "dovetail", "contain", "overlap"),
                "--split cannot go with --no-mixed, --no-discordant, --dovetail, --no-contain "
                "or --no-overlap",
            ),
            (
                self.split and (self._sets("preset", "dpad", "max_distance") or scoring.match_bonus > 3),
                "--split cannot go with a preset, --dpad, --max-dist, or --ma over 3",
            ),
            (
                not self.split and self._sets(*Splitting.__dataclass_fields__),
                "--clip-penalty, --unpaired-penalty, --fragment-lengths, --five-prime-primary, --no-rescue "
                "and --no-pairing need --split",
            ),
            (self.min_mapq and (self.most_reported or self.mode == "all"), "-Q cannot go with -k or -a"),
            (
                scoring.match_bonus > 4 and scoring.reach > 31,
                "with --dpad over 15 or --max-dist over 31, --ma may be 4 at most",
            ),
            (self.local and self.mode == "best-exact", "--mode best-exact is end-to-end: drop --local"),
            (self.local and self.scheme == "ed", "--scoring ed is end-to-end: drop --local"),
            (self.match_bonus and not self.local, "--ma needs --local"),
            (self.local and not scoring.match_bonus, "--local needs --ma of 1 or more"),
            (self.local and min(minima) <= 0, "with --local, --score-min must be above 0 at every length"),
            (
                self.mismatch and self.mismatch[0] < self.mismatch[1],
                "--mp: give the greater penalty first, as in 6,2",
            ),
            (
                not (sum(scoring.deletion) and sum(scoring.insertion)),
                "--rdg and --rfg must make a gap cost 1 or more",
            ),
            (self.subseed_length and not self.seed_mismatches, "--subseed-len needs -N 1"),
            (
                self.scheme == "ed" and self._sets("mismatch", "n_penalty", "deletion", "insertion", "dpad"),
                "--scoring ed cannot go with --mp, --np, --rdg, --rfg or --dpad",
            ),
            (self._sets("max_distance") and self._sets("dpad"), "--max-dist and --dpad both set the band"),
        ):
            if wrong:
                raise UsageError(message)

    def _sets(self, *names: str) -> bool:
        """Says whether any of these fields differs from what it is when no option is given."""
        defaults = {name: (getattr(Options, name), getattr(END_TO_END, name, None)) for name in names}
        return any(getattr(self, name) not in defaults[name] for name in names)

    @property
    def warnings(self) -> list[str]:
        """These describe settings that are allowed, but may not do what was meant."""
        if not self.local and max(map(self.scoring.min_score, (2, LONGEST_READ))) > 0:
            return ["--score-min is over 0 at some lengths; end-to-end, it is taken as 0 there"]
        return []

    @property
    def most_listed(self) -> int:
        """The most alignments that -k or -a lets a read have, or 0 if neither was given."""
        if self.mode == "all":
            return 2**31 - 1
        return self.most_reported or 0

    @property
    def reversed_when_upstream(self) -> tuple[bool, bool]:
        """For mates 1 and 2: whether it is on the reverse strand in a concordant pair that it begins."""
        # Mate 2 is upstream when the fragment is on the reverse strand, so its strand is turned once more.
        return self.orientation[0] == "r", self.orientation[1] == "f"

    @property
    def lists(self) -> bool:
        """Whether the exhaustive search follows the usual one."""
        return self.mode == "best-exact" or self.most_listed > 1

    @cached_property
    def seeding(self) -> Preset:
        """The preset's values, where no option overrides them."""
        end_to_end, local = PRESETS[self.preset]
        preset = local if self.local else end_to_end
        if self.split:
            seed_length = self.seed_length or SPLIT_SEED_LENGTH
            preset = local._replace(seed_length=seed_length, seed_interval=LengthFunction("C", seed_length))
        given = {name: getattr(self, name) for name in Preset._fields}
        return preset._replace(**{name: value for name, value in given.items() if value is not None})

    @cached_property
    def scoring(self) -> Scheme:
        """The scores in force, with the mode's defaults for those that were not given."""
        if self.scheme == "ed":
            edits = 15 if self.max_distance is None else self.max_distance
            usual = replace(EDIT_DISTANCE, min_score=LengthFunction("C", -edits), reach=edits)
        else:
            usual = SPLIT if self.split else LOCAL if self.local else END_TO_END
            usual = replace(usual, reach=2 * self.dpad if self.max_distance is None else self.max_distance)
        given = {field.name: getattr(self, field.name, None) for field in fields(Scheme)}
        scoring = replace(usual, **{name: value for name, value in given.items() if value is not None})
        if self.ignore_qualities:
            greater_penalty, _ = scoring.mismatch
            scoring = replace(scoring, mismatch=(greater_penalty, greater_penalty))
        return scoring
