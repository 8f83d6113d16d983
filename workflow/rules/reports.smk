rule sample_report:
    input:
        sample_parts("results/parts/{sample}/{shard}-of-{shards}.json"),
        merge_metrics,
    output:
        report=report(
            "results/{sample}.report.html",
            caption="../report/sample.rst",
            category="Samples",
            labels={"sample": "{sample}"},
        ),
        metrics="results/{sample}.metrics.json",
        summary=SUMMARY,
        multiqc=MULTIQC_FILES,
    log:
        "logs/report/{sample}.log",
    benchmark:
        "logs/benchmarks/report/{sample}.tsv"
    wildcard_constraints:
        sample=samples_pattern(sharded=[False, True]),
    conda:
        ALIGN_ENVIRONMENT
    threads: 1
    resources:
        mem_mb=needs.PYTHON_MB,
        runtime=needs.LEAST_MINUTES,
    params:
        tells_advice=IS_MODULE,  # which has no say in what happens at the end
        code=CODE,
    script:
        "../scripts/report.py"


rule multiqc:
    input:
        summaries=expand(SUMMARY, sample=settings.samples),
        duplicates=expand(SORTED_OUTPUTS.get("duplicates", []), sample=settings.samples),
        sections=expand(MULTIQC_FILES, sample=settings.samples),
        config=CHECKOUT / "workflow" / "report" / "multiqc.yaml",
    output:
        report(
            "results/multiqc.html",
            caption="../report/multiqc.rst",
            category="All samples",
            labels={"page": "MultiQC"},
        ),
    log:
        "logs/multiqc.log",
    benchmark:
        "logs/benchmarks/multiqc.tsv"
    conda:
        "../../envs/multiqc.yaml"
    threads: 1
    resources:
        mem_mb=lambda wildcards, attempt: 4000 * attempt,
        runtime=needs.LEAST_MINUTES,
    params:
        program=lambda wildcards: MULTIQC or "multiqc",
        folder=subpath(output[0], parent=True),
        # To name every file would make the command too long for a large sheet.
        folders=lambda wildcards, input: sorted({os.path.dirname(file) for file in input.sections}),
    shell:
        "{params.program:q} --force --config {input.config:q} --outdir {params.folder:q} --filename multiqc.html"
        " {input.summaries:q} {input.duplicates:q} {params.folders:q} > {log:q} 2>&1"
