"""group and sort --by beside DuckDB, and dedup --near beside datasketch."""

import json
import random
import sys
from pathlib import Path

from harness import (DATA, OUT, Program, Results, Row, digest, duckdb, execute, mrapp, parts, race, shell,
                     sql_text, time_once, usage_of_ranks)
from in_python import JOBS, PYTHON, made
from speed import warm_corpus


def rows_in_any_order() -> str:
    return execute(shell('cat "$@" | grep -v "^[a-z_]*,[a-z]" | sort -S 2G | sha1sum', *parts()))


def duckdb_csv(query: str) -> Program:
    """It is told the prices' type, so that its sums are exact too."""
    orders = f"read_csv({sql_text(made('orders.csv', 'make_orders'))}, types = {{'price': 'decimal(9, 2)'}})"
    return Program("DuckDB", duckdb(query.format(orders), layout="header true"))


def group(results: Results) -> None:
    for column, groups in ("shop", "100"), ("customer", "10 million"):
        query = f"select {column}, count(*) as count, sum(price) from {{}} group by {column}"
        ours = mrapp("group", DATA / "orders.csv", "--by", column, "--count", "--sum", "price")
        seconds = race([duckdb_csv(query), Program("mrapp", ours)], rows_in_any_order)
        ratio = seconds["DuckDB"] / seconds["mrapp"]
        results.rows.append(Row(f"`group` of a 2 GB CSV, {groups} groups", f"{ratio:.1f}× DuckDB", "2×",
                                ratio >= 2))


def sort_by(results: Results) -> None:
    seconds = race([duckdb_csv("from {} order by price desc, id"),
                    Program("mrapp", mrapp("sort", DATA / "orders.csv", "--by", "price:n:r,id:n"))],
                   lambda: execute(shell('cat "$@" | grep -v "^id," | sha1sum', *parts())))
    ratio = seconds["DuckDB"] / seconds["mrapp"]
    results.rows.append(Row("`sort --by` of that file", f"{ratio:.1f}× DuckDB", "2×", ratio >= 2))


def pages(name: str, size: float) -> Path:
    """The corpus in pieces of 4 KB. Once it is used up, the pieces come again, cut 20 bytes later."""
    path = DATA / name
    if not path.exists():
        text = warm_corpus().read_bytes()
        starts = [start + shift for shift in (0, 20) for start in range(0, len(text) - 5000, 4000)]
        starts = random.Random(1).sample(starts[:int(2e9 / 4500)], int(size / 4500))
        with (DATA / "pages.partial").open("w") as out:
            out.writelines(json.dumps({"text": text[start:start + 4000].decode()}) + "\n" for start in starts)
        (DATA / "pages.partial").rename(path)
    digest([path])
    return path


def kept_lines() -> set[int]:
    return {hash(line) for part in parts() for line in part.open("rb")}


def near(results: Results) -> None:
    whole, tenth = pages("pages.jsonl", 2e9), pages("pages-tenth.jsonl", 2e8)
    theirs = time_once(Program("", [PYTHON, JOBS / "with_peers.py", "with_datasketch", tenth, OUT]))
    expected = kept_lines()
    options = ["dedup", "--near", "--memory", "256M"]
    small = race([Program("a tenth", mrapp(*options, tenth))])["a tenth"]
    found = kept_lines()
    agreeing = 1 - len(found ^ expected) / sum(1 for _ in tenth.open("rb"))
    print(f"  datasketch: {theirs:.1f}; it keeps {len(expected)}, and mrapp {len(found)}", file=sys.stderr)
    if agreeing < 0.97:  # it checks no candidate, and both estimate
        raise SystemExit(f"the answers agree on only {agreeing:.1%} of the pages")
    large = race([Program("all", mrapp(*options, whole))], None)["all"]
    peak = usage_of_ranks(*options, whole)[1]
    ratio = 10 * theirs / large
    results.rows += [
        Row(f"`dedup --near` of {whole.stat().st_size / 1e9:.1f} GB",
            f"{ratio:.0f}× datasketch, with which it agrees on {agreeing:.1%} of the pages", "30×",
            ratio >= 30),
        Row("The same: peak memory of a rank, at `--memory 256M`", f"{peak:.0f} MiB", "256 MiB", peak <= 256),
        Row("The same, against a tenth of the pages", f"{large / small:.1f}× the time", "12×",
            large <= 12 * small)]
