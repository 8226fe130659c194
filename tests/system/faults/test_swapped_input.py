"""An input that is edited or replaced, with its size and modification time kept."""

import json
import os
import shutil
import signal

import h5py
import pytest

import launch
from launch import finished, mrapp, wait_until
from trouble_job import MAPS, TroubleJob


def swap(path, data, how="rename"):
    before = path.stat()
    assert len(data) == before.st_size
    written = path if how == "in place" else path.with_suffix(".new")
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        with written.open("r+b" if how == "in place" else "wb") as file:
            file.write(data)
        os.utime(written, ns=(before.st_atime_ns, before.st_mtime_ns))
        written.rename(path)


def edited(text, at):
    return text[:at] + b"#" + text[at + 1:]


def stop_after_maps(job, count):
    with job.start_held("map", count + 1) as running:
        # The last of them may still be syncing its part.
        wait_until(lambda: count == json.loads(
            mrapp("status", job.out, "--json").stdout)["map_tasks"]["done"])
        running.send(0, signal.SIGUSR1)
        assert running.wait() == 75
    assert job.report()["map_tasks"]["done"] == count


@pytest.mark.parametrize("how", ["in place", "rename"])
@pytest.mark.parametrize("options", [[], ["--map-only"]])
def test_between_launches(tmp_path, how, options):
    job = TroubleJob(tmp_path, *options)
    stop_after_maps(job, 3)
    # The last finished map read this byte, which is in the next one's split.
    swap(job.input, edited(job.text, 3 * (len(job.text) // MAPS + 1)), how)
    for _ in range(2):
        assert f"the input '{job.input}' has other bytes than the job read" in job.run(status=2).stderr
    swap(job.input, job.text, how)
    job.run("--memory", "1M")
    job.check()
    assert job.report()["map_tasks"]["reused"] == 3


def test_a_change_to_what_no_finished_map_read_gives_the_new_result(tmp_path):
    job = TroubleJob(tmp_path)
    stop_after_maps(job, 2)
    job.text = edited(job.text, len(job.text) - 3)
    swap(job.input, job.text)
    job.run()
    job.check()


@pytest.mark.parametrize("how, options, event, count", [
    ("in place", [], "map", 4), ("rename", [], "map", 4), ("rename", ["--stages"], "map", 4),
    ("in place", ["--stages", "--map-only"], "between", 1)])
@pytest.mark.parametrize("same", [False, True])
def test_during_a_run(tmp_path, how, options, event, count, same):
    job = TroubleJob(tmp_path, *options)
    with job.start_held(event, count) as running:
        swap(job.input, job.text if same else edited(job.text, 10), how)
        job.go()
        assert running.wait() == (0 if same else 1)
    if same:
        return job.check()
    assert "changed while the job was running" in running.log.read_text() and not finished(job.out)
    assert launch.outputs(job.out) == {}
    assert "has other bytes" in job.run(status=2).stderr


def test_after_the_stage_that_read_it(tmp_path):
    job = TroubleJob(tmp_path, "--stages")
    job.start_held("between", 1).kill_everything()
    swap(job.input, edited(job.text, 10))
    assert "has other bytes" in job.run(status=2).stderr
    swap(job.input, job.text)
    job.run()
    job.check()
    assert job.report()["stages"][0]["replayed"]


def has_whole_file_checksum(job):
    for state in sorted(job.out.glob("_checkpoint/state-*.h5"))[-1:]:
        with h5py.File(state, locking=False) as stored:
            return any(stored["read/whole_files"])


def test_side_data(tmp_path):
    side = tmp_path / "side"
    side.write_text("one")
    job = TroubleJob(tmp_path, "--side-data", side)
    with job.start_held("map", 3):
        wait_until(lambda: has_whole_file_checksum(job))
    swap(side, b"two")
    assert f"the side data '{side}' has other bytes" in job.run(status=2).stderr
    swap(side, b"one")
    job.run()
    job.check()


def test_files_that_the_map_opens_itself(tmp_path):
    job = TroubleJob(tmp_path)
    job.input, job.options = "on-a-1", ["on-a-2", "--hinted", "--split-size", 3]
    for name in "on-a-1", "on-a-2":
        (tmp_path / name).write_text("one")
    with job.start_held("map", 2):
        wait_until(lambda: has_whole_file_checksum(job))
    swap(tmp_path / "on-a-1", b"two")
    assert "has other bytes" in job.run(status=2).stderr
    swap(tmp_path / "on-a-1", b"one")
    job.run()
    assert job.report()["map_tasks"]["reused"] == 1


def test_a_copy_of_the_whole_directory_resumes(tmp_path):
    (tmp_path / "first").mkdir()
    os.chdir(tmp_path / "first")
    job = TroubleJob(tmp_path)
    shutil.copy(job.input, "input")
    job.input, job.out = "input", "out"
    stop_after_maps(job, 5)
    os.chdir(shutil.copytree(tmp_path / "first", tmp_path / "copy"))
    job.run()
    job.check()
    assert launch.report("out")["map_tasks"]["reused"] == 5
