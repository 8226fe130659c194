"""Programs outside the checkout, built as the tutorial says."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from launch import SANITIZED, SOURCE, joined, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="a plain program cannot load a sanitized library")
TUTORIAL = (SOURCE / "docs/tutorial.md").read_text()


def block(language, holding):
    return next(text for text in re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.S) if holding in text)


def build_and_count(cmake_lists, *configure):
    Path("wordcount.cpp").write_text(block("cpp", "mr::main"))
    Path("CMakeLists.txt").write_text(cmake_lists)
    for step in ["-B", "build", *configure], ["--build", "build", "-j2"]:
        done = subprocess.run(["cmake", *step], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0 and "warning" not in done.stdout.lower(), done.stdout
    Path("in").write_text("b a b\n")
    run(Path("build/wordcount").resolve(), "in", "-o", "out", ranks=3)
    assert joined("out") == b"a\t1\nb\t2\n"


def test_the_tutorial_is_the_example_and_is_short():
    assert block("cpp", "mr::main") == (SOURCE / "apps/examples/wordcount.cpp").read_text()
    assert len(block("cpp", "mr::main").splitlines()) < 20


def test_find_package(prefix):
    build_and_count(block("cmake", "find_package"), f"-DCMAKE_PREFIX_PATH={prefix}")
    run(prefix / "bin/mrapp", "wordcount", "in", "-o", "installed")
    assert joined("installed") == joined("out")


def test_fetch_content(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(SOURCE, origin, ignore=shutil.ignore_patterns(".git", "build*"))
    for arguments in ["init -q -b main", "add .", "-c user.name=test -c user.email=test commit -qm all"]:
        subprocess.run(["git", "-C", origin, *arguments.split()], check=True)
    fetch = block("cmake", "FetchContent").replace("URL_OF_MRAPP", origin.as_uri())
    build_and_count(block("cmake", "find_package").replace("find_package(mr REQUIRED)\n", fetch)
                    + "install(TARGETS wordcount)\n", "-DCMAKE_BUILD_TYPE=None")
    subprocess.run(["cmake", "--install", "build", "--prefix", "installed"], check=True)
    shutil.rmtree("build")
    assert run(Path("installed/bin/wordcount").resolve(), "in", "-o", "-").stdout == "a\t1\nb\t2\n"


def compile_only(source):
    Path("source.cpp").write_text(source)
    return subprocess.run(["mpicxx", "-std=c++20", "-fsyntax-only", "-DOMPI_SKIP_MPICXX", "source.cpp",
                           f"-I{SOURCE}/include"], capture_output=True, text=True)


@pytest.mark.parametrize("header", sorted(path.name for path in SOURCE.glob("include/mr/*.hpp")))
def test_each_header_compiles_alone(header):
    assert compile_only(f"#include <mr/{header}>").stderr == ""


@pytest.mark.parametrize("step, message", [
    ("map([](int, auto&) {})", "map needs a function of"),
    ("reduce([](int, auto&, auto&) {})", "reduce needs a function of"),
    ("combine([](int) { return 0; })", "combine needs a function of")])
def test_types_that_do_not_fit_give_one_readable_error(step, message):
    errors = compile_only(
        f'#include <mr/mapreduce.hpp>\nauto job = mr::Job<std::string, int>("j").{step};').stderr
    assert message in errors and errors.count("error") == 1


def test_a_missing_serialize_gives_one_readable_error():
    job = 'auto job = mr::Job<int, Visit>("j").map([](std::string_view, auto& o) { o.emit(1, Visit{}); });'
    errors = compile_only(f"#include <mr/mapreduce.hpp>\nstruct Visit {{ int time; }};\n{job}").stderr
    assert "needs a member `template <class Archive> void serialize" in errors and errors.count("error") == 1
