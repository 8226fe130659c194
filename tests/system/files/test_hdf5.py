import math
from collections import defaultdict
from pathlib import Path

import h5py
import netCDF4
import numpy
import pytest
from numpy.testing import assert_array_equal

from datasets import read_back, refusal, summary
from launch import joined, mrapp, outputs, report, run

COASTLINES = "/usr/share/gmt-gshhg/binned_GSHHS_i.nc"
GENERATOR = numpy.random.default_rng(1)


def check_histogram(numbers, *arguments, bins=10, span=None, **launch):
    mrapp("histogram", *arguments, "--bins", bins, "-o", "out", "--overwrite", **launch)
    lines = [line.split("\t") for line in joined("out").decode().splitlines()]
    if numpy.ma.is_masked(numbers):
        assert lines.pop(2) == ["missing", str(numpy.ma.count_masked(numbers))]
    numbers = numpy.ma.compressed(numbers)
    real = numbers[~numpy.isnan(numbers)]
    ratios = (number.as_integer_ratio() for number in real.tolist())
    mean = sum(top << 201 - bottom.bit_length() for top, bottom in ratios) / (len(real) << 200)
    assert {name: float(value) for name, value in lines[:5]} == {
        "count": len(real), "nan": len(numbers) - len(real), "min": float(real.min()),
        "max": float(real.max()), "mean": mean}
    counts, edges = numpy.histogram(real.astype(float), bins, span)
    assert [int(count) for _, count in lines[6:-1]] == counts.tolist()
    assert [float(edge.split(",")[0]) for edge, _ in lines[6:-1]] == edges[:-1].tolist()
    assert sum(int(count) for _, count in lines[5:]) == len(real)


@pytest.mark.parametrize("ranks", [1, 3, 8])
def test_histogram_of_real_data_agrees_with_numpy(ranks):
    name = "/Relative_longitude_from_SW_corner_of_bin"
    with netCDF4.Dataset(COASTLINES) as file:
        check_histogram(file[name][:], f"{COASTLINES}:{name}", bins=37, ranks=ranks)


@pytest.mark.parametrize("split", [5000, 131_072, 400_001, "64M"])
def test_each_row_is_read_once_in_any_layout_at_any_split_size(split):
    layouts = [((40_000,), {}), ((40_001,), {"chunks": (7,)}), ((0,), {}),
               ((50_000,), {"chunks": (30_000,), "compression": "gzip", "shuffle": True}),
               ((300, 20, 10), {"chunks": (64, 7, 3), "fletcher32": True}), ((3, 20_000), {})]
    arrays = [GENERATOR.normal(size=shape) * 10.0 ** GENERATOR.integers(-9, 9, shape) for shape, _ in layouts]
    arrays[0][::7] = math.nan
    for index, (array, (_, layout)) in enumerate(zip(arrays, layouts)):
        with h5py.File(f"run{index}.h5", "w") as file:
            file.create_dataset("particles/energy", data=array, dtype=">f8", **layout)
    check_histogram(numpy.concatenate([array.ravel() for array in arrays]), "run*.h5:/particles/energy",
                    "--split-size", split, "--min", -3, "--max", 7, span=(-3, 7))


@pytest.mark.parametrize("shape, chunks", [
    ((1, 300, 700), (1, 100, 250)), ((73, 41, 90), (73, 16, 32)), ((3, 50_001), (2, 999)),
    ((2, 3, 40_000), None), ((5, 7, 11, 900), (2, 3, 4, 5))])
def test_a_grid_is_cut_on_every_axis_and_each_chunk_is_read_once(shape, chunks):
    grid = GENERATOR.random(shape)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=grid, chunks=chunks, compression=chunks and 1)
    assert_array_equal(read_back("in.h5:/x", "--any-axis", "--split-size", "300K", "--memory", "1M"), grid)
    counters = report("dump")["counters"]
    assert len(outputs("dump")) > 3 and counters["mr.input_records"] == shape[0]
    assert 0.8 < counters["bytes_read"] / Path("in.h5").stat().st_size < 1.3


@pytest.mark.parametrize("cut", [[], ["--any-axis"]])
def test_datasets_whose_chunks_do_not_line_up(cut):
    grids = GENERATOR.random((3, 30, 6000))
    with h5py.File("in.h5", "w") as file:
        for name, grid, chunks in zip("abc", grids, [(7, 4500), (10, 900), None]):
            file.create_dataset(name, data=grid, chunks=chunks)
    assert_array_equal(read_back("in.h5:a,b,c", *cut, count=3), grids)


def test_chunks_that_straddle_blocks_are_read_once():
    numbers = GENERATOR.random((2, 400_000))
    with h5py.File("in.h5", "w") as file:
        for name, each, rows in zip("ab", numbers, [400_000, 140_001]):
            file.create_dataset(name, data=each, chunks=(rows,), compression=1)
    assert_array_equal(read_back("in.h5:/a,/b", count=2), numbers)
    assert 0.8 < report("dump")["counters"]["bytes_read"] / Path("in.h5").stat().st_size < 1.2


@pytest.mark.parametrize("shape, chunks, limit", [
    ((1, 18_000, 36_000), (1, 1000, 2000), "512 MiB"), ((365, 721, 1440), (365, 32, 32), "1 GiB")])
def test_a_job_that_needs_whole_rows_is_told_of_the_fixed_limit(shape, chunks, limit):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", shape, "f4", chunks=chunks, compression=1)
    errors = run("dump-datasets", "in.h5:/x", "-o", "out", status=1).stderr
    assert f"the fixed limit of {limit}" in errors and "any_axis" in errors and "--memory" not in errors


def test_histogram_reads_a_row_that_is_larger_than_its_memory():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", (1, 900, 1800), "i2", chunks=(1, 100, 200), compression=1)[0, -1, -3:] = 540
    assert summary("in.h5:/x", "--memory", "1M") == {
        "count": 1_620_000, "nan": 0, "min": 0, "max": 540, "mean": 0.001}


def test_a_dataset_needs_no_leading_slash():
    with h5py.File("at-12:00.h5", "w") as file:
        file["group/x"] = [0.0, 1.0, 2.0]
    for name in ["at-12:00.h5:group/x", "at-12:*:group/x"]:
        assert summary(name, "--overwrite")["mean"] == 1
    assert "name a dataset" in refusal("at-12:*")
    assert "'none.h5:x'" in refusal("none.h5:x")


def test_compound_members_and_wide_integers():
    table = numpy.zeros(1000, [("name", "S5"), ("state", [("speed", "f4", (3,)), ("id", "i8")])])
    table["state"]["speed"] = GENERATOR.random((1000, 3))
    table["state"]["id"] = [2**62 + 3, -2**62] * 500
    with h5py.File("in.h5", "w") as file:
        file["table"] = table
    check_histogram(table["state"]["speed"], "in.h5:/table", "--field", "state.speed")
    check_histogram(table["state"]["id"], "in.h5:/table", "--field", "state.id")
    assert "members: name, state" in mrapp("histogram", "in.h5:/table", "-o", "other", status=1).stderr


@pytest.mark.parametrize("name, cause", [
    ("in.h5:/none", "no dataset '/none'; it has '/group/fine', '/odd'"), ("in.h5", "it has '/group/fine'"),
    ("in.h5:/odd", "(32999), which is not installed"),
    ("in.h5:/group/fine,/two", "has 2 rows"), ("text:/a", "cannot read 'text'")])
def test_what_cannot_be_read_is_refused_by_name(name, cause):
    Path("text").write_text("not HDF5\n")
    with h5py.File("in.h5", "w") as file:
        file["group/fine"] = [1.0]
        file["two"] = [1.0, 2.0]
        file.create_dataset("odd", (5,), compression=32999, allow_unknown_filter=True)
    assert cause in mrapp("histogram", name, "-o", "out", status=2).stderr
    assert not Path("out").exists()


def test_aligned_datasets_in_and_datasets_out():
    expected = defaultdict(list)
    for index in range(2):
        mass, position = GENERATOR.random(20_000), GENERATOR.normal(size=(20_000, 3)).astype("f4") * 9
        with h5py.File(f"run{index}.h5", "w") as file:
            file.create_dataset("mass", data=mass, chunks=(999,), compression="gzip")
            file.create_dataset("position", data=position, chunks=(4096, 1))
        for cell, each in zip(numpy.floor(position).astype(int).tolist(), mass):
            expected[tuple(cell)].append(each)
    run("example-density", "run*.h5", "-o", "out", "-R", 3, ranks=3)
    run("example-density", "run*.h5:/mass,/position", "-o", "again", "-R", 3, "--split-size", "50K")
    assert outputs("again") == outputs("out") and "_all.h5" in report("out")["files"]
    with h5py.File(Path("out").rename("moved") / "_all.h5") as file:
        masses = file["mass"][:]
        assert dict(zip(map(tuple, file["cell"][:].tolist()), masses)) == {
            cell: math.fsum(each) for cell, each in expected.items()}
    check_histogram(masses, "moved:/mass")
    check_histogram(masses, "moved/_all.h5:/mass")
    Path("moved/part-00001.h5").unlink()
    assert "part-00001.h5" in mrapp("histogram", "moved/_all.h5:/mass", "-o", "gone", status=2).stderr
