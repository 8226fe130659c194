"""Many ranks, many maps and slow disks, with real processes; and far more ranks, simulated."""

import json
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import (BUILD, DATA, OUT, REPEATS, SCRATCH, Command, Program, Results, Row, digest, execute,
                     mpirun, mrapp, parts, race, shell, time_once)
from resilience import report
from speed import RECORDS, empty_file, generated, warm_corpus

LOG = SCRATCH / "messages"


def on_nodes(ranks_per_node: int, reads: str = "0", writes: str = "0") -> Command:
    """Each node has a scratch of its own. Its rates are shell arithmetic on the node's number, n."""
    return shell(f'n=$((OMPI_COMM_WORLD_RANK / {ranks_per_node})); export SLURMD_NODENAME=n$n '
                 f'TMPDIR="$TMPDIR/n$n" GAUGE_READ_RATE=$(({reads})) GAUGE_WRITE_RATE=$(({writes})); '
                 'mkdir -p "$TMPDIR"; export GAUGE_LOG="$1" LD_PRELOAD="$2"; shift 2; exec "$@"',
                 LOG, BUILD / "bin/gauges.so")


def simulated(*names: str) -> dict[str, Any]:
    with ThreadPoolExecutor(2) as pool:
        lines = pool.map(lambda name: execute([BUILD / "bin/simulate", name]), names)
    return dict(zip(names, map(json.loads, lines)))


def sorted_records() -> Path:
    directory = DATA / "sorted-records"
    if not (directory / "_SUCCESS").exists():
        execute(mpirun("mrapp", "sort", generated(10_000_000), *RECORDS, "-o", directory, "--quiet"))
    return directory


def many_ranks(results: Results) -> None:
    expected = digest(parts(sorted_records()))
    for kind, directory in ("sorted", sorted_records()), ("random", generated(10_000_000)):
        digest(parts(directory))
        seconds: dict[int, list[float]] = {8: [], 128: []}
        for _ in range(REPEATS):
            for ranks, each in (8, 4), (128, 8):
                time_once(Program("", mrapp("sort", directory, *RECORDS, "-R", 256, "--memory", "64M",
                                            ranks=ranks, wrapper=on_nodes(each))))
                seconds[ranks].append(report()["seconds"]["reduce"])
                if digest() != expected:
                    raise SystemExit(f"{ranks} ranks gave a wrong order")
        print(f"  {kind}: {seconds}", file=sys.stderr)
        ratio = statistics.median(seconds[128]) / statistics.median(seconds[8])
        results.rows.append(Row(f"Reduce phase of a 1 GB sort of {kind} input: 128 ranks on 16 nodes against "
                                "8 on 2", f"{ratio:.1f}× the time", "2×", ratio <= 2))
    # The simulated ranks have a core each. These share two, so some would seem slow and get backups.
    time_once(Program("", mrapp("sort", directory, *RECORDS, "-R", 256, "--memory", "64M", "--no-backups",
                                ranks=128, wrapper=on_nodes(8))))
    counts = [int(word) for word in LOG.read_text().split()]
    messages, size = sum(counts[::2]), sum(counts[1::2])
    model = simulated("128")["128"]
    errors = model["messages"] / messages - 1, model["message_bytes"] / size - 1
    results.rows += [
        Row("The mean data message there, on random input", f"{size / messages / 1024:.0f} KiB", "256 KiB",
            size / messages >= 256 * 1024),
        Row(f"The simulator against those {messages:,} messages", f"{errors[0]:+.1%} in number and "
            f"{errors[1]:+.1%} in bytes", "10%", all(abs(error) <= 0.1 for error in errors))]


def many_maps(results: Results) -> None:
    def usage(path: Path) -> tuple[float, float]:
        """The workers' CPU seconds, and their highest peak RSS in MiB."""
        measure = shell('exec /usr/bin/time -o "$TMPDIR/usage-$OMPI_COMM_WORLD_RANK" -f "%M %U %S" "$@"')
        time_once(Program("", mrapp("wordcount", path, "-R", 1000, "--split-size", "1K", "--memory", "16M",
                                    wrapper=measure)))
        workers = [list(map(float, (SCRATCH / f"usage-{rank}").read_text().split())) for rank in (1, 2)]
        words = sum(int(line.split()[-1]) for part in parts() for line in part.read_bytes().splitlines())
        if words != len(path.read_bytes().split()):
            raise SystemExit("the many maps gave a wrong count")
        return sum(user + system for _, user, system in workers), max(rss for rss, _, _ in workers) / 1024

    with warm_corpus().open("rb") as text:
        head = text.read(100_000 * 1024)
    for maps in 10_000, 100_000:
        (DATA / f"maps-{maps}").write_bytes(head[:maps * 1024])
    (_, bare), (few, _), (many, peak) = map(usage, [empty_file(), DATA / "maps-10000", DATA / "maps-100000"])
    print(f"  CPU {few:.1f} s and {many:.1f} s; RSS {bare:.0f} MiB with no input", file=sys.stderr)
    results.rows.append(Row("100,000 maps against 10,000, with R = 1,000 and `--memory 16M`",
                            f"{many / few:.1f}× the workers' CPU; {peak - bare:.0f} MiB above a job with no "
                            "input", "12×; 16 MiB", many / few <= 12 and peak - bare <= 16))


def master_load(results: Results) -> None:
    shutil.rmtree(OUT)
    load = json.loads(execute([BUILD / "bin/master-load", 500, 40, OUT]))
    print(f"  {load}", file=sys.stderr)
    results.rows.append(Row("The real master with 20,000 stand-in workers and tasks of 5 s",
                            f"{load['cores']:.2f} of a core, {load['megabytes']} MB", "0.5 and 1 GB",
                            load["cores"] < 0.5 and load["megabytes"] < 1000))


def slow_disk(results: Results) -> None:
    """The disks are made slow enough to be what the job waits for."""
    sort = ["sort", generated(10_000_000), *RECORDS, "-R", 256, "--memory", "64M"]
    usual, one_slow = "30000000", "n == 7 ? 3000000 : 30000000"
    seconds = race([Program(name, mrapp(*sort, ranks=ranks, wrapper=on_nodes(2, one_slow, writes)))
                    for name, ranks, writes in [("7 nodes", 14, usual), ("slower", 16, one_slow),
                                                ("slower at reading only", 16, usual)]])
    for name in "slower", "slower at reading only":
        cost = seconds[name] / seconds["7 nodes"] - 1
        results.rows.append(Row(f"An eighth node whose disk is ten times {name}, against seven nodes",
                                f"{cost:+.0%}", "+25%", cost <= 0.25))


def simulation(results: Results) -> None:
    kinds = ["random", "sorted", "skewed", "2G", "5TBs", "lost-in-map", "lost-in-reduce", "slow-disk"]
    runs = simulated("paper", *(f"{ranks}-{kind}" for kind in kinds for ranks in (2000, 20000)))
    for name, run in runs.items():
        print(f"  {run}", file=sys.stderr)
        ranks, _, kind = name.partition("-")
        if kind in kinds[5:]:
            cost = run["seconds"] / runs[f"{ranks}-random"]["seconds"] - 1
            results.rows.append(Row(f"Simulated: {name}", f"{run['seconds']:.0f} s, {cost:+.1%}", "+10%",
                                    cost <= 0.1))
        else:
            share = run["least"] / run["seconds"]
            results.rows.append(Row(f"Simulated: {name}", f"{run['seconds']:.0f} s, {share:.0%} of what the "
                                    "hardware allows", "80%", share >= 0.8))
