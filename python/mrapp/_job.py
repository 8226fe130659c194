"""How a job is put together."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, Callable, Iterable, NoReturn, TypeVar, overload

from . import _core
from ._formats import InputFormat, OutputFormat, Path, Paths
from ._plan import Definition, Hooks, Input
from ._steps import Option, Reducer, SideData, Step

if TYPE_CHECKING:
    from ._pipeline import Pipeline, Stage
    from ._result import Records, Result

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def _apply_or_wait(function: Any, take: Callable[[Any], None]) -> Any:
    """So that @job.map, @job.map(reader=...) and job.map(f) all work. The function stays as it is."""
    def decorate(given: F) -> F:
        take(given)
        return given
    if isinstance(function, (InputFormat, OutputFormat)):
        raise TypeError("give a reader as reader=..., and a writer as writer=...")
    return decorate if function is None else decorate(function)


class Job:
    """A MapReduce job, which every rank builds for itself.

    Its result is a function of the input, the job and the number of reducers, provided that the map depends
    only on its record and the combiner is associative. A task may run more than once, on any rank.
    """

    def __init__(self, name: str, description: str = "") -> None:
        self._definition = Definition(name, description)

    def __repr__(self) -> str:
        return f"mrapp.Job({self._definition.name!r})"

    @overload
    def map(self, function: F, *, reader: InputFormat | None = None,
            writer: OutputFormat | None = None) -> F: ...

    @overload
    def map(self, *, reader: InputFormat | None = None,
            writer: OutputFormat | None = None) -> Callable[[F], F]: ...

    def map(self, function: Any = None, *, reader: InputFormat | None = None,
            writer: OutputFormat | None = None) -> Any:
        """Calls function(record) for each record, which by default is a line.

        It yields pairs (key, value), or returns one pair, a list of them or None. With no reduce, what it
        yields is the output. A function of several parameters is given the fields of a tuple.

        In place of a function it takes a class with __call__. Each worker makes one instance, so __init__
        or setup() can load a model. Its begin_task() and end_task() run around each task, and may yield.
        """
        return _apply_or_wait(function, lambda f: self._definition.set_map(Input(f, reader), writer))

    @overload
    def map_batches(self, function: F, *, reader: InputFormat | None = None,
                    writer: OutputFormat | None = None, size: int | None = None) -> F: ...

    @overload
    def map_batches(self, *, reader: InputFormat | None = None, writer: OutputFormat | None = None,
                    size: int | None = None) -> Callable[[F], F]: ...

    def map_batches(self, function: Any = None, *, reader: InputFormat | None = None,
                    writer: OutputFormat | None = None, size: int | None = None) -> Any:
        """As map, but function(batch) is given up to `size` records at once.

        A batch of Parquet is a pyarrow.RecordBatch, one of Datasets is a Block, and any other is a list.
        Beside pairs, the function may return or yield (keys, values) as whole columns of Arrow, Polars,
        pandas or NumPy, or a table.
        """
        return _apply_or_wait(function, lambda f: self._definition.set_map(
            Input(f, reader, batches=True, size=size), writer))

    @overload
    def input(self, paths: Paths | Option[Any] | Stage, function: F, *, reader: InputFormat | None = None,
              batches: bool = False) -> F: ...

    @overload
    def input(self, paths: Paths | Option[Any] | Stage, *, reader: InputFormat | None = None,
              batches: bool = False) -> Callable[[F], F]: ...

    def input(self, paths: Paths | Option[Any] | Stage, function: Any = None, *,
              reader: InputFormat | None = None, batches: bool = False) -> Any:
        """Adds files that have a map of their own, as for a join.

        A key's values come first from the main map, and then from these, in the order of the calls.
        """
        return _apply_or_wait(function, lambda f: self._definition.other_inputs.append(
            Input(f, reader, paths=paths, batches=batches)))

    @overload
    def combine(self, function: Reducer) -> Reducer: ...

    @overload
    def combine(self, function: F) -> F: ...

    def combine(self, function: Any) -> Any:
        """Joins two values of a key as function(earlier, later), before they cross the network.

        It must be associative, and may run any number of times. With no reduce, each key is written with
        its combined value. After a built-in one such as mrapp.sum, reduce is given a single value.
        """
        self._definition.set_combine(function)
        return function

    @overload
    def reduce(self, function: Reducer, *, writer: OutputFormat | None = None) -> Reducer: ...

    @overload
    def reduce(self, function: F, *, writer: OutputFormat | None = None) -> F: ...

    @overload
    def reduce(self, *, writer: OutputFormat | None = None) -> Callable[[F], F]: ...

    def reduce(self, function: Any = None, *, writer: OutputFormat | None = None) -> Any:
        """Calls function(key, values) for each key, in ascending order within each part of the output.

        It yields records, or returns the key's value. It may be a class, as for map. mrapp.sum, count, min,
        max, mean and first run in C++, and combine too.
        """
        def take(given: Any) -> None:
            self._definition.reduce = given if isinstance(given, Reducer) else Step(given, "reduce")
            self._definition.set_writer(writer)
        return _apply_or_wait(function, take)

    def write(self, writer: OutputFormat) -> None:
        """Sets the format of the output, as `writer=` does."""
        self._definition.set_writer(writer)

    def partition(self, function: F) -> F:
        """Sends each key to the part that function(key, parts) returns. Do not use hash() on a str."""
        self._definition.partition = function
        return function

    def partition_by_range(self, *, split_equal_keys: bool = False) -> None:
        """Makes the parts ranges of keys, so that joined they are in order. The map first runs on a sample.

        With `split_equal_keys` a frequent key is shared among parts, and reduced in each.
        """
        self._definition.by_range = True
        self._definition.splits_keys = split_equal_keys

    def group_by(self, function: F) -> F:
        """Secondary sort. function(key) returns the leading part of a key, such as its first field.

        Reduce is called once for each such part, with the values in the order of their whole keys.
        values.items() gives those keys too.
        """
        self._definition.group = function
        return function

    def option(self, names: str, default: T, help: str = "") -> Option[T]:
        """Adds an option such as "-n,--top", whose `.value` tasks can read. The default gives its type.

        A bool is a flag, a list takes repeated strings, and a name with no dash is a required argument
        before the inputs. A job resumes only with the same values.
        """
        return self._definition.add_option(Option(names, default, help))

    @overload
    def side_data(self, path: Path | Option[str] | Stage) -> SideData[bytes]: ...

    @overload
    def side_data(self, path: Path | Option[str] | Stage, load: Callable[[str], T]) -> SideData[T]: ...

    def side_data(self, path: Path | Option[str] | Stage, load: Any = None) -> SideData[Any]:
        """Names a file or directory that tasks read. The job does not resume once it has changed.

        Its `.value` is load(path), or by default the file's bytes.
        """
        data: SideData[Any] = SideData(path, load or _read_bytes)
        self._definition.side_data.append(data)
        return data

    def stages(self, function: Callable[[Pipeline], object]) -> Callable[[Pipeline], object]:
        """Makes this job a pipeline: every rank calls function(pipeline), which runs other jobs."""
        self._definition.stages = function
        return function

    def omit_empty_parts(self) -> None:
        """A task that writes no record leaves no file."""
        self._definition.omits_empty_parts = True

    def main(self, arguments: Iterable[str] | None = None) -> NoReturn:
        """Reads the command line, runs the job on the launcher's ranks or in this process, and exits."""
        words = [sys.argv[0], *(sys.argv[1:] if arguments is None else arguments)]
        with Hooks(self._definition) as hooks:
            status = hooks.program().main(words)
        failure = _core.take_last_failure()
        if status != 0 and failure is not None and hooks.is_local and _is_under_debugger():
            raise failure  # for its post-mortem
        sys.exit(status)

    def run(self, inputs: Paths = (), output: Path | None = None, *, workers: int | None = None,
            comm: Any = None, **options: Any) -> Result:
        """Runs the job from a script or a notebook, and returns its counters and records.

        It starts `workers` processes through mpirun, by default one for each core; with `local=True` it
        runs in this one. Under a launcher, or with an mpi4py communicator as `comm`, all ranks call it and
        do the work. With no `output` the result is temporary. The other keywords are the options of the
        command line, such as memory="2G" or overwrite=True, and the job's own.

        Raises Failed, Refused or Stopped. The same call resumes a job that did not finish.
        """
        from ._launch import run
        return run(self._definition, inputs, output, workers, comm, options)

    def run_on(self, records: Iterable[Any] | None = None, *others: Iterable[Any], comm: Any = None,
               **options: Any) -> Records:
        """Runs the job on a list, with no files, and returns a list with the `.counters`.

        The records are what the reader would give, and `others` are those of each input(). An exception
        comes out as it was raised. With an mpi4py communicator each rank gives its own records, and gets
        its share of the result. The keywords are the job's own options, and `reducers`.
        """
        from ._pipeline import run_on_lists
        return run_on_lists(self._definition, records, others, comm, options)


def _read_bytes(path: str) -> bytes:
    file = _core.RandomAccessFile(path)
    return file.read(0, file.size())


def _is_under_debugger() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and os.path.basename(frame.f_code.co_filename) != "bdb.py":
        frame = frame.f_back
    return frame is not None
