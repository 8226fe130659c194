"""A real Slurm of three nodes, on this machine and in one directory."""

import getpass
import os
import secrets
import select
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from launch import BUILD, ENVIRONMENT, MPIRUN, PATIENCE, descendants, kill, wait_until

NODES = ["n1", "n2", "n3"]
PATH = ":".join([str(BUILD / "bin"), os.path.dirname(shutil.which(MPIRUN)), os.environ["PATH"], "/usr/sbin"])

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
TmpFS={home}/tmp-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
ReturnToService=2
KillWait=5
"""


def why_not():
    missing = [name for name in ["munged", "slurmctld", "slurmd", "sbatch"]
               if not shutil.which(name, path=PATH)]
    if missing:
        return "not installed: " + ", ".join(missing)
    return "only root may run slurmd" if os.geteuid() != 0 else ""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Slurm:
    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix="slurm-"))  # short, for the sockets' sake
        self.home.chmod(0o755)
        self.daemons = {}
        self.environment = {name: value for name, value in ENVIRONMENT.items()
                            if not name.startswith(("SLURM", "SBATCH"))}
        self.environment |= {
            "PATH": PATH, "SLURM_CONF": str(self.home / "slurm.conf"), "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_MCA_odls_base_sigkill_timeout": "0",  # or an mpirun takes two seconds to end
            "MRAPP_LAUNCH_OPTIONS": "--start-timeout=20 --patience=1"}
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self):
        host = socket.gethostname().split(".")[0]
        text = CONFIGURATION.format(host=host, port=free_port(), user=getpass.getuser(), home=self.home)
        for node in NODES:
            text += (f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} "
                     "CPUs=2 RealMemory=2000\n")
            (self.home / f"tmp-{node}").mkdir()
        (self.home / "slurm.conf").write_text(text + "PartitionName=all Nodes=ALL Default=YES\n")
        key = self.home / "munge.key"
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        self.spawn("munged", "munged", "--foreground", "--force", f"--key-file={key}",
                   *(f"--{option}={self.home}/munge.{option.split('-')[0]}"
                     for option in ["socket", "pid-file", "log-file", "seed-file"]))
        wait_until((self.home / "munge.socket").exists)
        self.spawn("slurmctld", "slurmctld", "-D")
        self.revive()

    def spawn(self, name, *command):
        self.daemons[name] = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL,
                                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def revive(self):
        """Every node is up and idle."""
        self.run("scancel", "--user", getpass.getuser(), check=False)
        for node in NODES:
            if node not in self.daemons:
                if (self.home / f"spool-{node}").exists():  # its jobs would be completing for minutes
                    self.run("scontrol", "update", f"NodeName={node}", "State=down", "Reason=lost")
                self.spawn(node, "slurmd", "-D", "-c", "-N", node)
                self.run("scontrol", "update", f"NodeName={node}", "State=resume", check=False)
        wait_until(lambda: self.run("sinfo", "-hN", "-o%t", check=False).split() == ["idle"] * len(NODES),
                   pause=0.05)

    def processes_on(self, node):
        """slurmstepd leaves its parent, so it is known by the socket that it holds."""
        sockets = {f"socket:[{line.split()[6]}]" for line in Path("/proc/net/unix").read_text().splitlines()
                   if f"{self.home}/spool-{node}/" in line}
        steps = set()
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if ((process / "comm").read_text() == "slurmstepd\n"
                        and sockets & set(map(os.readlink, (process / "fd").iterdir()))):
                    steps.add(int(process.name))
            except OSError:
                continue
        return [pid for step in steps for pid in [step, *descendants(step)]]

    def lose(self, node):
        """As by a power cut: Slurm is not told."""
        daemon = self.daemons.pop(node)
        kill([daemon.pid, *self.processes_on(node)])
        daemon.wait()

    def __exit__(self, *_):
        for node in NODES:
            kill(self.processes_on(node))
        for daemon in self.daemons.values():
            kill([daemon.pid, *descendants(daemon.pid)])
            daemon.wait()
        shutil.rmtree(self.home)

    def run(self, *command, env=None, check=True):
        done = subprocess.run(list(map(str, command)), env=self.environment | (env or {}), text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def type_in(self, command, keys):
        """Runs the command on a terminal, and returns its exit status and all that it showed."""
        ours, its = os.openpty()
        with subprocess.Popen(command, env=self.environment, stdin=its, stdout=its, stderr=its) as process:
            os.close(its)
            shown = b""
            try:
                while select.select([ours], [], [], PATIENCE)[0] and (more := os.read(ours, 4096)):
                    shown += more
                    keys = keys[os.write(ours, keys.encode()):]  # once it has prompted
                process.terminate()
            except OSError:
                pass  # it has closed the terminal
        os.close(ours)
        return process.returncode, shown.decode(errors="replace")

    def submit(self, *command, env=None):
        return Job(self, self.run(*command, env=env).split()[-1])


class Job:
    def __init__(self, slurm, number):
        self.slurm = slurm
        self.number = number

    def field(self, name):
        return self.slurm.run("squeue", "-h", "-tall", "-j", self.number, "--sort=i",
                              "-O", f"{name}:200").partition("\n")[0].strip()

    def log(self):
        path = Path(f"slurm-{self.number}.out")
        return path.read_text(errors="replace") if path.exists() else ""

    def is_requeued(self, times=1):
        return self.field("State") == "PENDING" and int(self.field("RestartCnt")) >= times

    def release(self):
        """Slurm holds a requeued job for two minutes, and fails one that starts in the second it ended."""
        time.sleep(1.05 - time.time() % 1)
        self.slurm.run("scontrol", "update", f"JobId={self.number}", "StartTime=now")

    def has_ended(self):
        return self.field("State") not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")

    def wait(self):
        wait_until(self.has_ended, pause=0.1)
        return self.field("State")
