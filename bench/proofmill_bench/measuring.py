"""The one way in which everything is timed, and the row that comes of it. `docs/bench.md` describes the fields."""

import resource
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import proofmill
from proofmill import _native
from proofmill_bench import yardstick
from proofmill_bench.choices import Way

Row = dict[str, Any]

# Unless their number is given, runs go on for a second, within these bounds. A slow thing gets fewer.
FEWEST_RUNS, MOST_RUNS = 3, 25
ENOUGH_SECONDS, TOO_MANY_SECONDS = 1.0, 15.0


@dataclass
class Lap:
    """One run of one thing. It counts the time that is spent inside `with lap:`."""

    what: str
    shape: str | None
    size: int
    unit: str
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    phases: dict[str, float] = field(default_factory=dict)
    right: bool = False
    device: str | None = None
    """What did the work, if the result says so."""
    facts: Row = field(default_factory=dict)
    """More columns for its row."""

    def __enter__(self) -> Self:
        self._start = _native.phase_seconds(), time.process_time(), time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        phases, cpu, wall = self._start
        self.seconds, self.cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
        self.phases = {name: seconds - phases[name] for name, seconds in _native.phase_seconds().items()}


Trial = Callable[[], Iterable[Lap]]
"""Does its work once, and checks it. It gives the same laps every time."""


def repeat(way: Way, trial: Trial, *, warms_itself: bool = False) -> list[Row]:
    """A row for each of the trial's laps. The warm-up is checked too, but its time does not count."""
    warm_up = [] if warms_itself else [list(trial())]
    start, runs = time.perf_counter(), [list(trial())]
    while not _is_enough(way, len(runs), time.perf_counter() - start):
        runs.append(list(trial()))
    return [
        row(way, laps[len(warm_up) :]) | {"right": all(lap.right for lap in laps)}
        for laps in zip(*warm_up, *runs, strict=True)
    ]


def _is_enough(way: Way, runs: int, seconds: float) -> bool:
    if way.runs:
        return runs >= way.runs
    return runs >= MOST_RUNS or seconds >= (ENOUGH_SECONDS if runs >= FEWEST_RUNS else TOO_MANY_SECONDS)


def measure[T](
    way: Way, what: str, shape: str | None, size: int, unit: str, work: Callable[[], T], check: Callable[[T], bool]
) -> Row:
    """For work that can be repeated as it is."""

    def trial() -> Iterator[Lap]:
        with Lap(what, shape, size, unit) as lap:
            result = work()
        lap.right = check(result)
        yield lap

    return repeat(way, trial)[0]


def row(way: Way, laps: Sequence[Lap]) -> Row:
    times = [lap.seconds for lap in laps]
    seconds, middle = statistics.median(times), sorted(laps, key=lambda lap: lap.seconds)[len(laps) // 2]
    # Ray's workers are other processes, whose time is not seen.
    cpu = None if way.ray else statistics.median(lap.cpu_seconds for lap in laps) or None
    one_pow = cpu and not way.on_gpu and yardstick.recent_pow_seconds()
    phases = {name: statistics.median(lap.phases[name] for lap in laps) for name in middle.phases}
    return {
        "what": middle.what,
        "shape": middle.shape,
        "via": way.via,
        "backend": way.backend,
        "device": middle.device or _device_name(way.backend, way.devices),
        "threads": way.threads,
        "size": middle.size,
        "unit": middle.unit,
        "times": times if seconds else [],
        "runs": len(laps),
        "seconds": seconds or None,
        "spread": (max(times) - min(times)) / seconds if seconds and len(laps) > 1 else None,
        "per_second": middle.size / seconds if seconds else None,
        "cpu_seconds": cpu,
        "pows_each": cpu / middle.size / one_pow if cpu and one_pow else None,
        "phases": phases if any(phases.values()) and not way.ray else None,
        "right": all(lap.right for lap in laps),
    } | middle.facts


@cache
def _device_name(backend: str, ordinals: tuple[int, ...]) -> str:
    machine = proofmill.devices()
    if backend != "cuda":
        return f"cpu ({machine.instruction_sets[0] if backend == 'cpu' else 'portable'})"
    chosen = (gpu for gpu in machine.gpus if gpu.ordinal in ordinals or not ordinals)
    return ", ".join(f"gpu {gpu.ordinal} ({gpu.name})" for gpu in chosen)


def beside(row: Row, peer: str, seconds_each: float | None, ours: float | None = None) -> Row:
    """The row with a peer's time for one unit, if there is one. It is held against our CPU time, or against `ours`."""
    if not seconds_each or not (ours := ours or row["cpu_seconds"]):
        return row
    return row | {"peer": peer, "peer_seconds_each": seconds_each, "times_the_peer": seconds_each * row["size"] / ours}


def with_speed_ups(rows: Sequence[Row]) -> list[Row]:
    """Where the same work was done in several ways, each one's rate over the first one's."""
    alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for each in rows:
        alike[work_of(each)].append(each)

    def speed_up(each: Row) -> Row:
        first, *others = alike[work_of(each)]
        return {"speed_up": first["seconds"] / each["seconds"]} if others and each["seconds"] else {}

    return [each | speed_up(each) for each in rows]


def work_of(row: Row) -> tuple[object, ...]:
    return row["what"], row["shape"], row["size"], row["unit"]


def way_of(row: Row) -> str:
    threads = f"{row['threads']} thread{'s' * (row['threads'] > 1)}"
    return f"{row['device']}, {threads}" + ("" if row["via"] == "python" else f", by {row['via']}")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
        yield Path(folder)


def children_seconds() -> float:
    """The CPU time of the processes that this one has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
