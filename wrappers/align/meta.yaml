name: jaxalign align
description: Aligns short DNA reads on a GPU or a CPU. It takes the place of the wrapper bio/bowtie2/align.
input:
  - sample: one file of unpaired or interleaved reads, or two of mates
  - first, second, unpaired: in place of sample, lists of files with one for each lane
  - idx: a .jxi file; or the files of a Bowtie2 or BWA index, which is converted on first use
  - alt: (optional) the .alt file, which must lie beside the index
  - ref, ref_fai: accepted and not read, since the index holds the reference that CRAM needs
output:
  - the alignments, as .sam, .bam or .cram; in input order unless idx or duplicates is asked for
  - idx: (optional) sorts, and writes this .bai, .csi or .crai index
  - duplicates: (optional) sorts, marks duplicates, and writes Picard's metrics
  - coverage: (optional) sorts, and writes the depth as a bigWig
  - fragments, fragments_idx: (optional) sorts, and writes this .tsv.gz file of fragments, with .tbi added for its index
  - metrics: (optional) counts, histograms and times, as JSON
  - report: (optional) the same as a page of HTML
  - unaligned: (optional) unpaired reads that do not align
  - unpaired: (optional) unpaired reads that align
  - unconcordant: (optional) two files, of the pairs that are not concordant
  - concordant: (optional) two files, of the concordant pairs
params:
  - extra: more options of `jaxalign align`, split into words as a shell would and never run by one
  - interleaved: true if the one file of sample holds pairs
  - read_groups: a list such as [ID, "SM:name"] for each lane, pairs first; or one such list for all
  - shard: '"I/N", to align every Nth read from the Ith for `jaxalign merge`'
notes: >
  Name the wrapper by a file address, as it runs the jaxalign of the checkout that holds it.
  A job with the resource gpu, or a GPU in gres, aligns on a GPU or fails; any other uses the CPU.
  Under conda a GPU job also needs the rule to name envs/cuda12.yaml.
  Reads are FASTQ, unless their names end in .fa, .fasta, .fna, .mfa, .bam, .ubam, .tab5 or .tab6.
  Outputs of reads are compressed if their names end in .gz, .bz2 or .zst.
