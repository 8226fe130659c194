"""Parquet, through pyarrow."""

from __future__ import annotations

import json
import os
from itertools import chain
from typing import Any, Iterable, Iterator, Sequence
from urllib.parse import unquote

from . import _core, _formats
from ._convert import to_arrow, to_columns
from ._formats import InputFormat, OutputFormat, Reader

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("mrapp.Parquet needs pyarrow: pip install pyarrow") from error

BATCH_ROWS = 65536
BATCH_BYTES = 16 << 20
ROW_GROUP_ROWS = 1 << 19
ROW_GROUP_BYTES = 32 << 20
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def _open(path: str, **options: Any) -> Any:
    source = _formats.open(path) if path.startswith("store:") else pa.OSFile(os.fsencode(path))
    return pq.ParquetFile(source, **options)


def _directory_values(path: str) -> dict[str, str | None]:
    """The columns that directories such as year=2024 stand for."""
    pairs = (name.partition("=") for name in path.split("/")[:-1])
    return {unquote(name): None if value == HIVE_NULL else unquote(value)
            for name, equals, value in pairs if name and equals}


def _is_integer(text: str) -> bool:
    """One with a leading zero is not, since it may be a postal code."""
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 19 and str(int(text)) == text


class Parquet(Reader, OutputFormat):
    """Reads and writes Parquet.

    As a reader it gives `map` a dict for each row, and `map_batches` a pyarrow.RecordBatch. Each row group
    can go to another task, only `columns` are read, and a directory such as year=2024 adds a column.

    As a writer it takes dicts, tuples, tables and data frames. `columns` names the fields of tuples. Their
    types are inferred and made the same in all parts, unless a pyarrow `schema` gives them.
    """

    def __init__(self, columns: Iterable[str] | None = None, *, schema: Any = None,
                 compression: str = "snappy") -> None:
        self.columns = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
        self.schema = None if schema is None else pa.schema(schema)
        self.compression = compression
        self._omits_empty_parts = schema is None  # they would have no columns
        self._is_text: dict[str, bool] = {}  # for each column that directories give

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {**vars(self), "_is_text": {}}

    def _survey(self, path: str) -> None:
        for name, value in _directory_values(path).items():
            self._is_text[name] = self._is_text.get(name, False) or not (value is None or _is_integer(value))

    def splits(self, path: str) -> Iterator[tuple[str, int]]:
        if os.path.basename(path).startswith("_"):  # such as _metadata, which has no rows of its own
            return
        file = _open(path)
        stored = file.schema_arrow.names
        added = {name: "string" if is_text else "int64" for name, is_text in self._is_text.items()
                 if name not in stored and name in (self.columns or [name])}
        for name in self.columns or ():
            if name not in stored and name not in added:
                raise _core.Refused(f"it has no column {name!r}, only {', '.join(map(repr, stored))}")
        # The checkpoint keeps these names, and so the workers learn the types that rank 0 has chosen.
        tail = f" with {json.dumps(added)}" if added else ""
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if group.num_rows > 0:
                yield f"row group {number}{tail}", max(self._bytes_of(group), 8 * group.num_rows)

    def _bytes_of(self, group: Any) -> int:
        chunks = (group.column(index) for index in range(group.num_columns))
        return sum(chunk.total_uncompressed_size for chunk in chunks if self.columns is None or any(
            f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in self.columns))

    def read_batches(self, path: str, split: str, size: int) -> Iterator[Any]:
        name, _, tail = split.partition(" with ")
        number, added = int(name.split()[-1]), json.loads(tail or "{}")
        # With a buffer a row group is streamed, and so may be larger than memory.
        file = _open(path, buffer_size=1 << 20, pre_buffer=False)
        group = file.metadata.row_group(number)
        size = size or max(1, min(BATCH_ROWS, BATCH_BYTES * group.num_rows // (self._bytes_of(group) + 1)))
        stored = None if self.columns is None else [each for each in self.columns if each not in added]
        values = _directory_values(path)
        for batch in file.iter_batches(size, [number], stored, use_threads=False):
            for column, kind in added.items():
                value = pa.scalar(values.get(column), pa.string()).cast(kind)
                batch = pa.RecordBatch.from_arrays([*batch.columns, pa.repeat(value, len(batch))],
                                                   [*batch.schema.names, column])
            yield batch if self.columns in (None, batch.schema.names) else batch.select(self.columns)

    def read(self, path: str, split: str) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(batch.slice(start, 1024).to_pylist()
                                   for batch in self.read_batches(path, split, 0)
                                   for start in range(0, len(batch), 1024))

    def _batches_of(self, records: list[Any], size: int | None) -> list[Any]:
        are_rows = records and isinstance(records[0], dict)
        tables = [pa.table(to_columns(records, None))] if are_rows else map(to_arrow, records)
        return [batch for table in tables
                for batch in (table if self.columns is None else table.select(self.columns)).to_batches(size)]

    def _sink(self) -> _core.Sink:
        return _core.Sink.python(lambda path: _Part(path, self), ".parquet", "_common_metadata", self._join)

    def _reader(self) -> InputFormat:
        return Parquet()

    def _join(self, path: str, directory: str, names: list[str]) -> None:
        """Each task inferred its own types. The parts whose types are not those of all are written again."""
        parts = [os.path.join(directory, name) for name in names]
        schemas = [] if self.schema else [_open(part).schema_arrow for part in parts]
        common = self.schema or _unified(schemas)
        for part, schema in zip(parts, schemas):
            if schema.equals(common):
                continue
            if part.startswith("store:"):
                raise _core.Failed(f"{part} has other types than the other parts; give the writer a schema")
            # In the job's own directory, which a restart clears. The part is replaced only when whole.
            _copy(part, path, common, self.compression).close()
            with open(path, "rb") as copy:
                os.fsync(copy.fileno())
            os.replace(path, part)
        pq.write_metadata(common, path)


def _unified(schemas: Sequence[Any]) -> Any:
    try:
        return pa.unify_schemas(schemas, promote_options="permissive") if schemas else pa.schema([])
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise TypeError(f"the records make no one table: {error}") from None


def _conformed(table: Any, schema: Any) -> Any:
    """A number that the new type cannot hold is an error."""
    if table.schema.equals(schema):
        return table
    for name in table.column_names:
        if name not in schema.names:
            raise TypeError(f"the writer's schema has no column {name!r}")
    return pa.Table.from_arrays([table[field.name].cast(field.type) if field.name in table.column_names
                                 else pa.nulls(len(table), field.type) for field in schema], schema=schema)


def _new_file(path: str, schema: Any, compression: str) -> Any:
    return pq.ParquetWriter(path, schema, compression=compression)


def _copy(source: str, target: str, schema: Any, compression: str) -> Any:
    """Returns the new file's writer, still open."""
    old, new = _open(source), _new_file(target, schema, compression)
    for number in range(old.num_row_groups):
        new.write_table(_conformed(old.read_row_group(number, use_threads=False), schema), ROW_GROUP_ROWS)
    return new


def _array(name: str, values: Sequence[Any], kind: Any) -> Any:
    try:
        # pa.array is slower, and imports pandas, which would take 50 MB in every rank.
        if (plain := _core.arrow_buffers(values)) and (kind is None or str(kind) == plain[0]):
            return pa.Array.from_buffers(pa.type_for_alias(plain[0]), len(values),
                                         [None, *map(pa.py_buffer, plain[1:])])
        # pyarrow would cut 1.5 to 1.
        if kind is not None and pa.types.is_integer(kind) and float in set(map(type, values)):
            return pa.array(values).cast(kind)
        return pa.array(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise TypeError(f"the column {name!r} cannot be written: {error}") from None


class _Part:
    """One file of the output."""

    def __init__(self, path: str, writer: Parquet) -> None:
        self._path = path
        self._format = writer
        self._file: Any = None
        self._tables: list[Any] = []
        self._rows = self._bytes = 0

    def write_pairs(self, keys: list[Any], values: list[Any]) -> None:
        self.write(values, keys)

    def write(self, records: list[Any], keys: list[Any] | None = None) -> None:
        schema, names = self._format.schema, self._format.columns
        kinds = {} if schema is None else dict(zip(schema.names, schema.types))
        columns = to_columns(records, names or list(kinds) or None, keys)
        if names:
            columns = {name: columns.get(name, [None] * len(records)) for name in names}
        arrays = [_array(name, values, kinds.get(name)) for name, values in columns.items()]
        self._add(pa.Table.from_arrays(arrays, list(columns)))

    def write_table(self, table: Any) -> None:
        self._add(table.select(self._format.columns) if self._format.columns else table)

    def _add(self, table: Any) -> None:
        self._tables.append(table if self._format.schema is None else _conformed(table, self._format.schema))
        self._rows += len(table)
        self._bytes += table.get_total_buffer_size()  # a slice keeps all that it was cut from
        if len(self._tables) >= 256:  # each has an overhead of its own
            self._tables = [self._joined()]
        if self._rows >= ROW_GROUP_ROWS or self._bytes >= ROW_GROUP_BYTES:
            self._write_row_group()

    def _joined(self) -> Any:
        written = [self._file.schema] if self._file else []
        schema = self._format.schema or _unified(written + [table.schema for table in self._tables])
        tables = [_conformed(table, schema) for table in self._tables]
        return pa.concat_tables(tables).combine_chunks() if tables else schema.empty_table()

    def _write_row_group(self) -> None:
        table = self._joined()
        if self._file is None:
            self._file = _new_file(self._path, table.schema, self._format.compression)
        elif not table.schema.equals(self._file.schema):  # as when a column had been all None
            self._file.close()
            os.replace(self._path, self._path + ".old")
            self._file = _copy(self._path + ".old", self._path, table.schema, self._format.compression)
            os.remove(self._path + ".old")
        if len(table) > 0:
            self._file.write_table(table, 2 * ROW_GROUP_ROWS)
        self._tables, self._rows, self._bytes = [], 0, 0

    def close(self) -> None:
        self._write_row_group()
        self._file.close()


def rows_of_parts(paths: list[str]) -> Iterator[dict[str, Any]]:
    """Unlike a reader, it takes no column from the directory's name."""
    return (row for path in paths for batch in _open(path).iter_batches(1024) for row in batch.to_pylist())
