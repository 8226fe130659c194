"""Jobs and pipelines whose files are in the store."""

import gzip
import json
import os
import signal
from pathlib import Path

import pytest

from launch import BUILD, MPIRUN, Running, joined, mrapp, outputs, report, run, survivor_flags
from store import CHUNK, Store, text_of
from trouble_job import TroubleJob, answer


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def staged(store, tmp_path, *options):
    """A trouble job, with its input also at store:/in."""
    job = TroubleJob(tmp_path, *options)
    store.put(job.text, "/in")
    return job, ["trouble", "store:/in", *job.options, "--worker-timeout", 3]


@pytest.mark.parametrize("job", [["wordcount"], ["sort", "-R", 3], ["grep", "w1"], ["dedup"],
                                 ["wordcount", "--task-timeout", 60], ["wordcount", "--split-size", 7000]])
def test_the_same_bytes_as_from_plain_files(store, job):
    Path("in/b").mkdir(parents=True)
    Path("in/a").write_bytes(b"\xef\xbb\xbf" + text_of(5 * CHUNK).replace(b"\n", b"\r\n"))
    Path("in/b.gz").write_bytes(gzip.compress(text_of(4 * CHUNK, 2)))
    for number in range(30):
        Path(f"in/b/{number}").write_bytes(text_of(number * 500, number))
    store.fs("put", "in", "/in")
    mrapp(*job, "in", "-o", "plain")
    store.run("mrapp", *job, "store:/in", "-o", "store:/out")
    store.fs("get", "/out", "out")
    assert joined("out") == joined("plain") and report("out")["counters"] == report("plain")["counters"]
    assert report("out")["locality"]["local_bytes"] > 0
    assert {name.split("/")[2] for name in store.names() if "/out/_" in name} == {"_SUCCESS", "_report.json"}


def test_dedup_with_its_stages_in_the_store(store):
    Path("in").write_text("".join(f"{number % 7000}\n" for number in range(30_000)))
    store.run("mrapp", "dedup", "in", "-o", "out", "-R", 3, "--intermediate", "store:/tmp")
    assert joined("out").split() == [b"%d" % number for number in range(7000)] and store.names() == []


def test_another_jobs_output_moved_over_an_unfinished_one_is_kept(store, tmp_path):
    job = TroubleJob(tmp_path)
    arguments = job.arguments(out="store:/out")
    store.run("trouble", *arguments, "--time-limit", 5, env={"TROUBLE_STUCK": "reduce"}, status=75)
    store.run("mrapp", "wordcount", job.input, "-o", "store:/good")
    store.login("rm", "-r", "/out")
    store.login("mv", "/good", "/out")
    assert "finished job" in store.run("trouble", *arguments, status=2).stderr
    store.run("trouble", *arguments, "--overwrite")
    assert store.get("/out") == job.undisturbed()[0]


def test_nothing_lands_in_the_store_unasked(store, tmp_path):
    job, arguments = staged(store, tmp_path, "--stages")
    store.run("trouble", *arguments, "-o", job.out)
    job.check()
    assert store.names() == ["store:/in"] and Path("source").exists()


def test_what_an_out_in_the_store_may_hold(store):
    store.put(b"a\n", "/in/a")
    count = ["mrapp", "wordcount", "store:/in/*", "-o"]
    assert "is in the output" in store.run(*count, "store:/in", status=2).stderr
    store.put(b"mine", "/taken/mine")
    assert "holds 'mine'" in store.run(*count, "store:/taken", "--overwrite", status=2).stderr
    store.run(*count, "store:/out", "-R", 3)
    assert "finished job" in store.run(*count, "store:/out", status=2).stderr
    store.run(*count, "store:/out", "--overwrite")
    assert store.get("/out") == {"part-00000": b"a\t1\n"}
    store.login("mv", "/out", "/kept")
    store.run("mrapp", "wordcount", "store:/kept", "-o", "store:/out")
    assert store.get("/out") == {"part-00000": b"1\t1\na\t1\n"}


@pytest.mark.parametrize("arguments, message", [
    (["wordcount", "store:/a", "-o", "out"], "--store"), (["wordcount", "a", "-o", "store:/a"], "--store"),
    (["wordcount", "a", "-o", "out", "--store", "."], "fs init"),
    (["wordcount", "store:/../etc", "-o", "out", "--store", "store"], "cannot hold .."),
    (["wordcount", "a", "-o", "store:/../a", "--store", "store"], "cannot hold .."),
    (["wordcount", "store:/a", "-o", "out", "--store", "store"], "No such file"),
    (["wordcount", "a", "-o", "out", "--intermediate", "store:/a"], "for a pipeline")])
def test_refusals(store, arguments, message):
    assert mrapp(*arguments, ranks=3, status=2).stderr.count(message) == 1
    assert not Path("out").exists()


@pytest.mark.parametrize("erased", ["", "abc"])
def test_a_killed_job_resumes_and_redoes_only_lost_parts(store, tmp_path, erased):
    job = TroubleJob(tmp_path, "--side-files")
    with Running(tmp_path, *job.arguments(out="store:/out"), "--store", store.path, **store.nodes,
                 env={"TROUBLE_REDUCE_SLEEP": "1.5", "TROUBLE_STUCK": "reduce",
                      "TROUBLE_STUCK_RANK": "1"}) as running:
        running.wait_for("reduce", 6)
        running.wait_for("checkpoint", len(running.events("checkpoint")) + 1)
    status = json.loads(mrapp("status", "store:/out", "--store", store.path, "--json").stdout)
    assert status["state"] == "killed"
    assert "unfinished" in store.run("mrapp", "wordcount", "store:/out", "-o", "x", status=2).stderr
    store.erase(erased)
    store.run("trouble", "resume", "store:/out", nodes="abd")
    assert store.get("/out") == job.undisturbed()[0]
    assert erased or report("got/it")["reduce_tasks"]["reused"] > 0


def test_a_job_outlives_a_rank_that_serves_chunks(store, tmp_path):
    job, arguments = staged(store, tmp_path)
    with Running(tmp_path, *arguments, "-o", "store:/out", "--store", store.path, **store.nodes,
                 flags=survivor_flags(), env={"TROUBLE_MAP_SLEEP": "0.3"}) as running:
        running.wait_for("map", 5)
        running.send(3, signal.SIGKILL)
        running.wait_for_ranks()
    assert store.get("/out", nodes="ab") == job.undisturbed()[0]


@pytest.mark.parametrize("erased", ["", "abcd"])
@pytest.mark.parametrize("out", ["out", "store:/out"])
def test_a_pipeline_recomputes_stages_that_are_gone(store, tmp_path, erased, out):
    job = TroubleJob(tmp_path, "--stages")
    arguments = [*job.arguments(out=out), "--intermediate", "store:/tmp"]
    with Running(tmp_path, *arguments, "--store", store.path, **store.nodes,
                 env={"TROUBLE_BETWEEN_SLEEP": "100"}) as running:
        assert running.wait_for("between")
    assert any(name.startswith("store:/tmp/") and name.endswith("/2/part-00000") for name in store.names())
    store.erase(erased)
    log = store.run("trouble", *arguments).stderr
    assert ("running again from stage 1" in log) == bool(erased)
    assert (outputs(out) if out == "out" else store.get(out)) == job.undisturbed()[0]
    stages = report(out if out == "out" else "got/it")["stages"]
    assert [stage["replayed"] for stage in stages] == [not erased, not erased, False]
    assert not any("/tmp/" in name or "_checkpoint" in name for name in store.names())


def test_the_launcher_judges_an_out_in_the_store(store):
    Path("in").write_text("a\n")
    arguments = ["--with", MPIRUN, "--ranks", 2, BUILD / "bin/mrapp", "wordcount", "in", "-o", "store:/out",
                 "--store", store.path]
    same = {"MRAPP_SUBMISSION": "7", "SLURMD_NODENAME": "a"}
    run("mrapp-launch", *arguments, env=same)
    run("mrapp-launch", *arguments, status=2)
    assert "had finished" in run("mrapp-launch", *arguments, env=same).stderr
    store.erase("a")
    assert "1 record" in run("mrapp-launch", *arguments, env=same).stderr
    assert store.get("/out") == {"part-00000": b"a\t1\n"}


def test_a_readers_own_hints(store):
    names = [f"on-{node}-{index}" for node in "abcd" for index in range(3)]
    for name in names:
        Path(name).write_text("x")
    run("trouble", "trouble", "--hinted", *names, "-o", "out", **store.nodes,
        env={"TROUBLE_MAP_SLEEP": "0.2"})
    ran = [line.split("\t") for line in joined("out").decode().splitlines()]
    local = sum(name.split("-")[1] == node for name, node in ran)
    assert report("out")["locality"]["local_tasks"] == local >= 10


def test_an_input_put_again_with_its_size_and_time_kept(store, tmp_path):
    job, arguments = staged(store, tmp_path, "-o", "out")
    source = tmp_path / "source"
    with Running(tmp_path, *arguments, "--store", store.path, **store.nodes,
                 env={"TROUBLE_REDUCE_GATE": "1 never"}) as running:
        running.wait_for("reduce")
        running.send(0, signal.SIGUSR1)
        assert running.wait() == 75
    before = source.stat()
    for text, status in (job.text.upper(), 2), (job.text, 0):
        source.write_bytes(text)
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
        store.fs("put", source, "/in", "--overwrite")
        assert ("has other bytes" in store.run("trouble", *arguments, status=status).stderr) == (status == 2)
    assert sorted(joined("out").splitlines()) == answer(job.text) and report("out")["map_tasks"]["run"] == 0


@pytest.mark.parametrize("forking", [["--skip-bad-records", 1], ["--task-timeout", 60]])
def test_a_forked_sampler_reads_other_nodes(store, forking):
    store.put(text_of(12 * CHUNK), "/in", "--replicas", 1)
    for out, options in ("plain", []), ("forked", forking):
        store.run("mrapp", "sort", "store:/in", "-o", out, "-R", 8, *options)
    assert outputs("forked") == outputs("plain") and all(outputs("forked").values())


def test_a_worker_frozen_while_a_pipeline_opens(store, tmp_path):
    job, arguments = staged(store, tmp_path, "--stages")
    with Running(tmp_path, *arguments, "-o", "store:/out", "--intermediate", "store:/tmp", "--store",
                 store.path, **store.nodes, env={"TROUBLE_CLAIM_GATE": "1 go"}) as running:
        running.wait_for("claim")
        running.send(3, signal.SIGSTOP)
        Path("go").touch()
        assert running.wait() == 0, running.log.read_text()
    assert "rank 3 has stopped answering" in running.log.read_text()
    assert store.get("/out") == job.undisturbed()[0]
