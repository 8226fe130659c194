"""mrapp fs."""

import os
import re
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from launch import SOURCE, Events, Running, mrapp, run, wait_until
from store import CHUNK, SlowDisk, Store, flip_a_bit, tally, text_of

TEXT = text_of(10 * CHUNK + 5)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def tree_of(root):
    return {path.relative_to(root): (path.read_bytes(), path.stat().st_mtime_ns)
            for path in Path(root).rglob("*") if path.is_file()}


def test_a_tree_comes_back_as_it_went(store):
    sizes = {"empty": 0, "a/one": 1, "a/.hidden": CHUNK, "a.b/odd\n[a,b] *é\udcff": CHUNK + 1,
             "-x": len(TEXT)}
    for name, size in sizes.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_bytes(TEXT[:size])
    assert "5 files" in store.fs("put", "tree/", "store:/data").stderr
    assert store.copies() == {3} and len(store.names()) == 5
    assert "was there already" in store.fs("put", "tree", "/data").stderr
    store.fs("get", "/data", "back")
    assert tree_of("back") == tree_of("tree") and not list(Path().glob(".*"))
    assert store.fs("cat", "/data/-x", "/data/a/o*").stdout.encode() == TEXT + TEXT[:1]
    assert store.login("ls", "/data/a").stdout.split()[::4] == [str(CHUNK), "1"]
    assert re.search(r"5 files and 15 chunks(.*\n)+d +\d+ ", store.login("df").stdout)
    private = [store.path, *store.path.iterdir(), Path("back"), *Path("back").rglob("*"), *store.replicas(),
               store.replicas()[0].parent]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in private} == {0}


def test_nothing_is_replaced_unless_asked(store):
    store.put(b"old", "/a")
    assert "--overwrite" in store.put(b"newer", "/a", status=2).stderr
    store.put(b"other", "/b")
    assert "exists" in store.login("mv", "/b", "/a", status=2).stderr
    Path("mine").write_text("mine")
    assert "--overwrite" in store.fs("get", "/a", "mine", status=2).stderr
    store.put(b"newer", "/a", "--overwrite")
    store.fs("get", "/a", "mine", "--overwrite")
    assert Path("mine").read_text() == "newer" and len(store.replicas()) == 6


def test_mv_and_rm_need_no_node_and_chunks_go_later(store):
    store.put(TEXT, "/d/a")
    store.put(b"b", "/b")
    store.login("mv", "/b", "/d")
    store.login("mv", "/d", "/e/f")
    assert store.names() == ["store:/e/f/a", "store:/e/f/b"]
    assert "-r" in store.login("rm", "/e", status=2).stderr
    store.login("rm", "/e/f/a", "/absent", status=2)
    store.login("rm", "/e/f/a")
    assert len(store.replicas()) == 36
    assert store.get("/e/f/b") == b"b" and len(store.replicas()) == 3


@pytest.mark.parametrize("arguments, message", [
    (["ls", "/a/../.."], "cannot hold .."), (["ls", "/absent"], "there is no"), (["rm", "-r", "/"], "root"),
    (["put", "absent", "/a"], "No such file"), (["put", "/dev/null", "/a"], "device"),
    (["put", "a"], "too few"), (["put", "a", "b", "--replicas", 6], "at most 5"),
    (["init", "--chunks", "/a"], "not empty"), (["init", "--chunks", "a"], "absolute"),
    (["get", "/absent", "a"], "there is no"), (["what"], "--help")])
def test_a_bad_command_is_refused_once(store, arguments, message):
    assert store.fs(*arguments, nodes="ab", status=2).stderr.count(message) == 1


def test_replicas_are_set_for_each_file_and_on_few_nodes_it_says_so(store):
    store.put(TEXT, "/one", "--replicas", 1)
    assert store.copies() == {1}
    store.login("rm", "/one")
    assert "keeping 2 replicas in place of 3" in store.put(TEXT, "/a", nodes="aab").stderr
    assert tally(store.fs("check", nodes="ab"))["short_of_replicas"] == 11
    checked = tally(store.fs("check", nodes="abcde"))
    assert checked["copied"] == 11 and checked["moved"] > 0 and store.copies() == {3}
    assert all(5 <= len(store.replicas(node)) <= 8 for node in "abcde") and store.get("/a") == TEXT


def test_nodes_that_share_a_directory_count_as_one(tmp_path):
    store = Store(tmp_path)
    Path("disk-a").mkdir()
    Path("disk-b").symlink_to("disk-a")
    assert "keeping 1 replica " in store.put(TEXT, "/a", nodes="ab").stderr


def test_a_node_with_no_disk_is_passed_over(store):
    Path("disk-b").write_text("not a directory")
    assert "b takes no chunks" in store.put(TEXT, "/a").stderr
    assert store.copies() == {3} and store.get("/a") == TEXT


def test_full_disks_are_still_read_and_freed(store):
    store.put(TEXT, "/a")
    store.put(b"b", "/b")
    store.login("rm", "/a")
    full = {"TROUBLE_FAULT": "1 always", "TROUBLE_FAULT_PATH": "/mrapp-store-"}
    assert store.run("trouble", "fs", "cat", "/b", env=full).stdout == "b" and len(store.replicas()) == 3
    assert "no node can take" in store.run("trouble", "fs", "put", "source", "/c", env=full, status=1).stderr


def test_a_read_passes_over_damage_and_repairs_it(tmp_path):
    store = Store(tmp_path, nodes="abc", chunk=4 * CHUNK)
    store.put(TEXT[:4 * CHUNK], "/a")
    whole = store.replicas()[0].read_bytes()
    for block, path in enumerate(store.replicas()):
        flip_a_bit(path, -1 - block * CHUNK)
    assert store.get("/a") == TEXT[:4 * CHUNK]
    assert [path.read_bytes() for path in store.replicas()] == [whole] * 3


@pytest.mark.parametrize("harm", [flip_a_bit, os.remove, lambda path: os.truncate(path, 5000)])
def test_with_every_replica_gone_the_error_names_the_file(store, harm):
    store.put(TEXT, "/lost")
    victim = store.replicas()[0].name
    store.put(b"b", "/whole")
    for path in store.replicas():
        if path.name == victim:
            harm(path)
    for done in [store.fs("get", "/", "back", status=1), store.fs("check", status=1),
                 store.run("mrapp", "wordcount", "store:/", "-o", "out", status=None)]:
        assert done.returncode and "'store:/lost'" in done.stderr and "/whole" not in done.stderr
    assert not Path("back").exists() and not Path("out/_SUCCESS").exists()


@pytest.mark.parametrize("verb", ["put", "get"])
def test_a_killed_copy_resumes(store, verb):
    Path("source").write_bytes(TEXT)
    arguments = ["put", "source", "/a"]
    if verb == "get":
        alone(store, *arguments)
        arguments = ["get", "/a", "back"]
    kill_midway(store, *arguments)
    assert not Path("back").exists() and ("store:/a" in store.names()) == (verb == "get")
    assert "was there already" in store.fs(*arguments).stderr
    assert store.get("/a") == TEXT and store.names() == ["store:/a"]
    assert verb == "put" or Path("back").read_bytes() == TEXT


def write_tree(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def swap_bytes(path, data):
    """With the size and time kept."""
    before = os.stat(path)
    Path(path).write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def kill_midway(store, verb, *paths, call=60):
    fault = {"TROUBLE_FAULT": f"{call} kill",
             "TROUBLE_FAULT_PATH": "/mrapp-store-" if verb == "put" else ".get/"}
    assert alone(store, verb, *paths, program="trouble", env=fault, status=None).returncode == -signal.SIGKILL


def alone(store, *arguments, program="mrapp", env=None, **options):
    """On the node a, with no launcher."""
    return run(program, "fs", *arguments, "--store", store.path, env={"SLURMD_NODENAME": "a"} | (env or {}),
               **options)


def test_put_and_get_spare_what_has_the_name_of_their_staging(store):
    write_tree({"tree/.x.put/tree": "mine", "tree/.mrapp.get": "mine", "x": "x", ".y.get/mine": "mine"})
    alone(store, "put", "tree", "/q")
    alone(store, "put", "x", "/q/x")
    assert store.names() == ["store:/q/.mrapp.get", "store:/q/.x.put/tree", "store:/q/x"]
    alone(store, "get", "/q", "y")
    Path("y/x").unlink()
    alone(store, "get", "/q", "y")
    assert tree_of("y").items() > tree_of("tree").items() and Path("y/x").exists()
    assert Path(".y.get/mine").exists()


@pytest.mark.parametrize("kind", ["directory", "link", "stored"])
def test_get_spares_even_the_very_name_that_it_chose(store, kind):
    Path("back").mkdir()
    Path("source").write_bytes(TEXT)
    alone(store, "put", "source", "/d/a")
    kill_midway(store, "get", "/d", "back")
    [staging] = Path("back").iterdir()
    shutil.rmtree(staging)
    write_tree({"mine/file": "mine"})
    if kind == "stored":
        alone(store, "put", "mine", f"/d/{staging.name}")
    else:
        staging.symlink_to("../mine") if kind == "link" else Path("mine").rename(staging)
    alone(store, "get", "/d", "back")
    assert sorted(os.listdir("back")) == [staging.name, "a"] and os.listdir(staging) == ["file"]
    assert Path("back/a").read_bytes() == TEXT


def test_a_name_of_255_bytes_is_a_target(store):
    name = "L" * 255
    write_tree({"source": "text"})
    alone(store, "put", "source", name)
    alone(store, "get", name, name)
    assert Path(name).read_text() == "text"


def test_empty_directories_are_left_out_aloud(store):
    write_tree({"tree/a": "a"})
    assert "empty directory" not in alone(store, "put", "tree", "/tree").stderr
    Path("tree/b/c").mkdir(parents=True)
    assert "'tree/b/c' is left out" in alone(store, "put", "tree", "/tree", "--quiet").stderr
    assert "'tree/b/c' is left out" in alone(store, "put", "tree/b/c", "/c").stderr


def test_a_file_that_two_links_lead_to_is_put_under_each_name(store):
    write_tree({"tree/d/a": "a"})
    Path("tree/b").symlink_to("d/a")
    Path("tree/e").symlink_to("d")
    alone(store, "put", "tree", "/t")
    assert store.names() == ["store:/t/b", "store:/t/d/a", "store:/t/e/a"]


def test_a_directory_replaces_a_file_only_if_asked_and_a_file_no_directory(store):
    write_tree({"old/a": "1", "new/a/b": "2"})
    alone(store, "put", "old", "/r")
    alone(store, "get", "/r", "back")
    assert "--overwrite" in alone(store, "put", "new", "/r", status=2).stderr
    assert "is a file" in alone(store, "put", "new", "/r/a/c", "--overwrite", status=2).stderr
    assert len(store.replicas()) == 1
    alone(store, "put", "new", "/r", "--overwrite")
    assert "is a directory" in alone(store, "put", "old", "/r", "--overwrite", status=2).stderr
    assert store.names() == ["store:/r/a/b"] and len(store.replicas()) == 1
    assert "--overwrite" in alone(store, "get", "/r", "back", status=2).stderr
    alone(store, "get", "/r", "back", "--overwrite")
    assert tree_of("back") == tree_of("new")


def test_other_bytes_with_the_same_size_and_time_are_another_file(store):
    other = TEXT[:-1] + b"!"
    store.put(TEXT, "/m")
    shutil.copy2("source", "back")
    assert "was there already" in store.fs("get", "/m", "back").stderr
    swap_bytes("source", other)
    assert "--overwrite" in store.fs("put", "source", "/m", status=2).stderr
    store.fs("put", "source", "/m", "--overwrite")
    assert "--overwrite" in store.fs("get", "/m", "back", status=2).stderr
    assert store.get("/m") == other


@pytest.mark.parametrize("size", [len(TEXT), 100])
def test_a_resumed_put_mixes_no_versions(store, size):
    names = [f"tree/{number:03}" for number in range(1 if size > CHUNK else 600)]
    write_tree({name: "a" * size for name in names})
    kill_midway(store, "put", "tree", "/t", call=60 if size > CHUNK else 1700)  # in the last batch
    assert store.replicas()
    for name in names:
        swap_bytes(name, b"b" * size)
    alone(store, "put", "tree", "/t")
    assert alone(store, "cat", "/t").stdout == "b" * size * len(names)


def test_an_unfinished_put_is_shown_and_can_be_removed(store):
    write_tree({"small": "kept", "big": TEXT.decode()})
    alone(store, "put", "small", "/d/small")
    kill_midway(store, "put", "big", "/d/big")
    assert store.names() == ["store:/d/small"]
    assert re.search(r"in 1 file and 1 chunk.*\n.*\nshort.*\nunfinished put: .* for 'store:/d/big'",
                     store.login("df").stdout)
    store.login("rm", "--unfinished", "/d")
    assert "no unfinished put" in store.login("rm", "--unfinished", "/", status=2).stderr
    assert alone(store, "cat", "/").stdout == "kept" and len(store.replicas()) == 1


def test_small_files_go_round_a_disk_that_fails(tmp_path):
    store = Store(tmp_path, nodes="abcd")
    files = {f"tree/{number:03}": f"file {number}\n" for number in range(300)}
    write_tree(files)
    events = Events(tmp_path)
    store.run("trouble", "fs", "put", "tree", "/t",
              env={"TROUBLE_FAULT": "40 always", "TROUBLE_FAULT_PATH": "/disk-b/",
                   "TROUBLE_EVENTS": str(events.events_file)})
    assert events.events("fault") and len(store.replicas("[acd]")) >= 3 * len(files) - 40
    assert store.get("/t") == {Path(name).name: text.encode() for name, text in files.items()}


def test_a_put_that_fills_the_disks_frees_them(store):
    store.put(b"kept", "/kept")
    Path("big").write_bytes(TEXT * 4)
    done = store.run("trouble", "fs", "put", "big", "/big", env={"TROUBLE_SCRATCH_BYTES": str(6 * CHUNK)},
                     status=1)
    assert "no node can take a chunk" in done.stderr
    assert store.names() == ["store:/kept"] and len(store.replicas()) == 3
    assert "unfinished" not in store.login("df").stdout


def test_a_put_whose_source_is_swapped_fails_and_frees_its_space(store):
    Path("source").write_bytes(TEXT)
    slow = SlowDisk("read", "/source", after=4)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(store.fs, "put", "source", "/a", nodes="a", slow=slow, status=1)
        wait_until(lambda: slow.pids() or done.done())
        swap_bytes("source", TEXT[::-1])
        slow.release()
    assert "changed while it was copied" in done.result().stderr and store.replicas() == []


def test_one_launch_owns_the_store(store, tmp_path):
    store.put(TEXT, "/a")
    with Running(tmp_path, "trouble", "store:/a", "-o", "out", "--store", store.path, **store.nodes,
                 env={"TROUBLE_STUCK": "map"}) as running:
        running.wait_for("map")
        assert "is in use by another launch (process" in store.login("rm", "/a", status=2).stderr
        assert store.names() == ["store:/a"]
        store.login("idle", status=1)
    store.login("idle")
    store.login("rm", "/a")


def test_only_this_stores_chunks_are_collected(store, tmp_path):
    mrapp("fs", "init", "--store", "other", "--chunks", tmp_path / "disk-%n")
    store.put(TEXT, "/a")
    note = store.replicas()[0].with_name("notes.txt")
    note.touch()
    mrapp("fs", "check", "--store", "other", **store.nodes)
    assert tally(store.fs("check"))["collected"] == 0 and note.exists() and len(store.replicas()) == 34


def test_nothing_is_collected_on_the_word_of_rolled_back_metadata(store):
    store.put(b"early", "/early")
    shutil.copytree(store.path, "backup")
    store.put(TEXT, "/late")
    store.path.rename("later")
    shutil.copytree("backup", store.path)
    for _ in range(2):
        done = store.fs("check")
        assert "older than its chunks" in done.stderr and tally(done)["spared"] == 33
    store.path.rename("rolled-back")
    Path("later").rename(store.path)
    assert store.get("/late") == TEXT
    store.path = Path("rolled-back")
    assert tally(store.fs("check", "--accept-rollback"))["collected"] == 33
    assert "older" not in store.fs("check").stderr and store.get("/early") == b"early"


def test_a_store_of_format_1_opens(tmp_path):
    """Its directory of chunks is /proc/self/cwd/chunks."""
    shutil.copytree(SOURCE / "tests/fixtures/store-1", tmp_path, dirs_exist_ok=True)
    printed = mrapp("fs", "cat", "/renamed", "/joined", "/events.log", "--store", "store").stdout
    assert printed == "hello" + "x" * (CHUNK + 1) + "first\nsecond\n"
    assert tally(mrapp("fs", "check", "--store", "store"))["files"] == 3
