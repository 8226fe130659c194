import os
import shutil
import signal

import pytest

import launch
from launch import survivor_flags
from trouble_job import REDUCES, TroubleJob, answer, make_text


def test_three_stages_give_the_independent_answer(tmp_path):
    job = TroubleJob(tmp_path, "--stages")
    job.options = ["--stages"]
    job.run(ranks=3)
    expected = job.text
    for _ in range(3):
        expected = b"".join(line + b"\n" for line in answer(expected))
    assert launch.joined(job.out) == expected
    assert sorted(os.listdir(job.out)) == ["_SUCCESS", "_report.html", "_report.json", "part-00000"]


@pytest.mark.parametrize("stage", [1, 2, 3])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGUSR1])
def test_a_kill_in_each_stage_resumes_at_another_rank_count(tmp_path, stage, number):
    job = TroubleJob(tmp_path, "--stages")
    with job.start_held("reduce", (stage - 1) * REDUCES + 3, "--no-backups", ranks=3) as running:
        running.send(0, number)
        assert (running.wait() == 75) == (number == signal.SIGUSR1)
    kept = sorted(path.name for path in job.out.glob("_checkpoint/stages-*/?"))
    assert kept == [["1"], ["1", "2"], ["2", "3"]][stage - 1]
    launch.run("trouble", "resume", job.out, "--scratch", job.scratch, ranks=stage + 3)
    job.check()
    assert [each["replayed"] for each in job.report()["stages"]] == [index < stage for index in (1, 2, 3)]
    assert os.listdir(job.scratch) == []


@pytest.mark.parametrize("moment", ["reduce", "between"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_later_stages_go_on_without_a_lost_worker(tmp_path, moment, number):
    job = TroubleJob(tmp_path, "--stages")
    with job.start_held(moment, 4, "--worker-timeout", 2, ranks=4, flags=survivor_flags()) as running:
        running.send(2, number)
        job.go()
        running.wait_for_ranks()
    job.check()


def test_a_changed_input_is_refused_though_its_stage_has_finished(tmp_path):
    job = TroubleJob(tmp_path, "--stages")
    with job.start(env={"TROUBLE_BETWEEN_SLEEP": "100"}) as running:
        running.wait_for("between")
    os.utime(job.input, (1, 1))
    assert "was modified" in job.run(status=2).stderr
    job.run("--overwrite")
    job.check()


def test_a_pipeline_of_format_1_resumes_whole(tmp_path):
    shutil.copytree(launch.SOURCE / "tests/fixtures/checkpoint-1", tmp_path, dirs_exist_ok=True)
    os.utime("input", (1e9, 1e9))
    launch.run("trouble", "trouble", "input", "--stages", "-o", "fresh")
    launch.run("trouble", "trouble", "input", "--stages", "-o", "staged", "--accept-rebuilt")
    assert launch.outputs("staged") == launch.outputs("fresh")
    assert launch.report("staged")["counters"] == launch.report("fresh")["counters"]
    assert launch.report("staged")["map_tasks"]["run"] == 0


@pytest.mark.parametrize("survivors", [False, True])
def test_a_worker_frozen_while_the_pipeline_opens(tmp_path, survivors):
    job = TroubleJob(tmp_path, "--stages")
    with job.start_held("claim", 1, "--worker-timeout", 1.5, ranks=4,
                        flags=survivor_flags() if survivors else []) as running:
        running.send(2, signal.SIGSTOP)
        job.go()
        assert running.wait() == 0
    assert "has stopped answering" in running.log.read_text()
    job.check()


@pytest.mark.parametrize("options", [["--split-size", 9000], []])
def test_a_resumed_pipeline_has_the_parts_of_an_undisturbed_one(tmp_path, options):
    job = TroubleJob(tmp_path, text=make_text() * 8)
    job.options = ["--stages", "--map-only", *options]
    launch.run("trouble", *job.arguments(out="undisturbed"), ranks=3)
    with job.start(ranks=3, env={"TROUBLE_BETWEEN_SLEEP": "100"}) as running:
        running.wait_for("between")
    launch.run("trouble", "resume", job.out)
    job.check()
