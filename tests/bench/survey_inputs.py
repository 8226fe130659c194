"""Untidy inputs of any size. Each repeats a block in which @@@@ becomes the block's number."""

import json
import random
from collections.abc import Callable
from pathlib import Path

import h5py  # type: ignore
import numpy

from harness import DATA, digest

Line = Callable[[random.Random], str]


def skewed(generator: random.Random) -> int:
    return int(generator.paretovariate(0.3)) % 1_000_000


def words(generator: random.Random, count: int) -> str:
    return " ".join(f"Word{skewed(generator):x}" for _ in range(count))


def log(generator: random.Random) -> str:
    path = f"/{'archive/2024/shared/' * 6}@@@@/{generator.getrandbits(24)}"
    return (f'host{skewed(generator)}.example:80 10.0.{generator.randrange(256)}.1 - - [01/Jan/2024] '
            f'"GET {path} HTTP/1.1" 200 {generator.expovariate(1e-4):.2f}\r\n')


def pair(generator: random.Random) -> str:
    return f"page{skewed(generator)}\tpage@@@@{generator.randrange(300)}\n"


def document(generator: random.Random) -> str:
    numbers = {f"field_{index}": round(generator.random() * 1000, 3) for index in range(150)}
    return json.dumps(numbers | {"url": f"https://host{skewed(generator)}.example/@@@@",
                                 "text": "@@@@ " + words(generator, 40)}) + "\r\n"


def row(generator: random.Random) -> str:
    cells = ";".join(f'"{generator.randrange(10_000)}"' for _ in range(150))
    return f'"group {skewed(generator)}";"@@@@-{generator.getrandbits(20)}";{cells}\r\n'


def long_read(generator: random.Random) -> str:
    return f"@read-@@@@\n{''.join(generator.choices('ACGT', k=10_000))}\n+\n{'5' * 10_000}\n"


def page(generator: random.Random) -> str:
    return f'<p>{words(generator, 20)} <a href="/@@@@/{skewed(generator)}">é</a></p>\n'


HEADERS = {"wide.csv": "group;id;" + ";".join(f"c{index}" for index in range(150)) + "\r\n"}
LINES: dict[str, Line] = {"logs": log, "pairs": pair, "wide.jsonl": document, "wide.csv": row,
                          "reads.fastq": long_read, "pages": page}


def write(name: str, size: int, path: Path) -> None:
    generator = random.Random(1)
    if name == "run.h5":
        with h5py.File(path, "w") as file:
            file["mass"] = numpy.random.default_rng(1).lognormal(size=size // 32)
            file["position"] = numpy.random.default_rng(2).normal(scale=30, size=(size // 32, 3))
        return
    lines, block_size = [], 0
    while block_size < min(size, 4_000_000):
        lines.append(LINES[name](generator))
        block_size += len(lines[-1])
    text = "".join(lines)
    blocks = (text.replace("@@@@", f"{number:04}").encode() for number in range(round(size / block_size)))
    if name != "pages":
        with path.open("wb") as out:
            out.write(HEADERS.get(name, "").encode())
            out.writelines(blocks)
        return
    for number, block in enumerate(blocks):
        (path / str(number)).mkdir(parents=True)
        each = block.splitlines(keepends=True)
        for start in range(0, len(each), 100):
            (path / str(number) / f"{start}.html").write_bytes(b"".join(each[start:start + 100]))


def made(name: str, size: int) -> Path:
    path = DATA / f"survey-{size}" / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        write(name, size, path.with_name(f"{name}.partial"))
        path.with_name(f"{name}.partial").rename(path)
    digest(path.rglob("*.html") if path.is_dir() else [path])
    return path
