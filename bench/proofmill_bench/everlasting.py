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

CPU = "CPU time"
ROLLS = (10, 100, 1_000, 10_000, 100_000, 1_000_000)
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


def run(setup: Setup) -> Iterator[Row]:
    """A small count leaves out the rolls of more than a thousand times as many voters."""
    for roll in ROLLS:
        if setup.count is None or roll <= 1000 * setup.count:
            with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
                yield from _measure(roll, Path(folder), setup)


def _measure(roll: int, folder: Path, setup: Setup) -> Iterator[Row]:
    board, single, credential = folder / "board.arrow", folder / "single.arrow", str(folder / "credential")
    count = 1 + setup.size(1000 if roll == ROLLS[-1] else 200)
    shape: dict[str, Any] = {"roll": roll, "credential": credential}
    proofmill.generate("everlasting", board, count=count, group="everlasting-1024", **shape | setup.best)
    election = everlasting.Election(board, threads=1)
    ballot, cast = _timed(partial(election.cast, credential, "option-1"), time.process_time)
    del election
    everlasting.collect(board, single, [ballot], keep=False, close=True)
    paper: Sequence[float | None] = PAPER.get(roll, [None] * 3)

    for options in [setup.cpu] + [setup.best] * setup.has_gpu + [setup.best | {"ray": setup.ray}] * bool(setup.ray):
        on = "Ray" if "ray" in options else "GPU" if options["backend"] == "cuda" else CPU
        clock = time.process_time if on == CPU else time.perf_counter
        verify = partial(proofmill.verify, allow_weak_group=True, **options)
        (first, once), (report, whole) = (_timed(partial(verify, path), clock) for path in (single, board))
        each, yardstick = max(whole - once, 0) / (count - 1), on == CPU and pow_seconds()
        yield {
            "roll": roll,
            "on": on,
            "ballots": count,
            "cast_s": cast if on == CPU else None,
            "paper_cast_s": paper[0],
            "roll_and_first_s": once,
            "verify_ms": 1e3 * each,
            "pows": each / yardstick if yardstick else None,
            "paper_verify_ms": paper[1] and 1e3 * paper[1],
            "all_hours_extrapolated": (once + (roll - 1) * each) / 3600,
            "paper_all_hours": paper[2],
            "right": bool(first and report) and report.counts["ballots"] == count,
        }


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    panels = [
        ("Casting a ballot", "seconds", "cast_s", "paper_cast_s"),
        ("Verifying a ballot", "milliseconds", "verify_ms", "paper_verify_ms"),
        ("Verifying one of each voter", "hours, extrapolated", "all_hours_extrapolated", "paper_all_hours"),
    ]
    for axes, (title, unit, ours, theirs) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        lines = [(f"Proofmill, {way}", way, ours) for way in dict.fromkeys(row["on"] for row in rows)]
        for label, way, column in [*lines, ("the paper", CPU, theirs)]:
            if points := [(row["roll"], row[column]) for row in rows if row["on"] == way and row[column]]:
                axes.loglog(*zip(*points, strict=True), marker="o", label=label)
        axes.set(title=title, xlabel="voters on the roll", ylabel=unit)
        axes.legend()
