"""Turns a rule's inputs, outputs and params into a command. `job` is a script's `snakemake` object."""

import csv
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxalign.errors import UsageError
from jaxalign.index.paths import BWA_ENDINGS, find_alt_file
from jaxalign.options.output import CODECS
from jaxalign.workflow.gpus import own_gpu
from jaxalign.workflow.launch import Launch, launcher
from jaxalign.workflow.read_formats import read_format

READ_INPUTS = {"first": "-1", "second": "-2", "unpaired": "-U"}
OPTION_OF_FORMAT = {"bam": "-b", "tab5": "--tab5", "tab6": "--tab6"}
SINGLE_READ_OUTPUTS = {"unaligned": "--un", "unpaired": "--al"}
PAIRED_READ_OUTPUTS = {"unconcordant": "--un-conc", "concordant": "--al-conc"}
PLAIN_OUTPUTS = {
    "metrics": "--metrics",
    "report": "--report",
    "duplicates": "--duplicate-metrics",
    "coverage": "--coverage",
    "fragments": "--fragments",
}
NAMED_OUTPUTS = ("idx", "fragments_idx", *PLAIN_OUTPUTS, *SINGLE_READ_OUTPUTS, *PAIRED_READ_OUTPUTS)
INDEXED_FORMATS = ".bam.bai", ".bam.csi", ".cram.crai"
BOWTIE2_ENDING = re.compile(r"(\.rev)?\.[1-4]\.bt2l?$")
# A rule may list the `.alt` file with a BWA index, and the two files that BWA-MEM2 has of its own.
BWA_ENDING = re.compile(f"({'|'.join(map(re.escape, (*BWA_ENDINGS, '.alt', '.0123', '.bwt.2bit.64')))})$")


def index(job: Any) -> None:
    with launcher(job) as launch:
        references = _files(job.input, "ref")
        outputs = list(job.output)
        if len(references) != 1:
            raise UsageError("the input ref must be one FASTA file; join several with cat")
        if len(outputs) != 1 or not outputs[0].endswith(".jxi"):
            raise UsageError("the index is one file; name the only output PREFIX.jxi")
        _check_alt(job, references[0])
        launch(["index", *_common(job), "--", references[0], outputs[0].removesuffix(".jxi")])


def align(job: Any) -> None:
    with launcher(job) as launch, ExitStack() as stack:
        links = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxalign-")))
        arguments = [_index(job), *read_options(job, links), *_read_groups(job)]
        arguments += [*_outputs(job), *_read_outputs(job, links)]
        if any(map(job.output.get, ("idx", "coverage", "fragments"))):
            arguments.append("--sort")
        if job.params.get("shard"):
            arguments.append(f"--shard={job.params.shard}")
        _align_on_device(job, launch, arguments)
        _deliver_alignment_index(job)


def align_group(job: Any) -> None:
    """Aligns the param `rows` as a sheet. The param `files` has the outputs' names, with {sample} in each."""
    with launcher(job) as launch, tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".tsv") as sheet:
        columns = {column: None for row in job.params.rows for column in row}
        writer = csv.DictWriter(sheet, columns, dialect="excel-tab", quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(job.params.rows)
        sheet.flush()
        files = job.params.files
        outputs = _output_options(files["alignments"], files)
        _align_on_device(job, launch, [_index(job), f"--sample-sheet={sheet.name}", *outputs, "--sort"])


def _align_on_device(job: Any, launch: Launch, arguments: list[str]) -> None:
    has_gpu = job.resources.get("gpu") or "gpu" in job.resources.get("gres", "")
    with ExitStack() as stack:
        variables = stack.enter_context(own_gpu()) if has_gpu else {}
        launch(["align", *arguments, f"--device={'gpu' if has_gpu else 'cpu'}", *_common(job)], variables)


def merge(job: Any) -> None:
    with launcher(job) as launch:
        launch(["merge", _index(job), *_outputs(job), *_common(job), "--", *_files(job.input, "shards")])
        _deliver_alignment_index(job)


def report(job: Any) -> None:
    with launcher(job) as launch:
        prefix = Path(job.output.multiqc[0]).with_name(job.wildcards.sample)
        files = f"--metrics={job.output.metrics}", f"--report={job.output.report}", f"--multiqc={prefix}"
        launch(["report", *files, "--", *job.input])
    Path(job.output.summary).write_bytes(Path(job.log[0]).read_bytes())
    if job.params.tells_advice:
        for line in advice_in(job.wildcards.sample, Path(job.output.summary)):
            print(line, file=sys.stderr)


def advice_in(sample: str, summary: Path) -> list[str]:
    """Returns the advice of a sample's summary, if that has been made and has any, for the console."""
    lines = summary.read_text(errors="replace").splitlines() if summary.exists() else []
    return [
        f"Advice for {sample}{line.removeprefix('Advice')}" for line in lines if line.startswith("Advice:")
    ]


def _files(named: Any, name: str) -> list[str]:
    files = named.get(name) or []
    return [str(files)] if isinstance(files, str) else list(map(str, files))


def _common(job: Any) -> list[str]:
    try:
        return [f"--threads={job.threads}", *shlex.split(job.params.get("extra") or "")]
    except ValueError as error:
        raise UsageError(f"the param extra: {error}") from error


def _index(job: Any) -> str:
    prefixes = {BOWTIE2_ENDING.sub("", BWA_ENDING.sub("", file)) for file in _files(job.input, "idx")}
    if len(prefixes) != 1:
        raise UsageError("the input idx must be one .jxi file, or the files of one Bowtie2 or BWA index")
    prefix = prefixes.pop()
    _check_alt(job, prefix)
    return f"-x={prefix}"


def _check_alt(job: Any, reference: str) -> None:
    """Refuses an input `alt` that the command would not read, since it finds that file by its name."""
    found = find_alt_file([Path(reference)])
    for file in _files(job.input, "alt"):
        if not (found and found.samefile(file)):
            raise UsageError(f"the input alt must be {reference.removesuffix('.jxi')}.alt; link {file} there")


def read_options(job: Any, links: Path) -> Iterator[str]:
    """Yields the options that name the reads and their format."""
    sample = _files(job.input, "sample")
    lists = {flag: _files(job.input, name) for name, flag in READ_INPUTS.items()}
    if bool(sample) == any(lists.values()):
        raise UsageError("give reads either as the input sample, or as first, second and unpaired")
    if sample:
        if len(sample) > (1 if job.params.get("interleaved") else 2):
            raise UsageError(
                "the input sample must be one file of reads, or two of mates; one if interleaved"
            )
        single = "--interleaved" if job.params.get("interleaved") else "-U"
        lists = {"-1": sample[:1], "-2": sample[1:]} if len(sample) == 2 else {single: sample}
    form = read_format([file for files in lists.values() for file in files])
    if form == "fasta":
        yield "-f"
    elif form in OPTION_OF_FORMAT:
        if lists.get("-1") or lists.get("-2"):
            raise UsageError(f"a {form} file holds both mates of its pairs; give it alone, not as a mate")
        lists = {OPTION_OF_FORMAT[form]: sample or lists["-U"]}
    # Pairs come first, as they do in the param read_groups.
    for flag, files in lists.items():
        if files:
            yield f"{flag}={','.join(_without_commas(file, links) for file in files)}"


def _without_commas(file: str, links: Path) -> str:
    """Returns the path, or a link to it if it has a comma, which to the command would start the next lane."""
    if "," not in file:
        return file
    link = Path(tempfile.mkdtemp(dir=links)) / Path(file).name.replace(",", "_")
    link.symlink_to(Path(file).resolve())
    return str(link)


def _read_groups(job: Any) -> Iterator[str]:
    for name, *fields in job.params.get("read_groups") or []:
        yield f"--rg-id={name}"
        yield from (f"--rg={field}" for field in fields)


def _outputs(job: Any) -> Iterator[str]:
    alignments, *others = job.output
    known = {file for name in NAMED_OUTPUTS for file in _files(job.output, name)}
    if unknown := [file for file in others if file not in known]:
        raise UsageError(f"cannot make {unknown[0]}; after the first, outputs are {', '.join(NAMED_OUTPUTS)}")
    return _output_options(alignments, job.output)


def _output_options(alignments: str, named: Any) -> Iterator[str]:
    yield f"--output={alignments}"
    wanted = named.get("idx")
    if wanted and Path(alignments).suffix + Path(wanted).suffix not in INDEXED_FORMATS:
        raise UsageError("the output idx must be a .bai or .csi file for BAM, or a .crai file for CRAM")
    if wanted and Path(alignments).suffix == ".bam":
        yield f"--bam-index={Path(wanted).suffix[1:]}"
    if named.get("fragments_idx") not in (
        None,
        *(f"{named.get('fragments')}.{kind}" for kind in ("tbi", "csi")),
    ):
        raise UsageError("the output fragments_idx must be the output fragments with .tbi or .csi added")
    if named.get("duplicates"):
        yield "--mark-duplicates"
    yield from (f"{flag}={named[name]}" for name, flag in PLAIN_OUTPUTS.items() if named.get(name))


def _read_outputs(job: Any, links: Path) -> Iterator[str]:
    """Yields --un, --al and their paired forms, for those of them that the rule has as outputs."""
    for name, flag in (SINGLE_READ_OUTPUTS | PAIRED_READ_OUTPUTS).items():
        if not (files := _files(job.output, name)):
            continue
        paired = name in PAIRED_READ_OUTPUTS
        codecs = {Path(file).suffix[1:] for file in files}.intersection(CODECS)
        compressed_alike = all(file.endswith(codec) for file in files for codec in codecs)
        if len(files) != (2 if paired else 1) or not compressed_alike:
            raise UsageError(
                f"the output {name} must be {'two files, compressed alike' if paired else 'one file'}"
            )
        if paired:  # the command takes one name with a % for the mate, and the rule's two may be any
            for mate, file in enumerate(files, 1):
                (links / f"{name}.{mate}").symlink_to(Path(file).resolve())
        option = "-".join([flag, *codecs])  # such as --un-conc-gz
        target = links / f"{name}.%" if paired else files[0]
        yield f"{option}={target}"


def _deliver_alignment_index(job: Any) -> None:
    """Moves the BAM or CRAM index from the name that the command gave it to the one that the rule wants."""
    if wanted := job.output.get("idx"):
        Path(f"{job.output[0]}{Path(wanted).suffix}").replace(wanted)
