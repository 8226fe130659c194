"""Runs the benchmarks on two cores, checks their answers, and prints the tables."""

import argparse
import os
import sys

import compressed
import everyday
import harness
import in_python
import real_work
import regression
import resilience
import scale
import speed
import store
import survey
import tables
from harness import Results
from plot import plot

BENCHMARKS = {each.__name__: each for each in [
    speed.wordcount, speed.tree, speed.scaling, speed.memory, speed.sort, speed.sort_tight,
    speed.sort_large, speed.grep, speed.overhead, resilience.checkpoints, resilience.stragglers,
    resilience.restart, compressed.compressed_input, compressed.compressed_grep, compressed.compressed_output,
    real_work.dedup, real_work.dedup_lines, real_work.index, real_work.kmers, real_work.stream,
    real_work.in_memory, store.store, store.store_put, store.store_small_files, store.store_master,
    scale.many_ranks, scale.many_maps, scale.master_load, scale.slow_disk, scale.simulation,
    tables.table, tables.table_load, tables.table_large, in_python.python_wordcount,
    in_python.python_reducer, in_python.python_json, in_python.python_parquet, in_python.python_overhead,
    everyday.group, everyday.sort_by, everyday.near, survey.survey, regression.against]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="any of " + ", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    for name in set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {name}")
    os.sched_setaffinity(0, harness.CORES)
    harness.clear()
    results = Results()
    for name in names:
        print(name, file=sys.stderr)
        BENCHMARKS[name](results)
    harness.clear()

    print("| Work | Measured | Target |\n|---|---|---|")
    for row in results.rows:
        print(f"| {row.work} | {row.measured} | {row.target}{'' if row.met else ', **missed**'} |")
    if results.races:
        plot(results.races, harness.DATA / "performance.svg")
        print(f"\nThe seconds are plotted in {harness.DATA / 'performance.svg'}")


if __name__ == "__main__":
    main()
