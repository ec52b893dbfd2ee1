"""The service over loopback, beside the same desk called in process; and the service under twice its capacity."""

import json
import statistics
from collections.abc import Iterator
from typing import Any

from proofmill import jobs
from proofmill_bench.choices import Row, Setup

ROWS = {"verdict": 4000, "anonpass": 8192, "equations": 32_768}
OVERLOAD_SECONDS = 600
# Memory counts as flat if it ends within this factor of what it was after the first tenth of the time.
FLAT = 1.1


def _figures(setup: Setup, load: str, count: int, overload: bool) -> dict[str, Any]:
    order = {"time": {"load": load, "count": count, "overload": overload}}
    result = jobs.run({"service": order}, {"devices": []} | setup.best, setup.ray, secret=True)
    return dict(json.loads(result)["figures"])


def run(setup: Setup) -> Iterator[Row]:
    for load, usual in ROWS.items():
        figures = _figures(setup, load, rows := setup.size(usual), overload=False)
        (direct, direct_cpu), (clean, clean_cpu), (spoilt, spoilt_cpu) = (
            figures[way] for way in ("in_process", "served", "with_faults")
        )
        on_this_processor = not setup.has_gpu and not setup.ray
        yield {
            "load": load,
            "rows": rows,
            "in_process_per_second": rows / direct,
            "served_per_second": rows / clean,
            "share": direct / clean,
            "by_cpu_time": direct_cpu / clean_cpu if on_this_processor else None,
            "share_with_1%_bad": clean / spoilt,
            "that_by_cpu_time": clean_cpu / spoilt_cpu if on_this_processor else None,
            "lone_ms": figures["lone_ms"][0],
            "slowest_lone_ms": figures["lone_ms"][1],
            "right": figures["right"],
        }


def overload(setup: Setup) -> Iterator[Row]:
    """The count is in seconds. Memory is judged only from a minute on, because it takes time to fill."""
    figures = _figures(setup, "equations", seconds := setup.count or OVERLOAD_SECONDS, overload=True)
    memory, tenth = [mib for mib in figures["resident_mib"] if mib], max(seconds // 10, 1)
    early, late = (statistics.mean(part) if part else None for part in (memory[tenth : 2 * tenth], memory[-tenth:]))
    is_flat = seconds < 60 or not early or not late or late <= FLAT * early
    yield {
        "seconds": seconds,
        **{name: figures[name] for name in ("offered", "answered", "refused", "judged", "wrong", "answer_ms")},
        "refusal_ms": figures["refusal_ms"][0],
        "99%_of_refusals_ms": figures["refusal_ms"][1],
        "early_mib": early,
        "late_mib": late,
        "peak_mib": max(memory, default=None),
        "right": figures["judged"] == figures["answered"] and not figures["wrong"] and is_flat,
    }
