"""The constant-time kernels: their speed beside OpenSSL and GMP, and whether their time depends on a secret."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from proofmill import jobs
from proofmill_bench import openssl
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, beside, repeat, row
from proofmill_bench.yardstick import pow_seconds

ROWS = {"p256": 1 << 15, "ristretto255": 1 << 14, "rfc3526-2048": 1024, "rfc3526-3072": 512}
# Each kernel is searched for a leak for so many calls or seconds, unless a count is given.
CALLS, SECONDS = 100_000, 1.5
# dudect's threshold.
LEAK = 10.0


def _figures(order: dict[str, Any], way: Way) -> list[dict[str, Any]]:
    return list(json.loads(jobs.run({"time-secrets": order}, way.options, way.ray, secret=True))["figures"])


def _laps(group: str, count: int, way: Way) -> Iterator[Lap]:
    """Secrets do not leave the engine, so it holds the watch. It runs each kernel twice, and times the second."""
    for figure in _figures({"group": group, "count": count}, way):
        yield Lap(figure["kernel"], group, figure["rows"], "row", **figure["lap"], right=figure["right"])


def _peer(group: str) -> tuple[str, dict[str, float]]:
    if group == "p256":
        return "OpenSSL", openssl.seconds()
    bits = 2048
    power = pow_seconds(bits, exponent_bits=bits - 1, calls=1) if group == f"rfc3526-{bits}" else None
    return "GMP", {"re-encryption": 2 * power} if power else {}


def run(setup: Setup) -> Iterator[Row]:
    for group, usual in ROWS.items():
        peer, theirs = _peer(group) if setup.cpu_ways else ("", {})
        for count, way in product(setup.sizes(usual), setup.job_ways):
            for ours in repeat(way, partial(_laps, group, count, way), warms_itself=True):
                kernel, times = ours["what"], {} if way.on_gpu else theirs
                tabled = beside(ours, peer, times.get(f"{kernel} with a table")).get("times_the_peer")
                plain = times.get("term" if kernel.endswith("shared bases") else kernel)
                yield beside(ours, peer, plain) | {"times_the_peer_with_a_table": tabled}


def timing(setup: Setup) -> Iterator[Row]:
    """A secret kernel is right if no dependence is found, and the public one if it is."""
    way = replace(setup.best, threads=1)
    for group, count in product(("p256", "ristretto255", "rfc3526-2048"), setup.counts or [CALLS]):
        for figure in _figures({"group": group, "count": count, "leak_seconds": 1e9 if setup.counts else SECONDS}, way):
            depends = figure["t"] > LEAK
            lap = Lap(figure["kernel"], group, figure["calls"], "call", device=figure["device"])
            lap.right = depends != figure["constant_time"]
            yield row(way, [lap]) | {"t": figure["t"], "time": "varies" if depends else "constant"}
