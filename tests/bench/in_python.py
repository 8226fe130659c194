"""Python jobs beside Dask, PySpark, Polars and DuckDB."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import corpus
from harness import (BUILD, DATA, ENVIRONMENT, OUT, SCRATCH, Program, Results, Row, clear, digest,
                     digest_in_any_order, execute, mpirun, mrapp, race)

JOBS = Path(__file__).with_name("python_jobs")
PYTHON = Path(os.environ.get("MR_PYTHON_PEERS", DATA / "python")) / "bin/python"
PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def ours(work: str, *arguments: object, repeats: int = 3) -> Program:
    command = mpirun(str(PYTHON), JOBS / "with_mrapp.py", work, *arguments, "-o", OUT, "--quiet")
    return Program("mrapp", command, PACKAGE, repeats)


def peer(name: str, work: str, source: Path) -> Program:
    return Program(name, [PYTHON, JOBS / "with_peers.py", f"with_{name.lower()}", work, source, OUT],
                   {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(SCRATCH)})


def made(name: str, maker: str) -> Path:
    path, partial = DATA / name, DATA / f"{name}.partial"
    if not path.exists():
        shutil.rmtree(partial, ignore_errors=True)
        execute([PYTHON, JOBS / "with_peers.py", maker, partial])
        partial.rename(path)
    digest(sorted(path.iterdir()) if path.is_dir() else [path])
    return path


def text() -> Path:
    path = DATA / "corpus-300.txt"
    if not path.exists():
        with corpus.joined(DATA).open("rb") as whole:
            path.write_bytes(whole.read(300_000_000))
    digest([path])
    return path


def add_ratio(results: Results, work: str, seconds: dict[str, float], target: float) -> None:
    ratio = min(seconds["Dask"], seconds["PySpark"]) / seconds["mrapp"]
    results.races[work] = seconds
    results.rows.append(Row(work, f"{ratio:.1f}× the faster of Dask and PySpark", f"{target}×",
                            ratio >= target))


def peak_memory(program: Program) -> int:
    """Of mpirun and its ranks together, with shared pages counted once (PSS), sampled every 50 ms."""
    clear()
    peak = 0
    with subprocess.Popen(list(map(str, program.command)), env=ENVIRONMENT | program.environment) as launcher:
        while launcher.poll() is None:
            with contextlib.suppress(OSError, IndexError):  # a process has just ended
                ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
                maps = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [launcher.pid, *ranks]]
                peak = max(peak, sum(int(text.split("\nPss:")[1].split()[0]) for text in maps))
            time.sleep(0.05)
    return 1024 * peak


def python_wordcount(results: Results) -> None:
    peers = [peer(name, "wordcount", text()) for name in ("Dask", "PySpark", "Polars")]
    seconds = race([*peers, ours("wordcount", text())], digest_in_any_order)
    add_ratio(results, "Python: word count, 300 MB", seconds, 5)
    ratio = seconds["Polars"] / seconds["mrapp"]
    results.rows.append(Row("The same beside Polars", f"{ratio:.2f}×", "1×", ratio > 1))


def python_reducer(results: Results) -> None:
    work = "wordcount_in_python"
    seconds = race([peer("Dask", work, text()), peer("PySpark", work, text()), ours(work, text())],
                   digest_in_any_order)
    add_ratio(results, "Python: the same with a Python reducer and combiner", seconds, 3)


def python_json(results: Results) -> None:
    events = made("events.jsonl", "make_events")
    seconds = race([peer("Dask", "json", events), peer("PySpark", "json", events), ours("json", events)],
                   digest_in_any_order)
    add_ratio(results, "Python: filter and group 2 GB of JSON Lines", seconds, 2)


def python_parquet(results: Results) -> None:
    sales = made("sales", "make_sales")
    # The rest of the 512 MB is for three interpreters with pyarrow.
    arguments = [sales, "--memory", "96M"]
    seconds = race([peer("Dask", "parquet", sales), peer("DuckDB", "parquet", sales),
                    ours("parquet", *arguments)],
                   lambda: execute([PYTHON, JOBS / "with_peers.py", "print_parquet_digest", OUT]))
    peak = peak_memory(ours("parquet", *arguments)) / 1e6
    dask, duckdb = (seconds[name] / seconds["mrapp"] for name in ("Dask", "DuckDB"))
    work = "Python: group 100 million Parquet rows by 10 million keys"
    results.races[work] = seconds
    results.rows.append(Row(work, f"{dask:.1f}× Dask's DataFrame, {duckdb:.2f}× DuckDB, in {peak:.0f} MB",
                            "2× Dask, in 512 MB", dask >= 2 and peak <= 512))


def python_overhead(results: Results) -> None:
    empty = DATA / "empty"
    empty.touch()
    seconds = race([Program("C++", mrapp("wordcount", empty), repeats=9),
                    ours("wordcount", empty, repeats=9)])
    more = seconds["mrapp"] - seconds["C++"]
    results.rows.append(Row("Python: an empty job", f"{more:.2f} s more than in C++", "0.2 s", more <= 0.2))
