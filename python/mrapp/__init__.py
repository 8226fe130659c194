"""MapReduce for supercomputers.

    import mrapp

    job = mrapp.Job("wordcount")

    @job.map
    def words(line):
        for word in line.split():
            yield word, 1

    job.reduce(mrapp.sum)
    job.main()  # mpirun -np 64 python wordcount.py books -o counts

Thousands of ranks import this at once, so whatever a job may not need is imported when it is first used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._core import (Error, Failed, Family, Mutation, Refused, Stopped, Task, Values, __version__, increment,
                    task)
from ._formats import (Bases, Csv, Fasta, Fastq, FileNames, InputFormat, Items, JsonLines, KeyValueLines,
                       OutputFormat, PartWriter, Reader, RecordFile, Sequence, Text, WholeFiles, Writer, open,
                       read)
from ._job import Job
from ._steps import Option, Reducer, SideData, count, first, max, mean, min, sum

if TYPE_CHECKING:
    from ._datasets import Block, Datasets, DatasetWriter
    from ._parquet import Parquet
    from ._pipeline import Pipeline, Stage
    from ._result import Records, Result
    from ._tables import (BatchWriter, Cell, Database, Row, Table, TableCells, TableOutput, TableRows,
                          database, with_database)

__all__ = ["Bases", "BatchWriter", "Block", "Cell", "Csv", "Database", "DatasetWriter", "Datasets", "Error",
           "Failed", "Family", "Fasta", "Fastq", "FileNames", "InputFormat", "Items", "Job", "JsonLines",
           "KeyValueLines", "Mutation", "Option", "OutputFormat", "Parquet", "PartWriter", "Pipeline",
           "Reader", "RecordFile", "Records", "Reducer", "Refused", "Result", "Row", "Sequence", "SideData",
           "Stage", "Stopped", "Table", "TableCells", "TableOutput", "TableRows", "Task", "Text", "Values",
           "WholeFiles", "Writer", "__version__", "count", "database", "first", "increment", "max", "mean",
           "min", "open", "read", "sum", "task", "with_database"]

_LAZY = {"_datasets": ["Block", "Datasets", "DatasetWriter"],
         "_parquet": ["Parquet"],
         "_pipeline": ["Pipeline", "Stage"],
         "_result": ["Records", "Result"],
         "_tables": ["BatchWriter", "Cell", "Database", "Row", "Table", "TableCells", "TableOutput",
                     "TableRows", "database", "with_database"]}

if not TYPE_CHECKING:
    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = getattr(__import__(f"mrapp.{module}", fromlist=names), name)
                return globals()[name]
        raise AttributeError(f"module 'mrapp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
