"""Sorted, versioned tables."""

from __future__ import annotations

import os
import threading
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Union

from . import _core
from ._core import Family, Mutation
from ._formats import InputFormat, OutputFormat, Path

Key = Union[str, bytes]


class Cell(NamedTuple):
    """One version of a column of a row. Its time is in microseconds."""

    row: str
    column: str
    value: bytes
    time: int


class Row(Mapping[str, bytes]):
    """The newest value of each column of a row. One that does not exist is empty."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = cells
        """All that were read, by column and then newest first."""
        self.key = cells[0].row if cells else ""
        self._newest: dict[str, bytes] = {}
        for cell in cells:
            self._newest.setdefault(cell.column, cell.value)

    def __getitem__(self, column: str) -> bytes:
        return self._newest[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._newest)

    def __len__(self) -> int:
        return len(self._newest)

    def __repr__(self) -> str:
        return f"<mrapp.Row {self.key!r}: {self._newest}>"


def _filter(columns: Iterable[str] | str, qualifier: str | None, since: int, until: int | None,
            versions: int | None) -> _core.Filter:
    return _core.Filter([columns] if isinstance(columns, str) else columns, qualifier, since, until, versions)


class _Writes:
    def apply(self, mutation: Mutation) -> None:
        """Makes the changes to one row: in order, and all or none."""
        raise NotImplementedError

    def put(self, row: Key, column: Key, value: Key, time: int | None = None) -> None:
        """Sets the cell family:qualifier. The time defaults to now."""
        self.apply(Mutation(row).set(column, value, time))

    def delete(self, row: Key, column: str | None = None) -> None:
        """Deletes a row, or one of its families or columns."""
        mutation = Mutation(row)
        self.apply(mutation.delete_row() if column is None
                   else mutation.delete_column(column) if ":" in column else mutation.delete_family(column))


class BatchWriter(_Writes):
    """Sends changes in large batches. Use it in a `with`, at whose end they are all durable."""

    def __init__(self, writer: _core.BatchWriter) -> None:
        self._writer = writer

    def apply(self, mutation: Mutation) -> None:
        self._writer.apply(mutation)

    def flush(self) -> None:
        """Waits until all changes so far are durable and can be read."""
        self._writer.flush()

    def __enter__(self) -> BatchWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()


class Table(_Writes):
    """A write is durable when its call returns. In a task it is made when the job commits.

    The calls that read take the same filters: `columns` are families or family:qualifier, `qualifier` is a
    regular expression, `since` and `until` bound the time, and `versions=None` gives all versions.
    """

    def __init__(self, table: _core.Table) -> None:
        self._table = table
        self.name = table.name()

    def __repr__(self) -> str:
        return f"<mrapp.Table {self.name!r}>"

    def families(self) -> list[Family]:
        """Its families, with their rules."""
        return self._table.families()

    def apply(self, mutation: Mutation) -> None:
        self._table.apply(mutation)

    def writer(self) -> BatchWriter:
        """For many changes, this is much faster than put()."""
        return BatchWriter(self._table.writer())

    def increment(self, row: Key, column: Key, amount: int = 1) -> int:
        """Adds to a counter, and returns the new count. It is refused in a task."""
        return self._table.increment(row, column, amount)

    def check_and_mutate(self, column: Key, expected: Key | None, mutation: Mutation) -> bool:
        """Applies it only if that column of its row holds `expected`, or with None is absent."""
        return self._table.check_and_mutate(column, expected, mutation)

    def get(self, row: Key, columns: Iterable[str] | str = (), *, qualifier: str | None = None,
            since: int = 0,
            until: int | None = None, versions: int | None = 1) -> Row:
        """One row."""
        return self.get_many([row], columns, qualifier=qualifier, since=since, until=until,
                             versions=versions)[0]

    def get_many(self, rows: Iterable[Key], columns: Iterable[str] | str = (), *,
                 qualifier: str | None = None,
                 since: int = 0, until: int | None = None, versions: int | None = 1) -> list[Row]:
        """A row for each key, in their order."""
        wanted = _filter(columns, qualifier, since, until, versions)
        return [Row(cells) for cells in self._table.get_many(rows, wanted, Cell)]

    def scan(self, start: Key = "", end: Key = "", *, prefix: Key = "", limit: int | None = None,
             columns: Iterable[str] | str = (), qualifier: str | None = None, since: int = 0,
             until: int | None = None, versions: int | None = 1) -> Iterator[Cell]:
        """The cells of the rows from `start` up to `end`, in order. `limit` counts rows."""
        if limit == 0:
            return
        lists = self._table.scan(_core.RowRange(start, end, prefix),
                                 _filter(columns, qualifier, since, until, versions), limit or 0)
        while cells := lists.next(Cell):
            yield from cells


def _families(families: Iterable[str | Family]) -> list[Family]:
    listed = [families] if isinstance(families, (str, Family)) else families
    return [Family(each) if isinstance(each, str) else each for each in listed]


class Database:
    """A directory of tables. mrapp.database() opens one to read and write."""

    def __init__(self, engine: _core.Database) -> None:
        self._engine = engine

    @staticmethod
    def current() -> Database:
        """That of the running job's --db."""
        return Database(_core.Database.current())

    @staticmethod
    def open(directory: Path, role: str = "") -> Database:
        """Only for reading, also while a job writes. It sees all that was written before this call."""
        return Database(_core.Database.open(os.fspath(directory), role))

    def tables(self) -> list[str]:
        """Their names."""
        return self._engine.tables()

    def table(self, name: str) -> Table:
        """One that exists."""
        return Table(self._engine.table(name))

    def create(self, name: str, families: Iterable[str | Family], *, tablet_size: int | None = None,
               splits: Iterable[Key] = (), exist_ok: bool = False) -> Table:
        """A new table. `splits` are the rows at which its first tablets start."""
        return Table(self._engine.create(name, _families(families), tablet_size, splits, exist_ok))

    def alter(self, name: str, families: Iterable[str | Family] = (), *, drop: Iterable[str] = (),
              tablet_size: int = 0) -> None:
        """Adds families or changes their rules, and drops others."""
        self._engine.alter(name, _families(families), [drop] if isinstance(drop, str) else list(drop),
                           tablet_size)

    def drop(self, name: str) -> None:
        """Removes a table."""
        self._engine.drop(name)

    def compact(self, name: str) -> None:
        """Rewrites a table, which frees the space of all that was deleted or has expired."""
        self._engine.compact(name)

    def barrier(self) -> None:
        """In with_database(), waits for every rank that is neither lost nor done."""
        self._engine.barrier()


def with_database(directory: Path, body: Callable[[Database], object], comm: Any = None, *, role: str = "",
                  store: Path = "") -> list[int]:
    """Brings the database up on the ranks of an mpi4py communicator, and calls body(db) on each.

    The body runs on another thread, and must not call MPI. Returns the ranks that were lost meanwhile.
    """
    ranks = "world" if comm is None and _core.is_one_of_several_ranks() else comm
    return _core.with_database(os.fspath(directory), role, os.fspath(store), ranks,
                               lambda engine: body(Database(engine)))


@contextmanager
def database(directory: Path, *, role: str = "") -> Iterator[Database]:
    """Brings the database up in this process for a `with`. It makes the directory if there is none."""
    news: SimpleQueue[Database | BaseException | None] = SimpleQueue()
    done = threading.Event()

    def lend(engine: _core.Database) -> None:
        news.put(Database(engine))
        done.wait()

    def serve() -> None:
        try:
            _core.with_database(os.fspath(directory), role, "", None, lend)
            news.put(None)
        except BaseException as error:
            news.put(error)

    server = threading.Thread(target=serve, name="mrapp database")
    server.start()
    try:
        opened = news.get()
        if not isinstance(opened, Database):
            raise opened or _core.Failed("the database did not start")
        yield opened
    finally:
        done.set()
        server.join()
    failure = news.get()
    if isinstance(failure, BaseException):
        raise failure


class TableCells(InputFormat):
    """Reads each Cell of an input named table:NAME. The arguments are those of Table.scan."""

    def __init__(self, columns: Iterable[str] | str = (), *, start: Key = "", end: Key = "", prefix: Key = "",
                 qualifier: str | None = None, since: int = 0, until: int | None = None,
                 versions: int | None = 1) -> None:
        self._filter = columns if isinstance(columns,
                                             str) else list(columns), qualifier, since, until, versions
        self._range = start, end, prefix

    def _source(self) -> _core.Source:
        return _core.Source.table(_filter(*self._filter), _core.RowRange(*self._range), Cell,
                                  Row if isinstance(self, TableRows) else None)

    def _source_outside_job(self) -> _core.Source:
        raise TypeError("outside a job, read a table with Table.scan()")


class TableRows(TableCells):
    """Reads each Row of an input named table:NAME."""


class TableOutput(OutputFormat):
    """The writer for an output named table:NAME. A record is (row, column, value), with or without a time."""

    def _sink(self) -> _core.Sink:
        return _core.Sink.table()
