"""The constant-time kernels: their speed beside OpenSSL and GMP, and whether their time depends on a secret."""

import json
from collections.abc import Iterator
from typing import Any

from proofmill import jobs
from proofmill_bench import openssl
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

ROWS = {"p256": 1 << 16, "ristretto255": 1 << 15, "rfc3526-2048": 2048, "rfc3526-3072": 1024}
# Each kernel is searched for a leak for so many calls or seconds, unless a count is given.
CALLS, SECONDS = 100_000, 1.5
# dudect's threshold.
LEAK = 10.0


def _figures(order: dict[str, Any], options: dict[str, Any], ray: bool | str = False) -> list[Row]:
    result = jobs.run({"time-secrets": order}, {"devices": []} | options, ray, secret=True)
    return list(json.loads(result)["figures"])


def _peer(group: str) -> tuple[str, dict[str, float]]:
    if group == "p256":
        return "OpenSSL", openssl.seconds()
    bits = 2048
    power = pow_seconds(bits, exponent_bits=bits - 1, calls=1) if group == f"rfc3526-{bits}" else None
    return "GMP", {"re-encryption": 2 * power} if power else {}


def run(setup: Setup) -> Iterator[Row]:
    on_this_processor = not setup.has_gpu and not setup.ray
    for group, rows in ROWS.items():
        figures = _figures({"group": group, "count": setup.size(rows)}, setup.best, setup.ray)
        (peer, theirs), pow_ = _peer(group), pow_seconds()
        for figure in figures:
            kernel, (wall, cpu) = figure["kernel"], figure["seconds"]
            ours = cpu / figure["rows"] if on_this_processor else None
            plain = theirs.get("term" if kernel.endswith("shared bases") else kernel)
            with_table = theirs.get(f"{kernel} with a table")
            yield {
                "group": group,
                "kernel": kernel,
                "rows": figure["rows"],
                "rows_per_second": figure["rows"] / wall,
                "cpu_us_each": ours and 1e6 * ours,
                "pows_each": ours and pow_ and ours / pow_,
                "peer": peer if ours and plain else None,
                "times_peer": ours and plain and plain / ours,
                "times_peer_with_table": ours and with_table and with_table / ours,
                "right": figure["right"],
            }


def timing(setup: Setup) -> Iterator[Row]:
    """A secret kernel is right if no dependence is found, and the public one if it is."""
    for group in ("p256", "ristretto255", "rfc3526-2048"):
        order = {"group": group, "count": setup.count or CALLS, "leak_seconds": 1e9 if setup.count else SECONDS}
        for figure in _figures(order, setup.best | {"threads": 1}):
            depends, constant = figure["t"] > LEAK, figure.pop("constant_time")
            yield {"group": group, **figure, "time": "varies" if depends else "constant", "right": depends != constant}
