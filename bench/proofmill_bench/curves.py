"""Sums and decoding on the curves, through the Python API, beside the peers' own libraries."""

import json
import operator
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from proofmill import Array, Group
from proofmill_bench.choices import Row, Setup

SIZES = {
    "bls12-381-g1": [1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20],
    "ed25519": [1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20],
    "ristretto255": [1 << 16],
    "p256": [1 << 16],
    "p384": [1 << 16],
}
GPU_SIZES = {"bls12-381-g1": [1 << 22, 1 << 24]}
# Larger columns repeat their rows, which keeps the check of the sum quick.
DISTINCT_ROWS = 1 << 20
# The size at which all operations are timed, and not only the sum.
ROW_BY_ROW = 1 << 16
SECONDS, MOST_RUNS = 1.0, 100

_T = TypeVar("_T")


def _best(work: Callable[[], _T]) -> tuple[_T, float]:
    """The result and the best time of as many runs as take a second, which is how the peers are timed."""
    times: list[float] = []
    while sum(times) < SECONDS and len(times) < MOST_RUNS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


class Sample:
    """Points whose logarithms are known, and scalars, both as wide as the order."""

    def __init__(self, group: Group, rows: int) -> None:
        self._group, rng = group, random.Random(rows)
        self.logs, self.scalars = ([rng.randrange(group.order) for _ in range(rows)] for _ in range(2))
        self._points = b"".join(group.fixed_power(self.column(self.logs, rows)).to_list())

    def column(self, numbers: Sequence[int], rows: int) -> Array:
        width = self._group.scalar_bytes
        return _repeated(b"".join(number.to_bytes(width, "big") for number in numbers[:rows]), width, rows)

    def points(self, rows: int) -> Array:
        return _repeated(self._points, self._group.element_bytes, rows)

    def powers(self, logs: Sequence[int]) -> list[bytes]:
        return self._group.fixed_power(self.column([log % self._group.order for log in logs], len(logs))).to_list()

    def sum(self, scalars: Sequence[int], rows: int) -> bytes:
        return self.powers([sum(map(operator.mul, self.logs[:rows], scalars)) * max(1, rows // len(self.logs))])[0]


def _repeated(data: bytes, width: int, rows: int) -> Array:
    return Array.from_bytes(data[: width * rows] * max(1, width * rows // len(data)), width)


def _operations(group: Group, sample: Sample, rows: int, all_of_them: bool) -> Iterator[tuple[str, float, bool]]:
    points, scalars = sample.points(rows), sample.column(sample.scalars, rows)
    validated = group.validate(points)
    found, seconds = _best(partial(validated.multi_power, scalars))
    yield "multi-power", seconds, found == sample.sum(sample.scalars, rows)
    if not all_of_them:
        return
    equal = [sample.scalars[0]] * rows
    found, seconds = _best(partial(validated.multi_power, sample.column(equal, rows)))
    yield "multi-power, equal scalars", seconds, found == sample.sum(equal, rows)
    members, seconds = _best(partial(group.contains, points))
    yield "decode", seconds, all(members.to_list())
    powers, seconds = _best(partial(validated.power, scalars))
    yield "power", seconds, powers.to_list() == sample.powers([*map(operator.mul, sample.logs[:rows], sample.scalars)])
    powers, seconds = _best(partial(group.fixed_power, sample.column(sample.logs, rows)))
    yield "fixed-base power", seconds, powers.to_list() == points.to_list()


def _peer(setup: Setup, curve: str, operation: str, rows: int, on_gpu: bool) -> tuple[str, float] | None:
    def ask(program: str, *arguments: object) -> Any:
        if setup.peers is None or not (setup.peers / program).exists():
            return None
        done = subprocess.run([setup.peers / program, *map(str, arguments)], stdout=subprocess.PIPE, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else None

    if not on_gpu and operation in ("multi-power", "decode"):
        answer = ask("proofmill-peers", curve, operation, rows, setup.cores)
        return answer and (answer["library"], answer["seconds"])
    if on_gpu and (curve, operation, rows.bit_count()) == ("bls12-381-g1", "multi-power", 1) and rows >= 1 << 10:
        answer = ask("sppark-peer", rows.bit_length() - 1)
        return answer and (answer["peer"], answer["sums"][0]["seconds"])
    return None


def run(setup: Setup) -> Iterator[Row]:
    for curve, usual in SIZES.items():
        sizes = [setup.count] if setup.count else usual
        cpu = Group(curve, **setup.cpu)
        sample = Sample(cpu, setup.count or min(sizes[-1], DISTINCT_ROWS))
        plan = [(cpu, sizes)]
        if setup.has_gpu:
            plan.append((Group(curve, **setup.best), sizes + ([] if setup.count else GPU_SIZES.get(curve, []))))
        for group, rows in ((group, rows) for group, sizes in plan for rows in sizes):
            for operation, seconds, right in _operations(group, sample, rows, rows in (setup.count, ROW_BY_ROW)):
                peer = _peer(setup, curve, operation, rows, on_gpu=group is not cpu)
                yield {
                    "curve": curve,
                    "operation": operation,
                    "device": group.device,
                    "rows": rows,
                    "us_each": 1e6 * seconds / rows,
                    "peer": peer and peer[0],
                    "peer_us_each": peer and 1e6 * peer[1] / rows,
                    "times_the_peer": peer and peer[1] / seconds,
                    "right": right,
                }
