"""Holds the trouble program at a known point, so that a test can act there."""

import json

from launch import mrapp, wait_until


class Gate:
    """Until it opens, each rank of each launch gets past `passes` such events and no more."""

    def __init__(self, job, event="map", passes=1, rank=None):
        self.job = job
        self.path = job.directory / "gate"
        name = f"TROUBLE_{event.upper()}_GATE"
        self.env = {name: f"{passes + 1} {self.path}"} | ({} if rank is None else {f"{name}_RANK": str(rank)})

    def open(self):
        self.path.touch()

    def wait_for_progress(self, events, tries=1):
        """Until a checkpoint has some maps, and that try of the launcher has run two."""
        def has_progress():
            status = json.loads(mrapp("status", self.job.out, "--json", status=None).stdout or "{}")
            # Under srun a rank of Open MPI 4.1 now and then crashes in MPI_Init, which costs a try.
            begun = int(status.get("launch", "").rpartition(".")[2] or 0)
            return begun >= tries and status["map_tasks"]["run"] >= 2
        wait_until(lambda: events.events("checkpoint"))
        wait_until(has_progress)
