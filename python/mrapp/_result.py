"""What a job leaves, read back."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Iterator, List

from . import _core
from ._formats import Csv, InputFormat, JsonLines, RecordFile, read

# The writer of text counts its lines under a name that tells what each field held.
LAYOUT_COUNTER = "mr.fields."
LITERAL, TEXT, NONE, BYTES, EMPTY = 1, 2, 4, 8, 16


class Records(List[Any]):
    """What Job.run_on returns: the output as a list, with the job's own counters."""

    def __init__(self) -> None:
        self.counters: dict[str, int] = {}


def _literal(text: str) -> Any:
    if text[:1] in ("[", "{"):
        return json.loads(text)
    if text in ("", "True", "False"):
        return text == "True" if text else None
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _parser(held: int) -> Callable[[str], Any]:
    if held & ~(LITERAL | NONE) == 0:
        return _literal
    if held & ~EMPTY == BYTES:
        return lambda text: text.encode("utf-8", "surrogateescape")
    if held == TEXT | NONE:
        return lambda text: text or None
    return str


def _line_parser(layouts: list[str]) -> Callable[[str], Any]:
    shapes = {"".join(letter if letter < "@" else "." for letter in layout) for layout in layouts}
    if len(shapes) > 1 or "?" in shapes:
        raise _core.Failed("the records cannot be read back from text, since they differ in their fields or "
                           "hold tabs or line breaks; use result.lines(), or writer=mrapp.RecordFile()")
    parsers = []
    for letters in zip(*layouts):
        if letters[0] >= "@":
            parsers.append(_parser(sum(bit for bit in (LITERAL, TEXT, NONE, BYTES, EMPTY)
                                       if any(ord(letter) & bit for letter in letters))))
    shape = shapes.pop()
    if shape == ".":
        return parsers[0]
    places: list[int | slice] = []  # of each item of the record, among the fields
    inner = shape[1:-1]
    while inner:
        start = len(parsers) - inner.count(".")
        size = inner.index(")") + 1 if inner[0] == "(" else 1
        places.append(start if size == 1 else slice(start, start + size - 2))
        inner = inner[size:]
    is_flat = shape.count("(") == 1

    def parse(line: str) -> Any:
        fields = tuple([each(text) for each, text in zip(parsers, line.split("\t", len(parsers) - 1))])
        return fields if is_flat else tuple([fields[place] for place in places])
    return parse


class Result:
    """What Job.run returns. Iterating over it reads the output's records, one part after another."""

    def __init__(self, output: str, report: str, db: str, temporary: object,
                 reader: InputFormat | None) -> None:
        self.output = output
        """The output directory, or table:NAME."""
        self.report: dict[str, Any] = json.loads(report)
        """What _report.json holds."""
        self.counters: dict[str, int] = {name: count for name, count in self.report["counters"].items()
                                         if not name.startswith(LAYOUT_COUNTER)}
        """The job's own counters, and those that start with "mr."."""
        self._directory = output if output.startswith("store:") else os.path.abspath(output)
        self._db = os.path.abspath(db)
        self._reader = reader
        self._temporary = temporary  # it is removed with this object

    def __repr__(self) -> str:
        return f"<mrapp.Result: {self.counters.get('mr.output_records', 0):,} records in {self.output!r}>"

    @property
    def parts(self) -> list[str]:
        """The paths of the output's parts, in order."""
        return [os.path.join(self._directory, name) for name in sorted(os.listdir(self._directory))
                if name.startswith("part-")]

    def lines(self) -> Iterator[str]:
        """The lines of an output that is text."""
        if parts := self.parts:
            yield from _core.RecordIterator(_core.Source.lines("utf-8", True), parts)

    def __iter__(self) -> Iterator[Any]:
        if self.output.startswith("table:"):
            from ._tables import Database
            yield from Database.open(self._db).table(self.output[len("table:"):]).scan()
            return
        parts = self.parts
        kind = os.path.basename(parts[0]).partition(".")[2] if parts else ""
        if self._layouts():  # whatever --suffix was
            yield from map(_line_parser(self._layouts()), self.lines())
        elif kind == "rec" or kind.startswith("jsonl"):
            yield from read(parts, RecordFile() if kind == "rec" else JsonLines())
        elif kind.startswith(("csv", "tsv")):
            yield from read(parts, self._reader or Csv(header_row=1))
        elif kind == "parquet":
            from ._parquet import rows_of_parts
            yield from rows_of_parts(parts)
        elif self.counters["mr.output_records"] > 0:
            raise _core.Failed(f"mrapp does not read .{kind} files back; open those of result.parts")

    def _layouts(self) -> list[str]:
        counters = (self.report.get("stages") or [self.report])[-1]["counters"]
        return [name[len(LAYOUT_COUNTER):] for name in counters if name.startswith(LAYOUT_COUNTER)]
