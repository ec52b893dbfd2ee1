"""Everlasting-privacy elections, beside Tables 6 and 7 of Locher and Haenni (VoteID 2015) and at their parameters."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import proofmill
from proofmill import everlasting
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

ROLLS = (10, 100, 1_000, 10_000, 100_000, 1_000_000)
BALLOTS = 200
# By roll: seconds to cast and to verify one ballot (Table 7), and hours to verify one of each voter (Table 6). Java on
# one thread of a Core i7 at 2.7 GHz.
PAPER = {
    1_000: (1.6, 1.1, 12.2 / 60),
    10_000: (3.0, 1.3, 2.6),
    100_000: (18.2, 2.9, 64.8),
    1_000_000: (3.3 * 60, 18.8, 4417.5),
}


def _timed(work: Callable[[], T], clock: Callable[[], float]) -> tuple[T, float]:
    start = clock()
    return work(), clock() - start


def run(group: everlasting.Level, rolls: Sequence[int], setup: Setup) -> Iterator[Row]:
    """A small count leaves out the rolls of more than a thousand times as many voters."""
    for roll in rolls:
        if setup.count is None or roll <= 1000 * setup.count:
            with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
                yield from _measure(group, roll, Path(folder), setup)


def _measure(group: everlasting.Level, roll: int, folder: Path, setup: Setup) -> Iterator[Row]:
    board, bare, credential, count = (
        folder / "board.arrow",
        folder / "bare.arrow",
        folder / "voter",
        setup.size(BALLOTS),
    )
    proofmill.generate(
        "everlasting", board, count=count, group=group, roll=roll, credential=str(credential), **setup.best
    )
    everlasting.collect(board, bare, keep=False, close=True)
    cast = _timed(lambda: everlasting.Election(bare, threads=1).cast(credential, "option-1"), time.process_time)[1]
    paper: Sequence[float | None] = PAPER[roll] if group == "everlasting-1024" and roll in PAPER else [None] * 3

    ways: list[dict[str, Any]] = [setup.cpu | {"threads": 1}]
    ways += [setup.best] * setup.has_gpu + [setup.best | {"ray": setup.ray}] * bool(setup.ray)
    for options in ways:
        on_one_core = options is ways[0]
        clock = time.process_time if on_one_core else time.perf_counter
        verify = partial(proofmill.verify, allow_weak_group=True, **options)
        (empty, once), (report, whole) = (_timed(partial(verify, path), clock) for path in (bare, board))
        # This still has the tables and the matrix's conversion in it, which a larger count spreads thinner.
        each, yardstick = max(whole - once, 0) / count, on_one_core and pow_seconds()
        yield {
            "roll": roll,
            "on": "one core" if on_one_core else "Ray" if "ray" in options else report.backend,
            "ballots": count,
            "cast_s": cast if on_one_core else None,
            "paper_cast_s": paper[0],
            "check_roll_s": once,
            "verify_ms": 1e3 * each,
            "pows": each / yardstick if yardstick else None,
            "paper_verify_ms": paper[1] and 1e3 * paper[1],
            "all_hours_extrapolated": (once + roll * each) / 3600,
            "paper_all_hours": paper[2],
            "right": bool(empty and report) and report.counts["ballots"] == count,
        }


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    panels = [
        ("Casting a ballot", "seconds", "cast_s", "paper_cast_s"),
        ("Verifying a ballot", "milliseconds", "verify_ms", "paper_verify_ms"),
        ("Verifying one of each voter", "hours, extrapolated", "all_hours_extrapolated", "paper_all_hours"),
    ]
    for axes, (title, unit, ours, theirs) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        lines = [(f"Proofmill, {way}", way, ours) for way in dict.fromkeys(row["on"] for row in rows)]
        for label, way, column in [*lines, ("the paper", "one core", theirs)]:
            if points := [(row["roll"], row[column]) for row in rows if row["on"] == way and row[column]]:
                axes.loglog(*zip(*points, strict=True), marker="o", label=label)
        axes.set(title=title, xlabel="voters on the roll", ylabel=unit)
        axes.legend()
