"""Option values and private input reach no other user, and no message."""

import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from gate import Gate
from launch import BUILD, ENVIRONMENT, MPIRUN, PATIENCE, SOURCE, joined, mrapp, report, run, wait_until
from trouble_job import TroubleJob

SECRET = "s3cr3t"
OPTIONS = ["-cmdenv", f"KEY={SECRET}-variable\n{SECRET}-second-line", "-D", f"my.password={SECRET}-property"]


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def public_files(directory):
    """Those that some other user may read, given that they may enter the directory."""
    for path in Path(directory).iterdir():
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode) and mode & 0o011:
            yield from public_files(path)
        elif stat.S_ISREG(mode) and mode & 0o044:
            yield path


def leaks(directory=".", secret=SECRET):
    return [path for path in public_files(directory) if secret.encode() in path.read_bytes()]


def stream(text, *options):
    Path("in").write_text("a\n")
    Path("script").write_text(text)
    return ["stream", "in", "-o", "out", "--scratch", "scratch", "--attempts", "1", "-files", "script",
            "-mapper", f"sh script --token {SECRET}-argument", *options]


def test_a_failed_job_keeps_its_secrets_and_resumes(tmp_path):
    job = stream(f'[ -e {tmp_path}/mended ] && exec echo ${{#KEY}} ${{#my_password}} ${{#2}}\n'
                 'echo "given $KEY, $my_password and $2" >&2; exit 1', *OPTIONS)
    log = mrapp(*job, status=1).stderr
    assert "`sh script ...` exited" in log and "<KEY>, <my.password> and <argument 3>" in log
    assert SECRET not in log + mrapp("status", "out").stdout and leaks() == []
    assert Path("out/_checkpoint/status.json") in public_files("out")

    changes = {"variable": "--cmdenv KEY", "property": "-D my.password", "argument": "--mapper"}
    for value, change in changes.items():
        log = mrapp(*(word.replace(value, "rotated") for word in job), status=2).stderr
        assert f"{change} has changed" in log and SECRET not in log
    assert "--cmdenv is no longer given" in mrapp(*job[:-4], *job[-2:], status=2).stderr

    Path("mended").touch()
    mrapp("resume", "out")
    assert joined("out") == b"34 15 15\t\n" and leaks() == []


def test_no_part_of_a_long_secret_is_shown():
    job = stream('echo "$KEY" >&2; echo "it is $KEY." >&2; exit 1', "-cmdenv", f"KEY={SECRET * 1000}")
    log = mrapp(*job, status=1).stderr
    assert "<KEY>." in log and SECRET not in log


@pytest.mark.parametrize("options, status", [
    (["-cmdenv", SECRET], 2), (["-D", SECRET], 2), (["-reducer", f"cat '{SECRET}"], 2),
    ([f"-cmdenv=KEY={SECRET}"], 2), (["-reducer", f"KEY={SECRET} cat"], 1)])
def test_a_mistake_is_named_without_its_value(options, status):
    log = mrapp(*stream("cat", *options), status=status).stderr
    assert options[0].split("=")[0][1:] in log and SECRET not in log


def test_the_submitted_script_is_private(tmp_path):
    Path("sbatch").write_text("#!/bin/sh\n")
    Path("sbatch").chmod(0o755)
    mrapp("submit", "--", *stream("cat", *OPTIONS), env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert SECRET in next(Path().glob("*.sbatch")).read_text() and leaks() == []


def test_the_launcher_tells_how_to_carry_on_without_the_command(tmp_path):
    job = stream(f"[ -e {tmp_path}/begun ] && exec echo ${{#KEY}}; touch {tmp_path}/begun; sleep 1000",
                 *OPTIONS)
    with open("log", "w") as log:
        launcher = subprocess.Popen([BUILD / "bin/mrapp-launch", "--with", MPIRUN, "--ranks=2",
                                     "mrapp", *job], env=ENVIRONMENT, stderr=log)
    wait_until(Path("begun").exists)
    launcher.terminate()
    assert launcher.wait(PATIENCE) == 75 and leaks() == []
    subprocess.run(["bash", "-c", Path("log").read_text().split("to carry on: ")[-1]], env=ENVIRONMENT,
                   check=True)
    assert joined("out") == b"34\t\n"


@pytest.mark.parametrize("options, event", [(["--by-range"], "reduce"), (["--stages"], "between")])
def test_a_checkpoint_shows_nothing_of_a_private_input(tmp_path, options, event):
    job = TroubleJob(tmp_path, *options, text="".join(f"{SECRET}{n}\n" for n in range(500)).encode())
    job.input.chmod(0o600)
    gate = Gate(job, event, passes=0)
    with job.start(env=gate.env) as running:
        assert running.wait_for(event) and running.wait_for("checkpoint")
        running.send(0, signal.SIGKILL)
    holders = [path.name for path in job.out.rglob("*")
               if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert {"job.h5", "1.parts"} & set(holders) and leaks() == []
    assert not any(path.suffix == ".h5" for path in public_files(job.out))


@pytest.mark.parametrize("out, options", [
    ("out", ["--side-files", "--by-range", "-R", 3]), ("staged", ["--stages"])])
def test_a_checkpoint_of_the_first_release_is_made_private_when_taken_up(tmp_path, out, options):
    shutil.copytree(SOURCE / "tests/fixtures/checkpoint-1", tmp_path, dirs_exist_ok=True)
    os.utime("input", (1e9, 1e9))
    subprocess.run(["chmod", "-R", "go+rX", out], check=True)
    job = ["trouble", "input", "-o", out, "--accept-rebuilt", *options]
    run("trouble", *job, env={"TROUBLE_FAULT": "1 kill", "TROUBLE_FAULT_PATH": "state-"},
        status=-signal.SIGKILL)
    assert [path for path in public_files(out) if path.suffix == ".h5" or "stages-" in str(path)] == []
    run("trouble", *job)
    assert report(out)["map_tasks"]["run"] == 0
