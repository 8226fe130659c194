"""Compressed files that are in many pieces, as bgzip, pzstd, xz -T and pbzip2 write them."""

import bz2
import gzip
import struct
import subprocess
import zlib

from launch import CODECS


def through(*program):
    return lambda data: subprocess.check_output(program, input=data)


def pieces(data, size):
    return [data[start:start + size] for start in range(0, len(data), size)]


def bgzf_member(data, level=1):
    packed = gzip.compress(data, level)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0" + struct.pack("<H", 17 + len(packed)) + packed


def bgzf(data, level=1):
    return b"".join(bgzf_member(piece, level) for piece in [*pieces(data, 60_000), b""])


def flushed_gzip(data):
    """As pigz writes it: one member, with empty blocks that end at whole bytes."""
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH)
                    for piece in pieces(data, 50_000)) + packer.flush()


def zstd_frames(data, sizes=True):
    notes = struct.pack("<II", 0x184D2A50, 3) + b"abc"
    return b"".join(notes + through("zstd", "-1", *[f"--stream-size={len(piece)}"] * sizes)(piece)
                    for piece in pieces(data, 300_000))


def xz_streams(data):
    pack = through("xz", "-0", "--block-size=150000")
    return pack(data[:1_000_000]) + bytes(8) + pack(b"") + pack(data[1_000_000:])


SPLITTABLE = {
    "bgzf.gz": bgzf,
    "member.gz": lambda data: gzip.compress(data, 1),
    "flushed.gz": flushed_gzip,
    "mixed.gz": lambda data: bgzf(data[:900_000]) + gzip.compress(data[900_000:], 1) + bytes(100),
} | ({
    "frames.zst": zstd_frames,
    "piped.zst": lambda data: zstd_frames(data, sizes=False),
    "blocks.xz": xz_streams,
    "blocks.bz2": lambda data: bz2.compress(data, 1),
    "streams.bz2": lambda data: b"".join(bz2.compress(piece, 1) for piece in [b"", *pieces(data, 250_000)]),
} if CODECS else {})
