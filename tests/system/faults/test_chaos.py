"""Seeded faults on real processes. MR_CHAOS=first:last chooses the seeds, MR_CHAOS_KINDS the jobs whose
names start so, and MR_CHAOS_LOG names a file that gets a line for each fault that fired."""

import os
import random
import shutil
import signal
import time

import pytest

from chaos_jobs import KINDS, STORE_NODES, ChaosJob
from launch import OPEN_MPI, is_running, survivor_flags, wait_until

FIRST, LAST = map(int, os.environ.get("MR_CHAOS", "1:24").split(":"))
TIMEOUT = 2
PACE = {"TROUBLE_MAP_SLEEP": "0.04", "TROUBLE_REDUCE_SLEEP": "0.05", "TROUBLE_EXCHANGE_SLEEP": "0.01",
        "TROUBLE_PUBLISH_SLEEP": "0.005"}
# How often each comes in a stage, at least.
MOMENTS = {"claim": 1, "map": 11, "exchange": 4, "reduce": 5, "checkpoint": 1, "publish": 5, "commit": 1}


def damage(generator, paths):
    """Flips a bit in one of the files, or cuts it short. False if there is none."""
    paths = sorted(path for path in paths if path.is_file())
    share, cut, pick = generator.random(), generator.random() < 0.3, generator.random()
    try:
        with paths[int(pick * len(paths))].open("r+b") as file:
            at = int(file.seek(0, os.SEEK_END) * share)
            file.seek(at)
            byte = file.read(1)[0]
            file.seek(at)
            file.truncate() if cut else file.write(bytes([byte ^ 1]))
        return True
    except (IndexError, FileNotFoundError):
        return False


class Chaos:
    """Each fault returns whether it fired, and sets must_finish if the job must outlive it."""

    def __init__(self, job, generator):
        self.job = job
        self.generator = generator
        self.fired = []

    def hit(self, rank, number):
        alive = is_running(self.running.pids()[rank])
        self.running.send(rank, number)
        return alive

    def pause(self, rank):
        fired = self.hit(rank, signal.SIGSTOP)
        self.gate.touch()
        time.sleep(self.generator.uniform(0.5, 1.7) * TIMEOUT)
        self.running.send(rank, signal.SIGCONT)
        return fired

    def kill_worker(self):
        self.must_finish = self.survivors and self.ranks > 2
        return self.hit(self.worker, signal.SIGKILL)

    def freeze_worker(self):
        self.must_finish = self.ranks > 2
        return self.hit(self.worker, signal.SIGSTOP)

    def pause_worker(self):
        self.must_finish = self.ranks > 2
        return self.pause(self.worker)

    def lose_relay(self):
        """The first worker of a node carries the heartbeats of the others."""
        killed = self.survivors and self.generator.random() < 0.6
        self.must_finish = True
        return self.hit(1, signal.SIGKILL if killed else signal.SIGSTOP)

    def kill_node(self):
        node = self.worker % self.nodes
        self.must_finish = self.survivors and node != 0 and self.nodes > 2
        return any([self.hit(rank, signal.SIGKILL) for rank in range(node, self.ranks, self.nodes)])

    def kill_master(self):
        return self.hit(0, signal.SIGKILL)

    def pause_master(self):
        return self.pause(0)

    def kill_everything(self):
        fired = self.hit(0, signal.SIGKILL)
        self.running.kill_everything()
        return fired

    def stop(self):
        return self.hit(0, self.generator.choice([signal.SIGUSR1, signal.SIGTERM]))

    def lose_a_rank_in_the_start(self):
        self.excused = self.generator.randrange(self.ranks)
        return self.hit(self.excused, self.generator.choice([signal.SIGKILL, signal.SIGSTOP]))

    def wipe_scratch(self):
        self.must_finish = True
        held = any(self.job.scratch.glob("*/*/map-*"))
        for directory in self.job.scratch.glob("*/mrapp-*"):
            shutil.rmtree(directory, ignore_errors=True)
        return held

    def damage_spill(self):
        self.must_finish = True
        return damage(self.generator, self.job.scratch.glob("*/*/map-*"))

    def damage_replica(self):
        self.must_finish = True
        return damage(self.generator, self.job.store.replicas())

    FAULTS = [kill_worker, freeze_worker, pause_worker, kill_node, kill_master, pause_master, kill_everything,
              stop, lose_a_rank_in_the_start, wipe_scratch, damage_spill, lose_relay]

    def choose_shape(self):
        least = STORE_NODES if self.job.store else 2
        self.ranks = max(least, self.generator.choice([2, 3, 4, 4, 5, 6, 9, 17]))
        self.nodes = STORE_NODES if self.job.store else self.generator.randint(1, min(4, self.ranks - 1))
        self.survivors = self.generator.random() < 0.7 and OPEN_MPI
        self.worker = self.generator.randrange(1, self.ranks)
        self.must_finish, self.excused = False, None

    def launch(self, fault):
        self.choose_shape()
        if fault is Chaos.lose_relay:
            self.nodes = STORE_NODES if self.job.store else self.generator.randint(2, 3)
            self.ranks = 3 * self.nodes + 1
        moment = self.generator.choice([*MOMENTS, "map", "exchange", "reduce"])
        count = self.generator.randint(1, self.job.stages * MOMENTS[moment])
        # The job cannot finish before the fault.
        self.gate = self.job.directory / f"gate-{time.monotonic_ns()}"
        env = PACE | {"TROUBLE_SUCCESS_GATE": f"1 {self.gate}"}
        if fault is Chaos.lose_a_rank_in_the_start:
            moment, count = self.generator.choice(["start", "init"]), 1
            env["MRAPP_START_TIMEOUT"] = str(2 * TIMEOUT)
        options = ["--worker-timeout", TIMEOUT, "--memory", self.generator.choice(["1M", "64M"]),
                   "--flush-interval", self.generator.choice([0.1, 180])]
        print(fault.__name__, moment, count, self.ranks, self.nodes, self.survivors, self.worker, options)
        with self.job.start(*options, **self.job.on_nodes(self.ranks, self.nodes), env=env,
                            flags=survivor_flags() if self.survivors else []) as self.running:
            try:
                self.disturb(fault, moment, count)
            finally:
                print(self.running.log.read_text())
        assert self.job.finished() or not self.must_finish

    def disturb(self, fault, moment, count):
        running = self.running
        assert running.wait_for("start", self.ranks)
        wait_until(lambda: len(running.events(moment)) >= count or running.events("success")
                   or not running.alive())
        assert running.alive()
        self.note(fault.__name__, fault(self))
        self.gate.touch()
        wait_until(lambda: not any(is_running(pid) for rank, pid in running.pids().items()
                                   if rank != self.excused))

    def note(self, name, fired):
        if fired:
            self.fired.append(name)

    def between_launches(self):
        checkpoint = self.job.home() / "_checkpoint"
        if self.generator.random() < 0.4:
            self.note("wipe_scratch_between", self.wipe_scratch())
        if self.generator.random() < 0.3:
            self.note("damage_checkpoint", damage(self.generator, checkpoint.glob("*.h5")))
        if self.generator.random() < 0.3:
            saved = [*checkpoint.glob("*.pack"), *self.job.scratch.glob("*/*/*")]
            self.note("damage_saved_output", damage(self.generator, saved))

    def start_again(self):
        if self.job.store:
            self.job.store.login("rm", "-r", "/out")
        shutil.rmtree(self.job.home())


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_the_result_is_that_of_an_undisturbed_run(tmp_path, seed):
    generator = random.Random(seed)
    kinds = [kind for kind in KINDS if kind.startswith(os.environ.get("MR_CHAOS_KINDS", ""))]
    kind, in_store = kinds[(seed + seed // len(Chaos.FAULTS)) % len(kinds)], generator.random() < 0.3
    job = ChaosJob(tmp_path, kind, in_store)
    chaos = Chaos(job, generator)
    faults = Chaos.FAULTS + [Chaos.damage_replica] * 2 * in_store
    for fault in Chaos.FAULTS[seed % len(Chaos.FAULTS)], generator.choice(faults):
        if job.finished() and chaos.fired:
            break
        if job.finished():  # the first found nothing to harm
            chaos.start_again()
            fault = Chaos.kill_worker
        chaos.launch(fault)
        if not job.finished():
            chaos.between_launches()
    if not job.finished():
        job.run(**job.on_nodes(generator.choice([4, 5]), STORE_NODES))
    assert chaos.fired
    job.check()
    with open(os.environ.get("MR_CHAOS_LOG", os.devnull), "a") as log:
        log.writelines(f"{seed} {kind} {'store' if in_store else 'files'} {name}\n" for name in chaos.fired)
