"""dedup, kmers and index, against independent tools on data from Debian's packages."""

import gzip
import json
import math
import os
import random
import shutil
import subprocess
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from launch import ENVIRONMENT, SOURCE, joined, mrapp, outputs, report

LICENSES = sorted(map(str, Path("/usr/share/common-licenses").iterdir()))
BOWTIE = Path("/usr/share/doc/bowtie2/examples")


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_dedup_agrees_with_awk(ranks):
    mrapp("dedup", *LICENSES, "-o", "out", "-R", 3, "--split-size", "9K", ranks=ranks)
    assert joined("out") == subprocess.check_output(["awk", "!seen[$0]++", *LICENSES], env=ENVIRONMENT)
    counters = report("out")["counters"]
    assert counters["dropped"] == counters["mr.input_records"] - counters["mr.output_records"]


def test_dedup_with_many_repeats_and_no_repeats():
    Path("in").write_text("".join(f"{index // 3}\n" for index in range(300_000)))
    mrapp("dedup", "in", "-o", "out", "-R", 4, "--split-size", "100K")
    assert joined("out").split() == [b"%d" % index for index in range(100_000)]
    mrapp("dedup", "out", "-o", "again")
    assert joined("again") == joined("out")


@pytest.mark.parametrize("options", [["--memory", "1M"], ["-R", 300]])
def test_dedup_of_repeats_that_are_far_apart_in_several_files(options):
    generator = random.Random(1)
    files = {name: [b"%x\n" % generator.randrange(200_000) for _ in range(150_000)] for name in "abc"}
    for name, lines in files.items():
        Path(name).write_bytes(b"".join(lines))
    mrapp("dedup", *files, "-o", "out", "--split-size", "700K", *options, ranks=3)
    assert joined("out") == b"".join(dict.fromkeys(sum(files.values(), [])))


def test_dedup_by_field_agrees_with_python():
    places = json.loads(Path("/usr/share/iso-codes/json/iso_3166-2.json").read_text())["3166-2"]
    lines = [json.dumps(place, ensure_ascii=escaped) + "\n" for escaped in (False, True) for place in places]
    Path("in.gz").write_bytes(gzip.compress("".join(lines[:3000]).encode()))
    Path("in").write_text("".join(lines[3000:]))
    first = {}
    for line in lines:
        first.setdefault(json.loads(line)["name"], line)
    mrapp("dedup", "--field", "name", "in.gz", "in", "-o", "out", "--split-size", "50K", ranks=3)
    assert joined("out").decode() == "".join(first.values())
    assert report("out")["shuffle_bytes"] < 50 * len(lines)


def test_dedup_keeps_lines_as_they_came():
    Path("in").write_bytes(b'\xef\xbb\xbf{"a":{"b":1}}\r\n\n{"a":{"b":"1"}}\n{"a": {"b": 1}}\n{"a":{"b":2}}')
    mrapp("dedup", "--field", "/a/b", "in", "-o", "out")
    assert joined("out") == b'{"a":{"b":1}}\r\n{"a":{"b":"1"}}\n{"a":{"b":2}}\n'


@pytest.mark.parametrize("line, cause", [
    ('{"a": 1,}', "malformed JSON"), ('{"b": 1}', "no field 'a'"), ("[" * 10**5 + "]" * 10**5, "deep")],
    ids=["malformed", "missing", "nested"])
def test_bad_json_is_named_by_file_and_offset(line, cause):
    Path("in").write_text('{"a": 1}\n' + line)
    log = mrapp("dedup", "--field", "a", "in", "-o", "out", status=1).stderr
    assert cause in log and "offset 9 of 'in'" in log


def test_dedup_reads_json_as_python_writes_it():
    values = [math.inf, -math.inf, "Infinity", 2**128, 2**128 + 1, str(2**128), -2**63, 2**64 - 1, "\0=1", 1,
              "cut \ud83d", "cut \ud83e", "cut \ude00", "cut \ufffd",
              [math.nan, "\ud83d"], ["NaN", "\ud83d"]]
    lines = [json.dumps({"key": value, "other": other}) + "\n"
             for other in (0, math.nan, 10**30, "\udfff") for value in values]
    # Joined files, each with a byte order mark; the last is empty.
    Path("in").write_text("".join("\ufeff" + line for line in [*lines, ""]), encoding="utf-8")
    mrapp("dedup", "--field", "key", "in", "-o", "out")
    assert joined("out").decode() == "".join(lines[:len(values)])


def test_dedup_keeps_and_counts_documents_whose_field_has_no_value():
    lines = [json.dumps({"url": url, "n": n}) + "\n"
             for n, url in enumerate([None, math.nan, "null", None, math.nan, None, "null"])]
    Path("in").write_text("".join(lines))
    mrapp("dedup", "--field", "url", "in", "-o", "out")
    assert joined("out").decode() == "".join(lines[:-1])
    counters = report("out")["counters"]
    assert (counters["kept_null"], counters["dropped"]) == (5, 1)


DOCUMENTS = [{"text": "a", "tags": ["x", 1]}, {"text": "b", "tags": []}]


@pytest.mark.parametrize("text, options, cause", [
    (json.dumps(DOCUMENTS), [], "is a JSON array"),
    (json.dumps(DOCUMENTS * 5000), ["--memory", "1M"], "is a JSON array"),
    (json.dumps(DOCUMENTS, indent=2), [], "is a JSON array"),
    (json.dumps(DOCUMENTS[0], indent=2), [], "pretty-printed"),
    # Where a later split starts, and fails first.
    *[(line, [], "pretty-printed") for line in ['  "text": "a"', "  },", "    1", "]", '{"text": "a"},']]],
    ids=range(9))
def test_json_that_is_not_json_lines_is_named(text, options, cause):
    Path("in").write_text(text)
    log = mrapp("dedup", "--field", "text", "in", "-o", "out", *options, status=1).stderr
    assert cause in log and "jq -c" in log


@pytest.mark.parametrize("name, k, least, ranks", [
    ("reads/reads_1.fq.gz", 31, 1, 3), ("reads/longreads.fq.gz", 32, 2, 2),
    ("reference/lambda_virus.fa.gz", 31, 1, 8), ("reference/lambda_virus.fa.gz", 4, 100, 1)])
def test_kmers_agree_with_jellyfish(name, k, least, ranks):
    Path("in").write_bytes(gzip.decompress((BOWTIE / name).read_bytes()))
    subprocess.run(["jellyfish", "count", "-C", "-m", str(k), "-s", "1M", "-o", "jf", "in"], check=True)
    theirs = subprocess.check_output(["jellyfish", "dump", "-ct", "-L", str(least), "jf"])
    for source in "in", BOWTIE / name:
        mrapp("kmers", "-k", k, "--min-count", least, source, "-o", "out", "--overwrite",
              "--split-size", "20K", ranks=ranks)
        assert joined("out").splitlines() == sorted(theirs.splitlines())


@pytest.mark.parametrize("k, options", [
    (1, []), (10, ["-R", 2]), (11, ["-R", 3]), (21, ["--memory", "1M", "--split-size", "9K"]),
    (32, ["-R", 9, "--memory", "1M"]), (33, ["-R", 4]), (64, ["--memory", "1M"])])
def test_kmers_of_any_length_with_repeats(k, options):
    generator = random.Random(k)
    genome = "".join(generator.choices("ACGT", k=30_000)) + "A" * 500 + "AC" * 200 + "T" * 70
    reads = [genome[start:start + 90] for start in generator.choices(range(len(genome)), k=3000)]
    Path("in").write_text("".join(f">r\n{read}\n" for read in [*reads, genome]))
    flip = str.maketrans("ACGT", "TGCA")
    counts = Counter(min(read[at:at + k], read[at:at + k].translate(flip)[::-1])
                     for read in [*reads, genome] for at in range(len(read) - k + 1))
    mrapp("kmers", "-k", k, "in", "-o", "out", *options, ranks=3)
    parts = [part.decode().splitlines() for part in outputs("out").values()]
    assert all(part == sorted(part) != [] for part in parts)
    assert sorted(sum(parts, [])) == [f"{kmer}\t{count}" for kmer, count in sorted(counts.items())]


@pytest.mark.parametrize("out, job, reused", [
    ("kmers", ["kmers", "-k", 4, "reads.fa"], 4), ("kmers-21", ["kmers", "-k", 21, "reads.fa"], 4),
    ("index", ["index", "texts"], 4), ("dedup", ["dedup", "texts"], 4),
    ("dedup-2", ["dedup", "texts"], 12), ("dedup-3", ["dedup", "texts"], 14)])
def test_a_stopped_job_of_the_first_release_keeps_its_map_output(out, job, reused):
    shutil.copytree(SOURCE / "tests/fixtures/jobs-1", ".", dirs_exist_ok=True)
    for name in "reads.fa", "texts/a", "texts/b":
        os.utime(name, (1e9, 1e9))
    mrapp(*job, "-o", out, "--accept-rebuilt", ranks=3)
    mrapp(*job, "-o", "fresh", "-R", 3)
    order = list if job[0] == "dedup" else sorted
    assert order(joined(out).splitlines()) == order(joined("fresh").splitlines()) != []
    assert all(part.splitlines() == order(part.splitlines()) for part in outputs(out).values())
    assert report(out)["map_tasks"]["reused"] >= reused


def test_kmers_parts_do_not_depend_on_ranks_memory_or_splits():
    reads = BOWTIE / "reads/reads_1.fq.gz"
    mrapp("kmers", reads, "-R", 5, "-o", "roomy")
    mrapp("kmers", reads, "-R", 5, "-o", "tight", "--memory", "1M", "--split-size", "100K", ranks=4)
    assert outputs("tight") == outputs("roomy") and min(map(len, outputs("roomy").values())) > 0


def test_rna_and_wrapped_fastq_count_as_plain_dna_does():
    lines = gzip.decompress((BOWTIE / "reads/reads_1.fq.gz").read_bytes()).decode().splitlines()[:800]
    Path("plain").write_text("\n".join(lines))
    rna = str.maketrans("T", "U")
    Path("rna").write_text("".join(f">r\n{bases.translate(rna)[:20]}{bases.translate(rna)[20:].lower()}\n"
                                   for bases in lines[1::4]))
    wrapped = [piece for line in lines for piece in textwrap.wrap(line, 60, break_on_hyphens=False)]
    assert len(wrapped) > len(lines)
    Path("wrapped").write_text("\n".join(wrapped))
    for name in "plain", "rna", "wrapped":
        mrapp("kmers", "-k", 21, name, "-o", f"{name}.out", "--split-size", "2K")
    assert joined("rna.out") == joined("wrapped.out") == joined("plain.out") != b""


@pytest.mark.parametrize("text", [" \n>a \nAA \t\n;a tag\nA C \n \n", " \n@a \nAAAC \n+ \nIIII  \n \n"])
def test_blanks_are_no_part_of_a_sequence(text):
    Path("in").write_text(text)
    mrapp("kmers", "-k", 3, "in", "-o", "out")
    assert joined("out") == b"AAA\t1\nAAC\t1\n"


@pytest.mark.parametrize("text, cause", [
    ("@a\nAC\n+\nII\n@b\nACGT\n+\nII\n", "offset 11 of 'in': malformed FASTQ"),
    ("@a\nAC\n+\nII\n@b\nACGT\n", "offset 11 of 'in': malformed FASTQ"), ("ACGT\n", "offset 0 of 'in'"),
    (">a\nAC>b cat\n", "malformed FASTA"),
    (">a\nAC\n@b\nAC\n+\nII\n", "offset 6 of 'in': FASTQ follows FASTA"),
    ("@a\nAC\n+\nII\n>b\nAC\n", "offset 11 of 'in': FASTA is here"),
    pytest.param("@a\nAC\n+\nII\n" * 500 + "@b\nAC\nGT\n+\nII\nII\n", "record is wrapped", id="late")])
def test_malformed_sequences_are_named_by_file_and_offset(text, cause):
    Path("in").write_text(text)
    assert cause in mrapp("kmers", "in", "-o", "out", status=1).stderr


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_index_agrees_with_python(ranks):
    postings = defaultdict(list)
    for name in reversed(LICENSES):
        for word, count in Counter(Path(name).read_bytes().split()).items():
            postings[word].append(b"%s:%d" % (name.encode(), count))
    mrapp("index", *reversed(LICENSES), "-o", "out", "--split-size", "9K", ranks=ranks)
    assert joined("out").splitlines() == [b"\t".join([word, *postings[word]]) for word in sorted(postings)]
