"""Starting mrapp and the test programs, and reading what they leave."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MR_BUILD", SOURCE / "build"))
PYTHON = sys.executable
MPIRUN = os.environ.get("MR_MPIRUN", "mpirun")
SANITIZED = os.environ.get("MR_SANITIZED") == "ON"
ASAN = os.environ.get("MR_ASAN") == "ON"
CODECS = os.environ.get("MR_CODECS", "ON") == "ON"
PATIENCE = int(os.environ.get("MR_PATIENCE", 120))  # seconds; only a hang takes this long

ENVIRONMENT = {
    **os.environ,
    "LC_ALL": "C",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",  # probing for fabrics doubles the time to start
    "PYTHONPATH": str(BUILD / "python"),
    "ASAN_OPTIONS": f"detect_leaks=0 suppressions='{SOURCE}/.ci/address.supp'",
}
MPI_VERSION = subprocess.run([MPIRUN, "--version"], capture_output=True, text=True).stdout
OPEN_MPI = "HYDRA" not in MPI_VERSION


def survivor_flags():
    """The flags under which mpirun lets the other ranks outlive a dead one."""
    if not OPEN_MPI:
        pytest.skip("under MPICH a job does not outlive a rank")
    return ["--enable-recovery"] if ") 4." in MPI_VERSION else ["--with-ft", "ulfm"]


def node_wrapper():
    """What puts a rank on its node; MR_NFS replaces it."""
    return []


def command(program, *arguments, ranks=0, flags=(), wrapper=()):
    """With no ranks there is no launcher."""
    if ASAN and {"--skip-bad-records", "--task-timeout"} & set(map(str, arguments)):
        pytest.skip("its tasks are forked, and ASan's allocator may stay locked in a child")
    launcher = [MPIRUN, *["--oversubscribe"] * OPEN_MPI, *flags, "-np", str(ranks)] if ranks else []
    return [*launcher, *node_wrapper(), *wrapper, str(BUILD / "bin" / program), *map(str, arguments)]


def run(program, *arguments, status=0, env=None, cwd=None, **launch):
    # After a failure mpirun would wait a second before it kills ranks that have already gone.
    env = ENVIRONMENT | {"OMPI_MCA_odls_base_sigkill_timeout": "0"} | (env or {})
    done = subprocess.run(command(program, *arguments, **launch), env=env,
                          cwd=cwd, capture_output=True, text=True, errors="replace",
                          stdin=subprocess.DEVNULL, timeout=PATIENCE)
    assert status is None or done.returncode == status, (done.returncode, done.stderr)
    return done


def mrapp(*arguments, **options):
    return run("mrapp", *arguments, **options)


def shell_output(script):
    """Runs commands as a user would type them. They must print no error."""
    mpirun = shlex.join([shutil.which(MPIRUN), *["--oversubscribe"] * OPEN_MPI])
    path = os.pathsep.join([str(BUILD / "bin"), os.path.dirname(PYTHON), os.environ["PATH"]])
    done = subprocess.run(["bash", "-ec", script.replace("mpirun ", mpirun + " ")], capture_output=True,
                          env=ENVIRONMENT | {"PATH": path}, stdin=subprocess.DEVNULL, text=True,
                          timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def check_session(session):
    """Of a page of the manual: the lines that start with $ print the others."""
    lines = session.splitlines(keepends=True)
    assert shell_output("".join(line[2:] for line in lines if line.startswith("$ "))) == "".join(
        line for line in lines if not line.startswith("$ "))


def without_checkout(script):
    """Runs a shell script where the source and the build are empty directories."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make the namespace to hide the checkout")
    hide = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}; " for path in [BUILD, SOURCE])
    subprocess.run(["unshare", "--mount", "bash", "-ec", hide + script], env=ENVIRONMENT, check=True,
                   timeout=PATIENCE)


def outputs(out):
    return {path.name: path.read_bytes() for path in sorted(Path(out).iterdir())
            if not path.name.startswith("_")}


def joined(out):
    return b"".join(path.read_bytes() for path in sorted(Path(out).glob("part-*")))


def report(out):
    return json.loads(Path(out, "_report.json").read_text())


def finished(out):
    return Path(out, "_SUCCESS").exists()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def descendants(pid):
    try:
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in (task / "children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [each for child in children for each in [child, *descendants(child)]]


def kill(pids, number=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def wait_until(condition, pause=0.005):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the job hangs"
        time.sleep(pause)


class Events:
    """What the ranks of the trouble program tell, given this file as TROUBLE_EVENTS."""

    def __init__(self, directory):
        self.events_file = directory / f"launch-{time.monotonic_ns()}.events"
        self.events_file.touch()

    def events(self, kind):
        """Each is (name, rank, pid)."""
        lines = [line.split() for line in self.events_file.read_text().split("\n")[:-1]]
        return [(name, int(rank), int(pid)) for name, rank, pid in lines
                if name.split(":")[0] == kind]

    def pids(self):
        return {rank: pid for _, rank, pid in self.events("start")}

    def send(self, rank, number):
        pid = self.pids().get(rank)
        if pid and is_running(pid):
            kill([pid], number)

    def wait_for_ranks(self):
        wait_until(lambda: not any(map(is_running, self.pids().values())))


class Running(Events):
    """The trouble program in the background."""

    def __init__(self, directory, *arguments, env=None, program="trouble", **launch):
        super().__init__(directory)
        self.log = self.events_file.with_suffix(".log")
        env = ENVIRONMENT | {"TROUBLE_EVENTS": str(self.events_file)} | (env or {})
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command(program, *arguments, **launch), env=env,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_everything()

    def alive(self):
        return self.process.poll() is None

    def wait_for(self, kind, count=1):
        """False if the job ended first."""
        wait_until(lambda: len(self.events(kind)) >= count or not self.alive())
        return len(self.events(kind)) >= count

    def wait(self):
        return self.process.wait(PATIENCE)

    def kill_everything(self):
        for rank in self.pids():
            self.send(rank, signal.SIGKILL)
        try:
            self.process.wait(0.2)  # a launcher that ends by itself removes its files
        except subprocess.TimeoutExpired:
            self.process.terminate()
            try:
                self.process.wait(5)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
        self.wait_for_ranks()
