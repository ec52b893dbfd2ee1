"""The places for workers on a cluster's nodes, and the actor in each."""

import json
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from proofmill import _native
from proofmill_cluster.worker import Worker

# More than any worker's slots.
CONCURRENT_CALLS = 16

_Actor: Any = ray.remote(Worker)


@dataclass(eq=False)
class Seat:
    node_id: str
    node: str
    """The node's name in the report."""
    threads: int
    has_gpu: bool
    actor: Any = None
    room: int = 0
    """How many shards it may hold. Zero until its actor has started."""
    shards: set[int] = field(default_factory=set)
    sees_files: bool = True
    """Until it has been found not to."""
    failed_starts: int = 0
    refusal: str | None = None

    def open(self, backend: str, key: bytes | None) -> Any:
        """Starts an actor, and returns the future of `Worker.start`."""
        self.actor = _Actor.options(
            num_cpus=self.threads,
            num_gpus=int(self.has_gpu),
            max_concurrency=CONCURRENT_CALLS,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.node_id, soft=False),
            enable_task_events=False,
        ).remote()
        # A node with no GPU to Ray may still have one, which is then not this job's to use.
        backend = "cpu" if backend == "auto" and not self.has_gpu else backend
        # So small an argument goes straight to the actor, and never into the object store.
        options = {"backend": backend, "threads": self.threads or 1, "key": key and key.hex()}
        return self.actor.start.remote(_native.BUILD, json.dumps(options))

    def close(self) -> None:
        if self.actor is not None:
            ray.kill(self.actor)
        self.actor, self.room = None, 0
        self.shards.clear()


def seats_of(node: dict[str, Any], backend: str, threads: int | None) -> list[Seat]:
    """One seat for each GPU, among which the cores are shared; or one for all the cores."""
    cores, gpus = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
    cores = min(cores, threads or cores)
    name = f"{node['NodeName']} ({node['NodeID'][:8]})"
    if gpus and backend in ("auto", "cuda"):
        return [Seat(node["NodeID"], name, cores // gpus, has_gpu=True) for _ in range(gpus)]
    return [Seat(node["NodeID"], name, cores, has_gpu=False)] if cores and backend != "cuda" else []
