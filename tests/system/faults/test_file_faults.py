"""A fault at each create, write, sync, rename and mkdir of a job, in turn."""

import itertools
import shutil

import pytest

from launch import finished, outputs
from trouble_job import TroubleJob


@pytest.mark.parametrize("kind", ["once", "always", "kill"])
@pytest.mark.parametrize("replacing, options", [
    (False, ["--side-files", "-R", 2, "--split-size", 300]), (True, ["--side-files", "-R", 2]),
    (False, ["--stages"])])
def test_success_is_never_beside_wrong_output(tmp_path, kind, replacing, options):
    job = TroubleJob(tmp_path, text=b"a b c\n" * 100)
    job.options = [*options, "--worker-timeout", 1]
    events = tmp_path / "events"
    for call in itertools.count(1):
        shutil.rmtree(job.out, ignore_errors=True)
        events.write_text("")
        if replacing:
            job.run("--map-only")
        old = outputs(job.out) if replacing else None
        done = job.run("--overwrite", status=None,
                       env={"TROUBLE_FAULT": f"{call} {kind}", "TROUBLE_EVENTS": str(events)})
        assert done.returncode != 0 or finished(job.out), call
        assert done.returncode in (0, -9) or "Input/output error" in done.stderr, call
        if not finished(job.out) or outputs(job.out) == old:
            if job.run(status=None).returncode != 0:
                assert replacing, call  # the job that was being replaced is still there
                job.run("--overwrite")
        job.check()
        if "fault" not in events.read_text():
            break
    assert call > 50
