"""Hosts made of namespaces: each has its own network, name, processes and disk."""

import os
import shutil
import subprocess
from pathlib import Path

from launch import BUILD, ENVIRONMENT, MPIRUN, OPEN_MPI, PATIENCE, descendants, kill, wait_until

ENTER = Path(__file__).with_name("enter_host.sh")
NETWORK = "10.77.0"  # only ever inside the namespaces


def why_not():
    if not OPEN_MPI:
        return "the hosts are set up for Open MPI"
    if not shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin"):
        return "not installed: ip"
    allowed = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode == 0
    return "" if allowed else "this user may not make namespaces"


def ip(text):
    subprocess.run(["ip", *text.split()], check=True, env={"PATH": os.environ["PATH"] + ":/usr/sbin"})


class Hosts:
    """On each, `disk` is a directory that no other host can see. They are numbered from 1, and
    mpirun runs on the hub that joins them."""

    def __init__(self, directory, count):
        self.numbers = range(1, count + 1)
        self.home = directory / "hosts"
        self.disk = directory / "disk"
        self.prefix = f"mr{os.getpid()}-"
        self.namespaces = []
        self.holders = {}
        self.launchers = []
        self.environment = ENVIRONMENT | {"MR_HOSTS": str(self.home)}
        for name, value in [("plm_rsh_agent", ENTER), ("plm_ssh_agent", ENTER), ("btl", "self,tcp"),
                            ("plm_rsh_no_tree_spawn", 1), ("plm_ssh_no_tree_spawn", 1)]:
            self.environment |= {f"OMPI_MCA_{name}": str(value), f"PRTE_MCA_{name}": str(value)}

    def __enter__(self):
        try:
            self.disk.mkdir()
            self.add_namespace("hub")
            ip(f"-n {self.prefix}hub link add switch up type bridge")
            for setting in f"address add {NETWORK}.254/24 dev switch", "link set lo up":
                ip(f"-n {self.prefix}hub {setting}")
            for number in self.numbers:
                self.add_host(number)
        except BaseException:
            self.__exit__()
            raise
        return self

    def add_namespace(self, name):
        ip(f"netns add {self.prefix}{name}")
        self.namespaces.append(f"{self.prefix}{name}")

    def add_host(self, number):
        self.add_namespace(number)
        own = f"{self.prefix}{number}"
        ip(f"-n {self.prefix}hub link add port{number} up master switch type veth peer eth0 netns {own}")
        for setting in f"address add {NETWORK}.{number}/24 dev eth0", "link set eth0 up", "link set lo up":
            ip(f"-n {own} {setting}")
        self.disk_of(number).mkdir(parents=True)
        ready = self.home / f"ready-{number}"
        script = ('hostname "$1" && mount --bind "$2" "$3" && mount -t tmpfs none "${2%/*}" && touch "$4" && '
                  "while :; do sleep 1000 & wait; done")
        holder = self.holders[number] = subprocess.Popen([
            "nsenter", f"--net=/run/netns/{own}", "unshare", "--uts", "--mount", "--pid", "--kill-child",
            "--mount-proc", "sh", "-c", script, "sh", f"h{number}", self.disk_of(number), self.disk, ready],
            stderr=subprocess.DEVNULL)
        wait_until(lambda: ready.exists() or holder.poll() is not None)
        (self.home / f"{NETWORK}.{number}").write_text(str(descendants(holder.pid)[0]))

    def __exit__(self, *_):
        for process in [*self.launchers, *self.holders.values()]:
            if process.poll() is None:
                kill([*descendants(process.pid), process.pid])
                process.wait()
        for name in self.namespaces:
            ip(f"netns delete {name}")

    def disk_of(self, number):
        return self.home / "disks" / str(number)

    def erase(self, number):
        for path in self.disk_of(number).iterdir():
            aside = path.rename(self.home / f"erased-{number}")  # at once, under a running job
            shutil.rmtree(aside, ignore_errors=True)

    def cut_off(self, number):
        ip(f"-n {self.prefix}hub link set port{number} down")

    def start(self, program, *arguments, slots=None, env=None, launcher=False):
        """`slots` gives each host's ranks; by default one, and rank 0 beside the first."""
        slots = slots or {number: 2 if number == 1 else 1 for number in self.numbers}
        flags = ["--host", ",".join(f"{NETWORK}.{number}:{count}" for number, count in slots.items())]
        if launcher:
            start = [BUILD / "bin/mrapp-launch", "--with", MPIRUN, "--ranks", sum(slots.values()),
                     "--patience", 2, *(f"--flag={flag}" for flag in flags)]
        else:
            start = [MPIRUN, "--bind-to", "none", "-np", sum(slots.values()), *flags]
        command = ["nsenter", f"--net=/run/netns/{self.prefix}hub", *start,
                   BUILD / "bin" / program, *arguments]
        self.launchers.append(subprocess.Popen(
            list(map(str, command)), env=self.environment | (env or {}), stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return self.launchers[-1]

    def run(self, *arguments, status=0, **launching):
        return finish(self.start(*arguments, **launching), status)


def finish(process, status=0):
    process.stdout, process.stderr = process.communicate(timeout=PATIENCE)
    assert status is None or process.returncode == status, (process.returncode, process.stderr)
    return process
