"""Verdict's verifiable DC-nets: anonymous posts to a group, in which whoever jams is named.

Every message is `bytes`, signed by its sender, and carrying them is the caller's business. `docs/verdict.md` has the
order of the steps and the formats, and `proofmill.verify` audits a record of them.
"""

import builtins
import functools
import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from math import inf
from typing import Any, Literal, NamedTuple, Self

from proofmill import _native, jobs
from proofmill.errors import ProofmillError, UsageError
from proofmill.jobs import Backend, StrPath

__all__ = [
    "Client",
    "Construction",
    "Fault",
    "Host",
    "Misbehaviour",
    "Outcome",
    "Policy",
    "Record",
    "Reply",
    "Roster",
    "Round",
    "Ruling",
    "Server",
    "Setup",
    "load",
    "record",
]

Construction = Literal["hashing", "elgamal", "pairing"]
Messages = Iterable[bytes]


class Fault(NamedTuple):
    party: str
    """Such as `client-3` or `server-0`."""
    reason: str


class Misbehaviour(ProofmillError):
    """A step was not taken, because of the messages of the parties in `faults`."""

    def __init__(self, faults: Iterable[tuple[str, str]]) -> None:
        self.faults = [Fault(*fault) for fault in faults]
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "; ".join(f"{party}: {reason}" for party, reason in self.faults[:10])


class Ruling(NamedTuple):
    """What became of a submission. It is true if that was accepted."""

    client: int | None
    """Who the submission says that it is from. Only a false proof or a second submission is evidence against them."""
    reason: str | None

    def __bool__(self) -> bool:
        return self.reason is None


class Reply(NamedTuple):
    messages: list[bytes]
    named: list[Fault]


@dataclass(frozen=True)
class Policy:
    """What all members must have before they make their keys. Each `Policy()` is that of a new session."""

    construction: Construction = "hashing"
    group: str | None = None
    """p256 (the default), ristretto255 or rfc3526-2048; for the pairing construction, bls12-381-g1."""
    bytes: int = 140
    """The longest message."""
    minimum: int = 3
    """No server answers for fewer clients."""
    lazy: bool = False
    """Servers check the clients' proofs only after a spoilt round. The ElGamal construction refuses this."""
    hybrid: bool = False
    """XOR rounds are allowed."""
    nonce: builtins.bytes = field(default_factory=lambda: os.urandom(32))

    def to_dict(self) -> dict[str, Any]:
        group = self.group or ("bls12-381-g1" if self.construction == "pairing" else "p256")
        return {"version": 1} | asdict(self) | {"group": group, "nonce": self.nonce.hex()}

    @classmethod
    def from_dict(cls, policy: dict[str, Any]) -> Self:
        stated: dict[str, Any] = policy | {"nonce": builtins.bytes.fromhex(policy["nonce"])}
        if stated.pop("version") != 1:
            raise UsageError("this Proofmill reads policies of version 1")
        return cls(**stated)


@dataclass(frozen=True)
class Round:
    """Rounds count from 1. Where only the number matters, an `int` will do."""

    number: int
    xor: bool = False
    """An XOR round has no proofs, and needs a hybrid policy."""
    first: int = 0
    count: int = 0
    """The round has so many slots from the first on, or with 0 all the rest."""


def _round(round: Round | int) -> str:
    return json.dumps(asdict(round if isinstance(round, Round) else Round(round)))


@dataclass(frozen=True)
class Outcome:
    round: Round
    clients: list[int]
    """Those among whom the owners hide."""
    messages: dict[int, bytes]
    """By slot."""
    spoilt: list[int]
    """The slots that were disrupted, or that their owners filled with nonsense."""
    accusing: list[int]
    """The slots with an accusation about an XOR round."""


def _outcome(text: str, clients: list[int], posts: list[tuple[str, bytes | None]]) -> Outcome:
    round = Round(**json.loads(text))
    slots = list(enumerate(posts, round.first))
    messages = {slot: message for slot, (_, message) in slots if message is not None}
    spoilt, accusing = ([slot for slot, (kind, _) in slots if kind == wanted] for wanted in ("spoilt", "accusation"))
    return Outcome(round, clients, messages, spoilt, accusing)


class Host:
    """Threads and devices, on which any number of parties take turns. Only public work goes to a GPU, and shuffles."""

    def __init__(
        self, *, backend: Backend = "auto", threads: int | None = None, devices: Sequence[int] = (), exact: bool = False
    ) -> None:
        self._native = _native.VerdictHost(jobs.machine(backend, threads, devices, exact=exact))


@functools.cache
def _usual_host(process: int) -> Host:
    return Host()


def _host(host: Host | None) -> _native.VerdictHost:
    return (host or _usual_host(os.getpid()))._native


class Roster:
    """A session's members, by their `key`s in the order of their indices. Raises `Misbehaviour` for a bad key."""

    def __init__(self, policy: Policy, servers: Messages, clients: Messages, *, host: Host | None = None) -> None:
        self.policy, self.servers, self.clients = policy, tuple(servers), tuple(clients)
        self._host = _host(host)
        self._native = self._host.roster(json.dumps(self.to_dict()))

    def to_dict(self) -> dict[str, Any]:
        servers, clients = ([key.hex() for key in keys] for keys in (self.servers, self.clients))
        return {"policy": self.policy.to_dict(), "servers": servers, "clients": clients}

    @classmethod
    def from_dict(cls, roster: dict[str, Any], *, host: Host | None = None) -> Self:
        servers, clients = (map(bytes.fromhex, roster[role]) for role in ("servers", "clients"))
        return cls(Policy.from_dict(roster["policy"]), servers, clients, host=host)


class Setup:
    """The slots of a session, from its enrolments, shuffles and openings. It holds no secret.

    Raises `Misbehaviour` if a message is false, or if a complaint or a disclosure among them shows someone at fault.
    """

    def __init__(self, roster: Roster, messages: Messages) -> None:
        self.roster, self._host = roster, roster._host
        self._native = self._host.setup(roster._native, list(messages))
        self.slots, self.clients, self.digest = self._native.facts()

    def verify(self, submissions: Messages) -> list[Ruling]:
        """Client Verify, with the signatures."""
        return list(map(Ruling._make, self._host.verify(self._native, list(submissions))))

    def reveal(self, submissions: Messages, proposals_and_answers: Messages) -> Outcome:
        """Server Verify and Reveal."""
        return _outcome(*self._host.reveal(self._native, list(submissions), list(proposals_and_answers)))

    def read(self, outcomes: Messages) -> Outcome:
        """A client's check: the round's posts, if every server has signed the same."""
        return _outcome(*self._host.read(self._native, list(outcomes)))


class _Party:
    _native: Any

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Lets go of the state's file."""
        del self._native


class Client(_Party):
    """`state` is a private file with the key and what it has said, which is made if there is none. After a restart,
    call `start` again. Without a file, the key ends with this object.
    """

    _native: _native.VerdictClient

    def __init__(self, policy: Policy, index: int, *, state: StrPath | None = None, host: Host | None = None) -> None:
        self._native = _native.VerdictClient(_host(host), state, json.dumps(policy.to_dict()), index)
        self.key: bytes = self._native.key()

    def enrol(self, roster: Roster) -> bytes:
        return self._native.enrol(roster._native)

    def disclose(self, roster: Roster, server: int) -> bytes:
        """Publish the secret shared with a server that disputes the enrolment. This client then needs a new session."""
        return self._native.disclose(roster._native, server)

    def start(self, setup: Setup) -> int:
        """Returns this client's slot, which it must tell no one."""
        self._slot = self._native.start(setup._native)
        return self._slot

    def submit(self, round: Round | int, message: bytes | None = None) -> bytes:
        """Owner Create in its own slot if there is a message, and Cover Create in all others. Once for each round.

        If the round lacks its slot, this warns and gives covers: a client that stayed away would show that.
        """
        submission = self._native.submit(_round(round), message)
        if (
            message is not None
            and isinstance(round, Round)
            and not 0 <= self._slot - round.first < (round.count or inf)
        ):
            warnings.warn("the round does not have this client's slot, so the message was not sent", stacklevel=2)
        return submission

    def jam(self, round: Round | int) -> bytes:
        """For a drill: a signed submission that spoils every slot, for which this client will be named."""
        return self._native.jam(_round(round))

    def accuse(self, round: Round | int, outcomes: Messages) -> bytes:
        """Every client's submission to the verifiable round after a spoilt XOR round, whose `outcomes` these are."""
        return self._native.accuse(_round(round), list(outcomes))

    def rebut(self, messages: Messages) -> list[bytes]:
        """From an XOR round's outcomes and traces, a disclosure for each server that frames this client."""
        return self._native.rebut(list(messages))


class Server(_Party):
    """`state` is as a client's, and also keeps the roster, the set-up and the accepted submissions.

    A step that is repeated gives its first result again, and one that would contradict that is refused.
    """

    _native: _native.VerdictServer

    def __init__(self, policy: Policy, index: int, *, state: StrPath | None = None, host: Host | None = None) -> None:
        self._native = _native.VerdictServer(_host(host), state)
        self.key: bytes = self._native.key(json.dumps(policy.to_dict()), index)

    def _step(self, name: str, messages: Messages) -> Reply:
        said, named = self._native.step(name, list(messages))
        return Reply(said, list(map(Fault._make, named)))

    def join(self, roster: Roster) -> None:
        self._native.join(json.dumps(roster.to_dict()))

    def complain(self, enrolments: Messages) -> Reply:
        """A complaint, which anyone can check, about each client whose commitment for this server is false."""
        return self._step("complain", enrolments)

    def shuffle(self, messages: Messages) -> bytes:
        """From the enrolments, and the shuffles of the servers before this one."""
        return self._step("shuffle", messages).messages[0]

    def open_slots(self, messages: Messages) -> bytes:
        """From the enrolments and all shuffles."""
        return self._step("open-slots", messages).messages[0]

    def start(self, messages: Messages) -> None:
        """From the enrolments, the shuffles and the openings."""
        self._step("start", messages)

    def accept(self, submissions: Messages) -> list[Ruling]:
        """Client Verify, for submissions to the next eight rounds. The good ones are kept."""
        return list(map(Ruling._make, self._native.accept(list(submissions))))

    def close(self, round: Round | int, *, exclude: Iterable[int] = ()) -> bytes:
        """Its proposal of the round's clients. The round, and all before it, take no more submissions."""
        return self._native.close(_round(round), list(exclude))

    def pledge(self, proposals: Messages) -> bytes:
        """In an XOR round, a hash of its answer, so that no server chooses its own after seeing the others."""
        return self._step("pledge", proposals).messages[0]

    def answer(self, messages: Messages) -> bytes:
        """Server Create, for the clients that are in every server's proposal. An XOR round needs all pledges too."""
        return self._step("answer", messages).messages[0]

    def sign(self, answers: Messages) -> Reply:
        """Server Verify and Reveal. Gives its outcome, and if it is lazy names those who jammed."""
        return self._step("sign", answers)

    def trace(self, outcomes: Messages) -> list[bytes]:
        """A trace for each accusation in a verifiable round."""
        return self._step("trace", outcomes).messages

    def judge(self, messages: Messages) -> list[Fault]:
        """The disruptors of an XOR round, from its answers, all servers' traces, and the clients' rebuttals."""
        return self._step("judge", messages).named


class Record(NamedTuple):
    roster: Roster
    setup: list[bytes]
    submissions: list[bytes]
    others: list[bytes]


def record(out: StrPath, roster: Roster, messages: Messages) -> None:
    """Write a session's messages, in the order in which they were sent, as a new folder, archive or table."""
    _native.verdict_record(out, json.dumps(roster.to_dict()), list(messages))


def load(path: StrPath, *, host: Host | None = None) -> Record:
    """A record's messages, in memory. Only the roster is checked."""
    roster, (setup, submissions, others) = _native.verdict_load(path)
    return Record(Roster.from_dict(json.loads(roster), host=host), setup, submissions, others)
