"""The jobs of the chaos test, on plain files or in the store, each with an independent answer."""

import gzip
import math
from collections import Counter

import launch
from store import RANK, Store
from trouble_job import MAPS, REDUCES, answer, make_text

STORE_NODES = 4
TELL = '#!/bin/sh\n[ -z "$TROUBLE_EVENTS" ] || echo "{} 0 $$" >>"$TROUBLE_EVENTS"\n'


def words_and_offsets(text):
    offset = 0
    for line in text.splitlines(keepends=True):
        yield from (b"%s\t%d" % (word, offset) for word in line.split())
        offset += len(line)


def counts(text):
    return [b"%s\t%d" % entry for entry in Counter(text.split()).items()]


def counts_and_sums(text):
    offsets = {}
    for word, offset in map(bytes.split, words_and_offsets(text)):
        offsets.setdefault(word, []).append(int(offset) / 10)
    return [b"%s\t%d\t%a" % (word, len(each), math.fsum(each)) for word, each in sorted(offsets.items())]


IN_PYTHON = [launch.PYTHON, launch.SOURCE / "tests/programs/trouble.py",
             launch.BUILD / "bin/trouble-library.so"]
# The program and its arguments; its stages; and whether the output's lines are right for the text.
KINDS = {
    "plain": (["trouble", "trouble", "--side-files"], 1, lambda lines, text: sorted(lines) == answer(text)),
    "ranges": (["trouble", "trouble", "--side-files", "--by-range"], 1,
               lambda lines, text: lines == answer(text)),
    "gzip": (["trouble", "trouble", "--by-range"], 1, lambda lines, text: lines == answer(text)),
    "map-only": (["trouble", "trouble", "--side-files", "--map-only"], 1,
                 lambda lines, text: lines == list(words_and_offsets(text))),
    "stages": (["trouble", "trouble", "--stages"], 3,
               lambda lines, text: set(text.split()) < {line.split()[0] for line in lines}),
    "dedup": (["troubled-mrapp", "dedup"], 3,
              lambda lines, text: lines == list(dict.fromkeys(text.splitlines()))),
    "stream": (["troubled-mrapp", "stream", "-files", "map.sh,reduce.sh", "-mapper", "map.sh", "-reducer",
                "reduce.sh"], 1, lambda lines, text: sorted(lines) == sorted(counts(text))),
}
if (launch.BUILD / "python/mrapp").exists():
    KINDS["python"] = [*IN_PYTHON, "plain"], 1, lambda lines, text: sorted(lines) == counts_and_sums(text)
    KINDS["python-stages"] = [*IN_PYTHON, "stages"], 2, lambda lines, text: lines == counts_and_sums(text)


def write_scripts(directory):
    for name, work in [("map", "tr -s ' ' '\\n'"), ("reduce", "uniq -c | awk '{print $2 \"\\t\" $1}'")]:
        (directory / f"{name}.sh").write_text(f"{TELL.format(name)}{work}\n")
        (directory / f"{name}.sh").chmod(0o755)


class ChaosJob:
    def __init__(self, directory, kind, in_store):
        self.directory = directory
        (self.program, *self.command), self.stages, self.is_right = KINDS[kind]
        self.text = make_text() * (12 if kind == "gzip" else 1)
        self.text += self.text[:self.text.index(b"\n", 9000) + 1]  # for dedup to drop
        self.command += ["-R", REDUCES, "--split-size", len(self.text) // MAPS + 1]
        self.scratch = directory / "scratch"
        stored = gzip.compress(self.text, 1) if kind == "gzip" else self.text
        (directory / "input").write_bytes(stored)
        write_scripts(directory)
        self.store = Store(directory, nodes=range(STORE_NODES)) if in_store else None
        self.places = ["input", "-o", "out"]
        if self.store:
            self.store.put(stored, "/in")
            self.places = ["store:/in", "-o", "store:/out", "--store", self.store.path,
                           *["--intermediate", "store:/tmp"] * (self.stages > 1)]

    def home(self):
        """Where the checkpoint and _SUCCESS are."""
        return next(self.store.path.glob("jobs/*"), self.store.path) if self.store else self.directory / "out"

    def finished(self):
        return launch.finished(self.home())

    def on_nodes(self, ranks, nodes):
        """Launch options that deal the ranks over nodes, each with a scratch of its own."""
        script = (f'export SLURMD_NODENAME=$(({RANK} % {nodes}));'
                  f'export TMPDIR={self.scratch}/$SLURMD_NODENAME; mkdir -p "$TMPDIR"; exec "$@"')
        return {"ranks": ranks, "wrapper": ["bash", "-c", script, "bash"]}

    def start(self, *options, **launching):
        return launch.Running(self.directory, *self.command, *self.places, *options, program=self.program,
                              **launching)

    def run(self, **launching):
        launch.run(self.program, *self.command, *self.places, **launching)

    def check(self):
        """The lines are right, and the files and counters are those of an undisturbed run."""
        assert self.finished()
        result = self.store.get("/out") if self.store else launch.outputs("out")
        counters = launch.report(self.home())["counters"]
        lines = b"".join(data for name, data in result.items() if name.startswith("part-")).splitlines()
        assert self.is_right(lines, self.text)
        if self.store:  # whose chunks cut the input in other places
            self.store.run(self.program, *self.command, "store:/in", "-o", "undisturbed")
        else:
            launch.run(self.program, *self.command, "input", "-o", "undisturbed")
        assert (result, counters) == (launch.outputs("undisturbed"), launch.report("undisturbed")["counters"])
