"""An input for the trouble program, and its answer worked out independently."""

import random
import re
import shutil

import launch

MAPS = 12
REDUCES = 6


def make_text():
    generator = random.Random(1)
    lines = (" ".join(f"w{generator.randrange(3000)}" for _ in range(8)) for _ in range(4000))
    return "".join(line + "\n" for line in lines).encode()


def answer(text, skipped=rb"$^"):
    """The lines of all parts, sorted. Lines and words that match `skipped` are left out."""
    seen = {}
    offset = 0
    for line in text.splitlines(keepends=True):
        if not any(word.startswith(b"map!") and re.match(skipped, word) for word in line.split()):
            for word in line.split():
                count, trace = seen.get(word, (0, 0))
                seen[word] = (count + 1, (trace * 31 + offset) % 2**32)
        offset += len(line)
    return sorted(b"%s\t%d,%d" % (word, *value) for word, value in seen.items()
                  if not re.match(skipped, word))


class TroubleJob:
    def __init__(self, directory, *options, text=None):
        self.directory = directory
        self.text = text or make_text()
        self.input = directory / "input"
        self.input.write_bytes(self.text)
        self.out = directory / "out"
        self.scratch = directory / "scratch"
        self.options = [*options, "-R", REDUCES, "--split-size", len(self.text) // MAPS + 1]

    def arguments(self, *extra, out=None):
        return ["trouble", self.input, "-o", out or self.out, "--scratch", self.scratch,
                *self.options, *extra]

    def run(self, *extra, **launching):
        return launch.run("trouble", *self.arguments(*extra), **launching)

    def start(self, *extra, **launching):
        return launch.Running(self.directory, *self.arguments(*extra), **launching)

    def start_held(self, event, count, *extra, env=None, **launching):
        """Returns once that event has come so often. From then on each rank waits at it, until go()."""
        (self.directory / "go").unlink(missing_ok=True)
        gate = {f"TROUBLE_{event.upper()}_HOLD": f"{count} {self.directory}/go"}
        running = self.start(*extra, env=gate | (env or {}), **launching)
        assert running.wait_for(event, count), running.log.read_text()
        return running

    def go(self):
        (self.directory / "go").touch()

    def wipe_scratch(self):
        shutil.rmtree(self.scratch, ignore_errors=True)

    def report(self):
        return launch.report(self.out)

    def undisturbed(self):
        out = self.directory / "undisturbed"
        if not out.exists():
            launch.run("trouble", *self.arguments(out=out))
            if "--map-only" not in self.options and "--stages" not in self.options:
                assert sorted(launch.joined(out).splitlines()) == answer(self.text)
        return launch.outputs(out), launch.report(out)["counters"]

    def check(self):
        """The job is finished, with the files and counters of an undisturbed run."""
        assert launch.finished(self.out)
        assert (launch.outputs(self.out), self.report()["counters"]) == self.undisturbed()
