"""Jobs that run other jobs, on files or on lists."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Sequence

from . import _core
from ._formats import Items, OutputFormat, RecordFile, Text
from ._job import Job
from ._plan import Definition, Hooks, Input
from ._result import Records


class Stage:
    """A finished job of a pipeline. Its files are removed once this object is gone."""

    def __init__(self, result: _core.Stage | Records, writer: OutputFormat) -> None:
        self._result = result
        self._writer = writer

    @property
    def path(self) -> str:
        """Its output directory."""
        if isinstance(self._result, Records):
            raise RuntimeError("a stage of run_on() has no files; use pipeline.records(stage)")
        return self._result.path()

    def __fspath__(self) -> str:
        return self.path

    def counter(self, name: str) -> int:
        """The value of one of its counters, or 0 if no task counted it."""
        if isinstance(self._result, Records):
            return self._result.counters.get(name, 0)
        return self._result.counter(name)


class Pipeline:
    """What the function of Job.stages is given.

    Every rank must make the same calls. After a restart the function runs again, and a stage that had
    finished returns at once.
    """

    def run(self, job: Job, *stages: Stage) -> Stage:
        """Runs a job on the records of these stages, or with none on the program's inputs."""
        raise NotImplementedError

    def finish(self, job: Job, *stages: Stage) -> None:
        """The same for the last job, whose output is the pipeline's."""
        raise NotImplementedError

    def records(self, stage: Stage) -> list[Any]:
        """The output of a stage, up to 256 MiB, on every rank."""
        raise NotImplementedError


def _as_stage(job: Job, stages: Sequence[Stage]) -> Definition:
    if not all(isinstance(stage, Stage) for stage in stages):
        raise TypeError("a job's stages are what pipeline.run() returned, each as an argument of its own")
    if job._definition.options or job._definition.stages:
        raise ValueError(f"{job} is a stage, so it cannot have options or stages; give them to the pipeline")
    return job._definition


class _FilePipeline(Pipeline):
    def __init__(self, engine: _core.Pipeline, last_writer: OutputFormat) -> None:
        self._engine = engine
        self._last_writer = last_writer

    def run(self, job: Job, *stages: Stage) -> Stage:
        definition = _as_stage(job, stages)
        result = self._engine.run(definition.build(RecordFile(), stages), [each._result for each in stages])
        return Stage(result, definition.writer or RecordFile())

    def finish(self, job: Job, *stages: Stage) -> None:
        self._engine.finish(_as_stage(job, stages).build(self._last_writer, stages),
                            [each._result for each in stages])

    def records(self, stage: Stage) -> list[Any]:
        if not isinstance(stage._writer, RecordFile):
            raise TypeError("records() is for a stage that was given no writer")
        return self._engine.records(stage._result)


def build_pipeline(definition: Definition, last_writer: OutputFormat) -> _core.JobBuilder:
    stages = definition.stages
    assert stages is not None
    if definition.map or definition.other_inputs or definition.reduce or definition.combine:
        raise ValueError("a job that has stages has no map or reduce of its own")
    builder = definition.builder(Text()._sink())
    for data in definition.side_data:
        builder.side_data(data.path)
    run: Callable[[Pipeline], object] = stages
    builder.stages(lambda engine: run(_FilePipeline(engine, definition.writer or last_writer)))
    return builder


class _Collector:
    def __init__(self, records: list[Any]) -> None:
        self.write = records.extend

    def close(self) -> None:
        pass


class _ListPipeline(Pipeline):
    def __init__(self, records: list[Any] | None, others: list[list[Any]], comm: Any, reducers: int) -> None:
        self._records = records
        self._others = others
        self._comm = comm
        self._reducers = reducers
        self.result: Records | None = None

    def run(self, job: Job, *stages: Stage) -> Stage:
        return self.run_definition(_as_stage(job, stages), stages)

    def finish(self, job: Job, *stages: Stage) -> None:
        self.result = self._own(self.run(job, *stages))

    def records(self, stage: Stage) -> list[Any]:
        shares = self._comm.allgather(list(self._own(stage))) if self._comm else [self._own(stage)]
        return [record for share in shares for record in share]

    @staticmethod
    def _own(stage: Stage) -> Records:
        assert isinstance(stage._result, Records)
        return stage._result

    def _records_of(self, each: Input, stages: Sequence[Stage]) -> list[Any]:
        if isinstance(each.paths, Stage):
            return self._own(each.paths)
        if each.paths is not None:
            if not self._others:
                raise TypeError("run_on() needs a list for each job.input(), after that of the main map")
            return self._others.pop(0)
        if stages:
            return [record for stage in stages for record in self._own(stage)]
        if self._records is not None:
            return self._records
        if not isinstance(each.reader, Items):
            raise TypeError("run_on() needs a list of records")
        return list(each.reader.items)[slice(self._comm.rank, None,
                                             self._comm.size) if self._comm else slice(None)]

    def run_definition(self, definition: Definition, stages: Sequence[Stage] = ()) -> Stage:
        result = Records()
        builder = definition.builder(_core.Sink.python(lambda _: _Collector(result), "", "", None))
        inputs = definition.inputs(bool(stages))
        if not inputs:
            raise _core.Refused("the job has no map")
        sizes = []
        for each in inputs:
            records = self._records_of(each, stages)
            if each.batches:
                records = each.format(stages)._batches_of(records, each.size)
            source = _core.Source.items(records)
            builder.input([], source.with_columns() if each.batches else source, each.step)
            sizes.append(len(records))
        counters = _core.run_on_lists(builder, sizes, self._comm,
                                      1 if definition.by_range else self._reducers)
        result.counters = {name: count for name, count in counters.items() if not name.startswith("mr.")}
        return Stage(result, definition.writer or RecordFile())


def run_on_lists(definition: Definition, records: Iterable[Any] | None, others: Sequence[Iterable[Any]],
                 comm: Any, options: dict[str, Any]) -> Records:
    if isinstance(records, (str, bytes)):
        raise TypeError("run_on() takes a list of records; for files use run()")
    values = [options.pop(option.keyword, option.default) for option in definition.options]
    lists = [None if records is None else list(records), *map(list, others)]
    if not definition.map and not definition.stages:
        lists.insert(0, None)
    pipeline = _ListPipeline(lists[0], [each or [] for each in lists[1:]], comm, options.pop("reducers", 0))
    if options:
        raise TypeError(f"the job has no option {next(iter(options))!r}")
    with Hooks(definition) as hooks:
        hooks.set_options(values)
        try:
            if not definition.stages:
                return pipeline._own(pipeline.run_definition(definition))
            definition.stages(pipeline)
            if pipeline.result is None:
                raise _core.Failed("the pipeline ended without calling finish()")
            return pipeline.result
        except _core.Failed:
            failure = _core.take_last_failure()
            if failure is None or comm is not None:
                raise
    raise failure
