"""Anon-Pass logins in batches, beside one at a time with blst."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from proofmill import Array, anonpass
from proofmill_bench import records
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, beside, measure, repeat, scratch

RECORD = records.RECORDS["anonpass"]
# A call with no more rows than this checks each alone.
FEW = 8
ALONE = 25 * FEW
# The searches for bad rows, and the server, get no more.
BATCH = 4096
FORGERIES = ("proof", "signature", "point")


def _one_at_a_time(key: Path, samples: anonpass.Samples, way: Way) -> Row:
    messages, binds = samples.messages.to_list(), samples.binds.to_list()
    verifier = anonpass.Verifier(key, **way.options)

    def work() -> list[Array]:
        return [verifier.check(messages[at:][:FEW], binds[at:][:FEW], epoch=0) for at in range(0, len(messages), FEW)]

    def check(calls: list[Array]) -> bool:
        return [reason for reasons in calls for reason in reasons.to_list()] == [None] * len(messages)

    return measure(way, "proofs, one at a time with blst", None, len(messages), "login", work, check)


def _proofs(key: Path, samples: anonpass.Samples, shape: str | None, way: Way) -> Row:
    def check(reasons: Array) -> bool:
        found = reasons.to_list()
        return len(found) == count and [row for row, reason in enumerate(found) if reason] == samples.faulty

    count, verifier = len(samples.messages), anonpass.Verifier(key, **way.options)
    work = partial(verifier.check, samples.messages, samples.binds, epoch=0)
    return measure(way, "proofs", shape, count, "login", work, check)


def _rows(folder: Path, setup: Setup) -> Iterator[Row]:
    def sample(count: int, **faults: Any) -> anonpass.Samples:
        return anonpass.sample_logins(folder / "service", count, **faults, **setup.maker)

    def logging_in(server: anonpass.Server, count: int) -> Iterator[Lap]:
        fresh = sample(count)
        with Lap("proofs, tokens and tickets", None, count, "login") as lap:
            answers = server.login(fresh.messages, fresh.binds)
        lap.right = answers.reasons.to_list() == [None] * count
        yield lap

    key, counts = anonpass.create(folder / "service", "bench"), setup.sizes(RECORD.count)
    batches = sorted({min(count, BATCH) for count in counts})
    yield _one_at_a_time(key, sample(min(counts[-1], ALONE)), Way("cpu", 1, runs=setup.runs))
    for samples, way in product(map(sample, sorted({*counts, *batches})), setup.ways):
        yield _proofs(key, samples, None, way)
    for forge, batch in product(FORGERIES, batches):
        forged = sample(batch, faults=-(-batch // 100), forge=forge)
        yield from (_proofs(key, forged, f"1% with a bad {forge}", way) for way in setup.ways)
    for way in setup.ways:
        with anonpass.Server(folder / "service", **way.options) as server:
            for count in sorted({1, *batches}):
                yield from repeat(way, partial(logging_in, server, count))
    yield from records.verify(RECORD, setup)


def run(setup: Setup) -> Iterator[Row]:
    with scratch() as folder:
        blst = None
        for row in _rows(folder, setup):
            blst = blst or row["cpu_seconds"] / row["size"]
            yield row if row["backend"] == "cuda" else beside(row, "blst", blst)
