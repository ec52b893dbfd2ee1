"""Mix-nets. Each party calls one function on the cascade's folder, and needs no secret but its own key file.

`docs/mix.md` describes the kinds. `proofmill.verify` audits a cascade.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from proofmill import _native, jobs
from proofmill.errors import UsageError
from proofmill.jobs import Backend, StrPath, Watcher

__all__ = ["Dropped", "Kind", "Machine", "Outcome", "decrypt", "encrypt", "init", "keys", "step"]

Kind = Literal["reencryption", "universal", "decryption", "rsa", "hybrid"]


@dataclass(frozen=True)
class Machine:
    """Where a party computes. The fields are those of `proofmill.verify`."""

    backend: Backend = "auto"
    threads: int | None = None
    devices: Sequence[int] = ()
    ray: bool | str = False
    allow_weak_group: bool = False
    shard_bytes: int | None = None
    progress: Watcher | None = None


HERE = Machine()


@dataclass(frozen=True)
class Dropped:
    item: str
    reason: str


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    message_bytes: int
    identity: str | None
    """The digest of the set-up and all keys, once a command has needed them."""
    party: str | None
    """The party or sender that acted."""
    items: int
    """What was submitted, given out or read."""
    dropped_count: int
    dropped: list[Dropped]
    """The first 1,000 items that this step left out, or that any did if this was no step."""
    waiting_for: list[str]
    """The parties whose keys, or whose steps, are still to come."""
    messages: _native.Array | None
    """From `decrypt`, once all steps are taken, unless they went to a file."""
    warnings: list[str]
    backend: str


def _run(cascade: StrPath, action: dict[str, Any], machine: Machine, **terms: Any) -> Outcome:
    request = {"mix": {"cascade": jobs.path(cascade), "action": action, **terms}}
    more = {"allow_weak_group": machine.allow_weak_group, "shard_bytes": machine.shard_bytes}
    options = jobs.options(machine.backend, machine.threads, machine.devices, **more)
    fields = json.loads(jobs.run(request, options, machine.ray, machine.progress, secret=True))
    fields["dropped"] = [Dropped(*entry) for entry in fields["dropped"]]
    binary = fields.pop("binary")
    if fields["messages"] is not None:
        fields["messages"] = _native.message_column(json.dumps(fields["messages"]), binary)
    return Outcome(**fields)


def init(
    cascade: StrPath,
    kind: Kind = "reencryption",
    *,
    name: str = "",
    routers: int | None = None,
    receivers: int | None = None,
    group: str | tuple[int, int, int] | None = None,
    rsa_bits: int | None = None,
    width: int | None = None,
    message_bytes: int | None = None,
    binary: bool = False,
    minimum: int | None = None,
    machine: Machine = HERE,
) -> Outcome:
    """Start a cascade in a new folder. `group` is a name, or p, q and g for a safe prime p."""
    plan = {
        "kind": kind,
        "name": name,
        "routers": routers,
        "receivers": receivers,
        "group": None if group is None else jobs.group(group),
        "rsa_bits": rsa_bits,
        "width": width,
        "message_bytes": message_bytes,
        "binary": binary,
        "minimum": minimum,
    }
    return _run(cascade, {"init": plan}, machine)


def keys(
    cascade: StrPath, out: StrPath, *, router: int | None = None, receiver: int | None = None, machine: Machine = HERE
) -> Outcome:
    """Make one party's keys. The secret ones go to the new file `out`, and the public ones into the cascade."""
    if (router is None) == (receiver is None):
        raise UsageError("give the number of either a router or a receiver")
    party = {"role": "router", "number": router} if receiver is None else {"role": "receiver", "number": receiver}
    return _run(cascade, {"keys": {"party": party, "out": jobs.path(out)}}, machine)


def _messages(messages: Any, column: str | None) -> dict[str, Any]:
    if isinstance(messages, str | os.PathLike):
        return {"file": {"path": jobs.path(messages), "column": column}}
    if column is not None:
        messages = messages[column]
    if hasattr(messages, "__arrow_c_array__") or hasattr(messages, "__arrow_c_stream__"):
        return {"given": json.loads(_native.hex_messages(messages))}
    listed = list(messages)
    if not all(isinstance(message, str | bytes) for message in listed):
        raise UsageError("messages must be a file's path, an Arrow column, or strings or bytes")
    return {"given": [(message.encode() if isinstance(message, str) else message).hex() for message in listed]}


def encrypt(
    cascade: StrPath,
    messages: StrPath | Iterable[str | bytes] | object,
    *,
    column: str | None = None,
    sender: str | None = None,
    to: int | None = None,
    identity: str | None = None,
    machine: Machine = HERE,
) -> Outcome:
    """Submit messages: a file's path, an Arrow column, or strings or bytes. `column` picks one of a table.

    `sender` is a name, random if not given. `to` is the receiver, in a universal cascade. With `identity`, any other
    cascade is refused.
    """
    action = {"encrypt": {"messages": _messages(messages, column), "sender": sender, "to": to}}
    return _run(cascade, action, machine, identity=identity)


def step(
    cascade: StrPath,
    key: StrPath,
    *,
    identity: str | None = None,
    allow_omissions: bool = False,
    machine: Machine = HERE,
) -> Outcome:
    """Take the step of the router whose key this is, unless anything before it fails its checks.

    Submissions that are not in the batch stop it too, unless `allow_omissions`.
    """
    return _run(cascade, {"step": {"key": jobs.path(key)}}, machine, identity=identity, allow_omissions=allow_omissions)


def decrypt(
    cascade: StrPath,
    key: StrPath | None = None,
    *,
    out: StrPath | None = None,
    identity: str | None = None,
    allow_omissions: bool = False,
    machine: Machine = HERE,
) -> Outcome:
    """Check the cascade, use a receiver's `key` if one is needed, and give the messages or write them to `out`."""
    paths = {"key": key, "out": out}
    action = {name: None if path is None else jobs.path(path) for name, path in paths.items()}
    return _run(cascade, {"decrypt": action}, machine, identity=identity, allow_omissions=allow_omissions)
