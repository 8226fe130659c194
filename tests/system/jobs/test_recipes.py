"""Each command of docs/recipes.md runs, and prints what the page shows."""

import gzip
import json
import re
from pathlib import Path

import h5py
import pytest

from launch import SOURCE, check_session

SESSIONS = re.findall(r"```console\n(.*?)```", (SOURCE / "docs/recipes.md").read_text(), re.S)


def make_inputs():
    for directory in "logs", "pages", "runs":
        Path(directory).mkdir()
    Path("logs/monday.log.gz").write_bytes(gzip.compress(b"ERROR code=503 code=503\nINFO code=404\n"))
    Path("logs/tuesday.log").write_text("ERROR code=503\n")
    Path("logs/notes").write_text("code=200 is fine\n" * 5)
    Path("requests.jsonl").write_text("".join(json.dumps({"user": {"country": country}, "ms": ms}) + "\n"
                                              for country, ms in [("de", 10), ("fr", 7.5), ("de", 20)]))
    Path("sales.csv").write_text('\ufeffSales;;\n;;\nregion;item;price\nnorth;bolt;0,10\n'
                                 'south;"pipe; 5"" long";12\nnorth;nut;0,20\n')
    words = [f"w{number:03}" for number in range(98)]
    for name, text in ("a.txt", words), ("b.txt", words + ["more"]), ("c.txt", words[::-1]), ("d.png", ["x"]):
        Path("pages", name).write_text(" ".join(text) + "\n")
    Path("reads.fastq.gz").write_bytes(gzip.compress(b"@a\nAACGTT\n+\nIIIIII\n" + b"@b\nACGT\n+\nIIII\n" * 2
                                                     + b"@c\nCCCC\n+\nIIII\n"))
    for number in range(2):
        with h5py.File(f"runs/{number}.h5", "w") as file:
            file["energy"] = range(100)


@pytest.mark.parametrize("number", range(len(SESSIONS)))
def test_a_recipe(number):
    make_inputs()
    check_session(SESSIONS[number])
