"""Programs that would change a number on its way into a key or value do not compile."""

import os
import re
import subprocess
from pathlib import Path

from launch import SOURCE

# A compiler tells of each pair of types once, so no two lines have the same.
EMITS = [
    ("std::string, std::uint64_t", '"k", -1.5'),
    ("int, int", "0.5f, 1"),
    ("int, unsigned short", "1, 0.1F"),
    ("int, bool", '1, "text"'),
    ("std::pair<std::string, short>, int", '{"k", 1.5}, 1'),
    ("int, std::tuple<int, std::pair<int, long>>", "1, {1, {2, 3.5}}"),
    ("int, std::pair<int, unsigned>", "1, std::pair(1, 2.5)"),
    ("int, std::optional<long long>", "1, 2.5"),
    ("int, char", "1, std::atomic<double>(2.5)")]
WRONG = [f'mr::Job<{types}>("").map([](auto, auto& out) {{ out.emit({pair}); }});'
         for types, pair in EMITS] + [
    'mr::Job<int, short>("").combine([](short a, short b) { return (a + b) / 2.0f; });',
    'mr::Job<int, float>("").combine([](long a, auto b) { return a + b; });',
    'mr::Job<int, float>("").combine([](auto a, const unsigned& b) { return a + b; });',
    'mr::Job<double, int>("").reduce([](int, auto&, auto&) {});',
    'mr::Job<double, int>("").group_by([](bool key) { return key; });',
    'mr::Job<double, int>("").partition([](unsigned char key, std::size_t) { return key; });',
    'mr::Job<>("").map(mr::Items<double>{}, [](unsigned short, auto&) {});',
    'mr::Job<>("").reduce([](auto, auto&, auto& out) { out.emit(1, 2.5f); }, mr::RecordFile<int, char>{});',
    'mr::Job<>("").reduce([](auto, auto&, auto& out) { out.emit(2.5f); },'
    ' mr::DatasetWriter<long long>("x"));']


def test_each_lossy_conversion_is_one_error_that_says_why():
    Path("wrong.cpp").write_text("\n".join(["#include <mr/mapreduce.hpp>", "void wrong() {", *WRONG, "}"]))
    errors = subprocess.run([os.environ.get("MR_MPICXX", "mpicxx"), "-std=c++20", "-fsyntax-only",
                             "-DOMPI_SKIP_MPICXX", "-I", SOURCE / "include", "wrong.cpp"],
                            capture_output=True, text=True).stderr
    explained = re.findall("error:.*in this key or value", errors)
    assert errors.count("error:") == len(explained) == len(WRONG), errors
