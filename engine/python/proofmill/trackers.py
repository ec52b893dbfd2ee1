"""Looking up ballots by the trackers that their voters hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from proofmill import jobs
from proofmill.errors import UsageError
from proofmill.jobs import Backend, StrPath, Watcher
from proofmill.outputs import require_outside
from proofmill.report import Report

Standing = Literal["counted", "unproven", "not counted", "invalid", "missing"]

# What each format calls a ballot that belongs in the tally.
COUNTED_STATES = ("cast", "counted")


@dataclass(frozen=True)
class Tracked:
    tracker: str
    """As it was asked for."""
    standing: Standing
    item: str | None
    """The record's name for the ballot."""
    state: str | None
    failed: list[str]
    """The ids of the checks that the ballot fails."""


@dataclass(frozen=True)
class Lookup:
    ballots: list[Tracked]
    report: Report

    def __bool__(self) -> bool:
        """Whether every ballot is proven to be counted."""
        return all(ballot.standing == "counted" for ballot in self.ballots)


def lookup(
    path: StrPath,
    trackers: Sequence[str],
    *,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    allow_weak_group: bool = False,
    expect_digest: str | None = None,
    checkpoint: StrPath | None = None,
    ray: bool | str = False,
    progress: Watcher | None = None,
) -> Lookup:
    """Say of each tracker whether its ballot is in the record, and counted.

    Only a valid record proves that, so this is a whole audit, and the options are those of `verify`.
    """
    if isinstance(trackers, str) or not trackers:
        raise UsageError("give a list of at least one tracker")
    require_outside(path, checkpoint)
    checks = {"allow_weak_group": allow_weak_group, "expect_digest": expect_digest}
    options = jobs.options(backend, threads, devices, checkpoint=checkpoint, trackers=list(trackers), **checks)
    fields = json.loads(jobs.run({"verify": {"path": jobs.path(path)}}, options, ray, progress))
    found, report = fields.pop("found"), Report.from_fields(fields)
    return Lookup([_track(tracker, rows, report) for tracker, rows in zip(trackers, found, strict=True)], report)


def _track(tracker: str, rows: list[dict[str, Any]], report: Report) -> Tracked:
    """Of several ballots with one tracker, the one that stands worst speaks."""
    if not rows:
        return Tracked(tracker, "missing", None, None, [])
    row = max(rows, key=lambda row: (bool(row["failed"]), row["state"] not in COUNTED_STATES))
    standing: Standing
    if row["failed"]:
        standing = "invalid"
    elif row["state"] not in COUNTED_STATES:
        standing = "not counted"
    else:
        standing = "counted" if report and row["verdict"] == "valid" else "unproven"
    return Tracked(tracker, standing, row["name"], row["state"], row["failed"])
