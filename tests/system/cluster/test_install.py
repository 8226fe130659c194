"""What is installed works where the checkout is gone."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from launch import BUILD, ENVIRONMENT, MPIRUN, SANITIZED, SOURCE, joined, mrapp, without_checkout

pytestmark = pytest.mark.skipif(SANITIZED, reason="a plain program cannot load a sanitized library")


def shell(script):
    return subprocess.run(["bash", "-ec", script], env=ENVIRONMENT, check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def count_words_without_checkout(setup):
    Path("in").write_text("b a b\n")
    job = f"mrapp-launch --with {shlex.quote(MPIRUN)} --ranks 3 mrapp wordcount in -o out"
    without_checkout(f"{setup}; {job}")
    assert joined("out") == b"a\t1\nb\t2\n"


def test_a_moved_installation_through_its_modulefile(prefix):
    count_words_without_checkout(f'eval "$(MODULEPATH={prefix}/share/modulefiles modulecmd bash load mrapp)"')


def test_the_deb(tmp_path):
    shell(f"cpack --config {shlex.quote(str(BUILD))}/CPackConfig.cmake -B .")
    depends = shell("dpkg-deb --field mrapp_*.deb Depends")
    assert "libhdf5" in depends and "mpi" in depends
    shell("dpkg-deb --extract mrapp_*.deb root")
    count_words_without_checkout(f"PATH={tmp_path}/root/usr/bin:$PATH")


def test_pkg_config(prefix):
    shutil.copy(SOURCE / "apps/examples/wordcount.cpp", ".")
    found = next(prefix.rglob("mr.pc")).parent
    shell(f'"${{MR_MPICXX:-mpicxx}}" wordcount.cpp $(PKG_CONFIG_PATH={found} pkg-config --cflags --libs mr)')
    shell("echo b a b >in; ./a.out in -o out")
    assert joined("out") == b"a\t1\nb\t2\n"


def test_the_man_pages_have_every_job_and_option(prefix):
    page = shell(f"MANPATH={prefix}/share/man man --warnings mrapp 2>&1")
    assert "warning" not in page
    for job in re.findall(r"^  (\w+) ", mrapp("--help").stdout, re.M):
        own = shell(f"MANPATH={prefix}/share/man man --warnings mrapp-{job} 2>&1")
        options = set(re.findall(r"--[a-z-]+", mrapp("help", job).stdout))
        assert job in page and "warning" not in own and options <= set(re.findall(r"--[a-z-]+", own))
    assert (prefix / "share/mrapp/examples/python/wordcount.py").exists()


@pytest.mark.parametrize("words, expected", [
    ("st", ["status", "stream"]), ("wordcount --le", ["--letters"]), ("status --se", ["--serve"]),
    ("sort some", []), ("fs c", ["cat", "check"]), ("fs check --a", ["--accept-rollback"])])
def test_completion(prefix, words, expected):
    assert shell(f"""source {prefix}/share/bash-completion/completions/mrapp
                     COMP_WORDS=(mrapp {words}) COMP_CWORD={len(words.split())}
                     _mrapp {prefix}/bin/mrapp; echo "${{COMPREPLY[@]}}" """).split() == expected
