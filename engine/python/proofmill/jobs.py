"""Running a job of the engine, on this machine or on Ray."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from proofmill import _native

Backend = Literal["auto", "cpu", "portable", "cuda"]
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Progress:
    phase: str
    unit: str
    """What `items` counts. Empty if the phase counts nothing."""
    items: int
    share: float
    """How much of the phase is done, from 0 to 1."""


Watcher = Callable[[Progress], object]


def decoding(progress: Watcher | None) -> Callable[[str], object] | None:
    return None if progress is None else lambda text: progress(Progress(**json.loads(text)))


def path(name: StrPath) -> dict[str, list[int]]:
    """A path as a request holds it. It need not be UTF-8."""
    return {"bytes": list(os.fsencode(name))}


def options(backend: Backend, threads: int | None, devices: Sequence[int] = (), **more: Any) -> dict[str, Any]:
    """The engine's `Options`."""
    return {"backend": backend, "threads": threads, "devices": list(devices), **more}


def machine(backend: Backend, threads: int | None, devices: Sequence[int] = (), **more: Any) -> str:
    """The same as JSON, for work that stays in this process."""
    return json.dumps(options(backend, threads, devices, **more))


def group(choice: str | tuple[int, int, int]) -> str | list[str]:
    """A group's name, or p, q and g, as a request holds it."""
    return choice if isinstance(choice, str) else [f"{number:x}" for number in choice]


def run(
    request: Mapping[str, Any],
    options: Mapping[str, Any],
    ray: bool | str = False,
    progress: Watcher | None = None,
    *,
    secret: bool = False,
) -> str:
    """The result of a `Request` of the engine, as JSON.

    A job whose stages hold secrets must say so. On Ray its messages are then encrypted, and a cluster needs TLS.
    """
    if ray is False:
        return _native.locally(json.dumps(request), json.dumps(options, default=os.fspath), decoding(progress))
    import proofmill_cluster

    address, watch = None if ray is True else ray, decoding(progress) or (lambda _: None)
    return proofmill_cluster.run(json.dumps(request), options, address, watch, secret=secret)
