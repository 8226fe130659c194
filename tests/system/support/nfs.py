"""Nodes that cache names as NFS clients do: each sees a directory through a FUSE mount of its own."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

NODES = 3
ENTER = ('node=$(((${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}} + $1) % $2)); '
         'mount --bind "$3/$node" "$4" && cd "$PWD" && shift 4 && exec "$@"')


def why_not():
    if os.geteuid() != 0 or not os.path.exists("/dev/fuse") or not shutil.which("bindfs"):
        return "caches of names need root, FUSE and bindfs"
    return ""


class CachingNodes:
    """What the test itself does in the directory is to them the work of one more node."""

    def __init__(self, directory, attribute_seconds=0):
        self.directory = directory
        self.options = f"negative_timeout=30,entry_timeout=30,attr_timeout={attribute_seconds}"
        self.views = Path(tempfile.mkdtemp(prefix="views-"))
        self.launches = itertools.count()

    def __enter__(self):
        for node in range(NODES):
            self.view(node).mkdir()
            subprocess.run(["bindfs", "-o", self.options, self.directory, self.view(node)], check=True)
        return self

    def __exit__(self, *_):
        for node in range(NODES):
            subprocess.run(["umount", "--lazy", self.view(node)], check=True)
            self.view(node).rmdir()
        self.views.rmdir()

    def view(self, node):
        return self.views / str(node)

    def wrapper(self):
        """Deals the ranks of a launch over the nodes. Rank 0 is on the next node each time."""
        return ["unshare", "--mount", "sh", "-c", ENTER, "sh", str(next(self.launches)), str(NODES),
                str(self.views), str(self.directory)]
