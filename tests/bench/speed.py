"""Word count, sort and grep beside their peers."""

import json
import shutil
import statistics
import sys
from pathlib import Path

import corpus
from harness import (DATA, OUT, REPEATS, Program, Results, Row, digest, digest_in_any_order, duckdb,
                     execute, mpirun, mrapp, parts, race, shell, sql_lines, time_once, usage_of_ranks)

RECORDS = ["--record-size", 100, "--key-size", 10]


def show_phases() -> None:
    seconds = json.loads((OUT / "_report.json").read_text())["seconds"]
    print("  phases:", *(f"{name} {value:.2f}" for name, value in seconds.items()), file=sys.stderr)


def warm_corpus() -> Path:
    text = corpus.joined(DATA)
    digest([text])
    return text


def wordcount(results: Results) -> None:
    text = warm_corpus()
    spaced = "line"
    for code in 9, 11, 12, 13:
        spaced = f"replace({spaced}, chr({code}), ' ')"
    words = f"select unnest(string_split({spaced}, ' ')) as word from {sql_lines(text, '§')}"
    query = f"select word, count(*) from ({words}) where word <> '' group by word order by word"
    seconds = race([Program("DuckDB", duckdb(query)),
                    Program("MR-MPI", mpirun("mrmpi-wordcount", text, OUT, ranks=2)),
                    Program("mrapp", mrapp("wordcount", text))], digest_in_any_order)
    show_phases()
    results.races["Word count, 1.3 GB"] = seconds
    ratio = min(seconds["DuckDB"], seconds["MR-MPI"]) / seconds["mrapp"]
    results.rows.append(Row("Word count", f"{ratio:.1f}× the faster of DuckDB and MR-MPI", "4×", ratio >= 4))


def tree(results: Results) -> None:
    text, files = warm_corpus(), corpus.tree(DATA)
    named = [files, *files.rglob(".*")]  # a walk skips hidden names
    time_once(Program("", mrapp("wordcount", *named)))
    seconds = race([Program("one file", mrapp("wordcount", text)),
                    Program("tree", mrapp("wordcount", *named))], None)
    counted = json.loads((OUT / "_report.json").read_text())["counters"]["mr.map_output_records"]
    expected = sum(len(path.read_bytes().split()) for path in files.rglob("*") if path.is_file())
    if counted != expected:
        raise SystemExit(f"the tree has {expected} words, not {counted}")
    ratio = seconds["tree"] / seconds["one file"]
    results.rows.append(Row("The same from 78,000 files", f"{ratio:.2f}× the time", "1.5×", ratio <= 1.5))


def scaling(results: Results) -> None:
    text = warm_corpus()
    seconds = race([Program("one worker", mrapp("wordcount", text, ranks=2), repeats=5),
                    Program("two workers", mrapp("wordcount", text), repeats=5)])
    ratio = seconds["one worker"] / seconds["two workers"]
    results.rows.append(Row("Word count, two workers against one", f"{ratio:.2f}×", "1.8×", ratio >= 1.8))


def memory(results: Results) -> None:
    text = warm_corpus()
    seconds, _, master_seconds = usage_of_ranks("wordcount", text)
    expected = digest()
    tight, peak, _ = usage_of_ranks("wordcount", text, "--memory", "128M")
    if digest() != expected:
        raise SystemExit("--memory changed the result")
    share = 100 * master_seconds / seconds
    results.rows += [
        Row("Word count at `--memory 128M`", f"peak RSS {peak:.0f} MiB, {tight / seconds:.2f}× the time",
            "192 MiB", peak <= 192),
        Row("Rank 0's CPU, with start-up", f"{share:.1f}% of a core", "5%", share < 5)]


def generated(records: int) -> Path:
    directory = DATA / f"records-{records}"
    if not (directory / "_SUCCESS").exists():
        execute(mpirun("mrapp", "generate", records, "-o", directory, "--quiet", "--overwrite"))
    return directory


def copy_and_sync(directory: Path) -> Program:
    script = 'out=$1; shift; cat "$@" | dd of="$out" bs=1M iflag=fullblock conv=fsync status=none'
    return Program("copy and sync", shell(script, OUT / "copy", *parts(directory)))


def race_sorters(ours: list[object], duckdb_memory: str | None, gnu_memory: str,
                 repeats: int = REPEATS) -> dict[str, float]:
    directory = generated(20_000_000)
    digest(parts(directory))
    query = f"select line from {sql_lines(directory / 'part-*', chr(1))} order by line"
    gnu = ["sort", "--parallel=2", "-S", gnu_memory, "-o", OUT / "part-0", *parts(directory)]
    seconds = race([copy_and_sync(directory), Program("GNU sort", gnu),
                    Program("DuckDB", duckdb(query, duckdb_memory), repeats=repeats),
                    Program("mrapp, lines", mrapp("sort", directory, *ours), repeats=repeats),
                    Program("mrapp, records", mrapp("sort", directory, *RECORDS, *ours), repeats=repeats)])
    show_phases()
    return seconds


def sort(results: Results) -> None:
    seconds = results.races["Sort, 2 GB"] = race_sorters([], None, "50%", repeats=7)
    for form in "records", "lines":
        ours = seconds[f"mrapp, {form}"]
        duck, gnu = seconds["DuckDB"] / ours, seconds["GNU sort"] / ours
        results.rows.append(Row(
            f"Sort 2 GB as {form}", f"{duck:.1f}× DuckDB, {gnu:.1f}× GNU sort; "
            f"{ours / seconds['copy and sync']:.1f}× the time of copy and sync", "2×, 3.5×",
            duck >= 2 and gnu >= 3.5))


def sort_tight(results: Results) -> None:
    seconds = results.races["Sort, 2 GB in 512 MB"] = race_sorters(["--memory", "256M"], "512MB", "512M")
    peer = min(seconds["DuckDB"], seconds["GNU sort"])
    records, lines = peer / seconds["mrapp, records"], peer / seconds["mrapp, lines"]
    results.rows.append(Row("The same at `--memory 256M`, peers at 512 MB",
                            f"{records:.1f}× (records) and {lines:.1f}× (lines) the faster", "1.8×",
                            min(records, lines) >= 1.8))


def sort_large(results: Results) -> None:
    if shutil.disk_usage(DATA).free < 66e9:
        print("  left out: it needs 66 GB of disk", file=sys.stderr)
        return
    times, copies, peaks = [], [], []
    for records, repeats in (20_000_000, 5), (200_000_000, 1):
        directory = generated(records)
        digest(parts(directory))
        copies.append(statistics.median(time_once(copy_and_sync(directory)) for _ in range(repeats)))
        runs = sorted(usage_of_ranks("sort", directory, *RECORDS, "--memory", "256M") for _ in range(repeats))
        seconds, peak, _ = runs[repeats // 2]
        show_phases()
        print(f"  {records} records: copy {copies[-1]:.2f}, sort {seconds:.2f}", file=sys.stderr)
        check = 'cd "$TMPDIR" && "$@" 2>&1 | grep -E "^(sorted|records|checksum)"'
        before, after = (execute(shell(check, *mpirun("mrapp", "validate", path, *RECORDS))).split()
                         for path in (directory, OUT))
        if after != ["sorted", "yes", *before[2:]]:
            raise SystemExit(f"the output is {after}, and the input was {before}")
        times.append(seconds)
        peaks.append(peak)
    shutil.rmtree(directory)
    ratio, copy_ratio = times[1] / times[0] / 10, copies[1] / copies[0] / 10
    results.rows += [
        Row("Sort 20 GB against 2 GB at that budget",
            f"{ratio:.2f}× the time per byte; copy and sync takes {copy_ratio:.2f}×", "1.25×", ratio <= 1.25),
        Row("Peak RSS in those two", f"{peaks[1]:.0f} and {peaks[0]:.0f} MiB", "The same",
            peaks[1] < 1.15 * peaks[0])]


def empty_file() -> Path:
    (DATA / "empty").touch()
    return DATA / "empty"


def grep(results: Results) -> None:
    text = warm_corpus()
    to_file = shell('out=$1; shift; "$@" >"$out"', OUT / "part-0")
    for work, pattern in [("a pattern", "[A-Z]+_SUSPEND[A-Z_]*"),
                          ("five words", "deadlock|watchdog|hibernate|livelock|starvation")]:
        seconds = race([Program("GNU grep", [*to_file, "grep", "-aE", pattern, text]),
                        Program("ripgrep", [*to_file, "rg", "-a", pattern, text], repeats=9),
                        Program("mrapp", mrapp("grep", pattern, text), repeats=9)])
        empty = race([Program("empty job", mrapp("grep", pattern, empty_file()), repeats=9)])["empty job"]
        gnu, ripgrep = (seconds[name] / (seconds["mrapp"] - empty) for name in ("GNU grep", "ripgrep"))
        results.rows.append(Row(f"`grep` for {work}, less an empty job",
                                f"{gnu:.1f}× GNU grep, {ripgrep:.2f}× ripgrep", "1× ripgrep", ripgrep >= 1))


def overhead(results: Results) -> None:
    seconds = race([Program("bare MPI", mpirun("bare-mpi"), repeats=15),
                    Program("empty job", mrapp("wordcount", empty_file()), repeats=15)], None)
    ratio = seconds["empty job"] / seconds["bare MPI"]
    results.rows.append(Row("An empty job", f"{ratio:.2f}× a bare `MPI_Init` and `MPI_Finalize`", "1.5×",
                            ratio <= 1.5))
    for tasks in 2_000, 20_000:
        (DATA / f"tiny-{tasks}").write_text("some words\n" * tasks)
    seconds = race([Program(str(tasks), mrapp("wordcount", DATA / f"tiny-{tasks}", "--split-size", 11))
                    for tasks in (2_000, 20_000)], None)
    if parts()[0].read_text() != "some\t20000\nwords\t20000\n":
        raise SystemExit("the tiny tasks gave a wrong count")
    ratio = seconds["20000"] / seconds["2000"]
    results.rows.append(Row("20,000 tiny tasks against 2,000", f"{ratio:.1f}× the time; "
                            f"{20_000 / seconds['20000']:,.0f} tasks a second", "11×", ratio <= 11))
