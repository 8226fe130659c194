"""mrapp-launch and mrapp submit, outside Slurm."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from gate import Gate
from launch import (BUILD, ENVIRONMENT, MPIRUN, OPEN_MPI, PATIENCE, Running, finished, is_running, joined,
                    mrapp, report, run, wait_until)
from trouble_job import TroubleJob

LAUNCH = [BUILD / "bin/mrapp-launch", "--with", MPIRUN, "--ranks", "3", "--patience", "1"]
OTHER_MPIRUN = shutil.which("mpirun.mpich" if OPEN_MPI else "mpirun.openmpi")


def start(job, gate, *options, timeout=(f"--start-timeout={PATIENCE}",)):
    return Running(job.directory, *job.arguments("--worker-timeout", 2, "--overwrite"),
                   wrapper=[*LAUNCH, *timeout, *options], env=gate.env)


@pytest.mark.parametrize("rank, number", [(0, signal.SIGKILL), (0, signal.SIGSTOP), (1, signal.SIGKILL)])
def test_it_sees_the_job_through(tmp_path, rank, number):
    job = TroubleJob(tmp_path)
    gate = Gate(job)
    with start(job, gate) as running:
        gate.wait_for_progress(running)
        running.send(rank, number)
        gate.open()
        assert running.wait() == 0, running.log.read_text()
    job.check()
    assert rank != 0 or job.report()["map_tasks"]["reused"] > 0  # in spite of --overwrite
    assert ("try 2" in running.log.read_text()) == (rank == 0 or not OPEN_MPI)


def test_tries_are_bounded(tmp_path):
    job = TroubleJob(tmp_path)
    gate = Gate(job)
    with start(job, gate, "--tries=2") as running:
        for tries in 1, 2:
            gate.wait_for_progress(running, tries)
            for rank in range(3):
                running.send(rank, signal.SIGKILL)
        assert running.wait() == 1
    assert "after 2 tries" in running.log.read_text()


def test_it_gives_up_after_three_tries_that_make_no_progress(tmp_path):
    job = TroubleJob(tmp_path)
    with start(job, Gate(job, passes=0)) as running:
        for tries in 1, 2, 3:
            assert running.wait_for("map", 2 * tries), running.log.read_text()
            for rank in range(3):
                running.send(rank, signal.SIGKILL)
        assert running.wait() == 1
    assert "3 tries in a row finished no task" in running.log.read_text()


def is_in_mpi_init(pid):
    """Only while another rank keeps it there."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    if "/libopen-rte" in maps:
        return "/mca_pml_" in maps
    return "State:\tS" in Path(f"/proc/{pid}/status").read_text()


def spoil_the_start(gate, running, rank, number):
    """Rank 2 waits at the gate, and the others have got as far as they can without it."""
    running.wait_for("start", 4)  # the launcher has run the program once, to ask for its OUT
    first_try = running.pids()
    if "TROUBLE_INIT_GATE" in gate.env:
        running.wait_for("init", 3)
    else:
        wait_until(lambda: is_in_mpi_init(first_try[0]) and is_in_mpi_init(first_try[1]))
    running.send(rank, number)
    gate.open()
    assert running.wait() == 0, running.log.read_text()
    # To end a frozen rank mpirun wakes it, and a short job may finish before it is killed.
    log = running.log.read_text()
    assert ("starting try 2" if number == signal.SIGKILL else "MPI has not started") in log
    wait_until(lambda: not any(map(is_running, first_try.values())))


@pytest.mark.parametrize("event, rank, number", [
    pytest.param("start", 2, signal.SIGKILL, id="killed before MPI_Init"),
    pytest.param("start", 0, signal.SIGKILL, id="killed inside it"),
    pytest.param("start", 1, signal.SIGSTOP, id="frozen inside it"),
    pytest.param("init", 2, signal.SIGKILL, id="killed just after it")])
def test_a_rank_that_is_lost_while_mpi_starts(tmp_path, event, rank, number):
    job = TroubleJob(tmp_path)
    gate = Gate(job, event, passes=0, rank=2)
    with start(job, gate, timeout=()) as running:
        spoil_the_start(gate, running, rank, number)
    job.check()


def test_a_command_with_no_out_whose_rank_freezes_before_mpi_init(tmp_path):
    job = TroubleJob(tmp_path)
    gate = Gate(job, "start", passes=0, rank=2)
    mrapp("fs", "init", "--store", "store", "--chunks", tmp_path / "chunks")
    with Running(tmp_path, "fs", "put", job.input, "store:/in", "--store", "store", wrapper=LAUNCH,
                 env=gate.env) as running:
        spoil_the_start(gate, running, 2, signal.SIGSTOP)
    assert mrapp("fs", "cat", "store:/in", "--store", "store").stdout.encode() == job.text


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_stop_prints_how_to_carry_on(tmp_path, number):
    job = TroubleJob(tmp_path)
    gate = Gate(job)
    with start(job, gate) as running:
        gate.wait_for_progress(running)
        running.process.send_signal(number)
        assert running.wait() == 75
    assert not finished(job.out)
    subprocess.run(["bash", "-c", running.log.read_text().split("to carry on: ")[-1]], env=ENVIRONMENT,
                   cwd="/", check=True)
    job.check()
    assert job.report()["map_tasks"]["reused"] > 0 and not (job.out / "_checkpoint").exists()


def test_a_lone_colon_is_an_argument():
    Path("in").write_text("a:2\nb:1\n")
    run("mrapp", "sort", "-t", ":", "-k", 2, "in", "-o", "out", wrapper=LAUNCH)
    assert joined("out") == b"b:1\na:2\n" and len(report("out")["workers"]) == 2


@pytest.mark.skipif(not OTHER_MPIRUN, reason="there is no mpirun of another MPI")
@pytest.mark.parametrize("launcher", [
    [OTHER_MPIRUN, *["--oversubscribe"] * (not OPEN_MPI), "-np", "3"], [*LAUNCH, "--with", OTHER_MPIRUN]])
def test_the_mpirun_of_another_mpi_is_refused_once(launcher):
    Path("in").write_text("a\n")
    log = run("mrapp", "wordcount", "in", "-o", "out", wrapper=launcher, status=2).stderr
    assert log.count("started 3 ranks") == 1 and "use the mpirun of that MPI" in log
    assert not Path("out").exists()


def under_mpirun(ranks, script, **launch):
    Path("in").write_text("a\n")
    return run("mrapp", ranks=ranks, wrapper=["bash", "-ec", script + "; true"], **launch)


def test_a_wrapper_script_is_a_rank_and_help_costs_it_nothing():
    assert under_mpirun(3, '"$0" --help; timeout 100 "$0" wordcount in -o out').stdout.count("Usage:") == 1
    assert joined("out") == b"a\t1\n" and len(report("out")["workers"]) == 2


def test_a_script_that_is_the_only_rank_may_run_many_jobs():
    under_mpirun(1, '"$0" wordcount in -o first; "$0" wordcount first -o second')
    assert joined("second") == b"1\t1\na\t1\n"


def test_each_rank_may_ask_to_run_a_job_of_its_own():
    under_mpirun(2, '"$0" wordcount in -o out-$OMPI_COMM_WORLD_RANK$PMI_RANK', env={"MRAPP_ALONE": "1"})
    assert joined("out-0") == joined("out-1") == b"a\t1\n"


def test_what_a_rank_starts_is_no_rank():
    """For its second job the script takes back the variables that were kept from it."""
    Path("in").write_text("a a\n")
    Path("script").write_text(
        '#!/bin/bash\ncat >part\nmapfile -d "" variables </proc/$PPID/environ\n'
        f'{BUILD}/bin/mrapp wordcount part -o counts && exec env "${{variables[@]}}" '
        f'sh -c "{BUILD}/bin/mrapp wordcount counts -o again && cat again/part-*"\n')
    mrapp("stream", "in", "-o", "out", "-files", "script", "-mapper", "script", "--attempts", 1, ranks=2)
    assert joined("out") == b"2\t1\na\t1\n"


@pytest.mark.skipif(os.geteuid() != 0 or subprocess.run(["unshare", "--uts", "true"]).returncode != 0,
                    reason="this user may not name hosts")
def test_a_node_name_that_was_passed_on_to_other_hosts_is_dropped():
    Path("in").write_text("a\n")
    rename = 'hostname h$((($OMPI_COMM_WORLD_RANK$PMI_RANK + 0) / 2)) && exec "$@"'
    mrapp("wordcount", "in", "-o", "out", ranks=4, wrapper=["unshare", "--uts", "sh", "-c", rename, "sh"],
          env={"SLURMD_NODENAME": "batch"})
    assert [worker["node"] for worker in report("out")["workers"]] == ["batch", "h1", "h1"]


def test_an_earlier_success_is_not_taken_for_its_own():
    Path("in").write_text("a\n")
    run("mrapp", "wordcount", "in", "-o", "out", wrapper=LAUNCH)
    log = run("mrapp", "wordcount", "in", "-o", "out", wrapper=LAUNCH, status=2).stderr
    assert log.count("finished job") == 1
    Path("in").write_text("b\n")
    run("mrapp", "wordcount", "in", "-o", "out", "--overwrite", wrapper=LAUNCH)
    assert joined("out") == b"b\t1\n" and len(report("out")["workers"]) == 2


def test_a_launcher_that_never_starts_the_job_is_ended():
    Path("stuck").write_text('#!/bin/sh\n[ "$1" = --version ] || exec sleep 1000\n')
    Path("stuck").chmod(0o755)
    done = run("mrapp-launch", "--with", "./stuck", "--start-timeout", 1, "--patience", 1, "mrapp",
               "wordcount", "in", "-o", "out", status=1)
    assert done.stderr.count("--start-timeout") == 2


def test_it_gives_up_though_it_cannot_say_so():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*LAUNCH, "mrapp", "wordcount", "absent", "-o", "out"], env=ENVIRONMENT,
                              stderr=full, timeout=PATIENCE)
    assert done.returncode == 2


def test_a_command_with_no_out_gives_its_own_status():
    Path("in").write_text("b\na\n")
    assert "sorted\tno" in run("mrapp", "validate", "in", wrapper=LAUNCH, status=1).stdout


@pytest.mark.parametrize("arguments, message", [
    ([], "name a program"), (["--tries", "0", "mrapp"], "whole number"), (["--what=1"], "no option"),
    (["absent"], "no program"), (["mrapp", "wordcount", "--what"], "--what")])
def test_a_bad_command(arguments, message):
    assert run("mrapp-launch", *arguments, status=2).stderr.count(message) == 1


def test_a_dry_run_prints_a_script_that_works():
    odd = "it's $HOME \x01\r\n`id` [a,b]"
    Path(odd).write_text("a a\n")
    script = mrapp("submit", "--dry-run", "-N", 2, "--time=5", "--ranks=2", f"--with={MPIRUN}", "--",
                   "wordcount", odd, "-o", "out " + odd).stdout
    assert "\n#SBATCH -N 2\n#SBATCH --time=5\n" in script and list(Path().glob("*.sbatch")) == []
    subprocess.run(["bash", "-c", script], env=ENVIRONMENT, check=True)
    assert joined("out " + odd) == b"a\t2\n"


@pytest.mark.parametrize("arguments, message", [
    (["wordcount"], "put --"), (["--", "nothing"], "no job"), (["--", "sort", "--what"], "--what"),
    (["-J", "a\nb", "--", "sort", ".", "-o", "out"], "line break"), (["--", "./absent"], "cannot run"),
    (["-N1", ":", "-N2", "--", "sort", ".", "-o", "out"], "heterogeneous")])
def test_submit_refuses_at_once(arguments, message):
    assert message in mrapp("submit", *arguments, status=2).stderr
    assert list(Path().iterdir()) == []


def test_the_time_limit_comes_from_the_allocation(tmp_path):
    job = TroubleJob(tmp_path)
    done = job.run(status=75, env=Gate(job).env | {"SLURM_JOB_END_TIME": str(int(time.time()) + 3)})
    assert "time limit" in done.stderr
    job.run(env={"SLURM_JOB_END_TIME": str(int(time.time()) - 5)})
    job.check()
