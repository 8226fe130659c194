"""Tables as the input and output of jobs, and what tasks write for themselves."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest

from launch import Running, joined, mrapp, report, run
from store import Store
from tables import Database, cell, json_lines

CELLS = [cell(f"r{row:03}", "f:", f"v{row % 7}") for row in range(300)]
INVERTED = sorted((each["value"], "f:" + each["row"]) for each in CELLS)
LINES = [f"w{number % 20}" for number in range(120)]


def make(store=None):
    database = Database(store)
    for name in "t", "u":
        database.table("create", name, "--family", "f", "--tablet-size", "1K")
    return database


def loaded(store=None):
    database = make(store)
    database.load(CELLS)
    return database


def inverted(database):
    return [(each["row"], each["column"]) for each in database.scan("u", "--versions", "all")]


@pytest.mark.parametrize("job", ["invert", "chain"])
@pytest.mark.parametrize("place", ["directory", "store"])
def test_a_job_reads_one_table_by_tablets_and_loads_another(tmp_path, job, place):
    database = loaded(Store(tmp_path, "abc") if place == "store" else None)
    command = ["table-jobs", job, "table:t", "-o", "table:u", "-R", 3,
               "--split-size", 1 if job == "invert" else 1000]
    database.run(*command, **({} if database.store else {"ranks": 3}))
    assert inverted(database) == INVERTED
    if job == "invert" and not database.store:
        assert report("db/loads/u")["map_tasks"]["total"] == database.describe()["tablets"] > 3
        assert "done" in database.run("mrapp", "status", "table:u").stdout
    assert "was the last to load the table 'u'" in database.run(*command, status=2).stderr
    database.run(*command, "--overwrite")
    assert inverted(database) == sorted(2 * INVERTED)


def test_a_load_adds_to_what_is_there_and_is_later_than_all_of_it():
    database = make()
    database.table("put", "t", "a", "f:", "put", "--time", 1)
    database.table("delete", "t", "b")
    database.load([cell("b", "f:", "first"), cell("a", "f:", "loaded"), cell("b", "f:", "second")])
    database.load([cell("c", "f:", "more")], ranks=2)
    database.load([])
    assert database.scan() == [cell("a", "f:", "loaded"), cell("b", "f:", "second"), cell("c", "f:", "more")]


def test_a_finished_load_is_refused_only_while_the_table_has_its_rows():
    database = Database()
    database.table("create", "t", "--family", "f", "--family", "g")
    database.load([cell("a", "f:", "v")])
    assert "was the last to load" in database.table("load", "t", "cells.jsonl", status=2).stderr
    database.table("alter", "t", "--drop-family", "f")
    database.table("alter", "t", "--family", "f")
    database.table("load", "t", "cells.jsonl")
    database.sstables()[0].write_bytes(b"")
    assert "cells of the table 't'" in database.table("check", "--accept-loss").stderr
    database.table("load", "t", "cells.jsonl")
    assert database.scan() == [cell("a", "f:", "v")]


@pytest.mark.parametrize("command", [["table", "load", "t", "in"], ["grep", "row", "in", "-o", "table:t"]])
@pytest.mark.parametrize("name", [["db/loads/t/"], ["table:t", "--db", "db"]])
def test_resume_carries_on_a_load(command, name):
    database = Database()
    database.table("create", "t", "--family", "g")
    Path("in").write_text(json_lines([cell("a", "f:", "v")]))
    database.run("mrapp", *command, status=1)
    database.table("alter", "t", "--family", "f")
    mrapp("resume", *name, ranks=2)
    assert database.scan() == [cell("a", "f:", "v")]


def test_jobs_on_text_see_a_table_as_json_lines():
    database = loaded()
    database.run("mrapp", "grep", '"v3"', "table:t", "-o", "out", "--task-timeout", 60, ranks=2)
    expected = [each for each in CELLS if each["value"] == "v3"]
    assert list(map(json.loads, joined("out").splitlines())) == expected
    database.run("mrapp", "stream", "--mapper", "sed -n /v3/p", "table:t", "-o", "table:u")
    assert database.scan("u") == expected
    assert "is no cell" in database.run("mrapp", "wordcount", "table:t", "-o", "table:u", status=1).stderr
    assert database.scan("u") == expected


@pytest.mark.parametrize("arguments, cause", [
    (["invert", "table:none", "-o", "table:u"], "there is no table 'none'"),
    (["invert", "table:t", "-o", "table:none"], "there is no table 'none'"),
    (["invert", "table:t", "-o", "out"], "this job writes a table"),
    (["invert", "cells.jsonl", "-o", "table:u"], "this job reads tables"),
    (["invert", "table:t", "-o", "table:u", "--as", "guest"], "may not read"),
], ids=range(5))
def test_refusals(arguments, cause):
    assert cause in loaded().run("table-jobs", *arguments, status=2).stderr


def test_a_resumed_job_keeps_its_snapshot_and_no_row_shows_before_the_commit(tmp_path):
    database = loaded()
    command = ["invert", "table:t", "-o", "table:u", "-R", 3, "--split-size", 1, *database.options]
    with Running(tmp_path, *command, program="table-jobs", ranks=2,
                 env={"TROUBLE_REDUCE_GATE": "6 never"}) as running:
        assert running.wait_for("publish")
        assert database.scan("u") == []
    database.table("delete", "t", "r000")
    database.load([cell("r999", "f:", "new")])
    database.table("compact", "t")
    database.run("table-jobs", "resume", "table:u", ranks=3)
    assert inverted(database) == INVERTED and report("db/loads/u")["reduce_tasks"]["reused"] > 0
    assert not list(Path("db/jobs").iterdir())


@pytest.mark.parametrize("job, path",
                         [("invert", "/db/data/load-"), ("invert", "/manifest-"), ("invert", "/_SUCCESS"),
                          ("chain", "/u/_SUCCESS")])
def test_a_kill_at_each_step_of_a_load_gives_all_rows_once_or_none(tmp_path, job, path):
    database = loaded()
    for step in range(1, 100, 3 if "manifest" in path else 1):
        database.table("drop", "u")
        database.table("create", "u", "--family", "f")
        command = [job, "table:t", "-o", "table:u", "-R", 2, *database.options]
        with Running(tmp_path, *command, program="table-jobs",
                     env={"TROUBLE_FAULT": f"{step} kill", "TROUBLE_FAULT_PATH": path}) as running:
            if running.wait() == 0:
                break
            assert running.events("fault")
        assert inverted(database) in ([], INVERTED)
        again = run("table-jobs", *command, status=None)
        assert again.returncode == 0 or "was the last to load the table" in again.stderr, again.stderr
        assert inverted(database) == INVERTED
    assert 1 < step < 97


@pytest.mark.parametrize("options", [[], ["--task-timeout", 60]])
def test_only_the_winning_attempts_writes_count(options):
    database = make()
    database.table("put", "t", "seed", "f:", "\1" * 8)
    Path("in").write_text("\n".join(LINES))
    # One worker is so slow that its tasks get backups, and the first two attempts fail.
    database.run("table-jobs", "direct", "in", "-o", "out", "--split-size", 40, *options, ranks=4,
                 env={"TROUBLE_FAILURES": "2", "TROUBLE_MAP_SLEEP": "0.5", "TROUBLE_MAP_SLEEP_RANK": "3"})
    maps = report("out")["map_tasks"]
    assert maps["backups"] > 0 and maps["failed"] > 0 and report("out")["counters"]["seen"] == len(LINES)
    assert database.counters() == {"seed": 0x0101010101010101, **Counter(LINES)}
    assert sorted(path.name for path in Path("out").glob("_*")) == ["_SUCCESS", "_report.html",
                                                                    "_report.json"]


@pytest.mark.parametrize("path, step", [("/db/logs/", 9), ("/db/logs/", 14), ("/out/_SUCCESS", 1)])
def test_a_kill_while_the_writes_are_made_still_counts_each_once(tmp_path, path, step):
    database = make()
    lines = [f"{number % 500:0500}" for number in range(2000)]
    Path("in").write_text("\n".join(lines))
    command = ["direct", "in", "-o", "out", *database.options]
    with Running(tmp_path, *command, program="table-jobs",
                 env={"TROUBLE_FAULT": f"{step} kill", "TROUBLE_FAULT_PATH": path}) as running:
        assert running.wait() == -signal.SIGKILL and running.events("fault")
    assert database.counters()
    database.table("compact", "t")
    run("table-jobs", *command, ranks=3)
    assert database.counters() == Counter(lines)


@pytest.mark.parametrize("misuse, cause",
                         [("increment", "use RowMutation::add"), ("check", "checked mutation"),
                          ("drop", "change a table's rules"), ("family", "no family 'g'")])
def test_what_cannot_wait_is_refused_in_a_task(misuse, cause):
    database = make()
    Path("in").write_text("line\n")
    assert cause in database.run("table-jobs", "direct", "in", "-o", "out", "--misuse", misuse,
                                 status=1).stderr
    assert database.scan() == []


def test_a_task_appends_to_the_store_once_through_backups_and_a_killed_commit(tmp_path):
    store = Store(tmp_path, "abcd")
    Path("in").write_text("\n".join(LINES))
    command = ["direct", "--append", "in", "-o", "out", "--split-size", 40, "--store", store.path]
    with Running(tmp_path, *command, program="table-jobs", **store.nodes, env={
            "TROUBLE_FAILURES": "2", "TROUBLE_MAP_SLEEP": "0.5", "TROUBLE_MAP_SLEEP_RANK": "3",
            "TROUBLE_FAULT": "1 kill", "TROUBLE_FAULT_PATH": "/out/_SUCCESS"}) as running:
        assert running.wait() != 0 and running.events("fault")
        assert len(running.events("map")) > len(LINES) + 2
    run("table-jobs", *command, **store.nodes)
    assert store.fs("cat", "/log").stdout.split() == LINES


def test_the_webtable_example():
    Path("pages").write_text('http://www.abc.com\t<a href="http://www.cnn.com">news</a>\n'
                             'http://my.look.ca/x\t<a href="http://www.cnn.com">CNN.com</a> '
                             '<a href="b.org/">b</a>\n'
                             "http://www.cnn.com\t<html>\n")
    done = run("example-webtable", "db", "pages", ranks=3)
    assert done.stdout == "com.cnn.www anchor:ca.look.my/x CNN.com\ncom.cnn.www anchor:org.c-span.www CNN\n"
    assert [each["row"] for each in Database().scan("webtable", "--family", "contents")] == [
        "ca.look.my/x", "com.abc.www", "com.cnn.www"]
