"""CSV in sort, dedup, shuffle and stream, against Python's csv module."""

import csv
import gzip
import io
import json
import random
import tarfile
from decimal import Decimal
from pathlib import Path

import pytest

from launch import joined, mrapp, outputs, report

CLEAN = "name,size,note\nb,10,\"two\nlines\"\na,9.5,\"x, y\"\nc,,plain\n"
SORTED = [["name", "size", "note"], ["a", "9.5", "x, y"], ["b", "10", "two\nlines"], ["c", "", "plain"]]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def rows_of(out, **dialect):
    """Every part starts with the header, which is given once."""
    parts = [list(csv.reader(io.StringIO(data.decode(), newline=""), **dialect))
             for data in outputs(out).values()]
    assert all(part[0] == parts[0][0] for part in parts)
    return [parts[0][0], *(row for part in parts for row in part[1:])]


def job(name, *arguments, **options):
    return mrapp(name, *arguments, "-o", "out", "--overwrite", **options)


def write(name, text):
    Path(name).write_bytes(text.encode())


def untidy_rows(generator, count):
    def cell():
        return "".join(generator.choices(['"', '"', ",", "\n", "\r\n", "\r", "a", "b", " "],
                                         k=generator.randrange(6)))
    return [["id", "x", "y"], *([f"r{number}", cell(), cell()] for number in range(count))]


@pytest.mark.parametrize("ranks", [0, 4])
def test_no_job_tears_a_row(ranks):
    header, *rows = untidy_rows(random.Random(1), 4000)
    write("in.csv", as_csv([header, *rows, *rows[:500]]))
    options = ["in.csv", "--split-size", 3001, "-R", 3]
    job("sort", *options, "--by", "y,id", ranks=ranks)
    by_y = sorted(rows + rows[:500],
                  key=lambda row: (not row[2].strip(" "), row[2].strip(" ") and row[2], row[0]))
    assert rows_of("out") == [header, *by_y]
    job("dedup", *options, ranks=ranks)
    assert rows_of("out") == [header, *rows] and list(outputs("out"))[2:] == ["part-00002.csv"]
    job("shuffle", *options, ranks=ranks)
    assert sorted(rows_of("out")[1:]) == sorted(rows + rows[:500])
    job("sort", *options, ranks=ranks)
    assert sorted(rows_of("out")[1:]) == sorted(rows + rows[:500])


def test_a_streaming_script_gets_whole_rows():
    rows = [[f"r{number}", "a\nb,\"c\"\n" * (number % 4)] for number in range(300)]
    write("in.csv", as_csv(rows, lineterminator="\n"))
    Path("map.py").write_text("import csv, json, sys\n"
                              "for row in csv.reader(sys.stdin): print(json.dumps(row))\n")
    job("stream", "in.csv", "--mapper", "/usr/bin/python3 map.py", "--file", "map.py", "--reducer", "NONE",
        "--split-size", 1000)
    assert [json.loads(line) for line in joined("out").splitlines()] == rows
    assert report("out")["map_tasks"]["total"] > 4


SAVED = {
    "bom and crlf": "\ufeff" + CLEAN.replace(',plain\n',
                                             ',plain').replace('"\n', '"\r\n').replace("note\n", "note\r\n"),
    "only cr": CLEAN.replace('"\n', '"\r').replace("note\n", "note\r").replace("plain\n", "plain\r"),
    "empty rows": "\n,,\n" + CLEAN.replace("c,", "\n , ,\nc,") + "\n\n",
    "a title": "Sizes, in 2024\n\n" + CLEAN, "a padded title": "Sizes,,\n,,\n" + CLEAN,
    "a named separator": "sep=,\r\n" + CLEAN,
    "all in quotes": as_csv(csv.reader(io.StringIO(CLEAN)), quoting=1),
    "spaces in the header": CLEAN.replace("name,size,note", "name, size ,note"),
    "capitals": "Title\n" + CLEAN.replace("size", "SIZE"),
    "joined files": CLEAN.replace("c,,", "\ufeffname,size,note\nc,,")}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("split", [1000, 7])
def test_a_file_as_people_save_it(how, split):
    write("in.csv", SAVED[how])
    job("sort", "in.csv", "--by", "size:n", "--split-size", split)
    header, *rows = rows_of("out")
    assert [[name.strip().lower() for name in header], *rows] == SORTED


@pytest.mark.parametrize("name, separator",
                         [("in.csv", ";"), ("in.csv", "\t"), ("in.TSV", "\t"), ("in.csv", "|")])
def test_the_separator_is_found_and_kept(name, separator):
    Path(name + ".gz").write_bytes(gzip.compress(as_csv(SORTED[:1] + SORTED[:0:-1],
                                                        delimiter=separator).encode()))
    job("sort", name + ".gz")
    assert rows_of("out", delimiter=separator) == SORTED


def test_later_files_take_the_form_of_the_first():
    write("0.csv", "")
    write("1.csv", CLEAN)
    write("2.csv", 'note;name;size\r\nx, y;a;9.5\r\n5" pipe;d;"1"\r\n')
    job("dedup", "0.csv", "1.csv", "2.csv")
    assert rows_of("out") == [SORTED[0], SORTED[2], SORTED[1], SORTED[3], ["d", "1", '5" pipe']]
    write("3.csv", "name,size\ne,1\n")
    assert "differ in their columns" in job("sort", "1.csv", "3.csv", status=1).stderr


@pytest.mark.parametrize("text, words, remedy, rows", [
    ("a,b\nx,1\ny\nz,2\n", "offset 8 of 'in.csv': the row has 1 cell", "--short-rows", 3),
    ('a,b\nx,1\n"y,2\nz,3\n', "none closes it", "--no-quotes", 3),
    ('a,b\n"x,1\nz,"3"\nu,4\nv,5\nw,6\n', "none closes it", "--no-quotes", 5),
    ("1,2\n3,4\n", "may be data", "--no-header", 2), ("x,2020\ny,4\n", "may be data", "--header-row=1", 1),
    ("a;b,c\nx;1,5\n", "either ',' or ';'", "--separator=;", 1),
    ("a,b\nx,1\ny,2,3\nz,4\n", "the row has 3 cells", "--skip-bad-records=1", 2)])
def test_what_is_ambiguous_is_named_with_its_option(text, words, remedy, rows):
    write("in.csv", text)
    done = job("sort", "in.csv", status=None)
    assert done.returncode in (1, 2) and words in done.stderr
    assert remedy.split("=")[0] in done.stderr or "skip" in remedy
    job("sort", "in.csv", remedy)
    assert report("out")["counters"]["mr.output_records"] == rows


def test_names_choose_the_format_and_gnus_keys_have_no_header():
    write("a.csv", 'z,2\n\n"m\nm",3\r\na,1\n')
    write("notes", "x\n")
    assert "--include" in job("sort", "a.csv", "notes", status=2).stderr
    job("sort", "a.csv", "-t,", "-k2n")
    assert outputs("out") == {"part-00000": b'\na,1\nz,2\n"m\nm",3\r\n'}
    job("sort", "a.csv", "notes", "--format", "lines")
    assert joined("out") == b'\n"m\na,1\nm",3\r\nx\nz,2\n'


def test_a_guess_about_quotes_is_checked():
    """The long cell has no quote in it, and its lines look like the file's rows, or else do not."""
    for line, status in ("prose\n", 0), ("r,s\n", 1):
        write("in.csv", as_csv([["a", "b"], ["x", "y"], ["w", line * 600_000], ["z", "y"]]))
        done = job("group", "in.csv", "--by", "a", "--split-size", "1M", status=status)
        if status == 0:
            assert rows_of("out") == [["a", "count"], ["w", "1"], ["x", "1"], ["z", "1"]]
    assert "cannot be split here" in done.stderr


def a_number(generator):
    return generator.choice([str(generator.randint(-300, 300)), f"{generator.uniform(-9, 9):.2f}", "-0",
                             "+.50", "007",
                             f"{generator.uniform(-9, 9):.3g}e{generator.randint(-400, 400)}", "9" * 50,
                             " 1. ", ""])


@pytest.mark.parametrize("flags", ["n", "n:r"])
def test_numbers_sort_exactly_with_empty_cells_last(flags):
    generator = random.Random(1)
    rows = [[a_number(generator), f"r{number}"] for number in range(3000)]
    write("in.csv", as_csv([["a:b", "id"], *rows]))
    job("sort", "in.csv", "--by", f"a:b:{flags}", "-R", 3, "--split-size", 5000)
    expected = sorted((row for row in rows if row[0]), key=lambda row: Decimal(row[0]), reverse="r" in flags)
    assert rows_of("out")[1:] == expected + [row for row in rows if not row[0]]
    write("in.csv", "a\n1\nn/a\n")
    assert "offset 4 of 'in.csv': 'n/a' in the column 'a' is no number" in job(
        "sort", "in.csv", "--by", "a:n", status=1).stderr


def test_json_lines_sort_by_their_own_types():
    documents = [{"n": 10}, {"n": "a"}, {"n": 9.5}, {}, {"n": -1, "m": {"x": 1}}, {"n": None},
                 {"n": 9.5, "m": {"x": 2}}]
    write("in", "".join(json.dumps(each) + "\n" for each in documents))
    job("sort", "in", "--by", "n", "--by", "/m/x:r")
    assert [json.loads(line) for line in joined("out").splitlines()] == [documents[i]
                                                                         for i in (4, 6, 2, 0, 1, 3, 5)]
    assert "has the field 'size'" in job("sort", "in", "--by", "size", status=2).stderr


@pytest.mark.parametrize("text, options, words", [
    ("a,7\nb,9\nd,2\ne,8\n", ["--by", "2:n"], "--no-header"), ("a,2\nb,9\n", ["--by", "2"], "--no-header"),
    ("a,b\nc,d\ne,f\n", ["--by", "c"], "no column 'c'"), ("name,,\nbob,x,y\nal,p,q\n", [], "may be a title"),
    ("name\nAnn\nSmith, John\nDoe, Jane\nAbe, Al\n", [], "--header-row 3 or --header-row 1")])
def test_no_row_is_taken_for_a_title_without_reason(text, options, words):
    write("in.csv", text)
    assert words in job("sort", "in.csv", *options, status=2).stderr


@pytest.mark.parametrize("text", ["Title\nk,v\na,1\n", "Title\n\nk,v\na,b\n"])
def test_a_title_with_no_columns_named(text):
    write("in.csv", text)
    job("sort", "in.csv")
    assert rows_of("out") == [["k", "v"], ["a", text[-2]]]


def test_stray_quotes_join_no_rows():
    write("in.tsv", 'k\tv\n"a b\t1\nc\t2\nd"\t3\n')
    assert "--no-quotes" in job("group", "in.tsv", status=1).stderr
    for option, count in (["--no-quotes"], "3"), (["--format", "tsv"], "1"):
        job("group", "in.tsv", *option)
        assert rows_of("out") == [["count"], [count]]


def test_one_jobs_rows_are_the_next_ones():
    write("in.csv", "k,v,w\n,,1\nb,2,1\n")
    mrapp("group", "in.csv", "--by", "k", "--sum", "v", "-R", 3, "--suffix", ".gz", "-o", "sums")
    assert list(outputs("sums"))[0] == "part-00000.csv.gz"
    job("sort", "sums", "--by", "k")
    assert rows_of("out") == [["k", "sum_v"], ["b", "2"], ["", ""]]


@pytest.mark.parametrize("name", ["sort", "dedup", "shuffle"])
def test_rows_in_an_archive_are_not_torn(name):
    write("in.csv", CLEAN)
    with tarfile.open("in.tar", "w") as archive:
        archive.add("in.csv")
    assert "--format csv" in job(name, "in.tar", status=1).stderr
    job(name, "in.tar", "--format", "csv")
    assert sorted(rows_of("out")) == sorted(SORTED)


def test_a_line_that_names_no_separator_is_a_title():
    write("in.csv", "sep=\r\nname,size\r\na,1\r\n")
    job("sort", "--by", "size", "in.csv")
    assert rows_of("out") == [["name", "size"], ["a", "1"]]
