"""The options that decide where reads align, with their presets and their consistency check."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from jaxalign.errors import UsageError
from jaxalign.options.declare import THIS, check_limits, choice, number, switch, value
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
    seed: int = number(0, "--seed", "varies the choice among equally good places")


@dataclass(frozen=True, kw_only=True)
class SeedsAndEffort:
    """seeds and effort (each limit is for one read)"""

    seed_length: int | None = number(None, "-L --seed-len", "the length of a seed [by preset]", 4, 32)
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
    match_bonus: int | None = number(None, "--ma", "with --local, the score of a match [2]", most=15)
    mismatch: tuple[int, int] = value(
        (6, 2),
        "--mp MAX,MIN",
        "a mismatch's penalty at quality 40 and at 0",
        two_numbers(2),
        within=(0, GREATEST_PENALTY),
    )
    ignore_qualities: bool = switch(False, "--ignore-quals", "always charge the greater mismatch penalty")
    n_penalty: int = number(1, "--np", "the penalty for an N in read or reference", most=GREATEST_PENALTY)
    deletion: tuple[int, int] = value(
        (5, 3),
        "--rdg OPEN,EXTEND",
        "a deletion of n bases costs OPEN + n EXTEND",
        two_numbers(3),
        within=(0, GREATEST_PENALTY),
    )
    insertion: tuple[int, int] = value(
        (5, 3), "--rfg OPEN,EXTEND", "the same for insertions", two_numbers(3), within=(0, GREATEST_PENALTY)
    )
    min_score: LengthFunction | None = value(
        None, "--score-min FUNC", "the least valid score [L,-0.6,-0.6; local G,20,8]", LengthFunction.parse
    )
    n_ceiling: LengthFunction = value(
        LengthFunction("L", 0, 0.15),
        "--n-ceil FUNC",
        "the most Ns in a read, or under it",
        LengthFunction.parse,
    )
    gap_barrier: int = number(4, "--gbar", "no gap within this many bases of a read's end", least=1)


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

    def mismatch_penalty(self, quality: int) -> int:
        most, least = self.mismatch
        return least + (most - least) * min(quality, 40) // 40


@dataclass(frozen=True, kw_only=True)
class Options(Pairs, Scores, SeedsAndEffort, Modes):
    """These decide where reads align. Give fields by keyword; None leaves one to the mode and preset."""

    def __post_init__(self) -> None:
        check_limits(self)
        scoring = self.scoring
        minima = [scoring.min_score(length) for length in (2, LONGEST_READ)]
        for wrong, message in (
            (
                self.max_fragment is not None and self.min_fragment > self.max_fragment,
                f"-I {self.min_fragment} is more than -X {self.max_fragment}",
            ),
            (self.most_reported and self.mode != "best", f"-k cannot go with the mode {self.mode}"),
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
            (self.mismatch[0] < self.mismatch[1], "--mp: give the greater penalty first, as in 6,2"),
            (
                not (sum(self.deletion) and sum(self.insertion)),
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
        """Says whether any of these fields differs from its default."""
        return any(getattr(self, name) != getattr(Options, name) for name in names)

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
        given = {name: getattr(self, name) for name in Preset._fields}
        return preset._replace(**{name: value for name, value in given.items() if value is not None})

    @cached_property
    def scoring(self) -> Scheme:
        """The scores in force, with the mode's defaults for those that were not given."""
        if self.scheme == "ed":
            edits = 15 if self.max_distance is None else self.max_distance
            return Scheme(
                match_bonus=0,
                mismatch=(1, 1),
                n_penalty=1,
                deletion=(0, 1),
                insertion=(0, 1),
                min_score=self.min_score or LengthFunction("C", -edits),
                reach=edits,
            )
        usual_bonus = 2 if self.local else 0
        usual_min_score = LOCAL_MIN_SCORE if self.local else END_TO_END_MIN_SCORE
        greater_penalty, _ = self.mismatch
        return Scheme(
            match_bonus=usual_bonus if self.match_bonus is None else self.match_bonus,
            mismatch=(greater_penalty, greater_penalty) if self.ignore_qualities else self.mismatch,
            n_penalty=self.n_penalty,
            deletion=self.deletion,
            insertion=self.insertion,
            min_score=self.min_score or usual_min_score,
            reach=2 * self.dpad if self.max_distance is None else self.max_distance,
        )
