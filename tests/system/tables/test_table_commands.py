"""`mrapp table`. The scans of fixtures/table-scans are those of Google's Bigtable emulator."""

import base64
import json
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from launch import SOURCE, mrapp
from store import Store, flip_a_bit
from tables import Database, cell, json_lines

CASES = SOURCE / "tests/fixtures/table-scans"
FAMILIES = ["--family", "anchor", "--family", "contents", "--family", "lang"]


@pytest.fixture
def database():
    made = Database()
    made.table("create", "t", "--family", "f", "--family", "g:versions=1")
    return made


@pytest.mark.parametrize("ranks", [(0, 0, 0), (2, 5, 3), "store"])
def test_the_emulators_scans_with_tiny_tablets_before_and_after_compact(tmp_path, ranks):
    database = Database(Store(tmp_path, "abc") if ranks == "store" else None)
    database.table("create", "t", *FAMILIES, "--tablet-size", 512)
    for number in range(3):
        database.table("apply", "t", CASES / f"mutations-{number + 1}.jsonl",
                       **({} if database.store else {"ranks": ranks[number]}))
    assert database.describe()["tablets"] > 3
    for _ in range(2):
        for arguments in CASES.glob("scans/all.args" if database.store else "scans/*.args"):
            printed = database.table("scan", "t", *shlex.split(arguments.read_text())).stdout
            assert printed == arguments.with_suffix(".jsonl").read_text(), arguments.name
        database.table("compact", "t")
    database.table("check")


def test_put_get_delete_and_the_default_time(database):
    for value in "1", "2":
        database.table("put", "t", "r", "f:a", value)
    database.table("put", "t", "r", "g:", "3", "--time", 7)
    database.table("put", "t", "--time", 7, "s[a,b]", "f:", "")
    cells = database.scan("t", "--versions", "all")
    assert [each["value"] for each in cells] == ["2", "1", "3", ""]
    assert cells[0]["time"] > cells[1]["time"] > 1.7e15
    got = mrapp("table", "get", "t", "s[a,b]", "none", "r", "--family", "f", env={"MRAPP_DB": "db"}).stdout
    assert list(map(json.loads, got.splitlines())) == [cells[3], cells[0]]
    database.table("delete", "t", "r", "f:a", "--from", cells[0]["time"])
    assert database.scan() == cells[1:]
    database.table("delete", "t", "r", "g")
    database.table("delete", "t", "s[a,b]")
    assert database.scan() == [cells[1]]
    assert Path("db").stat().st_mode & 0o077 == 0


def test_any_bytes_survive_a_scan_and_a_load(database):
    generator = random.Random(1)
    alphabet = [b"\0", b"\xff", b'"', b"\\", b"\n", b"\r", "é".encode(), b"a", b"\x1b", b"\xed\xa0\x80"]

    def text(least):
        return b"".join(generator.choices(alphabet, k=generator.randint(least, 3)))

    cells = {(text(1), b"f:" + text(0)): text(0) for _ in range(500)}
    database.load([{"row_base64": base64.b64encode(row).decode(),
                    "column_base64": base64.b64encode(column).decode(),
                    "value_base64": base64.b64encode(value).decode()}
                   for (row, column), value in cells.items()])
    printed = database.scan()

    def field(each, name):
        return each[name].encode() if name in each else base64.b64decode(each[name + "_base64"])

    assert [((field(each, "row"), field(each, "column")), field(each, "value"))
            for each in printed] == sorted(cells.items())
    database.table("create", "copy", "--family", "f")
    database.load(printed, "copy", ranks=3)
    assert database.scan("copy") == printed


def test_files_as_people_save_them(database):
    cells = [cell("a", "f:", "1"), cell("b", "f:", "2")]
    changes = [{"row": "c", "changes": [{"set": "f:", "value": "3", "time": 1}]}]
    for name, lines in ("load", cells), ("apply", changes):
        text = json_lines(lines).replace("\n", "\r\n \r\n").strip()
        Path(name).write_bytes(b"\xef\xbb\xbf" + text.encode())
        subprocess.run(["gzip", name], check=True)
        database.table(name, "t", name + ".gz")
    assert database.scan() == [*cells, cell("c", "f:", "3")]
    Path("splits").write_bytes(b"\xef\xbb\xbfm\r\n\r\nb\r\nm")
    database.table("create", "split", "--family", "f", "--splits", "splits")
    assert database.describe("split")["tablets"] == 3


@pytest.mark.parametrize("verb, line, cause", [
    ("load", '{"row": "r", "column": "h:", "value": ""}', "has no family 'h'"),
    ("load", '{"row": "r", "column": "f:", "value": ', "malformed JSON"),
    ("load", '{"row": "r", "column": "f:", "value": 5}', "'value' must be a string"),
    ("load", '{"row": "r", "column": "f:", "value": "", "tme": 5}', "'tme' is unknown"),
    ("load", '{"row": "r", "column": "f:", "value": "", "time": -1}', "cannot be negative"),
    ("load", '{"row": "r", "column": "f:", "value_base64": "a*"}', "not base64"),
    ("load", '{"row": "r", "changes": []}', "use table apply"),
    ("load", '{"row": "%s", "column": "f:", "value": ""}' % ("r" * 65537), "past the limit of 64"),
    ("apply", '{"row": "r", "changes": [{"delete_row": true}, {"set": "h:", "value": ""}]}', "no family 'h'"),
    ("apply", '{"row": "r", "changes": [{"delete": "f:", "form": 5}]}', "'form' is unknown"),
    ("apply", '{"row": "r", "changes": [{"delete_row": false}]}', "must be true"),
    ("apply", '[{"row": "r", "changes": []}]', "JSON array"),
    ("load", '[', "JSON array"),
    ("load", '{"row": "r", "column": "f:", "value": "", "time": 1.5}', "whole number"),
    ("load", '{"row": "r", "column": "f:", "value": "", "time": 9007199254740993.0}', "whole number"),
], ids=range(15))
def test_a_bad_line_is_named_by_its_place_and_nothing_is_changed(database, verb, line, cause):
    mutation = {"row": "a", "changes": [{"increment": "f:"}]}
    good = json_lines([cell("a", "f:", "") if verb == "load" else mutation])
    Path("in").write_text(good + line + "\n")
    done = database.table(verb, "t", "in", status=None)
    assert done.returncode in (1, 2) and cause in done.stderr and f"offset {len(good)} of 'in'" in done.stderr
    assert database.scan() == []


def test_an_apply_that_fails_part_of_the_way_says_so_and_is_carried_on(database):
    database.table("put", "t", "s", "f:", "no counter")
    Path("in").write_text(json_lines({"row": row, "changes": [{"increment": "f:"}]} for row in "asz"))
    assert "may have been made" in database.table("apply", "t", "in", status=1).stderr
    database.table("delete", "t", "s")
    assert "carrying on" in database.table("apply", "t", "in").stderr
    assert database.counters() == {"a": 1, "s": 1, "z": 1}


def test_a_role_that_may_not_load_is_told_so_at_the_first_cell(database):
    assert "offset 0 of 'cells.jsonl': the role" in database.load([cell("a", "f:", "")], "t", "--as", "guest",
                                                                  status=1).stderr


def test_a_time_may_be_written_as_pandas_writes_it(database):
    database.load([cell("a", "f:", "v", 1700000000000001.0)])
    assert '"time": 1700000000000001,' in database.table("scan", "t").stdout


@pytest.mark.parametrize("arguments, cause", [
    (["create", "t", "--family", "f"], "exists"),
    (["create", "../u", "--family", "f"], "cannot name a table"),
    (["create", "u", "--family", "f:age=7"], "is not understood"),
    (["alter", "t", "--drop-family", "f", "--drop-family", "g"], "at least one family"),
    (["put", "u", "r", "f:", "v"], "there is no table 'u'"),
    (["scan", "t", "--family", "h"], "no family 'h'"),
    (["scan", "t", "--as", "guest"], "may not read"),
    (["scan", "t", "--as", ""], "cannot be empty"),
    (["drop", "t", "--as", "guest"], "a role cannot"),
    (["put", "t", "r", "f:", "v", "--memory", "1M"], "too small"),
], ids=range(10))
def test_refusals(database, arguments, cause):
    assert cause in database.table(*arguments, status=2).stderr


def test_only_create_makes_a_database_and_only_in_a_directory_of_its_own():
    assert "there is no database" in Database().table("put", "t", "r", "f:", "v", status=2).stderr
    assert not Path("db").exists()
    Path("db").mkdir()
    Path("db/mine").touch()
    assert "holds other files" in Database().table("create", "t", "--family", "f", status=2).stderr


def test_families_are_stored_compressed_and_read_apart_and_their_space_is_freed(database):
    database.table("alter", "t", "--family", "g:compression=none")
    database.table("grant", "t", "guest", "--read", "f")
    Path("in").write_text(json_lines({"row": f"r{row}", "changes": [
        {"set": column, "value": "x" * 1000, "time": 1} for column in ("f:", "g:")]} for row in range(200)))
    database.table("apply", "t", "in")
    families = database.describe()["families"]
    assert 5 * families["f"]["disk_bytes"] < 200_000 < families["g"]["disk_bytes"]
    assert "read by guest" in database.table("describe", "t").stdout
    large = max(database.sstables(), key=os.path.getsize)
    large.rename("away")
    assert len(database.scan("t", "--family", "f")) == len(database.scan("t", "--as", "guest")) == 200
    assert large.name in database.table("scan", "t", status=1).stderr
    Path("away").rename(large)
    database.table("alter", "t", "--drop-family", "g")
    assert not large.exists() and len(database.sstables()) == 1
    database.table("drop", "t")
    assert database.sstables() == [] and database.table("ls").stdout == ""


def test_a_damaged_sstable_is_named_and_gives_no_wrong_or_partial_row(database):
    cells = [cell(f"r{row:04}", column, os.urandom(200).hex()) for row in range(2000)
             for column in ("f:", "g:")]
    database.load(cells)
    damaged, = database.sstables()
    flip_a_bit(damaged, damaged.stat().st_size * 9 // 10)
    done = database.table("scan", "t", status=1)
    printed = list(map(json.loads, done.stdout.splitlines()))
    assert f"{damaged.name}' is damaged" in done.stderr
    assert printed and len(printed) % 2 == 0 and printed == cells[:len(printed)]
    for command in ["check"], ["compact", "t"]:
        assert f"{damaged.name}' is damaged" in database.table(*command, status=1, ranks=3).stderr
    database.table("check", "--accept-loss")
    assert database.scan() == cells[::2]


@pytest.mark.skipif(os.geteuid() != 0 or bool(os.environ.get("MR_NFS")), reason="it mounts a file system")
def test_a_full_disk_is_named_and_what_was_there_stays():
    Path("db").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "db"], check=True)
    try:
        database = Database()
        database.table("create", "t", "--family", "f")
        database.table("put", "t", "kept", "f:", "v", "--time", 1)
        Path("in").write_text(json_lines({"row": f"r{row}", "changes": [{"increment": "f:n"}, {
            "set": "f:", "value": os.urandom(500).hex()}]} for row in range(3000)))
        assert "No space left on device" in database.table("apply", "t", "in", ranks=3, status=1).stderr
        assert database.scan("t", "--prefix", "k") == [cell("kept", "f:", "v")]
        subprocess.run(["mount", "-o", "remount,size=50m", "db"], check=True)
        database.table("apply", "t", "in")
        counts = database.scan("t", "--family", "f:n")
        assert len(counts) == 3000 and {each["value"] for each in counts} == {"\0" * 7 + "\1"}
    finally:
        subprocess.run(["umount", "--lazy", "db"], check=True)


def test_a_database_of_format_1_opens_whole():
    """It was killed with writes in its log, after a split, a load and a grant."""
    fixture = SOURCE / "tests/fixtures/tables-1"
    shutil.copytree(fixture / "db", "db")
    database = Database()
    expected = (fixture / "all.jsonl").read_text()
    for _ in range(2):
        assert database.table("scan", "t", "--versions", "all").stdout == expected
        assert database.describe()["families"]["lang"]["readers"] == ["guest"]
        database.table("check")
        database.table("compact", "t", ranks=3)
    Path("db/FORMAT").write_text("mrapp tables 2\n")
    assert "later release" in database.table("ls", status=2).stderr
