"""netCDF's attributes, with netCDF4-python as the answer."""

import os
import shutil
from pathlib import Path

import h5py
import netCDF4
import numpy
import pytest
from numpy import float32, int8, int16
from numpy.testing import assert_array_equal

from datasets import read_back, refusal, summary
from launch import SOURCE, mrapp, report, run

pytestmark = pytest.mark.filterwarnings("ignore:WARNING", "ignore:invalid")
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", ">i2", ">f4"]
ATTRIBUTES = [
    {}, {"_FillValue": 7}, {"_FillValue": False}, {"missing_value": 3},
    {"missing_value": [3, 5], "_FillValue": 7},
    {"missing_value": 3.5}, {"missing_value": 0.1}, {"missing_value": 70_000}, {"missing_value": numpy.nan},
    {"valid_range": [2, 100], "valid_min": 50}, {"valid_min": 2}, {"valid_max": 100},
    {"valid_range": [1, 2, 3], "valid_max": 100}, {"valid_range": [2.5, 100]},
    {"scale_factor": float32(0.1)}, {"add_offset": float32(0.1)},
    {"scale_factor": float32(0.01), "add_offset": float32(273.15), "_FillValue": 7, "valid_max": 100},
    {"scale_factor": float32(1), "add_offset": float32(0)}, {"scale_factor": float32(1)},
    {"scale_factor": [2.0, 3.0], "add_offset": 1.0}, {"scale_factor": "none"}, {"_Unsigned": "true"}]
# NumPy 1 and 2 differ on a float32 array times a float64, so these are not tried on one.
DOUBLES = [{"scale_factor": 0.01, "add_offset": 273.15}, {"scale_factor": 0.1, "add_offset": float32(0.1)}]
UNSIGNED = [("i1", {"_Unsigned": "true", "_FillValue": -1, "valid_range": int8([2, -3])}),
            ("i2", {"_Unsigned": "True", "missing_value": int16(-2), "scale_factor": float32(0.5)})]


def add_variable(file, name, kind, attributes):
    variable = file.createVariable(name, kind, ["x"], fill_value=attributes.get("_FillValue"),
                                   endian="big" if ">" in kind else "native")
    variable.set_auto_maskandscale(False)
    for key, value in attributes.items():
        if key != "_FillValue":
            variable.setncattr(key, value)
    numbers = numpy.array([0, 1, 2, 3, 5, 7, 50, 100, 101, 127, -1, -2, -3, 70_000, 2**24 + 1, 9, 9, 9])
    numbers = numbers.astype(kind)
    numbers[-1] = netCDF4.default_fillvals[kind[-2:]]
    if "f" in kind:
        numbers[-3:-1] = [0.1, numpy.nan]
    variable[:] = numbers


def test_every_type_and_attribute_is_decoded_as_by_netcdf4_python():
    cases = [(kind, each) for kind in TYPES for each in ATTRIBUTES + DOUBLES * ("f4" not in kind)] + UNSIGNED
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 18)
        for index, case in enumerate(cases):
            add_variable(file, f"v{index}", *case)
    source = "a.nc:" + ",".join(f"/v{index}" for index in range(len(cases)))
    forms = [read_back(source, form=form, count=len(cases))
             for form in ["decoded", "single", "missing", "stored"]]
    with netCDF4.Dataset("a.nc") as file:
        for case, variable, decoded, single, missing, stored in zip(cases, file.variables.values(), *forms):
            expected = variable[:]
            assert_array_equal(missing, numpy.ma.getmaskarray(expected), str(case))
            assert_array_equal(decoded, expected.astype("f8").filled(numpy.nan), str(case))
            assert_array_equal(single, expected.astype("f4").filled(numpy.nan), str(case))
            variable.set_auto_maskandscale(False)
            assert_array_equal(stored, variable[:].astype("f8"), str(case))


def test_histogram_counts_missing_numbers_apart():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 100_000)
        file.createVariable("t", "f4", ["x"])[:4] = [1, 2, 6, numpy.nan]
        file.createVariable("big", "i8", ["x"])[:2] = [2**62 + 3, -2**62]
        file["t"].missing_value = 0.1
    assert summary("a.nc:/t", "--split-size", "100K", ranks=3) == {
        "count": 3, "nan": 1, "missing": 99_996, "min": 1, "max": 6, "mean": 3}
    assert summary("a.nc:/big", "--overwrite")["mean"] == 1.5
    assert summary("a.nc:/t", "--stored", "--overwrite")["max"] == float32(netCDF4.default_fillvals["f4"])
    errors = mrapp("histogram", "a.nc:/t", "-o", "other").stderr
    assert errors.count("missing_value of 'a.nc:/t' is ignored") == 1


def test_an_integer_is_never_made_of_a_missing_or_fractional_number():
    with h5py.File("a.h5", "w") as file:
        for name, attributes in {"whole": {"scale_factor": 2.0}, "half": {"scale_factor": 0.5},
                                 "gap": {"_FillValue": 3}}.items():
            file.create_dataset(name, data=[1, 2, 3]).attrs.update(attributes)
    assert read_back("a.h5:/whole", form="integers").tolist() == [2, 4, 6]
    for name, cause in [("half", "does not fit"), ("gap", "a number is missing")]:
        failed = run("dump-datasets", f"a.h5:/{name}", "--form", "integers", "-o", name, status=1)
        assert cause in failed.stderr


def test_only_netcdf_has_a_default_fill():
    with h5py.File("a.h5", "w") as file:
        file["x"] = [0, 1]
        file["x"].make_scale()
        for name, options in {"plain": {}, "filled": {"fillvalue": 65535},
                              "old": {"fillvalue": 65535, "track_order": True}}.items():
            file.create_dataset(name, data=[1, 65535], dtype="u2", **options).dims[0].attach_scale(file["x"])
        file.create_dataset("signed", data=[1, -2], dtype="i2").attrs["_Unsigned"] = "false"
    assert_array_equal(read_back("a.h5:/plain,/filled,/old,/signed", count=4),
                       [[1, 65535], [1, 65535], [1, numpy.nan], [1, -2]])


def test_a_dimension_is_not_taken_for_a_variable():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("y", 3)
        file.createVariable("x", "i4", ["y"])[:] = [4, 5, 6]
    assert read_back("a.nc:/x").tolist() == [4, 5, 6]
    assert "'/y' is a netCDF dimension" in refusal("a.nc:/y")


@pytest.mark.parametrize("kind", ["CLASSIC", "64BIT_OFFSET", "64BIT_DATA"])
def test_netcdf_3_is_refused_with_the_way_to_convert_it(kind):
    netCDF4.Dataset("a.nc", "w", format=f"NETCDF3_{kind}").close()
    assert "nccopy -k nc4" in refusal("a.nc:/t")


def test_a_job_of_the_first_release_never_mixes_stored_and_decoded_numbers():
    """Each had finished its first pass over [100, 200, 600], of which `packed` has a scale_factor."""
    shutil.copytree(SOURCE / "tests/fixtures/histogram-1", ".", dirs_exist_ok=True)
    os.utime("a.h5", (1e9, 1e9))
    errors = mrapp("histogram", "a.h5:/packed", "-o", "packed", "--accept-rebuilt", status=2).stderr
    assert "after an upgrade (with netCDF's attributes applied)" in errors
    assert summary("a.h5:/packed", "--overwrite")["mean"] == 150
    shutil.rmtree("out")
    Path("plain").rename("out")
    assert summary("a.h5:/plain", "--accept-rebuilt")["mean"] == 300
    assert report("out")["stages"][0]["replayed"]
