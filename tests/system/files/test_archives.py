"""tar and zip archives, formats that are refused by name, and --raw."""

import gzip
import io
import json
import os
import random
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from launch import SANITIZED, finished, joined, mrapp, outputs, report, run
from store import CHUNK, Store

BOM = b"\xef\xbb\xbf"
LONG = b"".join(b"red %d\n" % number for number in random.Random(1).choices(range(10**4), k=40_000))
# Not in the order of their names, and some with no last line ending.
FILES = {"z.txt": BOM + b"red fox\r\nred", "logs/empty": b"", "logs/é 中.txt": BOM + b" hen\nred fox\n",
         "logs/long.gz": gzip.compress(LONG), "logs/" + "n" * 120: b"x" * 4096, "_kept": b"red 7"}


def tar(files, mode="w", **options):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode, **options) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def unpack(directory, files):
    for name, data in files.items():
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).write_bytes(data)
    return [f"{directory}/{name}" for name in files]


def result(*arguments, **options):
    mrapp(*arguments, "-o", "out", "--overwrite", **options)
    return joined("out")


def failure(*arguments):
    done = mrapp(*arguments, "-o", "failed", "--overwrite", status=None)
    assert done.returncode in (1, 2) and not finished("failed"), done.stderr
    return done.stderr


PACKERS = {"a.tar": tar, "a.tgz": lambda files: tar(files, "w:gz", format=tarfile.GNU_FORMAT),
           "a.zip": zipped, "a.zip.gz": lambda files: gzip.compress(zipped(files))}


@pytest.mark.parametrize("name, pack", [*PACKERS.items(), ("no-suffix", tar), ("unnamed", zipped)])
def test_members_read_as_the_unpacked_files_do(name, pack):
    jobs = [["grep", "-H", "^red"], ["grep", "-cH", "red"]]
    if name == "a.zip":
        jobs += [["index"], ["dedup"], ["sort", "-R", 3], ["grep", "--delimiter", " ", "-H", "x"]]
    paths = unpack(name, FILES)
    expected = [result(*job, *paths) for job in jobs]
    assert expected[1].startswith(f"{name}/z.txt:2\n{name}/logs/é 中.txt:1\n".encode())
    os.rename(name, "unpacked")
    Path(name).write_bytes(pack(FILES))
    assert [result(*job, name, "--split-size", "4K") for job in jobs] == expected


def test_every_kind_of_reader_takes_members():
    Path("reads.tar").write_bytes(tar({"a.fa": b">a\nAAAA", "b.fq": b"@b\nCCCC\n+\nIIII", "c.fa": b">c\nAA"}))
    assert result("kmers", "-k", 4, "reads.tar", ranks=3) == b"AAAA\t1\nCCCC\t1\n"
    Path("fixed.zip").write_bytes(zipped({"a": b"cd\x1f\x8b", "b.gz": gzip.compress(b"ab")}))
    assert result("sort", "--record-size", 2, "fixed.zip") == b"\x1f\x8babcd"
    Path("odd.zip").write_bytes(zipped({"a": b"a", "b": b"b"}))
    assert "'odd.zip/a' has 1 bytes" in failure("sort", "--record-size", 2, "odd.zip")
    Path("lines.tar").write_bytes(tar({"a": b"one", "_logs/b": b"no", "c": BOM + b"two\rthree"}))
    assert result("stream", "-mapper", "cat", "-numReduceTasks", 0, "lines.tar") == b"one\t\ntwo\t\nthree\t\n"

    records = Path(__file__).parents[2] / "fixtures/records-1.rec"
    Path("job.tar").write_bytes(tar({"out/_SUCCESS": b"", "out/_report.json": b"{}",
                                     "out/part-00000.rec": records.read_bytes()}))
    assert mrapp("cat", "job.tar").stdout == mrapp("cat", records).stdout != ""


def test_hidden_members_and_links_are_skipped_and_counted():
    unpack("d", {"a": b"red\n", ".git/config": b"red\n", "._a": b"red\n", "__MACOSX/a": b"red\n",
                 "_SUCCESS": b"", "_report.json": b"red\n"})
    Path("d/link").symlink_to("a")
    subprocess.run(["tar", "cf", "d.tar", "./d"], check=True)
    subprocess.run(["zip", "-qry", "d.zip", "d"], check=True)
    done = mrapp("grep", "-H", "", "d.tar", "d.zip", "-o", "out")
    assert joined("out") == b"d.tar/d/a:red\nd.zip/d/a:red\n"
    assert report("out")["counters"]["mr.skipped_members"] == 8 and "skipped 8 members" in done.stderr
    Path("job.tar").write_bytes(tar({"out/part-00000": b"a\n", "out/_checkpoint/job.h5": b""}))
    assert "unfinished job" in failure("wordcount", "job.tar")


@pytest.mark.parametrize("form", ["v7", "gnu", "posix"])
def test_what_gnu_tar_writes(form):
    with open("sparse", "wb") as file:
        file.seek(100_000)
        file.write(b"data\n")
        file.truncate(300_000)
    os.link("sparse", "hard")
    subprocess.run(["tar", f"--format={form}", *["-S"] * (form != "v7"), "-cf", "a.tar", "sparse", "hard"],
                   check=True)
    assert result("grep", "", "a.tar") == subprocess.check_output(["tar", "xOf", "a.tar"]) + b"\n"


def test_joined_empty_and_misnamed_archives():
    unpack("d", {"a.tar.gz": tar({"a": b"1"}, "w:gz") + tar({"a": b"2"}, "w:gz"), "b.tar": tar({}),
                 "c.zip": zipped({}), "d.tar.gz": gzip.compress(b"3"),
                 "e.zip": b"\x7fELF\0 a program that unpacks" + zipped({"a": b"4"})})
    assert result("grep", "", "d") == b"1\n2\n3\n4\n"
    assert result("grep", "-cH", "", "d/a.tar.gz") == b"d/a.tar.gz/a:1\n" * 2
    for data, cause in (b"<html>Not found</html>", "does not start as zip"), (b"", "is empty"):
        Path("f.zip").write_bytes(data)
        assert cause in failure("wordcount", "f.zip")


def test_zip64_and_a_zip_written_to_a_pipe():
    Path("a").write_bytes(LONG)
    subprocess.run(["zip", "-q", "-fz", "large.zip", "a"], check=True)
    for data in Path("large.zip").read_bytes(), subprocess.check_output(["zip", "-q", "-", "a"]):
        Path("a.zip").write_bytes(data)
        Path("a.tar").write_bytes(tar({"a.zip": data}))
        assert result("grep", "", "a.zip", "a.tar") == LONG * 2


def test_archives_nest_three_deep():
    nested = zipped({"b.tgz": tar({"c.zip": zipped({"d": b"red"}), "e": b"red"}, "w:gz"), "f": b"red"})
    Path("a.zip").write_bytes(nested)
    assert result("grep", "-H", "", "a.zip") == b"a.zip/b.tgz/c.zip/d:red\na.zip/b.tgz/e:red\na.zip/f:red\n"
    Path("top.tar").write_bytes(tar({"a.zip": nested}))
    assert "more than 3 deep at 'top.tar/a.zip/b.tgz/c.zip'" in failure("wordcount", "top.tar")


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def test_a_damaged_archive_fails_with_its_name():
    files = {"a": b"one\n", "b": LONG}
    plain, stored, packed = tar(files), zipped(files, zipfile.ZIP_STORED), tar(files, "w:gz")
    for name, data, cause in [
            ("a.tar", plain[:1024], "cut short"), ("a.tar", plain[:5000], "'b' in"),
            ("a.tar", flipped(plain, 1024), "Damaged"),
            ("a.tgz", flipped(packed, -6), "fails its checksum"), ("a.tgz", packed[:-1], "cut short"),
            ("a.zip", flipped(stored, 9000), "CRC"), ("a.zip", stored[:-30], "cut short"),
            ("a.zip", stored + zipped({"c": b"two\n"}), "joined"),
            ("a.zip.gz", gzip.compress(flipped(stored, 9000)), "CRC"),
            ("a.zip.gz", gzip.compress(flipped(stored, stored.index(b"PK\3\4", 1))), "damaged"),
            ("a.zip.gz", gzip.compress(stored * 2), "joined"),
            ("a.zip.gz", gzip.compress(stored[:-30]), "cut short"),
            ("a.zip.gz", flipped(gzip.compress(stored + bytes(600_000)), -6), "fails its checksum"),
            ("a.zip", zipped({"a": b"", "b.gz": packed[:-1]}), "/b.gz' (gzip): it is cut short")]:
        Path(name).write_bytes(data)
        log = failure("grep", "-c", "", name)
        assert f"'{name}" in log and cause in log


def test_an_encrypted_member_is_named():
    Path("a").write_text("red\n")
    subprocess.run(["zip", "-q", "-P", "secret", "a.zip", "a"], check=True)
    assert "'a' in the zip archive 'a.zip': it is encrypted" in failure("wordcount", "a.zip")


def test_a_bad_record_is_named_by_its_member_and_skipped_alone():
    Path("a.tar").write_bytes(tar({"a": b'{"k": 1}\n{"k": 1}\n', "b": b'{"k": 2}\n{oops}\n{"k": 2}'}))
    assert "offset 9 of 'a.tar/b'" in failure("dedup", "--field", "k", "a.tar")
    kept = result("dedup", "--field", "k", "a.tar", "--skip-bad-records", 1)
    assert kept == b'{"k": 1}\n{"k": 2}\n{oops}\n'
    assert "offset 9 of 'a.tar/b'" in json.dumps(report("out"))
    Path("b.tar").write_bytes(tar({"a": b">a\nAC\n", "b": b"@b\nAC\n+\nI\n"}))
    assert "offset 0 of 'b.tar/b': malformed FASTQ" in failure("kmers", "b.tar")


def test_archives_of_several_chunks_in_the_store_are_found_by_two_stars(tmp_path):
    files = {"a": LONG, "b": b"red"}
    assert len(zipped(files)) > CHUNK
    unpack("d", {"a.zip": zipped(files), "x/[y]/a.tar": tar(files), "x/other": b"red"})
    store = Store(tmp_path, nodes="aab")
    store.fs("put", "d", "/d")
    store.run("mrapp", "grep", "-cH", "^red", "store:/**/a.*", "-o", "out")
    assert joined("out").decode().split() == [f"store:/d/{archive}/{count}" for archive in
                                              ["a.zip", "x/[y]/a.tar"] for count in ["a:40000", "b:1"]]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers take memory of their own")
def test_a_large_member_takes_little_memory():
    size = 256 << 20
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("a", "w") as member:
            for _ in range(size >> 20):
                member.write((b"x" * 1023 + b"\n") * 1024)
    done = run("mrapp", "grep", "-c", "^x", "a.zip", "-o", "out", "--memory", "4M", "--quiet",
               wrapper=["/usr/bin/time", "-f", "%M"])
    assert joined("out") == b"%d\n" % (size >> 10) and int(done.stderr.split()[-1]) << 10 < size / 2


@pytest.mark.parametrize("data, cause", [
    (b"PAR1\x15\x04\x15\x10red\nPAR1", "Parquet"), (b"ARROW1\0\0\xff\xff\xff\xffred\n", "Arrow"),
    (b"\xff\xff\xff\xff\x78\0\0\0red\n", "Arrow"), (gzip.compress(b"BAM\1\4\0\0\0red\n"), "BAM"),
    (b"7z\xbc\xaf\x27\x1c\0\4red\n", "7z"), (gzip.compress(gzip.compress(b"red\n")), "compressed twice"),
    (zipped({"docProps/app.xml": b"red"}), "xlsx"),
    (zipped({"xl/theme.xml": b"red", "[Content_Types].xml": b""}), "xlsx"),
    (tar({"a": b"red\n", "b": b"PAR1\x15\x04"}), "/b' is a Parquet"), ("red\n".encode("utf-16"), "UTF-16"),
    (BOM + b"red\rred", "CR but no LF")], ids=range(11))
def test_what_is_not_text_is_refused_by_name_and_raw_takes_it(data, cause):
    Path("in").write_bytes(data)
    log = failure("grep", "red", "in")
    assert "'in" in log and cause in log
    assert result("grep", "", "in", "--raw", "--split-size", 50).rstrip(b"\n") == data.rstrip(b"\n")


def test_text_that_starts_like_a_signature_is_text():
    texts = [b"PAR1 is a gene\n", b"PK is a key\n", b"x^2\n", b"x\1y\n", b"m" * 257 + b"ustard\n"]
    assert result("grep", "", *unpack("d", {str(n): text for n, text in enumerate(texts)})) == b"".join(texts)


def test_raw_reaches_every_reader_and_stage():
    Path("text.gz").write_bytes(b">a\nAAAA\n>a\n")
    assert result("kmers", "-k", 4, "text.gz", "--raw") == b"AAAA\t1\n"
    assert result("dedup", "text.gz", "--raw") == b">a\nAAAA\n"
    assert result("sort", "--record-size", 1, "text.gz", "--raw") == b"\n\n\n>>AAAAaa"


@pytest.mark.parametrize("job", [["grep", ""], ["dedup"]])
def test_raw_is_part_of_the_job_and_resume_keeps_it(job):
    # The first launch fails on the long line, in either reading.
    data = tar({"a": b"x" * 200_000 + b"\n"})
    Path("a.tar").write_bytes(data)
    mrapp(*job, "a.tar", "-o", "raw", "--raw", "--memory", "1M", status=1)
    assert "--raw was given before" in mrapp(*job, "a.tar", "-o", "raw", status=2).stderr
    mrapp("resume", "raw", ranks=2)
    assert b"".join(outputs("raw").values()) == data + b"\n"
    mrapp(*job, "a.tar", "-o", "out", "--memory", "1M", status=1)
    assert "--raw was not given" in mrapp(*job, "a.tar", "-o", "out", "--raw", status=2).stderr
