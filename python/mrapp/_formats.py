"""Readers and writers that need no other library."""

from __future__ import annotations

import io
import os
import typing
from itertools import islice
from typing import Any, BinaryIO, Iterable, Iterator, NamedTuple, Union

from . import _core

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]

LIST_SIZE = 1024


def path_list(paths: Paths) -> list[str]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [os.fsdecode(paths)]
    return [os.fsdecode(path) for path in paths]


class InputFormat:
    """What can be a map's `reader`. For a format of your own, derive from Reader."""

    def _source(self) -> _core.Source:
        raise NotImplementedError

    def _source_outside_job(self) -> _core.Source:
        return self._source()

    def _batch_source(self, size: int | None) -> _core.Source:
        return self._source().in_batches(size or LIST_SIZE)

    def _batches_of(self, records: list[Any], size: int | None) -> list[Any]:
        """For Job.run_on."""
        return list(_in_lists(records, size or LIST_SIZE))


class OutputFormat:
    """What can be a job's `writer`. For a format of your own, derive from Writer."""

    _omits_empty_parts = False

    def _sink(self) -> _core.Sink:
        raise NotImplementedError

    def _reader(self) -> InputFormat | None:
        """For the next stage of a pipeline."""
        return None


def _in_lists(records: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(records)
    while batch := list(islice(rest, size)):
        yield batch


def _checked_encoding(encoding: str | None) -> str | None:
    if encoding is None or encoding == "utf-8":
        return encoding
    import codecs
    name = codecs.lookup(encoding).name
    return "utf-8" if name == "utf-8-sig" else name


class Text(InputFormat, OutputFormat):
    """The default reader and writer.

    It reads lines without their endings, or what --delimiter or --record-size says. With `encoding=None`
    they are bytes. It writes a line of UTF-8 for each record, with tabs between the fields.
    """

    def __init__(self, encoding: str | None = "utf-8") -> None:
        self.encoding = _checked_encoding(encoding)
        if self.encoding and self.encoding.startswith(("utf-16", "utf-32")):
            raise ValueError(f"lines of {encoding} cannot be split; convert the files with iconv")

    def _source(self) -> _core.Source:
        return _core.Source.text(self.encoding)

    def _source_outside_job(self) -> _core.Source:
        return _core.Source.lines(self.encoding, False)

    def _sink(self) -> _core.Sink:
        if self.encoding not in ("utf-8", None):
            raise ValueError("text is written as UTF-8; yield bytes for another encoding")
        return _core.Sink.text()

    def _reader(self) -> InputFormat:
        return self


class KeyValueLines(InputFormat):
    """Reads each line as (key, value), cut at its first tab."""

    def _source(self) -> _core.Source:
        return _core.Source.key_value_lines()


class JsonLines(InputFormat, OutputFormat):
    """Reads what json.loads would give for each line, and writes each record as a line of JSON.

    With `fields`, only those members of each document are made, which is faster.
    """

    def __init__(self, fields: Iterable[str] | None = None) -> None:
        self.fields = None if fields is None else [fields] if isinstance(fields, str) else list(fields)

    def _source(self) -> _core.Source:
        return _core.Source.json_lines(self.fields)

    def _sink(self) -> _core.Sink:
        return _core.Sink.json_lines()

    def _reader(self) -> InputFormat:
        return JsonLines()


class Csv(InputFormat, OutputFormat):
    """Reads CSV or TSV as a dict of str for each row, and writes dicts or tuples under a header.

    It finds each file's separator, and its header below any title. `columns` are those to read, or to write.
    With `header=False` the columns are named "1", "2" and so on.
    """

    def __init__(self, columns: Iterable[str] = (), *, separator: str = "", header: bool = True,
                 header_row: int = 0, quotes: bool = True, short_rows: bool = False) -> None:
        if len(separator.encode()) > 1:
            raise ValueError("the separator is one character of ASCII")
        self.columns = [columns] if isinstance(columns, str) else list(columns)
        self.separator = separator
        self.header = header
        self.header_row = header_row
        self.quotes = quotes
        self.short_rows = short_rows
        self._omits_empty_parts = not self.columns  # they would have no header

    def _source(self) -> _core.Source:
        return _core.Source.csv(self)

    def _sink(self) -> _core.Sink:
        return _core.Sink.csv(self)

    def _reader(self) -> InputFormat:
        return Csv(separator=self.separator or ",", header=self.header, header_row=1, quotes=self.quotes)


class RecordFile(InputFormat, OutputFormat):
    """Checksummed files that keep every record's types. They may hold pickles, so read only your own."""

    def _source(self) -> _core.Source:
        return _core.Source.record_file()

    def _sink(self) -> _core.Sink:
        return _core.Sink.record_file()

    def _reader(self) -> InputFormat:
        return self


class WholeFiles(InputFormat):
    """Reads each file, decompressed, as one str; or with `encoding=None`, as bytes."""

    def __init__(self, encoding: str | None = "utf-8") -> None:
        self.encoding = _checked_encoding(encoding)

    def _source(self) -> _core.Source:
        return _core.Source.whole_files(self.encoding)


class FileNames(InputFormat):
    """Gives each file's path, for a map that opens it. Each file is a task."""

    def _source(self) -> _core.Source:
        return _core.Source.file_names()


class Sequence(NamedTuple):
    """A record of FASTA or FASTQ. The name is the header without its > or @."""

    name: str
    bases: str
    quality: str


class Fasta(InputFormat):
    """Reads a Sequence for each record."""

    def _source(self) -> _core.Source:
        return _core.Source.fasta(Sequence)


class Fastq(InputFormat):
    """Reads a Sequence for each record."""

    def _source(self) -> _core.Source:
        return _core.Source.fastq(Sequence)


class Bases(InputFormat):
    """Reads the bases of FASTA or FASTQ a line at a time, each with the next `overlap` of its sequence."""

    def __init__(self, overlap: int) -> None:
        self.overlap = overlap

    def _source(self) -> _core.Source:
        return _core.Source.bases(self.overlap)


class Items(InputFormat):
    """Gives these items in place of files, as for a parameter sweep. Every rank must make the same ones."""

    def __init__(self, items: Iterable[Any]) -> None:
        if isinstance(items, (set, frozenset)):
            raise TypeError("the order of a set differs between ranks; use sorted()")
        is_indexed = isinstance(items, (list, tuple, range)) or type(items).__name__ == "ndarray"
        self.items: typing.Sequence[Any] = items if is_indexed else list(items)  # type: ignore[assignment]

    def _source(self) -> _core.Source:
        return _core.Source.items(self.items)

    def _source_outside_job(self) -> _core.Source:
        raise TypeError("Items reads no files")


class Reader(InputFormat):
    """The base of a reader in Python. Define read(), and splits() if a file has parts."""

    def splits(self, path: str) -> Iterable[tuple[str, int]]:
        """The name and size of each part of the file that can be read alone.

        The size is the amount of work in bytes, and at least the number of records. Rank 0 asks once.
        """
        return [("the file", _core.RandomAccessFile(path).size() + (1 << 16))]

    def read(self, path: str, split: str) -> Iterable[Any]:
        """The records of one part."""
        raise NotImplementedError

    def read_batches(self, path: str, split: str, size: int) -> Iterable[Any]:
        """The same in batches, each with a len() of at most `size`. A `size` of 0 leaves that open."""
        return _in_lists(self.read(path, split), size or LIST_SIZE)

    def _survey(self, path: str) -> None:
        """Rank 0 calls it for every file before it calls splits() for any."""

    def _source(self) -> _core.Source:
        return _core.Source.python(self, None)

    def _batch_source(self, size: int | None) -> _core.Source:
        return _core.Source.python(self, size or 0)


class PartWriter(typing.Protocol):
    """What Writer.open returns."""

    def write(self, records: list[Any]) -> None:
        """Takes the next records."""

    def close(self) -> None:
        """Ends the file. It is not called if the task fails."""


class Writer(OutputFormat):
    """The base of a writer in Python. Set `extension`, and define open()."""

    extension = ".out"

    def open(self, path: str) -> PartWriter:
        """Creates one part of the output. The engine renames it once its task has won."""
        raise NotImplementedError

    def _sink(self) -> _core.Sink:
        return _core.Sink.python(self.open, self.extension, "", None)


class _RangeReader(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._file = _core.RandomAccessFile(path)
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset + (0, self._offset, self._file.size())[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._offset, len(buffer))
        buffer[:len(data)] = data
        self._offset += len(data)
        return len(data)


def open(path: Path) -> BinaryIO:
    """Opens a file to read its bytes as they are stored. During a job it may be in the chunk store."""
    return io.BufferedReader(_RangeReader(os.fspath(path)), 1 << 16)


def read(paths: Paths, reader: InputFormat | None = None) -> Iterator[Any]:
    """The records of some files, directories and globs, read in this process. The default is lines."""
    source = checked_reader(reader or Text())._source_outside_job()
    files = path_list(paths)
    for file in _core.list_files(files) if isinstance(reader, Reader) else ():
        reader._survey(file)  # type: ignore[union-attr]
    return _core.RecordIterator(source, files)


def checked_reader(reader: Any) -> InputFormat:
    if not isinstance(reader, InputFormat):
        raise TypeError(f"a reader is an object such as mrapp.JsonLines(), and {reader!r} is none")
    return reader
