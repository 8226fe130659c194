"""Replicas are restored by every launch, and the commands tell of those that exist."""

import json
import re
import time
from pathlib import Path

import pytest

from launch import BUILD, MPIRUN, joined, mrapp, run
from store import BEING_WRITTEN, CHUNK, SlowDisk, Store, text_of

TEXT = text_of(6 * CHUNK)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, nodes="abcde")


def test_small_files_spread_and_outlive_a_wiped_disk_before_each_job(tmp_path):
    store = Store(tmp_path, nodes="abcde", chunk="64M")
    Path("in").mkdir()
    for number in range(24):
        Path(f"in/{number}").write_bytes(text_of(2000 + 100 * number, number))
    store.fs("put", "in", "/in")
    assert all(len(store.replicas(node)) >= 8 for node in "abcde")
    mrapp("wordcount", "in", "-o", "plain")
    for node in "abc":
        wiped = len(store.replicas(node))
        store.erase(node)
        log = store.run("mrapp", "wordcount", "store:/in", "-o", node).stderr
        assert f"restored {wiped} replicas" in log and "short" not in log
        assert store.copies() == {3} and joined(node) == joined("plain")
    assert set(store.listed().values()) == {3}


def test_files_that_are_put_one_by_one_spread(tmp_path):
    store = Store(tmp_path, nodes="abc", chunk="64M")
    for number in range(5):
        store.put(b"x" * 1000, f"/{number}", "--replicas", 1)
    assert all(store.replicas(node) for node in "abc")


def test_ls_and_df_show_what_exists(store):
    store.put(TEXT, "/three", nodes="abc")
    store.put(b"x", "/one", "--replicas", 1, nodes="a")
    store.erase("a")
    Path("disk-a").mkdir()
    full = {"TROUBLE_FAULT": "1 always", "TROUBLE_FAULT_PATH": ".chunk"}
    log = store.run("trouble", "fs", "cat", "/three", nodes="abc", env=full).stderr
    assert "still short of replicas: 6 chunks of 7" in log
    assert "1 file of the store, such as 'store:/one'" in log
    assert store.listed() == {"store:/one": 0, "store:/three": 2} and store.copies() == {2}
    for text in store.login("ls").stderr, store.login("df").stdout:
        assert "short of replicas: 1 file" in text and "lost: 1 file" in text
    assert "768 KiB in their replicas" in store.login("df").stdout


def test_nodes_outside_a_launch_keep_their_replicas_until_a_check(store):
    store.put(TEXT, "/a", nodes="abc")
    store.put(b"x", "/x", "--replicas", 1, nodes="d")
    assert store.listed() == {"store:/a": 3, "store:/x": 1}
    assert "3 nodes that the last launch did not reach" in store.login("ls").stderr
    assert re.search(r"\na +6 .*not reached since", store.login("df").stdout)
    store.fs("cat", "/a", nodes="bcde")
    assert "not reached" not in store.login("df").stdout and len(store.replicas()) == 4 * 6 + 1
    store.fs("check", nodes="bce", status=1)
    assert store.listed() == {"store:/a": 3, "store:/x": 0}


def test_a_directory_that_other_nodes_saw_before_counts_once(store):
    Path("disk-a").mkdir()
    Path("disk-b").symlink_to("disk-a")
    store.put(TEXT, "/a", nodes="a")
    store.fs("cat", "/a", nodes="b")
    assert store.listed() == {"store:/a": 1}


def test_a_job_that_is_refused_restores_too(store):
    store.put(TEXT, "/a", nodes="abc")
    store.erase("a")
    store.run("mrapp", "wordcount", "store:/absent", "-o", "out", nodes="abc", status=2)
    assert store.copies() == {3}


@pytest.mark.parametrize("limit", ["option", "allocation"])
def test_restoring_ends_within_the_time_limit(store, limit):
    store.put(TEXT, "/a", nodes="abc")
    store.erase("c")
    slow = SlowDisk("write", BEING_WRITTEN, by=1000, node="c")
    Path("in").write_text("a\n")
    job = ["wordcount", "in", "-o", "out", "--time-limit", 3]
    arguments = job if limit == "option" else ["fs", "cat", "/a"]
    end = {"SLURM_JOB_END_TIME": str(time.time() + 3)} if limit == "allocation" else {}
    done = store.run("mrapp", *arguments, "--worker-timeout", 1000, nodes="abc", slow=slow, env=end)
    assert slow.pids() and "6 chunks of 6, since the launch had to end" in done.stderr
    assert store.listed() == {"store:/a": 2}


def test_an_out_whose_parts_are_lost_is_not_done(store):
    def state():
        return json.loads(mrapp("status", "store:/out", "--store", store.path, "--json").stdout)["state"]

    Path("in").write_text("a\n")
    job = ["mrapp", "wordcount", "in", "-o", "store:/out"]
    store.run(*job, nodes="ab")
    assert state() == "done"
    store.erase("ab")
    log = store.run(*job, nodes="ab", status=2).stderr
    assert "no node of this launch has" in log and "finished" not in log and state() == "lost"
    assert "has lost 1 of its 1 file" in mrapp("resume", "store:/out", "--store", store.path, status=2).stderr
    store.run(*job, "--overwrite", nodes="ab")
    assert state() == "done"
    store.login("rm", "/out/part-00000")
    assert state() == "lost"


def test_the_launcher_waits_while_replicas_are_restored(store):
    store.put(TEXT, "/a", nodes="a")
    slow = SlowDisk("sync", BEING_WRITTEN, by=1.5, node="b")
    Path("in").write_text("a\n")
    job = [*slow.on("ab")["wrapper"], BUILD / "bin/mrapp", "wordcount", "in", "-o", "out",
           "--store", store.path]
    done = run("mrapp-launch", "--with", MPIRUN, "--ranks", 2, "--patience", 1, "--job-out", "out", *job)
    assert len(slow.pids()) == 6 and store.copies() == {2}, done.stderr
