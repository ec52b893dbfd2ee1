"""Everlasting-privacy elections, beside Tables 6 and 7 of Locher and Haenni (VoteID 2015) and at their parameters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import proofmill
from proofmill import everlasting
from proofmill_bench import records
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, repeat, scratch, way_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BALLOTS = 200
ROLLS = (10, 100, 1_000, 10_000, 100_000, 1_000_000)
# By roll: seconds to cast and to verify one ballot (Table 7), and hours to verify one of each voter (Table 6). Java on
# one thread of a Core i7 at 2.7 GHz.
PAPER: dict[int, Sequence[float | None]] = {
    1_000: (1.6, 1.1, 12.2 / 60),
    10_000: (3.0, 1.3, 2.6),
    100_000: (18.2, 2.9, 64.8),
    1_000_000: (3.3 * 60, 18.8, 4417.5),
}


def run(setup: Setup) -> Iterator[Row]:
    """A roll is left out if it has more than a thousand voters for each ballot."""
    counts = setup.sizes(BALLOTS)
    for roll in ROLLS:
        if roll <= 1000 * counts[-1]:
            with scratch() as folder:
                for count in counts:
                    yield from (row | {"roll": roll} for row in _measure(roll, count, folder, setup))


def _measure(roll: int, count: int, folder: Path, setup: Setup) -> Iterator[Row]:
    board, single, credential = folder / f"{count}.arrow", folder / "single.arrow", str(folder / f"{count}.secret")
    options: dict[str, Any] = {"roll": roll, "credential": credential} | setup.maker
    proofmill.generate("everlasting", board, count=1 + count, group="everlasting-1024", **options)
    shape, paper = f"a roll of {roll:,}", PAPER.get(roll, [None] * 3)

    def casting() -> Iterator[Lap]:
        election = everlasting.Election(board, threads=1)
        with Lap("cast", shape, 1, "ballot") as lap:
            ballot = election.cast(credential, "option-1")
        del election
        single.unlink(missing_ok=True)
        everlasting.collect(board, single, [ballot], keep=False, close=True)
        lap.right = bool(proofmill.verify(single, allow_weak_group=True, **setup.maker))
        yield lap

    if not single.exists():
        # A voter casts once, so nothing is to be warm.
        (cast,) = repeat(Way("cpu", 1, runs=setup.runs), casting, warms_itself=True)
        yield cast | {"cast_s": cast["cpu_seconds"], "paper_cast_s": paper[0]}
    for way in setup.job_ways:
        first = records.audit(way, single, "verify", shape, 1, "ballot", allow_weak_group=True)
        whole = records.audit(way, board, "verify", shape, 1 + count, "ballot", allow_weak_group=True)
        clock = "seconds" if way.on_gpu or way.ray else "cpu_seconds"
        once, each = first[clock], max(whole[clock] - first[clock], 0) / count
        yield whole | {
            "right": whole["right"] and first["right"],
            "roll_and_first_s": once,
            "verify_ms": 1e3 * each,
            "paper_verify_ms": paper[1] and 1e3 * paper[1],
            "all_hours_extrapolated": (once + (roll - 1) * each) / 3600,
            "paper_all_hours": paper[2],
        }


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    panels = [
        ("Casting a ballot", "seconds", "cast_s", "paper_cast_s"),
        ("Verifying a ballot", "milliseconds", "verify_ms", "paper_verify_ms"),
        ("Verifying one of each voter", "hours, extrapolated", "all_hours_extrapolated", "paper_all_hours"),
    ]
    for axes, (title, unit, ours, theirs) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        lines: dict[str, dict[int, float]] = defaultdict(dict)
        # Of several boards for one roll, the last is the largest.
        for row in rows:
            for label, value in (way_of(row), row.get(ours)), ("the paper", row.get(theirs)):
                if value:
                    lines[label][row["roll"]] = value
        for label, points in lines.items():
            axes.loglog(list(points), list(points.values()), "kx--" if label == "the paper" else "o-", label=label)
        axes.set(title=title, xlabel="voters on the roll", ylabel=unit)
        if lines:
            axes.legend()
