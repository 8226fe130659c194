"""Counts words: mpirun -np 64 python wordcount.py books -o counts"""

from collections.abc import Iterator

import mrapp

job = mrapp.Job("wordcount")


@job.map
def words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


job.reduce(mrapp.sum)

if __name__ == "__main__":
    job.main()
