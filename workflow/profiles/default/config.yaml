# Snakemake loads this by itself.
rerun-incomplete: true
