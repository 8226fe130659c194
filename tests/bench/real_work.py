"""dedup, kmers, stream and jobs in memory, beside their peers."""

import gzip
import json
import random
from pathlib import Path

import corpus
from harness import (DATA, OUT, SCRATCH, Program, Results, Row, digest, digest_in_any_order, duckdb,
                     execute, mpirun, mrapp, parts, race, shell, sql_lines)
from speed import generated, warm_corpus

GENOMES = Path("/usr/share/doc/ragout/examples")


def documents() -> Path:
    """2 GB of JSON Lines. Each text is about 1 KB of the corpus, and one in five is a repeat."""
    path = DATA / "documents.jsonl"
    if not path.exists():
        text = warm_corpus().read_bytes()
        generator = random.Random(1)
        starts: list[int] = []
        with (DATA / "documents.partial").open("w") as out:
            size = 0
            while size < 2e9:
                repeat = starts and generator.random() < 0.2
                starts.append(generator.choice(starts) if repeat else generator.randrange(len(text)))
                body = text[starts[-1]:starts[-1] + 1000].replace(b"\0", b" ").decode()
                size += out.write(json.dumps({"id": len(starts), "text": body}) + "\n")
        (DATA / "documents.partial").rename(path)
    digest([path])
    return path


def dedup(results: Results) -> None:
    path = documents()
    numbered = f"select line, row_number() over () as number from {sql_lines(path, chr(1))}"
    firsts = f"select min(number) from ({numbered}) group by line ->> '$.text'"
    query = f"select line from ({numbered}) where number in ({firsts}) order by number"
    seconds = race([Program("DuckDB", duckdb(query)),
                    Program("mrapp", mrapp("dedup", "--field", "text", path))])
    results.races["dedup, 2 GB of JSON Lines"] = seconds
    ratio = seconds["DuckDB"] / seconds["mrapp"]
    results.rows.append(Row("`dedup` of 2 GB of JSON Lines", f"{ratio:.1f}× DuckDB", "2×", ratio >= 2))


def dedup_lines(results: Results) -> None:
    text = DATA / "corpus-lf.txt"
    if not text.exists():  # DuckDB ends a line at a CR too
        text.write_bytes(warm_corpus().read_bytes().replace(b"\r", b" "))
    digest([text])
    seconds = race([Program("DuckDB", duckdb(f"select distinct line from {sql_lines(text, '§')}"), repeats=7),
                    Program("mrapp", mrapp("dedup", text), repeats=7)], digest_in_any_order)
    ratio = seconds["DuckDB"] / seconds["mrapp"]
    results.rows.append(Row("`dedup` of the corpus's lines", f"{ratio:.1f}× DuckDB's `distinct`", "2×",
                            ratio >= 2))


def sample_of_totals() -> str:
    """Of the words that end in q, from an index or a word count."""
    lines = execute(shell(r'grep -ahP "^[!-~]*q\t" "$@" | tr -cd "\t\n -~"', *parts())).splitlines()
    return str(sorted((word, sum(int(count.rpartition(":")[2]) for count in counts))
                      for word, *counts in (line.split("\t") for line in lines)))


def index(results: Results) -> None:
    files = corpus.tree(DATA)
    named = [files, *files.rglob(".*")]  # a walk skips hidden names
    seconds = race([Program("word count", mrapp("wordcount", *named)),
                    Program("index", mrapp("index", *named))], sample_of_totals)
    ratio = seconds["index"] / seconds["word count"]
    results.rows.append(Row("`index` of the 78,000 files", f"{ratio:.1f}× word count's time", "4×",
                            ratio <= 4))


def genomes() -> Path:
    path = DATA / "genomes.fasta"
    path.write_bytes(b"".join(gzip.decompress(each.read_bytes()).rstrip() + b"\n"
                              for each in sorted(GENOMES.rglob("*.fasta.gz"))))
    return path


def reads() -> Path:
    """Simulated: 150 bases each from the genomes' first 10 million, of which one in 200 is wrong."""
    path = DATA / "reads.fastq.gz"
    if not path.exists():
        bases = "".join(line for line in genomes().read_text().splitlines() if not line.startswith(">"))
        generator = random.Random(1)
        qualities = ["".join(generator.choices("FFFFFFF:,", k=150)) for _ in range(5000)]
        with gzip.open(DATA / "reads.partial", "wt", compresslevel=4) as out:
            for number in range(30 * 10_000_000 // 150):
                start = generator.randrange(10_000_000)
                read = list(bases[start:start + 150])
                place = generator.expovariate(1 / 150)
                while place < 150:
                    read[int(place)] = generator.choice("ACGT")
                    place += generator.expovariate(1 / 150)
                out.write(f"@read.{number}\n{''.join(read)}\n+\n{generator.choice(qualities)}\n")
        (DATA / "reads.partial").rename(path)
    digest([path])
    return path


def kmers(results: Results) -> None:
    kmc = ('kmc -k31 "$4" -ci1 -cs1000000 -t2 -hp "$1" "$2/db" "$2" && '
           'kmc_tools -t2 -hp transform "$2/db" dump "$3"')
    for work, path, form in [("bacterial genomes", genomes(), "-fm"),
                             ("simulated gzipped reads at 30× coverage", reads(), "-fq")]:
        seconds = race([Program("KMC", shell(kmc, path, SCRATCH, OUT / "part-0", form)),
                        Program("mrapp", mrapp("kmers", "-k", 31, path))], digest_in_any_order)
        results.races[f"31-mers of {work}"] = seconds
        ratio = seconds["KMC"] / seconds["mrapp"]
        results.rows.append(Row(f"`kmers` of {work}, to text", f"{ratio:.1f}× KMC", "1.5×", ratio >= 1.5))


def stream(results: Results) -> None:
    inputs = parts(generated(20_000_000))
    digest(inputs)
    job = ["stream", "-mapper", "cat", "-reducer", "cat", *inputs]
    seconds = race([Program("GNU sort", ["sort", "--parallel=2", "-S", "50%", "-o", OUT / "part-0", *inputs]),
                    Program("mrapp, 1 reducer", mrapp(*job)),
                    Program("mrapp, 4 reducers", mrapp(*job, "-numReduceTasks", 4))],
                   lambda: execute(shell('sort -m "$@" | tr -d "\\t" | sha1sum', *parts())))
    one, four = (seconds["GNU sort"] / seconds[name] for name in ("mrapp, 1 reducer", "mrapp, 4 reducers"))
    results.rows.append(Row("`stream` with `cat` and `cat`, 2 GB",
                            f"{one:.1f}× GNU sort with one reducer, {four:.1f}× with four", "2×", one >= 2))


def in_memory(results: Results) -> None:
    costs = [execute(mpirun("example-simulation", steps, items, ranks=2)).splitlines()[-1].split()[0]
             for steps, items in [(500, 1000), (20, 1_000_000)]]
    results.rows.append(Row("One call of `mr::run_in_memory` on 2 ranks",
                            f"{costs[0]} ms for 1,000 items, {costs[1]} ms for a million", "none", True))
