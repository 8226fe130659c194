"""Kills and freezes under eight writers. MR_TABLE_FAULTS sets how many there are in each place."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from launch import is_running, survivor_flags, wait_until
from store import Store, flip_a_bit, on_nodes
from table_writers import Writers
from tables import Database

FAULTS = int(os.environ.get("MR_TABLE_FAULTS", 8))
NODES = "abcde"
KINDS = ["kill server", "freeze server", "freeze server", "pause master", "kill master", "freeze master"]


def freeze(running, rank, seconds):
    running.send(rank, signal.SIGSTOP)
    time.sleep(seconds)
    running.send(rank, signal.SIGCONT)


def living_servers(running):
    return [rank for rank, pid in running.pids().items() if rank != 0 and is_running(pid)]


def makes_progress(running, writers):
    """An erased disk, a dead node and a frozen one may be all that have a chunk. That ends the launch."""
    if writers.wait_for_progress(running):
        return True
    log = running.log.read_text()
    assert writers.database.store and "no node of this launch has a good replica" in log, log
    return False


def strike(running, writers, kind, generator):
    """False if the fault has ended the launch."""
    alive = living_servers(running)
    if kind == "kill server":
        running.send(generator.choice(alive), signal.SIGKILL)
    elif kind == "freeze server":
        # Until its tablets have moved, so that it wakes as a server that was wrongly thought dead.
        rank = generator.choice(alive)
        running.send(rank, signal.SIGSTOP)
        if not makes_progress(running, writers):
            return False
        time.sleep(generator.random() * writers.timeout)
        running.send(rank, signal.SIGCONT)
    elif kind == "pause master":
        freeze(running, 0, generator.random() * writers.timeout / 2)
    elif kind == "freeze master":
        freeze(running, 0, 1.5 * writers.timeout)
        return False
    else:
        running.send(0, signal.SIGKILL)
        return False
    return True


@pytest.mark.parametrize("place", ["directory", "store"])
def test_no_acknowledged_write_is_lost_no_row_is_torn_and_counters_are_exact(tmp_path, place):
    store = Store(tmp_path, NODES, chunk=1 << 20) if place == "store" else None
    writers = Writers(Database(store), timeout=2)
    generator = random.Random(int(os.environ.get("MR_TABLE_SEED", 1)))
    kinds = [KINDS[index % len(KINDS)] for index in range(FAULTS)]
    generator.shuffle(kinds)
    fired = Counter()
    while kinds:
        nodes = NODES if store else NODES[:generator.randint(3, 5)]
        with writers.start(**on_nodes(*nodes), flags=survivor_flags()) as running:
            assert writers.wait_for_progress(running), running.log.read_text()
            while kinds:
                time.sleep(generator.random() / 5)
                kind = kinds.pop()
                if kind == "kill server" and len(living_servers(running)) <= 2:
                    kind = "kill master"
                fired[kind] += 1
                if not (strike(running, writers, kind, generator) and makes_progress(running, writers)):
                    break
            fired["launches that lacked a chunk"] += "has a good replica" in running.log.read_text()
        if store:
            store.fs("check")  # so that the next disk does not take a last replica
            erased = generator.choice(NODES)
            fired["replicas erased"] += len(store.replicas(erased))
            store.erase(erased)
        else:
            writers.check()
    with writers.start(**on_nodes(*NODES)) as running:
        assert writers.wait_for_progress(running, range(8)), running.log.read_text()
        writers.stop(running)
        assert running.wait() == 0
    rounds = writers.check()
    writers.database.table("check")
    assert writers.database.describe()["tablets"] > 1 and (not store or fired["replicas erased"])
    if not store:
        assert not list(Path("db/logs").iterdir())
    print(f"{place}: {dict(fired)}; {rounds} rounds of 4 writes were acknowledged")


def test_a_login_node_reads_while_a_launch_writes_and_a_second_launch_is_refused():
    writers = Writers(Database(), timeout=5)
    with writers.start(ranks=3) as running:
        for _ in range(3):
            assert writers.wait_for_progress(running, range(8))
            writers.check(at_rest=False)
        assert writers.database.describe()["servers"] > 0
        writers.database.table("check")
        refused = writers.database.table("put", "t", "r", "a:", "v", status=2)
        assert "another launch is writing to the database" in refused.stderr
        writers.stop(running)
    writers.check()


def test_a_frozen_launch_that_has_been_taken_over_acknowledges_nothing_more():
    writers = Writers(Database())
    with writers.start(ranks=3) as old:
        assert writers.wait_for_progress(old, range(8))
        for rank in range(3):
            old.send(rank, signal.SIGSTOP)
        writers.database.table("put", "t", "successor", "a:", "v")
        for rank in range(3):
            old.send(rank, signal.SIGCONT)
        assert old.wait() != 0 and "taken over by another launch" in old.log.read_text()
    writers.check()
    assert len(writers.database.scan("t", "--prefix", "successor")) == 1


def test_a_damaged_log_is_named_and_can_be_given_up():
    database = Database()
    writers = Writers(database)

    def is_stopped_with_writes_in_a_log(running):
        assert writers.wait_for_progress(running)
        running.send(0, signal.SIGSTOP)
        if any(path.stat().st_size > 200 for path in Path("db/logs").iterdir()):
            return True
        running.send(0, signal.SIGCONT)
        return False

    with writers.start() as running:
        wait_until(lambda: is_stopped_with_writes_in_a_log(running))
    assert sum(each["memtable_bytes"] for each in database.describe()["families"].values()) > 0
    # All of them, since one may have been flushed and be waiting for its removal.
    for log in Path("db/logs").iterdir():
        if log.stat().st_size > 60:
            log.chmod(0o600)
            flip_a_bit(log, 60)
    for command in ["scan", "t"], ["check"], ["put", "t", "r", "a:", "v"]:
        assert ".log' is damaged at offset 16" in database.table(*command, status=1).stderr
    assert "given up" in database.table("check", "--accept-loss").stderr
    database.table("put", "t", "r", "a:", "v")
    database.table("check")
