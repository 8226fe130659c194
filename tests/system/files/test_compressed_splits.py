"""Large compressed files are many tasks, which give what the plain file does."""

import csv
import gzip
import io
import os
import random
import signal
from pathlib import Path

import pytest

from launch import finished, joined, mrapp, outputs, report, run
from packing import SPLITTABLE, bgzf, through
from trouble_job import TroubleJob, answer

GENERATOR = random.Random(1)
TEXT = b"".join(b"%x %x%s\n" % (GENERATOR.getrandbits(12), GENERATOR.getrandbits(80), b" the" * (index % 40))
                for index in range(30_000))
SMALL_SPLITS = ["--split-size", "100K"]
every_form = pytest.mark.parametrize("name", SPLITTABLE)


def packed(name, data=TEXT):
    Path(name).write_bytes(SPLITTABLE[name](data))
    return name


def maps(out="out"):
    return report(out)["map_tasks"]["done"]


@every_form
def test_each_line_is_read_once_at_its_own_offset(name):
    Path("plain").write_bytes(TEXT)
    run("trouble", "trouble", "--map-only", "plain", "-o", "expected")
    run("trouble", "trouble", "--map-only", packed(name), "-o", "out", *SMALL_SPLITS, ranks=3)
    assert joined("out") == joined("expected") and maps() >= 4
    assert report("out")["counters"]["mr.input_bytes"] == os.path.getsize(name)


@every_form
def test_damage_anywhere_fails_the_job_by_name(name):
    whole = SPLITTABLE[name](TEXT).rstrip(b"\0" if name == "mixed.gz" else b"")
    flips = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:]
             for at in (len(whole) // 3, len(whole) - 20_000)]
    for damaged in [*flips, whole[:-30_000], whole[:-1], whole + b"junk"]:
        Path(name).write_bytes(damaged)
        done = mrapp("wordcount", name, "-o", "out", "--overwrite", *SMALL_SPLITS, status=None)
        assert done.returncode in (1, 2) and f"cannot decompress '{name}'" in done.stderr
        assert not finished("out")


def test_a_missing_end_marker_is_refused_before_any_task():
    Path("in.gz").write_bytes(bgzf(TEXT)[:-28])
    assert "lacks the end marker" in mrapp("grep", "x", "in.gz", "-o", "out", status=2).stderr


def test_bytes_that_only_look_like_a_member_start_no_split():
    inner = b"start\n" + bgzf(TEXT) * 4 + b"\n"
    small = b"start\n" + b"".join(bgzf(line) for line in TEXT.splitlines()[:20_000]) + b"\n"
    for data in inner, small:
        Path("in.gz").write_bytes(bgzf(data, level=0))
        mrapp("grep", "", "in.gz", "--delimiter", "\x1f", "-o", "out", "--overwrite", *SMALL_SPLITS)
        assert joined("out") == data + b"\x1f" and maps() > 5


@pytest.mark.parametrize("name", ["bgzf.gz", "member.gz"])
def test_a_sorted_file_gives_even_parts_at_any_number_of_ranks(name):
    text = b"".join(sorted(b"%032x\n" % GENERATOR.getrandbits(128) for _ in range(200_000)))
    for ranks in 0, 4:
        mrapp("sort", packed(name, text), "-R", 4, "-o", f"out-{ranks}", ranks=ranks)
    assert joined("out-0") == text and outputs("out-0") == outputs("out-4")
    assert max(map(len, outputs("out-0").values())) < 0.35 * len(text)


@pytest.mark.parametrize("quoted", ["", 'two\nlines, "quoted"'])
def test_rows_of_csv(quoted):
    rows = [[line.decode(), index % 7, quoted * (index % 3)] for index, line in enumerate(TEXT.splitlines())]
    text = io.StringIO()
    csv.writer(text).writerows([["text", "day", "note"], *rows])
    Path("in.csv.gz").write_bytes(gzip.compress(text.getvalue().encode("utf-8-sig"), 1))
    mrapp("group", "in.csv.gz", "--by", "day", "-o", "out", *SMALL_SPLITS, ranks=3)
    assert joined("out").decode().split()[1:] == [
        f"{day},{sum(row[1] == day for row in rows)}" for day in range(7)]
    assert maps() >= 4


def test_fastq_fixed_records_and_a_long_delimiter():
    reads = ["".join(GENERATOR.choices("ACGT", k=100)) for _ in range(12_000)]
    text = "".join(f"@r\n{bases}\n+\n{'@' * 100}\n" for bases in reads).encode()
    Path("plain").write_bytes(text)
    for job in [["kmers", "-k", 7], ["grep", "ACGTA", "--record-size", 207],
                ["grep", "", "--delimiter", "@@@"]]:
        mrapp(*job, "plain", "-o", "expected", "--overwrite")
        mrapp(*job, packed("member.gz", text), "-o", "out", "--overwrite", *SMALL_SPLITS)
        assert joined("out") == joined("expected") != b"" and maps() >= 4


def test_gzip_is_inflated_twice_only_where_that_gains():
    def tasks(*arguments, ranks=3):
        mrapp(*arguments, "-o", "out", "--overwrite", ranks=ranks)
        return maps()
    member, blocks = packed("member.gz"), packed("bgzf.gz")
    assert tasks("wordcount", member) > 1 and tasks("grep", "x", blocks) > 1
    assert tasks("wordcount", member, ranks=2) == tasks("grep", "x", member) == 1
    assert tasks("stream", "-mapper", "cat", blocks) == tasks("wordcount", blocks, "--split-size", "1G") == 1
    for copy in "a.gz", "b.gz":
        Path(copy).write_bytes(Path(member).read_bytes())
    assert tasks("wordcount", member, "a.gz", "b.gz") == 3


@every_form
def test_a_file_that_fits_in_a_split_is_never_cut(name):
    lines = TEXT.splitlines(keepends=True)[:20_000]
    files = [b"".join(mark + line for line in lines) for mark in (b"a", b"b", b"c")]
    for number, data in enumerate(files):
        Path(f"{number}-{name}").write_bytes(SPLITTABLE[name](data))
    mrapp("grep", "", f"?-{name}", "-o", "out", "--split-size", len(files[0]) * 3 // 2, ranks=3)
    assert joined("out") == b"".join(files)
    assert all(len(part) % len(files[0]) == 0 for part in outputs("out").values())


@pytest.mark.parametrize("kind", ["gzip", *["zstd"] * ("frames.zst" in SPLITTABLE)])
def test_compressed_parts_can_be_split_with_no_extra_pass(kind):
    Path("in").write_bytes(TEXT * 4)
    mrapp("grep", "", "in", "-o", "packed", "--compress", kind, "--split-size", "1G")
    mrapp("grep", "", "packed", "-o", "out", ranks=3)
    assert joined("out") == through(kind, "-d")(joined("packed")) == TEXT * 4 and maps() >= 4


def test_a_bad_record_is_named_and_skipped_by_its_offset(tmp_path):
    offset = TEXT.index(b"\n", 2_000_000) + 1
    job = TroubleJob(tmp_path, text=TEXT[:offset] + b"map!throw\n" + TEXT[offset:])
    job.input.write_bytes(gzip.compress(job.text, 1))
    assert f"offset {offset} of" in job.run(status=1, env={"TROUBLE_OBEY": "1"}).stderr
    job.run("--skip-bad-records", 1, env={"TROUBLE_OBEY": "1"})
    assert sorted(joined(job.out).splitlines()) == answer(job.text, rb"\w+!")
    assert job.report()["map_tasks"]["reused"] >= 3


@pytest.mark.parametrize("name", [name for name in ("member.gz", "blocks.bz2") if name in SPLITTABLE])
def test_a_stopped_job_resumes_from_the_saved_points(tmp_path, name):
    job = TroubleJob(tmp_path, text=TEXT)
    job.input.write_bytes(SPLITTABLE[name](TEXT))
    with job.start_held("map", 4, ranks=3) as running:
        running.process.send_signal(signal.SIGUSR1)
        running.wait()
    assert not finished(job.out)
    job.wipe_scratch()
    job.input.chmod(0o400)  # which makes the job compare its bytes
    job.run(ranks=2)
    job.check()
    assert 0 < job.report()["map_tasks"]["reused"] < maps(job.out)
