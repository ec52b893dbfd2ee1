"""Verifying and generating records. Both release the GIL, and stop with KeyboardInterrupt on Ctrl-C."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from proofmill import _native
from proofmill.report import Report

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


def _decoding(progress: Callable[[Progress], object] | None) -> Callable[[str], object] | None:
    return None if progress is None else lambda text: progress(Progress(**json.loads(text)))


def verify(
    path: StrPath,
    *,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    exact: bool = False,
    allow_weak_group: bool = False,
    failures: StrPath | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Report:
    """Audit the record in a folder, a zip or a tar.

    `devices` picks GPUs by ordinal. `exact` checks every element and equation alone, and gives the same report.
    `failures` is where the failures after the first 10,000 go, instead of a temporary file. `progress` is called ten
    times a second, on this thread.

    Raises a `ProofmillError` if nothing could be judged.
    """
    options = {
        "backend": backend,
        "threads": threads,
        "devices": list(devices),
        "exact": exact,
        "allow_weak_group": allow_weak_group,
        "failures": None if failures is None else os.fspath(failures),
    }
    return Report.from_json(_native.verify(path, json.dumps(options), _decoding(progress)))


def generate(
    kind: str,
    out: StrPath,
    *,
    count: int,
    group: str | None = None,
    faults: int = 0,
    challenged: int = 0,
    contests: int = 4,
    options: int = 5,
    votes: int = 1,
    seed: int | None = None,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    progress: Callable[[Progress], object] | None = None,
) -> list[str]:
    """Write a test record of `count` ballots to `out`: a folder, or by its extension a zip or a tar.

    Each ballot has `contests` contests of at most `votes` among `options`. `challenged` ballots are opened instead of
    cast, and `faults` ballots get one broken proof each. Returns the ids of those.
    """
    shape = {"contests": contests, "options": options, "votes": votes, "challenged": challenged}
    recipe = {"kind": kind, "group": group, "count": count, "faults": faults, "seed": seed, **shape}
    machine = {"backend": backend, "threads": threads, "devices": list(devices)}
    names: list[str] = json.loads(_native.generate(out, json.dumps(recipe), json.dumps(machine), _decoding(progress)))
    return names
