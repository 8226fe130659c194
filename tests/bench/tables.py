"""The Bigtable paper's benchmark, beside PostgreSQL and RocksDB."""

import base64
import contextlib
import os
import random
import re
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import (BUILD, DATA, OUT, REPEATS, SCRATCH, Command, Program, Results, Row, clear, digest,
                     execute, mpirun, race, shell)

ROWS = 1_000_000
MEMORY = 1024  # MiB, for each peer
WORK = {"sequential-write": "Sequential writes", "sequential-read": "Sequential reads", "scan": "Scans",
        "random-write": "Random writes", "random-read": "Random reads",
        "memory-read": "Random reads from memory"}
MRAPP = BUILD / "bin/mrapp"

Rates = dict[str, float]


def rates_of(command: Command) -> Rates:
    return {line.split()[0]: float(line.split()[1]) for line in execute(command).splitlines()}


def on_mrapp(memory: int, rows: int, *work: str, wrapper: Command = ()) -> Rates:
    clear()
    return rates_of(mpirun("table-bench", "mrapp", OUT, memory, rows, *work, ranks=2, wrapper=wrapper))


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """A server with no port. It refuses to run as root."""
    programs = Path(execute(["pg_config", "--bindir"]).strip())
    user = ["runuser", "-u", "nobody", "--"] if os.geteuid() == 0 else []
    if user:
        shutil.chown(OUT, "nobody")
    execute([*user, "env", "-C", OUT, programs / "initdb", "-D", OUT, "-U", "bench", "-A", "trust",
             "--no-sync"])
    control = [*user, "env", "-C", OUT, programs / "pg_ctl", "-D", OUT, "-l", OUT / "log"]
    settings = (f"-k {OUT} -h '' -c shared_buffers={MEMORY}MB -c max_wal_size=8GB -c random_page_cost=1 "
                "-c jit=off")
    execute([*control, "-o", settings, "start"])
    try:
        yield f"host={OUT} user=bench dbname=postgres"
    finally:
        execute([*control, "-m", "immediate", "stop"])


def on_postgres(*work: str) -> Rates:
    clear()
    with postgres() as connection:
        return rates_of([BUILD / "bin/table-bench", "postgres", connection, 0, ROWS, *work])


def db_bench(benchmarks: str, *options: object) -> Command:
    return shell('exec "$@" 2>/dev/null', "db_bench", f"--db={OUT}", f"--benchmarks={benchmarks}",
                 f"--num={ROWS}", "--value_size=1000", "--compression_ratio=1", "--sync=1",
                 "--batch_size=1000", "--bloom_bits=10", f"--cache_size={MEMORY << 19}",
                 "--multiread_batched=1", *options)


def on_rocksdb() -> Rates:
    """It runs in the client's process, and has no batched read of neighbours."""
    def run(*arguments: str) -> list[float]:
        return list(map(float, re.findall(r"micros/op (\d+) ops/sec", execute(db_bench(*arguments)))))

    clear()
    rates = dict(zip(["sequential-write", "scan"], run("fillseq,readseq")))
    clear()
    rates |= zip(["random-write", "random-read"], run("filluniquerandom,multireadrandom"))
    rates["memory-read"] = run("multireadrandom,multireadrandom", "--use_existing_db=1",
                               f"--num={ROWS // 10}", f"--reads={ROWS}")[1]
    return rates


def medians(runs: list[Rates]) -> Rates:
    return {work: statistics.median(run[work] for run in runs) for work in runs[0]}


def table(results: Results) -> None:
    rounds = [(on_mrapp(MEMORY, ROWS, *WORK, "latency"), on_postgres(*WORK, "latency"), on_rocksdb())
              for _ in range(REPEATS)]
    print(*rounds, sep="\n", file=sys.stderr)
    ours, theirs, rocksdb = (medians(list(runs)) for runs in zip(*rounds))
    for work, name in WORK.items():
        ratio = ours[work] / theirs[work]
        measured = f"{ours[work]:,.0f} a second: {ratio:.1f}× PostgreSQL"
        if work in rocksdb:
            measured += f", {ours[work] / rocksdb[work]:.1f}× RocksDB"
        results.rows.append(Row(name, measured, "2× PostgreSQL", ratio >= 2))
    measured = (f"median {ours['median']:.0f} µs, 99th percentile {ours['p99']:.0f} µs; "
                f"PostgreSQL {theirs['median']:.0f} and {theirs['p99']:.0f}")
    results.rows.append(Row("One `get` from another rank's memory", measured, "100 µs", ours["median"] < 100))


def shuffled_cells() -> Path:
    """The values are random base64, which snappy cannot compress."""
    path = DATA / "cells.jsonl"
    if not path.exists():
        generator = random.Random(1)
        with path.with_suffix(".new").open("wb") as file:
            for row in generator.sample(range(ROWS), ROWS):
                file.write(b'{"row": "%016d", "column": "f:", "time": 1, "value": "%s"}\n'
                           % (row, base64.b64encode(generator.randbytes(750))))
        path.with_suffix(".new").rename(path)
    digest([path])
    return path


def table_load(results: Results) -> None:
    cells = shuffled_cells()
    load = shell('"$1" table create t --family f --db "$2" && shift 2 && exec "$@"', MRAPP, OUT,
                 *mpirun("mrapp", "table", "load", "t", cells, "--db", OUT, "--quiet"))
    seconds = race([Program("db_bench", db_bench("fillrandom")), Program("table load", load)], None)
    if execute(shell('"$1" table scan t --db "$2" | sha1sum', MRAPP, OUT)) != execute(
            shell('sort -S 2G "$1" | sha1sum', cells)):
        raise SystemExit("the table has other cells than were loaded")
    ratio = seconds["db_bench"] / seconds["table load"]
    results.rows.append(Row("`table load` of a million rows in random order",
                            f"{seconds['table load']:.1f} s: {ratio:.1f}× `db_bench` `fillrandom`", "2×",
                            ratio >= 2))


def table_large(results: Results) -> None:
    def run(rows: int) -> Rates:
        measure = shell('exec /usr/bin/time -o "$TMPDIR/usage-$OMPI_COMM_WORLD_RANK" -f "%M %O" "$@"')
        rates = on_mrapp(256, rows, "random-write", "random-scan", wrapper=measure)
        peak, sectors = map(int, (SCRATCH / "usage-1").read_text().split())
        return rates | {"peak": peak / 1024, "bytes written for each": sectors * 512 / (rows * 1000)}

    bare, small, large = run(1), medians([run(ROWS) for _ in range(REPEATS)]), run(10 * ROWS)
    print(f"  {bare}\n  {small}\n  {large}", file=sys.stderr)
    writes, scans = (small[work] / large[work] for work in ("random-write", "random-scan"))
    peak = large["peak"] - bare["peak"]
    measured = (f"{peak:.0f} MiB above a server with one row; writes take {writes:.2f}× the time per byte, "
                f"and scans {scans:.2f}×")
    results.rows.append(Row("Ten million rows in random order against one million, at `--memory 256M`",
                            measured, "256 MiB; 1.5×", peak <= 256 and max(writes, scans) <= 1.5))
