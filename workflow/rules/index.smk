if settings.reference:

    rule index:
        input:
            ref=settings.reference_files[0],
            rest=settings.reference_files[1:],
            alt=settings.alt_files,
        output:
            INDEX,
        log:
            "logs/index.log",
        benchmark:
            "logs/benchmarks/index.tsv"
        cache: SHARES_RESULTS and "omit-software"
        conda:
            ALIGN_ENVIRONMENT
        threads: settings.threads
        resources:
            mem_mb=lambda wildcards, input, threads, attempt: needs.index_memory(input.ref, threads, attempt),
            runtime=lambda wildcards, input, threads, attempt: needs.index_minutes(
                input.ref, threads, attempt
            ),
        params:
            code=CODE,
        wrapper:
            f"file:{CHECKOUT}/wrappers/index"

    # Snakemake refuses to cache a rule that has a benchmark, and has no syntax for an optional one.
    if SHARES_RESULTS:
        rules.index.rule._benchmark = None
