"""Timing whole processes side by side."""

import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MR_BUILD", SOURCE / "build")).resolve()
DATA = Path(os.environ.get("MR_BENCH_DATA", BUILD / "bench")).resolve()
OUT = DATA / "out"
SCRATCH = DATA / "scratch"
REPEATS = int(os.environ.get("MR_BENCH_REPEATS", "3"))
CORES = sorted(os.sched_getaffinity(0))[:2]
ENVIRONMENT = {**os.environ, "LC_ALL": "C", "TMPDIR": str(SCRATCH),
               "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

Command = Sequence[object]


@dataclass
class Program:
    """A command that leaves its answer in OUT, which starts empty."""

    name: str
    command: Command
    environment: dict[str, str] = field(default_factory=dict)
    repeats: int = REPEATS


@dataclass
class Row:
    work: str
    measured: str
    target: str
    met: bool


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    races: dict[str, dict[str, float]] = field(default_factory=dict)


def mpirun(program: str, *arguments: object, ranks: int = 3, wrapper: Command = ()) -> Command:
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", ranks, *wrapper,
            BUILD / "bin" / program, *arguments]


def mrapp(*arguments: object, ranks: int = 3, wrapper: Command = ()) -> Command:
    return mpirun("mrapp", *arguments, "-o", OUT, "--quiet", ranks=ranks, wrapper=wrapper)


def shell(script: str, *arguments: object) -> Command:
    return ["sh", "-c", script, "sh", *arguments]


def execute(command: Command, environment: dict[str, str] | None = None) -> str:
    return subprocess.run(list(map(str, command)), env=ENVIRONMENT | (environment or {}),
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout


def clear() -> None:
    for directory in OUT, SCRATCH:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
    os.sync()


def time_once(program: Program) -> float:
    clear()
    started = time.perf_counter()
    execute(program.command, program.environment)
    return time.perf_counter() - started


def parts(directory: Path = OUT) -> list[Path]:
    return sorted(directory.glob("part-*"))


def digest(paths: Iterable[Path] | None = None) -> str:
    """Of the files joined; by default the parts. Reading them also puts them in the page cache."""
    state = hashlib.sha1()
    for path in parts() if paths is None else paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                state.update(block)
    return state.hexdigest()


def digest_in_any_order() -> str:
    return execute(shell('sort -S 2G "$@" | sha1sum', *parts()))


def race(programs: Sequence[Program], answer: Callable[[], str] | None = digest) -> dict[str, float]:
    """Runs them in turn, round after round, and returns the medians. All answers must agree."""
    seconds: dict[str, list[float]] = {program.name: [] for program in programs}
    answers = {}
    for repeat in range(max(program.repeats for program in programs)):
        for program in programs:
            if repeat >= program.repeats:
                continue
            seconds[program.name].append(time_once(program))
            if repeat == 0 and answer and parts():
                answers[program.name] = answer()
            elif repeat == 0 and answer and not program.name.startswith("copy"):
                raise SystemExit(f"{program.name} gave no answer")
    if len(set(answers.values())) > 1:
        raise SystemExit(f"the answers differ: {answers}")
    for name, times in seconds.items():
        print(f"  {name}:", *(f"{each:.2f}" for each in times), file=sys.stderr)
    return {name: statistics.median(times) for name, times in seconds.items()}


def usage_of_ranks(*arguments: object) -> tuple[float, float, float]:
    """Runs mrapp; returns its seconds, the highest peak RSS in MiB, and rank 0's CPU seconds."""
    measure = shell('exec /usr/bin/time -o "$TMPDIR/usage-$OMPI_COMM_WORLD_RANK" -f "%M %U %S" "$@"')
    seconds = time_once(Program("", mrapp(*arguments, wrapper=measure)))
    usage = [list(map(float, path.read_text().split())) for path in sorted(SCRATCH.glob("usage-*"))]
    return seconds, max(rank[0] for rank in usage) / 1024, usage[0][1] + usage[0][2]


def tool(name: str, package: str) -> Path:
    """A program that Debian lacks."""
    program = Path(shutil.which(name) or DATA / name / "bin" / name)
    if not program.exists():
        if not shutil.which("micromamba"):
            raise SystemExit(f"put {name} on PATH, or micromamba to install it from conda-forge")
        execute(["micromamba", "create", "-y", "-q", "-p", DATA / name, "-c", "conda-forge", package])
    return program


def duckdb(query: str, memory: str | None = None,
           layout: str = "header false, delimiter '\t', quote '', escape ''") -> Command:
    settings = f"set threads = 2; set temp_directory = {sql_text(SCRATCH)};"
    if memory:
        settings += f"set memory_limit = '{memory}';"
    target = f"{sql_text(OUT / 'part-0')} ({layout})"
    return [tool("duckdb", "duckdb-cli"), "-c", f"{settings} copy ({query}) to {target}"]


def sql_text(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def sql_lines(path: Path, absent: str) -> str:
    """`absent` is a character that the text does not hold."""
    return (f"read_csv({sql_text(path)}, columns = {{line: 'varchar'}}, delim = '{absent}', quote = '', "
            "escape = '', header = false, auto_detect = false, strict_mode = false, new_line = '\\n')")
