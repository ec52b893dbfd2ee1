"""Riposte: anonymous writes into a table that servers share. `docs/dpf.md` walks through an epoch.

Each role is meant for a process of its own. Whoever holds every server's keys or evidence can tell who wrote what.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from proofmill import _native, jobs
from proofmill._native import Batch
from proofmill.jobs import Backend, StrPath, Watcher

__all__ = ["Batch", "Board", "Client", "Committed", "Epoch", "Outcome", "Scheme", "Server", "Status", "Writes", "step"]

Scheme = Literal["square-root", "tree", "curve"]


@dataclass(frozen=True)
class Board:
    writes: int
    """How many the servers committed, cover traffic included."""
    messages: dict[int, bytes]
    """By cell."""
    collisions: list[int]
    """The cells that hold something other than one message. Their writers must try again in a later epoch."""


class Epoch:
    """The public parameters of an epoch, from their file."""

    id: str
    scheme: Scheme
    servers: int
    cells: int
    cell_bytes: int
    min_writes: int
    message_bytes: int
    """The longest message."""
    write_bytes: int
    table_bytes: int
    batch_limit: int
    """The most writes in one batch."""

    def __init__(self, path: StrPath) -> None:
        self._native = _native.DpfEpoch(path)
        vars(self).update(json.loads(self._native.facts()))

    @classmethod
    def create(
        cls,
        out: StrPath,
        secret: StrPath,
        *,
        scheme: Scheme = "square-root",
        cells: int = 1 << 16,
        cell_bytes: int | None = None,
        servers: int | None = None,
        min_writes: int = 100,
    ) -> Self:
        """Write a new epoch's public file, and the `secret` that only its servers may have."""
        sizes = {"cells": cells, "cell_bytes": cell_bytes, "servers": servers, "min_writes": min_writes}
        _native.DpfEpoch.create(json.dumps({"scheme": scheme, **sizes}), out, secret)
        return cls(out)

    def create_server(self, folder: StrPath, number: int, secret: StrPath) -> None:
        """Make the folder of one server, counted from 0, with an empty table."""
        self._native.create_server(folder, number, secret)

    def judge(self, evidence: Sequence[object], notes: object = None, *, threads: int | None = None) -> Batch:
        """The verdicts, from each server's evidence in order. A write is accepted if its refusal is None.

        In the square-root scheme this is the auditor's role, and needs the clients' notes. In the others each server
        calls it.
        """
        options = jobs.machine("cpu", threads)
        return self._native.judge([Batch(it) for it in evidence], None if notes is None else Batch(notes), options)

    def read(
        self,
        tables: Sequence[StrPath],
        *,
        backend: Backend = "auto",
        threads: int | None = None,
        devices: Sequence[int] = (),
    ) -> Board:
        """Combine the tables that the servers have published."""
        writes, messages, collisions = self._native.read(list(tables), jobs.machine(backend, threads, devices))
        return Board(writes, dict(messages), collisions)


@dataclass(frozen=True)
class Writes:
    servers: list[Batch]
    """Each for one server alone."""
    notes: Batch | None
    """For the auditor of the square-root scheme, by a path that neither server can alter."""


class Client:
    def __init__(
        self, epoch: Epoch, *, backend: Backend = "auto", threads: int | None = None, devices: Sequence[int] = ()
    ) -> None:
        self._native = _native.DpfClient(epoch._native, jobs.machine(backend, threads, devices))

    def write(self, clients: object, messages: object, cells: Sequence[int] | None = None) -> Writes:
        """A write for each message. Both arguments are lists or Arrow columns, of strings or bytes.

        A message that is None is cover traffic. Cells are random, unless they are given, from 1 on.
        """
        return Writes(*self._native.write(clients, messages, None if cells is None else list(cells)))


@dataclass(frozen=True)
class Committed:
    accepted: int
    rejected: int
    repeated: int
    """Accepted writes that the table had already, as after a restart."""


@dataclass(frozen=True)
class Status:
    server: int
    writes: int
    closed: bool
    receipt: str
    """The server's number and a hash of its writes, which the others need before they publish."""
    kernel: str | None
    """What expands keys into a table that stays on its device."""
    warnings: list[str]


class Server:
    """The only owner of one server's folder, until it is closed. The table stays on its device between batches."""

    def __init__(
        self, folder: StrPath, *, backend: Backend = "auto", threads: int | None = None, devices: Sequence[int] = ()
    ) -> None:
        self._native = _native.DpfServer(folder, jobs.machine(backend, threads, devices))

    def apply(self, writes: object) -> Batch:
        """Check a batch, and return the evidence on each row. `commit` or `abort` must follow."""
        return self._native.apply(Batch(writes))

    def commit(self, verdicts: object, *, save: bool = True) -> Committed:
        """Keep the accepted writes and undo the others. They may be acknowledged once they are saved."""
        committed = Committed(**json.loads(self._native.commit(Batch(verdicts))))
        if save:
            self.save()
        return committed

    def abort(self) -> None:
        self._native.abort()

    def save(self) -> None:
        self._native.save()

    def publish(self, out: StrPath, receipts: Sequence[str]) -> None:
        """End the epoch for good, and write the table to a new file. It takes each other server's last receipt."""
        self._native.publish(out, list(receipts))

    def status(self) -> Status:
        return Status(**json.loads(self._native.status()))

    def close(self) -> None:
        """Let go of the folder. What has not been saved is lost."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Outcome(Status):
    checked: int
    committed: Committed | None
    nodes: list[str]
    """The nodes of the cluster that did some of the work."""


def step(
    folder: StrPath,
    writes: Sequence[StrPath],
    *,
    evidence: StrPath | None = None,
    verdicts: StrPath | None = None,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    ray: bool | str = False,
    progress: Watcher | None = None,
) -> Outcome:
    """Open a server for one batch, which is in these files. On Ray the table is split by rows.

    With `evidence` it writes that file, and with `verdicts` it commits those and saves. With both it waits in between
    for the verdicts' file to appear, and so expands the keys only once.
    """
    files = {"folder": folder, "evidence": evidence, "verdicts": verdicts}
    request: dict[str, Any] = {name: None if path is None else jobs.path(path) for name, path in files.items()}
    request["writes"] = [jobs.path(path) for path in writes]
    done = json.loads(jobs.run({"dpf": request}, jobs.options(backend, threads, devices), ray, progress, secret=True))
    return Outcome(**done | {"committed": done["committed"] and Committed(**done["committed"])})
