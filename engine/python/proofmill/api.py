"""Verifying, converting and generating records. All release the GIL, and stop with KeyboardInterrupt on Ctrl-C."""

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
    verdicts: StrPath | None = None,
    checkpoint: StrPath | None = None,
    ray: bool | str = False,
    shard_bytes: int | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Report:
    """Audit the record in a folder, a zip, a tar or a converted table.

    `devices` picks GPUs by ordinal. `exact` checks every element and equation alone, and gives the same report.
    `failures` is where the failures after the first 10,000 go, instead of a temporary file, and `verdicts` is where a
    table with a verdict for each ballot goes. `checkpoint` is a folder that keeps finished shards for a later run.
    `ray` is True for an embedded Ray, or a cluster's address. `progress` is called ten times a second, on this thread.

    Raises a `ProofmillError` if nothing could be judged.
    """
    options = {
        "backend": backend,
        "threads": threads,
        "devices": list(devices),
        "exact": exact,
        "allow_weak_group": allow_weak_group,
        "failures": failures,
        "verdicts": verdicts,
        "checkpoint": checkpoint,
        "shard_bytes": shard_bytes,
    }
    if ray is not False:
        import proofmill_cluster

        address, watch = None if ray is True else ray, _decoding(progress) or (lambda _: None)
        return Report.from_json(proofmill_cluster.run("verify", os.fspath(path), options, address, watch))
    return Report.from_json(_native.verify(path, json.dumps(options, default=os.fspath), _decoding(progress)))


@dataclass(frozen=True)
class Converted:
    format: str
    ballots: int
    """Ballots that became rows."""
    files: int
    """Files that were kept byte for byte: the metadata, openings and malformed ballots."""


def convert(
    record: StrPath, out: StrPath, *, threads: int | None = None, progress: Callable[[Progress], object] | None = None
) -> Converted:
    """Write a record as one table, which `verify` gives the same verdict. `out` ends in `.arrow` or `.parquet`."""
    options = json.dumps({"backend": "cpu", "threads": threads})
    return Converted(**json.loads(_native.convert(record, out, options, _decoding(progress))))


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
