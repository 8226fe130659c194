"""The same jobs in other tools, and their inputs. Usage: with_peers.py FUNCTION ARGUMENT..."""

import json
import multiprocessing
import operator
import os
import re
import sys
from collections.abc import Callable
from typing import Any


def is_wanted(event: dict[str, Any]) -> bool:
    return bool(event["status"] >= 400 and "bot" not in event["agent"])


def user_and_bytes(event: dict[str, Any]) -> tuple[str, int]:
    return event["user"]["name"], event["bytes"]


def as_line(pair: tuple[str, int]) -> str:
    return f"{pair[0]}\t{pair[1]}"


def with_dask(work: str, source: str, out: str) -> None:
    if work == "parquet":
        return with_dask_frame(source, out)
    import dask.bag
    lines = dask.bag.read_text(source, blocksize="32MiB", linedelimiter="\n")
    if work == "json":
        pairs = lines.map(json.loads).filter(is_wanted).map(user_and_bytes)
        totals = pairs.foldby(operator.itemgetter(0), lambda total, pair: total + pair[1], 0, operator.add, 0)
    elif work == "wordcount":
        totals = lines.str.split().flatten().frequencies()
    else:
        totals = lines.str.split().flatten().foldby(lambda word: word, lambda total, _: total + 1, 0,
                                                    operator.add, 0)
    totals.map(as_line).to_textfiles(f"{out}/part-*", last_endline=True, scheduler="processes", num_workers=2)


def with_dask_frame(source: str, out: str) -> None:
    """Its fastest way on one machine: threads, and all the memory that it likes."""
    import dask.dataframe
    totals = dask.dataframe.read_parquet(source, columns=["key", "amount"]).groupby("key").amount.sum()
    totals.reset_index().to_parquet(out, name_function="part-{}.parquet".format, write_index=False,
                                    compute_kwargs={"scheduler": "threads", "num_workers": 2})


def with_pyspark(work: str, source: str, out: str) -> None:
    import pyspark
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = pyspark.SparkConf().setAll([
        ("spark.ui.enabled", "false"), ("spark.ui.showConsoleProgress", "false"),
        ("spark.driver.memory", "4g"),
        ("spark.driver.host", "127.0.0.1"), ("spark.log.level", "ERROR"),
        ("spark.hadoop.validateOutputSpecs", "false")])
    lines = pyspark.SparkContext("local[2]", conf=settings).textFile(source)
    if work == "json":
        pairs = lines.map(json.loads).filter(is_wanted).map(user_and_bytes)
    else:
        pairs = lines.flatMap(lambda line: [(word, 1) for word in line.split()])
    pairs.reduceByKey(operator.add).map(as_line).saveAsTextFile(out)


def with_polars(work: str, source: str, out: str) -> None:
    import polars
    words = polars.scan_lines(source).select(polars.col("line").str.extract_all(r"[^\s\x1c-\x1f]+"))
    counts = words.explode("line", empty_as_null=False).group_by("line").len()
    counts.sink_csv(f"{out}/part-0", separator="\t", include_header=False, quote_style="never")


def with_duckdb(work: str, source: str, out: str) -> None:
    import duckdb
    database = duckdb.connect(config={"threads": 2, "memory_limit": "512MB",
                                      "preserve_insertion_order": False,
                                      "temp_directory": os.environ["TMPDIR"]})
    sums = database.read_parquet(f"{source}/*.parquet").aggregate("key, sum(amount)::bigint as amount")
    sums.write_parquet(f"{out}/part-0.parquet")


def min_hash_of(line: str) -> Any:
    import datasketch
    words = re.findall("[a-z0-9]+", json.loads(line)["text"].lower())
    shingles = {" ".join(words[start:start + 5]).encode() for start in range(len(words) - 4)}
    return datasketch.LeanMinHash(datasketch.MinHash.bulk([shingles or {line.encode()}], num_perm=128)[0])


def with_datasketch(source: str, out: str) -> None:
    """Two processes hash. A page is dropped if the index has an earlier one that is a candidate."""
    import datasketch
    index = datasketch.MinHashLSH(threshold=0.8, num_perm=128)
    with open(source) as file:
        lines = file.readlines()
    with multiprocessing.Pool(2) as pool, open(f"{out}/part-0", "w") as kept:
        for number, hashes in enumerate(pool.imap(min_hash_of, lines, 100)):
            if not index.query(hashes):
                kept.write(lines[number])
            index.insert(number, hashes)


def make_orders(path: str) -> None:
    """2 GB of CSV, with 100 shops and 10 million customers. One note in ten needs quotes."""
    import duckdb
    duckdb.sql("""select i as id, 'shop' || hash(i, 1) % 100 as shop,
                         'C' || hash(i, 2) % 10000000 as customer,
                         ((hash(i, 3) % 100000) / 100)::decimal(9, 2) as price,
                         date '2020-01-01' + (hash(i, 4) % 1500)::int as day,
                         if(i % 10 = 0, 'left at the "side" door, ', 'handed over ')
                           || hash(i, 5) % 999 as note
                  from range(33500000) as numbers(i)""").write_csv(path)


def make_events(path: str) -> None:
    """2 GB of a web server's log."""
    import random
    generator = random.Random(1)
    agents = ["Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", "curl/8.5.0", "examplebot/2.1 (a crawler)"]
    with open(path, "w") as file:
        while file.tell() < 2_000_000_000:
            file.writelines(json.dumps({
                "time": 1_700_000_000 + generator.random() * 1e7,
                "user": {"name": f"user{generator.randrange(100_000)}", "is_new": generator.random() < 0.1},
                "path": f"/items/{generator.getrandbits(40):x}/reviews?page={generator.randrange(50)}",
                "status": generator.choice([200, 200, 200, 304, 404, 500]),
                "bytes": generator.randrange(1 << 20),
                "agent": generator.choice(agents), "tags": generator.sample("abcdefgh", 3)}) + "\n"
                for _ in range(10_000))


def make_sales(path: str) -> None:
    """100 million rows with 10 million keys, in ten files."""
    import numpy
    import pyarrow.parquet
    generator, rows = numpy.random.default_rng(1), 10_000_000
    os.mkdir(path)
    for number in range(10):
        table = pyarrow.table({"key": generator.integers(0, rows, rows),
                               "amount": generator.integers(0, 1000, rows),
                               "price": generator.random(rows)})
        pyarrow.parquet.write_table(table, f"{path}/{number}.parquet")


def print_parquet_digest(out: str) -> None:
    import duckdb
    print(duckdb.read_parquet(f"{out}/part-*").aggregate("count(*), sum(hash(key, amount))").fetchall())


if __name__ == "__main__":
    action: Callable[..., None] = globals()[sys.argv[1]]
    action(*sys.argv[2:])
