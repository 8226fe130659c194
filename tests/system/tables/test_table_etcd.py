"""The replicated lock service, on real members of etcd."""

import base64
import json
import signal
import time
import urllib.request

from launch import run, survivor_flags, wait_until
from table_writers import Writers
from tables import Database, Etcd, free_ports, make_certificate


def files_in(etcd, kind):
    """The contents of the files whose names have this part."""
    everything = json.dumps({"key": "AA==", "range_end": "AA=="}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(etcd.clients[max(etcd.processes)] + "/v3/kv/range", everything) as answer:
        return {base64.b64decode(each["key"]): base64.b64decode(each["value"])
                for each in json.load(answer).get("kvs", []) if kind in base64.b64decode(each["key"])}


def master_rank(etcd):
    return next((int.from_bytes(address[8:12], "little")
                 for address in files_in(etcd, b"master/lock").values()), None)


def test_the_suite_of_the_embedded_service_passes():
    with Etcd(1) as etcd:
        done = run("unit-tests", "--gtest_filter=*Locks*/etcd", env={"MR_TEST_ETCD": etcd.urls})
    assert "[  PASSED  ] 4 tests" in done.stdout


def test_a_master_that_is_killed_or_frozen_is_replaced_within_the_launch():
    writers = Writers(Database(), timeout=2)
    with Etcd(1) as etcd, writers.start(f"locks={etcd.urls}", ranks=4, flags=survivor_flags()) as running:
        for number in signal.SIGSTOP, signal.SIGKILL:
            assert writers.wait_for_progress(running), running.log.read_text()
            master = master_rank(etcd)
            assert master > 0
            running.send(master, number)
            wait_until(lambda: master_rank(etcd) not in (None, master), 0.1)
            assert writers.wait_for_progress(running), running.log.read_text()
            running.send(master, signal.SIGCONT)
        # Writers that have cached their tablets can go on before the new master has named the root.
        wait_until(lambda: files_in(etcd, b"master/root"), 0.1)
        assert files_in(etcd, b"/tables/t")
        writers.stop(running)
    writers.check()


def test_two_of_five_members_may_die_and_three_stop_writes_until_they_return():
    writers = Writers(Database(), timeout=8)
    with Etcd(5) as etcd, writers.start(f"locks={etcd.urls}", ranks=3) as running:
        assert writers.wait_for_progress(running, range(8)), running.log.read_text()
        servers = files_in(etcd, b"/servers/")
        etcd.kill(0, 1)
        # The sessions outlast a whole timeout, and so have been renewed.
        time.sleep(writers.timeout)
        assert writers.wait_for_progress(running, range(8))
        assert len(servers) == 2 and files_in(etcd, b"/servers/") == servers

        etcd.kill(2)
        time.sleep(writers.timeout + 1)
        stopped_at = writers.rounds()
        time.sleep(1)
        assert writers.rounds() == stopped_at and running.alive()
        etcd.start(0, 1, 2)
        assert writers.wait_for_progress(running, range(8)), running.log.read_text()
        writers.stop(running)
        assert running.wait() == 0
    writers.check()


def test_client_certificates_and_what_is_said_without_them():
    database = Database()
    database.table("create", "t", "--family", "f")
    put = ["put", "t", "r", "f:", "v", "--worker-timeout", 2, "--locks"]
    assert "does not answer" in database.table(*put, f"http://127.0.0.1:{free_ports(1)[0]}", status=1).stderr
    assert "takes the URLs" in database.table(*put, "localhost:2379", status=2).stderr
    with Etcd(1, secure=True) as etcd:
        make_certificate("client", "ca")
        make_certificate("other")
        own = ["--locks-cert", "client.crt", "--locks-key", "client.key"]
        for wrong in ["--locks-ca", "ca.crt"], ["--locks-ca", "other.crt", *own]:
            assert "certificate" in database.table(*put, etcd.urls, *wrong, status=1).stderr
        assert database.scan() == []
        database.table(*put, etcd.urls, "--locks-ca", "ca.crt", *own, ranks=3)
    assert len(database.scan()) == 1
