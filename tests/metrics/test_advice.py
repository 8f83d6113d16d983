"""The line of advice: given where reads were made to deserve it, and not otherwise."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from metrics_samples import measure
from samples import GENOME, PLAIN, Read, library, pair_at, random_bases, read_of

from jaxalign.alignments import ALIGNMENT, NO_SCORE, Alignments, Filter, Kind
from jaxalign.index.build import build_index
from jaxalign.index.layout import PADDING
from jaxalign.index.reference import Reference
from jaxalign.index.search import find_words
from jaxalign.index.store import load_index
from jaxalign.reads.memory import batch_from_sequences

rng = random.Random(1)
PAIRS = library(rng, 60, 350, 30)
FOREIGN = [tuple(read_of(random_bases(rng, 150)) for _ in range(2)) for _ in range(60)]
ADAPTER = random_bases(rng, 70)
INSERTS = [PLAIN[start : start + 80] for start in range(0, 6000, 100)]
READ_THROUGH = [(read_of(i + ADAPTER), read_of(read_of(i).flipped().bases + ADAPTER)) for i in INSERTS]
# Which mates of an fr pair to turn round.
TURNS = {"fr": (False, False), "rf": (True, True), "ff": (False, True), "rr": (True, False)}


def turned(pairs, orientation):
    return [tuple(map(Read.flipped, pair, TURNS[orientation])) for pair in pairs]


@pytest.mark.parametrize(
    ("pairs", "advice"),
    [
        (PAIRS + FOREIGN, None),
        (FOREIGN[:5], None),
        (turned(PAIRS, "rf"), "100% of the pairs .* orientation rf, not fr; try --rf"),
        (PAIRS * 3 + READ_THROUGH[:20], "about 10% of the reads .* try --local"),
        (PAIRS[:1] + FOREIGN[:49], r"almost nothing aligned \(2.00%\), and few match .* the right one"),
        (PAIRS * 9 + [pair_at(start, 910) for start in range(30)], "30 pairs .* limit; try -X 950"),
        (PAIRS * 9 + [pair_at(start, 910) for start in range(5)], None),
    ],
    ids=["half foreign", "too few", "facing outward", "adapter", "another genome", "long pairs", "chimeras"],
)
def test_a_run_ends_with_it(command, pairs, advice):
    command.lines(pairs)
    last_lines = command.err.partition("% overall alignment rate\n")[2]
    assert re.fullmatch(f"Advice: {advice}\n" if advice else "", last_lines)


@pytest.fixture
def advise(genome_index, tmp_path):
    """Takes pairs that are unaligned, unless `fields` say otherwise."""
    index = load_index(genome_index, 1)

    def advise(pairs, fields=(), size=1000, **options):
        batch = batch_from_sequences([read.bases for pair in pairs for read in pair], paired=True)
        parts = []
        for first in range(0, len(pairs), size):
            own = replace(batch, reads=batch.reads[2 * first :][: 2 * size], first=first)
            records = np.zeros(len(own.reads), ALIGNMENT)
            blank = {"read": range(len(records)), "sequence": -1, "kind": Kind.UP, "second_score": NO_SCORE}
            for field, values in (blank | dict(fields)).items():
                records[field] = np.resize(values, len(records))
            parts.append((own, Alignments(records, np.zeros((len(records), 1), np.int32))))
        return measure(tmp_path, index, parts, **options)

    return advise


@pytest.mark.parametrize("given", TURNS)
@pytest.mark.parametrize("actual", TURNS)
def test_orientation_is_judged_against_the_option(advise, given, actual):
    one, two = (strand == "r" for strand in actual)
    # The fragment on the forward strand, and then on the reverse.
    fields = {"sequence": 0, "position": [0, 200, 200, 0], "reverse": [one, two, not one, not two]}
    advice = advise(PAIRS, fields, orientation=given)["advice"]
    assert advice is None if given == actual else re.fullmatch(f"Advice: 100% .* try --{actual}", advice)


def test_mates_that_ran_past_each_other_are_no_other_orientation(advise):
    assert advise(PAIRS, {"sequence": 0, "position": [10, 0], "reverse": [0, 1]})["advice"] is None


@pytest.mark.parametrize(
    ("pairs", "ending"),
    [
        *((turned(PAIRS, orientation), f"try --{orientation}") for orientation in ("rf", "ff", "rr")),
        (READ_THROUGH, "try --local"),
        ([pair_at(start, 2020) for start in range(60)], "try -X 2050"),
        (PAIRS, "check the limits on pairs, strands, scores and MAPQ"),
    ],
)
def test_the_cause_is_found_when_only_concordant_pairs_are_reported(advise, pairs, ending):
    assert advise(pairs, mixed=False, discordant=False)["advice"].endswith(ending)


def test_local_is_not_advised_to_a_local_run(advise):
    assert "--local" not in advise(READ_THROUGH, local=True)["advice"]


def test_filtered_reads_are_not_blamed_on_the_reference(advise):
    assert "most were filtered" in advise(PAIRS, {"filter": Filter.LN})["advice"]


def test_the_sample_spans_the_input_however_it_is_batched(advise):
    pairs = FOREIGN * 12 + READ_THROUGH * 4
    evidence = advise(pairs)["evidence"]
    assert evidence["match_in_part"] / evidence["reads"] == pytest.approx(0.25, abs=0.02)
    assert advise(pairs, size=37)["evidence"] == evidence


@pytest.mark.parametrize("rate", [1, 4])
def test_words_are_found_where_they_are(rate):
    text = GENOME["next"]
    index = build_index(Reference.from_sequences({"next": text}), 1, (rate, 8))
    words = [text[start : start + 20] for start in range(0, len(text) - 19, 11)] + [random_bases(rng, 20)]
    found = find_words(index, np.array([["ACGT".index(base) for base in word] for word in words], np.uint8))
    assert found.tolist() == [PADDING + text.index(word) if word in text else -1 for word in words]
