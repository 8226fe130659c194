"""What checkpoints, slow workers and a restart cost."""

import json
import shutil
import signal
import subprocess
import time
from typing import Any

from harness import (DATA, ENVIRONMENT, OUT, SCRATCH, Program, Results, Row, digest, execute,
                     mpirun, mrapp, race, time_once)
from speed import warm_corpus


def report() -> Any:
    return json.loads((OUT / "_report.json").read_text())


def checkpoints(results: Results) -> None:
    """They cannot be turned off, so this takes all the time spent on them, overlapped or not."""
    shares = []
    for _ in range(5):
        seconds = time_once(Program("", mrapp("wordcount", warm_corpus())))
        shares.append(100 * report()["seconds"]["checkpoints"] / seconds)
    share = sorted(shares)[2]
    results.rows.append(Row("Time in writing checkpoints, on word count", f"{share:.1f}%", "3%", share <= 3))


def stragglers(results: Results) -> None:
    (DATA / "sleepy").write_text("word\n" * 42)
    job = ["trouble", DATA / "sleepy", "--split-size", 5, "-R", 14, "-o", OUT, "--quiet"]
    asleep = {"TROUBLE_MAP_SLEEP": "1", "TROUBLE_REDUCE_SLEEP": "1"}
    one_slow = asleep | {"TROUBLE_SLOWNESS": "10", "TROUBLE_SLOWNESS_RANK": "8"}
    seconds = race([Program("7 workers", mpirun("trouble", *job, ranks=8), asleep),
                    Program("backups", mpirun("trouble", *job, ranks=9), one_slow),
                    Program("no backups", mpirun("trouble", *job, "--no-backups", ranks=9), one_slow)])
    cost, without = (100 * (seconds[name] / seconds["7 workers"] - 1) for name in ("backups", "no backups"))
    results.rows.append(Row("An eighth worker, ten times slower, against seven",
                            f"{cost:+.0f}%; {without:+.0f}% with `--no-backups`", "+15%", cost <= 15))


def restart(results: Results) -> None:
    command = mrapp("wordcount", warm_corpus())
    time_once(Program("", command))
    expected, phases = digest(), report()["seconds"]
    shutil.rmtree(OUT)
    job = subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, stderr=subprocess.DEVNULL)
    time.sleep(phases["total"] / 2)
    job.send_signal(signal.SIGUSR1)
    if job.wait() != 75:
        raise SystemExit("the job did not stop")
    done = report()["map_tasks"]["done"]
    shutil.rmtree(SCRATCH)
    SCRATCH.mkdir()
    execute(mpirun("mrapp", "resume", OUT, "--quiet", ranks=4))
    if digest() != expected:
        raise SystemExit("the restart changed the result")
    rerun = done - report()["map_tasks"]["reused"]
    results.rows.append(Row("Word count stopped half-way, scratch wiped, resumed",
                            f"{rerun} of {done} finished maps rerun", "0", rerun == 0))
