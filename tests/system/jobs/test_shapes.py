"""Each shape of data gives the right answer inside the memory budget."""

import os
import tempfile
from pathlib import Path

import pytest

from launch import SANITIZED, joined, report, run
from trouble_job import TroubleJob, make_text

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers take memory of their own")
MIB = 1 << 20


def run_within(mebibytes, program, *arguments):
    measure = ["prlimit", "--nofile=256", "/usr/bin/time", "-a", "-o", "peaks", "-f", "%M"]
    run(program, *arguments, "-o", "out", "--memory", f"{mebibytes}M", ranks=3, wrapper=measure)
    peaks = [int(line) * 1024 for line in Path("peaks").read_text().split()]
    assert len(peaks) == 3 and max(peaks) <= (mebibytes + 64) * MIB, peaks


@pytest.mark.parametrize("mebibytes, records, keys, options", [
    pytest.param(64, 7_000_000, 1, ["--value-size", 100], id="one key, ten times memory"),
    pytest.param(32, 10_000_000, 10_000_000, ["-R", 4], id="all keys distinct"),
    pytest.param(32, 4_000_000, 1_000_000, ["--value-size", 100, "--one-partition", "-R", 8],
                 id="one partition holds nearly all"),
    pytest.param(512, 24, 5, ["--value-size", 50 * MIB, "--split-size", 5, "-R", 2],
                 id="values of 50 MiB"),
    pytest.param(512, 24, 12, ["--key-prefix", 50 * MIB, "--split-size", 5, "-R", 2],
                 id="keys of 50 MiB"),
    pytest.param(32, 500_000, 250_000, ["--key-prefix", 1024, "-R", 3], id="a common prefix of 1 KB"),
    pytest.param(32, 3_000_000, 3_000_000, ["-R", 5000], id="5,000 partitions"),
    pytest.param(32, 2_000_000, 100_000, ["--split-size", 100, "-R", 2], id="20,000 map tasks"),
    pytest.param(128, 5500, 1, ["--value-size", MIB, "--split-size", 50],
                 id="over 2 GiB between two ranks"),
])
def test_a_shuffle(mebibytes, records, keys, options):
    run_within(mebibytes, "shapes", "--records", records, "--keys", keys, *options)
    counters = report("out")["counters"]
    assert (counters["sum"], counters["mr.reduce_input_keys"]) == (records * (records - 1) // 2, keys)


@pytest.mark.parametrize("options", [[], ["-r"]])
def test_sorting_lines_of_50_mib(options):
    lines = [b"x" * 50 * MIB + bytes([letter]) + b"\n" for letter in b"fbdaecgh"]
    Path("in").write_bytes(b"".join(lines))
    run_within(512, "mrapp", "sort", "in", *options)
    same = joined("out") == b"".join(sorted(lines, reverse=bool(options)))
    assert same
    os.remove("in")


def test_a_scratch_a_tenth_the_size_of_the_shuffle(tmp_path):
    job = TroubleJob(tmp_path, text=make_text() * 40)
    job.undisturbed()
    tenth = report("undisturbed")["shuffle_bytes"] // 10
    job.run("--memory", "1M", ranks=3, env={"TROUBLE_SCRATCH_BYTES": str(tenth // 2)})
    job.check()
    assert not (job.out / "_checkpoint").exists()


def test_a_scratch_in_memory_stays_inside_the_budget(tmp_path):
    job = TroubleJob(tmp_path, text=make_text() * 15)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        job.scratch = Path(memory)
        with job.start("--memory", "4M", ranks=2, env={"TROUBLE_REDUCE_SLEEP": "0.3"}) as running:
            running.wait_for("reduce")
            assert 0 < sum(path.stat().st_size for path in job.scratch.glob("*/map-*")) <= MIB
            assert list(job.out.glob("_checkpoint/spill-*/map-*"))
            assert running.wait() == 0
        job.check()
