"""What a shard costs the driver of a job on Ray: planning, sending, receiving and merging it."""

import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

import proofmill
from proofmill_bench.choices import Row, Setup

SHARDS = 10_000


def _children_seconds() -> float:
    """Of the driver alone: it does not wait for Ray's processes, so their time is not added to its own."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(setup: Setup) -> Iterator[Row]:
    """Each shard is one ballot of one selection. A job of one such shard gives the cost of starting."""
    costs, right = [], True
    counts = 1, 1 + (setup.count or SHARDS)
    for count in counts:
        with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
            record = Path(folder, "record")
            proofmill.generate("electionguard-2.0", record, count=count, contests=1, options=1, **setup.cpu)
            before = _children_seconds()
            right &= bool(proofmill.verify(record, ray=setup.ray or True, shard_bytes=1, **setup.cpu))
            costs.append(_children_seconds() - before)
    shards = counts[1] - counts[0]
    yield {
        "shards": shards,
        "start_seconds": costs[0],
        "cpu_ms_each": 1e3 * (costs[1] - costs[0]) / shards,
        "right": right,
    }
