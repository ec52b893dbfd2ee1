"""Every job by every route, on records of unusual shapes, and how its time and memory grow with their size."""

import importlib.util
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import proofmill
from proofmill_bench import errands, routes
from proofmill_bench.choices import Setup, Way
from proofmill_bench.errands import Errand, Written, cast, check_writes, convert, lookup, route, shuffle
from proofmill_bench.measuring import Lap, Row, repeat, scratch
from proofmill_bench.records import RECORDS, Record


@dataclass(frozen=True)
class Shape:
    name: str
    record: Record
    """Its count is the largest that is timed by default."""
    errands: Sequence[Errand]
    suffix: str = ""
    bad_share: float = 0.0


def _family(base: str, usual: int, own: Sequence[Errand], *odd: tuple[str, int, dict[str, Any]]) -> list[Shape]:
    """The usual shape, which is also spoilt and packed, and odd ones, each with its largest count and its options."""
    record, common = replace(RECORDS[base], count=usual), [errands.generate, errands.verify]
    suffix = ".bel" if record.kind == "belenios" else ""
    shapes = [
        Shape("usual", record, [*common, *own], suffix),
        Shape("half of them bad", record, [errands.verify, *[cast] * (cast in own)], suffix, 0.5),
        *[Shape("in a tar.zst", record, common, ".tar.zst")] * (not suffix),
    ]
    for name, count, options in odd:
        shape = {name: value for name, value in options.items() if name != "group"}
        changed = replace(record, count=count, group=options.get("group", record.group), shape=shape)
        shapes.append(Shape(name, changed, [*common, *(each for each in own if each is not lookup)], suffix))
    return shapes


CONTESTS = "60 contests", 100, {"contests": 60, "options": 2}
CHOICES = "10 among 200 options", 100, {"contests": 1, "options": 200, "votes": 10}
OPTIONS = "100 options", 100, {"options": 100}
WIDE = "width 50", 100, {"width": 50}
SAFE_PRIME = "modulo a safe prime", 100, {"group": "rfc3526-2048"}
ONIONS: tuple[str, int, dict[str, Any]] = "onions", 1000, {"group": None, "mixnet": "hybrid", "rsa_bits": 2048}
LONG_CELLS = "cells of 4 KiB", 1000, {"cells": 256, "cell_bytes": 4096}
TREES: tuple[str, int, dict[str, Any]] = "trees", 1000, {"scheme": "tree", "cells": 1 << 12}
LONG_POSTS = "posts of 16 KiB", 100, {"bytes": 1 << 14}
FAMILIES = {
    "electionguard-1.0": _family("electionguard-1.0", 1000, [convert, lookup, cast], CONTESTS, CHOICES),
    "electionguard-2.0": _family("electionguard-2.0-p256", 1000, [convert, lookup, cast], CONTESTS, CHOICES),
    "belenios": _family("belenios", 10_000, [convert, lookup, cast], OPTIONS, SAFE_PRIME),
    "helios": _family("helios", 1000, [convert, lookup, cast], OPTIONS),
    "verificatum": _family("verificatum", 10_000, [convert, shuffle], WIDE, SAFE_PRIME),
    "mix": _family("mix", 10_000, [convert, route], WIDE, SAFE_PRIME, ONIONS),
    "everlasting": _family("everlasting", 100, [convert, cast], OPTIONS),
    "riposte": _family("riposte", 1000, [convert, check_writes], LONG_CELLS, TREES),
    "verdict": _family("verdict", 1000, [convert], LONG_POSTS, ("50 rounds", 100, {"rounds": 50}), SAFE_PRIME),
    "anonpass": _family("anonpass", 10_000, [convert]),
}
COSTS = {"time_growth": "cpu_seconds", "memory_growth": "peak_mib"}


def growth(row: Row, smaller: Row) -> Row:
    """Each cost for one item, over that at the smaller size. Above 1, it grows faster than the job."""
    known = {name: cost for name, cost in COSTS.items() if row.get(cost) and smaller.get(cost)}
    return {name: row[cost] / smaller[cost] * smaller["size"] / row["size"] for name, cost in known.items()}


def _rows(shape: Shape, setup: Setup) -> Iterator[Row]:
    record, ray = shape.record, replace(setup.best, via="ray") if setup.ray else None
    smaller: dict[tuple[str, Way], Row] = {}
    for count in replace(setup, sweep=True).sizes(record.count, grows=False):
        with scratch() as folder:
            path = folder / f"record{shape.suffix}"
            faulty = record.write(path, count, faults=math.ceil(shape.bad_share * count), **setup.maker)
            for errand in shape.errands:
                job = errand(Written(record, count, path, faulty, setup.maker))
                for way in job.ways(setup.ways, ray):
                    trial = partial(routes.run, job, way, Lap(job.what, shape.name, job.size or count, record.item))
                    # A new process gains nothing from the one before, and the files are in the cache.
                    (row,) = repeat(way, trial, warms_itself=way.via != "python")
                    yield row | growth(row, smaller.get((job.what, way), {}))
                    smaller[job.what, way] = row


def run(family: str, setup: Setup) -> Iterator[Row]:
    if importlib.util.find_spec("pyarrow") is None:
        raise proofmill.UsageError("it needs pyarrow, which comes with the extra: pip install 'proofmill[service]'")
    for shape in FAMILIES[family]:
        yield from _rows(shape, setup)
