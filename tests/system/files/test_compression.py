import bz2
import gzip
import lzma
import random
import struct
import zlib
from functools import partial
from pathlib import Path

import pytest

from launch import CODECS, finished, joined, mrapp, outputs, report
from packing import bgzf_member as block, through

PACKERS = {"gz": partial(gzip.compress, compresslevel=1), "deflate": zlib.compress, "bz2": bz2.compress,
           "xz": partial(lzma.compress, preset=0), "zst": through("zstd"), "lz4": through("lz4"),
           "lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE, preset=0)}
SUFFIXES = [suffix for suffix in PACKERS if CODECS or suffix in ("gz", "deflate")]
needs_codecs = pytest.mark.skipif(not CODECS, reason="this build has only zlib")
TEXT = b"".join(b"%d\n" % number for number in random.Random(1).choices(range(10**6), k=100_000))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_joined_members_with_or_without_the_suffix(suffix):
    packed = b"".join(map(PACKERS[suffix], [b"\xef\xbb\xbf" + TEXT[:1000], b"", TEXT[1000:-1]]))
    for name in f"in.{suffix}", "unnamed":
        Path(name).write_bytes(packed)
    mrapp("grep", "", f"in.{suffix}", "unnamed", "-o", "out", "--split-size", 5000,
          ranks=3 if suffix == "gz" else 0)
    assert joined("out") == TEXT * 2
    mrapp("sort", f"in.{suffix}", "-o", "sorted", "-R", 4)
    assert joined("sorted") == b"".join(sorted(TEXT.splitlines(keepends=True)))
    assert max(map(len, outputs("sorted").values())) < 0.3 * len(TEXT)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_file_fails_with_its_name(suffix):
    packed = PACKERS[suffix](TEXT)
    middle = len(packed) // 2
    flipped = packed[:middle] + bytes([packed[middle] ^ 1]) + packed[middle + 1:]
    for damaged in [b"", packed[:2], packed[:middle], packed[:-1], flipped, packed + b"junk",
                    packed + packed[:20], b"y" + packed[1:]]:
        Path(f"in.{suffix}").write_bytes(damaged)
        done = mrapp("wordcount", f"in.{suffix}", "-o", "out", "--overwrite", status=None)
        assert done.returncode in (1, 2) and f"'in.{suffix}'" in done.stderr and not finished("out")


def lines_of(name, data, *options):
    Path(name).write_bytes(data)
    mrapp("grep", "", name, "-o", "out", "--overwrite", *options)
    return joined("out")


def refusal(name, data, *options):
    Path(name).write_bytes(data)
    return mrapp("wordcount", name, "-o", "refused", *options, status=2).stderr


def test_deflate_at_any_level_and_with_no_header():
    for level, window in (1, 15), (9, 15), (6, 9), (6, -15):
        packer = zlib.compressobj(level, wbits=window)
        assert lines_of("in.deflate", packer.compress(TEXT) + packer.flush()) == TEXT


@needs_codecs
def test_legacy_lz4():
    text = (b"x" * 999 + b"\n") * 9000 + TEXT  # more than one block
    packed = through("lz4", "-l")(text)
    assert lines_of("in", packed + through("lz4", "-l")(TEXT)) == text + TEXT
    assert "cut short" in refusal("in.lz4", through("lz4", "-l")(TEXT)[:-1])


@needs_codecs
@pytest.mark.parametrize("suffix", ["zst", "lz4"])
def test_skippable_frames(suffix):
    def notes(kind, size):
        return struct.pack("<II", 0x184D2A50 + kind, size) + b"n" * size
    packed = notes(14, 300_000) + notes(0, 0) + PACKERS[suffix](TEXT) + notes(1, 9)
    assert lines_of("in", packed) == lines_of(f"in.{suffix}", packed) == TEXT
    assert "cut short" in refusal("in", packed[:1000])


def test_bgzf_without_its_end_marker_is_cut_short():
    whole = block(b"a\n") + block(b"b\n") + block(b"")
    assert lines_of("in.gz", whole * 2) == b"a\nb\n" * 2
    for cut in block(b"a\n"), whole + block(b"c\n"):
        assert "cut short" in refusal("in.gz", cut)


def test_an_empty_file_and_trailing_bytes_are_called_so():
    packed = gzip.compress(b"a\n")
    assert "'in.gz' is empty" in refusal("in.gz", b"")
    log = refusal("in.gz", packed + b"\0junk")
    assert "trailing bytes" in log and f"offset {len(packed)}" in log
    assert lines_of("in.gz", packed + bytes(1000)) == b"a\n"


@needs_codecs
@pytest.mark.parametrize("packer, needed, less", [
    (["zstd", "--long=31"], "16G", "16383M"), (["zstd", "--long"], "1G", "1023M"),
    (["xz", "--lzma2=preset=0,dict=48M"], "385M", "384M")])
def test_a_large_window_says_how_much_memory_it_needs(packer, needed, less):
    packed = through(*packer)(b"a\n")
    assert f"needs --memory {needed}" in refusal("in", packed, "--memory", less)
    assert lines_of("in", packed, "--memory", needed) == b"a\n"


@pytest.mark.skipif(CODECS, reason="this build has them all")
def test_a_codec_that_was_left_out_is_named():
    Path("in").write_bytes(bz2.compress(TEXT))
    assert "has no bzip2" in mrapp("wordcount", "in", "-o", "out", status=2).stderr
    assert "has no zstd" in mrapp("wordcount", "in", "-o", "out", "--compress", "zstd", status=2).stderr


def test_compressed_fixed_records():
    Path("in.gz").write_bytes(gzip.compress(b"cdab"))
    Path("raw").write_bytes(b"\x1f\x8b\x08z")
    mrapp("sort", "in.gz", "raw", "--record-size", 2, "-o", "out")
    assert joined("out") == b"\x08z\x1f\x8babcd"
    assert "whole number" in mrapp("sort", "in.gz", "--record-size", 3, "-o", "odd", status=1).stderr


@pytest.mark.parametrize("kind, suffix", [("gzip", "gz"), *[("zstd", "zst")] * CODECS])
def test_compressed_output(kind, suffix):
    Path("in").write_bytes(TEXT)
    mrapp("sort", "in", "-R", 2, "-o", "plain")
    mrapp("sort", "in", "-R", 2, "-o", "out", "--compress", kind)
    assert {name: through(kind, "-d")(data) for name, data in outputs("out").items()} == {
        f"{name}.{suffix}": data for name, data in outputs("plain").items()}
    mrapp("sort", "out", "-R", 2, "-o", "again", "--compress", kind, "--memory", "1M", ranks=3)
    assert through(kind, "-d")(joined("again")) == joined("plain")
    mrapp("sort", "in", "-R", 2, "-o", "small", "--compress", kind, "--memory", "1M", ranks=3)
    assert outputs("small") == outputs("out")


@pytest.mark.parametrize("ending, start", [("\n", ""), ("\r\n", "\ufeff"), ("\0", "")])
def test_files_from(ending, start):
    names = [f"file {index}*" for index in range(300)]
    for name in names:
        Path(name).write_text(name + "\n")
    Path("list").write_text(start + ending.join(names[1:] + [""] * 2), newline="")
    mrapp("grep", "", names[0], "--files-from", "list", "-o", "out")
    assert joined("out").decode().splitlines() == names
    assert report("out")["map_tasks"]["total"] == 1
