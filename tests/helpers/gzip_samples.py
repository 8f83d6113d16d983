"""Gzip files of every build, and zlib's reading of them."""

import functools
import gzip
import random
import struct
import zlib

import deflate
import pytest
from isal import isal_zlib

from jaxalign.io import decompress
from jaxalign.io.files import open_input
from jaxalign.io.gunzip import cutting, framing, schedule, streaming


@functools.cache
def fastq_text(records=3000):
    """Reads that overlap, so that bases, like names, are copied from far back."""
    rng = random.Random(0)
    genome, qualities = bytes(rng.choices(b"ACGT", k=20_000)), bytes(rng.choices(b"FFFFF:,#", k=20_000))
    return b"".join(
        b"@A00123:45:HXXXX:1:%d 1:N:0:\xc3\xa9\n%s\n+\n%s\n"
        % (number, *(text[(start := rng.randrange(19_900)) : start + 100] for text in (genome, qualities)))
        for number in range(records)
    )


def zlib_reading(content):
    """The text of all members and no complaint, or None and zlib's complaint. Zeros may follow a member."""
    texts = []
    while content:
        member = zlib.decompressobj(31)
        try:
            texts.append(member.decompress(content))
        except zlib.error as error:
            return None, str(error).rpartition(": ")[2]
        if not member.eof:
            return None, "cut off"
        content = member.unused_data.lstrip(b"\0")
    return b"".join(texts), ""


def zlib_text(content):
    return zlib_reading(content)[0]


def member(blocks, text, flags=0):
    """Flags 2, 4, 8 and 16 add a header's CRC, extra field, name and comment."""
    header = b"\x1f\x8b\x08%c\0\0\0\0\0\3" % flags
    for flag, field in (4, b"\6\0XY\2\0\0\0"), (8, b"reads.fq\0"), (16, b"\0"):
        header += field * bool(flags & flag)
    header += struct.pack("<H", zlib.crc32(header) & 0xFFFF) * bool(flags & 2)
    return header + blocks + struct.pack("<II", zlib.crc32(text), len(text))


def random_text(rng):
    size = rng.choice([0, 1, 300, 5000, 40_000, 100_000])
    start = rng.randrange(len(fastq_text()) - size)
    reads = fastq_text()[start : start + size]
    odd = [b"N" * 5 * size, rng.randbytes(size // 9), framing.SEAL_TEXT * (size // 999), reads[:32_000] * 2]
    return rng.choice([reads] * 6 + odd)


def random_member(rng):
    """Its stretches differ in text and in the kind of their blocks, and each may copy from the one before."""
    text = blocks = b""
    for _ in range(rng.choice([0, 0, 1, 3])):
        more = random_text(rng)
        level = rng.randrange(10)
        if rng.random() < 0.2:  # stored, and so full of false starts
            more, level = gzip.compress(more, 1, mtime=0) + _blocks(more, b"", 1, rng, zlib.Z_FINISH), 0
        blocks += _blocks(more, text, level, rng, zlib.Z_SYNC_FLUSH)
        text += more
    more = random_text(rng)
    if rng.random() < 0.7:
        blocks += _blocks(more, text, rng.randrange(10), rng, zlib.Z_FINISH)
    elif rng.random() < 0.5:
        blocks += deflate.deflate_compress(more, rng.randrange(10))
    else:
        blocks += isal_zlib.compress(more, rng.randrange(4), wbits=-15)
    return member(blocks, text + more, rng.choice([0, 0, 8, rng.randrange(32)]))


def _blocks(text, before, level, rng, ending):
    strategy = rng.choice([zlib.Z_DEFAULT_STRATEGY] * 6 + [zlib.Z_FIXED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE])
    memory = rng.choice([1, 2, 3, 4, 8])  # the less, the shorter the blocks
    packer = zlib.compressobj(level, zlib.DEFLATED, -15, memory, strategy, before[-framing.WINDOW :])
    return packer.compress(text) + packer.flush(ending)


def random_gzip(rng):
    members = (random_member(rng) for _ in range(rng.choice([1, 1, 2, 4])))
    return b"".join(whole + bytes(rng.choice([0] * 8 + [1, 3000])) for whole in members)


def broken(content, rng):
    """Cuts it off, flips a bit or drops a stretch, often near the edge of a member."""
    edge = max(content.find(b"\x1f\x8b\x08", rng.randrange(len(content))), 0)
    place = rng.choice([rng.randrange(len(content)), (edge + rng.randrange(-12, 40)) % len(content)])
    flipped = bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]
    return content[:place] + rng.choice([b"", flipped, flipped, content[place + rng.randrange(1, 3000) :]])


def use_small_pieces(patch, text_bytes, helpers=None):
    """Makes a small file take the way of a large one. `helpers` is how many work in every round."""
    patch.setattr(decompress, "SMALL_GZIP_BYTES", 0)
    patch.setattr(cutting, "PIECE_TEXT_BYTES", text_bytes)
    patch.setattr(cutting, "SMALLEST_PIECE", 64)
    if helpers is not None:
        patch.setattr(schedule, "helpers_next", lambda *_: helpers)


def read_in_random_pieces(path, rng):
    with pytest.MonkeyPatch.context() as patch:
        use_small_pieces(patch, rng.choice([3000, 10_000, 50_000]), rng.choice([0, 1, 4, 4]))
        patch.setattr(cutting, "LARGEST_PIECE", rng.choice([rng.randrange(400, 5000), 30_000, 1 << 17]))
        patch.setattr(schedule, "OWN_PIECES", rng.choice([1, 1, 3]))
        patch.setattr(streaming, "PART_BYTES", rng.choice([5000, 1 << 20]))
        patch.setattr(streaming, "FIRST_FEED_BYTES", rng.choice([1, 7, 4096]))
        with open_input(path, 6) as stream:
            return stream.read()
