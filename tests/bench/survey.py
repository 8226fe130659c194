"""Every job and example on untidy input, ranked by its time against that of reading the input."""

import os
import sys
from pathlib import Path

from harness import DATA, OUT, Command, Program, Results, Row, mpirun, shell, time_once
from in_python import JOBS, PACKAGE, PYTHON
from survey_inputs import made

SIZES = [1_000_000, int(float(os.environ.get("MR_SURVEY_SIZE", 2e9)))]
WORK = {
    "logs": ["wordcount", "wordcount --letters", "wordcount --top 10", "sort", "sort -k7,7 -r", "sort -f",
             "sort -k10 -g", "grep -i http/1.0", "grep -v host1.example", "grep -c [a-z]{4}[0-9]{5}",
             "grep --only-matching [0-9]+[.][0-9]+", "dedup", "shuffle",
             "stream -mapper cat -reducer cat -numReduceTasks 8", "example-url_frequency",
             "example-custom_format", "example-wordcount", "python wordcount"],
    "pairs": ["sort", "sort -u", "dedup", "shuffle", "example-join"],
    "wide.jsonl": ["group --by url --sum field_7", "sort --by field_7:n", "dedup --field text",
                   "dedup --near", "example-term_vectors", "python url"],
    "wide.csv": ["group --by group --mean c7", "group --by group --distinct id", "sort --by c7:n", "dedup"],
    "reads.fastq": ["kmers -k 21", "kmers -k 51"],
    "pages": ["pack", "index", "wordcount", "example-reverse_links"],
    "run.h5": ["histogram", "example-density"],
}


def command(work: str, path: Path) -> Command:
    name, *options = work.split()
    if name == "example-join":
        (DATA / "right").write_text("".join(f"page{number}\tx\n" for number in range(100, 10_000)))
        options = ["--right", str(DATA / "right")]
    ending = [f"{path}:/mass" if name == "histogram" else path, "-o", OUT, "--quiet"]
    if name == "python":
        return mpirun(str(PYTHON), JOBS / "with_mrapp.py", *options, *ending)
    if name.startswith("example-"):
        return mpirun(name, *ending, *options)
    return mpirun("mrapp", name, *options, *ending)


def survey(results: Results) -> None:
    ranked = []
    for name, works in WORK.items():
        paths = [made(name, size) for size in SIZES]
        read = Program("", shell('find "$1" -type f -exec cat {} + >/dev/null', paths[1]))
        reading = min(time_once(read) for _ in range(3))
        for work in works:
            small, large = (time_once(Program("", command(work, path), PACKAGE)) for path in paths)
            print(f"  {work} of {name}: {small:.2f} {large:.2f}", file=sys.stderr)
            ranked.append((large / reading, f"`{work}` of `{name}`", f"{small:.2f} s and {large:.1f} s"))
    results.rows += [Row(work, f"{seconds}; {ratio:.0f}× the time of `cat`", "none", True)
                     for ratio, work, seconds in sorted(ranked, reverse=True)]
