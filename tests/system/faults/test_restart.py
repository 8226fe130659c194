import os
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import pytest

import launch
from launch import OPEN_MPI, finished, wait_until
from trouble_job import MAPS, TroubleJob

SLOW_MAPS = {"TROUBLE_MAP_SLEEP": "0.3"}
SLOW_REDUCES = {"TROUBLE_REDUCE_SLEEP": "0.7"}


def states(job):
    return sorted(job.out.glob("_checkpoint/state-*.h5"))


def stop_half_way(job, number=signal.SIGUSR1, ranks=3):
    """Returns how many maps had finished."""
    with job.start_held("map", 7, ranks=ranks) as running:
        running.wait_for("checkpoint")  # a map has finished only once its side files are synced
        running.process.send_signal(number)
        status = running.wait()
    assert status == 75 or (ranks and (number != signal.SIGUSR1 or not OPEN_MPI))  # then the launcher's own
    assert job.report()["state"] == "stopped" and not finished(job.out)
    assert 0 < job.report()["map_tasks"]["done"] < MAPS
    return job.report()["map_tasks"]["done"]


def test_a_stop_survives_a_wiped_scratch_and_reruns_no_finished_map(tmp_path):
    job = TroubleJob(tmp_path, "--side-files")
    done = stop_half_way(job)
    # A shared file system cannot remove the files of a task that is held.
    assert all(os.environ.get("MR_NFS") and os.listdir(left) == ["owner"] for left in job.scratch.iterdir())
    launch.run("trouble", "resume", job.out, "--memory", "1M", ranks=5, cwd="/",
               env={"SLURMD_NODENAME": "elsewhere"})
    job.check()
    assert (job.report()["map_tasks"]["reused"], job.report()["map_tasks"]["run"]) == (
        done, MAPS - done)
    assert not (job.out / "_checkpoint").exists()


def test_resume_finds_relative_inputs_from_another_directory(tmp_path):
    job = TroubleJob(tmp_path)
    job.input = Path("input")
    stop_half_way(job, ranks=0)
    launch.run("trouble", "resume", f"{tmp_path.name}/out", cwd=tmp_path.parent)
    job.check()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("ranks", [0, 3])
def test_termination_leaves_a_resumable_job(tmp_path, number, ranks):
    job = TroubleJob(tmp_path)
    done = stop_half_way(job, number, ranks)
    job.run(ranks=2)
    job.check()
    assert job.report()["map_tasks"]["reused"] == done
    assert os.listdir(job.scratch) == []


def test_a_time_limit_stops_the_job_until_it_is_done(tmp_path):
    job = TroubleJob(tmp_path)
    maps_run = []
    while not finished(job.out):
        assert len(maps_run) < 20
        # On a slow machine the start may take all of the limit.
        limit = 2.5 + maps_run.count(0)
        status = job.run("--time-limit", limit, ranks=2, status=None, env=SLOW_MAPS).returncode
        assert status == (0 if finished(job.out) else 75)
        maps_run.append(job.report()["map_tasks"]["run"])
        job.wipe_scratch()
    job.check()
    assert len(maps_run) > 1 and sum(maps_run) == MAPS


def test_a_copy_that_is_cut_short_keeps_what_it_finished(tmp_path):
    job = TroubleJob(tmp_path)

    def has_saved_some():
        try:
            with h5py.File(max(job.out.glob("_checkpoint/state-*.h5"))) as state:
                return len(state["saved/task"]) > 0
        except FileNotFoundError:
            return False

    with job.start(env=SLOW_REDUCES | {"TROUBLE_PACK_SLEEP": "0.4",
                                       "TROUBLE_PACK_HOLD": "9 never"}) as running:
        running.wait_for("reduce")
        running.process.send_signal(signal.SIGUSR1)
        assert running.wait_for("pack", 9)
        wait_until(has_saved_some)
    job.wipe_scratch()
    job.run()
    job.check()
    assert 0 < job.report()["map_tasks"]["reused"] < MAPS


@pytest.mark.parametrize("options, wipe", [([], False), (["--flush-interval", 0.2], True)])
def test_a_hard_kill_keeps_finished_maps(tmp_path, options, wipe):
    job = TroubleJob(tmp_path)
    with job.start(*options, ranks=2, env=SLOW_MAPS) as running:
        running.wait_for("checkpoint", 2)
    if wipe:
        job.wipe_scratch()
    job.run(ranks=4)
    job.check()
    assert job.report()["map_tasks"]["reused"] >= 2
    assert os.listdir(job.scratch) == []


@pytest.mark.parametrize("lose_a_part", [False, True])
def test_finished_reduces_are_never_redone(tmp_path, lose_a_part):
    job = TroubleJob(tmp_path)
    with job.start_held("reduce", 4, ranks=2):
        wait_until(lambda: len(list(job.out.glob("part-*"))) >= 2)
    parts = {path: path.stat().st_ino for path in sorted(job.out.glob("part-*"))}
    if lose_a_part:
        parts.popitem()[0].unlink()
    job.wipe_scratch()
    job.run(ranks=3)
    job.check()
    assert parts and all(path.stat().st_ino == inode for path, inode in parts.items())
    assert job.report()["reduce_tasks"]["reused"] >= len(parts)


def test_a_change_is_refused_by_name(tmp_path):
    side = tmp_path / "side"
    side.write_text("one")
    job = TroubleJob(tmp_path, "--side-data", side)
    stop_half_way(job, ranks=0)
    before = states(job)

    def refusal(*extra):
        message = job.run(*extra, status=2).stderr
        assert "--overwrite" in message and states(job) == before
        return message

    assert "--side-files has changed" in refusal("--side-files")
    assert "--delimiter" in refusal("--delimiter", ",")
    assert f"input '{side}' is new" in refusal(side)
    assert "the job was 'trouble'" in launch.mrapp("sort", job.input, "-o", job.out, status=2).stderr
    job.options[job.options.index("-R") + 1] = 7
    assert "-R was 6 and is now 7" in refusal()
    job.options[job.options.index("-R") + 1] = 6
    side.write_text("three")
    assert f"side data '{side}' had 3 bytes and now has 5" in refusal()
    os.utime(job.input, (1, 1))
    assert f"input '{job.input}' was modified" in refusal()
    job.run("--overwrite")
    job.check()


def test_a_rebuilt_program_must_be_accepted(tmp_path):
    job = TroubleJob(tmp_path)
    done = stop_half_way(job, ranks=0)
    rebuilt = Path(shutil.copy(launch.BUILD / "bin/trouble", tmp_path / "rebuilt"))
    with rebuilt.open("ab") as program:
        program.write(b"fix")
    assert "--accept-rebuilt" in launch.run(rebuilt, *job.arguments(), status=2).stderr
    launch.run(rebuilt, "resume", job.out, "--accept-rebuilt")
    job.check()
    assert job.report()["map_tasks"]["reused"] == done


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_an_input_that_changes_fails_the_job(tmp_path, phase):
    job = TroubleJob(tmp_path)
    with job.start_held(phase, 1, ranks=3) as running:
        job.input.write_bytes(job.text.upper())
        job.go()
        assert running.wait() == 1
    assert "changed while the job was running" in running.log.read_text()
    assert not finished(job.out)


@pytest.mark.parametrize("damaged, notice", [
    (slice(-1, None), "falling back to state-"), (slice(1, None), "starting again"),
    (slice(0, 1), "starting again")])
def test_a_damaged_checkpoint_falls_back_and_says_so(tmp_path, damaged, notice):
    job = TroubleJob(tmp_path, "--side-files")
    stop_half_way(job, ranks=2)
    for path in [job.out / "_checkpoint/job.h5", *states(job)][damaged]:
        path.write_bytes(path.read_bytes()[:-100])
    log = job.run().stderr
    assert "is damaged" in log and notice in log
    job.check()


def test_standard_tools_read_a_checkpoint(tmp_path):
    job = TroubleJob(tmp_path)
    done = stop_half_way(job, ranks=0)
    with h5py.File(job.out / "_checkpoint/job.h5") as stored:
        assert stored["inputs/path"].asstr()[0] == str(job.input)
        assert stored["splits/size"][:].sum() == len(job.text)
    with h5py.File(states(job)[-1]) as state:
        assert state["finished"][:].sum() == len(state["saved/task"]) == done
    assert b"mr.input_records" in subprocess.check_output(["h5dump", states(job)[-1]])


def test_a_second_job_is_refused_while_the_first_lives(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start(env={"TROUBLE_STUCK": "map"}) as running:
        running.wait_for("map")
        assert "another job is running" in job.run("--overwrite", status=2).stderr
        assert running.alive()


@pytest.mark.parametrize("frozen_at", ["reduce", "publish", "commit"])
def test_a_frozen_master_that_wakes_cannot_touch_its_successor(tmp_path, frozen_at):
    job = TroubleJob(tmp_path)
    (tmp_path / "other").write_text("the successor's words\n")
    with job.start_held(frozen_at, 1, "--worker-timeout", 2) as frozen:
        frozen.send(0, signal.SIGSTOP)
        job.input, job.text = tmp_path / "other", b"the successor's words\n"
        with job.start("--overwrite", env={"TROUBLE_REDUCE_GATE": f"1 {tmp_path}/woken"}) as successor:
            successor.wait_for("reduce")
            job.go()
            frozen.send(0, signal.SIGCONT)
            assert frozen.wait() == 1
            (tmp_path / "woken").touch()
            assert successor.wait() == 0
    assert "taken over" in frozen.log.read_text()
    job.check()


def test_overwrite_clears_the_scratch_of_the_job_it_replaces(tmp_path):
    job = TroubleJob(tmp_path)
    stop_half_way(job, signal.SIGTERM, ranks=0)
    earlier, job.scratch = job.scratch, tmp_path / "new-scratch"
    assert os.listdir(earlier) != []
    with job.start("--overwrite", env={"TROUBLE_STUCK": "map"}):
        wait_until(lambda: os.listdir(earlier) == [])


def test_a_checkpoint_of_format_1_resumes_whole(tmp_path):
    shutil.copytree(launch.SOURCE / "tests/fixtures/checkpoint-1", tmp_path, dirs_exist_ok=True)
    os.utime("input", (1e9, 1e9))
    arguments = ["trouble", "input", "--side-files", "--by-range", "-R", 3, "--split-size", 100]
    launch.run("trouble", *arguments, "-o", "fresh")
    launch.run("trouble", *arguments, "-o", "out", "--accept-rebuilt", ranks=3)
    report = launch.report("out")
    assert launch.outputs("out") == launch.outputs("fresh")
    assert report["counters"] == launch.report("fresh")["counters"]
    assert (report["map_tasks"]["run"], report["reduce_tasks"]["reused"]) == (0, 1)
