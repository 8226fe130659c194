"""What a job is given of HDF5 input, and what histogram makes of it."""

import numpy

from launch import joined, mrapp, run

TYPES = {"decoded": "f8", "single": "f4", "integers": "i8", "stored": "f8", "missing": "?"}


def read_back(source, *options, form="decoded", count=1, **launch):
    """The `count` datasets that `source` names, put together from blocks that cover each just once."""
    run("dump-datasets", source, "--form", form, *options, "-o", "dump", "--overwrite", **launch)
    data, fields, at = memoryview(joined("dump")), [], 0
    while at < len(data):
        size = int.from_bytes(data[at:at + 8], "little")
        kind = TYPES[form] if len(fields) % 4 == 3 else "i8"
        fields.append(numpy.frombuffer(data[at + 8:at + 8 + size], kind))
        at += 8 + size
    blocks = list(zip(*[iter(fields)] * 4))
    arrays = []
    for index in range(count):
        array, times = numpy.zeros(blocks[index][0], TYPES[form]), numpy.zeros(blocks[index][0], "u1")
        for _, origin, extent, numbers in blocks[index::count]:
            box = tuple(map(slice, origin, origin + extent))
            array[box] = numbers.reshape(extent)
            times[box] += 1
        assert (times == 1).all()
        arrays.append(array)
    return arrays if count > 1 else arrays[0]


def summary(*arguments, **launch):
    """The lines of a histogram that come before its bins."""
    mrapp("histogram", *arguments, "-o", "out", **launch)
    lines = joined("out").decode().split("below")[0].splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def refusal(*arguments, status=2, **launch):
    return mrapp("histogram", *arguments, "-o", "refused", status=status, **launch).stderr
