import gzip
import os
import stat
from pathlib import Path

import pytest

from launch import finished, joined, mrapp, outputs, report
from trouble_job import TroubleJob


def messages(done):
    """Ours, without the launcher's."""
    return [line for line in done.stderr.splitlines()
            if line.startswith(("mrapp: ", "wordcount: ", "trouble: "))]


@pytest.mark.parametrize("arguments, cause", [
    (["missing"], "'missing': No such file"),
    (["*.none"], "no file matches '*.none'"),
    (["in", "--bogus"], "--bogus"),
    (["in", "-R", "0"], "--reducers"),
    (["in", "-R", "-1"], "--reducers"),
    (["in", "--memory", "lots"], "--memory"),
    (["in", "--memory", "-5M"], "--memory"),
    (["in", "--memory", "100K"], "the minimum is 1 MiB"),
    (["in", "--split-size", "0"], "--split-size"),
    (["in", "--config", "missing.toml"], "missing.toml"),
    (["in", "--scratch", "/proc/scratch"], "'/proc/scratch'"),
    (["wide"], "'wide' is UTF-16"),
    (["old-mac"], "--delimiter"),
    (["packed"], "gzip"),
    (["pipe"], "pipe"),
    (["loop"], "leads back"),
    ([], "input"),
])
def test_a_refusal_is_one_message_and_starts_nothing(arguments, cause):
    Path("in").write_text("a\n")
    Path("wide").write_text("a b\n", encoding="utf-16")
    Path("old-mac").write_bytes(b"a\rb\r")
    Path("packed").write_bytes(gzip.compress(b"a\n")[:-1])
    os.mkfifo("pipe")
    Path("loop").mkdir()
    Path("loop/back").symlink_to(".")
    [message] = messages(mrapp("wordcount", *arguments, "-o", "out", ranks=3, status=2))
    assert cause in message
    assert not Path("out").exists()


def test_an_unreadable_input_and_an_unwritable_output():
    Path("in").write_text("a\n")
    assert "/proc/out" in mrapp("wordcount", "in", "-o", "/proc/out", status=2).stderr
    Path("in").chmod(0)
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = mrapp("wordcount", "in", "-o", "out", status=2, wrapper=as_anyone)
    assert "'in': Permission denied" in done.stderr


def test_a_record_past_the_limit_is_named_and_more_memory_carries_on():
    Path("in").write_bytes(b"a\n" + b"b" * 200_000)
    done = mrapp("wordcount", "in", "-o", "out", "--memory", "1M", ranks=3, status=1)
    [message] = messages(done)
    assert "offset 2 of 'in'" in message and "--memory" in message
    assert not finished("out") and report("out")["state"] == "failed"
    assert "unfinished" in mrapp("wordcount", "out", "-o", "next", status=2).stderr
    mrapp("resume", "out")
    assert joined("out") == b"a\t1\n" + b"b" * 200_000 + b"\t1\n"


def test_overwrite_checks_first_and_removes_only_our_own():
    Path("in").write_text("a b c d\n")
    mrapp("wordcount", "in", "-o", "out", "-R", 3)
    before = outputs("out")
    assert "--overwrite" in mrapp("wordcount", "in", "-o", "out", status=2).stderr
    for inputs in ["missing", "out", "out/part-00000"]:
        mrapp("wordcount", inputs, "-o", "out", "--overwrite", status=2)
    for name in ["notes", "part-00007", ".hidden"]:
        Path("out", name).write_text("mine")
        assert name in mrapp("wordcount", "in", "-o", "out", "--overwrite", status=2).stderr
        Path("out", name).unlink()
    assert finished("out") and outputs("out") == before
    mrapp("wordcount", "in", "-o", "out", "--overwrite")
    assert list(outputs("out")) == ["part-00000"]


@pytest.mark.parametrize("name", ["_SUCCESS", "_report.json", "_report.html", "_checkpoint/theirs"])
def test_another_programs_output_is_never_ours(name):
    Path("in").write_text("a\n")
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text('{"files": []}')
    mrapp("wordcount", "in", "-o", "out", "--overwrite", status=2)
    assert Path("out", name).exists()


def test_a_name_cannot_steer_the_terminal():
    assert mrapp("wordcount", "a\x1b[2J\nb", "-o", "out", status=2).stderr.count("\n") == 1
    assert "\x1b" not in mrapp("\x1b[2J", status=2).stderr


@pytest.mark.parametrize("path, cause", [("/mrapp-", "/scratch/mrapp-"), ("/launch-", "/out/")])
def test_a_disk_that_breaks_ends_the_job_with_one_message(tmp_path, path, cause):
    job = TroubleJob(tmp_path)
    fault = {"TROUBLE_FAULT": "20 always" if path == "/launch-" else "3 always",
             "TROUBLE_FAULT_PATH": path, "TROUBLE_MAP_SLEEP": "0.5" if path == "/launch-" else "0"}
    [message] = messages(job.run("--quiet", ranks=3, status=1, env=fault))
    assert cause in message and "Input/output error" in message
    assert not finished(job.out) and os.listdir(job.scratch) == []


def test_scratch_is_private_and_cleaned_up(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start(ranks=3, env={"TROUBLE_REDUCE_SLEEP": "0.3"}) as running:
        running.wait_for("reduce")
        assert {stat.S_IMODE(path.stat().st_mode) for path in job.scratch.iterdir()} == {0o700}
        assert running.wait() == 0
    assert os.listdir(job.scratch) == []
