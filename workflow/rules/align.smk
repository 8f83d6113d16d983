rule align:
    """Aligns all of a sample's lanes, sorts and marks duplicates, in one pass."""
    input:
        unpack(sample_reads),
        idx=INDEX,
        alt=settings.alt_files if settings.index else [],  # or else the rule index has read it
    output:
        **SAMPLE_OUTPUTS,
    log:
        "logs/align/{sample}.log",
    benchmark:
        "logs/benchmarks/align/{sample}.tsv"
    wildcard_constraints:
        sample=samples_pattern(sharded=[False], without=GROUPED, tracks={}),
    conda:
        ALIGN_ENVIRONMENT
    threads: align_threads
    resources:
        gpu=1 if DEVICE == "gpu" else None,
        mem_mb=align_memory,
        runtime=align_minutes,
    params:
        read_groups=lambda wildcards: settings.samples[wildcards.sample].read_groups,
        shard=lambda wildcards: "shard" in wildcards.keys() and f"{wildcards.shard}/{wildcards.shards}",
        extra=align_extra,
        # Snakemake would not notice inputs that change places, or an output that is no longer wanted.
        reads=sample_reads,
        mark_duplicates=settings.mark_duplicates,
        code=CODE,
    wrapper:
        f"file:{CHECKOUT}/wrappers/align"


# A rule cannot choose its outputs by the sample, so each set of tracks has its own.
use rule align as align_with_coverage with:
    output:
        **SAMPLE_OUTPUTS,
        **COVERAGE,
    wildcard_constraints:
        sample=samples_pattern(sharded=[False], without=GROUPED, tracks=COVERAGE),


use rule align as align_with_fragments with:
    output:
        **SAMPLE_OUTPUTS,
        **COVERAGE,
        **FRAGMENTS,
    wildcard_constraints:
        sample=samples_pattern(sharded=[False], without=GROUPED, tracks=COVERAGE | FRAGMENTS),


for group_name, members in GROUPS.items():

    rule:
        """Aligns several small samples in one process, which places the index once."""
        name:
            group_name
        input:
            reads=[file for lane in lanes_of(members) for file in lane.files],
            idx=INDEX,
            alt=settings.alt_files if settings.index else [],
        output:
            expand(list((SAMPLE_OUTPUTS | track_outputs(members[0])).values()), sample=members),
        log:
            f"logs/{group_name}.log",
        benchmark:
            f"logs/benchmarks/{group_name}.tsv"
        conda:
            ALIGN_ENVIRONMENT
        threads: align_threads
        resources:
            gpu=1 if DEVICE == "gpu" else None,
            mem_mb=group_memory,
            runtime=group_minutes,
        params:
            # Functions, so that Snakemake takes no braces in them for wildcards.
            rows=lambda wildcards, members=members: [lane.row for lane in lanes_of(members)],
            files=lambda wildcards, members=members: SAMPLE_OUTPUTS | track_outputs(members[0]),
            extra=lambda wildcards, members=members: settings.recipes[members[0]].options,
            code=CODE,
        script:
            "../scripts/align_group.py"


use rule align as align_shard with:
    output:
        temp("results/parts/{sample}/{shard}-of-{shards}.bam"),
        metrics="results/parts/{sample}/{shard}-of-{shards}.json",
    log:
        "logs/align/{sample}/{shard}-of-{shards}.log",
    benchmark:
        "logs/benchmarks/align/{sample}/{shard}-of-{shards}.tsv"
    wildcard_constraints:
        sample=samples_pattern(sharded=[True]),


rule merge:
    """Sorts a sample's shards into one file, and marks duplicates."""
    input:
        shards=sample_parts("results/parts/{sample}/{shard}-of-{shards}.bam"),
        idx=INDEX,
    output:
        **MERGE_OUTPUTS,
    log:
        "logs/merge/{sample}.log",
    benchmark:
        "logs/benchmarks/merge/{sample}.tsv"
    wildcard_constraints:
        sample=samples_pattern(sharded=[True], tracks={}),
    conda:
        ALIGN_ENVIRONMENT
    threads: settings.threads
    resources:
        mem_mb=lambda wildcards, input, threads, attempt: needs.merge_memory(input.idx, threads, attempt),
        runtime=lambda wildcards, input, attempt: needs.merge_minutes(input.shards, attempt),
    params:
        extra=lambda wildcards: settings.recipes[wildcards.sample].for_merge,
        code=CODE,
    script:
        "../scripts/merge.py"


use rule merge as merge_with_coverage with:
    output:
        **MERGE_OUTPUTS,
        **COVERAGE,
    wildcard_constraints:
        sample=samples_pattern(sharded=[True], tracks=COVERAGE),


use rule merge as merge_with_fragments with:
    output:
        **MERGE_OUTPUTS,
        **COVERAGE,
        **FRAGMENTS,
    wildcard_constraints:
        sample=samples_pattern(sharded=[True], tracks=COVERAGE | FRAGMENTS),
