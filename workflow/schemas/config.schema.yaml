$schema: https://json-schema.org/draft/2020-12/schema
description: The workflow's config. An error quotes a key's description after the word "give".
type: object
required: [samples]
properties:
  samples:
    description: the path of the sample sheet
    type: string
  reference:
    description: the path of a FASTA file, plain or compressed, or of a Bowtie2 index's first file or a BWA index's .pac
    type: string
  index:
    description: the path or prefix of an index from `jaxalign index`, to use in place of the reference
    type: string
  assay:
    description: the kind of experiment, for samples that have none in the sheet
    type: string
    enum: [generic, variants, atac, chip]
    default: generic
  device:
    description: where to align
    type: string
    enum: [auto, cpu, gpu]
    default: auto
  threads:
    description: the most threads for one job, as a whole number from 1
    type: integer
    minimum: 1
    default: 16
  shards:
    description: the number of jobs that align each sample, from 1 to 1000
    type: integer
    minimum: 1
    maximum: 1000
    default: 1
  group_size:
    description: the most small samples that one job aligns, as a whole number from 1
    type: integer
    minimum: 1
    default: 1
  split:
    description: true to align as BWA-MEM does, with --split, or false
    type: boolean
    default: false
  trim_adapters:
    description: true to clip adapters and poly-G tails, with --trim-adapters, or false
    type: boolean
    default: true
  mark_duplicates:
    description: true to flag duplicates, or false
    type: boolean
    default: true
  format:
    description: the format of the alignments
    type: string
    enum: [bam, cram]
    default: bam
  bam_index:
    description: the kind of BAM index
    type: string
    enum: [bai, csi]
    default: bai
  multiqc:
    description: true for a MultiQC page of all samples, or false
    type: boolean
    default: true
  extra:
    description: more options of `jaxalign align`, as one string
    type: string
    default: ""
