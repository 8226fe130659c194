"""The Python benchmarks' jobs. Usage: with_mrapp.py WORK [OPTIONS] INPUT -o OUT"""

import sys
from collections.abc import Iterator
from typing import Any

import mrapp


def words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


def wanted(event: dict[str, Any]) -> Iterator[tuple[str, int]]:
    if event["status"] >= 400 and "bot" not in event["agent"]:
        yield event["user"]["name"], event["bytes"]


work = sys.argv[1]
job = mrapp.Job(work)
if work == "wordcount":
    job.map(words)
    job.reduce(mrapp.sum)
elif work == "wordcount_in_python":
    job.map(words)
    job.combine(lambda earlier, later: earlier + later)
    job.reduce(lambda word, counts: sum(counts))
elif work == "json":
    job.map(wanted, reader=mrapp.JsonLines())
    job.reduce(mrapp.sum)
elif work == "url":
    job.map(lambda page: [(page["url"], page["field_7"])], reader=mrapp.JsonLines())
    job.reduce(mrapp.mean)
elif work == "parquet":
    job.map_batches(lambda batch: (batch["key"], batch["amount"]), reader=mrapp.Parquet(["key", "amount"]))
    job.reduce(mrapp.sum, writer=mrapp.Parquet(["key", "amount"]))
job.main(sys.argv[2:])
