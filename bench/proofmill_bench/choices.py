"""What the user asked to be measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import proofmill

Row = dict[str, Any]
"""One measurement. `right` says whether its result was the expected one."""


@dataclass(frozen=True)
class Setup:
    backend: proofmill.Backend
    threads: int | None
    devices: Sequence[int]
    count: int | None
    ray: bool | str
    peers: Path | None
    """The folder with the peers' programs."""

    @cached_property
    def cores(self) -> int:
        return self.threads or proofmill.devices().threads

    @cached_property
    def has_gpu(self) -> bool:
        return self.backend == "cuda" or (self.backend == "auto" and bool(proofmill.devices().gpus))

    @property
    def cpu(self) -> dict[str, Any]:
        """The options for the processor."""
        return {"backend": "portable" if self.backend == "portable" else "cpu", "threads": self.threads}

    @property
    def best(self) -> dict[str, Any]:
        """The options for the GPUs if there are any. They never fall back, so that a figure is what it says."""
        return {"backend": "cuda", "threads": self.threads, "devices": list(self.devices)} if self.has_gpu else self.cpu

    def size(self, usual: int) -> int:
        """A GPU needs more work to fill it, and the processor beside it has to keep up."""
        return self.count or usual * (min(self.cores, 16) if self.has_gpu else 1)
