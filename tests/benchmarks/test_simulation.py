"""The benchmarks' data, held to plain string operations and to other programs' readers."""

import gzip
import zlib
from collections import Counter

import numpy as np
import pysam
import pytest

from benchmarks import genomes, repeats, simulation, storage, threads
from benchmarks.data import USUAL, Workspace
from benchmarks.genomes import Genome
from benchmarks.simulation import FOREIGN, Profile

EXACT = Profile(error_rates=((0.0, 0.0), (0.0, 0.0)), mutation_rate=0.0, foreign_share=0.0)


def random_letters(length, seed):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


def genome_of(*sequences):
    codes = (np.array(["ACGTN".index(letter) for letter in letters], np.uint8) for letters in sequences)
    return Genome.of({f"s{number}": bases for number, bases in enumerate(codes)})


def reverse_complement(letters):
    return letters[::-1].translate(str.maketrans("ACGT", "TGCA"))


SEQUENCES = [random_letters(9000, 1) + "N" * 500 + random_letters(3000, 2), "ACGT", random_letters(5001, 3)]
GENOME = genome_of(*SEQUENCES)


def simulated(profile, pairs, seed=1, regions=None, genome=GENOME):
    """Each mate's lines, and the truth."""
    texts = tuple(np.zeros((2, pairs * simulation.record_size(profile)), np.uint8))
    truth = simulation.simulate(genome, texts, profile, seed, regions)
    return [text.tobytes().decode().splitlines() for text in texts], truth


def differences(profile, pairs):
    """[pairs, mate, base]: where reads differ from the reference at their true places."""
    lines, truth = simulated(profile, pairs)
    found = np.zeros((pairs, 2, profile.length), bool)
    for pair, mate in np.ndindex(pairs, 2):
        start = truth.position[pair, mate]
        source = SEQUENCES[truth.sequence[pair, mate]][start : start + profile.length].ljust(profile.length)
        source = reverse_complement(source) if truth.reverse[pair, mate] else source
        read = lines[mate][4 * pair + 1]
        found[pair, mate] = np.frombuffer(read.encode(), np.uint8) != np.frombuffer(source.encode(), np.uint8)
    return found


@pytest.mark.parametrize("length", [36, 150, 400])
def test_reads_come_from_where_the_truth_says(length):
    assert not differences(EXACT._replace(length=length), 500).any()


def test_mates_face_each_other_across_the_fragment():
    _, truth = simulated(Profile(), 20_000)
    planted = truth.sequence[:, 0] != FOREIGN
    sequence, position, reverse = (column[planted] for column in truth)
    fragments = position[reverse] + 150 - position[~reverse]
    assert (sequence[:, 0] == sequence[:, 1]).all()
    assert (fragments.mean(), fragments.std()) == pytest.approx((350, 40), abs=1.5)
    assert reverse[:, 0].mean() == pytest.approx(0.5, abs=0.02)
    assert 1 - planted.mean() == pytest.approx(0.005, rel=0.3)


def test_errors_rise_along_each_mate():
    found = differences(Profile(mutation_rate=0.0, foreign_share=0.0), 10_000)
    by_third = found.reshape(-1, 2, 3, 50).mean(axis=(0, 3))
    assert by_third == pytest.approx(np.array([[0.0025, 0.0055, 0.0085], [0.005, 0.011, 0.017]]), rel=0.1)


def test_mutations_and_their_share_of_indels():
    counts = differences(EXACT._replace(mutation_rate=0.001), 10_000).sum(axis=2)
    # An indel shifts the rest of the read, which shows unless it is within some 7 bases of the end.
    shifted = counts > 4
    assert shifted.mean() == pytest.approx(143 * 0.001 * 0.15, rel=0.15)
    assert counts[~shifted].mean() == pytest.approx(150 * 0.001 * 0.85, rel=0.1)


def test_names_and_qualities():
    (first, second), _ = simulated(Profile(), 5000)
    assert first[::4] == second[::4]
    assert len(set(first[::4])) == 5000
    assert {(name[0], len(name[1:])) for name in first[::4]} == {("@", 40)}
    shares = {quality: count / 750_000 for quality, count in Counter("".join(first[3::4])).items()}
    assert shares == pytest.approx({"F": 14 / 16, ":": 1 / 16, ",": 1 / 16}, abs=0.002)


def test_reads_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    expected, _ = simulated(Profile(), 300)
    monkeypatch.setattr(threads, "CORES", 5)
    monkeypatch.setattr(simulation, "PAIRS_PER_TASK", 7)
    assert simulated(Profile(), 300)[0] == expected
    assert simulated(Profile(), 300, seed=2)[0] != expected


def test_hard_reads():
    (first, _), _ = simulated(Profile(poly_g_share=1.0), 100)
    assert all(read.endswith("G" * 15) for read in first[1::4])
    _, truth = simulated(EXACT, 100, regions=np.array([[1000, 1016]]))
    assert set(truth.position.min(axis=1)) <= set(range(1000, 1016))


def test_a_genome_too_short_for_a_fragment_is_refused():
    with pytest.raises(ValueError, match="as long as a fragment"):
        simulated(EXACT, 1, genome=genome_of("ACGT" * 20))


def test_tandem_repeats_are_found_by_their_unit():
    letters = random_letters(2048, 4) + "CA" * 64 + random_letters(1920, 5) + random_letters(171, 6) * 12
    bases = genome_of(letters).bases
    assert repeats.simple_repeats(bases)[:, 0].tolist() == [2048]
    assert repeats.satellites(bases)[:, 0].tolist() == [4096, 5120]


def test_human_like_copies_keep_only_repeats_and_ns():
    repeat = random_letters(3000, 7)
    chromosome = genome_of(repeat + "N" * 100 + random_letters(3000, 8) + "N" + reverse_complement(repeat))
    copies = genomes.human_like(chromosome, 4)
    same = np.array([copies.sequence(copy) == chromosome.sequence(0) for copy in range(4)])
    assert (same[:, :3000].mean(), same[:, -3000:].mean()) == pytest.approx((0.97, 0.97), abs=0.01)
    assert same[:, 3000:3100].all()
    assert same[:, 3100:6100].mean() == pytest.approx(0.25, abs=0.02)


@pytest.fixture
def fasta(tmp_path):
    genomes.write_fasta(GENOME, tmp_path / "genome.fa")
    return tmp_path / "genome.fa"


def test_fasta_round_trip(fasta):
    with pysam.FastxFile(str(fasta)) as records:
        assert [record.sequence for record in records] == SEQUENCES
    assert np.array_equal(genomes.load_genome(fasta).bases, GENOME.bases)


def test_copies_inflate_to_the_plain_reads(fasta, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PIECE", 70_000)
    data = Workspace(tmp_path, fasta, copies=2, distinct=1000)
    plain, packed, blocked = (data.reads(USUAL, 3000, suffix) for suffix in ("fq", "fq.gz", "fq.bgz"))
    text = plain.second.read_bytes()
    assert text == data.reads(USUAL, 1000).second.read_bytes() * 3
    assert (plain.count, text.count(b"\n"), len(data.truth(packed).position)) == (3000, 6000, 500)
    one_member = zlib.decompressobj(wbits=31)
    assert one_member.decompress(packed.second.read_bytes()) == text
    assert one_member.eof and not one_member.unused_data
    assert gzip.decompress(blocked.second.read_bytes()) == text
    with pysam.BGZFile(str(blocked.second), "rb", None) as stream:
        assert stream.read(len(text) + 1) == text
