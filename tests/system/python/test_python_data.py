"""Readers and writers. MR_PARQUET_CASES may name a directory of more Parquet files to read."""

import csv
import datetime
import gzip
import json
import os
import random
import struct
from pathlib import Path

import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import launch
import mrapp
from scripts import write_job
from store import Store


def read_by_job(inputs, reader, batches=False, function=None, **options):
    job = mrapp.Job("read")
    if batches:
        job.map_batches(function or (lambda batch: batch), reader=reader, size=7)
    else:
        job.map(function or (lambda record: [record]), reader=reader)
    return list(job.run(inputs, local=True, quiet=True, **options))


def write_by_job(records, writer=None, out="out", **options):
    job = mrapp.Job("write")
    job.map(lambda record: [record], reader=mrapp.Items(records), writer=writer)
    return job.run(output=out, local=True, quiet=True, overwrite=True, **options)


def test_text_that_is_not_utf8_comes_out_as_it_went_in():
    words = [b"caf\xe9", b"\xff\xfe", "é".encode(), b"\xed\xa0\xbd", b"\xc3"]
    Path("in").write_bytes(b"\n".join([b"plain", *words]) + b"\n")
    job = mrapp.Job("test")
    job.map(lambda line: ((line, 1), [line]))
    job.reduce(lambda key, values: iter([(key[0], next(values)[0])]))
    job.run("in", "out", local=True)
    assert launch.joined("out") == b"".join(word + b"\t" + word + b"\n"
                                            for word in sorted([b"plain", *words]))


@pytest.mark.parametrize("batches", [False, True])
def test_the_readers_of_text(batches):
    lines = [f"key{number}\tvalue\t{number}" for number in range(20_000)]
    Path("lines").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    Path("small.gz").write_bytes(gzip.compress(b"\xe9\0b\nc\0"))
    Path("reads.fq").write_text("@one\nACGT\n+\nIIII\n@two\nGG\n+\n#I\n")
    Path("genome.fa").write_text(">one\nAC\nGT\n")
    for inputs, reader, options, expected in [
            ("lines", None, {"split_size": "70K"}, lines),
            ("lines", mrapp.KeyValueLines(), {"split_size": "70K"},
             [tuple(line.split("\t", 1)) for line in lines]),
            ("small.gz", mrapp.Text("latin-1"), {"delimiter": "\\0"}, ["é", "b\nc"]),
            ("small.gz", mrapp.Text(None), {"record_size": 3}, [b"\xe9\0b", b"\nc\0"]),
            ("small.gz", mrapp.WholeFiles(None), {}, [b"\xe9\0b\nc\0"]),
            (["reads.fq", "genome.fa"], mrapp.FileNames(), {}, ["reads.fq", "genome.fa"]),
            ("reads.fq", mrapp.Fastq(), {}, [("one", "ACGT", "IIII"), ("two", "GG", "#I")]),
            ("genome.fa", mrapp.Fasta(), {}, [mrapp.Sequence("one", "ACGT", "")]),
            ("genome.fa", mrapp.Bases(1), {}, ["ACG", "GT"])]:
        assert read_by_job(inputs, reader, batches, **options) == expected
        assert options.keys() - {"split_size"} or list(mrapp.read(inputs, reader)) == expected


def a_document(generator, depth=0):
    kinds = [None, True, generator.randrange(-2 ** 70, 2 ** 70) >> generator.randrange(70),
             generator.random() * 1e9,
             "".join(generator.choices("ab\0\n\"é\U0001f600", k=3)),
             generator.choice(["x"] * 30 + ["\ud83d", 1e999])]
    if depth == 0 or (depth < 4 and generator.random() < 0.3):
        members = [a_document(generator, depth + 1) for _ in range(generator.randrange(5))]
        is_list = depth > 0 and generator.random() < 0.5
        return members if is_list else {f"{generator.randrange(3000)}": member for member in members}
    return generator.choice(kinds)


def test_json_lines_are_what_the_json_module_gives():
    generator = random.Random(1)
    documents = [a_document(generator) for _ in range(3000)]
    Path("in").write_text("".join(json.dumps(each) + "\n\n" for each in documents))
    assert repr(read_by_job("in", mrapp.JsonLines(), split_size="20K")) == repr(documents)
    assert read_by_job("in", mrapp.JsonLines(), batches=True) == documents
    fields = [str(number) for number in range(1500)]
    assert read_by_job("in", mrapp.JsonLines(fields)) == [
        {name: member for name, member in each.items() if int(name) < 1500} for each in documents]
    result = write_by_job(documents, mrapp.JsonLines(), compress="gzip")
    assert list(result) == [json.loads(line) for part in result.parts
                            for line in gzip.open(part)] == documents


@pytest.mark.parametrize("seed", range(6))
def test_random_csv_at_every_split_size_is_what_the_csv_module_reads(seed):
    generator = random.Random(seed)
    separator = generator.choice(",;\t")
    pieces = ['"', '"', ",", separator, "\n", "\r\n", "\r", "a", "é", " "]
    with open("in", "w", newline="", encoding=generator.choice(["utf-8", "utf-8-sig"])) as file:
        writer = csv.writer(file, delimiter=separator,
                            quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        writer.writerow(["x", "id", "y"])
        for number in range(5):
            x, y = ("".join(generator.choices(pieces, k=generator.randrange(5))) for _ in range(2))
            writer.writerow([x, number, y])
        file.write(separator.join(['5" pipe', "9", '"a" b']))
    with open("in", newline="", encoding="utf-8-sig") as file:
        expected = list(csv.DictReader(file, delimiter=separator))
    job = mrapp.Job("test")
    job.map(lambda row: (0, row), reader=mrapp.Csv())
    job.reduce(lambda _, rows: rows)
    for split in range(1, os.path.getsize("in") + 1):
        assert list(job.run("in", local=True, quiet=True, split_size=split)) == expected, split


def test_csv_output_is_one_table_for_duckdb_and_pandas():
    rows = [{"name": 'a "b",\nc', "n": 1}, {"name": "d", "n": None}, {"name": "e", "n": 3}]
    for records, writer in (rows, mrapp.Csv()), ([tuple(row.values()) for row in rows],
                                                 mrapp.Csv(["name", "n"])):
        result = write_by_job(records, writer, split_size=1)
        assert list(result) == [{"name": row["name"], "n": str(row["n"] or "")} for row in rows]
        assert duckdb.sql("from 'out/part-*.csv'").pl().to_dicts() == rows
    launch.mrapp("group", "out", "--by", "name", "--sum", "n", "-R", 4, "-o", "sums")
    sums = {row["name"]: row["n"] for row in rows}
    assert dict(duckdb.sql("select name, sum_n::int from read_csv('sums/part-*')").fetchall()) == sums
    assert sorted(pd.concat(map(pd.read_csv, Path("sums").glob("part-*")))["name"]) == sorted(sums)
    with pytest.raises(mrapp.Failed, match="the first had not"):
        write_by_job([{"a": 1}, {"b": 2}], mrapp.Csv(), split_size=2)


def test_fields_as_text():
    moment = datetime.datetime(1969, 1, 2, 3, 4, 5, 6, datetime.timezone.utc)
    write_by_job([(("a", 1), (None, True)), ("b", [1, (2, "é")]), {"c": {3, 2}},
                  (np.arange(2), np.float32(0.5)),
                  (moment, moment.date(), Path("p"), 10 ** 30), b"\xff"])
    assert launch.joined("out") == (f'a\t1\t\tTrue\nb\t[1,[2,"é"]]\n{{"c":[2,3]}}\n[0,1]\t0.5\n'
                                    f"{moment}\t1969-01-02\tp\t{10 ** 30}\n").encode() + b"\xff\n"
    with pytest.raises(mrapp.Failed, match="no form as text"):
        write_by_job([(1, iter([]))])


def test_floats_are_written_as_python_would():
    generator = random.Random(1)
    numbers = [1e16, 1e15, 1e-4, 1e-5, -0.0, 100.0, 1e999,
               *struct.unpack("2000d", generator.randbytes(16000))]
    assert list(write_by_job(numbers, split_size=5000).lines()) == list(map(repr, numbers))


@pytest.mark.parametrize("records", [
    [("12", 12), ("", 1.5), ("True", None)], ["a\tb\r", "\ufeff"],
    [(("a", 1), (b"\xff", [2])), (("b", 2), (b"", {}))],
    [("a", None), (None, True)], [((1,), "a\tb")], []])
def test_a_result_of_text_is_read_back_with_its_types(records):
    assert repr(list(write_by_job(records, split_size=1))) == repr(records)


@pytest.mark.parametrize("records", [[("a\tb", 1)], ["a\nb"], [(1, 2), (1, 2, 3)]])
def test_one_that_cannot_be_is_not_guessed_at(records):
    with pytest.raises(mrapp.Failed, match="RecordFile"):
        list(write_by_job(records))
    assert list(write_by_job(records, mrapp.RecordFile())) == records


def test_record_files_pass_between_the_languages():
    write_by_job([("a", [1, 2.5]), (b"b", {"c": None})], mrapp.RecordFile())
    assert launch.mrapp("cat", "out").stdout == "a\t1,2.5\nb\t(c,)\n"
    released = launch.SOURCE / "tests/fixtures/records-1.rec"
    keys = [line.split("\t")[0] for line in launch.mrapp("cat", released).stdout.splitlines()]
    assert keys and [str(key) for key, _ in mrapp.read(released, mrapp.RecordFile())] == keys


def test_a_reader_and_a_writer_of_ones_own():
    class Halves(mrapp.Reader):
        def splits(self, path):
            return [("0", 100), ("3", 100)]

        def read(self, path, split):
            with mrapp.open(path) as file:
                file.seek(int(split))
                return list(file.read(3))

    class Sums(mrapp.Writer):
        extension = ".sum"

        def open(self, path):
            self.path, self.total = path, 0
            return self

        def write(self, records):
            self.total += sum(records)

        def close(self):
            Path(self.path).write_text(str(self.total))

    Path("in").write_bytes(bytes([1, 2, 3, 10, 20, 30]))
    job = mrapp.Job("test")
    job.map(lambda number: number, reader=Halves(), writer=Sums())
    job.run("in", "out", local=True, split_size=100)
    assert launch.outputs("out") == {"part-00000.sum": b"6", "part-00001.sum": b"60"}


def parquet_cases():
    directory = os.environ.get("MR_PARQUET_CASES")
    return [None, *(sorted(Path(directory).glob("*.parquet")) if directory else [])]


@pytest.mark.parametrize("case", parquet_cases(), ids=lambda case: case.stem if case else "own")
def test_parquet_gives_the_rows_of_pyarrow(case):
    if case is None:
        rows = [{"n": n, "text": f"é{n}" if n % 3 else None, "list": [n] * (n % 3),
                 "nested": {"day": datetime.date.min}}
                for n in range(1000)]
        pq.write_table(pa.Table.from_pylist(rows), case := "in.parquet", row_group_size=90)
    expected = repr(pq.read_table(case).to_pylist())
    assert repr(list(mrapp.read(case, mrapp.Parquet()))) == expected
    assert repr(read_by_job(case, mrapp.Parquet(), split_size=1)) == expected
    assert repr(read_by_job(case, mrapp.Parquet(), batches=True)) == expected
    job = mrapp.Job("copy")
    job.map_batches(lambda batch: batch, reader=mrapp.Parquet(), writer=mrapp.Parquet())
    assert repr(list(job.run(case, "copy", local=True))) == expected


def test_each_row_group_can_be_a_task_and_only_the_named_columns_are_read():
    pq.write_table(pa.table({"a": range(40), "b": range(40), "c": range(40)}), "in.parquet",
                   row_group_size=10)
    seen = read_by_job("in.parquet", mrapp.Parquet(["c", "a"]), split_size=1,
                       function=lambda row: (mrapp.task().index, list(row)))
    assert seen == [(number // 10, ["c", "a"]) for number in range(40)]
    with pytest.raises(mrapp.Refused, match="in.parquet.*no column 'd', only 'a', 'b', 'c'"):
        read_by_job("in.parquet", mrapp.Parquet(["d"]))
    Path("text").write_text("this is no Parquet file")
    with pytest.raises(mrapp.Refused, match="cannot read 'text'"):
        read_by_job("text", mrapp.Parquet())


def test_partitioned_directories_have_one_type_for_each_column():
    rows = [{"n": 0, "year": 2020, "code": "007"}, {"n": 1, "year": 2021, "code": "12"},
            {"n": 2, "year": None, "code": "a/b c"}]
    pq.write_to_dataset(pa.Table.from_pylist(rows), "in", partition_cols=["year", "code"])
    Path("in/_metadata").write_text("not a part")
    assert read_by_job("in", mrapp.Parquet()) == list(mrapp.read("in", mrapp.Parquet())) == rows
    assert read_by_job("in", mrapp.Parquet(["code"]), batches=True) == [{"code": row["code"]} for row in rows]


def as_one_table(out):
    rows = pq.read_table(out).to_pylist()
    assert pl.read_parquet(f"{out}/*.parquet").to_dicts() == rows
    assert duckdb.sql(f"from '{out}/*.parquet'").pl().to_dicts() == rows
    return rows


def test_parts_whose_types_were_inferred_differently_are_one_table():
    rows = [{"a": 1, "b": None}, {"a": 1.5, "b": "x"}, {"b": "y", "c": [1]}]
    write_by_job(rows, mrapp.Parquet(), split_size=1)
    assert as_one_table("out") == [{"a": None, "b": None, "c": None} | row for row in rows]
    with pytest.raises(mrapp.Failed, match="no one table"):
        write_by_job([{"a": 1}, {"a": "x"}], mrapp.Parquet(), split_size=1)


def test_a_type_that_widens_after_a_row_group_was_written():
    job = mrapp.Job("test")
    job.map_batches(lambda batch: [pa.table({"a": pa.nulls(1 << 20)}), pa.table({"a": [0.5]})],
                    reader=mrapp.Items([0]), writer=mrapp.Parquet())
    [part] = job.run(output="out", local=True).parts
    assert pq.ParquetFile(part).num_row_groups > 1
    assert duckdb.sql(f"select count(*), sum(a) from '{part}'").fetchall() == [((1 << 20) + 1, 0.5)]


def test_the_names_and_types_of_a_writers_columns():
    for records, writer, expected in [
            ([("a", 1)], mrapp.Parquet(), {"key": "a", "value": 1}),
            ([(("a", 2), {"n": 1})], mrapp.Parquet(), {"key_0": "a", "key_1": 2, "n": 1}),
            ([(("a", 2), 1)], mrapp.Parquet(["x", "y", "z"]), {"x": "a", "y": 2, "z": 1}),
            ([("a", 2 ** 64 - 1)], mrapp.Parquet(schema={"x": pa.string(), "y": pa.uint64()}),
             {"x": "a", "y": 2 ** 64 - 1})]:
        write_by_job(records, writer)
        assert as_one_table("out") == [expected]
    for record in {"n": 1.5}, {"n": 300}, {"n": 1, "other": 2}, (1, 2):
        with pytest.raises(mrapp.Failed, match="column"):
            write_by_job([record], mrapp.Parquet(schema={"n": pa.int8()}))


def test_empty_parts_do_not_spoil_the_table():
    job = mrapp.Job("test")
    job.map(lambda number: (number, 1), reader=mrapp.Items([7]))
    job.reduce(mrapp.sum, writer=mrapp.Parquet())
    job.run(output="out", local=True, reducers=5)
    assert as_one_table("out") == [{"key": 7, "value": 1}]


def test_parquet_in_the_chunk_store(tmp_path):
    pq.write_table(pa.table({"n": range(30_000)}), "in.parquet", row_group_size=10_000)
    store = Store(tmp_path, nodes="aab")
    store.put(Path("in.parquet").read_bytes(), "/in")
    write_job("""
        job.map_batches(lambda batch: ("all", batch["n"]), reader=mrapp.Parquet())
        job.reduce(mrapp.sum, writer=mrapp.Parquet())""")
    store.run(launch.PYTHON, "job.py", "store:/in", "-o", "store:/out")
    data = store.get("/out")["part-00000.parquet"]
    assert pq.read_table(pa.BufferReader(data)).to_pylist() == [{"key": "all", "value": sum(range(30_000))}]


def test_hdf5_blocks_are_numpy_arrays():
    grid = np.arange(900_000, dtype="f4").reshape(-1, 3)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("group/position", data=grid, chunks=(10_000, 3))
        file.create_dataset("level", data=np.arange(300_000, dtype="i4")).attrs["_FillValue"] = np.int32(7)
    blocks = read_by_job("in.h5", mrapp.Datasets(["/group/position", "level"]), split_size="1M",
                         function=lambda block: (block.origin()[0], dict(block)))
    assert len(blocks) > 2 and all(first == arrays["level"][0] for first, arrays in blocks)
    assert np.array_equal(np.concatenate([arrays["group/position"] for _, arrays in blocks]), grid)
    assert np.isnan(blocks[0][1]["level"][7]) and blocks[1][1]["level"].dtype == np.int64
    with pytest.raises(mrapp.Failed, match="fit"):
        read_by_job("in.h5:/level", mrapp.Datasets(),
                    function=lambda block: [block.read(dtype="i1", decode=False)])
    kept = list(mrapp.read("in.h5:/level", mrapp.Datasets()))
    with pytest.raises(RuntimeError, match="one call"):
        kept[0]["level"]


def test_hdf5_output():
    writer = mrapp.DatasetWriter({"cell": "u1", "mean/position": ("f4", 2)})
    write_by_job([(1, (0.5, 1)), (255, np.array([2, 3]))], writer, split_size=1)
    with h5py.File("out/_all.h5") as file:
        assert (file["cell"][:].tolist(), file["mean/position"][:].tolist()) == ([1, 255], [[0.5, 1], [2, 3]])
    for record, words in ((256, (0, 0)), "does not fit"), ((1.5, (0, 0)), "only integers"), ((1, 0), "shape"):
        with pytest.raises(mrapp.Failed, match=words):
            write_by_job([record], writer)


def test_tables_by_key_and_as_a_jobs_input_and_output():
    with mrapp.database("db") as db:
        pages = db.create("pages", ["text", mrapp.Family("seen", versions=2)])
        db.create("words", "count")
        for time, text in enumerate(["old", "a b a"]):
            pages.put("one", "text:", text, time)
        with pages.writer() as writer:
            for number in range(3000):
                writer.put(f"page\udcff{number:04}", "text:", b"b", 5)
            writer.delete("page\udcff0001")
        assert pages.increment("one", "seen:times", 2) == 2
        assert not pages.check_and_mutate("text:", "old", mrapp.Mutation("one").delete_row())
        assert pages.get("one", "text") == {"text:": b"a b a"} and not pages.get("none")
        assert [cell.time for cell in pages.get("one", "text:", versions=None).cells] == [1, 0]
        assert [cell.row[-1] for cell in pages.scan(prefix="page", limit=2)] == ["0", "2"]
        assert len(list(pages.scan(start=b"page\xff1000"))) == 2000
        with pytest.raises(mrapp.Refused, match="family"):
            pages.put("one", "other:", "x")

    def words(row):
        if row.key == "one":
            mrapp.Database.current().table("pages").put(row.key, "seen:by", "the job", 9)
        return [(word, 1) for word in row["text:"].split()]

    job = mrapp.Job("test")
    job.map(words, reader=mrapp.TableRows("text"))
    job.reduce(lambda word, ones: (word, "count:", str(sum(ones)), 1))
    assert list(job.run("table:pages", "table:words", db="db", workers=2)) == [
        ("a", "count:", b"2", 1), ("b", "count:", b"3000", 1)]
    assert json.loads(launch.mrapp("table", "scan", "pages", "--db", "db", "--qualifier", "by").stdout) == {
        "row": "one", "column": "seen:by", "time": 9, "value": "the job"}
    assert read_by_job("table:pages", mrapp.TableCells("seen:by"), batches=True, db="db") == [
        mrapp.Cell("one", "seen:by", b"the job", 9)]
