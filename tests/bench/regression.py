"""This build against another, which MR_BENCH_AGAINST names, on the same jobs in one run."""

import os
from pathlib import Path

import corpus
from harness import BUILD, DATA, REPEATS, Program, Results, Row, mrapp, race
from speed import RECORDS, empty_file, generated, warm_corpus


def against(results: Results) -> None:
    if "MR_BENCH_AGAINST" not in os.environ:
        return
    other = Path(os.environ["MR_BENCH_AGAINST"]).resolve()
    text, records = warm_corpus(), generated(10_000_000)
    (DATA / "tiny-tasks").write_text("some words\n" * 20_000)
    jobs: dict[str, list[object]] = {
        "An empty job": ["wordcount", empty_file()],
        "Word count": ["wordcount", text],
        "Word count of many files": ["wordcount", corpus.tree(DATA)],
        "Grep": ["grep", "[A-Z]+_SUSPEND[A-Z_]*", text],
        "Sort 1 GB": ["sort", records, *RECORDS],
        "Sort 1 GB at `--memory 128M`": ["sort", records, *RECORDS, "--memory", "128M"],
        "20,000 tiny tasks": ["wordcount", DATA / "tiny-tasks", "--split-size", 11]}
    for work, job in jobs.items():
        ours = mrapp(*job)
        theirs = [other / "bin/mrapp" if word == BUILD / "bin/mrapp" else word for word in ours]
        repeats = max(REPEATS, 5)
        seconds = race([Program("other", theirs, repeats=repeats), Program("this", ours, repeats=repeats)])
        ratio = seconds["this"] / seconds["other"]
        results.rows.append(Row(work, f"{ratio:.2f}× the other build's time", "1.03×", ratio <= 1.03))
