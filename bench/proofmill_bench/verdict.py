"""Verdict: a round with one slot in each construction, and a full round, in which every client has a slot."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import proofmill
from proofmill import verdict
from proofmill_bench import records
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, repeat, scratch

CLIENTS = 1000
# The pairing construction's proofs take a hundred times as long to make.
PAIRING_CLIENTS = 64
# The clients and the slots of a full round, without a GPU.
SIDE = 200
ALONE = 50


def _names(rulings: Sequence[verdict.Ruling], count: int, jammers: Sequence[str] = ()) -> bool:
    return len(rulings) == count and [f"client-{ruling.client}" for ruling in rulings if ruling.reason] == [*jammers]


def _proofs(
    way: Way,
    record: Path,
    what: str,
    shape: str,
    rows: slice,
    *,
    slots: int = 1,
    jammers: Sequence[str] = (),
    exact: bool = False,
) -> Row:
    loaded = verdict.load(record, host=verdict.Host(exact=exact, **way.options))
    submissions = loaded.submissions[rows]

    def trial() -> Iterator[Lap]:
        # A session keeps a round's generators, and deriving them is to count.
        session = verdict.Setup(loaded.roster, loaded.setup)
        with Lap(what, shape, slots * len(submissions), "proof") as lap:
            rulings = session.verify(submissions)
        lap.right = _names(rulings, len(submissions), jammers)
        yield lap

    return repeat(way, trial)[0]


def _storing(
    state: Path, policy: verdict.Policy, host: verdict.Host, earlier: bytes, rows: Sequence[bytes]
) -> Iterator[Lap]:
    with scratch() as folder, verdict.Server(policy, 0, state=shutil.copy(state, folder), host=host) as server:
        # A server checks its saved set-up again when the first submission comes.
        server.accept([earlier])
        with Lap("one slot", "hashing, on a server that stores them", len(rows), "proof") as lap:
            rulings = server.accept(rows)
        lap.right = _names(rulings, len(rows))
        yield lap


def _one_slot(construction: str, counts: Sequence[int], setup: Setup) -> Iterator[Row]:
    """A client's work does not depend on the number of servers, so there is one. Only the first round has jammers."""
    for count in counts:
        with scratch() as folder:
            record, state = folder / "record", folder / "state"
            shape: dict[str, Any] = {"construction": construction, "servers": 1, "rounds": 2, "state": str(state)}
            jammers = proofmill.generate("verdict", record, count=count, faults=count // 100, **shape | setup.maker)
            for way in setup.per_core_ways:
                proofs = partial(_proofs, way, record, "one slot")
                yield proofs(construction, slice(count, None))
                if construction != "hashing":
                    continue
                if jammers:
                    yield proofs("hashing, 1% jamming", slice(count), jammers=jammers)
                loaded = verdict.load(record, host=(host := verdict.Host(**way.options)))
                for rows in sorted({count, 1 if count == counts[0] else count}):
                    clean = loaded.submissions[count:][:rows]
                    earlier = loaded.submissions[0]
                    yield from repeat(way, partial(_storing, state, loaded.roster.policy, host, earlier, clean))
                if count == counts[-1]:
                    yield proofs("hashing, each equation alone", slice(count, count + ALONE), exact=True)


def _full_round(side: int, setup: Setup) -> Iterator[Row]:
    with scratch() as folder:
        proofmill.generate("verdict", record := folder / "record", count=side, slots=side, **setup.maker)
        for way in setup.ways:
            yield _proofs(way, record, "a full round", "the clients' proofs", slice(None), slots=side)
        for way in setup.job_ways:
            yield records.audit(way, record, "a full round", "its record, with 8 servers", side * side, "proof")


def run(setup: Setup) -> Iterator[Row]:
    """A count is the number of clients, and of slots in the full round: 1,000 give a million proofs."""
    counts = setup.sizes(CLIENTS, grows=False)
    yield from _one_slot("hashing", counts, setup)
    yield from _one_slot("elgamal", counts, setup)
    yield from _one_slot("pairing", sorted({min(count, PAIRING_CLIENTS) for count in counts}), setup)
    sides = setup.sizes(CLIENTS if setup.best.on_gpu else SIDE, grows=False)
    for side in sorted({min(side, CLIENTS) for side in sides}):
        yield from _full_round(side, setup)
