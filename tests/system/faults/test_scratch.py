"""What dead launches leave on scratch goes once no job can use it, and nothing else does."""

import os
import shutil
import signal
from pathlib import Path

import pytest

import launch
from trouble_job import TroubleJob


@pytest.fixture
def stopped(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start_held("map", 4) as running:
        running.send(0, signal.SIGTERM)
        assert running.wait() == 75
    assert list(job.scratch.glob("*/map-*"))
    return job


def run_another(job):
    launch.run("trouble", *job.arguments("--overwrite", out="another"))
    return os.listdir(job.scratch)


def test_that_of_an_abandoned_job_is_collected(stopped):
    before = os.listdir(stopped.scratch)
    assert run_another(stopped) == before
    shutil.rmtree(stopped.out)
    assert run_another(stopped) == []


def test_that_of_a_node_which_the_last_launch_did_not_have(stopped):
    away = stopped.scratch.rename("away")
    stopped.run()
    stopped.scratch = away
    assert os.listdir(away) != [] and run_another(stopped) == []


def test_a_moved_job_uses_its_scratch_and_then_removes_it(stopped):
    stopped.out = stopped.out.rename(stopped.directory / "moved")
    stopped.run()
    stopped.check()
    assert stopped.report()["map_tasks"]["reused"] > 0 and os.listdir(stopped.scratch) == []


def test_that_of_a_living_process_stays_though_its_output_is_not_seen(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start_held("map", 4) as running:
        running.send(0, signal.SIGSTOP)
        job.out.rename("hidden")
        assert len(run_another(job)) == 1


def from_another_boot(label):
    return label.replace(Path("/proc/sys/kernel/random/boot_id").read_text().strip(), "earlier")


def test_that_from_before_a_reboot_is_collected(stopped):
    shutil.rmtree(stopped.out)
    [path] = stopped.scratch.glob("*/owner")
    path.write_text(from_another_boot(path.read_text()))
    assert run_another(stopped) == []


@pytest.mark.parametrize("label", [
    pytest.param(lambda text: None, id="none"),
    pytest.param(lambda text: text[:-3], id="cut short"),
    pytest.param(lambda text: text.replace("scratch 1", "scratch 2"), id="a later version"),
    pytest.param(lambda text: text.replace("pid:[", "pid:[1"), id="another container"),
    pytest.param(lambda text: from_another_boot(text).replace("] ", "] other-"), id="another host")])
def test_what_is_not_proved_dead_stays(stopped, label):
    shutil.rmtree(stopped.out)
    [path] = stopped.scratch.glob("*/owner")
    text = label(path.read_text())
    path.unlink() if text is None else path.write_text(text)
    assert len(run_another(stopped)) == 1
