"""Disks that hang or are slow, and ranks that freeze or die while the store comes up or closes."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import launch
from launch import joined, mrapp, wait_until
from store import BEING_WRITTEN, CHUNK, SlowDisk, Store, answers, tally, text_of, write_orders

TEXT = text_of(8 * CHUNK)
TIMEOUT = ["--worker-timeout", 1]


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path, nodes="abb")
    store.put(TEXT, "/in", "--replicas", 2)
    mrapp("wordcount", "source", "-o", "plain")
    return store


def passes_over(done, node):
    return done.stderr.count(f"the disk of {node} ('{Path.cwd()}/disk-{node}/") == 1


@pytest.mark.parametrize("call, path, options", [
    ("read", "/disk-b/", []), ("read", ".chunk", []), ("open", ".chunk", ["--task-timeout", 60]),
    ("mkdir", "/disk-b/", [])])
def test_a_job_goes_on_without_a_hung_disk(store, call, path, options):
    slow = SlowDisk(call, path, node="b")
    done = store.run("mrapp", "wordcount", "store:/in", "-o", "out", *TIMEOUT, *options, slow=slow)
    assert slow.pids() and passes_over(done, "b") and joined("out") == joined("plain")


def test_a_job_goes_on_when_its_output_hangs_on_a_node(store):
    slow = SlowDisk("write", BEING_WRITTEN, node="b")
    job = ["mrapp", "wordcount", "store:/in", "-o", "store:/out", "-R", 4, *TIMEOUT]
    done = store.run(*job, slow=slow, status=1)
    assert slow.pids() and re.search("the disk of b .*; launch on other nodes", done.stderr)
    slow = SlowDisk("write", BEING_WRITTEN, node="b")
    store.run(*job, nodes="abc", slow=slow)
    lines = b"".join(store.get("/out").values()).splitlines()
    assert slow.pids() and sorted(lines) == sorted(joined("plain").splitlines())


def test_get_and_cat_go_on_without_a_hung_disk(store):
    slow = SlowDisk("read", ".chunk", node="b", after=3)
    assert passes_over(store.fs("get", "/in", "back", *TIMEOUT, slow=slow), "b") and slow.pids()
    slow = SlowDisk("read", ".chunk", node="a", after=3)
    done = store.fs("cat", "/in", *TIMEOUT, slow=slow)
    assert passes_over(done, "a") and slow.pids()
    assert done.stdout.encode() == TEXT == Path("back").read_bytes()


def test_check_restores_what_a_hung_disk_held(store):
    slow = SlowDisk("read", ".chunk", node="b")
    done = store.fs("check", *TIMEOUT, nodes="abc", slow=slow)
    assert passes_over(done, "b") and tally(done)["short_of_replicas"] == 0 and len(store.replicas("c")) == 8


@pytest.mark.parametrize("call", ["write", "sync"])
def test_put_goes_on_without_a_hung_disk(store, call):
    slow = SlowDisk(call, BEING_WRITTEN, node="b")
    done = store.put(TEXT, "/new", "--replicas", 2, *TIMEOUT, nodes="abc", slow=slow)
    assert passes_over(done, "b") and slow.pids() and store.get("/new", nodes="c") == TEXT


def test_with_no_other_replica_the_launch_fails_and_names_the_disk(store):
    done = store.fs("cat", "/in", *TIMEOUT, nodes="b", slow=SlowDisk("read", ".chunk"), status=1)
    assert passes_over(done, "b") and "'store:/in'" in done.stderr
    assert store.listed() == {"store:/in": 2}


def test_a_slow_disk_is_not_a_hung_one(tmp_path):
    """Verifying the chunk takes longer than the timeout, but no one read does."""
    store = Store(tmp_path, nodes="a", chunk="4M")
    store.put(TEXT * 8, "/in")
    slow = SlowDisk("read", ".chunk", by=0.2)
    done = store.fs("check", *TIMEOUT, slow=slow)
    assert len(slow.pids()) > 5 and "the disk of" not in done.stderr and tally(done)["lost_files"] == 0


def test_a_disk_that_answers_again_is_used_again(store, tmp_path):
    slow = SlowDisk("read", ".chunk", node="b")
    with launch.Running(tmp_path, "trouble", "store:/in", "-o", "out", "--store", store.path, *TIMEOUT,
                        "--split-size", "1M", env={"TROUBLE_STUCK": "reduce"}, **slow.on("abb")) as running:
        wait_until(lambda: "going on without it" in running.log.read_text() or not running.alive())
        slow.release()
        wait_until(lambda: "the disk of b answers again" in running.log.read_text() or not running.alive())
        assert running.alive()


def test_appends_go_on_without_a_hung_disk(store):
    slow = SlowDisk("write", ".records", node="b")
    write_orders([[f"append /log {number} 1" for number in range(4)]])
    launch.run("store-client", store.path, ".", **slow.on("abc"))
    assert slow.pids() and len(answers(0)) == 4
    assert store.fs("cat", "/log", nodes="abc").stdout.split() == list("0123")


# A rank claims its disk as it comes up, and at the close notes how far the log has come.
MOMENTS = {"mounting": ("mkdir", "/disk-c/", 0), "reporting": ("sync", "/seen", 0),
           "closing": ("sync", "/seen", 1)}


@pytest.mark.parametrize("fate", ["freeze", "kill"])
@pytest.mark.parametrize("moment", MOMENTS)
def test_put_outlives_a_rank(store, moment, fate):
    call, path, after = MOMENTS[moment]
    slow = SlowDisk(call, path, by=fate, node="c", after=after)
    flags = launch.survivor_flags() if fate == "kill" else []
    store.put(TEXT, "/new", *TIMEOUT, nodes="abc", slow=slow, flags=flags, status=None if flags else 0)
    assert len(slow.pids()) == 1 and store.get("/new", nodes="ab") == TEXT


def test_a_job_outlives_a_rank_that_freezes_as_the_store_comes_up(store):
    slow = SlowDisk("mkdir", "/disk-c/", by="freeze", node="c")
    store.run("mrapp", "wordcount", "store:/in", "-o", "out", *TIMEOUT, nodes="abc", slow=slow, status=None)
    assert slow.pids() and launch.finished("out") and joined("out") == joined("plain")


@pytest.mark.parametrize("call, path", [("mkdir", "/owner"), ("write", BEING_WRITTEN)])
def test_rank_0_wakes_to_find_the_others_gone(store, call, path):
    slow = SlowDisk(call, path, by="freeze", node="a")
    with ThreadPoolExecutor() as pool:
        done = pool.submit(store.put, TEXT, "/new", *TIMEOUT, nodes="abc", slow=slow,
                           flags=launch.survivor_flags(), status=None)
        wait_until(lambda: slow.pids() or done.done())
        [master] = slow.pids()
        try:
            launcher = int(Path(f"/proc/{master}/stat").read_text().rsplit(")", 1)[1].split()[1])
            wait_until(lambda: list(filter(launch.is_running, launch.descendants(launcher))) == [master])
        finally:
            launch.kill([master], signal.SIGCONT)
    assert "lost contact with rank 0" in done.result().stderr
    assert store.get("/new", nodes="abc") == TEXT
