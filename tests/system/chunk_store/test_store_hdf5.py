"""HDF5 input and output in the store."""

from pathlib import Path

import h5py
import numpy
import pytest

from launch import joined, mrapp, outputs, run
from store import Store

GENERATOR = numpy.random.default_rng(5)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def write_runs():
    """Each file takes several of the store's chunks."""
    Path("in/raw").mkdir(parents=True)
    masses = [GENERATOR.integers(1, 100, 20_000).astype("f8") for _ in range(2)]
    for index, (mass, layout) in enumerate(zip(masses, [{}, {"chunks": True, "compression": "gzip"}])):
        with h5py.File(f"in/raw/run{index}.h5", "w") as file:
            file.create_dataset("mass", data=mass, **layout)
            file.create_dataset("position", data=GENERATOR.random((len(mass), 3)), **layout)
    return numpy.concatenate(masses)


@pytest.mark.parametrize("source, options", [
    ("raw/run{0,1}.h5:/mass", ["--split-size", 50_000]), ("raw/run*.h5:mass", ["--task-timeout", 60]),
    ("views/all.h5:/virtual", []), ("links.h5:/linked", [])])
def test_input_gives_what_plain_files_give(store, source, options):
    mass = write_runs()
    Path("in/views").mkdir()
    with h5py.File("in/views/all.h5", "w") as file:
        layout = h5py.VirtualLayout(mass.shape, "f8")
        for index in 0, 1:
            layout[index * 20_000:(index + 1) * 20_000] = h5py.VirtualSource(
                f"../raw/run{index}.h5", "mass", (20_000,))
        file.create_virtual_dataset("virtual", layout)
    with h5py.File("in/links.h5", "w") as file:
        file["linked"] = h5py.ExternalLink("raw/run1.h5", "/mass")
    store.fs("put", "in", "/in")
    mrapp("histogram", f"in/{source}", "-o", "plain")
    Path("in").rename("moved")
    # A link leads to the file beside it in the store, and not to one below the working directory.
    Path("raw").mkdir()
    with h5py.File("raw/run1.h5", "w") as file:
        file["mass"] = [1.0]
    store.run("mrapp", "histogram", f"store:/in/{source}", *options, "-o", "out")
    assert joined("out") == joined("plain")
    assert f"count\t{20_000 if 'linked' in source else 40_000}\n" in joined("out").decode()


def test_a_job_ends_while_rank_0_is_still_summing_its_input(store):
    with h5py.File("in.h5", "w") as file:
        file["small"], file["large"] = [1.0], numpy.zeros(5_000_000)
    store.fs("put", "in.h5", "/in.h5", "--replicas", 1)
    store.run("mrapp", "histogram", "store:/in.h5:/small", "--min", 0, "--max", 2, "-o", "out")
    assert joined("out").startswith(b"count\t1\n")


def test_output_and_its_view_are_in_the_store(store):
    mass = write_runs()
    store.fs("put", "in", "/in")
    run("example-density", "in/raw", "-R", 3, "-o", "plain")
    store.run("example-density", "store:/in/raw", "-R", 3, "-o", "store:/out")
    assert store.get("/out") == outputs("plain") and len(outputs("plain")) == 3
    with h5py.File("got/it/_all.h5") as file:
        assert file["mass"][:].sum() == mass.sum()
    mrapp("histogram", "plain/_all.h5:/mass", "-o", "expected")
    store.run("mrapp", "histogram", "store:/out/_all.h5:/mass", "-o", "found")
    assert joined("found") == joined("expected")


@pytest.mark.parametrize("data, message", [(b"CDF\1" + bytes(100), "nccopy"), (b"text\n", "signature")])
def test_a_file_of_another_format_is_named(store, data, message):
    store.put(data, "/in.nc")
    log = store.run("mrapp", "histogram", "store:/in.nc:/x", "-o", "out", status=2).stderr
    assert "'store:/in.nc'" in log and message in log
