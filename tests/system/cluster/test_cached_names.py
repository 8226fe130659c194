"""Each node has looked at every name before another changes it. With MR_NFS=1, the other test files
run on such nodes too."""

import json
import os
import shutil
import signal

import pytest

import launch
from nfs import NODES, CachingNodes, why_not
from trouble_job import TroubleJob

pytestmark = pytest.mark.skipif(why_not() != "", reason=why_not())


@pytest.fixture(params=[0, 30], ids=["names", "names and attributes"])
def nodes(request, tmp_path):
    with CachingNodes(tmp_path, request.param) as mounted:
        yield mounted


def seen_by(nodes, *names):
    return {(nodes.view(node) / name).exists() for node in range(NODES) for name in names}


@pytest.mark.parametrize("options", [["--side-files"], ["--stages"]])
def test_a_job_on_nodes_that_have_seen_no_output(tmp_path, nodes, options):
    job = TroubleJob(tmp_path, *options)
    assert seen_by(nodes, "out", "scratch", "later") == {False}
    (tmp_path / "later").touch()
    assert seen_by(nodes, "later") == {False}, "the nodes do not cache"
    job.run(ranks=4, wrapper=nodes.wrapper())
    job.check()
    assert not any(job.report()[f"{phase}_tasks"]["failed"] for phase in ("map", "reduce"))


def test_status_and_a_second_job_see_a_launch_on_another_node(tmp_path, nodes):
    job = TroubleJob(tmp_path)

    def state():
        return json.loads(launch.mrapp("status", job.out, "--json", wrapper=nodes.wrapper()).stdout)["state"]

    assert seen_by(nodes, "out") == {False}
    with job.start("--worker-timeout", 1, env={"TROUBLE_STUCK": "map"}) as running:
        running.wait_for("map")
        assert state() == "running"
        assert "another job is running" in job.run(status=2, wrapper=nodes.wrapper()).stderr
        seen_by(nodes, "out/_SUCCESS")
        running.send(0, signal.SIGKILL)
    job.run()
    assert [state() for _ in range(NODES)] == ["done"] * NODES


def test_one_job_reads_the_output_of_the_last(tmp_path, nodes):
    (tmp_path / "in").write_text("b a b\n")
    assert seen_by(nodes, "first") == {False}
    launch.mrapp("wordcount", "in", "-o", "first")
    launch.mrapp("sort", "-r", "first", "-o", "second", ranks=3, wrapper=nodes.wrapper())
    assert launch.joined("second") == b"b\t2\na\t1\n"


def test_an_input_that_has_grown_and_an_output_that_was_moved(tmp_path, nodes):
    (tmp_path / "in").write_text("a\n")
    launch.mrapp("wordcount", "in", "-o", "out", ranks=3, wrapper=nodes.wrapper())
    seen_by(nodes, "in", "out/_SUCCESS", "out/part-00000")
    with open("in", "a") as grown:
        grown.write("b\n")
    shutil.move("out", "kept")
    launch.mrapp("wordcount", "in", "-o", "out", ranks=3, wrapper=nodes.wrapper())
    assert (launch.joined("kept"), launch.joined("out")) == (b"a\t1\n", b"a\t1\nb\t1\n")


def test_a_successor_fences_a_launch_whose_directory_is_cached(tmp_path):
    """An NFS client holds a directory by a handle, as this test does, and not by its name."""
    job = TroubleJob(tmp_path)
    with job.start(env={"TROUBLE_STUCK": "map"}) as running:
        running.wait_for("map")
        handle = os.open(next(job.out.glob("_checkpoint/launch-*/*")), os.O_RDONLY)
    with job.start("--overwrite", env={"TROUBLE_DISCARD_SLEEP": "100"}) as successor:
        assert successor.wait_for("discard")
        with pytest.raises(FileNotFoundError):
            os.open("next", os.O_CREAT | os.O_WRONLY, dir_fd=handle)
    os.close(handle)
