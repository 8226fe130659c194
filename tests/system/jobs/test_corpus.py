"""dedup --near, shuffle and pack."""

import gzip
import json
import random
from collections import Counter
from pathlib import Path

import pytest

from launch import CODECS, joined, mrapp, outputs, report


def five_grams(words):
    return set(zip(*(words[start:] for start in range(5))))


def jaccard(one, other):
    return len(five_grams(one) & five_grams(other)) / len(five_grams(one) | five_grams(other))


def fresh_words(generator, count):
    return [f"w{generator.getrandbits(30)}" for _ in range(count)]


def dedup_near(texts, *options, **launching):
    """The numbers of the texts that are kept, and for each of the others the one that it was dropped for."""
    lines = [json.dumps({"id": number, "text": text}, ensure_ascii=False).encode() + b"\n"
             for number, text in enumerate(texts)]
    Path("in.jsonl").write_bytes(b"".join(lines))
    number_at, offset = {}, 0
    for number, line in enumerate(lines):
        number_at[offset], offset = number, offset + len(line)
    mrapp("dedup", "--near", "in.jsonl", "-o", "out", "--overwrite", *options, **launching)
    listed = [line.split("\t") for path in Path("out").glob("_dropped-*")
              for line in path.read_text().splitlines()]
    assert all(fields[0] == fields[2] == "in.jsonl" for fields in listed)
    dropped = {number_at[int(fields[1])]: number_at[int(fields[3])] for fields in listed}
    assert joined("out") == b"".join(line for number, line in enumerate(lines) if number not in dropped)
    assert report("out")["counters"].get("dropped", 0) == len(listed) == len(dropped)
    return dropped


@pytest.mark.parametrize("similarity, options, least, most", [
    (0.9, [], 0.99, 1), (0.6, [], 0, 0.01), (0.6, ["--threshold", 0.45], 0.99, 1),
    (0.8, ["--threshold", 0.95], 0, 0.01)])
def test_planted_pairs(similarity, options, least, most):
    generator = random.Random(1)
    pairs = []
    for _ in range(1000):
        grams = generator.choice([19, 190, 380]) if similarity == 0.9 else generator.choice([36, 360])
        words = fresh_words(generator, grams + 4)
        changed = round(grams * (1 - similarity) / (1 + similarity))
        pairs.append((words, words[:-changed] + fresh_words(generator, changed)))
        assert jaccard(*pairs[-1]) == pytest.approx(similarity)
    dropped = dedup_near([" ".join(pair[half]) for half in (0, 1) for pair in pairs], *options, ranks=3)
    assert all(copy == first + len(pairs) for copy, first in dropped.items())
    assert least <= len(dropped) / len(pairs) <= most


def test_a_long_chain_in_any_order_is_one_cluster_at_any_rank_count():
    generator = random.Random(1)
    words = fresh_words(generator, 2000)
    texts = [" ".join(words[start:start + 300]) for start in range(0, 1700, 5)]
    generator.shuffle(texts)
    texts[7:7] = [" ".join(fresh_words(generator, 50))]
    expected = dict.fromkeys(set(range(1, len(texts))) - {7}, 0)
    assert dedup_near(texts) == expected == dedup_near(texts, "-R", 3, "--split-size", "100K", "--memory",
                                                       "1M", ranks=4)
    assert len(report("out")["stages"]) < 30


def test_many_copies_make_work_in_proportion():
    generator = random.Random(1)
    page = fresh_words(generator, 200)
    texts = [" ".join(page + [f"x{number}"] * (number % 2)) for number in range(20_000)]
    assert dedup_near(texts) == dict.fromkeys(range(1, len(texts)), 0)
    assert max(stage["counters"]["mr.output_records"] for stage in report("out")["stages"]) < 20 * len(texts)


def test_short_texts_and_scripts_without_spaces():
    generator = random.Random(1)
    han = "".join(chr(generator.randrange(0x4e00, 0x9fff)) for _ in range(400))
    thai = "".join(chr(generator.randrange(0xe01, 0xe2e)) for _ in range(400))
    sentence = "Über the quick brown fox, которая jumps over the lazy dog"
    texts = ["C++", "C#", "", "---", "***", "C++", han[:200], han[200:], han[:199] + "。改", thai, thai[1:],
             None, None,
             sentence, sentence.upper().replace(",", " —"), sentence.replace("fox", "cat"), ""]
    assert dedup_near(texts) == {5: 0, 8: 6, 10: 9, 14: 13, 16: 2}


def lines(count, name="in"):
    data = b"".join(b"%07d\n" % number for number in range(count))
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return data


def test_a_shuffle_depends_only_on_the_seed_and_the_input():
    data = lines(20_000)
    mrapp("shuffle", "in", "--seed", 1, "-o", "one")
    mrapp("shuffle", "in", "--seed", 1, "-o", "many", "--shard-size", 40_000, "--split-size", 9000, ranks=4)
    mrapp("shuffle", "in", "--seed", 2, "-o", "other")
    assert joined("one") == joined("many") != joined("other")
    assert sorted(joined("one").splitlines()) == data.splitlines()
    assert [abs(len(part) - 40_000) < 2500 for part in outputs("many").values()] == [True] * 4


def test_a_shuffle_is_uniform():
    lines(100_000)
    mrapp("shuffle", "in", "-o", "out")
    order = list(map(int, joined("out").split()))
    # A record's place follows neither its place in the input, nor that of the record before it.
    for pairs in enumerate(order), zip(order, order[1:]):
        cells = Counter((one * 10 // len(order), other * 10 // len(order)) for one, other in pairs)
        assert len(cells) == 100 and sum((count - 1000) ** 2 / 1000 for count in cells.values()) < 140


@pytest.mark.parametrize("option", [["-R", 4], ["--shard-size", 80_000]])
def test_the_parts_of_dedup_are_even_whatever_the_ranks_and_the_compression(option):
    data = lines(40_000, "in.gz")
    suffix = ".txt.zst" if CODECS else ".txt.gz"
    for out, ranks in ("one", 0), ("many", 4):
        mrapp("dedup", "in.gz", *option, "--suffix", suffix, "-o", out, ranks=ranks)
    assert outputs("one") == outputs("many") and list(outputs("one"))[3:] == ["part-00003" + suffix]
    assert [mrapp("cat", part).stdout.encode() for part in sorted(Path("one").glob("part-*"))] == [
        data[start:start + 80_000] for start in range(0, len(data), 80_000)]


def test_pack():
    files = {"tree/a.py": 'print("é")\r\n\t\\\1', "tree/empty.py": "", 'tree/sub/"b".py': "x" * 100 + "\n"}
    for path, text in {**files, "tree/build/c.py": "no", "tree/d.txt": "no"}.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(text.encode())
    Path("tree/latin.py").write_bytes(b"caf\xe9")
    errors = mrapp("pack", "tree", "--include", "*.py", "--exclude", "build", "-o", "out").stderr
    assert [json.loads(line) for line in outputs("out")["part-00000.jsonl"].splitlines()] == [
        {"path": path, "text": text} for path, text in files.items()]
    assert "not_text 1" in errors and mrapp("cat", "out/_not-text-*").stdout == "tree/latin.py\n"


@pytest.mark.parametrize("name, text", [("in", '{"id":1,"text":"a b c d e"}\n{"id":2,"text":"a b c d e"}\n'),
                                        ("in.csv", "id,text\n1,a b c d e\n2,a b c d e\n")])
def test_near_finds_the_text(name, text):
    Path(name).write_text(text)
    assert mrapp("dedup", "--near", name, "-o", "-").stdout.splitlines() == text.splitlines()[:-1]
