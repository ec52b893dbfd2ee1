"""Faults for the test cluster's workers. Python imports this in each of the nodes' processes."""

import os
import time
from contextlib import suppress
from pathlib import Path

from proofmill import _native
from proofmill_cluster.worker import Worker

CONTROL = Path(os.environ["TEST_CONTROL"])
_native.BUILD = os.environ.get("TEST_BUILD", _native.BUILD)
honest_start, honest_run = Worker.start, Worker.run


def start(self, build, options):
    (CONTROL / f"started-{os.environ['TEST_NODE']}").touch()
    return honest_start(self, build, options)


def keep_spilled(traffic):
    """Ray may spill any object. This makes it spill a worker's traffic, and copies that from the spill file."""
    import ray

    mark = os.urandom(16)
    stored = ray.put(mark + traffic + mark + bytes(3 << 20))
    while stored:
        time.sleep(0.01)
        for file in CONTROL.glob("ray/session_latest/ray_spilled_objects*/*"):
            with suppress(FileNotFoundError):
                if (content := file.read_bytes()).count(mark) == 2:
                    (CONTROL / "spill" / mark.hex()).write_bytes(content.split(mark)[1])
                    stored = None


def run(self, task, shard):
    """Dies with a file named poison, and hangs with opium. Holds shards of ballots while the test wants it to."""
    if b"poison" in shard:
        os._exit(1)
    if b"opium" in shard:
        time.sleep(1000)
    while b"ballots/" in shard and (CONTROL / "hold").exists():
        (CONTROL / f"holding-{os.environ['TEST_NODE']}-{os.getpid()}").touch()
        time.sleep(0.02)
    reply = honest_run(self, task, shard)
    if (CONTROL / "spill").exists():
        keep_spilled(task + shard + (reply or b""))
    return reply


for hook in start, run:
    hook.__module__, hook.__qualname__ = Worker.__module__, f"Worker.{hook.__name__}"
    setattr(Worker, hook.__name__, hook)
