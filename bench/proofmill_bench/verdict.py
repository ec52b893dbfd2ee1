"""Verdict: a round with one slot in each construction, and a full round, in which every client has a slot."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import proofmill
from proofmill import verdict
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

CLIENTS = 1000
# The pairing construction's proofs take a hundred times as long to make.
PAIRING_CLIENTS = 64
# The clients and the slots of a full round, without a GPU.
SIDE = 200
# The first has the jammers, and warms the kernels. The best of the others counts.
ROUNDS = 5
ALONE = 50


def _measure(what: str, options: dict[str, Any], proofs: int, *tries: Callable[[], bool]) -> Row:
    def timed(work: Callable[[], bool]) -> tuple[float, float, bool]:
        wall, cpu = time.perf_counter(), time.process_time()
        right = work()
        return time.perf_counter() - wall, time.process_time() - cpu, right

    walls, cpus, rights = zip(*map(timed, tries), strict=True)
    on = "Ray" if "ray" in options else "GPU" if options["backend"] == "cuda" else "CPU"
    yardstick = on == "CPU" and pow_seconds()
    return {
        "what": what,
        "on": on,
        "proofs": proofs,
        "seconds": min(walls),
        "cpu_us_each": 1e6 * min(cpus) / proofs if on != "Ray" else None,
        "pows_each": min(cpus) / proofs / yardstick if yardstick else None,
        "right": all(rights),
    }


def _load(record: Path, options: dict[str, Any]) -> tuple[verdict.Setup, verdict.Record]:
    loaded = verdict.load(record, host=verdict.Host(**options))
    return verdict.Setup(loaded.roster, loaded.setup), loaded


def _names(judge: Callable[[Sequence[bytes]], list[verdict.Ruling]], rows: Sequence[bytes], *jammers: str) -> bool:
    return tuple(f"client-{ruling.client}" for ruling in judge(rows) if ruling.reason) == jammers


def _one_slot(construction: str, count: int, folder: Path, setup: Setup) -> Iterator[Row]:
    """A client's work does not depend on the number of servers, so there is one."""
    record, state, total = (
        folder / construction,
        folder / f"{construction}.state",
        2 if construction == "pairing" else ROUNDS,
    )
    shape: dict[str, Any] = {"construction": construction, "servers": 1, "rounds": total, "state": str(state)}
    jammers = proofmill.generate("verdict", record, count=count, faults=count // 100, **shape | setup.cpu)
    one: dict[str, Any] = setup.cpu | {"threads": 1}
    session, loaded = _load(record, one)
    jammed, *rounds = (loaded.submissions[start : start + count] for start in range(0, total * count, count))
    yield _measure(construction, one, count, *(partial(_names, session.verify, rows) for rows in rounds))
    if construction != "hashing":
        return
    yield _measure("the same, 1% jamming", one, count, partial(_names, session.verify, jammed, *jammers))
    exact, some = _load(record, one | {"exact": True})[0], rounds[0][:ALONE]
    yield _measure("the same, each equation alone", one, len(some), *[partial(_names, exact.verify, some)] * 2)
    with verdict.Server(loaded.roster.policy, 0, state=state, host=verdict.Host(**one)) as server:
        yield _measure("a server, with storing", one, count, *(partial(_names, server.accept, rows) for rows in rounds))
        yield _measure("a lone submission", one, 1, *(partial(_names, server.accept, rows[:1]) for rows in rounds))


def _full_round(side: int, folder: Path, setup: Setup) -> Iterator[Row]:
    record, proofs = folder / "full", side * side
    make = partial(proofmill.generate, "verdict", record, count=side, slots=side, **setup.cpu)
    yield _measure("a full round: generating", setup.cpu, proofs, lambda: not make())
    for options in [setup.cpu] + [setup.best] * setup.has_gpu:
        session, loaded = _load(record, options)
        tries = [partial(_names, session.verify, loaded.submissions)] * (3 if options["backend"] == "cuda" else 1)
        yield _measure("a full round: the clients' proofs", options, proofs, *tries)
        del session, loaded, tries
    for options in [setup.best] + [setup.best | {"ray": setup.ray}] * bool(setup.ray):
        audit = partial(proofmill.verify, record, **options)
        yield _measure("its record, with set-up and servers", options, proofs, lambda: bool(audit()))  # noqa: B023


def run(setup: Setup) -> Iterator[Row]:
    """`count` is the number of clients, and of slots in the full round: 1,000 give a million proofs."""
    with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as name:
        folder, count = Path(name), setup.count or CLIENTS
        yield from _one_slot("hashing", count, folder, setup)
        yield from _one_slot("elgamal", count, folder, setup)
        yield from _one_slot("pairing", min(count, PAIRING_CLIENTS), folder, setup)
        yield from _full_round(min(setup.count or (CLIENTS if setup.has_gpu else SIDE), CLIENTS), folder, setup)
