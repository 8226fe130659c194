"""What people expect of any command."""

import os
import re
import signal
import subprocess
from pathlib import Path

import h5py
import pytest

from launch import (BUILD, ENVIRONMENT, PATIENCE, is_running, joined, mrapp, outputs, report, run,
                    shell_output,
                    wait_until)
from store import Store, on_nodes
from trouble_job import TroubleJob

JOBS = re.findall(r"^  (\w+) ", mrapp("--help").stdout, re.M)


@pytest.mark.parametrize("start", ["mrapp", "mrapp_on_ranks", "mrapp_on_cores"])
def test_pipes_leave_nothing_behind(start, tmp_path):
    (tmp_path / "tmp").mkdir()
    script = f"""export TMPDIR={tmp_path}/tmp
        mrapp_on_ranks() {{ mpirun -np 3 mrapp "$@"; }}; mrapp_on_cores() {{ mrapp "$@" -j 2; }}
        seq 3000 | {start} sort -t , -nr - -R 3 -o - | sed -n '1p;$p'
        printf 'k,n\\na,1\\nb,2\\na,3\\n' | {start} group - --by k --sum n -R 2 -o - | sort"""
    assert shell_output(script) == "3000\n1\na,4\nb,2\nk,sum_n\n"
    assert [path.name for path in tmp_path.rglob("*") if "ompi" not in str(path)] == ["tmp"]


def test_a_reader_that_has_had_enough_is_no_failure():
    assert shell_output("seq 300000 >in; set -o pipefail; mrapp sort -n in -o - | head -n 1") == "1\n"


def test_j_starts_workers_and_passes_on_the_status():
    Path("in").write_text("b a b\n")
    run("example-wordcount", "in", "-j", 3, "-o", "out")
    assert joined("out") == b"a\t1\nb\t2\n" and len(report("out")["workers"]) == 3
    assert mrapp("wordcount", "in", "-j", 2, "-o", "out", status=2).stderr.count("finished job") == 1
    mrapp("wordcount", "in", "-j", 5, "-o", "again", ranks=3)
    assert len(report("again")["workers"]) == 2


def test_a_job_under_j_stops_with_its_first_process_and_resumes(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start_held("map", 2, "-j", 2) as running:
        running.process.send_signal(signal.SIGINT)
        assert running.wait() == 75
        pids = [pid for _, _, pid in running.events("start")]
        wait_until(lambda: not any(map(is_running, pids)))
    run("trouble", "resume", job.out, "-j", 2)
    job.check()


def test_a_program_of_one_job_has_resume_and_status():
    Path("resume").write_text("a\n")
    run("example-wordcount", "resume", "-o", "out")
    Path("resume").unlink()
    assert re.search(r"state +done", run("example-wordcount", "status", "out").stdout)
    assert "has finished" in run("example-wordcount", "resume", "out", status=2).stderr


def test_include_exclude_and_suffix_hold_when_a_job_resumes():
    for name in "a.txt", "b.md", "old/c.txt", "new/old.txt", "new/d.txt":
        Path("in", name).parent.mkdir(exist_ok=True, parents=True)
        Path("in", name).write_text(name + "\n")
    options = ["--include", "*.txt", "--exclude", "old/", "--exclude", "new/d.*"]
    command = ["stream", "in", "--mapper", f"sh -c 'test -e {Path.cwd()}/mended && cat'", "--reducer", "cat",
               "-o", "out", "--attempts", 1]
    mrapp(*command, *options, "--suffix", ".tsv.gz", status=1)
    Path("mended").touch()
    assert "--suffix has changed" in mrapp(*command, *options, "--suffix", ".txt.gz", status=2).stderr
    mrapp("resume", "out")
    assert list(outputs("out")) == ["part-00000.tsv.gz"] and mrapp("cat",
                                                                   "out").stdout == "a.txt\t\nnew/old.txt\t\n"
    assert "leave no input" in mrapp("sort", "in", "--include", "*.csv", "-o", "none", status=2).stderr


@pytest.mark.parametrize("job", JOBS)
def test_each_help_starts_with_an_example_whose_options_exist(job):
    text = mrapp("help", job).stdout
    assert text == mrapp(job, "--help").stdout
    example = re.search(rf"Example: mrapp {job} (.*)", "\n".join(text.splitlines()[:4]))[1]
    options = re.findall(r"(?<!\S)--?[a-zA-Z][a-z-]*", example) if job != "submit" else []
    assert all(re.search(rf"^  (-\w,)?{option}\b", text, re.M) for option in options)


@pytest.mark.parametrize("words, meant",
                         [(["wordcuont"], "wordcount"), (["stauts"], "status"), (["help", "srot"], "sort"),
                          (["sort", "--memroy=1G"], "--memory"),
                          (["sort", "--over"], "--overwrite")])
def test_did_you_mean(words, meant):
    assert f"did you mean {meant}?" in mrapp(*words, status=2).stderr
    assert "did you mean" not in mrapp("frobnicate", status=2).stderr


@pytest.mark.parametrize("text, seconds",
                         [("2:05", 125), ("1:00:01", 3601), ("1-2", 93600), ("1-0:01", 86460),
                          ("0-0:0:07", 7), ("90", 90), ("1.5m", 90)])
def test_slurms_times(text, seconds):
    Path("in").write_text("a\n")
    mrapp("stream", "in", "--mapper", "false", "-o", "out", "--attempts", 1, "--flush-interval", text,
          status=1)
    with h5py.File(max(Path("out/_checkpoint").glob("state-*.h5"))) as state:
        settings = dict(zip(state["settings/name"], state["settings/value"]))
    assert float(settings[b"--flush-interval"]) == seconds
    mrapp("sort", "in", "-o", "bad", "--time-limit", "1:2:3:4", status=2)


def test_the_store_may_be_named_by_a_variable(tmp_path):
    store = Store(tmp_path, nodes="ab")
    store.put(b"b a\n", "/in")
    named = {"MRAPP_STORE": str(store.path)}
    assert "/in" in mrapp("fs", "ls", "/", env=named).stdout
    assert mrapp("wordcount", "store:/in", "-o", "-", env=named,
                 **on_nodes("a", "b")).stdout == "a\t1\nb\t1\n"
    Path("in").write_text("a\n")
    mrapp("wordcount", "in", "-o", "out", env={"MRAPP_STORE": "/no/such/store"})


def test_status_knows_that_the_launcher_is_starting_a_job_again(tmp_path):
    job = TroubleJob(tmp_path)
    events = tmp_path / "events"
    events.touch()
    env = ENVIRONMENT | {"TROUBLE_EVENTS": str(events), "TROUBLE_MAP_HOLD": f"2 {tmp_path}/go"}
    command = [BUILD / "bin/mrapp-launch", "--ranks=3", BUILD / "bin/trouble",
               *job.arguments("--worker-timeout", 2)]
    with subprocess.Popen(list(map(str, command)), env=env) as launcher:
        wait_until(lambda: events.read_text().count("map") >= 2)
        launcher.send_signal(signal.SIGSTOP)
        try:
            for line in events.read_text().splitlines():
                if line.startswith("start"):
                    subprocess.run(["kill", "-9", line.split()[2]], capture_output=True)
            shown = mrapp("status", job.out).stdout
        finally:
            job.go()
            os.kill(launcher.pid, signal.SIGCONT)
        assert launcher.wait(PATIENCE) == 0
    assert re.search(r"state +relaunching\n", shown) and "run the same command" not in shown
    page = (job.out / "_report.html").read_text()
    assert re.search(r'id="restarts".*killed in the \w+ phase', page) and "--worker-timeout 2" in page


def test_standard_input_has_the_same_name_in_every_run():
    assert shell_output("echo a | mrapp grep -H a - -o -") == "(standard input):a\n"
