"""Whole audits, from the files on disk to the verdict."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import proofmill
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds


@dataclass(frozen=True)
class Audit:
    kind: str
    group: str | None
    ballots: int
    """Enough that start-up hardly counts."""
    unit: str
    counts: tuple[str, ...]
    """The report's counts that add up to the number of units."""


AUDITS = {
    "electionguard-1.0": Audit("electionguard-1.0", None, 2000, "selection", ("selections",)),
    "electionguard-2.0": Audit("electionguard-2.0", None, 600, "range proof", ("selections", "contests")),
    "electionguard-2.0-p256": Audit("electionguard-2.0", "p256", 4000, "range proof", ("selections", "contests")),
    "helios": Audit("helios", None, 2000, "ballot", ("ballots",)),
    "mix": Audit("mix", "p256", 20_000, "ciphertext", ("inputs",)),
}


def run(audit: Audit, setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
        record = Path(folder, "record")
        proofmill.generate(audit.kind, record, count=setup.size(audit.ballots), group=audit.group, **setup.best)
        ways = [setup.cpu]
        if setup.has_gpu:
            ways.append(setup.best)
        elif setup.cores > 1:
            ways.insert(0, setup.cpu | {"threads": 1})
        if setup.ray:
            ways.append(setup.best | {"ray": setup.ray})
        rows = [_measure(audit, record, options, setup.cores) for options in ways]
    for row in rows:
        yield row | {"speed-up": row["per_second"] / rows[0]["per_second"]}


def _measure(audit: Audit, record: Path, options: dict[str, Any], cores: int) -> Row:
    before = pow_seconds()
    wall, cpu = time.perf_counter(), time.process_time()
    report = proofmill.verify(record, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    pows = [seconds for seconds in (before, pow_seconds()) if seconds]
    units = sum(report.counts[name] for name in audit.counts)
    on_this_processor = options["backend"] != "cuda" and "ray" not in options
    return {
        "devices": ", ".join(sorted({work.name for work in report.devices})) + (" on Ray" if "ray" in options else ""),
        "threads": options["threads"] or cores,
        "unit": audit.unit,
        "units": units,
        "seconds": wall,
        "per_second": units / wall,
        "cpu_ms_each": 1e3 * cpu / units if on_this_processor else None,
        "pows_each": cpu / units / statistics.mean(pows) if pows and on_this_processor else None,
        "right": report.verdict == "valid",
    }
