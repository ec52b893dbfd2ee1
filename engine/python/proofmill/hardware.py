"""What this machine has to compute with."""

import json
from dataclasses import dataclass

from proofmill import _native


@dataclass(frozen=True)
class Gpu:
    ordinal: int
    name: str
    memory_bytes: int
    capability: str


@dataclass(frozen=True)
class Obstacle:
    """Why a GPU cannot be used, or with no `device`, why none can."""

    device: str | None
    reason: str
    remedy: str


@dataclass(frozen=True)
class Devices:
    threads: int
    instruction_sets: list[str]
    """The best first."""
    gpus: list[Gpu]
    unusable: list[Obstacle]


def devices() -> Devices:
    fields = json.loads(_native.devices())
    gpus = [Gpu(**gpu) for gpu in fields["gpus"]]
    return Devices(fields["threads"], fields["instruction_sets"], gpus, [Obstacle(**x) for x in fields["unusable"]])
