"""Generated records, and the jobs on them: verifying from the files on disk, generating and converting."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import proofmill
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, repeat, scratch


@dataclass(frozen=True)
class Record:
    kind: str
    group: str | None
    count: int
    """Enough that start-up hardly counts."""
    item: str
    shape: Mapping[str, Any] = field(default_factory=dict)
    unit: tuple[str, int] | None = None
    """What its audit is counted in, if not in items, and how many of those an item has."""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.kind, self.group]))

    def write(self, out: Path, count: int, **options: Any) -> list[str]:
        return proofmill.generate(self.kind, out, count=count, group=self.group, **self.shape, **options)


# A ballot has 4 contests of 5 options. Each contest has a placeholder in 1.0, and a range proof of its own in 2.0.
RECORDS = {
    "electionguard-1.0": Record("electionguard-1.0", None, 1000, "ballot", unit=("selection", 24)),
    "electionguard-2.0": Record("electionguard-2.0", None, 200, "ballot", unit=("range proof", 24)),
    "electionguard-2.0-p256": Record("electionguard-2.0", "p256", 2000, "ballot", unit=("range proof", 24)),
    "belenios": Record("belenios", "ed25519", 10_000, "ballot"),
    "belenios-2048": Record("belenios", "belenios-2048", 1000, "ballot"),
    "helios": Record("helios", None, 2000, "ballot"),
    "mix": Record("mix", "p256", 20_000, "ciphertext"),
    "verificatum": Record("verificatum", "p256", 50_000, "ciphertext"),
    "everlasting": Record("everlasting", "everlasting-3072", 100, "ballot"),
    "riposte": Record("riposte", None, 1000, "write", {"cells": 1 << 12}),
    "verdict": Record("verdict", "p256", 2000, "client"),
    "anonpass": Record("anonpass", None, 16_384, "login"),
}
CONVERTED = "electionguard-1.0", "everlasting", "anonpass"
# Generating and converting get so many times fewer items, because each of their outputs is verified.
FEWER = 10


def note_report(lap: Lap, way: Way, report: proofmill.Report) -> None:
    """Names the devices that did the work. A figure of the wrong kind of device is an error."""
    lap.device = ", ".join(sorted({work.name for work in report.devices})) or None
    if report.devices and way.on_gpu not in {work.backend == "cuda" for work in report.devices}:
        raise proofmill.DeviceError(f"the back end {way.backend} was asked for, but the work was done by {lap.device}")


def audit(way: Way, path: Path, what: str, shape: str | None, size: int, unit: str, **options: Any) -> Row:
    """Of a valid record."""

    def trial() -> Iterator[Lap]:
        with Lap(what, shape, size, unit) as lap:
            report = proofmill.verify(path, ray=way.ray, **way.options, **options)
        note_report(lap, way, report)
        lap.right = bool(report)
        yield lap

    return repeat(way, trial)[0]


def _written(record: Record, usual: int, setup: Setup) -> Iterator[tuple[Path, int]]:
    for count in setup.sizes(usual):
        with scratch() as folder:
            record.write(folder / "record", count, **setup.maker)
            yield folder / "record", count


def verify(record: Record, setup: Setup) -> Iterator[Row]:
    unit, each = record.unit or (record.item, 1)
    for path, count in _written(record, record.count, setup):
        for way in setup.job_ways:
            yield audit(way, path, "verify", record.name, each * count, unit)


def _generating(record: Record, count: int, way: Way, setup: Setup) -> Iterator[Lap]:
    with scratch() as folder:
        with Lap("generate", record.name, count, record.item) as lap:
            record.write(folder / "record", count, **way.options)
        lap.right = bool(proofmill.verify(folder / "record", **setup.maker))
        yield lap


def generate(setup: Setup) -> Iterator[Row]:
    for record in RECORDS.values():
        for count, way in product(setup.sizes(record.count // FEWER), setup.ways):
            yield from repeat(way, partial(_generating, record, count, way, setup))


def _converting(record: Record, count: int, path: Path, suffix: str, way: Way, setup: Setup) -> Iterator[Lap]:
    with scratch() as folder:
        with Lap(f"convert to {suffix}", record.name, count, record.item) as lap:
            proofmill.convert(path, out := folder / f"table.{suffix}", threads=way.threads)
        lap.right = bool(proofmill.verify(out, **setup.maker))
        yield lap


def convert(setup: Setup) -> Iterator[Row]:
    """It does no arithmetic, so there is one back end."""
    ways = dict.fromkeys(replace(way, backend="cpu", devices=()) for way in setup.ways)
    for record in (RECORDS[name] for name in CONVERTED):
        for path, count in _written(record, record.count // FEWER, setup):
            for suffix, way in product(("arrow", "parquet"), ways):
                yield from repeat(way, partial(_converting, record, count, path, suffix, way, setup))
