"""Several nodes with several workers each, disks that hang, and what grows with the size of a job."""

import json
import os
import random
import signal
from pathlib import Path

import pytest

from launch import joined, mrapp, outputs, report, survivor_flags, wait_until
from store import SlowDisk, on_nodes
from trouble_job import TroubleJob, make_text

QUICK = ["--worker-timeout", 2]
THREE_NODES = "aaaabbbccc"  # rank 0, and three workers on each


@pytest.mark.parametrize("nodes", [THREE_NODES, "abbbbbc", "aabbbcc"])
@pytest.mark.parametrize("memory", ["1M", "64M"])
def test_any_shape_of_nodes_gives_the_same_bytes_through_alltoallv(tmp_path, nodes, memory):
    job = TroubleJob(tmp_path, text=make_text() * 10)
    with job.start("--memory", memory, **on_nodes(*nodes)) as running:
        assert running.wait() == 0
    assert running.events("exchange")
    job.check()


@pytest.mark.parametrize("phase, count", [("map", 6), ("exchange", 1), ("reduce", 2)])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_node_outlives_the_worker_that_spoke_for_it(tmp_path, phase, count, number):
    job = TroubleJob(tmp_path)
    with job.start_held(phase, count, *QUICK, "--no-backups", **on_nodes(*THREE_NODES),
                        flags=survivor_flags()) as running:
        running.send(4, number)
        if phase != "exchange":  # which holds the threads that send heartbeats
            wait_until(lambda: "its work goes to the others" in running.log.read_text())
        job.go()
        wait_until(lambda: not running.alive() or Path(job.out, "_SUCCESS").exists())
    job.check()
    assert [rank for rank, worker in enumerate(job.report()["workers"], 1) if worker["lost"]] == [4]
    assert job.report()["map_tasks"]["run"] == 12  # its node still serves its map output


@pytest.mark.parametrize("options", [[], ["--no-backups"]])
def test_a_node_whose_scratch_hangs_on_reading_is_passed_over(tmp_path, options):
    job = TroubleJob(tmp_path)
    slow = SlowDisk("read", "/scratch/mrapp-", node="b")
    done = job.run("--worker-timeout", 1, *options, **slow.on("aabbc"), env={"TROUBLE_MAP_SLEEP": "0.05"})
    assert slow.pids() and "does not answer" in done.stderr
    assert job.report()["map_tasks"]["run"] > 12
    job.check()


def test_a_node_that_is_slow_to_read_its_scratch_is_passed_over(tmp_path):
    job = TroubleJob(tmp_path)
    job.options = ["--split-size", 2000, "-R", 40]
    slow = SlowDisk("read", "/scratch/mrapp-", by=0.2, node="b")
    done = job.run(**slow.on("aabcd"), env={"TROUBLE_MAP_SLEEP": "0.01"})
    assert slow.pids() and "far slower than the others" in done.stderr
    job.check()


def test_a_reduce_that_hangs_in_the_only_scratch_ends_the_job_with_the_cause():
    Path("in").write_bytes(make_text() * 4)
    # The first reads are of the index; the reduce reads its large segment in place.
    slow = SlowDisk("read", "/scratch/mrapp-", after=3)
    done = mrapp("sort", "in", "-o", "out", "-R", 1, "--split-size", "1G", "--scratch", "scratch",
                 "--worker-timeout", 1, **slow.on("aa"), status=1)
    assert len(slow.pids()) == 1 and "does not answer; name another with --scratch" in done.stderr


def test_files_on_scratch_grow_with_the_workers_and_not_with_the_maps(tmp_path):
    job = TroubleJob(tmp_path)
    job.options = ["--split-size", 500, "-R", 2]
    with job.start_held("reduce", 1, ranks=3) as running:
        names = [path.name for path in job.scratch.glob("*/*")]
        job.go()
        assert running.wait() == 0
    assert job.report()["map_tasks"]["run"] > 300 and 2 <= len(names) <= 4


def test_a_large_job_checkpoints_its_changes_and_resumes_from_them(tmp_path):
    job = TroubleJob(tmp_path)
    job.options = ["--split-size", 64, "-R", 3]
    with job.start(ranks=3, env={"TROUBLE_MAP_SLEEP": "0.002", "TROUBLE_REDUCE_GATE": "1 never"}) as running:
        wait_until(lambda: list(job.out.glob("_checkpoint/state-*-changes.h5")))
        running.kill_everything()
    done = json.loads(mrapp("status", job.out, "--json", status=None).stdout)["map_tasks"]["total"]
    job.run(ranks=4)
    job.check()
    maps = job.report()["map_tasks"]
    assert maps["reused"] > 0 and maps["reused"] + maps["run"] == done > 2048


def test_workers_sample_and_publish_and_parts_of_clustered_keys_are_even():
    generator = random.Random(1)
    runs = (b"".join(b"%08d %03d\n" % (base, line) for line in range(20))
            for base in generator.sample(range(10**8), 100_000))
    Path("in").write_bytes(b"".join(runs))
    slow = SlowDisk("read", "/in", by=0, node="b")
    mrapp("sort", "in", "-o", "out", "-R", 600, "--split-size", "1G", **slow.on("aabb"))
    assert len(set(slow.pids())) == 2  # only one of them can have run the map
    sizes = [path.stat().st_size for path in Path("out").glob("part-*")]
    assert len(sizes) == 600 and max(sizes) < 1.5 * os.path.getsize("in") / 600
    assert joined("out").splitlines() == sorted(Path("in").read_bytes().splitlines())
    mrapp("sort", "in", "-o", "alone", "-R", 600)
    assert outputs("alone") == outputs("out") and report("out")["map_tasks"]["run"] == 1
