import os
import signal

import pytest

from launch import Events, finished, is_running, survivor_flags, wait_until
from trouble_job import TroubleJob

QUICK = ["--worker-timeout", 2]


@pytest.mark.parametrize("phase, count", [("map", 6), ("exchange", 1), ("reduce", 2)])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_job_outlives_a_worker(tmp_path, phase, count, number):
    job = TroubleJob(tmp_path, "--side-files")
    with job.start_held(phase, count, *QUICK, "--no-backups", ranks=4, flags=survivor_flags()) as running:
        running.send(2, number)
        job.go()
        running.wait_for_ranks()
    job.check()
    assert [worker["lost"] for worker in job.report()["workers"]] == [False, True, False]
    assert os.listdir(job.scratch) == []


def test_a_frozen_worker_does_not_hang_a_plain_launcher(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start_held("map", 4, *QUICK, ranks=3) as running:
        running.send(1, signal.SIGSTOP)
        job.go()
        assert running.wait() == 0
    job.check()


def test_a_worker_that_comes_back_is_put_to_work(tmp_path):
    job = TroubleJob(tmp_path, "--side-files")
    with job.start_held("map", 3, *QUICK, ranks=3, env={"TROUBLE_REDUCE_SLEEP": "0.1"}) as running:
        running.send(1, signal.SIGSTOP)
        wait_until(lambda: "stopped answering" in running.log.read_text())
        running.send(1, signal.SIGCONT)
        wait_until(lambda: "is back" in running.log.read_text())
        job.go()
        assert running.wait() == 0
    job.check()
    assert job.report()["workers"][0]["reduce_tasks"] > 0


@pytest.mark.parametrize("slow", ["MAP", "SYNC"])
def test_a_long_task_or_a_slow_disk_is_not_a_death(tmp_path, slow):
    job = TroubleJob(tmp_path)
    job.options = []
    job.text = b"one task\n"
    job.input.write_bytes(job.text)
    job.run("--worker-timeout", 1, ranks=3, env={f"TROUBLE_{slow}_SLEEP": "2"})
    job.check()
    assert not any(worker["lost"] for worker in job.report()["workers"])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_workers_that_lose_the_master_exit(tmp_path, number):
    job = TroubleJob(tmp_path)
    with job.start(*QUICK, ranks=3, flags=survivor_flags(), env={"TROUBLE_STUCK": "map"}) as running:
        running.wait_for("map", 2)
        running.send(0, number)
        workers = [running.pids()[rank] for rank in (1, 2)]
        wait_until(lambda: not any(map(is_running, workers)))
    assert not finished(job.out)


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_backup_wins_and_a_stuck_loser_does_not_hold_up_the_end(tmp_path, phase):
    job = TroubleJob(tmp_path, "--side-files")
    job.run(ranks=3, env={"TROUBLE_STUCK": phase, "TROUBLE_STUCK_RANK": "2"})
    job.check()
    assert job.report()[f"{phase}_tasks"]["backups"] >= 1
    assert os.listdir(job.scratch) == []


def test_no_backups(tmp_path):
    job = TroubleJob(tmp_path)
    job.run("--no-backups", ranks=3, env={"TROUBLE_MAP_SLEEP": "1", "TROUBLE_MAP_SLEEP_RANK": "2"})
    assert job.report()["map_tasks"]["backups"] == 0


@pytest.mark.parametrize("call", [1, 2, 12])
def test_a_worker_with_a_broken_scratch_is_retired(tmp_path, call):
    job = TroubleJob(tmp_path)
    log = job.run(ranks=3, env={"TROUBLE_FAULT": f"{call} always", "TROUBLE_FAULT_RANK": "1",
                                "TROUBLE_FAULT_PATH": "/mrapp-", "TROUBLE_MAP_SLEEP": "0.05"}).stderr
    job.check()
    assert "rank 1 " in log and "Input/output error" in log


@pytest.mark.parametrize("moment", ["claim", "map"])
def test_a_master_that_wakes_after_its_workers_have_left_ends(tmp_path, moment):
    job = TroubleJob(tmp_path)
    with job.start_held(moment, 1, "--worker-timeout", 1, ranks=3, flags=survivor_flags()) as running:
        running.send(0, signal.SIGSTOP)
        assert running.wait_for("finalize", 2)
        job.go()
        running.send(0, signal.SIGCONT)
        running.wait_for_ranks()
    assert "every worker was lost; run the same command again" in running.log.read_text()
    job.run()
    job.check()


@pytest.mark.parametrize("moment, rank, number", [
    ("start", 2, signal.SIGSTOP), ("init", 0, signal.SIGSTOP), ("init", 1, signal.SIGKILL)])
def test_a_rank_lost_in_the_start_does_not_hang_the_others(tmp_path, moment, rank, number):
    job = TroubleJob(tmp_path)
    fault = f"TROUBLE_{moment.upper()}_SIGNAL"
    with job.start(ranks=3, flags=survivor_flags(), env={
            fault: str(int(number)), f"{fault}_RANK": str(rank), "MRAPP_START_TIMEOUT": "2"}) as running:
        running.wait_for("start", 3)
        wait_until(lambda: not any(is_running(pid) for each, pid in running.pids().items() if each != rank))
    log = running.log.read_text()
    assert "not all ranks started within 2 s" in log or "MPI_" in log


def test_a_rank_that_freezes_at_the_very_end_is_woken(tmp_path):
    job = TroubleJob(tmp_path)
    job.run(ranks=3, env={"TROUBLE_FINALIZE_SIGNAL": str(int(signal.SIGSTOP)),
                          "TROUBLE_FINALIZE_SIGNAL_RANK": "2"})
    job.check()


def hang_scratch(tmp_path, call, path="/mrapp-"):
    events = Events(tmp_path)
    return events, {"TROUBLE_FAULT": f"{call} hang", "TROUBLE_FAULT_RANK": "1", "TROUBLE_FAULT_PATH": path,
                    "TROUBLE_EVENTS": str(events.events_file)}


@pytest.mark.parametrize("call, options", [(1, []), (2, ["--no-backups"]), (8, [])],
                         ids=["at the start", "in a task", "in a task that has a backup"])
def test_a_worker_whose_scratch_hangs_is_passed_over(tmp_path, call, options):
    job = TroubleJob(tmp_path)
    events, env = hang_scratch(tmp_path, call)
    log = job.run("--worker-timeout", 0.6, *options, ranks=3, env=env | {"TROUBLE_MAP_SLEEP": "0.02"}).stderr
    job.check()
    assert events.events("fault")
    assert call == 8 or f"is given no {'more ' * (call > 1)}tasks" in log and "does not answer" in log


def test_the_only_scratch_hangs(tmp_path):
    job = TroubleJob(tmp_path)
    _, env = hang_scratch(tmp_path, 1)
    log = job.run("--worker-timeout", 1, ranks=2, env=env, status=2).stderr
    assert f"the scratch directory '{job.scratch}' does not answer" in log and "--scratch" in log


def test_a_default_scratch_that_hangs_gives_way_to_the_next(tmp_path):
    job = TroubleJob(tmp_path)
    job.scratch = ""
    _, env = hang_scratch(tmp_path, 1, "/hung/mrapp-")
    log = job.run("--worker-timeout", 1, ranks=2,
                  env=env | {"SLURM_TMPDIR": str(tmp_path / "hung"), "TMPDIR": str(tmp_path)}).stderr
    assert f"uses '{tmp_path}', since the scratch directory '{tmp_path}/hung' does not answer" in log
    job.check()
