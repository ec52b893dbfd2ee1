"""What the user asked to be measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import proofmill

Via = Literal["python", "command", "ray", "service"]


@dataclass(frozen=True)
class Way:
    """Where and how one figure is taken."""

    backend: proofmill.Backend
    """Never `auto`, which may fall back."""
    threads: int
    devices: tuple[int, ...] = ()
    runs: int | None = None
    via: Via = "python"
    cluster: bool | str = True
    """The Ray that is meant, if it goes through one."""

    @property
    def on_gpu(self) -> bool:
        return self.backend == "cuda"

    @property
    def ray(self) -> bool | str:
        return self.via == "ray" and self.cluster

    @property
    def options(self) -> dict[str, Any]:
        return {"backend": self.backend, "threads": self.threads, "devices": list(self.devices)}


@dataclass(frozen=True)
class Setup:
    backends: Sequence[proofmill.Backend]
    threads: Sequence[int]
    devices: Sequence[int]
    counts: Sequence[int]
    sweep: bool
    runs: int | None
    ray: bool | str
    peers: Path | None
    """The folder with the peers' programs."""

    @cached_property
    def ways(self) -> list[Way]:
        """Each back end with each number of threads, on this machine."""
        found: list[proofmill.Backend] = ["cpu", "portable"] if self.sweep else ["cpu"]
        machine = proofmill.devices()
        if machine.gpus or self.devices:
            found.append("cuda")
        backends = (each for asked in self.backends or ["auto"] for each in (found if asked == "auto" else [asked]))
        return [
            Way(backend, threads, tuple(self.devices) * (backend == "cuda"), self.runs, cluster=self.ray or True)
            for backend in dict.fromkeys(backends)
            for threads in dict.fromkeys(self.threads or [machine.threads])
        ]

    @property
    def cpu_ways(self) -> list[Way]:
        return [way for way in self.ways if not way.on_gpu]

    @property
    def per_core_ways(self) -> list[Way]:
        """The processor gets one thread, unless a number was asked for."""
        return [way if way.on_gpu or self.threads else replace(way, threads=1) for way in self.ways]

    @property
    def job_ways(self) -> list[Way]:
        """For what can also run on Ray."""
        return self.ways + [replace(self.best, via="ray")] * bool(self.ray)

    @property
    def best(self) -> Way:
        return max(self.ways, key=lambda way: (way.on_gpu, way.backend == "cpu", way.threads))

    @property
    def maker(self) -> dict[str, Any]:
        """The options for making inputs and checking results, which is not timed."""
        return self.best.options | ({} if self.best.on_gpu else {"backend": "cpu"})

    def sizes(self, usual: int, *, grows: bool = True) -> list[int]:
        """A GPU needs more work to fill it, and the processor beside it has to keep up."""
        largest = usual * (min(self.best.threads, 16) if grows and self.best.on_gpu else 1)
        smaller = [10**power for power in range(1, 9) if self.sweep and 2 * 10**power <= largest]
        return sorted(set(self.counts)) or [*smaller, largest]
