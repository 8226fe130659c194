"""From what the user has defined to what the engine runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Sequence

from . import _core, _steps
from ._formats import InputFormat, Items, OutputFormat, RecordFile, Text, checked_reader, path_list
from ._steps import Option, Reducer, SideData, Step

if TYPE_CHECKING:
    from ._pipeline import Stage

# The version of keys and values in map output. A job does not resume across a change.
ENCODING = "python 1"
IS_GENERATOR = 0x20  # in co_flags


def _same(record: Any) -> Any:
    yield record


class Input:
    """Some files, and how they are read and mapped. With no `paths` they are the job's own."""

    def __init__(self, function: Any, reader: InputFormat | None, *, paths: Any = None,
                 batches: bool = False, size: int | None = None) -> None:
        if size is not None and size < 1:
            raise ValueError("the size of a batch must be at least 1")
        self.step = Step(function, "map")
        self.reader = reader and checked_reader(reader)
        is_kept = paths is None or isinstance(paths, Option) or hasattr(paths, "_writer")
        self.paths = paths if is_kept else path_list(paths)
        self.batches = batches
        self.size = size

    def path_list(self) -> list[str]:
        paths = self.paths.value if isinstance(self.paths, Option) else self.paths
        return path_list(paths) if paths else []

    def format(self, stages: Sequence[Stage] = ()) -> InputFormat:
        if self.reader:
            return self.reader
        stages = [self.paths] if hasattr(self.paths, "_writer") else stages
        readers = [stage._writer._reader() for stage in stages] or [Text()]
        if readers[0] is None or len({type(reader) for reader in readers}) > 1:
            raise TypeError("give this map a reader, since its stages' writers do not name one")
        return readers[0]

    def source(self, stages: Sequence[Stage] = ()) -> _core.Source:
        reader = self.format(stages)
        return reader._batch_source(self.size) if self.batches else reader._source()


class Definition:
    """All that the calls on a Job have said."""

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        self.description = description
        self.map: Input | None = None
        self.other_inputs: list[Input] = []
        self.combine: Reducer | Callable[..., Any] | None = None
        self.reduce: Reducer | Step | None = None
        self.writer: OutputFormat | None = None
        self.partition: Callable[..., Any] | None = None
        self.group: Callable[..., Any] | None = None
        self.by_range = self.splits_keys = self.omits_empty_parts = False
        self.options: list[Option[Any]] = []
        self.side_data: list[SideData[Any]] = []
        self.stages: Callable[..., Any] | None = None

    def set_map(self, main: Input, writer: OutputFormat | None) -> None:
        # In a notebook a cell may run again. Two maps by different names are a mistake.
        old, new = (getattr(each and each.step.target, "__qualname__", "") for each in (self.map, main))
        if old and new and old != new:
            raise ValueError(f"the job has a map already, {old}; join them, or use job.input() or stages")
        self.map = main
        self.set_writer(writer)

    def set_writer(self, writer: OutputFormat | None) -> None:
        if writer is not None and not isinstance(writer, OutputFormat):
            raise TypeError(f"a writer is an object such as mrapp.JsonLines(), and {writer!r} is none")
        self.writer = writer or self.writer

    def set_combine(self, function: Any) -> None:
        code = getattr(function, "__code__", None)
        if not isinstance(function, Reducer) and (not callable(function) or code and (
                code.co_flags & IS_GENERATOR or code.co_varnames[:code.co_argcount][-1:] == ("values",))):
            raise TypeError("a combiner takes two values and returns one, as in lambda a, b: a + b")
        self.combine = function

    def add_option(self, option: Option[Any]) -> Option[Any]:
        self.options = [each for each in self.options if each.names != option.names] + [option]
        return option

    def functions(self) -> list[Any]:
        steps = [each.step for each in [self.map, *self.other_inputs] if each] + [self.reduce]
        return [*(step.target for step in steps if isinstance(step, Step)), self.combine, self.partition,
                self.group, self.stages]

    def inputs(self, has_stages: bool) -> list[Input]:
        """A stage with no map takes the records of earlier stages as they are."""
        main = self.map or (Input(_same, None) if has_stages else None)
        return [main, *self.other_inputs] if main else self.other_inputs

    def _fold(self) -> Any:
        if isinstance(self.reduce, Reducer):
            if self.combine is not None and self.combine is not self.reduce:
                raise ValueError(f"{self.reduce} combines by itself; leave out job.combine()")
            return self.reduce.name
        return self.combine.name if isinstance(self.combine, Reducer) else self.combine

    def builder(self, sink: _core.Sink, types: str = "") -> _core.JobBuilder:
        """It has all but the inputs."""
        fold = self._fold()
        reduces = self.reduce is not None or fold is not None
        if not reduces and (self.partition or self.group or self.by_range):
            raise ValueError("a job that partitions or groups its keys needs a reduce")
        if self.partition and self.by_range:
            raise ValueError("give a partition function or partition_by_range(), not both")
        builder = _core.JobBuilder(self.name, f"{ENCODING} {fold if isinstance(fold, str) else ''}{types}",
                                   sink)
        builder.combine(fold)
        if self.group:
            builder.group_by(self.group)
        if self.partition:
            builder.partition(self.partition)
        if self.by_range:
            builder.partition_by_range(self.splits_keys)
        if reduces:
            builder.reduce(self.reduce if isinstance(self.reduce, Step) else None)
        return builder

    def build(self, default_writer: OutputFormat, stages: Sequence[Stage] = ()) -> _core.JobBuilder:
        writer = self.writer or default_writer
        types = ""
        if self.map and isinstance(self.map.reader, Items):
            from ._identity import digest_of_objects
            types = " " + digest_of_objects(self.map.reader.items)
        if any(isinstance(each.reader, Items) for each in self.other_inputs) or (types and self.other_inputs):
            raise ValueError("mrapp.Items must be the job's only input")
        builder = self.builder(writer._sink(), types)
        for each in self.inputs(bool(stages)):
            is_main = each.paths is None
            builder.input(None if is_main else each.path_list(), each.source(stages if is_main else ()),
                          each.step)
        for data in self.side_data:
            builder.side_data(data.path)
        if self.omits_empty_parts or writer._omits_empty_parts:
            builder.omit_empty_parts()
        return builder


class Hooks:
    """What the engine asks of Python during one run. It is a context manager, which lasts that long."""

    def __init__(self, definition: Definition, digest: str = "", keeps_types: bool = False) -> None:
        self._definition = definition
        self._digest = digest
        self._keeps_types = keeps_types
        self.is_local = False

    def __enter__(self) -> Hooks:
        _core.take_last_failure()
        _steps.forget_run()
        return self

    def __exit__(self, *_: object) -> None:
        _steps.forget_run()

    def program(self) -> _core.Program:
        program = _core.Program(self._definition.name, self._definition.description, self)
        for option in self._definition.options:
            program.option(option.names, option.help, option.default)
        return program

    def digest(self) -> str:
        if not self._digest:
            from ._identity import digest_of_sources
            self._digest = digest_of_sources(self._definition.functions())
        return self._digest

    def set_options(self, values: list[Any]) -> None:
        _steps.option_values.update(zip((option.names for option in self._definition.options), values))

    def other_inputs(self) -> list[str]:
        return [path for each in self._definition.other_inputs for path in each.path_list()]

    def build(self, output: str, is_local: bool) -> _core.JobBuilder:
        self.is_local = is_local
        writer: OutputFormat = Text()
        if self._keeps_types:
            writer = RecordFile()
        if output.startswith("table:"):
            from ._tables import TableOutput
            writer = TableOutput()
        try:
            if not self._definition.stages:
                return self._definition.build(writer)
            from ._pipeline import build_pipeline
            return build_pipeline(self._definition, writer)
        except (TypeError, ValueError) as error:  # the traceback would show only this file
            raise _core.Refused(str(error)) from None
