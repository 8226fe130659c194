"""A chunk store on nodes that are only names: each rank's directory of chunks has its own."""

import random
import shutil
from collections import Counter
from pathlib import Path

import launch

CHUNK = 64 << 10
BEING_WRITTEN = "/disk-*/launch-*/*-"  # chunks, and a job's output on its way in
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"


def on_nodes(*nodes):
    """Launch options that put rank i on the node named nodes[i]."""
    script = f'names=({" ".join(map(str, nodes))}); SLURMD_NODENAME=${{names[{RANK}]}} exec "$@"'
    return {"ranks": len(nodes), "wrapper": ["bash", "-c", script, "bash"]}


def text_of(size, seed=1):
    generator = random.Random(seed)
    words = (f"w{generator.randrange(5000)}{generator.choice('   ' + chr(10))}" for _ in range(size // 4 + 1))
    return "".join(words).encode()[:size]


def tally(done):
    """What `fs check` printed."""
    return {name: int(value) for name, value in (line.split("\t") for line in done.stdout.splitlines())
            if name != "lost"}


def flip_a_bit(path, at=-1):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


class Store:
    def __init__(self, directory, nodes="aabcd", chunk=CHUNK):
        self.directory = directory
        self.path = directory / "store"
        self.node_names = nodes
        self.nodes = on_nodes(*nodes)
        self.login("init", "--chunks", directory / "disk-%n", "--chunk-size", chunk)

    def login(self, *arguments, **options):
        return launch.mrapp("fs", *arguments, "--store", self.path, **options)

    def run(self, program, *arguments, nodes=None, slow=None, **options):
        nodes = nodes or self.node_names
        return launch.run(program, *arguments, "--store", self.path,
                          **(slow.on(nodes) if slow else on_nodes(*nodes)), **options)

    def fs(self, *arguments, **options):
        return self.run("mrapp", "fs", *arguments, **options)

    def put(self, data, path, *options, **launching):
        source = self.directory / "source"
        source.write_bytes(data)
        return self.fs("put", source, path, *options, **launching)

    def get(self, path, **launching):
        """A file's bytes, or the outputs in a directory."""
        shutil.rmtree(self.directory / "got", ignore_errors=True)
        self.fs("get", path, self.directory / "got/it", **launching)
        got = self.directory / "got/it"
        return launch.outputs(got) if got.is_dir() else got.read_bytes()

    def names(self):
        return list(self.listed())

    def replicas(self, node="*"):
        return sorted(path for path in self.directory.glob(f"disk-{node}/*/*.*"))

    def copies(self):
        """The numbers of replicas that chunks have on the disks."""
        return set(Counter(path.name for path in self.replicas()).values())

    def listed(self, *paths):
        """Each file's replicas, as `fs ls` tells them."""
        lines = [line.split(maxsplit=3) for line in self.login("ls", "-r", *paths).stdout.splitlines()]
        return {name: int(count) for _, count, _, name in lines}

    def erase(self, nodes):
        for node in nodes:
            shutil.rmtree(self.directory / f"disk-{node}")


def write_orders(orders):
    """For store-client: a list of lines for each rank."""
    for rank, lines in enumerate(orders):
        Path(f"orders-{rank}").write_text("".join(f"{line}\n" for line in lines))
        Path(f"answers-{rank}").write_text("")


def answers(rank):
    return Path(f"answers-{rank}").read_text().split("\n")[:-1]


class SlowDisk:
    """Delays one system call of a launch; tests/programs/slow_disk.cpp says how."""

    def __init__(self, call, path, by="hang", node="", after=0):
        self.log = Path("slow.log").absolute()
        self.log.write_text("")
        self.settings = [f"LD_PRELOAD={launch.BUILD / 'bin/slow-disk.so'}", f"SLOW_LOG={self.log}",
                         f"SLOW_CALL={call}", f"SLOW_PATH={path}", f"SLOW_BY={by}", f"SLOW_NODE={node}",
                         f"SLOW_AFTER={after}", "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0"]

    def on(self, nodes):
        """Launch options."""
        options = on_nodes(*nodes)
        return options | {"wrapper": [*options["wrapper"], "env", *self.settings]}

    def pids(self):
        """One for each call that was delayed."""
        return [int(line) for line in self.log.read_text().split()]

    def release(self):
        self.log.unlink()
