import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import slurm as cluster
from gate import Gate
from launch import BUILD, OPEN_MPI, SOURCE, Events, finished, joined, mrapp, report, wait_until
from trouble_job import MAPS, TroubleJob

pytestmark = pytest.mark.skipif(cluster.why_not() != "", reason=cluster.why_not())


@pytest.fixture(scope="module")
def daemons():
    with cluster.Slurm() as running:
        yield running


@pytest.fixture
def slurm(daemons):
    daemons.revive()
    return daemons


class Batch(Events):
    """The trouble job under Slurm, whose workers each run one map until the gate opens."""

    def __init__(self, slurm, directory, passes=1, text=None):
        super().__init__(directory)
        self.slurm = slurm
        self.job = TroubleJob(directory, text=text)
        self.gate = Gate(self.job, passes=passes)

    def start(self, *command, extra=(), env=None):
        env = {"TROUBLE_EVENTS": str(self.events_file)} | self.gate.env | (env or {})
        return self.slurm.submit(*command, BUILD / "bin/trouble",
                                 *self.job.arguments("--worker-timeout", 3, *extra), env=env)

    def submit(self, *options, **starting):
        """Two ranks on each node."""
        return self.start("mrapp", "submit", "-N3", "-n6", *options, "--", **starting)

    def wait_for_progress(self):
        self.gate.wait_for_progress(self)

    def finish(self, batch):
        self.gate.open()
        assert batch.wait() == "COMPLETED", batch.log()
        self.job.check()
        return self.job.report()


@pytest.fixture
def trouble(slurm, tmp_path):
    return Batch(slurm, tmp_path)


@pytest.mark.parametrize("script, arguments, answer", [
    ("wordcount", ["in", "-o", "out"], b"a\t1\nb\t2\n"), ("sort", ["in", "-o", "out"], b"a b\nb\n"),
    ("stream", ["in", "out"], b"a\t1\nb\t2\n"),
    ("program", [BUILD / "bin/example-wordcount", "in", "-o", "out"], b"a\t1\nb\t2\n")])
def test_the_scripts_to_copy(slurm, script, arguments, answer):
    Path("in").write_text("b\na b\n")
    shutil.copytree(SOURCE / "apps/examples/streaming", ".", dirs_exist_ok=True)
    job = slurm.submit("sbatch", SOURCE / f"slurm/{script}.sbatch", *arguments)
    assert job.wait() == "COMPLETED", job.log()
    assert sorted(joined("out").splitlines()) == answer.splitlines()
    assert [worker["node"] for worker in report("out")["workers"]] == ["n1", "n2", "n2"]
    assert report("out")["memory"] <= 250 << 20


def test_the_script_that_stages_through_the_store(slurm, tmp_path):
    Path("in").write_text("b\na b\n")
    job = slurm.submit("sbatch", SOURCE / "slurm/store.sbatch", "in", "results", tmp_path / "disk-%n")
    assert job.wait() == "COMPLETED", job.log()
    assert (joined("results/counts"), joined("results/sorted")) == (b"a\t1\nb\t2\n", b"a b\nb\n")
    assert report("results/counts")["locality"]["share"] == 1 and len(list(Path().glob("disk-n?"))) == 3


def test_submit_checks_its_inputs_takes_whole_nodes_and_is_seen_in_the_queue(slurm):
    command = ["--", "wordcount", "in", "-o", "out"]
    assert "'in': No such file" in mrapp("submit", "-N2", *command, status=2).stderr
    mrapp("submit", "--dry-run", "--dependency=afterok:1", *command)
    Path("in").write_text("a\n")
    job = slurm.submit("mrapp", "submit", "-N2", "--hold", *command)
    assert f"queued\nmessage   Slurm job {job.number} waits" in slurm.run("mrapp", "status", "out")
    slurm.run("scontrol", "release", job.number)
    assert job.wait() == "COMPLETED", job.log()
    cores = int(slurm.run("sinfo", "-h", "-n", "n1", "-o", "%c"))
    assert cores > 1 and len(report("out")["workers"]) == 2 * cores - 1
    assert f"Slurm job {job.number}" in Path("out/_report.html").read_text()


def test_any_argument_survives_quoting(slurm):
    odd = "a 'b' \"c\" $(touch d) `e` \\ # ; * é"
    Path(odd + "\r\n").write_text(f"no\n{odd}\n")
    job = slurm.submit("mrapp", "submit", "-n", 2, "--comment", odd, "--", "grep", "-F", odd, odd + "\r\n",
                       "-o", odd + "\n")
    assert job.wait() == "COMPLETED", job.log()
    assert joined(odd + "\n").decode() == odd + "\n"
    assert job.field("Comment") == odd and not Path("d").exists()


@pytest.mark.parametrize("launcher, scancel", [(["--with=srun"], []), ([], ["--batch"])])
def test_a_stop_signal_requeues_and_loses_no_map(slurm, trouble, launcher, scancel):
    job = trouble.job
    job.run("--map-only")
    batch = trouble.submit(*launcher, extra=["--overwrite"])
    trouble.wait_for_progress()
    slurm.run("scancel", "--signal=USR1", *scancel, batch.number)
    wait_until(batch.is_requeued, pause=0.1)
    assert f"requeued\nmessage   Slurm job {batch.number} waits" in slurm.run("mrapp", "status", job.out)
    done_before = job.report()["map_tasks"]["done"]
    job.wipe_scratch()
    batch.release()
    assert 0 < trouble.finish(batch)["map_tasks"]["reused"] == done_before < MAPS


def test_a_requeued_script_passes_over_its_finished_job(slurm, trouble):
    Path("script").write_text('#!/bin/bash\nset -e\nmrapp-launch mrapp wordcount input -o first\n'
                              'exec mrapp-launch "$@"\n')
    batch = trouble.start("sbatch", "-n4", "--open-mode=append", "script")
    trouble.wait_for_progress()
    slurm.run("scancel", "--signal=USR1", batch.number)
    wait_until(batch.is_requeued, pause=0.1)
    batch.release()
    trouble.finish(batch)
    assert "'first' had finished" in batch.log()


@pytest.mark.parametrize("own_script", [False, True])
def test_where_requeue_is_forbidden_it_prints_the_command(slurm, trouble, own_script):
    if own_script:
        batch = trouble.start("sbatch", "--no-requeue", SOURCE / "slurm/program.sbatch",
                              extra=["--overwrite"])
    else:
        batch = trouble.submit("--no-requeue", extra=["--overwrite"])
    trouble.wait_for_progress()
    slurm.run("scancel", "--signal=USR1", batch.number)
    assert batch.wait() == "FAILED" and not finished(trouble.job.out)
    assert "--overwrite" not in batch.log()  # nor any other word of the command
    again = slurm.submit("bash", "-c", batch.log()[batch.log().rindex(": cd ") + 2:])
    assert trouble.finish(again)["map_tasks"]["reused"] > 0


@pytest.mark.parametrize("launcher, rank", [([], 0), ([], 3), (["--with=srun"], 0)])
def test_a_killed_rank(trouble, launcher, rank):
    batch = trouble.submit(*launcher, env={"SLURM_MPI_TYPE": "pmix"} if rank == 3 else {})
    trouble.wait_for_progress()
    trouble.send(rank, signal.SIGKILL)
    workers = trouble.finish(batch)["workers"]
    assert ("starting try 2 on 3 of 3 nodes" in batch.log()) == (rank == 0)
    assert [worker["node"] for worker in workers] == ["n1", "n2", "n2", "n3", "n3"]
    assert [worker["lost"] for worker in workers] == [each == rank for each in range(1, 6)]


def test_under_srun_an_early_death_costs_one_try(slurm, tmp_path):
    trouble = Batch(slurm, tmp_path, passes=0)
    batch = trouble.submit("--with=srun")
    wait_until(lambda: len(trouble.events("map")) >= 5)
    tries = batch.log().count("starting try")  # a rank of Open MPI 4.1 may have crashed in MPI_Init
    trouble.send(3, signal.SIGKILL)
    wait_until(lambda: batch.log().count("starting try") > tries or batch.has_ended(), pause=0.1)
    assert trouble.finish(batch)["map_tasks"]["reused"] == 0


def test_an_mpirun_that_cannot_start_ranks_gives_way_to_srun(slurm, trouble, tmp_path):
    Path("mpirun").write_text('#!/bin/sh\n[ "$1" = --version ] && echo "mpirun (Open MPI) 4.1.4"\n')
    Path("mpirun").chmod(0o755)
    batch = trouble.submit(env={"PATH": f"{tmp_path}:{cluster.PATH}"})
    assert len(trouble.finish(batch)["workers"]) == 5 and "using srun" in batch.log()


def test_each_task_of_an_array_is_its_own_job(trouble):
    Path("script").write_text('#!/bin/bash\n((SLURM_ARRAY_TASK_ID == 2)) || exec sleep 100\n'
                              'exec mrapp-launch "$@"\n')
    trouble.start("sbatch", "-n3", "--array=1-2", "script")
    trouble.wait_for_progress()
    trouble.send(0, signal.SIGKILL)
    trouble.gate.open()
    wait_until(lambda: finished(trouble.job.out))
    trouble.job.check()


def test_a_heterogeneous_job_is_launched_again_and_requeued(slurm, trouble):
    Path("script").write_text('#!/bin/bash\nexec mrapp-launch "$@"\n')
    batch = trouble.start("sbatch", "-N2", "-n4", "--open-mode=append", ":", "-N1", "-n2", "script")
    trouble.wait_for_progress()
    trouble.send(0, signal.SIGKILL)
    wait_until(lambda: "try 2" in batch.log() or batch.has_ended(), pause=0.1)
    assert "starting try 2 on 2 of 2 nodes" in batch.log() and "first component" in batch.log()
    trouble.gate.wait_for_progress(trouble, tries=2)
    slurm.run("scancel", "--signal=USR1", "--batch", f"{batch.number}+0")
    wait_until(batch.is_requeued, pause=0.1)
    batch.release()
    assert trouble.finish(batch)["map_tasks"]["reused"] > 2


def test_scancel_means_stop(slurm, trouble):
    batch = trouble.submit()
    trouble.wait_for_progress()
    slurm.run("scancel", batch.number)
    assert batch.wait() == "CANCELLED"
    trouble.wait_for_ranks()
    assert batch.field("RestartCnt") == "0" and not finished(trouble.job.out) and "try 2" not in batch.log()
    trouble.job.run()
    assert trouble.job.report()["map_tasks"]["reused"] > 0
    trouble.job.check()


@pytest.mark.parametrize("missing, status, message", [(False, 1, "told to throw"), (True, 2, "No such")])
def test_a_job_at_fault_is_not_tried_again(slurm, tmp_path, missing, status, message):
    trouble = Batch(slurm, tmp_path, passes=MAPS, text=b"map!throw\n")
    if missing:
        trouble.job.input.unlink()
    batch = trouble.submit("--begin=now", env={"TROUBLE_OBEY": "1"})  # so that submit checks no input
    assert batch.wait() == "FAILED"
    assert f"ExitCode={status}:0" in slurm.run("scontrol", "show", "job", batch.number)
    assert batch.log().count(message) == 1 and batch.field("RestartCnt") == "0"


@pytest.mark.parametrize("mpi", ["none", "pmix"])
def test_a_command_typed_in_a_step_is_no_rank(slurm, mpi):
    Path("in").write_text("a\n")
    Path("script").write_text("#!/bin/bash\nmrapp wordcount in -o batch\n")
    commands = ["mrapp --help", "mrapp wordcount in -o typed", "sh -c 'mrapp wordcount in -o nested; exit'",
                "mrapp-launch --ranks 3 mrapp wordcount in -o launched", "sbatch -n1 script"]
    status, shown = slurm.type_in(["srun", "-n2", f"--mpi={mpi}", "--pty", "bash", "--norc"],
                                  "unset HISTFILE; " + " && ".join(commands) + "; exit\n")
    assert status == 0 and "Usage: " in shown, shown
    batch = cluster.Job(slurm, shown.split("Submitted batch job ")[1].split()[0])
    assert batch.wait() == "COMPLETED", batch.log()
    for out, workers in {"typed": 1, "nested": 1, "launched": 2, "batch": 1}.items():
        assert (joined(out), len(report(out)["workers"])) == (b"a\t1\n", workers)


def test_srun_with_no_plugin_for_mpi_is_refused_once(slurm):
    Path("in").write_text("a\n")
    job = ["mrapp", "wordcount", "in", "-o", "out"]
    done = subprocess.run(["srun", "-n4", "--mpi=none", *job], env=slurm.environment, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 2 and not Path("out").exists()
    assert done.stderr.count("srun started 4 ranks") == 1 and "give srun --mpi=pmi" in done.stderr
    assert slurm.run("srun", "-n4", "--mpi=none", "mrapp", "--help").count("Usage:") == 1
    slurm.run("srun", "-n1", "--mpi=none", *job)
    assert joined("out") == b"a\t1\n"


def test_each_rank_knows_its_node_though_it_was_given_the_batch_nodes_variables(slurm):
    """MPICH's mpirun does this before 4.1; Open MPI's does it when told to."""
    Path("in").write_text("a\n")
    flags = "-x SLURMD_NODENAME -x SLURM_TASK_PID -x SLURM_CPUS_ON_NODE" * OPEN_MPI
    batch = slurm.submit("sbatch", "-N3", "-n5", "--wrap", f"mpirun {flags} mrapp wordcount in -o out")
    assert batch.wait() == "COMPLETED", batch.log()
    assert [worker["node"] for worker in report("out")["workers"]] == ["n1", "n2", "n2", "n3"]
    assert report("out")["memory"] == 250 << 20  # half of a CPU's


@pytest.mark.skipif("MR_TIME_LIMIT" not in os.environ, reason="takes minutes; set MR_TIME_LIMIT=2")
def test_a_real_time_limit(slurm, tmp_path):
    minutes = int(os.environ["MR_TIME_LIMIT"])
    trouble = Batch(slurm, tmp_path, passes=MAPS)
    batch = trouble.submit(f"--time={minutes}", env={"TROUBLE_MAP_SLEEP": str(26 * minutes)})
    requeues = 0
    while not batch.has_ended():
        if batch.is_requeued(requeues + 1):
            requeues += 1
            trouble.job.wipe_scratch()
            batch.release()
        time.sleep(1)
    assert trouble.finish(batch)["map_tasks"]["reused"] > 0 and requeues > 0
    assert "stopped for the time limit" in batch.log()


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_lost_node(slurm, trouble, launcher):
    batch = trouble.submit(f"--with={launcher}")
    trouble.wait_for_progress()
    slurm.lose("n3")
    trouble.send(0, signal.SIGKILL)
    trouble.gate.open()
    wait_until(lambda: finished(trouble.job.out) or batch.has_ended(), pause=0.1)
    assert "on 2 of 3 nodes" in batch.log()
    trouble.job.check()
    assert [worker["node"] for worker in trouble.job.report()["workers"]] == ["n1", "n2", "n2"]


def test_by_default_the_job_goes_on_without_a_node_of_workers(slurm, trouble):
    batch = trouble.submit()
    trouble.wait_for_progress()
    slurm.lose("n3")
    trouble.gate.open()
    wait_until(lambda: finished(trouble.job.out) or batch.has_ended(), pause=0.1)
    trouble.job.check()
    assert [worker["lost"] for worker in trouble.job.report()["workers"]] == [False] * 3 + [True] * 2
