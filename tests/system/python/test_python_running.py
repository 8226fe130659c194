"""The ways to start a Python job, and what it may resume."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import launch
import mrapp
from launch import BUILD, ENVIRONMENT, PATIENCE, finished, joined, report, wait_until
from scripts import SYSTEM_PYTHON, firings, python, run_job, write_job

COUNT = """
job.map(lambda line: [(word, 1) for word in line.split()])
job.reduce(mrapp.sum)
"""
COUNTS = b"a\t1\nb\t2\n"


@pytest.fixture(autouse=True)
def words(in_own_directory):
    Path("in").write_text("b a\nb\n")


def test_the_command_line_has_every_option_of_a_cpp_job_and_the_jobs_own():
    write_job("""
        options = [job.option("pattern", "", "What to find"), job.option("-n,--top", 3),
                   job.option("--rate", 0.5), job.option("--loud", False), job.option("--tag", [])]
        job.map(lambda line: [[option.value for option in options]] if line == "b" else None)""")
    ours, theirs = run_job("--help").stdout, launch.run("example-wordcount", "--help").stdout
    assert "What to find" in ours and ours.endswith(theirs[theirs.index("Input and output"):])
    run_job("é", "in", "-o", "out", "-n", -7, "--loud", "--tag", "a", "--tag", "b c", ranks=3)
    assert joined("out") == '["é",-7,0.5,true,["a","b c"]]\n'.encode()
    assert "--top" in run_job("x", "in", "-o", "bad", "-n", "many", status=2).stderr


def test_an_import_is_a_few_files():
    loaded = python("-c", "import mrapp, sys; print(*sys.modules)").stdout.split()
    assert len([name for name in loaded if name.startswith("mrapp")]) <= 7
    assert not {"numpy", "pyarrow", "pickle", "json", "subprocess", "inspect"} & set(loaded)
    assert all(getattr(mrapp, name) is not None for name in mrapp.__all__)


def test_the_result_does_not_depend_on_the_hash_seed_or_the_ranks():
    Path("in").write_text("".join(f"{number % 97} w{number % 89}\n" for number in range(30_000)))
    write_job("""
        job.map(lambda line: (tuple(line.split()), 0.1))
        job.reduce(mrapp.sum)""")
    run_job("in", "-o", "one", "-R", 4, env={"PYTHONHASHSEED": "1"})
    run_job("in", "-o", "many", "-R", 4, env={"PYTHONHASHSEED": "random"}, ranks=4, program=SYSTEM_PYTHON)
    assert launch.outputs("one") == launch.outputs("many") and joined("one").count(b"\n") == 97 * 89


def write_stopping_job():
    Path("helpers").mkdir()
    for name in "helpers/__init__.py", "helpers/late.py", "helpers/deeper.py", "early.py", "unused.py":
        Path(name).write_text("from . import deeper\n" if "late" in name else "")
    write_job("""
        import early
        @job.map
        def tag(line):
            from helpers import late
            if line == "b" and not os.path.exists("mended"):
                raise ValueError
            fired("mapped")
            yield line, 1
        job.reduce(mrapp.sum)""")
    run_job("in", "-o", "out", "--split-size", 4, status=1)
    Path("mended").touch()
    assert len(firings("mapped")) == 1


def test_resume_and_status():
    write_stopping_job()
    Path("unused.py").write_text("# no part of the job")
    assert "failed" in run_job("status", "out", status=None).stdout
    run_job("resume", "out", "-j", 2)
    assert joined("out") == b"b\t1\nb a\t1\n" and len(firings("mapped")) == 2


@pytest.mark.parametrize("edited", ["job.py", "early.py", "helpers/late.py", "helpers/deeper.py"])
def test_an_edited_script_or_module_does_not_resume(edited):
    write_stopping_job()
    Path(edited).write_text("LIMIT = 2\n" + Path(edited).read_text())
    assert "the program was edited" in run_job("in", "-o", "out", status=2).stderr
    run_job("in", "-o", "out", "--accept-rebuilt")
    assert len(firings("mapped")) == 2


def test_another_reducer_or_other_items_never_resume():
    job = """
        job.map(lambda number: (0, 1 // (number > 0 or os.path.exists("mended"))), reader=mrapp.Items({}))
        job.reduce(mrapp.{})"""
    write_job(job.format([1, 0], "sum"))
    run_job("-o", "out", status=1)
    for changed in job.format([1, 0], "mean"), job.format([2, 0], "sum"):
        write_job(changed)
        assert "types or steps have changed" in run_job("-o", "out", "--accept-rebuilt", status=2).stderr


NOTEBOOK = """
import collections, os, mrapp
stop = {{"x", "y", "z", {}}}
Word = collections.namedtuple("Word", "text")
job = mrapp.Job("notebook")

@job.map
class Words:
    def __call__(self, line):
        if line == "b" and not os.path.exists("mended"):
            raise KeyError(line)
        print("mapped", line)
        return [(Word(word), 1) for word in line.split() if word not in stop]

job.reduce(mrapp.sum)
try:
    print(dict(job.run("in", "out", workers=2, split_size=4, attempts=1, backups=False)))
except mrapp.Error as error:
    print(type(error).__name__, error)
"""


def in_notebook(cell):
    return python("-c", "import IPython, sys; IPython.InteractiveShell().run_cell(sys.argv[1]).raise_error()",
                  cell,
                  env={"IPYTHONDIR": os.getcwd()})


def test_a_notebooks_job_resumes_in_a_new_kernel_unless_its_data_has_changed():
    done = in_notebook(NOTEBOOK.format('"q"'))
    assert "Failed" in done.stdout and (done.stdout + done.stderr).count("Traceback") == 1
    Path("mended").touch()
    assert "Refused the program was edited" in in_notebook(NOTEBOOK.format('"a"')).stdout
    printed = in_notebook(NOTEBOOK.format('"q"')).stdout
    assert "mapped b\n" in printed and "{('a',): 1, ('b',): 2}" in printed
    assert "give overwrite=True" in in_notebook(NOTEBOOK.format('"q"')).stdout


def test_run_passes_options_to_a_job_that_a_module_defines():
    write_job("""
        factor = job.option("--factor", 1)
        @job.map
        def scale(line):
            fired("mapped")
            return line, factor.value""", name="library.py", main=False)
    done = python("-c",
                  "import library, os; print(os.getpid(), list(library.job.run('in', factor=-5, workers=1)))")
    pid, records = done.stdout.split(" ", 1)
    assert records == "[('b a', -5), ('b', -5)]\n" and int(pid) not in firings("mapped")


def test_run_shows_progress_and_removes_a_temporary_result(monkeypatch, capfd):
    job = mrapp.Job("slow")
    job.map(lambda seconds: __import__("time").sleep(seconds) or "done", reader=mrapp.Items([1.0]))
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    result = job.run(workers=1)
    assert "\rslow: map 0/1" in capfd.readouterr().err and list(result) == ["done"]
    directory = result.output
    del result
    assert not os.path.exists(directory)
    with pytest.raises(mrapp.Refused, match="--memmory"):
        job.run(memmory="1G")


def test_ctrl_c_stops_run_and_its_workers_and_the_same_call_resumes():
    write_job("""
        @job.map
        def wait(line):
            if line == "b" and not os.path.exists("go"):
                fired("waits")
                time.sleep(100)
            return line
        print(list(job.run("in", "out", workers=1, split_size=4)))""", main=False)
    with subprocess.Popen([sys.executable, "job.py"], env=ENVIRONMENT, stderr=subprocess.PIPE,
                          text=True) as caller:
        wait_until(lambda: firings("waits"))
        caller.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in caller.communicate(timeout=PATIENCE)[1]
    wait_until(lambda: not launch.is_running(firings("waits")[0]))
    Path("go").touch()
    assert run_job().stdout == "['b a', 'b']\n"


def test_run_under_a_launcher_uses_its_ranks():
    write_job(COUNT + """
for out in "out", "again":
    result = job.run("in", out, workers=8, quiet=True)
open(f"rank{os.getpid()}", "w").write(repr(dict(result)))""", main=False)
    run_job(ranks=3)
    assert [path.read_text() for path in Path().glob("rank*")] == ["{'a': 1, 'b': 2}"] * 3
    assert len(report("again")["workers"]) == 2


@pytest.mark.skipif(") 4." not in launch.MPI_VERSION, reason="Debian's mpi4py is built with its Open MPI")
def test_inside_an_mpi4py_program():
    write_job(COUNT + """
world = MPI.COMM_WORLD
half = world.Split(world.rank % 2)
assert dict(job.run("in", f"out{world.rank % 2}", comm=half)) == {"a": 1, "b": 2}
shares = world.allgather(list(job.run_on(["a b", str(world.rank)], comm=world)))
assert sorted(sum(shares, [])) == [*((str(rank), 1) for rank in range(5)), ("a", 5), ("b", 5)]
try:
    job.run("none", "never", comm=world)
except mrapp.Refused:
    fired("refused")

def fill(db):
    db.create("t", "f", exist_ok=True).put(str(rank), "f:", "x")
rank = world.rank
assert mrapp.with_database("db", fill, world) == []
assert len(list(mrapp.Database.open("db").table("t").scan())) == world.allreduce(1)
""", main=False, before="from mpi4py import MPI\n")
    run_job(ranks=5, program=SYSTEM_PYTHON)
    assert [len(report(out)["workers"]) for out in ("out0", "out1")] == [2,
                                                                         1] and len(firings("refused")) == 5


def test_submit_and_the_launcher_take_python_and_a_script():
    write_job(COUNT)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = launch.mrapp("submit", "--dry-run", "--", "python", "job.py", "in", "-o", "out", env=path).stdout
    assert "--job-name=mrapp-job\n" in script and f"{Path(sys.executable).parent}/python job.py" in script
    launch.mrapp("submit", "--dry-run", "--", "python", "job.py", "--wrong", env=path, status=2)
    subprocess.run(["bash", "-c", script], env=ENVIRONMENT, check=True, timeout=PATIENCE)
    assert finished("out") and joined("out") == COUNTS


THREADS = """
@job.map
def threads(line):
    import numpy, polars, pyarrow, threadpoolctl
    numpy.ones((300, 300)) @ numpy.ones((300, 300))
    blas = {each["num_threads"] for each in threadpoolctl.threadpool_info()}
    return *blas, pyarrow.cpu_count(), polars.thread_pool_size()
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one thread is the default on one core")
@pytest.mark.parametrize("before, env, threads", [
    ("", {}, 1), ("import numpy, pyarrow\n", {}, 1), ("", {"SLURM_CPUS_PER_TASK": "2"}, 2),
    ("import numpy\n", {"OMP_NUM_THREADS": "2"}, 2)])
def test_libraries_take_a_ranks_share_of_the_cores(before, env, threads):
    write_job(THREADS, before=before)
    run_job("in", "-o", "out", ranks=2, flags=["--bind-to", "none"], env=env)
    assert joined("out").split() == [b"%d" % threads] * 6


def test_the_package_has_the_version_of_the_engine():
    assert f'\nversion = "{mrapp.__version__}"' in (launch.SOURCE / "pyproject.toml").read_text()


def test_what_a_wheel_holds_runs_with_the_checkout_gone():
    subprocess.run(["cmake", "--install", BUILD, "--component", "python", "--prefix", "site"], check=True)
    write_job(COUNT + 'job.run("in", "out", workers=2)', main=False)
    for program in sys.executable, SYSTEM_PYTHON:
        launch.without_checkout(f"rm -rf out; PYTHONPATH=$PWD/site {program} job.py")
        assert joined("out") == COUNTS
