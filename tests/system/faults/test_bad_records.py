import os

import pytest

from launch import Events, finished, joined
from trouble_job import TroubleJob, answer, make_text

OBEY = {"TROUBLE_OBEY": "1"}
CAUSES = {"throw": "told to throw", "segv": "SIGSEGV", "bus": "SIGBUS", "fpe": "SIGFPE",
          "abort": "SIGABRT", "overflow": "SIGSEGV", "exit": "exit()"}


def with_words(directory, words, *options):
    """Returns the job, and the offset of each word's line."""
    lines = make_text().splitlines(keepends=True)
    for index, word in enumerate(words):
        lines[3000 + 200 * index] = f"w1 emitted-first {word} w2\n".encode()
    offsets = [len(b"".join(lines[:3000 + 200 * index])) for index in range(len(words))]
    return TroubleJob(directory, *options, text=b"".join(lines)), offsets


@pytest.mark.parametrize("how", CAUSES)
@pytest.mark.parametrize("stage", ["map", "reduce"])
def test_the_message_names_the_task_and_the_record(tmp_path, stage, how):
    job, [offset] = with_words(tmp_path, [f"{stage}!{how}"])
    log = job.run(ranks=3, status=1, env=OBEY).stderr
    [message] = [line for line in log.splitlines() if line.startswith("trouble: ")]
    place = f"offset {offset} of '{job.input}'" if stage == "map" else f"key 'reduce!{how}'"
    assert f"{stage} task" in message and place in message and CAUSES[how] in message
    assert not finished(job.out) and os.listdir(job.scratch) == []
    job.run()
    job.check()
    assert job.report()["map_tasks"]["reused"] >= 7


@pytest.mark.parametrize("options", [[], ["--local"], ["--by-range"]])
def test_one_process_names_the_record_too(tmp_path, options):
    job, [offset] = with_words(tmp_path, ["map!segv"], *options)
    assert f"SIGSEGV on the record at offset {offset} " in job.run(status=1, env=OBEY).stderr


@pytest.mark.parametrize("options", [[], ["--by-range"]])
def test_skipped_records_are_listed_and_leave_nothing(tmp_path, options):
    words = ["map!segv", "map!throw", "map!exit", "reduce!abort", "reduce!throw"]
    job, offsets = with_words(tmp_path, words, *options)
    job.run("--skip-bad-records", 5, ranks=3, env=OBEY)
    assert sorted(joined(job.out).splitlines()) == answer(job.text, rb"\w+!")
    report = job.report()
    assert {entry.get("offset") or entry["key"] for entry in report["skipped_records"]} == {
        *offsets[:3], *words[3:]}
    assert report["counters"]["mr.skipped_records"] == 5
    assert report["counters"]["words"] == len(job.text.split()) - 3 * 4
    assert report["counters"]["distinct words"] == len(joined(job.out).splitlines())


def test_one_bad_record_too_many_fails_and_skipping_is_never_implied(tmp_path):
    job, _ = with_words(tmp_path, ["map!segv", "map!throw"])
    assert "--skip-bad-records 1" in job.run("--skip-bad-records", 1, status=1, env=OBEY).stderr
    assert "has skipped bad records" in job.run(status=2).stderr
    job.run("--skip-bad-records", 2, env=OBEY)
    assert sorted(joined(job.out).splitlines()) == answer(job.text, rb"\w+!")


@pytest.mark.parametrize("how", ["throw", "segv"])
def test_a_fault_of_one_worker_is_retried_on_another(tmp_path, how):
    job, _ = with_words(tmp_path, [f"map!{how}{index}" for index in range(5)])
    job.run("--attempts", 2, ranks=3, env=OBEY | {"TROUBLE_OBEY_RANK": "1",
                                                  "TROUBLE_MAP_SLEEP": "0.05"})
    job.check()


@pytest.mark.parametrize("stage", ["map", "reduce"])
def test_task_timeout_names_the_record_that_hangs(tmp_path, stage):
    job, [offset] = with_words(tmp_path, [f"{stage}!hang"])
    log = job.run("--task-timeout", 1, "--attempts", 2, ranks=3, status=1, env=OBEY).stderr
    assert "made no progress for 1 s" in log
    assert (f"offset {offset} " if stage == "map" else "key 'reduce!hang'") in log


@pytest.mark.parametrize("ranks, reducers, bad", [(3, 8, 1), (6, 8, 1), (6, 1, 3)])
def test_a_bad_key_counts_once_whichever_workers_meet_it(tmp_path, ranks, reducers, bad):
    job = TroubleJob(tmp_path)
    job.input, job.options = tmp_path / "files", ["-R", reducers, "--split-size", 2000]
    job.input.mkdir()
    for index in range(12):
        (job.input / str(index)).write_text("word " * 390 + f"reduce!throw{index % bad}\n")
    job.run("--skip-bad-records", bad, ranks=ranks, env=OBEY | {"TROUBLE_MAP_SLEEP": "0.02"})
    assert job.report()["counters"]["mr.skipped_records"] == len(job.report()["skipped_records"]) == bad
    assert joined(job.out).startswith(b"word\t4680,") and joined(job.out).count(b"\n") == 1


@pytest.mark.parametrize("how, options", [
    ("throw", []), ("abort", ["--task-timeout", 30]), ("abort", ["--skip-bad-records", 1]),
    ("throw", ["--skip-bad-records", 1])])
def test_a_failed_sampling_is_not_kept(tmp_path, how, options):
    job = TroubleJob(tmp_path, "--by-range", text=make_text().replace(b"\n", f" map!{how}\n".encode()))
    log = job.run(*options, status=1, env=OBEY).stderr
    assert "sampling failed: map " in log and CAUSES[how] in log and "on the record at offset " in log
    job.run(*options)
    job.check()
    assert all(path.stat().st_size > 0 for path in job.out.glob("part-*"))


def test_a_sampled_map_has_a_work_directory(tmp_path):
    job = TroubleJob(tmp_path, "--by-range")
    events = Events(tmp_path)
    job.run(env={"TROUBLE_WORK_DIRECTORY": "1", "TROUBLE_EVENTS": str(events.events_file)})
    assert "sample" in events.events("directory")[0][0] and os.listdir(job.scratch) == []
    job.check()
