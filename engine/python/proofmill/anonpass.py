"""Anon-Pass: anonymous subscriptions, in which a credential has one seat in each epoch.

`docs/anonpass.md` describes the protocol and its formats. A `Column` is a list, or an Arrow column such as pyarrow and
Polars make.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from proofmill import _native, groups, jobs
from proofmill._native import Array
from proofmill.errors import UsageError
from proofmill.jobs import Backend, StrPath

__all__ = [
    "Admission",
    "Answer",
    "Answers",
    "Client",
    "Gateway",
    "Reason",
    "Samples",
    "Server",
    "Verifier",
    "create",
    "fingerprint",
    "record",
    "sample_logins",
]

Column = Sequence[bytes | str | None] | groups.Column
Reason = Literal[
    "malformed", "span", "identity", "epoch", "group", "proof", "signature", "absent", "spent", "registered",
    "expired", "early", "reused",
]  # fmt: skip


def _in_range(name: str, number: int, least: int, bits: int) -> int:
    if not least <= number < 1 << bits:
        raise UsageError(f"{name} must be at least {least}, and below 2^{bits}")
    return number


def _epoch(epoch: int) -> int:
    return _in_range("an epoch", epoch, 0, 62)


def create(folder: StrPath, service: str) -> Path:
    """Write a new service's keys and state into a new folder. Returns the public key's file, to be published."""
    _native.anonpass_create(folder, service)
    return Path(folder, "public.json")


def fingerprint(public_key: StrPath) -> str:
    """The hash of a key and its service's name. Clients are anonymous only among those who see the same."""
    return _native.anonpass_key(public_key).hex()


@dataclass(frozen=True)
class Answer:
    """It is true if the message was accepted."""

    reason: Reason | None
    reply: bytes | None
    """A registration's signature, or a ticket."""
    repeated: bool
    """This was a retry, and the reply was given before. It is no second seat, and does not belong in a `record`."""

    def __bool__(self) -> bool:
        return self.reason is None


@dataclass(frozen=True)
class Answers:
    """An `Answer` for each row, as Arrow columns."""

    reasons: Array
    replies: Array
    repeated: Array

    def __len__(self) -> int:
        return len(self.reasons)

    def __iter__(self) -> Iterator[Answer]:
        return map(Answer, self.reasons.to_list(), self.replies.to_list(), self.repeated.to_list())

    def __bool__(self) -> bool:
        raise TypeError("answers have no truth value: use all(answers)")


@dataclass(frozen=True)
class Admission:
    """It is true if the ticket was admitted. Its session then lasts until `last_epoch` ends."""

    reason: Reason | None
    last_epoch: int | None
    token: bytes | None
    """Names the session."""
    extends: bytes | None
    """The `token` of a running session, if the ticket only prolongs that."""

    @property
    def opens(self) -> bool:
        """Whether to let the presenter in. One that `extends` a session lets nobody in: its seat is taken."""
        return self.reason is None and self.extends is None

    def __bool__(self) -> bool:
        return self.reason is None


class _Keeper:
    """The one owner of a database, until it is closed."""

    _inner: _native.PassServer | _native.PassGateway

    @property
    def epoch(self) -> int:
        return self._inner.epoch()

    def end_epoch(self, epoch: int) -> None:
        """End every epoch up to this one, and forget their tokens. Ending one again does nothing."""
        self._inner.end_epoch(_epoch(epoch))

    def close(self) -> None:
        self._inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Server(_Keeper):
    """The authentication server of the folder that `create` wrote. What it answers is on disk first.

    A message may cover `max_epochs` epochs. With `epoch_seconds` the epoch is Unix time divided by that; otherwise it
    starts at 0, and `end_epoch` moves it.
    """

    _inner: _native.PassServer

    def __init__(
        self,
        folder: StrPath,
        *,
        max_epochs: int = 8,
        epoch_seconds: int | None = None,
        backend: Backend = "auto",
        threads: int | None = None,
        devices: Sequence[int] = (),
        exact: bool = False,
    ) -> None:
        settings = json.dumps({"folder": "", "max_epochs": max_epochs, "epoch_seconds": epoch_seconds})
        self._inner = _native.PassServer(folder, settings, jobs.machine(backend, threads, devices, exact=exact))

    def register(self, accounts: Column, messages: Column) -> Answers:
        """Sign one credential for each account. The caller vouches that each has paid, and sent its message."""
        return Answers(*self._inner.register(accounts, messages))

    def login(self, messages: Column, binds: Column, requests: Column | None = None) -> Answers:
        """Judge logins and re-ups in their order, spend their tokens and give tickets.

        A client that may have to retry sends a random id in `requests`: the same id, message and binding then get the
        same ticket again. Without one, a second try finds its token spent.
        """
        return Answers(*self._inner.login(messages, binds, requests))


class Verifier:
    """Checks proofs with the public key alone. It knows nothing of spent tokens."""

    def __init__(
        self,
        public_key: StrPath,
        *,
        backend: Backend = "auto",
        threads: int | None = None,
        devices: Sequence[int] = (),
        exact: bool = False,
    ) -> None:
        self._inner = _native.PassVerifier(public_key, jobs.machine(backend, threads, devices, exact=exact))

    def check(self, messages: Column, binds: Column, *, epoch: int, max_epochs: int = 8) -> Array:
        """For each login or re-up the `Reason` why it is refused, or a null."""
        return self._inner.check(messages, binds, json.dumps({"epoch": epoch, "max_epochs": max_epochs}))


class Gateway(_Keeper):
    """Admits each ticket once, and remembers that in the database `state`. Its epoch must follow the server's.

    `create` makes that database, the first time. Otherwise it must exist: a new one would admit live tickets again.
    """

    _inner: _native.PassGateway

    def __init__(
        self, public_key: StrPath, state: StrPath, *, create: bool = False, epoch_seconds: int | None = None
    ) -> None:
        seconds = None if epoch_seconds is None else _in_range("epoch_seconds", epoch_seconds, 1, 32)
        self._inner = _native.PassGateway(public_key, state, create, seconds)

    def admit(self, tickets: Column, binds: Column) -> list[Admission]:
        """A binding is that of whatever presents the ticket, as the gateway itself has established it."""
        return [Admission(*row) for row in self._inner.admit(tickets, binds)]


class Client:
    """A subscriber, whose secrets and highest epoch are in the file `credential`.

    Given `public_key`, it makes that file, which must be new.
    """

    def __init__(self, credential: StrPath, *, public_key: StrPath | None = None) -> None:
        self._inner = _native.PassClient(credential, public_key)

    def registration(self, account: str) -> bytes:
        """The message for `Server.register`."""
        return self._inner.registration(account)

    def finish(self, reply: bytes) -> None:
        """Check the server's signature, and keep it."""
        self._inner.finish(reply)

    def login(self, epoch: int, bind: bytes, *, epochs: int = 1) -> bytes:
        """A message that is linked only to those that cover one of its epochs, since they show the same token.

        It refuses an `epoch` below one that it has been given before. `bind` names what will carry the access, such as
        a public key. It must be fresh, or it links the logins.
        """
        return self._inner.prove(False, _epoch(epoch), _in_range("epochs", epochs, 1, 8), bind)

    def reup(self, epoch: int, bind: bytes, *, epochs: int = 2) -> bytes:
        """A cheaper message, which extends the seat of `epoch` and is linked to it. `epochs` counts that one too."""
        return self._inner.prove(True, _epoch(epoch), _in_range("epochs", epochs, 2, 8), bind)


def record(
    out: StrPath,
    public_key: StrPath,
    batches: Iterable[tuple[int, Column, Column, Column]],
    *,
    max_epochs: int = 8,
    resumed: bool = False,
) -> None:
    """Write what a server accepted as a record for `proofmill.verify`: a new folder, archive or table.

    A batch is the server's epoch, and then senders, messages and bindings in the order of arrival, without the rows
    that were refused or `repeated`. A sender is any name by which a report should point at a row. `resumed` says that
    the server had admitted someone before the first batch.
    """
    recorder = _native.PassRecorder(out, public_key, _in_range("max_epochs", max_epochs, 1, 8), resumed)
    try:
        for epoch, senders, messages, binds in batches:
            recorder.add(_epoch(epoch), senders, messages, binds)
        recorder.close(True)
    finally:
        recorder.close(False)


@dataclass(frozen=True)
class Samples:
    messages: Array
    binds: Array
    faulty: list[int]
    """The rows that were forged."""


def sample_logins(
    folder: StrPath,
    count: int,
    *,
    epoch: int = 0,
    faults: int = 0,
    forge: Literal["proof", "signature", "point"] = "proof",
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
) -> Samples:
    """Logins of as many credentials, for a load test.

    The secret key is used in variable time, so the service's name must start with `test` or `bench`.
    """
    samples = json.dumps({"count": count, "epoch": epoch, "faults": faults, "forge": forge})
    return Samples(*_native.anonpass_samples(folder, samples, jobs.machine(backend, threads, devices)))
