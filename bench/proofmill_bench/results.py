"""The file of results: starting it, reading it back, and comparing two."""

import json
import platform
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import proofmill
from proofmill_bench import yardstick
from proofmill_bench.measuring import Row, work_of

Results = dict[str, Any]

FORMAT = "proofmill-bench-1"
MOST_BYTES = 64 << 20
TEXTS = "what", "via", "backend", "device", "unit"


def begin() -> Results:
    """With the hardware, and no figures yet."""
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "format": FORMAT,
        "version": proofmill.__version__,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "system": platform.platform(),
        "processor": next(names, platform.machine()),
        "devices": asdict(proofmill.devices()),
        "pow_seconds": yardstick.pow_seconds(),
        "cases": {},
        "errors": {},
        "right": True,
    }


def hardware(results: Results) -> str:
    devices = results["devices"]
    gpus = "".join(f", {gpu['name']}" for gpu in devices["gpus"])
    return f"{results['processor']} ({devices['threads']} threads, {devices['instruction_sets'][0]}){gpus}"


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e30


def _is_row(row: Row) -> bool:
    timed = [*row["times"], row["seconds"], row["per_second"]] if row["times"] else []
    return (
        all(isinstance(text, str) for text in (row["shape"] or "", *(row[name] for name in TEXTS)))
        and all(map(_is_positive, (row["threads"], row["size"] or 1, row["cpu_seconds"] or 1, *timed)))
        and (bool(timed) or row["seconds"] is row["per_second"] is None)
        and isinstance(row["right"], bool)
        and isinstance(row["phases"] or {}, dict)
    )


def read(path: Path) -> Results:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)

    def refusal(why: str) -> proofmill.InputError:
        return proofmill.InputError(f"{path} is not a file of results from `proofmill bench --output`: {why}")

    if len(data) > MOST_BYTES:
        raise refusal(f"it has more than {MOST_BYTES >> 20} MiB")
    try:
        results: Results = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise refusal(f"it is not JSON ({error})") from None
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise refusal(f'it lacks "format": "{FORMAT}"')
    try:
        hardware(results), results["version"], results["errors"].items()
        rows = ((case, number, row) for case, rows in results["cases"].items() for number, row in enumerate(rows, 1))
        flawed = next((f"row {number} of {case}" for case, number, row in rows if not _is_row(row)), None)
    except KeyError as error:
        raise refusal(f"the field {error} is missing") from None
    except (TypeError, AttributeError, IndexError):
        flawed = "it"
    if flawed:
        raise refusal(f"{flawed} has a value of the wrong kind")
    return results


def _pairs(old: list[Row], new: list[Row]) -> Iterator[tuple[Row | None, Row | None]]:
    """Rows of the same work, back end and route. Their threads and devices may differ, unless that is ambiguous."""
    groups: dict[tuple[object, ...], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((old, new)):
        for row in rows:
            groups[*work_of(row), row["backend"], row["via"]][side].append(row)
    for sides in groups.values():
        alone = all(len(rows) == 1 for rows in sides)
        before, after = ({alone or (row["threads"], row["device"]): row for row in rows} for rows in sides)
        yield from ((before.get(key), after.get(key)) for key in before | after)


def _change(old: Row | None, new: Row | None) -> str:
    if not old or not new:
        return "only old" if old else "only new"
    if not (old["right"] and new["right"]):
        return "wrong result"
    if min(len(old["times"]), len(new["times"])) < 2:
        return "too few runs"
    if max(new["times"]) < min(old["times"]):
        return "faster"
    return "slower" if min(new["times"]) > max(old["times"]) else "within the spread"


def compare(old: Results, new: Results) -> dict[str, list[Row]]:
    """A change counts only if no run of one file lies among those of the other."""

    def row(before: Row | None, after: Row | None) -> Row:
        either, seconds = after or before or {}, [side and side["seconds"] for side in (before, after)]
        cpu = [side and side["cpu_seconds"] for side in (before, after)]
        return {name: either[name] for name in ("what", "shape", "via", "backend", "device", "size", "unit")} | {
            "old_threads": before and before["threads"],
            "new_threads": after and after["threads"],
            "old_seconds": seconds[0],
            "new_seconds": seconds[1],
            "speed_up": seconds[0] / seconds[1] if seconds[0] and seconds[1] else None,
            "by_cpu_time": cpu[0] / cpu[1] if cpu[0] and cpu[1] else None,
            "change": _change(before, after),
        }

    return {
        case: [row(*pair) for pair in _pairs(old["cases"].get(case, []), new["cases"].get(case, []))]
        for case in old["cases"] | new["cases"]
    }
