"""sort, generate and validate, against GNU sort and Python."""

import random
import subprocess
import zlib
from pathlib import Path

import pytest

from launch import ENVIRONMENT, joined, mrapp, outputs

FIELDS = [b"", b"a", b"ab", b"B", b"0", b"-0", b"007", b"7", b"-7", b"10", b"1.50", b"1.5", b".5",
          b"-.5", b"-", b"1e3", b"-inf", b"2E-1", b"+4", b"9" * 300, b"-" + b"9" * 255, b"\0", b"a\0",
          b"\xff", b" 3"]
RECORDS = ["--record-size", 100, "--key-size", 10]


def random_options(generator):
    def edge(least):
        character = generator.choice(["", "", f".{generator.randint(least, 3)}"])
        letters = ["", "", "n", "r", "b", "nr", "f", "gr"]
        return f"{generator.randint(1, 4)}{character}{generator.choice(letters)}"

    options = [flag for flag in [generator.choice(["-n", "-g"]), "-r", "-u", "-b", "-f", "-s",
                                 "-t,"] if generator.random() < 0.3]
    for _ in range(generator.randrange(3)):
        options += ["-k", edge(1) + generator.choice(["", "," + edge(0)])]
    return [option.replace("g", "") if "n" in option else option for option in options]


def sort(data, *options, **launch):
    Path("in").write_bytes(data)
    mrapp("sort", "in", "-o", "out", "--overwrite", *options, **launch)
    return joined("out")


def verdict(*arguments, **launch):
    return dict(line.split("\t") for line in mrapp("validate", *arguments, **launch).stdout.splitlines())


@pytest.mark.parametrize("seed", range(150))
def test_lines_are_as_gnu_sort_has_them(seed):
    generator = random.Random(seed)
    data = b"".join(b"".join(generator.choice(FIELDS) + generator.choice([b" ", b",", b"\t ", b""])
                             for _ in range(generator.randrange(5))) + b"\n" for _ in range(400))
    options = random_options(generator)
    expected = subprocess.check_output(["sort", "-s", *options], input=data, env=ENVIRONMENT)
    assert sort(data, *options, "-R", generator.choice([1, 7]), "--split-size", 3000) == expected
    assert verdict("out", *options)["sorted"] == "yes"


def test_endings_are_kept_and_not_compared():
    assert sort(b"\xef\xbb\xbfb\r\na\r\na\tx\na\nb") == b"a\r\na\na\tx\nb\r\nb\n"
    assert sort(b"1 b\r\n2 b\n3 a\r\n", "-k2", "-u") == b"3 a\r\n1 b\r\n"
    assert sort(b"b\n\0a\0c", "--delimiter", r"\0") == b"a\0b\n\0c\0"
    assert sort(b"", "-R", 3) == b""


@pytest.mark.parametrize("key", [
    lambda index, _: index, lambda index, _: 10**6 - index, lambda *_: 0,
    lambda _, generator: int(generator.paretovariate(0.7)) % 10**9],
    ids=["sorted", "reversed", "equal", "skewed"])
def test_parts_are_even_stable_and_the_same_at_any_rank_count(key):
    generator = random.Random(1)
    lines = [b"%09d %09d\n" % (key(index, generator), generator.randrange(10**9))
             for index in range(200_000)]
    data = b"".join(lines)
    assert sort(data, "-k1,1", "-R", 8) == b"".join(sorted(lines, key=lambda line: line[:9]))
    parts = outputs("out")
    assert max(map(len, parts.values())) < 1.15 * len(data) / 8
    sort(data, "-k1,1", "-R", 8, "--split-size", "77K", "--memory", "1M", ranks=8)
    assert outputs("out") == parts


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_generated_records_sort_and_validate(ranks):
    mrapp("generate", 20_000, "--binary", "-o", "in", ranks=ranks)
    mrapp("generate", 20_000, "--binary", "-o", "again", "--split-size", 77_777)
    data = joined("in")
    assert data == joined("again")
    records = [data[at:at + 100] for at in range(0, 2_000_000, 100)]
    assert len({record[:10] for record in records}) == 20_000
    mrapp("sort", "in", *RECORDS, "-R", 5, "-o", "out", ranks=ranks)
    assert joined("out") == b"".join(sorted(records))
    assert verdict("out", *RECORDS, ranks=ranks) == {
        "sorted": "yes", "records": "20000", "checksum": f"{sum(map(zlib.crc32, records)):x}",
        "repeated_keys": "0", "out_of_order": "0"}
    mrapp("sort", "in", "--record-size", 100, "--key-size", 1, "-r", "-R", 5, "-o", "short")
    assert joined("short") == b"".join(sorted(records, key=lambda record: -record[0]))


@pytest.mark.parametrize("split", [1, 4, 100])
def test_validate_finds_disorder_wherever_the_splits_fall(split):
    Path("in").write_text("a\nc\nb\nb\n")
    found = verdict("in", "--split-size", split, status=1)
    assert (found["first_out_of_order"], found["out_of_order"], found["repeated_keys"]) == (
        "offset 4 of in", "1", "1")
    assert [path.name for path in Path().iterdir()] == ["in"]


@pytest.mark.parametrize("options, cause", [
    (["-k", "0"], "count from 1"), (["-k", "1M"], "'M' is not supported"), (["-t", "ab"], "-t"),
    (["--record-size", 3], "whole number of 3-byte records"),
    (["--record-size", 2, "--key-size", 3], "--key-size")])
def test_refusals(options, cause):
    Path("in").write_text("abc\n")
    assert cause in mrapp("sort", "in", "-o", "out", *options, status=2).stderr
