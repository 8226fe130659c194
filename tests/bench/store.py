"""The chunk store, on three nodes that share this machine's disk."""

import shutil
import statistics
import sys
from pathlib import Path

import corpus
from harness import (BUILD, DATA, OUT, SCRATCH, Command, Program, Results, Row, digest, execute, mpirun,
                     mrapp, race, shell, time_once)
from speed import warm_corpus

MRAPP = BUILD / "bin/mrapp"
ON_NODES = shell('SLURMD_NODENAME=n$OMPI_COMM_WORLD_RANK exec "$@"')


def init(home: str) -> Command:
    return [MRAPP, "fs", "init", "--store", f"{home}/store", "--chunks", f"{home}/%n"]


def put(home: str, source: object) -> Command:
    return mpirun("mrapp", "fs", "put", source, "/corpus", "--store", f"{home}/store", "--quiet",
                  wrapper=ON_NODES)


def init_and_put(home: Path, source: Path) -> Command:
    return shell('"$1" fs init --store "$2/store" --chunks "$2/%n" && shift 2 && exec "$@"', MRAPP, home,
                 *put(str(home), source))


def store(results: Results) -> None:
    text, home = warm_corpus(), DATA / "store"
    shutil.rmtree(home, ignore_errors=True)
    execute(init(str(home)))
    execute(put(str(home), text))
    stored = mrapp("wordcount", "store:/corpus", "--store", home / "store", wrapper=ON_NODES)
    seconds = race([Program("a local file", mrapp("wordcount", text, wrapper=ON_NODES), repeats=7),
                    Program("the store", stored, repeats=7)], digest)
    shutil.rmtree(home)
    ratio = seconds["the store"] / seconds["a local file"]
    results.rows.append(Row("Word count from the store", f"{ratio:.2f}× the time from a local file",
                            "1.1×", ratio <= 1.1))


def store_put(results: Results) -> None:
    text = warm_corpus()
    copies = 'for n in 1 2 3; do dd if="$1" of="$2/$n" bs=1M conv=fsync status=none & done; wait'
    both = init_and_put(SCRATCH, text)
    seconds = race([Program("three copies", shell(copies, text, OUT), repeats=5),
                    Program("put", both, repeats=5)], None)
    execute(mpirun("mrapp", "fs", "get", "/corpus", OUT / "back", "--store", SCRATCH / "store",
                   "--quiet", wrapper=ON_NODES))
    if digest([OUT / "back"]) != digest([text]):
        raise SystemExit("the store gave back other bytes")
    ratio = seconds["put"] / seconds["three copies"]
    results.rows.append(Row("`fs put` of the corpus with three replicas",
                            f"{ratio:.2f}× the time of three copies at once, with sync",
                            "1.5×", ratio <= 1.5))


def store_small_files(results: Results) -> None:
    source = DATA / "small-files"
    if not source.exists():
        files = sorted(path for path in corpus.tree(DATA).rglob("*") if path.is_file())
        for number, path in enumerate([path for path in files if path.stat().st_size < 20_000][:20_000]):
            (source / str(number // 100)).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, source / str(number // 100) / str(number))
    # Nothing is removed between runs, since ext4 is slow to pass over inodes that were just freed.
    home = DATA / "small-copies"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    copies, puts = [], []
    for run in range(5):
        copies.append(time_once(Program("", shell('cp -r "$1" "$2" && sync', source, home / f"copy-{run}"))))
        puts.append(time_once(Program("", init_and_put(home / str(run), source))))
        print(f"  cp {copies[-1]:.2f}, put {puts[-1]:.2f}", file=sys.stderr)
    execute(mpirun("mrapp", "fs", "get", "/corpus", OUT / "back", "--store", home / "0/store",
                   "--quiet", wrapper=ON_NODES))
    execute(["diff", "-r", source, OUT / "back"])
    shutil.rmtree(home)
    ratio = statistics.median(puts) / 3 / statistics.median(copies)
    results.rows.append(Row("`fs put` of 20,000 small files, for each of three replicas",
                            f"{ratio:.1f}× the time of `cp -r` and one sync", "2×", ratio <= 2))


def store_master(results: Results) -> None:
    measured = []
    for chunks in 100_000, 1_000_000:
        home = SCRATCH / f"master-{chunks}"
        execute([BUILD / "bin/store-master", "make", home, chunks])
        runs = [execute([BUILD / "bin/store-master", "start", home]).split() for _ in range(5)]
        measured.append((statistics.median(float(run[0]) for run in runs), max(int(run[1]) for run in runs)))
    (small, _), (large, peak) = measured
    results.rows.append(Row("The store's master with a million chunks, and made-up reports of 100 nodes",
                            f"{peak} MB; starts in {large:.2f} s, and in {small:.2f} s with a tenth",
                            "200 MB; linear", peak < 200 and large < 20 * small))
