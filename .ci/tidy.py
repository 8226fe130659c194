"""Runs clang-tidy on each translation unit whose inputs have changed since the release, and since
the last clean run on this machine. Usage: tidy.py BUILD SOURCE..."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN_RUNS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrapp/clang-tidy")
CONFIGURATION = ROOT / ".clang-tidy"


@dataclass
class Unit:
    source: Path
    flags: str
    inputs: set[Path]  # the project's own files that it reads


def output_of(*command: str, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_unit(build: Path, entry: dict[str, str]) -> Unit:
    words = shlex.split(entry["command"])
    rule = output_of(*words[:words.index("-o")], "-MM", entry["file"], cwd=Path(entry["directory"]))
    paths = {Path(entry["directory"], name).resolve() for name in shlex.split(rule.replace("\\\n", ""))[1:]}
    flags = entry["command"].replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    return Unit(Path(entry["file"]), flags,
                {path for path in paths if path.is_relative_to(ROOT) and not path.is_relative_to(build)})


def unchanged_since_release() -> set[Path]:
    """Empty where the history does not reach the release."""
    release = (ROOT / ".ci/release").read_text().strip()
    if subprocess.run(["git", "cat-file", "-e", release], cwd=ROOT, capture_output=True).returncode != 0:
        return set()
    released = output_of("git", "ls-tree", "-rz", "--name-only", release).split("\0")
    changed = output_of("git", "diff", "-z", "--name-only", release).split("\0")
    return {ROOT / name for name in set(released) - set(changed)}


def mark_of(unit: Unit, version: str) -> Path:
    digest = hashlib.sha256((version + unit.flags).encode())
    for path in sorted(unit.inputs | {CONFIGURATION}):
        digest.update(bytes(path.relative_to(ROOT)) + b"\0" + path.read_bytes())
    return CLEAN_RUNS / digest.hexdigest()


def is_clean(build: Path, unit: Unit, mark: Path) -> bool:
    done = subprocess.run(
        ["clang-tidy", "--quiet", f"--config-file={CONFIGURATION}", "-p", str(build), str(unit.source)],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout), end="", flush=True)
    if done.returncode == 0:
        mark.touch()
    return done.returncode == 0


def main(build: Path, sources: set[Path]) -> int:
    CLEAN_RUNS.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = list(pool.map(lambda entry: read_unit(build, entry), entries))
        # For a source that this build leaves out, clang-tidy borrows a neighbour's flags.
        built = {path for unit in units for path in unit.inputs}
        headers = {path for path in sources if path.suffix == ".hpp"}
        units += [Unit(path, "", {path} | headers) for path in sorted(sources - built - headers)]

        version, unchanged = output_of("clang-tidy", "--version"), unchanged_since_release()
        marked = [(unit, mark_of(unit, version)) for unit in units
                  if not unit.inputs | {CONFIGURATION} <= unchanged]
        due = sorted((each for each in marked if not each[1].exists()), key=lambda each: -len(each[0].inputs))
        print(f"clang-tidy: {len(due)} of {len(units)} translation units have changed", flush=True)
        return 0 if all(list(pool.map(lambda each: is_clean(build, *each), due))) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), {Path(name).resolve() for name in sys.argv[2:]}))
