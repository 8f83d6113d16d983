"""A function for each kind of compression that inputs may have."""

import bz2
import gzip
import lzma
import struct

import xopen

from jaxalign.io import bgzf


def bgzip(content, payload=30_000):
    blocks = []
    for start in range(0, len(content), payload):
        body = gzip.compress(content[start : start + payload])[10:]
        blocks.append(bgzf.HEADER + struct.pack("<H", len(body) + 17) + body)
    return b"".join(blocks) + bgzf.END_BLOCK


CODECS = {
    "gzip": gzip.compress,
    "bgzf": bgzip,
    "bzip2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zstd": lambda content: xopen.zstd.compress(
        content, options={xopen.zstd.CompressionParameter.checksum_flag: 1}
    ),
}


FORMATS = {"plain": bytes, **CODECS}
