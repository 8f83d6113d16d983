"""Reads as a sequencer gives them: the fragment, then the adapter, then G for want of a signal."""

from oracles import reverse_complement
from samples import read_of

# What follows the fragment in mates 1 and 2.
KITS = {
    "Illumina TruSeq": (
        "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG",
        "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGTAGATCTCGGTGGTCGCCGTATCATT",
    ),
    "Nextera": (
        "CTGTCTCTTATACACATCTCCGAGCCCACGAGACTAAGGCGAATCTCGTATGCCGTCTTCTGCTTG",
        "CTGTCTCTTATACACATCTGACGCTGCCGACGAGCGATCTAGTGTAGATCTCGGTGGTCGCCGTATCATT",
    ),
    "Illumina small RNA": (
        "TGGAATTCTCGGGTGCCAAGGAACTCCAGTCACATCACG",
        "GATCGTCGGACTGTAGAACTCTGAACGTGTAGATCTCGG",
    ),
    "MGI": ("AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA", "AAGTCGGATCGTAGCCATGTCGTTCTGTGAGCCAAGGAGTTG"),
}
NEXTERA = KITS["Nextera"]
UNKNOWN = "ATCACCGACTGCCCATAGAGAGGCTGAGACTGCCAAGGCACA", "CTGAGTCGGAGACACGCAGGGATGAGATGGTTACGCATTAGC"


def sequenced(fragment, adapters=NEXTERA, lengths=(150, 150)):
    strands = fragment, reverse_complement(fragment)
    return tuple(
        read_of((strand + adapter + "G" * length)[:length])
        for strand, adapter, length in zip(strands, adapters, lengths, strict=True)
    )
