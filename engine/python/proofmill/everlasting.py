"""Locher and Haenni's elections with everlasting privacy: registering, preparing, casting and collecting.

Anyone tallies a board with `proofmill.verify`. `docs/everlasting.md` describes the protocol and the board.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Literal

from proofmill import _native, jobs
from proofmill.errors import UsageError
from proofmill.jobs import Backend, StrPath, Watcher

__all__ = ["Election", "Level", "Rule", "collect", "make_key", "prepare", "register"]

Level = Literal["everlasting-3072", "everlasting-1024"]
Rule = Literal["first", "last", "none"]

_ONE_THREAD = jobs.machine("cpu", 1)


def register(out: StrPath, *, group: Level = "everlasting-3072", elections: int = 1) -> bytes:
    """Write a voter's new private credential, which serves so many elections. Returns the public one, for the roll."""
    return _native.everlasting_secret(out, json.dumps(group), min(max(elections, 0), 1 << 16), _ONE_THREAD)


def make_key(out: StrPath, *, group: Level = "everlasting-3072") -> bytes:
    """Write a new private key, to be published at the close. Returns the public one, for `prepare`."""
    return _native.everlasting_secret(out, json.dumps(group), None, _ONE_THREAD)


def prepare(
    out: StrPath,
    roll: Iterable[bytes],
    *,
    election: str,
    options: Sequence[str],
    group: Level = "everlasting-3072",
    rule: Rule = "last",
    key: bytes | None = None,
    elections: int = 1,
    index: int | None = None,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    progress: Watcher | None = None,
) -> str:
    """Write a board with no ballots yet, and return the election's hash.

    `out` ends in `.arrow` or `.parquet`, or is a new folder or archive. `election` names it, and must never be used
    again. `rule` says which of a voter's ballots counts if there are several. With a public `key`, votes are encrypted.
    If the credentials serve several `elections`, `index` says which this is, from 1; each is for one election only.
    """
    entries = list(roll)
    if odd := [number for number, entry in enumerate(entries) if len(entry) != len(entries[0])]:
        raise UsageError(f"entry {odd[0]} of the roll is not as long as entry 0")
    if index is None and elections != 1:
        raise UsageError("credentials for several elections need the index of this one")
    if isinstance(options, str):
        raise UsageError("the options are a list of names")
    manifest = {
        "version": 1,
        "group": group,
        "election": election,
        "options": list(options),
        "rule": rule,
        "roll": len(entries),
        "elections": elections,
        "index": 1 if index is None else index,
        "key": None if key is None else key.hex(),
    }
    machine = jobs.machine(backend, threads, devices)
    return _native.everlasting_prepare(out, json.dumps(manifest), b"".join(entries), machine, jobs.decoding(progress))


class Election:
    """A published election, in which ballots can be cast.

    Before casting, verify the board, and compare `hash` with the published one: a ballot hides its voter only among
    the roots of the polynomial that it was made for.
    """

    def __init__(self, board: StrPath, *, threads: int | None = None) -> None:
        self._booth = _native.Booth(board, jobs.machine("cpu", threads))
        text, digest = self._booth.facts()
        manifest = json.loads(text)
        self.name: str = manifest["election"]
        self.options: tuple[str, ...] = tuple(manifest["options"])
        self.rule: Rule = manifest["rule"]
        self.voters: int = manifest["roll"]
        self.hash: str = digest.hex()

    def cast(self, credential: StrPath, vote: str) -> bytes:
        """A ballot for one of the `options`, to be sent over an anonymous channel. `credential` is the private file."""
        if vote not in self.options:
            raise UsageError(f"the vote must be one of the election's options: {', '.join(self.options)}")
        return self._booth.cast(credential, self.options.index(vote))


def collect(
    board: StrPath,
    out: StrPath,
    ballots: Iterable[bytes] = (),
    *,
    close: bool = False,
    key: StrPath | None = None,
    keep: bool = True,
    progress: Watcher | None = None,
) -> list[str]:
    """Write a new board: the old one, then the `ballots` in their order. Returns their names on it.

    Ballots are taken as they are, and judged by `proofmill.verify`. Only a board that is `close`d is tallied. `key` is
    the private key's file, which the closing then publishes. Without `keep`, the old board's ballots and closing are
    left out, which gives what a voter needs.
    """
    collector = _native.Collector(board, out, keep, jobs.decoding(progress))
    try:
        names = [collector.add(ballot) for ballot in ballots]
        collector.finish(close, key)
    finally:
        collector.discard()
    return names
