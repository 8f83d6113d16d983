name: jaxalign index
description: Indexes a reference for jaxalign. It takes the place of the wrapper bio/bowtie2/build.
input:
  - ref: one FASTA file, plain or compressed; the first file of a Bowtie2 index; or a BWA index's .pac
  - alt: (optional) the .alt file, which must lie beside ref
output:
  - the index, PREFIX.jxi
params:
  - extra: more options of `jaxalign index`
notes: Name the wrapper by a file address, as it runs the jaxalign of the checkout that holds it.
