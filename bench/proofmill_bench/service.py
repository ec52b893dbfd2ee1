"""The service over loopback, beside the same desk called in process; and the service under twice its capacity."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import Any

from proofmill import jobs
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, repeat, row

ROWS = {"verdict": 4000, "anonpass": 8192, "equations": 32_768}
PARTS = {"in_process": "in process", "served": "served", "with_faults": "served, 1% bad"}
OVERLOAD_SECONDS = 600
# Memory counts as flat if it ends within this factor of what it was after the first tenth of the time.
FLAT = 1.1


def _figures(way: Way, load: str, count: int, overload: bool) -> dict[str, Any]:
    order = {"time": {"load": load, "count": count, "overload": overload}}
    return dict(json.loads(jobs.run({"service": order}, way.options, way.ray, secret=True))["figures"])


def _laps(way: Way, load: str, rows: int) -> Iterator[Lap]:
    """The engine is both the service and its caller, and holds the watch. It warms the desk first."""
    figures = _figures(way, load, rows, overload=False)
    laps = {name: Lap(what, load, rows, "row", **figures[name], right=figures["right"]) for name, what in PARTS.items()}
    laps["served"].facts = dict(zip(("lone_ms", "slowest_lone_ms"), figures["lone_ms"], strict=True))
    yield from laps.values()


def run(setup: Setup) -> Iterator[Row]:
    """Each row has its share of the rate of the one before."""
    for load, usual in ROWS.items():
        for rows, way in product(setup.sizes(usual), setup.job_ways):
            parts = repeat(way, partial(_laps, way, load, rows), warms_itself=True)
            yield parts[0]
            for before, part in pairwise(parts):
                by_cpu = None if way.on_gpu or way.ray else before["cpu_seconds"] / part["cpu_seconds"]
                yield part | {"share": before["seconds"] / part["seconds"], "share_by_cpu_time": by_cpu}


def overload(setup: Setup) -> Iterator[Row]:
    """The count is in seconds. Memory is judged only from a minute on, because it takes time to fill."""
    way = replace(setup.best, via="ray") if setup.ray else setup.best
    for seconds in setup.counts or [OVERLOAD_SECONDS]:
        figures = _figures(way, "equations", seconds, overload=True)
        memory, tenth = [mib for mib in figures["resident_mib"] if mib], max(seconds // 10, 1)
        early, late = (statistics.mean(part) if part else None for part in (memory[tenth : 2 * tenth], memory[-tenth:]))
        is_flat = seconds < 60 or not early or not late or late <= FLAT * early
        lap = Lap("served, at twice the capacity", "equations", figures["answered"], "row", seconds)
        lap.right = figures["judged"] == figures["answered"] and not figures["wrong"] and is_flat
        yield row(way, [lap]) | {
            **{name: figures[name] for name in ("offered", "refused", "judged", "wrong", "answer_ms")},
            "refusal_ms": figures["refusal_ms"][0],
            "99%_of_refusals_ms": figures["refusal_ms"][1],
            "early_mib": early,
            "late_mib": late,
            "peak_mib": max(memory, default=None),
        }
