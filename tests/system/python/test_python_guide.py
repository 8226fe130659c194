"""Each script of docs/python.md runs, and prints what the page shows."""

import json
import re
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from launch import SOURCE, check_session, joined
from scripts import python

GUIDE = (SOURCE / "docs/python.md").read_text()
EXAMPLES = re.findall(r"```python\n# (\S+)\n(.*?)```\n\n```console\n(.*?)```", GUIDE, re.S)


def make_inputs():
    Path("books").mkdir()
    Path("books/play.txt").write_text("to be or\nnot to be\n")
    pq.write_to_dataset(pa.table({"id": [1, 2, 3, 4], "language": ["en", "en", "fr", "en"],
                                  "text": ["a first page", "no", "une seconde page!", "a fourth page"]}),
                        "corpus", partition_cols=["language"])
    Path("weights.json").write_text('{"good": 2, "bad": -1}')
    Path("pages.jsonl").write_text('{"text": "good good bad"}\n{"text": "bad"}\n')
    Path("runs").mkdir()
    for number in range(2):
        with h5py.File(f"runs/{number}.h5", "w") as file:
            file["energy"], file["weight"] = np.arange(100.0), np.full(100, 0.5)
    Path("customers.tsv").write_text("1\tnorth\n2\tsouth\n")
    Path("orders.jsonl").write_text("".join(json.dumps({"customer": customer, "total": total}) + "\n"
                                            for customer, total in [(1, 5), (3, 1), (1, 7)]))
    Path("points").write_text("1\n2\n3\n10\n11\n12\n")


def test_no_script_is_left_out():
    assert len(EXAMPLES) == GUIDE.count("```python") >= 10


@pytest.mark.parametrize("name, code, session", EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_an_example(name, code, session):
    make_inputs()
    Path(name).write_text(code)
    check_session(session)


def test_the_readme_and_the_examples_folder_have_the_same_job():
    make_inputs()
    Path("readme.py").write_text(re.search(r"```python\n(.*?)```", (SOURCE / "README.md").read_text(),
                                           re.S)[1])
    for out, script in enumerate(["readme.py", SOURCE / "apps/examples/python/wordcount.py"]):
        python(script, "books", "-o", out)
        assert joined(str(out)) == b"be\t2\nnot\t1\nor\t1\nto\t2\n"
