"""Verifying, converting and generating records. All release the GIL, and stop with KeyboardInterrupt on Ctrl-C."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from proofmill import _native, jobs
from proofmill.jobs import Backend, StrPath, Watcher
from proofmill.outputs import require_outside
from proofmill.report import Report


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
    expect_digest: str | None = None,
    checkpoint: StrPath | None = None,
    ray: bool | str = False,
    shard_bytes: int | None = None,
    progress: Watcher | None = None,
) -> Report:
    """Audit the record in a folder, a zip, a tar or a converted table.

    `devices` picks GPUs by ordinal. `exact` checks every element and equation alone, and gives the same report.
    `failures` is where the failures after the first 10,000 go, instead of a temporary file, and `verdicts` is where a
    table with a verdict for each ballot goes. `checkpoint` is a folder that keeps finished shards for a later run.
    `ray` is True for an embedded Ray, or a cluster's address. `progress` is called ten times a second, on this thread.

    Raises a `ProofmillError` if nothing could be judged, or if the record's digest is not `expect_digest`.
    """
    require_outside(path, failures, verdicts, checkpoint)
    checks = {"exact": exact, "allow_weak_group": allow_weak_group, "expect_digest": expect_digest}
    files = {"failures": failures, "verdicts": verdicts, "checkpoint": checkpoint}
    options = jobs.options(backend, threads, devices, shard_bytes=shard_bytes, **checks, **files)
    return Report.from_json(jobs.run({"verify": {"path": jobs.path(path)}}, options, ray, progress))


@dataclass(frozen=True)
class Converted:
    format: str
    ballots: int
    """Ballots, or other items, that became rows."""
    files: int
    """Files that were kept byte for byte: the metadata, openings and malformed ballots."""


def convert(record: StrPath, out: StrPath, *, threads: int | None = None, progress: Watcher | None = None) -> Converted:
    """Write a record as one table, which `verify` gives the same verdict. `out` ends in `.arrow` or `.parquet`."""
    options = jobs.machine("cpu", threads)
    return Converted(**json.loads(_native.convert(record, out, options, jobs.decoding(progress))))


def generate(
    kind: str,
    out: StrPath,
    *,
    count: int,
    group: str | None = None,
    faults: int = 0,
    seed: int | None = None,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    progress: Watcher | None = None,
    **shape: int | str | bool,
) -> list[str]:
    """Write a test record of `count` items to `out`: a folder, or by its extension a zip or a tar.

    `faults` items get one broken proof each, and their names are returned. `shape` has the options of this `kind`.
    """
    recipe = {"kind": kind, "group": group, "count": count, "faults": faults, "seed": seed, "shape": shape}
    machine = jobs.machine(backend, threads, devices)
    names: list[str] = json.loads(_native.generate(out, json.dumps(recipe), machine, jobs.decoding(progress)))
    return names
