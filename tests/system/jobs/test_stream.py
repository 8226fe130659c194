import gzip
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from launch import (BUILD, ENVIRONMENT, SOURCE, command, is_running, joined, mrapp, outputs, report,
                    wait_until)

CASES = sorted(path for path in (SOURCE / "tests/fixtures/hadoop").iterdir() if path.is_dir())
KEY_FIELDS = "org.apache.hadoop.mapred.lib.KeyFieldBased"


def stream(data, *arguments, **launch):
    Path("in").write_bytes(data)
    return mrapp("stream", "-input", "in", "-output", "out", "--overwrite", *arguments, **launch)


def result(data, *arguments, **launch):
    stream(data, *arguments, **launch)
    return joined("out")


def script(text, name="script"):
    Path(name).write_text(text)
    return ["-files", name, "-mapper", name]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("ranks, options", [(0, []), (3, ["--split-size", 16])])
def test_hadoops_parts_byte_for_byte(case, ranks, options):
    mrapp("stream", *shlex.split((case / "args").read_text()), "-input", case / "input",
          "-output", "out", *options, ranks=ranks)
    assert outputs("out") == outputs(case / "expected")


@pytest.mark.parametrize("combiner", [[], ["-combiner", "reducer.py"]])
def test_the_python_example(combiner):
    text = b"".join(path.read_bytes() for path in SOURCE.glob("docs/*.md"))
    scripts = SOURCE / "apps/examples/streaming"
    stream(text, "-file", scripts / "mapper.py", scripts / "reducer.py", "-mapper", "mapper.py",
           "-reducer", "python3 reducer.py", "-numReduceTasks", 3, *combiner, ranks=3)
    assert sorted(joined("out").splitlines()) == sorted(
        b"%s\t%d" % entry for entry in Counter(text.split()).items())
    shuffled = report("out")["counters"]["mr.map_output_records"]
    assert shuffled == len(set(text.split()) if combiner else text.split())


def test_a_combiner_keeps_a_key_of_several_fields():
    arguments = ["-mapper", "cat", "-combiner", "cat", "-D", "stream.num.map.output.key.fields=2"]
    assert result(b"a\tx\t1\na\ty\t1\n" * 2, *arguments, "--split-size", 12) == (
        b"a\tx\t1\n" * 2 + b"a\ty\t1\n" * 2)


def test_a_script_by_the_path_it_was_shipped_from_and_a_least_split():
    Path("scripts").mkdir()
    assert result(b"a\n" * 20, *script("wc -l", "scripts/count"), "-D", "mapred.max.split.size=10",
                  "-D", "mapred.min.split.size=10000000000") == b"20\t\n"


def test_identities_and_map_only():
    data = b"b\n" * 5 + b"a\tx\r\n"
    assert result(data) == b"0\tb\n2\tb\n4\tb\n6\tb\n8\tb\n10\ta\tx\n"
    assert result(data, "-mapper", "cat") == b"a\tx\n" + b"b\t\n" * 5
    for no_reduce in ["-reducer", "NONE"], ["-D", "mapred.reduce.tasks=0"]:
        assert result(data, "-mapper", "cat", *no_reduce) == b"b\t\n" * 5 + b"a\tx\n"


def test_separators_and_lazy_and_compressed_output():
    stream(b"a.b.c\n", "-mapper", "cat", "-reducer", "cat", "-numReduceTasks", 4, "-lazyOutput",
           "-D", "stream.map.output.field.separator=.", "-Dstream.reduce.input.field.separator=+",
           "-jobconf", "stream.reduce.output.field.separator=b",
           "-D", "mapred.textoutputformat.separator==", "-D", "mapred.output.compress=true",
           "-D", "mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec")
    assert {name: gzip.decompress(data) for name, data in outputs("out").items()} == {
        f"part-{(31 + ord('a')) % 4:05}.gz": b"a+=.c\n"}


def test_the_partitioner_with_no_keys_hashes_utf16():
    keys = ["é", "日本", "😀", "plain"]
    stream("\n".join(keys).encode(), "-mapper", "cat", "-numReduceTasks", 7,
           "-partitioner", KEY_FIELDS + "Partitioner")
    for key in keys:
        code = 0
        for unit in memoryview(key.encode("utf-16-le")).cast("H"):
            code = 31 * code + unit
        assert key.encode() in outputs("out")[f"part-{code % 2**31 % 7:05}"]


@pytest.mark.parametrize("name", ["aggregate", "Aggregate"])
def test_aggregate(name):
    values = {"LongValueSum:a": "1 -3", "LongValueMax:b": "9 10", "LongValueMin:c": "9 10",
              "DoubleValueSum:d": "1e7 0.5", "DoubleValueSum:e": "1 1", "StringValueMax:f": "9 10",
              "UniqValueCount:g": "x y x", "ValueHistogram:h": "x y x x"}
    data = "".join(f"{key}\t{value}\n" for key, text in values.items() for value in text.split())
    assert sorted(result(data.encode(), "-mapper", "cat", "-reducer", name).decode().splitlines()) == [
        "a\t-2", "b\t10", "c\t9", "d\t1.00000005E7", "e\t2.0", "f\t9", "g\t2", "h\t2\t1\t3\t3\t2.0\t1.0"]


def test_commands_are_split_with_no_shell():
    assert result(b"", "-mapper", "printf '[%s]' a\"b c\"d $HOME ; \\") == b"[a][b c][d][$HOME][;][\\]\t\n"


def test_an_empty_word_is_dropped_from_a_command():
    assert result(b"", "-mapper", "printf [%s] a \"\" '' b") == b"[a][b]\t\n"
    assert "-mapper is empty" in stream(b"", "-mapper", "''", status=2).stderr


@pytest.mark.parametrize("options, answer", [
    (["stream.map.input.ignoreKey=true"], b"ab\t\nc\t\n\t\nd\t\n"),
    (["stream.map.input.ignoreKey=false"], b"0\tab\n3\tc\n6\t\n7\td\n"),
    (["stream.map.input.ignoreKey=false", "-D", "stream.map.input.field.separator=::", "--split-size", 4],
     b"0::ab\t\n3::c\t\n6::\t\n7::d\t\n")])
def test_a_mapper_may_ask_for_each_lines_offset(options, answer):
    stream(b"ab\nc\r\n\nd", "-mapper", "cat", "-reducer", "NONE", "-D", *options)
    assert joined("out") == answer


def test_long_properties_are_cut_for_the_environment():
    show = script("echo $long $wide $KEPT $mapred_task_is_map")
    assert result(b"", *show, "-D", "stream.jobconf.truncate.limit=3", "-D", "long=abcdef",
                  "-D", "wide=é😀é", "-cmdenv", "KEPT=abcdef").decode() == "abc é😀 abcdef tru\t\n"


def test_each_task_has_an_empty_tmpdir_that_goes_with_it(tmp_path):
    show = script('ls -A "$TMPDIR"; touch "$TMPDIR/left" && echo "$TMPDIR"')
    places = result(b"a\nb\n", *show, "--split-size", 2, "--scratch", "scratch").decode().split()
    assert len(set(places)) == len(places) == 2
    assert all(place.startswith(f"{tmp_path}/scratch/") and not Path(place).exists() for place in places)


def test_any_line_on_standard_error_is_progress():
    slow = script("for _ in $(seq 30); do echo working >&2; sleep 0.05; done; cat")
    assert result(b"a\n", *slow, "-D", "mapreduce.task.timeout=1000") == b"a\t\n"


@pytest.mark.parametrize("command, hint, mended", [
    (["-mapper", "mine.sh"], "add -files 'mine.sh'", ["-files", "mine.sh"]),
    (["-mapper", "sh mine.sh"], "add -files 'mine.sh'", ["-files", "mine.sh"]),
    (["-mapper", "sh lib/mine.sh"], "add -files 'lib/mine.sh' and call it 'mine.sh'", None),
    (["-mapper", "sh lib/mine.sh", "-files", "lib/mine.sh"], "so call it 'mine.sh'", None),
    (["-mapper", "LC_ALL=C sort"], "-cmdenv", None),
    (["-mapper", "grep b"], "-D stream.non.zero.exit.is.failure=false",
     ["-D", "stream.non.zero.exit.is.failure=false"]),
    (["-mapper", "sh -c 'cat | /bin/grep b'"], "grep exits with 1", None)])
def test_a_common_mistake_gets_its_remedy(command, hint, mended):
    Path("lib").mkdir()
    for path in "mine.sh", "lib/mine.sh":
        Path(path).write_text("cat")
    assert hint in stream(b"a\n", *command, "--attempts", 1, status=1).stderr
    if mended:
        stream(b"a\n", *command, *mended)


def test_a_task_sees_one_file_its_variables_and_its_files():
    Path("words").write_text("shipped\n")
    Path("empty").touch()
    show = script("echo $(basename $map_input_file) $mapreduce_map_input_length $mapreduce_task_partition "
                  "$my_own $EXTRA $(cat alias) $(wc -l)\n"
                  "echo made >$mapreduce_task_output_dir/side-$mapred_task_partition\n"
                  "echo reporter:counter:group,name,2 >&2; echo reporter:status:fine >&2\n")
    assert result(b"a\nb", *show, "-input", "empty,words", "-files", "words#alias", "-reducer", "NONE",
                  "-D", "my.own=x", "-cmdenv", "EXTRA=y").decode().splitlines() == [
        "in 3 0 x y shipped 2\t", "empty 0 1 x y shipped 0\t", "words 8 2 x y shipped 1\t"]
    assert report("out")["counters"]["group.name"] == 6
    assert outputs("out")["side-2"] == b"made\n"


def test_a_script_may_load_mpi_itself():
    mapper = script(f"{shlex.quote(str(BUILD))}/bin/bare-mpi && echo ran $OMPI_COMM_WORLD_RANK$PMIX_RANK")
    assert result(b"", *mapper, ranks=2) == b"ran\t\n"


def test_pipes_never_deadlock_and_a_mapper_may_stop_reading():
    data = b"line\n" * 2_000_000
    assert result(data, "-mapper", "head -n 1") == b"line\t\n"
    loud = script("yes | head -c 3000000 >&2; yes | head -n 1000000; cat; echo last")
    assert result(data, *loud, "-reducer", "uniq -c").split() == b"1 last 2000000 line 1000000 y".split()


@pytest.mark.parametrize("text, options, cause", [
    ("seq 5000 >&2; exit 3", [], "`script` exited with status 3 on 'in' from offset 0"),
    ("echo 5000 >&2; kill -SEGV $$", [], "killed by signal 11"),
    ("echo 5000 >&2; sleep 100", ["-D", "mapreduce.task.timeout=300"], "no progress for 0.3 s"),
    ("(while echo 5000 >&2; do sleep 0.1; done) &", ["-D", "mapreduce.task.timeout=300"], "no progress"),
    ("echo 5000 >&2; sleep 100 &", [], "still holds its standard output"),
    ("#!/bin/sh\r\ncat\r\n", [], "CRLF"), ("#!/no/such\n", [], "interpreter")])
def test_a_failure_says_why(text, options, cause):
    attempts = 1 if "holds" in cause else 2  # each of those waits ten seconds
    log = stream(b"a\n", *script(text), *options, "--attempts", attempts, status=1).stderr
    assert cause in log and (attempts == 1 or "failed 2 times" in log) and len(log) < 8000
    assert ("5000" in log) == ("5000" in text) and "grep exits" not in log and "add -files" not in log


def test_a_status_that_does_not_count_and_a_script_that_changed():
    failing = script("cat; exit 1")
    stream(b"a\n", *failing, status=1)
    Path("script").write_text("cat; exit 11")
    assert "script' had 11 bytes" in mrapp("resume", "out", status=2).stderr
    assert result(b"a\n", *failing, "-D", "stream.non.zero.exit.is.failure=false") == b"a\t\n"


@pytest.mark.parametrize("reducers", [["-R", 3], ["-numReduceTasks", 3], ["-R", 3, "-reducer", "NONE"]])
def test_resume_keeps_the_number_of_reducers(reducers):
    command = [*script(f"test -e {Path('go').absolute()} && cat"), *reducers]
    stream(b"a\nb\nc\n", *command, status=1)
    Path("go").touch()
    mrapp("resume", "out")
    resumed = outputs("out")
    stream(b"a\nb\nc\n", *command)
    assert resumed == outputs("out") and len(resumed) == (1 if "NONE" in reducers else 3)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_process_is_left_behind(tmp_path, number):
    Path("in").write_text("a\n")
    mapper = script('sleep 1000 & echo $$ $! >"$PIDS"; wait')
    job = subprocess.Popen(command("mrapp", "stream", "in", "-o", "out", "--scratch", "scratch", *mapper),
                           env=ENVIRONMENT | {"PIDS": str(tmp_path / "pids")})
    wait_until(lambda: Path("pids").exists() and Path("pids").read_text())
    job.send_signal(number)
    job.wait()
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))


@pytest.mark.parametrize("arguments", [
    ["-archives", "a.jar"], ["-inputformat", "SequenceFileAsTextInputFormat"], ["-io", "typedbytes"],
    ["-partitioner", "com.example.Mine"], ["-reducer", "com.example.Reducer"],
    ["-D", "textinputformat.record.delimiter"], ["-D", "mapreduce.job.output.group.comparator.class=X"],
    ["-D", "stream.joindelay.milli=1"], ["-D", "mapreduce.map.env=A=1"]])
def test_what_is_not_supported_is_refused_by_name(arguments):
    log = stream(b"a\n", *arguments, status=2).stderr
    assert arguments[0] + " is" in log or arguments[1].split("=")[0] in log
