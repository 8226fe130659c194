"""Compressed input and output, beside the plain file and beside other tools."""

from pathlib import Path

from harness import (DATA, OUT, Program, Results, Row, digest, digest_in_any_order, execute, mrapp, parts,
                     race, shell, tool)
from speed import warm_corpus

PACKERS = {"bgzf.gz": 'bgzip -@2 -c "$1"', "member.gz": 'gzip -c "$1"', "frames.zst": 'pzstd -q -p2 -c "$1"'}


def packed(name: str) -> Path:
    path = DATA / f"corpus-{name}"
    if not path.exists():
        execute(shell(PACKERS[name] + ' >"$2.partial" && mv "$2.partial" "$2"', warm_corpus(), path))
    digest([path])
    return path


def compressed_input(results: Results) -> None:
    seconds = race([Program("plain", mrapp("wordcount", warm_corpus())),
                    *(Program(name, mrapp("wordcount", packed(name))) for name in PACKERS)],
                   digest_in_any_order)
    for form, name, target in [("BGZF", "bgzf.gz", 1.35), ("zstd in many frames", "frames.zst", 1.35),
                               ("one gzip member", "member.gz", 1.6)]:
        ratio = seconds[name] / seconds["plain"]
        results.rows.append(Row(f"Word count of {form}", f"{ratio:.2f}× the plain file's time", f"{target}×",
                                ratio <= target))


def compressed_grep(results: Results) -> None:
    path, pattern = packed("member.gz"), "[A-Z]+_SUSPEND[A-Z_]*"
    pipe = shell('out=$1 pattern=$2; shift 2; "$@" | rg -ac "$pattern" >"$out"', OUT / "part-0", pattern)
    seconds = race([Program("igzip", [*pipe, "igzip", "-dc", path], repeats=5),
                    Program("rapidgzip", [*pipe, tool("rapidgzip", "rapidgzip"), "-P2", "-dc", path],
                            repeats=5),
                    Program("mrapp", mrapp("grep", "-c", pattern, path), repeats=5)])
    igzip, rapidgzip = (seconds[name] / seconds["mrapp"] for name in ("igzip", "rapidgzip"))
    results.rows.append(Row("`grep -c` of that member, beside ripgrep behind a pipe",
                            f"{igzip:.2f}× `igzip`, {rapidgzip:.2f}× rapidgzip", "1.3× `igzip`",
                            igzip >= 1.3))


def compressed_output(results: Results) -> None:
    text = warm_corpus()
    seconds = race([Program("plain", mrapp("sort", text), repeats=5),
                    Program("gzip", mrapp("sort", text, "--compress", "gzip"), repeats=5)],
                   lambda: execute(shell('zcat -f "$@" | sha1sum', *parts())))
    ratio = seconds["gzip"] / seconds["plain"]
    results.rows.append(Row("`sort` of the corpus with `--compress gzip`", f"{ratio:.2f}× the time without",
                            "1.15×", ratio <= 1.15))
