"""Datasets whose numbers are in other files: virtual ones, external links and external storage."""

import fcntl
import os
import random
from pathlib import Path

import h5py
import numpy
import pytest
from h5py import h5d, h5p, h5s, h5t
from numpy.testing import assert_array_equal

from datasets import read_back, refusal, summary
from launch import report, run

FEW_FILES = ["sh", "-c", 'ulimit -n 48 && exec "$@"', "sh"]
# No bins fit, so a histogram ends unfinished after its first pass.
UNFINISHED = ["--min", 1, "--max", 1.0000000000000002]


def write(path, data, attributes=(), **layout):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=data, **layout).attrs.update(attributes)


def write_view(path, shape, pieces, dtype="f8", fill=None):
    """Each piece is a place in the view, and a source."""
    layout = h5py.VirtualLayout(shape, dtype)
    for place, source in pieces:
        layout[place] = source
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, fill)


def join_rows(path, names, rows=3, **options):
    pieces = [(slice(i * rows, (i + 1) * rows), h5py.VirtualSource(name, "x", (rows,)))
              for i, name in enumerate(names)]
    write_view(path, (rows * len(names),), pieces, **options)


def assert_as_h5py(path, *options):
    with h5py.File(path) as file:
        assert_array_equal(read_back(f"{path}:/x", *options), file["x"][:])


def cut_short(path):
    os.truncate(path, os.path.getsize(path) - 1)


def break_chunk(path):
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(0).byte_offset
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), b"broken", offset)


@pytest.mark.parametrize("damage, cause", [
    (os.unlink, "missing"), (cut_short, "truncated"),
    (lambda path: Path(path).write_text("text"), "signature"),
    (lambda path: h5py.File(path, "w").close(), "no dataset"), (lambda path: write(path, [1.0]), "shape"),
    (lambda path: write(path, None, shape=(3,), dtype="f8", compression=32999, allow_unknown_filter=True),
     "32999"),
    (lambda path: join_rows(path, [path]), "lead back"), (break_chunk, "inflate")])
def test_a_source_that_cannot_be_read_is_named(damage, cause):
    for name in ["r.h5", "s.h5"]:
        write(name, [5.0, 6.0, 7.0], compression="gzip")
    join_rows("view.h5", ["r.h5", "s.h5"])
    join_rows("outer.h5", ["view.h5"], rows=6)
    assert summary("outer.h5:/x")["mean"] == 6
    damage("s.h5")
    for name in ["view.h5", "outer.h5"]:
        errors = refusal(f"{name}:/x", "--overwrite", "--skip-bad-records", 9,
                         status=1 if damage is break_chunk else 2)
        assert "s.h5'" in errors and cause in errors


def test_a_source_that_lacks_a_member_is_named():
    both = numpy.dtype([("a", "f8"), ("b", "f8")])
    write("r.h5", numpy.ones(3, both))
    write("s.h5", numpy.ones(3, [("a", "f4")]))
    join_rows("view.h5", ["r.h5", "s.h5"], dtype=both)
    assert summary("view.h5:/x", "--field", "a")["min"] == 1
    assert "'s.h5': it lacks the member" in refusal("view.h5:/x", "--field", "b", status=1)


def test_our_own_joined_file_with_more_parts_than_open_files():
    with h5py.File("in.h5", "w") as file:
        file["mass"], file["position"] = numpy.arange(1.0, 501), numpy.arange(1500.0).reshape(500, 3)
        file["position"].attrs["_FillValue"] = 1499.0
    run("example-density", "in.h5", "-o", "cells", "-R", 80)
    assert summary("cells/_all.h5:/mass", wrapper=FEW_FILES) == {
        "count": 499, "nan": 0, "min": 1, "max": 499, "mean": 250}


def test_sources_are_found_where_hdf5_finds_them():
    write("data/s.h5", [5.0, 6.0, 7.0])
    join_rows("data/view.h5", ["s.h5"])
    join_rows("data/moved.h5", ["/no/longer/s.h5"])
    Path("links").mkdir()
    Path("links/symbolic.h5").symlink_to("../data/view.h5")
    with h5py.File("links/external.h5", "w") as file:
        file["x"] = h5py.ExternalLink("../data/view.h5", "/x")
    join_rows("links/apart.h5", ["s.h5"])
    for name, prefix in [("data/moved", ""), ("links/symbolic", ""), ("links/external", ""),
                         ("links/apart", "nowhere:data"), ("links/apart", "${ORIGIN}/../data")]:
        assert read_back(f"{name}.h5:/x", env={"HDF5_VDS_PREFIX": prefix}).tolist() == [5, 6, 7]
    assert "HDF5_VDS_PREFIX" in refusal("links/apart.h5:/x")


def test_a_source_that_a_writer_holds_locked_is_read():
    write("s.h5", [5.0, 6.0, 7.0])
    join_rows("view.h5", ["s.h5"])
    with open("s.h5") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert read_back("view.h5:/x").tolist() == [5, 6, 7]


@pytest.mark.parametrize("seed", range(int(os.environ.get("MR_VIEWS", 8))))
def test_any_mapping_reads_as_in_h5py(seed):
    choose = random.Random(seed)
    shape = [choose.choice([4, 30, 70]) for _ in range(3)]
    axis, count, interleaved = choose.randrange(3), choose.randint(1, 4), choose.random() < 0.5
    pieces = []
    for index in range(count):
        place = [slice(choose.randrange(2), size, choose.choice([1, 1, 2])) for size in shape]
        share = shape[axis] // count
        place[axis] = choose.choice([index * share, slice(index * share, (index + 1) * share)])
        if interleaved:
            place[axis] = slice(index, shape[axis], count)
        extent = numpy.zeros(shape)[tuple(place)].shape
        stored = choose.choice([extent, (numpy.prod(extent),), tuple(2 * size + 1 for size in extent)])
        write(f"{index}%.h5", numpy.random.default_rng(seed).normal(0, 999, stored),
              dtype=choose.choice(["f8", ">i4"]),
              chunks=choose.choice([None, tuple(choose.randint(-(-size // 4), size) for size in stored)]))
        source = h5py.VirtualSource(f"{index}%%.h5", "x", stored)
        whole = numpy.prod(stored) == numpy.prod(extent)
        pieces.append((tuple(place), source if whole else source[(slice(1, None, 2),) * len(stored)]))
    write_view("view.h5", tuple(shape), pieces, choose.choice(["f4", "f8"]), fill=-5)
    assert_as_h5py("view.h5", "--split-size", "100K", *["--any-axis"] * (seed % 2))


def write_growing_view(mappings):
    """Each is a file's name, the view's selection and the source's, as (start, count, stride, block)."""
    creation = h5p.create(h5p.DATASET_CREATE)
    for name, *selections in mappings:
        spaces = [h5s.create_simple((0,), (h5s.UNLIMITED,)) for _ in selections]
        for space, selection in zip(spaces, selections):
            space.select_hyperslab(*[(number,) for number in selection])
        creation.set_virtual(spaces[0], name.encode(), b"x", spaces[1])
    with h5py.File("view.h5", "w") as file:
        h5d.create(file.id, b"x", h5t.NATIVE_DOUBLE, h5s.create_simple((0,), (h5s.UNLIMITED,)), creation)


def test_views_that_grow_with_their_sources():
    write("a.h5", numpy.arange(1.0, 8))
    write("b.h5", numpy.arange(11.0, 15))
    write_growing_view([("a.h5", (0, h5s.UNLIMITED, 4, 2), (0, 1, 1, h5s.UNLIMITED)),
                        ("b.h5", (2, h5s.UNLIMITED, 4, 2), (0, h5s.UNLIMITED, 1, 1))])
    assert_as_h5py("view.h5")
    Path("a.h5").unlink()
    assert "'a.h5'" in refusal("view.h5:/x")


@pytest.mark.parametrize("gone", ["a0.h5", "a1.h5", "a3.h5"])
def test_a_numbered_series_of_sources_has_no_gaps(gone):
    for number in range(8):
        write(f"{'ab'[number % 2]}{number // 2}.h5", [number + 1.0] * 2)
    write_growing_view([(f"{name}%b.h5", (start, h5s.UNLIMITED, 4, 2), (0, 1, 1, 2))
                        for name, start in [("a", 0), ("b", 2)]])
    assert_as_h5py("view.h5")
    Path(gone).unlink()
    assert gone in refusal("view.h5:/x")


def test_a_view_is_decoded_as_its_sources_are():
    for name, scale in [("r.h5", 0.5), ("s.h5", 0.5), ("t.h5", 2.0)]:
        write(name, [2, 4, 9], {"scale_factor": scale, "_FillValue": 9}, dtype="i2")
    join_rows("view.h5", ["r.h5", "s.h5"], dtype="i4")
    assert_array_equal(read_back("view.h5:/x"), [1, 2, numpy.nan] * 2)
    join_rows("view.h5", ["r.h5", "t.h5"])
    assert "'r.h5' and 't.h5'" in refusal("view.h5:/x", status=1)
    assert read_back("view.h5:/x", form="stored").tolist() == [2, 4, 9] * 2


def test_chunks_of_many_sources_side_by_side_are_read_once():
    columns = numpy.random.default_rng(1).random((40, 5000))
    for index, column in enumerate(columns):
        write(f"s{index}.h5", column, chunks=(5000,), compression="gzip")
    write_view("view.h5", (5000, 40),
               [((slice(None), i), h5py.VirtualSource(f"s{i}.h5", "x", (5000,))) for i in range(40)])
    assert_array_equal(read_back("view.h5:/x", wrapper=FEW_FILES), columns.T)
    assert 0.8 < report("dump")["counters"]["bytes_read"] / columns.nbytes < 1.5


def write_indirect(kind):
    """Returns the file that in.h5 leads to."""
    write("s.h5", [5.0, 6.0, 7.0])
    if kind == "view":
        join_rows("in.h5", ["s.h5"])
    elif kind == "storage":
        write("in.h5", [5.0, 6.0, 7.0], external=[("raw", 0, 24)])
    else:
        for name, target in [("in.h5", "between.h5"), ("between.h5", "s.h5")]:
            with h5py.File(name, "w") as file:
                file["x"] = h5py.ExternalLink(target, "/x")
    return {"storage": "raw", "middle link": "between.h5"}.get(kind, "s.h5")


@pytest.mark.parametrize("kind", ["view", "link", "middle link", "storage"])
def test_every_file_that_holds_a_part_is_in_the_jobs_identity(kind):
    other = write_indirect(kind)
    assert summary("in.h5:/x")["mean"] == 6
    for _ in range(2):
        assert "that many bins" in refusal("in.h5:/x", *UNFINISHED, status=1)
    with open(other, "ab") as file:
        file.write(b"more")
    assert f"{other}' had" in refusal("in.h5:/x", *UNFINISHED)
    os.truncate(other, 23)
    assert f"{other}'" in refusal("in.h5:/x", "--overwrite")
    os.unlink(other)
    assert f"{other}'" in refusal("in.h5:/x", "--overwrite")


def test_overwrite_does_not_remove_a_source():
    write("s.h5", [5.0, 6.0, 7.0])
    summary("s.h5:/x")
    Path("s.h5").rename("out/s.h5")
    join_rows("view.h5", ["out/s.h5"])
    run("dump-datasets", "view.h5:/x", "-o", "out", "--overwrite", status=2)
    assert Path("out/s.h5").exists()
