"""Published pipelines, from building an index to their final table, with Bowtie2 and with our links.

They are taken from PATH, as is Bowtie2. All databases are toys, and nothing is downloaded.
"""

import gzip
import json
import os
import re
import shutil
import sys

import pipeline_samples
import pytest
from workflows import CHECKOUT, run

TOLERANCE = 0.005


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    run([sys.executable, "-m", "jaxalign", "link-bowtie2", folder], CHECKOUT)
    return folder


@pytest.fixture
def compare(links, tmp_path):
    """Runs a script with each aligner. In each table of `results`, the counts may differ by 0.5% in all."""

    def compare(write_inputs, script, results):
        found = {}
        for aligner, path in ("bowtie2", []), ("jaxalign", [str(links)]):
            folder = tmp_path / aligner
            folder.mkdir()
            write_inputs(folder)
            variables = {
                "PATH": os.pathsep.join([*path, os.environ["PATH"]]),
                "PYTHONPATH": "",
                "REF_PATH": os.devnull,
                "HOSTILE_CACHE_DIR": str(folder / "cache"),
            }
            (folder / "log").write_text(run(["bash", "-euo", "pipefail", "-c", script], folder, **variables))
            assert any(folder.rglob("*.jxi")) == (aligner == "jaxalign")
            found[aligner] = results(folder)
        for name, theirs in found["bowtie2"].items():
            ours = found["jaxalign"][name]
            total = sum(theirs.values())
            difference = sum(abs(theirs.get(key, 0) - ours.get(key, 0)) for key in {*theirs, *ours})
            print(f"{name}: Bowtie2 {total:g}, jaxalign {sum(ours.values()):g}, differences {difference:g}")
            assert total > 0, name
            assert difference <= TOLERANCE * total, name

    return compare


def rows(path):
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]


def reads_in(folder, pattern):
    """Each read counts as one, under the name of its file and its own."""
    return {(path.name, row[0]): 1 for path in folder.glob(pattern) for row in rows(path)[::4]}


@pytest.mark.skipif(not shutil.which("bismark"), reason="Bismark is in no package registry; put it on PATH")
@pytest.mark.parametrize("reads", ["r_1.fq", "-1 r_1.fq -2 r_2.fq", "--non_directional -1 r_1.fq -2 r_2.fq"])
def test_bismark(compare, reads):
    def results(folder):
        [report] = folder.glob("*E_report.txt")
        [calls] = folder.glob("*.bismark.cov.gz")
        return {
            "unique hits": {"all": int(re.search(r"unique best hit.*\t(\d+)", report.read_text())[1])},
            "calls at each CpG": {(*row[:2], n): int(row[n]) for row in rows(calls) for n in (4, 5)},
        }

    script = f"""
        bismark_genome_preparation genome
        bismark --genome genome {reads}
        bismark_methylation_extractor --bedGraph *.bam
    """
    compare(lambda folder: pipeline_samples.bisulphite_library(folder, "non_" not in reads), script, results)


@pytest.mark.parametrize("reads", ["--unpaired r_1.fq", "--input1 r_1.fq --input2 r_2.fq"])
def test_kneaddata(compare, reads):
    script = f"""
        mkdir db
        bowtie2-build host.fa db/host
        kneaddata {reads} --reference-db db --output out --bypass-trim --bypass-trf
    """

    def results(folder):
        removed = reads_in(folder, "out/*contam*.fastq")
        return {"removed": removed, "kept": dict(reads_in(folder, "out/*.fastq").items() - removed.items())}

    compare(pipeline_samples.host_and_microbe, script, results)


@pytest.mark.parametrize("reads", ["--fastq1 r_1.fq --aligner bowtie2", "--fastq1 r_1.fq --fastq2 r_2.fq"])
def test_hostile(compare, reads):
    script = f"""
        bowtie2-build host.fa host
        hostile clean --airplane --index "$PWD/host" {reads} --threads 2 > counts.json
    """

    def results(folder):
        [counts] = json.loads((folder / "counts.json").read_text())
        return {"removed": {"all": counts["reads_removed"]}, "kept": reads_in(folder, "*.clean*.fastq.gz")}

    compare(pipeline_samples.host_and_microbe, script, results)


def test_metaphlan(compare):
    script = """
        bowtie2-build --usage
        bowtie2-build --quiet --threads 2 --large-index -f db/toy.fna db/toy
        metaphlan r_1.fq,r_2.fq --input_type fastq --offline --db_dir db --index toy --nproc 2 \
            --mapout markers.tsv -o profile.tsv
    """

    def results(folder):
        return {
            "reads on markers": {tuple(row): 1 for row in rows(folder / "markers.tsv")},
            "percentages": {row[0]: float(row[2]) for row in rows(folder / "profile.tsv") if "t__" in row[0]},
        }

    compare(pipeline_samples.metaphlan_database, script, results)


def test_humann(compare):
    script = """
        humann --input r_1.fq --output out --nucleotide-database pangenomes --bypass-prescreen \
            --bypass-translated-search --pathways-database reactions.tsv,pathways.tsv --minpath off \
            --count-normalization Counts
    """

    def results(folder):
        [table] = folder.glob("out/*genefamilies.tsv")
        return {"reads in gene families": {name: float(count) for name, count in rows(table) if "|" in name}}

    compare(pipeline_samples.humann_database, script, results)


@pytest.mark.parametrize("reads", ["r_1.fq", "--paired-end r_1.fq r_2.fq"])
def test_rsem(compare, reads):
    script = f"""
        aligner=(--bowtie2 --bowtie2-path "$(dirname "$(command -v bowtie2)")")  # or it looks beside itself
        rsem-prepare-reference "${{aligner[@]}}" transcripts.fa reference
        rsem-calculate-expression "${{aligner[@]}}" --no-bam-output -p 2 {reads} reference sample
    """

    def results(folder):
        return {"expected counts": {r[0]: float(r[4]) for r in rows(folder / "sample.isoforms.results")[1:]}}

    compare(pipeline_samples.transcriptome, script, results)
