$schema: https://json-schema.org/draft/2020-12/schema
description: One row of the sample sheet. An error quotes a column's description after the word "give".
type: object
required: [sample, fq1]
properties:
  sample:
    description: a name of up to 150 ASCII letters, digits and ._+- that starts with a letter or digit
    type: string
    pattern: ^[A-Za-z0-9][A-Za-z0-9._+-]*$
    maxLength: 150
  lane:
    description: a name for the lane, in printable ASCII
    type: string
    pattern: ^[ -~]+$
    maxLength: 150
  fq1:
    description: the path of a FASTQ file of first mates or unpaired reads
    type: string
  fq2:
    description: the path of a FASTQ file of second mates
    type: string
  library:
    description: a name for the library, in printable ASCII
    type: string
    pattern: ^[ -~]+$
  platform:
    description: a platform that SAM knows
    type: string
    enum: [ILLUMINA, DNBSEQ, ELEMENT, SINGULAR, ULTIMA, IONTORRENT, LS454, SOLID, HELICOS, CAPILLARY, ONT, PACBIO]
    default: ILLUMINA
  platform_unit:
    description: the flow cell, lane and barcode, in printable ASCII
    type: string
    pattern: ^[ -~]+$
  shards:
    description: the number of jobs that align the sample, from 1 to 1000
    type: integer
    minimum: 1
    maximum: 1000
