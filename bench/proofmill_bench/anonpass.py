"""Anon-Pass logins in batches, beside one at a time with blst."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import proofmill
from proofmill import anonpass
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

LOGINS = 16_384
# A call with no more rows than this checks each alone.
FEW = 8
ALONE = 25 * FEW
# The searches for bad rows, and the server, get no more.
BATCH = 4096
FORGERIES = ("proof", "signature", "point")


def _measure(what: str, options: dict[str, Any], count: int, work: Callable[[], bool]) -> Row:
    wall, cpu = time.perf_counter(), time.process_time()
    right = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    on = "Ray" if "ray" in options else "GPU" if options["backend"] == "cuda" else "CPU"
    yardstick = on == "CPU" and pow_seconds(calls=4)
    return {
        "what": what,
        "on": on,
        "logins": count,
        "per_second": count / wall,
        "cpu_us_each": 1e6 * cpu / count if on != "Ray" else None,
        "pows_each": cpu / count / yardstick if yardstick else None,
        "right": right,
    }


def _names(verifier: anonpass.Verifier, samples: anonpass.Samples) -> bool:
    reasons = verifier.check(samples.messages, samples.binds, epoch=0).to_list()
    if not samples.faulty:
        return reasons == [None] * len(samples.messages)
    return [row for row, reason in enumerate(reasons) if reason] == samples.faulty


def _rows(folder: Path, setup: Setup) -> Iterator[Row]:
    service, record, count = folder / "service", folder / "record", setup.size(LOGINS)
    key = anonpass.create(service, "bench")

    def sample(count: int, **faults: Any) -> anonpass.Samples:
        return anonpass.sample_logins(service, count, **faults, **setup.best)

    many, some = sample(count), sample(batch := min(count, BATCH))
    messages, binds = some.messages.to_list()[:ALONE], some.binds.to_list()[:ALONE]
    verifier = anonpass.Verifier(key, backend="cpu", threads=1)

    def one_at_a_time() -> bool:
        calls = (verifier.check(messages[at:][:FEW], binds[at:][:FEW], epoch=0) for at in range(0, len(messages), FEW))
        return not any(reason for reasons in calls for reason in reasons.to_list())

    yield _measure("one at a time with blst, one thread", setup.cpu, len(messages), one_at_a_time)
    for options in [setup.cpu] + [setup.best] * setup.has_gpu:
        verifier = anonpass.Verifier(key, **options)
        _names(verifier, many if options["backend"] == "cuda" else some)
        yield _measure("proofs", options, count, partial(_names, verifier, many))
        yield _measure("proofs", options, batch, partial(_names, verifier, some))
        for forge in FORGERIES:
            forged = sample(batch, faults=-(-batch // 100), forge=forge)
            yield _measure(f"proofs, 1% with a bad {forge}", options, batch, partial(_names, verifier, forged))

    with anonpass.Server(service, **setup.best) as server:
        lone = sample(1)
        yield _measure(
            "a lone login, to its ticket", setup.cpu, 1, lambda: all(server.login(lone.messages, lone.binds))
        )
        login = partial(server.login, some.messages, some.binds)
        yield _measure("proofs, tokens and tickets", setup.best, batch, lambda: not any(login().reasons.to_list()))

    proofmill.generate("anonpass", record, count=count, **setup.best)
    for options in [setup.best] + [setup.best | {"ray": setup.ray}] * bool(setup.ray):
        verify = partial(proofmill.verify, record, **options)
        yield _measure("a record, from disk", options, count, lambda: bool(verify()))  # noqa: B023


def run(setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
        rows = list(_rows(Path(folder), setup))
    for row in rows:
        yield row | {"times_blst": rows[0]["cpu_us_each"] / row["cpu_us_each"] if row["on"] == "CPU" else None}
