"""Three hosts over TCP, each with a scratch that the others cannot see."""

import pytest

from hosts import Hosts, finish, why_not
from launch import Events, wait_until
from trouble_job import MAPS, TroubleJob

pytestmark = pytest.mark.skipif(why_not() != "", reason=why_not())


@pytest.mark.parametrize("phase, count", [("map", 8), ("reduce", 1)])
def test_the_job_outlives_a_host_that_is_cut_off(tmp_path, phase, count):
    job = TroubleJob(tmp_path)
    events = Events(tmp_path)
    with Hosts(tmp_path, 3) as hosts:
        job.scratch = hosts.disk
        running = hosts.start("trouble", *job.arguments("--worker-timeout", 3), launcher=True, env={
            "TROUBLE_EVENTS": str(events.events_file), "TROUBLE_MAP_SLEEP": "0.5",
            "TROUBLE_REDUCE_SLEEP": "1"})
        wait_until(lambda: len(events.events(phase)) >= count or running.poll() is not None)
        hosts.cut_off(3)
        assert list(hosts.disk_of(3).glob("*/map-*")) != [] and list(hosts.disk.iterdir()) == []
        log = finish(running).stderr
    job.check()
    assert "rank 3 on h3 has stopped answering" in log
    assert [(each["node"], each["lost"]) for each in job.report()["workers"]] == [
        ("h1", False), ("h2", False), ("h3", True)]
    assert job.report()["map_tasks"]["run"] > MAPS
