"""Which shard goes to which worker, and what happens when a worker is lost.

Workers are given a shard whenever they have room, so faster ones take more. A shard whose worker dies is a suspect: it
is sent again, alone, so that a death can be laid to it and not to the shards beside it. The queue counts only a shard's
first reply, so sending one twice is always safe.
"""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError

from proofmill import ProofmillError, _native
from proofmill_cluster.connection import cause
from proofmill_cluster.seats import Seat, seats_of
from proofmill_cluster.switches import require_privacy

# A shard is given up when so many workers have died with it alone.
MOST_DEATHS = 3
MOST_FAILED_STARTS = 3
# What the shards in flight hold in memory: their descriptors, or their content.
BYTES_IN_FLIGHT = 1 << 30
SURVEY_SECONDS = 1.0
# How long the job waits with no worker, for a node that is starting or busy.
VACANCY_SECONDS = 60.0
# An idle worker gets a copy of a shard that has been out for this long, and four times the longest so far.
OVERDUE_SECONDS = 30.0
# A worker counts as dead when it has had a shard for this long, and twenty times the longest. Each death doubles it.
HUNG_SECONDS = 600.0
TAKE_SECONDS = 0.002
WAIT_SECONDS = 0.02


@dataclass(eq=False)
class Shard:
    parcel: _native.Parcel
    sent: float = 0.0
    bytes: int = 0
    """Its content that is in memory on this machine."""
    lost_on: set[str] = field(default_factory=set)
    """The nodes whose workers died with it."""
    deaths: int = 0
    """The workers that died with it alone."""


@dataclass(frozen=True)
class Call:
    seat: Seat
    shard: Shard | None
    """None for the actor's start."""
    alone: bool = False
    made: float = field(default_factory=time.monotonic)


class Scheduler:
    def __init__(self, backend: str, threads: int | None, key: bytes | None) -> None:
        """A job with secrets has a `key`, under which all that Ray stores of it is encrypted."""
        self._backend, self._threads, self._key = backend, threads, key
        self._seats: dict[str, list[Seat]] = {}
        self._calls: dict[Any, Call] = {}
        self._shards: dict[int, Shard] = {}
        """Taken from the queue, and neither finished nor given up."""
        self._waiting: deque[Shard] = deque()
        self._task: tuple[int, Any] = (0, None)
        self._longest = 0.0
        self._surveyed = float("-inf")
        self._staffed = time.monotonic()

    def warnings(self) -> list[str]:
        return sorted({f"Node {seat.node} was not used: {seat.refusal}." for seat in self._all() if seat.refusal})

    def step(self, queue: _native.Queue) -> None:
        """Hands out what can be handed out, and takes in a reply if one comes soon."""
        if time.monotonic() - self._surveyed > SURVEY_SECONDS:
            self._end_hung(queue)
            self._survey()
        self._resend()
        self._send_new(queue)
        if not self._calls:
            time.sleep(WAIT_SECONDS)
            return
        for future in ray.wait(list(self._calls), timeout=WAIT_SECONDS)[0]:
            self._receive(future, queue)

    def _all(self) -> list[Seat]:
        return [seat for seats in self._seats.values() for seat in seats]

    def _survey(self) -> None:
        """Follows the nodes that join and leave, and fills the empty seats."""
        now = self._surveyed = time.monotonic()
        alive = {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
        for node_id in alive.keys() - self._seats.keys():
            if self._key:
                require_privacy(alive[node_id]["NodeManagerAddress"])
            self._seats[node_id] = seats_of(alive[node_id], self._backend, self._threads)
        seats = [seat for seat in self._all() if seat.node_id in alive]
        for seat in seats:
            if seat.actor is None and seat.refusal is None:
                self._calls[seat.open(self._backend, self._key)] = Call(seat, None)
        if any(seat.room for seat in seats):
            self._staffed = now
        elif seats and all(seat.refusal for seat in seats):
            raise ProofmillError(f"no node of the cluster can do this job. {' '.join(self.warnings())}")
        elif now - self._staffed > VACANCY_SECONDS:
            wanted = "a GPU" if self._backend == "cuda" else "all its CPUs (or as many as --threads)"
            raise ProofmillError(f"no node of the cluster has had {wanted} free for {VACANCY_SECONDS:.0f} s")
        self._copy_overdue(now)

    def _end_hung(self, queue: _native.Queue) -> None:
        now, patience = time.monotonic(), max(HUNG_SECONDS, 20 * self._longest)
        calls = self._calls.values()
        for seat in {call.seat for call in calls if call.shard and now - call.made > patience * 2**call.shard.deaths}:
            self._lose(seat, "it does not answer", queue)

    def _free(self) -> list[Seat]:
        """The seats with room, the emptiest first. One that runs a suspect has none."""
        reserved = {call.seat for call in self._calls.values() if call.alone} if self._suspects() else set()
        free = (seat for seat in self._all() if len(seat.shards) < seat.room and seat not in reserved)
        return sorted(free, key=lambda seat: len(seat.shards) / seat.room)

    def _suspects(self) -> bool:
        return any(shard.lost_on for shard in self._shards.values())

    def _resend(self) -> None:
        while self._waiting:
            shard = self._waiting[0]
            seats = self._free()
            if shard.lost_on:
                # The fault may be the node's.
                elsewhere = any(seat.room and seat.node_id not in shard.lost_on for seat in self._all())
                seats = [
                    seat for seat in seats if not seat.shards and not (elsewhere and seat.node_id in shard.lost_on)
                ]
            if not seats:
                return
            self._send(self._waiting.popleft(), seats[0])

    def _send_new(self, queue: _native.Queue) -> None:
        # While a suspect waits, nothing new is sent, so that a seat empties for it.
        while not self._waiting and sum(shard.bytes for shard in self._shards.values()) < BYTES_IN_FLIGHT:
            if not (seats := self._free()) or (parcel := queue.take(TAKE_SECONDS)) is None:
                return
            self._shards[parcel.id] = Shard(parcel)
            self._send(self._shards[parcel.id], seats[0])

    def _copy_overdue(self, now: float) -> None:
        """A worker that hangs must not hold up the job."""
        overdue = (s for s in self._shards.values() if now - s.sent > max(OVERDUE_SECONDS, 4 * self._longest))
        idle = (seat for seat in self._free() if not seat.shards)
        for shard, seat in zip([shard for shard in overdue if shard not in self._waiting], idle, strict=False):
            self._send(shard, seat)

    def _send(self, shard: Shard, seat: Seat) -> None:
        parcel = shard.parcel
        if self._task[0] != parcel.stage:
            self._task = parcel.stage, ray.put(parcel.task())
        data = parcel.by_reference() if seat.sees_files else parcel.by_value()
        shard.sent, shard.bytes = time.monotonic(), len(data) + parcel.resident_bytes
        seat.shards.add(parcel.id)
        self._calls[seat.actor.run.remote(self._task[1], data)] = Call(seat, shard, alone=bool(shard.lost_on))

    def _receive(self, future: Any, queue: _native.Queue) -> None:
        seat, shard = self._calls[future].seat, self._calls[future].shard
        try:
            reply = ray.get(future)
        except RayError as error:
            self._lose(seat, cause(error), queue)
            return
        del self._calls[future]
        if shard is None:
            self._start(seat, reply)
            return
        seat.shards.discard(shard.parcel.id)
        if reply is None:
            seat.sees_files = False
            self._requeue(shard)
        elif self._shards.pop(shard.parcel.id, None):
            self._longest = max(self._longest, time.monotonic() - shard.sent)
            queue.finish(shard.parcel.id, seat.node, reply)
            self._waiting = deque(other for other in self._waiting if other is not shard)

    def _start(self, seat: Seat, slots_or_refusal: int | str) -> None:
        if isinstance(slots_or_refusal, str):
            seat.refusal = slots_or_refusal
            seat.close()
        else:
            # One more than it runs best, so that the next is there when one ends.
            seat.room, seat.failed_starts, self._staffed = slots_or_refusal + 1, 0, time.monotonic()

    def _lose(self, seat: Seat, why: str, queue: _native.Queue) -> None:
        """Ends a worker that failed in any way, and takes its shards back."""
        calls = [self._calls.pop(future) for future, call in list(self._calls.items()) if call.seat is seat]
        seat.close()
        self._surveyed = float("-inf")
        for call in calls:
            if (shard := call.shard) is None:
                seat.failed_starts += 1
                if seat.failed_starts == MOST_FAILED_STARTS:
                    seat.refusal = f"its worker does not start ({why})"
                continue
            shard.lost_on.add(seat.node_id)
            shard.deaths += call.alone
            if shard.deaths < MOST_DEATHS:
                self._requeue(shard)
            elif self._shards.pop(shard.parcel.id, None):
                queue.abandon(shard.parcel.id, f"{MOST_DEATHS} workers died or hung with it alone")

    def _requeue(self, shard: Shard) -> None:
        """Unless it is finished, or another copy is still out."""
        elsewhere = any(call.shard is shard for call in self._calls.values())
        if shard.parcel.id in self._shards and not elsewhere and shard not in self._waiting:
            self._waiting.append(shard)
