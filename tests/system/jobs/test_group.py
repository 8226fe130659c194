"""group and --top, against Python's decimal arithmetic."""

import csv
import decimal
import io
import json
import random
import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from launch import joined, mrapp, outputs

decimal.getcontext().prec = 3000
MEASURES = ["--count", "--sum", "x", "--mean", "x", "--min", "x", "--max", "x"]
NUMBERS = {"prices": lambda generator: f"{generator.uniform(-5, 100):.{generator.randrange(3)}f}",
           "doubles": lambda generator: repr(generator.gauss(0, 1)),
           "any size": lambda rng: f"{rng.randint(-10 ** 37, 10 ** 38)}e{rng.randint(-90, 3)}"}


def printed(*arguments, **options):
    return mrapp(*arguments, "-o", "-", **options).stdout


def table(*arguments, **options):
    return list(csv.reader(io.StringIO(printed("group", *arguments, **options))))


def write_csv(rows):
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize("kind", NUMBERS)
def test_every_measure_is_exact(kind):
    generator = random.Random(kind)
    rows = [[generator.choice(["", "a", "a,b", 'q"\n', "é"]), str(int(generator.paretovariate(0.3)) % 2000),
             NUMBERS[kind](generator) * (generator.random() < 0.9), str(generator.randrange(9) or "")]
            for _ in range(30_000)]
    write_csv([["k", "n", "x", "tag"], *rows])
    groups = {}
    for row in rows:
        groups.setdefault((row[0], row[1]), []).append(row)
    header, *found = table("in.csv", "--by", "k,n", *MEASURES, "--distinct", "tag,x", "-R", 3, "--memory",
                           "1M", ranks=3)
    assert header == ["k", "n", "count", "sum_x", "mean_x", "min_x", "max_x", "distinct_tag", "distinct_x"]
    assert len(found) == len(groups)
    for *key, count, total, mean, least, greatest, tags, different in found:
        members = groups[tuple(key)]
        numbers = [Decimal(row[2]) for row in members if row[2]]
        assert [int(count), int(tags), int(different)] == [
            len(members), *(len({row[column] for row in members} - {""}) for column in (3, 2))]
        if not numbers:
            assert total == mean == least == greatest == ""
            continue
        assert list(map(Decimal, [total, least, greatest])) == [sum(numbers), min(numbers), max(numbers)]
        assert float(mean) == float(Fraction(sum(numbers)) / len(numbers))


def test_sums_keep_their_decimals_and_all_rows_can_be_one_group():
    write_csv([["x"], ["0.1"], ["0.20"], [""], ["-1e-2"]])
    assert table("in.csv", *MEASURES) == [["count", "sum_x", "mean_x", "min_x", "max_x"],
                                          ["4", "0.29", "0.09666666666666666", "-0.01", "0.20"]]


@pytest.mark.parametrize("cell, words",
                         [("1,5", "--decimal-comma"), ("NaN", "'NaN' in the column 'x' is no number"),
                          ("1e9999", "no number"), ("1 2", "no number"), ("-", "no number")])
def test_a_cell_that_is_no_number_fails_with_its_place(cell, words):
    Path("in.csv").write_text(f"k;x\na;1\nb;{cell}\n")
    errors = mrapp("group", "in.csv", "--sum", "x", "-o", "out", status=1).stderr
    assert words in errors and "offset 8 of 'in.csv'" in errors


def test_a_mistyped_column_is_refused_with_the_right_ones():
    write_csv([["city", "price"], ["a", 1]])
    assert "no column 'prize'; the columns are 'city', 'price'" in mrapp(
        "group", "in.csv", "--sum", "prize", "-o", "out", status=2).stderr


def test_json_lines_keep_their_types():
    documents = [{"k": "1", "x": 2}, {"k": 1, "x": "3"}, {"k": 1, "x": None}, {"x": 1}, {"k": None},
                 {"k": [1, "\n"]},
                 {"k": "", "x": 10 ** 30}]
    Path("in").write_text("".join(json.dumps(each) + "\n" for each in documents))
    mrapp("group", "in", "--by", "k", "--count", "--sum", "x", "-o", "out")
    assert [json.loads(line) for line in outputs("out")["part-00000.jsonl"].splitlines()] == [
        {"k": key, "count": count, "sum_x": total}
        for key, count, total in [(None, 2, 1), (1, 2, 3), ([1, "\n"], 1, None), ("", 1, 10 ** 30),
                                  ("1", 1, 2)]]


def test_top_gives_the_largest_in_order():
    generator = random.Random(1)
    words = [f"w{int(generator.paretovariate(0.5))}" for _ in range(20_000)]
    counts = Counter(words)
    best = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    write_csv([["w", "x"], *([word, -1.5] for word in words)])
    Path("text").write_text("\n".join(words))
    for wanted in 40, 100_000:
        assert printed("wordcount", "text", "--top", wanted, "-R", 5, ranks=3) == "".join(
            f"{word}\t{count}\n" for word, count in best[:wanted])
    assert table("in.csv", "--by", "w", "--top", 40, "-R", 5)[1:] == [[word, str(count)] for word,
                                                                      count in best[:40]]
    rarest = sorted(word for word, count in counts.items() if count == 1)
    assert table("in.csv", "--by", "w", "--count", "--sum", "x", "--top", 3, "--top-by", "sum_x")[1:] == [
        [word, "1", "-1.5"] for word in rarest[:3]]
    assert "--top-by" in mrapp("group", "in.csv", "--count", "--sum", "x", "--top", 3, "-o", "-",
                               status=2).stderr


def test_a_malformed_document_can_be_skipped():
    Path("in.jsonl").write_text('{"u":\n{"u":{"c":2}}\n{"u":{"c":1}}\n{"u"')
    assert "malformed JSON" in mrapp("group", "in.jsonl", "--by", "/u/c", "-o", "-", status=2).stderr
    mrapp("group", "in.jsonl", "--by", "/u/c", "--skip-bad-records", 2, "-o", "out")
    assert printed("sort", "out", "--by", "/u/c:r") == '{"/u/c":2,"count":1}\n{"/u/c":1,"count":1}\n'
    Path("in.jsonl").write_text('[{"a":1},{"a":2}]')
    assert "array" in mrapp("group", "in.jsonl", "-o", "-", status=2).stderr


def test_no_rows_still_have_a_total():
    Path("in.csv").write_text("name,size\n")
    mrapp("group", "in.csv", "--count", "--sum", "size", "--distinct", "name", "-o", "out")
    assert joined("out") == b"count,sum_size,distinct_name\n0,,0\n"


def test_short_cells_are_numbers_exactly_when_python_says_so():
    generator = random.Random(1)
    letters = "0123456789" * 3 + "..-/:é"
    cells = {"".join(generator.choices(letters, k=generator.randint(3, 9))) for _ in range(300)}
    numbers = {cell for cell in cells if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", cell)}
    Path("in.csv").write_text("cell,number\n" + "".join(f"{cell},{cell}\n" for cell in sorted(cells)))
    mrapp("group", "in.csv", "--by", "cell", "--sum", "number", "--header-row", 1, "--skip-bad-records", 300,
          "-o", "out")
    sums = dict(line.split(",") for line in joined("out").decode().split()[1:])
    assert {cell: Decimal(total) for cell, total in sums.items()} == {cell: Decimal(cell) for cell in numbers}
    assert 50 < len(numbers) < 250
