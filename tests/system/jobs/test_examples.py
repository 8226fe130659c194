import json
import random
from collections import Counter
from pathlib import Path

import numpy
import pytest

from launch import SOURCE, joined, mrapp, outputs, report, run


def example(name, text, *options):
    Path("in").write_text(text)
    run(f"example-{name}", "in", *options, "-o", "out", "--split-size", 20, ranks=3)
    return joined("out").decode().splitlines()


def test_url_frequency():
    log = "".join(f'{host}:80 ::1 - - [1/Jan/2026:00:00:00 +0000] "GET /{path} HTTP/1.1" 200 5\n'
                  for host in ("a.example", "b.example") for path in "xyzx")
    assert sorted(example("url_frequency", log + "noise\n", "-R", 5)) == [
        f"{host}.example/{path}\t{1 + (path == 'x')}" for host in "ab" for path in "xyz"]
    assert all(part.count(b"a.example") in (0, 3) for part in outputs("out").values())


def test_reverse_links():
    Path("other").write_text('<a href="b">')
    assert example("reverse_links", '<a href="a">\n<a href="b"><a href="a">', "other") == [
        "a\tin", "b\tin\tother"]


def test_term_vectors():
    pages = [("https://a.example/1", "x y y"), ("b.example", "z"), ("http://a.example/", "w w\nw x x")]
    text = "".join(json.dumps({"url": url, "text": words}) + "\n" for url, words in pages)
    assert example("term_vectors", text, "--top", 2) == ["a.example\tw,3", "a.example\tx,3", "b.example\tz,1"]


def test_join():
    Path("right").write_text("k\tr1\nonly\tr\nk\tr2\n")
    assert example("join", "k\tl1\nalone\tl\nk\tl2\n", "--right", "right") == [
        "k\tl1\tr1", "k\tl2\tr1", "k\tl1\tr2", "k\tl2\tr2"]


def test_custom_format():
    text = "INFO up\nERROR down\n  at one long frame\n  at another\nINFO again\n"
    assert example("custom_format", text) == ["level,entries", '"ERROR",1', '"INFO",2']
    assert list(outputs("out")) == ["part-00000.csv"]


def test_pagerank_converges_to_the_solution_of_its_equations():
    generator = random.Random(1)
    edges = {(generator.randrange(25), target) for target in range(30) for _ in range(3)}
    Path("in").write_text("".join(f"{source}\t{target}\n" for source, target in edges))
    run("example-pagerank", "in", "-o", "out", "-R", 2, ranks=3)
    links = numpy.zeros((30, 30))
    for source, target in edges:
        links[target, source] = 1
    links[:, links.sum(0) == 0] = 1
    exact = numpy.linalg.solve(numpy.eye(30) - 0.85 * links / links.sum(0), numpy.full(30, 0.15))
    ranks = {int(page): float(rank) for page, rank in map(bytes.split, joined("out").splitlines())}
    assert [ranks[page] for page in range(30)] == pytest.approx(exact, abs=1e-4)
    assert len(report("out")["stages"]) > 10
    run("example-pagerank", "in", "-o", "again", "-R", 2)
    assert outputs("again") == outputs("out")


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_call_from_a_simulation(ranks):
    expected = [f"step {step} cell {cell}: {count}" for step in range(3) for cell, count in
                sorted(Counter((n * n + (step + 1) * (n % 7)) % 1000 // 100 for n in range(1000)).items())]
    assert run("example-simulation", ranks=ranks).stdout.splitlines()[:-1] == expected


def test_cat_prints_a_record_file_of_format_1():
    fixture = SOURCE / "tests/fixtures/records-1.rec"
    assert mrapp("cat", fixture, ranks=2).stdout == "a\t1,0,(b,c)\nb\t1,0,(c)\nc\t1,0,()\n"
    assert "mrapp cat" in mrapp("wordcount", fixture, "-o", "out", status=2).stderr
    Path("text.rec").write_text("Some text that is long enough for a header.\n")
    assert "not a record file" in mrapp("cat", "text.rec", status=1).stderr
