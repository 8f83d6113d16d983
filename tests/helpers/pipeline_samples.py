"""Toy genomes, databases and reads for the pipelines that tests/deployment/test_pipelines.py runs."""

import bz2
import pickle
import random

READ_LENGTH = 100
FRAGMENTS = 3000
ERROR_RATE = 0.005
COMPLEMENTS = str.maketrans("ACGT", "TGCA")


def bases(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def flipped(sequence):
    return sequence[::-1].translate(COMPLEMENTS)


def mutated(rng, sequence, rate):
    """One change in ten is a gap."""
    changes = [*"ACGT" * 4, "", "GT"]
    return "".join(rng.choice(changes) if rng.random() < rate else base for base in sequence)


def write_fasta(path, sequences):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in sequences.items()))


def genome(rng):
    """Two chromosomes, with an exact repeat, a family of diverged ones, and a run of N."""
    exact, family = bases(rng, 1000), bases(rng, 300)

    def chromosome():
        copies = (bases(rng, 5000) + mutated(rng, family, 0.08) for _ in range(10))
        return "".join(copies) + exact + bases(rng, 2000) + "N" * 200 + bases(rng, 2000)

    return {"chr1": chromosome(), "chr2": chromosome()}


def fragments(rng, sequences, weights=None):
    """Pieces of either strand."""
    for sequence in rng.choices(list(sequences), weights, k=FRAGMENTS):
        length = min(max(round(rng.gauss(250, 60)), READ_LENGTH + 10), len(sequence))
        piece = sequence[rng.randrange(len(sequence) - length + 1) :][:length]
        yield rng.choice([piece, flipped(piece)])


def converted(rng, fragment):
    """Bisulphite turns each C into T, apart from the methylated ones, which are most of those before a G."""
    following = fragment[1:] + "N"
    return "".join(
        "T" if base == "C" and rng.random() > (0.7 if after == "G" else 0.02) else base
        for base, after in zip(fragment, following, strict=True)
    )


def write_reads(rng, folder, pieces, error_rate=ERROR_RATE):
    """Writes r_1.fq and r_2.fq. As in real files, the comments of some mates differ in more than a number."""
    with (folder / "r_1.fq").open("w") as first, (folder / "r_2.fq").open("w") as second:
        for number, piece in enumerate(pieces):
            for mate, file, strand in (1, first, piece), (2, second, flipped(piece)):
                read = mutated(rng, strand[: READ_LENGTH + 10], error_rate)[:READ_LENGTH]
                qualities = "".join(rng.choices("F:,", [90, 7, 3], k=len(read)))
                barcode = "ACGTNC" if (number % 7, mate) == (3, 2) else "ACGTAC"
                file.write(f"@M1:7:FC:1:1101:{number}:9 {mate}:N:0:{barcode}\n{read}\n+\n{qualities}\n")


def bisulphite_library(folder, directional=True):
    rng = random.Random(1)
    chromosomes = genome(rng)
    for name, letters in chromosomes.items():  # so that Bismark passes a comma list
        write_fasta(folder / "genome" / f"{name}.fa", {name: letters})
    pieces = [converted(rng, piece) for piece in fragments(rng, chromosomes.values())]
    write_reads(rng, folder, pieces if directional else [rng.choice([p, flipped(p)]) for p in pieces])


def host_and_microbe(folder):
    rng = random.Random(2)
    host = genome(rng)
    write_fasta(folder / "host.fa", host)
    individual = [mutated(rng, letters, 0.002) for letters in host.values()]
    write_reads(rng, folder, list(fragments(rng, [*individual, bases(rng, 50_000)])))


def transcriptome(folder):
    """Each gene has three isoforms that share exons."""
    rng = random.Random(3)
    transcripts = {}
    for gene in range(10):
        exons = [bases(rng, 300) for _ in range(4)]
        for number, used in enumerate(([0, 1, 2, 3], [0, 2, 3], [0, 1, 3])):
            transcripts[f"g{gene}.t{number}"] = "".join(exons[exon] for exon in used)
    write_fasta(folder / "transcripts.fa", transcripts)
    weights = [rng.lognormvariate(0, 1) for _ in transcripts]
    # Errors are few, since Debian's Bowtie2 2.5.0 misses a pair if both mates have two.
    write_reads(rng, folder, list(fragments(rng, transcripts.values(), weights)), error_rate=0.002)


def _community(folder):
    """Writes the reads of four strains, and returns the genes of each one's species."""
    rng = random.Random(4)
    species = [[bases(rng, 900) for _ in range(12)] for _ in range(4)]
    strains = [mutated(rng, "".join(genes), 0.01) for genes in species]
    write_reads(rng, folder, list(fragments(rng, strains, [8, 4, 2, 1])))
    return species


def metaphlan_database(folder):
    """Writes the markers as db/toy.fna, and their taxonomy as db/toy.pkl."""
    markers, described, taxonomy = {}, {}, {}
    for number, genes in enumerate(_community(folder), 1):
        clade = f"t__SGB{number}"
        taxon = f"k__Bacteria|p__P|c__C|o__O|f__F|g__G|s__G_species{number}|{clade}"
        taxonomy[taxon] = f"2|3|4|5|6|7|{10 + number}|", 10_000
        for gene, letters in enumerate(genes):
            name = f"UniRef90_M{number}x{gene}|1__4|SGB{number}"
            markers[name] = letters
            described[name] = {"clade": clade, "ext": [], "len": len(letters), "taxon": taxon}
    write_fasta(folder / "db" / "toy.fna", markers)
    database = {"taxonomy": taxonomy, "markers": described, "merged_taxon": {}}
    (folder / "db" / "toy.pkl").write_bytes(bz2.compress(pickle.dumps(database)))


def humann_database(folder):
    """Writes a pangenome for each species, and one pathway of one reaction."""
    for number, genes in enumerate(_community(folder), 1):
        names = (
            f"{number}x{gene}|g__G.s__G_species{number}|UniRef90_F{gene}|UniRef50_F{gene}|{len(letters)}"
            for gene, letters in enumerate(genes)
        )
        write_fasta(
            folder / "pangenomes" / f"SGB{number}_pangenome90.fna", dict(zip(names, genes, strict=True))
        )
    (folder / "reactions.tsv").write_text("RXN\t1.1.1.1\tUniRef90_F0\n")
    (folder / "pathways.tsv").write_text("PWY\tRXN\n")
