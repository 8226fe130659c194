"""What a job computes, beside plain Python's answer. These run in the test's own process."""

import collections
import dataclasses
import datetime
import decimal
import enum
import itertools
import math
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mrapp

SEEDS = range(5)
Point = collections.namedtuple("Point", "x y")
Colour = enum.IntEnum("Colour", "RED GREEN")


@dataclasses.dataclass
class Reading:
    place: str
    degrees: float


def same(pair):
    yield pair


def job_of(reduce=None, combine=None):
    job = mrapp.Job("test")
    job.map(same)
    if combine:
        job.combine(combine)
    if reduce:
        job.reduce(reduce)
    return job


def listed(key, values):
    return list(values)


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return sorted(groups.items())


def spilled(job, pairs, **options):
    """Many tasks, each with several runs."""
    job.map(same, reader=mrapp.Items(pairs))
    return sorted(job.run(local=True, quiet=True, memory="1M", split_size=len(pairs) // 3, reducers=3,
                          **options))


def a_number(generator):
    whole = generator.choice([1, -1]) * (2 ** generator.randrange(63) + generator.randrange(-2, 3))
    return generator.choice([whole, float(whole), whole + 0.5, generator.randrange(-3, 4),
                             generator.uniform(-3, 3),
                             2 ** 64 - 1 - generator.randrange(3), 2.0 ** 64, -2 ** 63, -2.0 ** 63,
                             -2.0 ** 70,
                             math.inf, -math.inf, 5e-324, -5e-324, generator.random() < 0.5])


def a_text(generator):
    return "".join(generator.choices("\0\1\t ab~\x7fé\U0001f600", k=generator.randrange(4)))


def a_day(generator):
    return datetime.date(1969, 12, 25) + datetime.timedelta(generator.randrange(14))


KEYS = {
    "numbers": a_number, "text": a_text, "bytes": lambda generator: a_text(generator).encode() + b"\xff",
    "dates": a_day,
    "times": lambda generator: datetime.datetime(1970, 1, 1) + datetime.timedelta(0, 0,
                                                                                  generator.randrange(-9, 9)),
    "tuples": lambda generator: (a_text(generator),
                                 (a_number(generator), a_day(generator))[:generator.randrange(3)],
                                 a_number(generator))[:generator.randrange(4)]}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_keys_group_and_sort_as_in_python_and_keep_their_first_spelling(kind, seed):
    generator = random.Random(seed)
    pairs = [(KEYS[kind](generator), number) for number in range(2000)]
    assert repr(job_of(listed).run_on(pairs)) == repr(grouped(pairs))
    assert repr(job_of(mrapp.sum).run_on(pairs)) == repr([(key, sum(all)) for key, all in grouped(pairs)])


def test_keys_that_python_cannot_sort_or_that_only_look_different():
    zone = datetime.timezone(datetime.timedelta(hours=2))
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.timezone.utc)
    keys = [math.nan, None, "a", b"a", ("a",), np.str_("a"), np.float32("nan"), Colour.RED, np.uint8(1), noon,
            noon.astimezone(zone), "\ud83d", "\udcff", Point("a", None), ("a", None), pa.scalar(1), -0.0, 0]
    assert repr(job_of(mrapp.count).run_on((key, 0) for key in keys)) == repr([
        (None, 1), (0.0, 2), (1, 3), (math.nan, 2), (noon, 2), (b"a", 1), (("a",), 1), (("a", None), 2),
        ("a", 2),
        ("\ud83d", 1), ("\udcff", 1)])


def test_values_come_back_as_they_were():
    values = [None, True, 1, -2 ** 63, 2 ** 64 - 1, 10 ** 40, -0.0, "é\udcff", "\ud83d", b"\0", (), [], {},
              {1},
              [1, (2, [3])], {"a": {(1, 2): None}}, Point(1, 2), Colour.GREEN, Reading("roof", 1.5), 1j,
              decimal.Decimal("0.10"), datetime.date(2020, 2, 29),
              np.arange(6, dtype="u2").reshape(2, 3)[:, 1:],
              collections.Counter("aab"), collections.OrderedDict(a=[1]), "x" * 100_000]
    assert repr(job_of(listed).run_on((0, value) for value in values)) == repr([(0, values)])


@pytest.mark.parametrize("pair, reducer, error, words", [
    ((2 ** 64, 1), mrapp.sum, OverflowError, "64 bits"), (((1, -2 ** 63 - 1), 1), mrapp.sum, OverflowError,
                                                          "64 bits"),
    ((1, 2 ** 64), mrapp.sum, OverflowError, "64 bits"), ((1, 2 ** 64), mrapp.max, OverflowError, "64 bits"),
    (([1], 1), listed, TypeError, "cannot hold a list"), ((1, "2"), mrapp.sum, TypeError, "but no str"),
    ((pd.Timestamp(1), 1), listed, TypeError, "to the microsecond"),
    ((1, 2, 3), listed, TypeError, "a tuple of 3"),
    ("ab", listed, TypeError, "not a str"), ((1, lambda: 0), listed, Exception, "pickle|local object")])
def test_what_does_not_fit_is_an_error(pair, reducer, error, words):
    with pytest.raises(error, match=words):
        job_of(reducer).run_on([pair])


def test_a_value_that_holds_itself_is_an_error():
    value = []
    value.append(value)
    with pytest.raises(RecursionError, match="200 deep"):
        job_of(listed).run_on([(1, value)])


def test_integers_never_wrap():
    big = [2 ** 63 - 1, 2 ** 63 - 1, np.uint64(2 ** 64 - 1), np.int8(127), np.int8(127)]
    assert job_of(mrapp.sum).run_on((0, each) for each in big) == [(0, sum(map(int, big)))]
    assert job_of(combine=lambda a, b: a + b).run_on((0, each) for each in big) == [(0, sum(map(int, big)))]
    with pytest.raises(OverflowError):
        job_of(mrapp.sum).run_on([(0, np.array([2 ** 62]))] * 2)


TERMS = {"prices": lambda generator: round(generator.uniform(0, 1000), 2),
         "any size": lambda generator: generator.uniform(-1, 1) * 10.0 ** generator.randrange(-300, 300),
         "mixed": lambda generator: generator.choice([2 ** 62 + 1, -3, 0.1, None, True, 1e17]),
         "integers": lambda generator: generator.choice([2 ** 62, -5, None])}


@pytest.mark.parametrize("kind", TERMS)
def test_built_in_reducers_are_exact_through_spills(kind):
    generator = random.Random(kind)
    pairs = [(int(generator.paretovariate(0.2)) % 9000, TERMS[kind](generator)) for _ in range(60_000)]

    def exact_sum(terms):
        total = sum(map(Fraction, terms))
        return float(total) if any(type(term) is float for term in terms) else int(total)

    answers = {mrapp.sum: exact_sum, mrapp.mean: lambda terms: exact_sum(terms) / len(terms), mrapp.min: min,
               mrapp.max: max}
    groups = [(key, values, [each for each in values if each is not None]) for key, values in grouped(pairs)]
    for reducer, answer in answers.items():
        assert repr(spilled(job_of(reducer), pairs)) == repr(
            [(key, answer(terms) if terms else None) for key, _, terms in groups]), reducer
    assert spilled(job_of(mrapp.count), pairs) == [(key, len(values)) for key, values, _ in groups]
    assert spilled(job_of(mrapp.first), pairs) == [(key, values[0]) for key, values, _ in groups]


@pytest.mark.parametrize("terms, total", [
    ([1e308, 1e308, -1e308], 1e308), ([1e308, 1e308], math.inf), ([math.inf, 1.0, 2], math.inf),
    ([1.0, math.inf, -math.inf], math.nan), ([math.nan, 1e308, 1e308], math.nan),
    ([1.0, 2 ** -53, 2 ** -200], 1 + 2 ** -52)])
def test_sums_at_the_edges(terms, total):
    for order in itertools.permutations(terms):
        assert repr(job_of(mrapp.sum).run_on((0, term) for term in order)) == repr([(0, total)])


def test_tuples_and_arrays_are_added_element_by_element():
    assert job_of(mrapp.sum).run_on([(0, None), (0, (1, 0.1)), (0, (2, None)), (0, None)]) == [(0, (3, 0.1))]
    assert job_of(mrapp.mean).run_on([(0, (1, 0.5)), (0, (2, None))]) == [(0, (1.5, 0.5))]
    grids = np.random.default_rng(1).normal(size=(500, 2, 3))
    [(_, total)] = job_of(mrapp.sum).run_on((0, grid.T) for grid in grids)
    assert total.tolist() == [[math.fsum(grids[:, row, column]) for row in range(2)] for column in range(3)]
    with pytest.raises(mrapp.Failed, match=r"cannot add an array of shape \(3\) to an array of shape \(2\)"):
        job_of(mrapp.sum).run_on([(0, np.ones(2)), (0, np.ones(3))])


def test_the_least_and_greatest_of_text_and_tuples():
    pairs = [(0, "pear"), (0, "fig"), (0, None), (0, "quince"), (1, (2.0, "b")), (1, (2, "a")), (1, (10, ""))]
    assert repr(job_of(mrapp.min).run_on(pairs)) == repr([(0, "fig"), (1, (2, "a"))])
    assert job_of(mrapp.max).run_on(pairs) == [(0, "quince"), (1, (10, ""))]
    with pytest.raises(mrapp.Failed, match="different types"):
        job_of(mrapp.min).run_on([(0, 1), (0, "1")])


def test_a_python_combiner_keeps_the_order_of_values_that_outgrow_their_place():
    generator = random.Random(1)
    pairs = [(float(generator.randrange(300)), generator.choice(["", "", "", "a", "bc"]))
             for _ in range(50_000)]
    assert repr(spilled(job_of(combine=lambda a, b: a + b), pairs)) == repr(
        [(key, "".join(values)) for key, values in grouped(pairs)])


def test_after_a_built_in_combiner_reduce_is_given_one_value():
    pairs = [(number % 3, number / 10) for number in range(30_000)]
    assert spilled(job_of(listed, mrapp.mean), pairs) == [
        (key, [math.fsum(values) / len(values)]) for key, values in grouped(pairs)]


def test_what_map_may_return():
    job = mrapp.Job("test")
    job.map(lambda result: result)
    job.reduce(mrapp.sum)
    results = [None, ("a", 1), [("a", 2)], iter([("a", 4)]), {"a": 8}, {"a": 16}.items(), {("a", 32)}]
    assert job.run_on(results) == [("a", 63)]


@pytest.mark.parametrize("reduce, expected", [
    (lambda key, values: sum(values), [("a", 3)]), (lambda key, values: (key, sum(values)), [("a", 3)]),
    (lambda key, values: None, []), (lambda key, values: (value * key for value in values), ["a", "aa"]),
    (lambda key, values: {"n": next(values)}, [("a", {"n": 1})])])
def test_what_reduce_may_return(reduce, expected):
    assert job_of(reduce).run_on([("a", 1), ("a", 2)]) == expected


def test_mistakes_that_would_give_a_wrong_result_are_errors():
    pairs = [("a", [1]), ("a", [2]), ("b", [3])]
    kept = []
    for job, error, words in [
            (job_of(lambda key, values: [min(values), max(values, default=0)]), RuntimeError, "only once"),
            (job_of(lambda key, values: (1, 2)), TypeError, "does not start with its key"),
            (job_of(lambda key, values: kept.append(values) or list(kept[0])), RuntimeError,
             "last only while"),
            (job_of(combine=lambda a, b: a.extend(b)), TypeError, "returned None")]:
        with pytest.raises(error, match=words):
            job.run_on(pairs)
    with pytest.raises(TypeError, match="two values"):
        job_of(combine=listed)
    with pytest.raises(ValueError, match="has a map already"):
        job_of().map(listed)
    with pytest.raises(TypeError, match=r"\.value"):
        bool(job_of().option("--flag", False))


def test_values_can_be_read_in_pieces_from_one_iterator():
    def in_twos(key, values):
        rest = iter(values)
        while piece := list(itertools.islice(rest, 2)):
            yield piece
    assert job_of(in_twos).run_on((0, number) for number in range(3)) == [[0, 1], [2]]


def test_a_record_that_is_filled_again_is_written_as_it_was():
    def count(limit):
        row = {"seen": []}
        for number in range(limit):
            row["seen"].append(number)
            yield row
    job = mrapp.Job("test")
    job.map(count)
    assert job.run_on([2]) == [{"seen": [0]}, {"seen": [0, 1]}]


def test_secondary_sort():
    generator = random.Random(1)
    pairs = [((f"user{generator.randrange(50)}", generator.random()), number) for number in range(30_000)]
    expected = grouped((key[0], (key, value)) for key, value in sorted(pairs))
    job = job_of(lambda user, values: list(values.items()))
    job.group_by(lambda key: key[0])
    assert spilled(job, pairs) == expected
    job.reduce(mrapp.first)
    assert spilled(job, pairs) == [(user, visits[0][1]) for user, visits in expected]


def test_a_partitioner_and_ranges():
    numbers = random.Random(1).sample(range(-5000, 5000), 3000)
    Path("in").write_text("".join(f"{number}\n" for number in numbers))
    job = mrapp.Job("test")
    job.map(lambda line: (int(line), None))
    job.reduce(lambda key, values: iter([key]))
    job.partition(lambda key, parts: key % parts)
    result = job.run("in", "own", local=True, reducers=3)
    assert [{int(line) % 3 for line in mrapp.read(part)} for part in result.parts] == [{0}, {1}, {2}]

    job.partition(None)
    job.partition_by_range()
    result = job.run("in", "ranges", local=True, reducers=3)
    assert list(result) == sorted(numbers)
    assert all(800 < len(list(mrapp.read(part))) < 1200 for part in result.parts)


def test_a_class_is_made_once_and_told_of_each_task():
    made = []

    class Tally:
        def setup(self):
            made.append(self)

        def begin_task(self):
            self.total = 0

        def __call__(self, number):
            self.total += number
            mrapp.increment("numbers")

        def end_task(self):
            yield mrapp.task().index, self.total

    job = mrapp.Job("test")
    job.map(Tally, reader=mrapp.Items(range(6)))
    result = job.run(local=True, split_size=2)
    assert (list(result), len(made), result.counters["numbers"]) == ([(0, 1), (1, 5), (2, 9)], 1, 6)


def test_options_side_data_and_other_inputs_on_lists():
    Path("stop").write_text("b")
    job = mrapp.Job("test")
    factor, stop = job.option("-f,--scale-by", 1), job.side_data("stop", lambda path: Path(path).read_text())
    job.map(lambda word: None if word in stop.value else (word, factor.value))
    job.input("unused", lambda word: (word, "other"))
    job.reduce(listed)
    assert job.run_on(["a", "b"], ["a"], scale_by=3) == [("a", [3, "other"])]
    Path("stop").write_text("a")
    assert job.run_on(["a", "b"], []) == [("b", [1])]


def halving():
    def halve(key, number):
        mrapp.increment("large", number > 3)
        yield key, number // 2

    def loop(pipeline):
        parse, step, last = mrapp.Job("parse"), mrapp.Job("halve"), mrapp.Job("last")
        parse.map(lambda line: (line, int(line)))
        step.map(halve)
        first = stage = pipeline.run(parse)
        while stage is first or stage.counter("large"):
            stage = pipeline.run(step, stage)
        assert sorted(pipeline.records(first)) == [("100", 100), ("7", 7)]
        last.input(first, lambda pair: pair)
        last.reduce(listed)
        pipeline.finish(last, stage)

    job = mrapp.Job("halving")
    job.stages(loop)
    return job


def test_a_pipeline_with_a_loop_gives_the_same_on_lists_files_and_ranks():
    Path("in").write_text("100\n7\n")
    expected = [("100", [1, 100]), ("7", [0, 7])]
    assert halving().run_on(["100", "7"]) == expected
    assert list(halving().run("in", "here", local=True)) == expected
    assert list(halving().run("in", workers=2)) == expected


COLUMNS = [[1, None, -3, 2 ** 62], [0.5, None, -1.0, 2.0], ["é", None, "", "longer than twelve bytes"],
           [b"\xff", None, b"", b"\0" * 13], [True, None, False, True],
           [datetime.date(1960, 1, 1), None, datetime.date(2020, 1, 1), datetime.date(1970, 1, 1)],
           [datetime.datetime(1960, 1, 1, 1), None, datetime.datetime(2020, 1, 1),
            datetime.datetime(1970, 1, 1)]]
FORMS = {
    "arrow": pa.array, "sliced": lambda items: pa.array(items[::-1] + items)[4:],
    "chunks": lambda items: pa.chunked_array([pa.array(items)[:1], pa.array(items)[:0], pa.array(items)[1:]]),
    "dictionary": lambda items: pa.array(items).dictionary_encode(), "polars": pl.Series,
    "pandas": lambda items: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(items))),
    "objects": lambda items: np.array(items, object)}


def through_columns(*columns):
    job = mrapp.Job("test")
    job.map_batches(lambda batch: columns)
    job.reduce(listed)
    return job.run_on([None])


@pytest.mark.parametrize("form", FORMS)
def test_columns_give_what_their_items_would(form):
    for items in COLUMNS:
        column = FORMS[form](items)
        assert repr(through_columns(column, 0)) == repr(job_of(listed).run_on((item, 0) for item in items))
        assert through_columns(np.zeros(4), column) == [(0, items)]


@pytest.mark.parametrize("kind",
                         ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i4", "?", "U2"])
def test_numpy_columns_of_any_type_and_stride(kind):
    column = np.array([9, -1, 9, 0, 9, 3]).astype(kind)[::-2]
    expected = job_of(listed).run_on(zip(column.tolist(), column.tolist()))
    assert repr(through_columns(column, column)) == repr(expected)


def test_several_columns_constants_and_tables():
    names, numbers = pa.array(["a", "b"]), np.array([1, 2])
    assert through_columns((names, 7), (numbers, names)) == [(("a", 7), [(1, "a")]), (("b", 7), [(2, "b")])]
    assert through_columns(names, 1) == [("a", [1]), ("b", [1])]
    assert through_columns("all", names) == [("all", ["a", "b"])]
    assert repr(through_columns("all", numbers)) == repr([("all", [numbers])])
    assert through_columns(np.ma.array([1, 2], mask=[1, 0]), [[1], [2]]) == [(None, [[1]]), (2, [[2]])]
    with pytest.raises(ValueError, match="different lengths"):
        through_columns(names, numbers[:1])
    table = {"name": ["a", "a"], "number": numbers}
    for result in table, pa.table(table), pl.DataFrame(table), pd.DataFrame(table).set_index("name"):
        job = mrapp.Job("test")
        job.map_batches(lambda batch: result)
        assert job.run_on([None]) == [{"name": "a", "number": 1}, {"name": "a", "number": 2}]
        job.reduce(mrapp.sum)
        assert job.run_on([None]) == [("a", 3)]
