"""A Python job with the events and faults of `trouble`. Its first argument is the library that has them."""

import ctypes
import sys

hooks = ctypes.CDLL(sys.argv.pop(1), ctypes.RTLD_GLOBAL)  # before MPI is loaded, so that it sees MPI's calls

import mrapp  # noqa: E402


class Words:
    def begin_task(self):
        hooks.trouble_event(b"map")

    def __call__(self, line):
        mrapp.increment("lines")
        for word in line.split():
            yield word, (1, mrapp.task().offset / 10)


class Totals:
    def begin_task(self):
        hooks.trouble_event(b"reduce")

    def __call__(self, word, totals):
        [(count, offsets)] = totals
        yield word, count, offsets


count = mrapp.Job("count")
count.map(Words)
count.combine(mrapp.sum)
count.reduce(Totals)


def count_and_sort(pipeline):
    ordered = mrapp.Job("sort")
    ordered.map(lambda word, count, offsets: (word, (count, offsets)))
    ordered.partition_by_range()
    ordered.reduce(Totals)
    pipeline.finish(ordered, pipeline.run(count))


if sys.argv.pop(1) == "stages":
    job = mrapp.Job("trouble")
    job.stages(count_and_sort)
    job.main()
count.main()
