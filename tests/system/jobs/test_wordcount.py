import os
import pty
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from launch import ENVIRONMENT, SOURCE, command, finished, joined, mrapp, outputs, report, run
from trouble_job import TroubleJob

CLEAN = b"to be or\nnot to\n\nbe\n"


def counted(text):
    return b"".join(b"%s\t%d\n" % entry for entry in sorted(Counter(text.split()).items()))


def count(data, *options, **launch):
    Path("in").write_bytes(data)
    mrapp("wordcount", "in", "-o", "out", "--overwrite", *options, **launch)
    return joined("out")


def test_the_same_bytes_however_it_is_run():
    text = b"".join(path.read_bytes() for path in sorted(SOURCE.glob("src/*/*.?pp")))
    results = []
    for ranks, options in [(0, []), (0, ["--local"]), (3, ["--local"]), (1, []), (2, []),
                           (3, ["--memory", "1M"]), (8, ["--split-size", "999"])]:
        count(text, "-R", 5, *options, ranks=ranks)
        results.append((outputs("out"), report("out")["counters"]))
    assert all(result == results[0] for result in results)
    assert sorted(joined("out").splitlines()) == sorted(counted(text).splitlines())
    assert sorted(os.listdir("out"))[:4] == ["_SUCCESS", "_report.html", "_report.json", "part-00000"]


@pytest.mark.parametrize("data", [CLEAN.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + CLEAN, CLEAN[:-1]])
def test_files_as_people_save_them(data):
    assert count(data) == count(data, "--split-size", 1) == counted(CLEAN)
    assert report("out")["counters"]["mr.input_records"] == 4


def test_any_byte_passes_through():
    data = b"a\0b \xff\xfe \xc3\xa9\va\0b\f\x85\xa0\n"
    assert count(data) == counted(data)


def test_letters():
    assert count(b"Don't STOP, don-t 42 [`@{] \xc3\xa9t\xc3\xa9\n", "--letters") == (
        b"dont\t2\nstop\t1\nt\t1\n")


def test_a_delimiter():
    assert count(b"a,b a,", "--delimiter", ",") == b"a\t2\nb\t1\n"
    assert count(b"a\0a", "--delimiter", r"\0") == b"a\t2\n"
    assert count(CLEAN.replace(b"\n", b"\r"), "--delimiter", r"\r") == counted(CLEAN)


def test_empty_input_is_a_finished_job():
    Path("none").mkdir()
    mrapp("wordcount", "none", "-o", "first", ranks=3)
    assert finished("first") and outputs("first") == {"part-00000": b""}
    assert count(b"") == b""


def test_a_record_of_64_mib_at_default_memory():
    assert count(b"x" * (64 << 20) + b"\n") == b"x" * (64 << 20) + b"\t1\n"


def test_directories_globs_and_odd_names():
    Path("tree/deep").mkdir(parents=True)
    names = ["[a,b]", "a b", "new\nline", "*", "\udcff", "'q\"", "-dash"]
    for name in [*names, "tree/_kept", "tree/deep/x.txt", "tree/.hidden"]:
        Path(name).write_text("word\n")
    done = mrapp("wordcount", "-o", "tree/out", "--", *names, "tree", "tree/*/*.txt")
    assert joined("tree/out") == b"word\t10\n"
    assert "skipped 1 name" in done.stderr
    mrapp("wordcount", "tree", "-o", "tree/out", "--overwrite")
    assert joined("tree/out") == b"word\t2\n"
    mrapp("wordcount", "tree/out", "-o", "again")
    assert joined("again") == b"2\t1\nword\t1\n"
    mrapp("wordcount", *Path("tree/out").iterdir(), "-o", "expanded")
    assert joined("expanded") == joined("again")


def test_options_from_a_file_and_quiet():
    Path("job.toml").write_text('letters = true\nreducers = 2\nmemory = "8M"\nquiet = true\n')
    Path("in").write_text("A a\n")
    assert mrapp("wordcount", "in", "-o", "out", "--config", "job.toml", ranks=3).stderr == ""
    assert (joined("out"), len(outputs("out"))) == (b"a\t2\n", 2)
    assert report("out")["memory"] == 8 << 20


def test_progress_is_a_live_line_on_a_terminal_and_plain_in_a_log(tmp_path):
    job = TroubleJob(tmp_path)
    screen, terminal = pty.openpty()
    subprocess.run(command("trouble", *job.arguments(), ranks=3), stderr=terminal, check=True,
                   env=ENVIRONMENT | {"TERM": "xterm", "TROUBLE_MAP_SLEEP": "0.2"})
    assert re.search(rb"\rtrouble: map \d+/12 .*\x1b\[K", os.read(screen, 65536))
    log = job.run("--overwrite", env={"TERM": "xterm", "TROUBLE_MAP_SLEEP": "0.5"}).stderr
    assert re.search(r"^trouble: map \d+/12 \(\d+%\), reduce 0/6", log, re.M) and "\x1b" not in log


def test_the_example_agrees():
    Path("in").write_bytes(CLEAN)
    run("example-wordcount", "in", "-o", "out", ranks=3)
    assert joined("out") == counted(CLEAN)
