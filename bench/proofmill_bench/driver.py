"""What a shard costs the driver of a job on Ray: planning, sending, receiving and merging it."""

from collections.abc import Iterator
from dataclasses import replace

import proofmill
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, children_seconds, row, scratch

SHARDS = 10_000


def _job(shards: int, way: Way) -> tuple[Lap, float]:
    """The driver does not wait for Ray's processes, so their time is not added to its own."""
    with scratch() as folder:
        proofmill.generate("electionguard-2.0", folder / "record", count=shards, contests=1, options=1, **way.options)
        before = children_seconds()
        with Lap("a job", "one selection in a shard", shards, "shard") as lap:
            lap.right = bool(proofmill.verify(folder / "record", ray=way.ray, shard_bytes=1, **way.options))
        return lap, children_seconds() - before


def run(setup: Setup) -> Iterator[Row]:
    """A job of one shard is the warm-up, and gives the cost of starting."""
    way = replace(setup.best, via="ray")
    first, start = _job(1, way)
    for shards in setup.sizes(SHARDS, grows=False):
        lap, spent = _job(1 + shards, way)
        lap.right &= first.right
        yield row(way, [lap]) | {"driver_start_seconds": start, "driver_ms_each": 1e3 * (spent - start) / shards}
