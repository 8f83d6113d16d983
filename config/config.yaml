# README.md in this folder describes every key. Paths start from the folder that Snakemake runs in.
# These two run the example. Replace both the rows of the sheet and the reference.
samples: config/samples.tsv
reference: example/reference.fa.gz

# generic, variants, atac or chip. It chooses options and tracks; a column of the sheet can set it by sample.
assay: generic

# auto takes a GPU if this machine has one. To use a cluster's GPUs, say gpu.
device: auto

# true aligns as BWA-MEM does, with supplementary records. The assay variants implies it.
split: false

# Adapters and poly-G tails become soft clips.
trim_adapters: true

mark_duplicates: true

# More options of `jaxalign align`, such as "--very-sensitive-local -X 1000".
extra: ""
