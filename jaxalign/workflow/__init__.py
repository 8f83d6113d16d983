"""The Python behind workflow/ and wrappers/. Snakemake loads it, so it imports only what Snakemake has."""
