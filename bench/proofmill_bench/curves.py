"""Sums and decoding on the curves, through the Python API, beside the peers' own libraries."""

import json
import operator
import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from proofmill import Array, Group
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Row, beside, measure

# The size at which all operations are timed.
ROWS = 1 << 16
# Where only the sum is.
SIZES = {
    "bls12-381-g1": [1 << 10, 1 << 12, 1 << 14, 1 << 18, 1 << 20],
    "ed25519": [1 << 10, 1 << 12, 1 << 14, 1 << 18, 1 << 20],
    "ristretto255": [],
    "p256": [],
    "p384": [],
}
GPU_SIZES = {"bls12-381-g1": [1 << 22, 1 << 24]}
# Larger columns repeat their rows, which keeps the check of the sum quick.
DISTINCT_ROWS = 1 << 20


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


def _operations(curve: str, way: Way, sample: Sample, rows: int, all_of_them: bool) -> Iterator[Row]:
    def timed(what: str, work: Callable[[], Array | bytes], expected: object) -> Row:
        def check(found: Array | bytes) -> bool:
            return (found if isinstance(found, bytes) else found.to_list()) == expected

        return measure(way, what, curve, rows, "row", work, check) | {"device": group.device}

    group, points, scalars = Group(curve, **way.options), sample.points(rows), sample.column(sample.scalars, rows)
    validated = group.validate(points)
    yield timed("multi-power", partial(validated.multi_power, scalars), sample.sum(sample.scalars, rows))
    if not all_of_them:
        return
    equal = [sample.scalars[0]] * rows
    work = partial(validated.multi_power, sample.column(equal, rows))
    yield timed("multi-power, equal scalars", work, sample.sum(equal, rows))
    yield timed("decode", partial(group.contains, points), [True] * rows)
    powers = sample.powers([*map(operator.mul, sample.logs[:rows], sample.scalars)])
    yield timed("power", partial(validated.power, scalars), powers)
    yield timed("fixed-base power", partial(group.fixed_power, sample.column(sample.logs, rows)), points.to_list())


def _beside_peer(row: Row, way: Way, setup: Setup) -> Row:
    """The peers give their best time, so the ratio is of the best times."""

    def ask(program: str, *arguments: object) -> Any:
        if setup.peers is None or not (setup.peers / program).exists():
            return None
        done = subprocess.run([setup.peers / program, *map(str, arguments)], stdout=subprocess.PIPE, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else None

    curve, operation, rows = row["shape"], row["what"], row["size"]
    has_peer = not way.on_gpu and operation in ("multi-power", "decode")
    if has_peer and (answer := ask("proofmill-peers", curve, operation, rows, way.threads)):
        return beside(row, answer["library"], answer["seconds"] / rows, min(row["times"]))
    has_peer = way.on_gpu and (curve, operation, rows.bit_count()) == ("bls12-381-g1", "multi-power", 1)
    if has_peer and rows >= 1 << 10 and (answer := ask("sppark-peer", rows.bit_length() - 1)):
        return beside(row, answer["peer"], answer["sums"][0]["seconds"] / rows, min(row["times"]))
    return row


def run(setup: Setup) -> Iterator[Row]:
    full = setup.sizes(ROWS, grows=False)
    for curve, more in SIZES.items():
        sizes = sorted(full + ([] if setup.counts else more))
        sample = Sample(Group(curve, backend="cpu"), sizes[-1] if setup.counts else min(sizes[-1], DISTINCT_ROWS))
        for way in setup.ways:
            for rows in sizes + (GPU_SIZES.get(curve, []) if way.on_gpu and not setup.counts else []):
                for row in _operations(curve, way, sample, rows, rows in full):
                    yield _beside_peer(row, way, setup)
