import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).with_name("support")))
pytest.register_assert_rewrite("chaos_jobs", "datasets", "hosts", "launch", "scripts", "slurm", "store",
                               "table_writers", "tables", "trouble_job")
from launch import BUILD  # noqa: E402, as its asserts are to be rewritten

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def on_caching_nodes_if_asked(tmp_path, monkeypatch):
    if not os.environ.get("MR_NFS"):
        yield
        return
    from nfs import CachingNodes, why_not
    if why_not():
        pytest.skip(why_not())
    with CachingNodes(tmp_path) as nodes:
        monkeypatch.setattr("launch.node_wrapper", nodes.wrapper)
        yield


@pytest.fixture
def prefix(tmp_path):
    """An installation that has been moved."""
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "first"], check=True)
    return (tmp_path / "first").rename(tmp_path / "moved")
