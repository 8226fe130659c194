"""The client API, while ranks are killed. MR_STORE_KILLS sets how often the master is."""

import fcntl
import os
import random
import shutil
import signal
import subprocess
import zlib
from collections import Counter
from pathlib import Path

import pytest

import launch
from nfs import CachingNodes, why_not
from store import CHUNK, Store, answers, on_nodes, tally, write_orders


def client(store, orders, nodes="abc", **options):
    write_orders(orders)
    return launch.run("store-client", store.path, ".", **on_nodes(*nodes), **options)


def applied(files, order):
    verb, path, *rest = order.split()
    files = dict(files)
    if verb in ("write", "append"):
        size = int(rest[1])
        files[path] = (files.get(path, "") if verb == "append" else "") + (rest[0] * size)[:size]
    elif verb == "rename":
        files[rest[0]] = files.pop(path)
    else:
        files.pop(path, None)
    return files


def dump_of(files):
    """An append creates its file before its record lands."""
    return "".join(f"{path}={zlib.crc32(files[path].encode())} " for path in sorted(files) if files[path])


def some_orders(generator, rank):
    prefix, written = f"store:/{rank}-", []
    for _ in range(25):
        path, token = f"{prefix}{generator.randrange(4)}", f"t{generator.randrange(10**6)}"
        verb = generator.choice(["write", "write", "append", "append", "remove", *["rename"] * bool(written)])
        if verb == "write":
            written.append(path)
            yield f"write {path} {token} {generator.choice([1, 100, CHUNK, 2 * CHUNK + 1])}"
        elif verb == "append":
            yield f"append {prefix}a.log {token} {generator.randrange(1, CHUNK // 4)}"
        else:
            source = generator.choice(written) if verb == "rename" else path
            written = [each for each in written if each != source] + [path] * (verb == "rename")
            yield f"rename {source} {path}" if verb == "rename" else f"remove {path}"


def test_no_acknowledged_operation_is_lost_with_the_master(tmp_path):
    store = Store(tmp_path)
    generator = random.Random(1)
    possible = [[{}], [{}], [{}]]  # for each rank, its files with and without the order under way
    kills = acknowledged = 0
    wanted = int(os.environ.get("MR_STORE_KILLS", 20))
    while True:
        last = kills == wanted
        orders = [[f"dump store:/{rank}-", *([] if last else some_orders(generator, rank))]
                  for rank in range(3)]
        place = generator.choice([str(store.path), ""])
        fault = {"TROUBLE_FAULT": f"{generator.randrange(1, 100 if place else 600)} kill",
                 "TROUBLE_FAULT_RANK": "0", "TROUBLE_FAULT_PATH": place}
        done = client(store, orders, env={} if last else fault, status=0 if last else None)
        assert "store" not in done.stderr.replace("store-client", ""), done.stderr
        kills += done.returncode != 0
        for rank in range(3):
            told = answers(rank)
            if not told:
                continue
            dump = "".join(f"{each} " for each in told[0].split() if not each.endswith("=0"))
            files = next((each for each in possible[rank] if dump_of(each) == dump), None)
            assert files is not None, (kills, rank, dump)
            for order in orders[rank][1:len(told)]:
                files = applied(files, order)
                acknowledged += 1
            possible[rank] = [files, *(applied(files, order) for order in orders[rank][len(told):][:1])]
        if last:
            break
    print(f"{kills} kills, {acknowledged} acknowledged operations")
    assert acknowledged > 5 * kills
    checked = tally(store.fs("check", nodes="abc"))
    assert checked["damaged"] == 0 and len(store.replicas()) == 3 * checked["chunks"]


@pytest.mark.parametrize("victim", [1, 2, 5])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_eight_ranks_append_while_one_is_lost(tmp_path, victim, number):
    store, nodes = Store(tmp_path), "abcdeabc"
    records = [[f"{rank}-{index}.".ljust(900, "x") for index in range(30)] for rank in range(8)]
    write_orders([[f"append /log {record} 900" for record in own] for own in records])
    events = launch.Events(tmp_path)
    command = launch.command("store-client", store.path, ".", flags=launch.survivor_flags(),
                             **on_nodes(*nodes))
    environment = launch.ENVIRONMENT | {"TROUBLE_EVENTS": str(events.events_file)}
    with subprocess.Popen(command, env=environment) as mpirun:
        try:
            launch.wait_until(lambda: len(answers(victim)) >= 5)
            events.send(victim, number)
            others = [pid for rank, pid in events.pids().items() if rank != victim]
            launch.wait_until(lambda: not any(map(launch.is_running, others)))
        finally:
            launch.kill(events.pids().values())
            mpirun.terminate()
    offsets = {record: int(offset) for rank in range(8)
               for record, offset in zip(records[rank], answers(rank))}
    assert all(len(answers(rank)) == 30 for rank in range(8) if rank != victim)
    read = Counter(store.fs("cat", "/log", nodes="abcde").stdout.split())
    assert set(read.values()) == {1} and set(offsets) <= set(read) and len(read) <= len(offsets) + 1
    client(store, [[f"read /log {offset} 900" for offset in offsets.values()]], nodes="abcde")
    assert answers(0) == list(offsets)


def test_appends_go_on_past_a_replica_that_a_frozen_rank_holds(tmp_path):
    store = Store(tmp_path)
    client(store, [["append /log first 5"]])
    with store.replicas()[0].open() as replica:
        fcntl.flock(replica, fcntl.LOCK_EX)
        client(store, [["append /log second 6"]])
    assert store.fs("cat", "/log", nodes="abc").stdout == "first\nsecond\n"


def test_a_version_exposes_a_stale_replica(tmp_path):
    store = Store(tmp_path)
    client(store, [["append /log first 5"]])
    shutil.copytree("disk-a", "old")
    client(store, [["append /log second 6"]])
    store.erase("a")
    Path("old").rename("disk-a")
    assert "'store:/log'" in store.fs("cat", "/log", nodes="a", status=1).stderr
    checked = tally(store.fs("check", nodes="abc"))
    assert (checked["stale"], checked["copied"], checked["chunks"]) == (1, 1, 1)
    assert store.fs("cat", "/log", nodes="a").stdout == "first\nsecond\n"


@pytest.mark.parametrize("order, message", [
    (f"append /log x {CHUNK // 4 + 1}", "quarter of a chunk"), ("append /a x 1", "written whole"),
    ("write /a/b x 1", "is a file"), ("read /b 0 1", "No such file"), ("write /../a x 1", "cannot hold")])
def test_one_ranks_failure_is_every_ranks(tmp_path, order, message):
    store = Store(tmp_path)
    done = client(store, [["write /a x 1", "barrier", "barrier"], ["barrier", order], []], status=2)
    assert message in done.stderr and store.names() == ["store:/a"]


def test_an_append_under_an_ended_lease_harms_nothing(tmp_path):
    orders = ["append /a.log one 3", "append /a.log two 3", "rename /a.log /b.log", "append /b.log three 5",
              "append /a.log new 3", "dump store:/"]
    client(Store(tmp_path), [orders])
    assert answers(0)[-1] == dump_of({"store:/a.log": "new", "store:/b.log": "onetwothree"})


def test_an_append_after_a_rollback_spares_the_forgotten_records(tmp_path):
    store = Store(tmp_path)
    client(store, [["append /log first 5"]])
    shutil.copytree(store.path, "backup")
    client(store, [["append /log second 6"]])
    store.path = Path("backup")
    client(store, [["append /log other 5"]])
    assert store.fs("cat", "/log", nodes="abc").stdout == "first\nother\n"
    store.path = Path("store")
    assert store.fs("cat", "/log", nodes="abc").stdout == "first\nsecond\n"


@pytest.mark.skipif(why_not() != "", reason=why_not())
def test_nodes_that_cache_names_and_sizes_share_one_directory_of_chunks(tmp_path, monkeypatch):
    """Each launch has its master on another node, which has looked at the store before."""
    with CachingNodes(tmp_path, attribute_seconds=30) as nodes:
        monkeypatch.setattr("launch.node_wrapper", nodes.wrapper)
        launch.mrapp("fs", "init", "--store", "store", "--chunks", tmp_path / "chunks")
        files = {}
        for turn in range(3):
            changes = [[f"append store:/a.log r{turn}{rank} 3", f"write store:/{rank} w{turn} 9"]
                       for rank in range(3)]
            write_orders([[*(order for other in range(3) for order in
                             [*changes[rank] * (other == rank), "barrier", "dump store:/", "barrier"])]
                          for rank in range(3)])
            launch.run("store-client", "store", ".", **on_nodes(*"abc"))
            for order in sum(changes, []):
                files = applied(files, order)
            assert [answers(rank)[-2] for rank in range(3)] == [dump_of(files)] * 3
            listed = launch.mrapp("fs", "ls", "--store", "store").stdout
            assert listed.split()[1::4] == ["1"] * 4
