"""HDF5 and netCDF-4 datasets, as NumPy arrays."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._convert import to_columns
from ._formats import InputFormat, OutputFormat


class Block(Mapping[str, NDArray[Any]]):
    """The same rows of one or more datasets. block["energy"] or block[0] is an array of them.

    The block lasts for one call of the map, and its arrays for as long as you like.
    """

    def __init__(self, rows: _core.Rows) -> None:
        self._rows = rows
        self._names = [name.lstrip("/") for name in rows.names()]

    def _close(self) -> None:
        self._rows.close()

    def _number(self, dataset: str | int) -> int:
        if isinstance(dataset, int):
            return range(len(self._names))[dataset]
        if dataset.lstrip("/") not in self._names:
            raise KeyError(f"{dataset!r} is not among the datasets that are read: {', '.join(self._names)}")
        return self._names.index(dataset.lstrip("/"))

    def __getitem__(self, dataset: str | int) -> NDArray[Any]:
        return self.read(dataset)

    def __contains__(self, dataset: object) -> bool:
        return isinstance(dataset, str) and dataset.lstrip("/") in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def read(self, dataset: str | int = 0, member: str = "", *, dtype: DTypeLike = None,
             decode: bool = True) -> NDArray[Any]:
        """The numbers, as int64 or float64 unless `dtype` says otherwise. One that does not fit is an error.

        netCDF's attributes are applied unless `decode` is false, and a missing number is NaN, so integers
        of which one is missing come as floats. `member` names a member of a compound dataset.
        """
        number = self._number(dataset)
        if dtype is None:
            whole = self._rows.holds_integers(number, member) and not (
                decode and self.missing(number, member).any())
            dtype = np.int64 if whole else np.float64
        kind = np.dtype(dtype).newbyteorder("=")
        return self._shaped(number, self._rows.read(number, member, kind.str[1:], decode), kind)

    def missing(self, dataset: str | int = 0, member: str = "") -> NDArray[np.bool_]:
        """For each number, whether netCDF's attributes say that it is missing."""
        number = self._number(dataset)
        return self._shaped(number, self._rows.missing(number, member), np.dtype(bool))

    def origin(self, dataset: str | int = 0) -> tuple[int, ...]:
        """Where the block starts in the dataset, on each axis."""
        return tuple(self._rows.origin(self._number(dataset)))

    def whole_shape(self, dataset: str | int = 0) -> tuple[int, ...]:
        """The shape of all of the dataset."""
        return tuple(self._rows.shape(self._number(dataset)))

    def _shaped(self, number: int, data: bytearray, kind: np.dtype[Any]) -> NDArray[Any]:
        array, extent = np.frombuffer(data, kind), self._rows.extent(number)
        # Each item may be an array itself.
        return array.reshape(extent if array.size == np.prod(extent) else [*extent, -1])


class Datasets(InputFormat):
    """Reads Blocks of HDF5 or netCDF-4 files. An input such as run.h5:/mass names its own datasets.

    With `any_axis`, datasets of one shape whose rows are large are cut into boxes.
    """

    def __init__(self, names: str | Iterable[str] = (), *, any_axis: bool = False) -> None:
        self.names = [names] if isinstance(names, str) else list(names)
        self.any_axis = any_axis

    def _source(self) -> _core.Source:
        return _core.Source.datasets(self.names, self.any_axis, Block)

    def _batch_source(self, size: int | None) -> _core.Source:
        if size is not None:
            raise ValueError("the size of a block follows the file's chunks, and cannot be given")
        return self._source().with_columns()

    def _batches_of(self, records: list[Any], size: int | None) -> list[Any]:
        return records


class DatasetWriter(OutputFormat):
    """Writes an HDF5 dataset for each column, such as {"cell": "i8", "position": ("f4", 3)}.

    A record is a tuple or a dict with a row for each. The file _all.h5 shows the parts as one.
    """

    def __init__(self, columns: Mapping[str, DTypeLike]) -> None:
        self.columns = {name: np.dtype(kind) for name, kind in columns.items()}
        for name, kind in self.columns.items():
            base = kind.base
            if base.kind not in "iuf" or base == np.float16 or not base.isnative or kind.ndim > 1:
                raise TypeError(f"the dataset {name!r} must hold integers or floats, or rows of them")

    def _described(self) -> list[tuple[str, str, int, int]]:
        return [(name, kind.base.kind, kind.base.itemsize, sum(kind.shape)) for name,
                kind in self.columns.items()]

    def _sink(self) -> _core.Sink:
        return _core.Sink.python(lambda path: _DatasetPart(path, self), ".h5", "_all.h5",
                                 lambda path, *parts: _core.join_datasets(path, self._described(), *parts))

    def _reader(self) -> InputFormat:
        return Datasets(self.columns)


def _as_dataset(name: str, values: Sequence[Any], kind: np.dtype[Any]) -> NDArray[Any]:
    given = np.array(values)
    if given.shape[1:] != kind.shape:
        raise TypeError(f"a row of the dataset {name!r} has the shape {kind.shape}, not {given.shape[1:]}")
    if kind.base.kind == "f":
        if given.dtype.kind not in "biuf":
            raise TypeError(f"the dataset {name!r} takes only numbers")
        return np.ascontiguousarray(given, kind.base)
    if given.dtype.kind not in "biu":  # NumPy takes floats for a mix of small and very large integers
        given = np.array(values, object)
        if not all(isinstance(each, (int, np.integer)) for each in given.flat):
            raise TypeError(f"the dataset {name!r} takes only integers")
    limits = np.iinfo(kind.base)
    if given.size > 0 and not limits.min <= int(given.min()) <= int(given.max()) <= limits.max:
        raise OverflowError(f"a number does not fit the dataset {name!r}, which holds {kind.base}")
    return np.ascontiguousarray(given.astype(kind.base))


class _DatasetPart:
    def __init__(self, path: str, writer: DatasetWriter) -> None:
        self._columns = writer.columns
        self._file = _core.DatasetFile(path, writer._described())
        self.close = self._file.close

    def write(self, records: list[Any]) -> None:
        names = list(self._columns)
        is_row = isinstance(records[0], tuple) and {len(record) for record in records} == {len(names)}
        columns = dict(zip(names, zip(*records))) if is_row else to_columns(records, names)
        if set(columns) != set(names):
            raise TypeError(f"the records have {', '.join(columns)}, and the writer has {', '.join(names)}")
        for number, (name, kind) in enumerate(self._columns.items()):
            self._file.append(number, _as_dataset(name, columns[name], kind))
