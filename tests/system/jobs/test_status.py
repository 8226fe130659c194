import contextlib
import json
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from launch import ENVIRONMENT, command, mrapp, survivor_flags, wait_until
from trouble_job import MAPS, REDUCES, TroubleJob


def status(out):
    return json.loads(mrapp("status", out, "--json", status=None).stdout or "{}")


def wait_for_status(out, condition):
    seen = []
    wait_until(lambda: seen.append(status(out)) or (seen[-1] and condition(seen[-1])))
    return seen[-1]


def test_a_running_job_and_its_end(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start(ranks=3, env={"TROUBLE_MAP_SLEEP": "0.7"}):
        now = wait_for_status(job.out, lambda now: now["map_tasks"]["done"] >= 2)
        assert (now["state"], now["alive"], now["phase"], now["workers"]) == ("running", True, "map", 2)
        assert now["map_tasks"]["running"] == 2 and now["reduce_tasks"]["total"] == REDUCES
        assert now["seconds_left"] > 0 and now["bytes_per_second"]["input"] > 0
        assert 0 < now["counters"]["words"] < 32_000
        watched = mrapp("status", job.out, "--watch").stdout
    assert re.findall(r"^state +(\w+)", watched, re.M)[-2:] == ["running", "done"]
    assert f"{MAPS} of {MAPS} done" in watched
    end = status(job.out)
    assert not end["alive"] and end["counters"] == job.report()["counters"]


@pytest.mark.parametrize("number, state", [
    (signal.SIGKILL, "killed"), (signal.SIGSTOP, "killed"), (signal.SIGUSR1, "stopped")])
def test_a_job_that_is_not_alive(tmp_path, number, state):
    job = TroubleJob(tmp_path)
    with job.start("--worker-timeout", 2, env={"TROUBLE_MAP_SLEEP": "0.5"}) as running:
        wait_for_status(job.out, lambda now: now["map_tasks"]["done"] >= 1)
        running.send(0, number)
        now = wait_for_status(job.out, lambda now: not now["alive"])
    assert now["state"] == state and now["map_tasks"]["running"] == 0 < now["map_tasks"]["done"]


def test_dead_workers(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start("--worker-timeout", 2, ranks=3, flags=survivor_flags(),
                   env={"TROUBLE_MAP_SLEEP": "0.7", "SLURMD_NODENAME": "n7"}) as running:
        running.wait_for("map", 2)
        running.send(2, signal.SIGKILL)
        now = wait_for_status(job.out, lambda now: now["dead_workers"])
    assert now["alive"] and now["dead_workers"] == ["rank 2 on n7"] and now["map_tasks"]["failed"] == 1


def test_a_pipeline_shows_its_stage(tmp_path):
    job = TroubleJob(tmp_path, "--stages")
    with job.start(env={"TROUBLE_REDUCE_SLEEP": "0.4"}):
        now = wait_for_status(job.out, lambda now: now["stage"] == "stage 2 (trouble)")
    assert now["job"] == "trouble" and now["map_tasks"]["done"] >= MAPS


def test_a_failure_stays_text():
    Path("in").write_text("a\n")
    mrapp("stream", "-input", "in", "-output", "out", "-mapper", "sh -c 'printf \\\\33[2Jbad >&2; exit 3'",
          status=1)
    assert (status("out")["state"], status("out")["map_tasks"]["failed"]) == ("failed", 4)
    assert "\\x1b[2Jbad" in mrapp("status", "out").stdout


@pytest.mark.parametrize("damage", [b"", b"{}", b"\xef\xbb\xbf[", b'{"mrapp_status_version": 2}'])
def test_a_damaged_status_costs_only_the_history(tmp_path, damage):
    job = TroubleJob(tmp_path)
    job.run("--time-limit", 0.5, status=75, env={"TROUBLE_MAP_SLEEP": "0.1"})
    (job.out / "_checkpoint/status.json").write_bytes(damage)
    assert not status(job.out)["alive"]
    job.run()
    job.check()


def test_there_is_no_job():
    assert "no job" in mrapp("status", "absent", status=2).stderr
    assert "no job" in mrapp("status", ".", "--serve", status=2).stderr


@contextlib.contextmanager
def served(out, *options):
    with subprocess.Popen(command("mrapp", "status", out, "--serve", *options), env=ENVIRONMENT, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            line = server.stdout.readline().strip()
            if "this build has no" in line:
                pytest.skip(line)
            yield server, line
        finally:
            server.terminate()


def listening(pid):
    sockets = {path.readlink().name for path in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for table in ["tcp", "tcp6"] if Path("/proc/net", table).exists()
            for line in Path("/proc/net", table).read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_serve_is_on_loopback_behind_a_token(tmp_path):
    job = TroubleJob(tmp_path)
    with job.start(env={"TROUBLE_STUCK": "reduce"}) as running:
        running.wait_for("reduce")
        assert listening(running.process.pid) == []
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with served(job.out) as (server, address):
        root, token = address.rsplit("/", 1)
        assert listening(server.pid) == ["0100007F"] and len(token) == 32
        assert b">killed<" in fetch(address).read()
        job.run()
        assert fetch(address).read() == (job.out / "_report.html").read_bytes()
        for path in "/", "/_report.html", f"/{token[:-1]}", f"/{token}/../part-00000":
            with pytest.raises(urllib.error.HTTPError, match="403"):
                fetch(root + path)
        with served(job.out, "--port", root.split(":")[-1]) as (_, refusal):
            assert "cannot listen" in refusal
        with served(job.out) as (_, other):
            assert not other.endswith(token)
