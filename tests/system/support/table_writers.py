"""The eight writers of tests/programs/table_writers.cpp, and what must be true after them."""

import os
import tempfile
from collections import defaultdict
from pathlib import Path

import launch
from tables import counter


class Writers:
    def __init__(self, database, timeout=1):
        self.database = database
        self.timeout = timeout
        # Outside the test's directory, in which nodes may cache names.
        self.notes = Path(tempfile.mkdtemp(dir=Path.cwd().parent))
        self.launches = 0
        database.table("create", "t", "--family", "a:versions=2", "--family", "b",
                       "--family", "count:versions=1", "--tablet-size", "4K")

    def start(self, *arguments, **options):
        self.launches += 1
        (self.notes / "stop").unlink(missing_ok=True)
        store = self.database.store
        return launch.Running(self.notes, self.notes, f"l{self.launches}", f"db={self.database.path}",
                              f"timeout={self.timeout}", *([f"store={store.path}"] if store else []),
                              *arguments, program="table-writers", **options)

    def rounds(self):
        return {path.name: os.path.getsize(path) for path in self.notes.glob("l[0-9]*")}

    def wait_for_progress(self, running, writers=(0,)):
        """False if the launch has ended."""
        names = [f"l{self.launches}-{writer}" for writer in writers]
        before = self.rounds()

        def moved():
            now = self.rounds()
            return all(now.get(name, 0) > before.get(name, 0) + 2 for name in names)

        launch.wait_until(lambda: moved() or not launch.is_running(running.pids().get(0, os.getpid())), 0.02)
        return moved()

    def stop(self, running):
        (self.notes / "stop").touch()
        launch.wait_until(lambda: 0 in [rank for _, rank, _ in running.events("closed")]
                          or not launch.is_running(running.pids()[0]))
        assert running.events("closed"), running.log.read_text()

    def check(self, at_rest=True):
        """While they write, a scan must still see all that was acknowledged before it."""
        acknowledged = self.rounds()
        rows = defaultdict(dict)
        for each in self.database.scan():
            rows[each["row"]][each["column"]] = counter(each) if each["column"] == "count:" else each["value"]
        assert not (self.notes / "wrong").exists(), (self.notes / "wrong").read_text()
        shared = dict(rows["shared"])
        assert shared.pop("count:", 0) == sum(map(int, shared.values()))
        for name, rounds in acknowledged.items():
            if rounds == 0:
                continue
            # One more round may have been under way.
            for made in (rows[f"own-{name}"]["count:"], int(shared[f"a:{name}"]),
                         int(rows[f"checked-{name}"]["a:"])):
                assert rounds <= made and (made <= rounds + 1 or not at_rest), name
            for number in range(1, rounds + 1):
                assert rows[f"{number % 10}-every-{name}-{number}"] == {"b:": ""}
                row = rows[f"{number % 50:02}-{name}"]
                assert row["a:"] == row["b:"] and int(row["a:"]) >= number
        return sum(acknowledged.values())
