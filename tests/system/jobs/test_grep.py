"""grep, against GNU grep."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from launch import ENVIRONMENT, joined, mrapp

ATOMS = ["a", "b", "ab", "A", "_", " ", "1", "\udcc9", ".", r"\.", "[ab]", "[^a]", "[]a-]", r"[\]",
         "[[:upper:]1]", "[^[:alpha:] ]", r"\w", r"\W", r"\s", "a{", "}"]


def random_pattern(generator, depth=0):
    def piece():
        group = depth < 2 and generator.random() < 0.2
        atom = f"({random_pattern(generator, depth + 1)})" if group else generator.choice(ATOMS)
        return atom + generator.choice(["", "", "", "", "*", "+", "?", "{2}", "{,2}", "{1,}", "+?"])

    def branch():
        pieces = "".join(piece() for _ in range(generator.randint(1, 3)))
        return (generator.choice(["", "", "", "^", r"\b", r"\<a"]) + pieces +
                generator.choice(["", "", "", "$", r"\b", r"b\>"]))

    return "|".join(branch() for _ in range(generator.choice([1, 1, 2])))


def grep(*arguments, **launch):
    mrapp("grep", "-o", "out", "--overwrite", *arguments, **launch)
    return joined("out")


@pytest.mark.parametrize("seed", range(300))
def test_lines_are_those_of_gnu_grep(seed):
    generator = random.Random(seed)
    data = b"".join(bytes(generator.choices(b"aaabbAB_ 1.\\]{}\xc9\xe9", k=generator.randrange(9))) +
                    b"\n" for _ in range(500))
    Path("in").write_bytes(data)
    flags = [flag for flag in ["-i", "-v", "-w", "-c", "-H"] if generator.random() < 0.25]
    fixed = generator.random() < 0.15
    pattern = generator.choice(["a.", "ab\n\\", "B", "]"]) if fixed else random_pattern(generator)
    arguments = [*flags, "-F" if fixed else "-E", "--", pattern, "in"]
    gnu = subprocess.run(["grep", "-a", *arguments], capture_output=True, env=ENVIRONMENT)
    assert grep("--split-size", 1000, *arguments) == gnu.stdout, arguments
    Path("in").write_bytes(data.replace(b"\n", b"\r\n"))
    assert grep(*arguments) == (gnu.stdout if "-c" in flags else gnu.stdout.replace(b"\n", b"\r\n"))


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_files_come_in_input_order(ranks):
    Path("z").write_text("x1\ny\nx2")
    Path("a").write_text("y\n")
    Path("m").write_text("x3\n")
    files = ["z", "a", "m", "--split-size", 2]
    assert grep("-H", "x", *files, ranks=ranks) == b"z:x1\nz:x2\nm:x3\n"
    assert grep("-cH", "x", *files, ranks=ranks) == b"z:2\na:0\nm:1\n"
    assert grep("-c", "x", *files, ranks=ranks) == b"3\n"


def test_no_match_is_a_success_and_an_empty_pattern_matches_all():
    Path("in").write_text("a\n\nb\n")
    Path("empty").touch()
    assert (grep("z", "in"), grep("-c", "z", "empty")) == (b"", b"0\n")
    assert (grep("", "in"), grep("^$", "in")) == (b"a\n\nb\n", b"\n")


@pytest.mark.parametrize("pattern", ["éa+|èb+", "éa|éb+", "(é|è)[ab]", "^(éa+|èb)", "éa+\nèb+"])
def test_alternatives_that_share_a_first_byte_above_127(pattern):
    Path("in").write_text("éa\nèb\néb\nea\nxéaa\n")
    gnu = subprocess.run(["grep", "-aE", pattern, "in"], capture_output=True, env=ENVIRONMENT)
    assert grep(pattern, "in") == gnu.stdout != b""


def test_other_delimiters():
    Path("in").write_text("a\nb;b\na;")
    assert grep("^a.b$", "in", "--delimiter", ";") == b"a\nb;"


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)+b", "(.*a){30}b"])
def test_no_pattern_takes_exponential_time(pattern):
    Path("in").write_bytes(b"b" + b"a" * 1_000_000 + b"!\n")
    assert grep("-c", pattern, "in") == b"0\n"


@pytest.mark.parametrize("pattern", [
    "(a", "[a", "a\\", r"(a)\1", r"\d", "[z-a]", "a{2,1}", "a{5000}", "(a{1000}){1000}", "*a",
    "[[:wrong:]]", "(" * 5000, "a" + "*" * 5000], ids=lambda pattern: pattern[:16])
def test_a_bad_pattern_is_refused(pattern):
    Path("in").touch()
    assert "bad pattern" in mrapp("grep", pattern, "in", "-o", "out", status=2).stderr
    assert not os.path.exists("out")


@pytest.mark.parametrize("seed", range(60))
def test_only_matching_is_as_gnu_grep_has_it(seed):
    generator = random.Random(seed)
    Path("in").write_text("".join("".join(generator.choices("aabAB_ 1.", k=generator.randrange(12))) + "\n"
                                  for _ in range(200)))
    patterns = [f"{generator.choice(ATOMS[:5])}{generator.choice(['', '+', '*', '[ab ]*'])}"
                for _ in range(2)]
    options = [generator.choice(["-o", "-oi", "-wo", "-Ho"]), "-e", patterns[0], "-e", patterns[1], "in"]
    expected = subprocess.run(["grep", "-E", *options], capture_output=True, text=True,
                              env=ENVIRONMENT).stdout
    assert mrapp("grep", *options, "-o", "-").stdout == expected


def test_patterns_from_files_and_the_names_of_files():
    for name, text in [("a", "one\n-v\n"), ("b", "two\n"), ("c", "three\n"),
                       ("list", "\ufeffone\r\n^tw\r\n"), ("none", "")]:
        Path(name).write_bytes(text.encode())
    for options, expected in [(["-f", "list"], "one\ntwo\n"), (["-lf", "list"], "a\nb\n"),
                              (["-e", "-v"], "-v\n"),
                              (["-f", "none"], ""), (["-cvf", "none"], "4\n"), (["-l", "nowhere"], ""),
                              (["--regexp=ree", "--file", "list"], "one\ntwo\nthree\n")]:
        assert mrapp("grep", *options, "a", "b", "c", "-o", "-").stdout == expected
