"""Jobs under the limits that ulimit sets."""

from pathlib import Path

import pytest

from launch import SANITIZED, joined, mrapp, report

LINES = [b"%d\n" % number for number in range(200_000)]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers map terabytes")
@pytest.mark.parametrize("limit", ["as", "data"])
@pytest.mark.parametrize("ranks", [0, 3])
def test_the_default_memory_fits(limit, ranks):
    Path("in").write_bytes(b"".join(LINES))
    mrapp("sort", "in", "-o", "out", "-R", 2, ranks=ranks, wrapper=["prlimit", f"--{limit}={1500 << 20}"])
    assert joined("out") == b"".join(sorted(LINES))
    assert 100 << 20 < report("out")["memory"] < 750 << 20


@pytest.mark.parametrize("ranks, limit", [(0, 16), (3, 40)])
def test_a_shuffle_of_more_files_than_may_be_open(ranks, limit):
    Path("in").write_bytes(b"".join(LINES))
    mrapp("sort", "in", "-o", "out", "--split-size", "4K", ranks=ranks,
          wrapper=["prlimit", f"--nofile={limit}"])
    assert joined("out") == b"".join(sorted(LINES))
    assert report("out")["map_tasks"]["run"] == report("out")["map_tasks"]["total"] > 300


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need files of their own")
def test_a_limit_that_nothing_fits_is_named():
    Path("in").write_bytes(b"".join(LINES))
    done = mrapp("sort", "in", "-o", "out", status=None, wrapper=["prlimit", "--nofile=4"])
    assert done.returncode != 0 and "the open-file limit is 4; raise it with ulimit -n" in done.stderr
