"""Which files a directory or a glob stands for."""

import glob
import os
from pathlib import Path

import pytest

from launch import joined, mrapp


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("line\n")


def files_read(*patterns, out="../out"):
    mrapp("grep", "-H", "^line", *patterns, "-o", out, "--overwrite")
    return [line.removesuffix(":line") for line in joined(out).decode().splitlines()]


@pytest.fixture(autouse=True)
def beside_the_output(in_own_directory):
    os.mkdir("in")
    os.chdir("in")


@pytest.mark.parametrize("pattern", [
    "d/**/*.txt", "**/*.txt", "d/**", "d/**/*", "*/**/y/**/*.txt", "d/**/**/b*", "d/**/.rc",
    "{cwd}/d/x/**/*.log"])
def test_two_stars_match_as_in_python(pattern):
    make("top.txt", "d/a.txt", "d/x/b.txt", "d/x/b.log", "d/x/y/c.txt", "d/x/y/z/y/d.txt", "d/x/.rc",
         "d/[o]d{d,}*\\/e.txt", "d/.git/f.txt", "e/y/g.txt")
    pattern = pattern.format(cwd=os.getcwd())
    expected = {name for name in glob.glob(pattern, recursive=True) if os.path.isfile(name)}
    assert sorted(files_read(pattern)) == sorted(expected) != []


def test_two_stars_pass_over_the_output_and_refuse_what_is_unclear():
    make("d/a", "d/x/b")
    for _ in range(2):
        assert files_read("d/**/{a,b,part*}", out="d/x/out") == ["d/a", "d/x/b"]
    for pattern in "d/**.txt", "d**/a", "{d/**/a,e}":
        assert "** must stand alone" in mrapp("wordcount", pattern, "-o", "no", status=2).stderr
    Path("d/x/up").symlink_to("..")
    assert "leads back" in mrapp("wordcount", "d/**/a", "-o", "no", status=2).stderr


def test_a_file_that_links_reach_twice_is_read_once_by_its_own_name():
    make("d/v2/a", "d/z", "elsewhere/b")
    os.link("d/z", "d/hard")
    for link, target in [("current", "z"), ("latest", "v2"), ("w", "v2"), ("x", "../elsewhere"),
                         ("y", "../elsewhere/b")]:
        Path("d", link).symlink_to(target)
    for pattern in "d", "d/*", "d/**/*":
        assert files_read(pattern) == ["d/hard", "d/v2/a", "d/x/b", "d/z"]
    assert files_read("d/current", "d/z", "d/z") == ["d/current", "d/z", "d/z"]


def test_looking_for_a_name_in_a_linked_directory_creates_nothing():
    make("real/a")
    Path("link").symlink_to("real")
    assert files_read("link/a", out="link/out") == ["link/a"]
    assert sorted(os.listdir("real")) == ["a", "out"]


def test_links_that_branch_at_every_level_are_walked_once():
    make("40/a")
    for level in range(20, 40):
        os.mkdir(str(level))
        for name in "abc":
            Path(str(level), name).symlink_to(f"../{level + 1}")
    assert files_read("20") == files_read("20/**/a") == ["20" + "/a" * 21]


def test_a_jobs_own_files_are_not_counted_as_skipped():
    make("a")
    mrapp("wordcount", "a", "-o", "first")
    for inputs in ["first"], ["first/*"], glob.glob("first/*"), ["."]:
        assert "skipped" not in mrapp("wordcount", *inputs, "-o", "out", "--overwrite").stderr
    make("first/_notes", "first/.hidden")
    assert "skipped 2 names" in mrapp("wordcount", "first", "-o", "out", "--overwrite").stderr
