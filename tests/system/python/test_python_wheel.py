"""Installs the package as a user would. Each build takes minutes, so it runs only with MR_WHEELS set to the
directory of a conda environment that has pip, scikit-build-core, pybind11, pyarrow and the package's
dependencies."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from launch import ENVIRONMENT, MPIRUN, SOURCE, joined, without_checkout
from scripts import SYSTEM_PYTHON

CONDA = os.environ.get("MR_WHEELS")
pytestmark = pytest.mark.skipif(not CONDA, reason="MR_WHEELS is not set")


def shell(script):
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    subprocess.run(["bash", "-ec", script], env=environment, check=True)


def count_words():
    shutil.copy(SOURCE / "apps/examples/python/wordcount.py", ".")
    Path("in").write_text("b a b\n")
    without_checkout(f"""unset PYTHONPATH; . venv/bin/activate
                         {MPIRUN} --oversubscribe -np 3 python wordcount.py in -o python
                         mrapp-launch --ranks 3 mrapp wordcount in -o built-in
                         python -c 'from wordcount import job; job.run("in", "run", workers=2)'""")
    assert joined("python") == joined("built-in") == joined("run") == b"a\t1\nb\t2\n"


def test_a_wheel_for_debians_python():
    # Debian 12 has no scikit-build-core. It is plain Python, so it is borrowed for the build.
    Path("borrowed").mkdir()
    for pattern in "scikit_build_core*", "packaging*", "pathspec*":
        for path in Path(CONDA).glob(f"lib/python3.??/site-packages/{pattern}"):
            Path("borrowed", path.name).symlink_to(path)
    shell(f"""{SYSTEM_PYTHON} -m venv --system-site-packages venv
              PYTHONPATH=$PWD/borrowed venv/bin/pip wheel -q --no-build-isolation --no-deps {SOURCE}
              venv/bin/pip install -q --no-index mrapp-*.whl""")
    count_words()


def test_a_git_url_for_conda_forges_python():
    shell(f"""export PATH={CONDA}/bin:$PATH CONDA_PREFIX={CONDA}
              python -m venv --system-site-packages venv
              venv/bin/pip install -q --no-index --no-build-isolation git+file://{SOURCE}
              venv/bin/python -c 'import mrapp; mrapp.Parquet()'""")
    count_words()
