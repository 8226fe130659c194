"""The store on five hosts over TCP, each with a disk that the others cannot see."""

import itertools
import shutil
from collections import Counter
from pathlib import Path

import pytest

from hosts import Hosts, finish, why_not
from launch import Events, joined, mrapp, outputs, report, wait_until
from store import flip_a_bit, tally, text_of
from trouble_job import TroubleJob

pytestmark = pytest.mark.skipif(why_not() != "", reason=why_not())
STORE = ["--store", "store"]


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path, 5) as running:
        yield running


def stage(hosts, data, chunk):
    Path("in").write_bytes(data)
    mrapp("fs", "init", *STORE, "--chunks", hosts.disk, "--chunk-size", chunk)
    hosts.run("mrapp", "fs", "put", "in", "/in", *STORE)


def replicas(hosts):
    return [path for number in hosts.numbers for path in hosts.disk_of(number).glob("*/*.chunk")]


def check(hosts):
    checked = tally(hosts.run("mrapp", "fs", "check", *STORE))
    assert list(Counter(path.name for path in replicas(hosts)).values()) == [3] * checked["chunks"]
    return checked


def test_jobs_read_locally_and_give_the_same_bytes(hosts):
    stage(hosts, text_of(1 << 20) * 200, "8M")
    for job in "wordcount", "sort":
        mrapp(job, "in", "-o", f"plain-{job}", ranks=3)
        log = hosts.run("mrapp", job, "store:/in", "-o", job, *STORE).stderr
        assert outputs(job) == outputs(f"plain-{job}") and "read locally" in log
        print(job, report(job)["locality"])
        assert report(job)["locality"]["share"] >= 0.95


def test_any_two_disks_may_be_erased_between_launches(hosts):
    text = text_of(1 << 20)
    stage(hosts, text, "64K")
    for pair in itertools.combinations(hosts.numbers, 2):
        for number in pair:
            hosts.erase(number)
        hosts.run("mrapp", "grep", "", "store:/in", "-o", "out", *STORE)
        assert joined("out").rstrip() == text.rstrip()
        shutil.rmtree("out")
        assert list(Counter(path.name for path in replicas(hosts)).values()) == [3] * 16
    assert check(hosts)["copied"] == 0


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_two_disks_may_be_erased_under_a_job(hosts, tmp_path, phase):
    job = TroubleJob(tmp_path, text=text_of(1 << 20))
    events = Events(tmp_path)
    stage(hosts, job.text, "64K")
    running = hosts.start("trouble", "trouble", "store:/in", *job.options, "-o", "store:/out", *STORE, env={
        "TROUBLE_EVENTS": str(events.events_file), f"TROUBLE_{phase.upper()}_SLEEP": "0.5"})
    wait_until(lambda: len(events.events(phase)) >= 4 or running.poll() is not None)
    hosts.erase(1)
    hosts.erase(4)
    assert "have been erased" in finish(running).stderr
    check(hosts)
    hosts.run("mrapp", "fs", "get", "/out", job.out, *STORE)
    job.check()


def test_a_flipped_bit_is_found_and_repaired(hosts):
    stage(hosts, text_of(1 << 20), "64K")
    victim = replicas(hosts)[0]
    whole = victim.read_bytes()
    flip_a_bit(victim, 30_000)
    assert check(hosts)["damaged"] == 1
    assert {path.read_bytes() for path in replicas(hosts) if path.name == victim.name} == {whole}
