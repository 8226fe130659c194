"""Python code that fails, crashes, exits or never lets go."""

import ctypes
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from launch import ENVIRONMENT, PATIENCE, finished, joined, kill, report, wait_until
from scripts import firings, run_job, start_job, write_job

LINES = [f"line{number:03}" for number in range(40)]
ALL = "".join(f"{line}\t1\n" for line in LINES).encode()
FAULTS = {"raise": "raise ValueError('no good')", "exit": "sys.exit(0)",
          "crash": "import faulthandler; faulthandler._read_null()",
          "crash without the lock": "import ctypes; ctypes.CDLL(None).abort()"}
SPLIT = ["--split-size", 80]


@pytest.fixture(autouse=True)
def make_input(in_own_directory):
    Path("in").write_text("".join(line + "\n" for line in LINES))


def lost_workers():
    return [worker for worker in report("out")["workers"] if worker["lost"]]


def write_faulty(fault, once=False, more=""):
    write_job(f"""
@job.map
def parse(line):
    if line == "line013" and (fired("fault") or {not once}):
        {fault}
    yield line, 1
job.reduce(mrapp.sum)
{more}""")


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_traceback_is_shown_once_with_the_file_and_offset(ranks):
    write_faulty(FAULTS["raise"])
    errors = run_job("in", "-o", "out", *SPLIT, ranks=ranks, status=1).stderr
    assert len(firings("fault")) > 1 and errors.count("Traceback") == 1
    assert "on the record at offset 104 of 'in': ValueError: no good" in errors
    assert re.search(r'job.py", line \d+, in parse\n.*raise ValueError', errors)


@pytest.mark.parametrize("step, who", [
    ("job.reduce(lambda key, values: 1 // 0)", "reduce"),
    ("job.combine(lambda a, b: 1 // 0)", "the combiner"),
    ("job.reduce(mrapp.sum); job.partition(lambda key, parts: 1 // 0)", "the partitioner")])
def test_and_with_the_key(step, who):
    write_job(f"job.map(lambda line: [(('a', 1.5, None), 1)])\n{step}")
    errors = run_job("in", "-o", "out", status=1).stderr
    assert f"{who} threw on the key '(a, 1.5, None)': ZeroDivisionError" in errors
    assert errors.count("Traceback") == 1


def test_a_pair_that_cannot_be_taken_names_its_yield():
    write_faulty("yield [line], 1")
    assert re.search(r"in parse\n.*yield \[line\], 1", run_job("in", "-o", "out", status=1).stderr)


def test_an_error_in_a_pipelines_own_code_is_shown_once():
    write_job("job.stages(lambda pipeline: 1 // 0)")
    errors = run_job("in", "-o", "out", ranks=4, status=1).stderr
    assert errors.count("Traceback") == 1 and "ZeroDivisionError" in errors


@pytest.mark.parametrize("fault, words", [
    ("exit", "sys.exit(0) was called"), ("crash", "map crashed with SIGSEGV on the record at offset 104"),
    ("crash without the lock", "map crashed with SIGABRT")])
def test_an_exit_or_a_crash_fails_the_job_by_name(fault, words):
    write_faulty(FAULTS[fault])
    assert words in run_job("in", "-o", "out", *SPLIT, ranks=3, status=1).stderr
    assert not finished("out")


@pytest.mark.parametrize("stages", [False, True])
def test_a_job_outlives_one_crash_with_the_lock_held(stages):
    write_faulty(FAULTS["crash"], once=True, more="""
first, last, job = job, mrapp.Job("last"), mrapp.Job("both")
last.reduce(mrapp.sum)
job.stages(lambda pipeline: pipeline.finish(last, pipeline.run(first)))""" * stages)
    run_job("in", "-o", "out", *SPLIT, ranks=3)
    assert len(firings("fault")) == 2 and joined("out") == ALL and not lost_workers()


@pytest.mark.parametrize("fault", [*FAULTS.values(), "os._exit(0)"])
def test_a_bad_record_is_skipped(fault):
    write_faulty(fault)
    run_job("in", "-o", "out", *SPLIT, "--skip-bad-records", 1, ranks=3)
    assert joined("out") == ALL.replace(b"line013\t1\n", b"")
    assert [each["offset"] for each in report("out")["skipped_records"]] == [104]


@pytest.mark.parametrize("reader, lines, place", [
    ("None", "batch", "batch of records at offset 0"), ("mrapp.KeyValueLines()", "dict(batch)",
                                                        "batch of records"),
    ("mrapp.Parquet()", "batch['line'].to_pylist()", "in records 0 to 19 of row group 0")])
def test_of_a_batch_only_the_bad_record_is_skipped(reader, lines, place):
    if "Parquet" in reader:
        pq.write_table(pa.table({"line": LINES}), "in", row_group_size=20)
    write_job(f"""
        @job.map_batches(reader={reader})
        def parse(batch):
            assert "line013" not in {lines}
            return [(line, 1) for line in {lines}]""")
    assert place in run_job("in", "-o", "out", status=1).stderr
    run_job("in", "-o", "out", "--skip-bad-records", 1)
    assert joined("out") == ALL.replace(b"line013\t1\n", b"")


def test_a_batch_that_fails_in_a_task_and_its_backup_costs_no_good_record():
    write_job("""
        @job.map_batches
        def parse(batch):
            if "line013" in batch and len(batch) > 1:
                fired("began")
                while len(open("began").readlines()) < 2:
                    time.sleep(0.01)
            assert "line013" not in batch
            return [(line, 1) for line in batch]""")
    run_job("in", "-o", "out", *SPLIT, "--skip-bad-records", 2, ranks=3)
    assert len(firings("began")) == 2 and joined("out") == ALL.replace(b"line013\t1\n", b"")


def test_a_model_is_loaded_once_for_each_worker_even_where_tasks_are_forked():
    write_job("""
        @job.map
        class Model:
            def __init__(self):
                fired("loaded")
            def __call__(self, line):
                fired("called")
                print("saw", line)
                return line, 1""")
    printed = run_job("in", "-o", "out", *SPLIT, "--task-timeout", 60, ranks=2).stdout
    assert len(firings("loaded")) == 1 and len(set(firings("called")) - set(firings("loaded"))) == 4
    assert joined("out") == ALL and printed.split()[1::2] == LINES


# ctypes.PyDLL keeps the interpreter's lock during the call.
HOLD = "import ctypes; ctypes.PyDLL(None).sleep({})"


def test_a_task_that_holds_the_lock_is_not_a_dead_worker():
    write_faulty(HOLD.format(5), once=True)
    run_job("in", "-o", "out", *SPLIT, "--worker-timeout", 1.5, "--no-backups", ranks=3)
    assert joined("out") == ALL and len(firings("fault")) == 1 and not lost_workers()


@pytest.mark.parametrize("options", [[], ["--task-timeout", 1, "--no-backups"]])
def test_a_backup_or_a_timeout_ends_one_that_never_lets_go(options):
    write_faulty(HOLD.format(10_000), once=True)
    run_job("in", "-o", "out", *SPLIT, *options, ranks=3)
    assert joined("out") == ALL and len(firings("fault")) == 2


def test_a_cancelled_task_ends_though_it_catches_everything():
    write_faulty("""
        try:
            while True:
                mrapp.task().keep_alive()
        except BaseException:
            fired("cancelled")""".strip(), once=True, more='job.run("in", "out", split_size=80); sys.exit()')
    run_job(ranks=3)
    assert joined("out") == ALL and len(firings("cancelled")) == 1


@pytest.mark.parametrize("ranks, options", [(0, []), (0, ["--local"]), (3, ["--no-backups"])])
def test_ctrl_c_stops_a_job_that_then_resumes(ranks, options):
    write_faulty("while True: pass", once=True)
    with start_job("in", "-o", "out", *SPLIT, *options, ranks=ranks) as running:
        wait_until(lambda: firings("fault"))
        kill(firings("fault"), signal.SIGINT)
        assert running.wait() == 75
    assert "stopped" in running.log.read_text() and "Traceback" not in running.log.read_text()
    run_job("resume", "out")
    assert joined("out") == ALL and report("out")["map_tasks"]["run"] < 4


def test_ctrl_c_stops_a_busy_local_job_whichever_thread_gets_it():
    write_faulty("""
        import os, threading
        idle = threading.Thread(target=threading.Event().wait, daemon=True)
        idle.start()
        with open("thread", "w") as file: print(os.getpid(), idle.native_id, file=file)
        while True: pass""".strip())
    with start_job("in", "-o", "out", "--local", ranks=0) as running:
        wait_until(lambda: Path("thread").exists() and Path("thread").read_text())
        process, thread = map(int, Path("thread").read_text().split())
        time.sleep(0.2)  # until that thread no longer wants the interpreter's lock
        assert ctypes.CDLL(None).tgkill(process, thread, signal.SIGINT) == 0
        assert running.wait() == 75


def debug(keys):
    return subprocess.run([sys.executable, "-m", "pdb", "job.py", "in", "-o", "out", "--local"], input=keys,
                          env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE).stdout


def test_pdb_stops_in_a_task_and_opens_the_frame_that_failed():
    write_faulty(FAULTS["raise"])
    number = Path("job.py").read_text().splitlines().index("    yield line, 1") + 1
    assert "LINE000" in debug(f"tbreak {number}\ncontinue\np line.upper()\nquit\n")
    assert "LINE013" in debug("continue\np line.upper()\nquit\nquit\n")
