"""What the C++ side asks Python to do with the objects that it does not know."""

from __future__ import annotations

import json
import os
from itertools import chain
from typing import Any, Iterator, Sequence

PACKAGE = os.path.dirname(__file__) + os.sep


def describe(error: BaseException) -> str:
    """One line that names the error, and then its traceback."""
    import traceback
    if type(error).__name__ == "BdbQuit":
        return "bdb.BdbQuit"
    while error.__traceback__ and error.__traceback__.tb_frame.f_code.co_filename.startswith(PACKAGE):
        error.__traceback__ = error.__traceback__.tb_next
    first = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
    if isinstance(error, SystemExit):
        first = f"sys.exit({error.code!r}) was called, which a task must not do"
    if hasattr(error, "_mrapp_place"):
        first += f" (in {error._mrapp_place})"
    if error.__traceback__ is None:
        return first
    lines = "".join(traceback.format_exception(type(error), error, error.__traceback__)).splitlines()
    lines = [line if len(line) <= 300 else line[:300] + "..." for line in lines]
    if len(lines) > 70:  # the engine keeps only so much, and the end matters most
        lines[20:-45] = ["  ..."]
    return "\n".join([first[:1000], *lines])


def _for_json(item: Any) -> Any:
    if hasattr(item, "tolist"):
        return item.tolist()
    if hasattr(item, "as_py"):
        return item.as_py()
    if isinstance(item, (set, frozenset)):
        return sorted(item, key=lambda member: (isinstance(member, str), member))
    if isinstance(item, (bytes, bytearray)):
        return item.decode("utf-8", "surrogateescape")
    if hasattr(item, "__dataclass_fields__"):
        return {name: getattr(item, name) for name in item.__dataclass_fields__}
    kind: Any = type(item)
    if kind.__str__ is object.__str__:
        raise TypeError(f"a {kind.__name__} has no form as text; convert it, or use the writer "
                        "mrapp.RecordFile()")
    return str(item)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_for_json).encode
_encode_ascii = json.JSONEncoder(separators=(",", ":"), default=_for_json).encode


def to_json(item: Any) -> str:
    text = _encode(item)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:  # only an escape keeps a lone surrogate valid
            return _encode_ascii(item)
    return text


def json_line(record: Any) -> str:
    if type(record) is tuple and len(record) == 2:
        return to_json({"key": record[0], "value": record[1]})
    return to_json(record._asdict() if hasattr(record, "_asdict") else record)


def to_text(field: Any) -> tuple[str, bool]:
    """A field's text, and whether that is JSON."""
    plain = field if isinstance(field, (dict, list, tuple, int)) else _for_json(field)
    return (plain, False) if isinstance(plain, str) else (to_json(plain), True)


def to_array(numbers: list[Any], shape: list[int]) -> Any:
    import numpy
    is_whole = all(type(number) is int for number in numbers)
    return numpy.array(numbers, numpy.int64 if is_whole else numpy.float64).reshape(shape)


def from_datetime64(moments: Any) -> Any:
    """NumPy would give a number for one in nanoseconds."""
    import numpy
    if numpy.datetime_data(moments.dtype)[0] not in ("ns", "ps", "fs", "as"):
        return moments.tolist()
    coarse = moments.astype("datetime64[us]")
    if ((coarse == moments) | numpy.isnat(moments)).all():
        return coarse.tolist()
    return list(moments) if moments.ndim else moments


def simplify(column: Any) -> Any:
    """The items of a column, as a list."""
    if hasattr(column, "isna"):
        return [None if missing else item for item, missing in zip(column.tolist(), column.isna())]
    for method in "to_pylist", "to_list":
        if hasattr(column, method):
            return getattr(column, method)()
    import numpy
    array = numpy.asanyarray(column)
    if array.ndim > 1:
        return list(array)
    if array.dtype.kind == "M":
        return from_datetime64(array)
    if array.dtype.kind == "m":
        return list(array)
    return array.tolist()


def to_arrow(table: Any) -> Any:
    import pyarrow
    if type(table).__module__.startswith("pandas"):
        # An index that has a name holds data, as after groupby.
        table = table.reset_index() if any(table.index.names) else table
        return pyarrow.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(None)
    return table.to_arrow() if hasattr(table, "to_arrow") else pyarrow.table(table)


def columns_of(table: Any) -> tuple[Any, ...]:
    return tuple(to_arrow(table).columns)


def rows_of(table: Any) -> Iterator[dict[str, Any]]:
    return chain.from_iterable(batch.to_pylist() for batch in to_arrow(table).to_batches(4096))


def _spread(name: str, fields: Sequence[Any], top: bool) -> Iterator[tuple[str, Sequence[Any]]]:
    first = fields[0]
    if isinstance(first, dict) and (top or name == "value"):
        if not all(isinstance(field, dict) for field in fields):
            raise TypeError("some records are dicts and some are not, so they make no table")
        for member in dict.fromkeys(chain.from_iterable(fields)):
            yield member, [field.get(member) for field in fields]
    elif isinstance(first, tuple) and first:
        if not all(issubclass(kind, tuple)
                   for kind in set(map(type, fields))) or len(set(map(len, fields))) > 1:
            raise TypeError("the records differ in their number of fields, so they make no table")
        unnamed = ["key", "value"] if top and len(first) == 2 else [f"{name}_{i}" for i in range(len(first))]
        for member, column in zip(getattr(first, "_fields", unnamed), zip(*fields)):
            yield from _spread(member, column, False) if top else [(member, column)]
    else:
        yield name, fields


def to_columns(records: list[Any], names: Sequence[str] | None,
               keys: list[Any] | None = None) -> dict[str, Sequence[Any]]:
    """Dicts keep their names, and the fields of tuples take `names`. With `keys`, the records are values."""
    columns = [*_spread("key", keys, False), *_spread("value", records, False)] if keys else [
        *_spread("value", records, True)]
    if names is not None and (keys or not isinstance(records[0], dict)):
        if len(names) != len(columns):
            raise TypeError(f"the writer has {len(names)} columns, and a record has {len(columns)} fields")
        return dict(zip(names, (column for _, column in columns)))
    if len(dict(columns)) != len(columns):
        raise TypeError("two fields of the records have one name; give the writer its columns")
    return dict(columns)
