import os
import re
import shutil
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

# Environments hold only dependencies: every job runs the code of this checkout.
# From a repository, by github() or gitfile(), Snakemake fetches single files and leaves no checkout.
IS_LOCAL = isinstance(workflow.current_basedir, os.PathLike)
if not IS_LOCAL or not Path(workflow.current_basedir, "../../wrappers/align").is_dir():
    raise WorkflowError(
        "jaxalign's workflow runs only from a whole checkout, not by snakedeploy, github() or gitfile(); "
        "clone the repository, and name its workflow/Snakefile by a plain path"
    )
CHECKOUT = Path(workflow.current_basedir).parents[1]
sys.path.insert(0, str(CHECKOUT))

from jaxalign.support.caches import source_digest
from jaxalign.errors import JaxalignError
from jaxalign.options.output import multiqc_files
from jaxalign.workflow import example
from jaxalign.workflow import killed_runs
from jaxalign.workflow import resources as needs
from jaxalign.workflow.gpus import visible_gpus
from jaxalign.workflow.groups import groups_of
from jaxalign.workflow.jobs import advice_in
from jaxalign.workflow.settings import Origin, load_settings

IS_MODULE = not workflow.modifier.is_main_snakefile()
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
SHARES_RESULTS = workflow.workflow_settings.cache is not None
HAS_OWN_CONFIG = os.path.lexists(example.CONFIG)
GIVEN_KEYS = {*config, *workflow.config_settings.overwrite_config}  # by an importer or the command line


configfile: example.CONFIG if HAS_OWN_CONFIG else str(CHECKOUT / example.CONFIG)


ORIGIN = Origin(
    typed_keys=set(workflow.config_settings.config),
    borrowed_keys=set() if HAS_OWN_CONFIG else set(config) - GIVEN_KEYS,
    config_files=[Path(file) for file in workflow.configfiles],
    launch_folder=Path(os.getenv("PWD", ".")) if workflow.overwrite_workdir else None,
    is_module=IS_MODULE,
)
try:
    settings = load_settings(config, CHECKOUT, ORIGIN, logger.warning)
except JaxalignError as error:
    raise WorkflowError(str(error)) from None

# A cluster's nodes read this file again. They must agree with the machine that submitted the job.
GPUS = [] if settings.device == "cpu" else visible_gpus()
os.environ.setdefault("JAXALIGN_AUTO_DEVICE", "gpu" if GPUS else "cpu")


envvars:
    "JAXALIGN_AUTO_DEVICE",


DEVICE = os.getenv("JAXALIGN_AUTO_DEVICE") if settings.device == "auto" else settings.device
if DEVICE == "gpu" and workflow.global_resources.get("gpu").value is None:
    workflow.register_resource("gpu", max(len(GPUS), 1))

# Snakemake hands the path of its Python to the shell unquoted.
PROGRAMS = os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH", "")])
if " " in sys.executable:
    os.environ.update(PATH=PROGRAMS)
    sys.executable = os.path.basename(sys.executable)

MULTIQC = settings.multiqc and ("multiqc" if USES_CONDA else shutil.which("multiqc", path=PROGRAMS))
CODE = source_digest()  # as a param, it reruns the jobs when jaxalign changes
INDEX = settings.index or "resources/reference.jxi"
ALIGN_ENVIRONMENT = f"../../envs/{'cuda12' if DEVICE == 'gpu' else 'cpu'}.yaml"
ALIGNMENTS = f"results/{{sample}}.{settings.format}"
SORTED_OUTPUTS = {
    "alignments": ALIGNMENTS,
    "idx": f"{ALIGNMENTS}.{'crai' if settings.format == 'cram' else settings.bam_index}",
}
if settings.mark_duplicates:
    SORTED_OUTPUTS["duplicates"] = "results/{sample}.duplicates.txt"

SAMPLE_OUTPUTS = SORTED_OUTPUTS | {"metrics": "results/parts/{sample}/1-of-1.json"}
MERGE_OUTPUTS = SORTED_OUTPUTS | {"metrics": "results/parts/{sample}/merge.json"}
COVERAGE = {"coverage": "results/{sample}.bw"}
FRAGMENTS = {"fragments": "results/{sample}.fragments.tsv.gz"}
if SORTED_OUTPUTS["idx"].endswith(".bai"):  # or else the reference decides between .tbi and .csi
    FRAGMENTS["fragments_idx"] = f"{FRAGMENTS['fragments']}.tbi"
TRACK_OUTPUTS = {(): {}, ("coverage",): COVERAGE, ("coverage", "fragments"): COVERAGE | FRAGMENTS}
SUMMARY = "results/{sample}.summary.txt"
MULTIQC_FILES = [str(file) for file in multiqc_files("results/parts/{sample}/{sample}").values()]

# A module's reads may be yet to be made, so their sizes are unknown.
GROUPS = {f"align_group_{n}": names for n, names in enumerate([] if IS_MODULE else groups_of(settings), 1)}
GROUPED = {name for names in GROUPS.values() for name in names}
# What a profile sets for the rule align, such as a partition with GPUs, holds for the rules like it too.
KINDRED_RULES = {rule: [f"{rule}_with_coverage", f"{rule}_with_fragments"] for rule in ("align", "merge")}
KINDRED_RULES["align"] += GROUPS
for overrides in (
    workflow.resource_settings._parsed_overwrite_resources,
    workflow.resource_settings._parsed_overwrite_threads,
):
    for model in KINDRED_RULES.keys() & overrides.keys():
        overrides.update({name: overrides[model] for name in KINDRED_RULES[model] if name not in overrides})

if not IS_MODULE:
    if workflow.is_main_process:
        killed_runs.unlock_after_killed_runs()

    onstart:
        killed_runs.note_this_run()
        genome = settings.index or settings.reference
        logger.info(f"Samples: {len(settings.samples)}. Reference: {genome}. Device: {DEVICE}.")
        if settings.multiqc and not MULTIQC:
            logger.warning("There will be no MultiQC page: pass --use-conda, or install multiqc.")

    # At the end it is seen, and on a cluster no job's own messages are.
    onsuccess:
        tell_advice()

    onerror:
        tell_advice()


def tell_advice():
    for sample in settings.samples:
        for line in advice_in(sample, Path(SUMMARY.format(sample=sample))):
            logger.warning(line)


def track_outputs(sample):
    return TRACK_OUTPUTS[settings.recipes[sample].tracks]


def samples_pattern(sharded, without=(), tracks=None):
    names = [n for n in settings.samples if (settings.shards_of(n) > 1) in sharded and n not in without]
    names = [name for name in names if tracks in (None, track_outputs(name))]
    return "|".join(map(re.escape, names)) or "(?!)"


def sample_reads(wildcards):
    return settings.samples[wildcards.sample].reads


def lanes_of(names):
    return [lane for name in names for lane in settings.samples[name].lanes]


def sample_parts(pattern):
    """The files of each of a sample's shards."""

    def files(wildcards):
        shards = settings.shards_of(wildcards.sample)
        return expand(pattern, sample=wildcards.sample, shard=range(1, shards + 1), shards=shards)

    return files


def align_threads(wildcards):
    """Leaves cores for a job on each GPU."""
    if DEVICE == "gpu" and len(GPUS) > 1 and workflow.resource_settings.cores:
        return max(1, min(settings.threads, workflow.resource_settings.cores // len(GPUS)))
    return settings.threads


def align_extra(wildcards):
    recipe = settings.recipes[wildcards.sample]
    return recipe.options if settings.shards_of(wildcards.sample) == 1 else recipe.for_shards


def merge_metrics(wildcards):
    return expand(MERGE_OUTPUTS["metrics"], **wildcards) if settings.shards_of(wildcards.sample) > 1 else []


def align_memory(wildcards, input, threads, attempt):
    sorts = settings.shards_of(wildcards.sample) == 1
    return needs.align_memory(input.idx, DEVICE, sorts, threads, attempt)


def align_minutes(wildcards, input, threads, attempt):
    reads = [*input.first, *input.second, *input.unpaired]
    return needs.align_minutes(reads, DEVICE, threads, settings.shards_of(wildcards.sample), attempt)


def group_memory(wildcards, input, threads, attempt):
    return needs.align_memory(input.idx, DEVICE, True, threads, attempt)


def group_minutes(wildcards, input, threads, attempt):
    return needs.align_minutes(input.reads, DEVICE, threads, 1, attempt)
