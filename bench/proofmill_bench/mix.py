"""Mix-nets: the table of Islam, Alam and Rahman's study of the five kinds, and RSA layers beside OpenSSL."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from proofmill import mix
from proofmill_bench.choices import Row, Setup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DIGITS = 40
ONIONS = "rsa", "hybrid"
AXES = {"messages": "messages", "routers": "routers", "bits": "bits of the key (256 is P-256)"}


@dataclass(frozen=True)
class Size:
    messages: int
    routers: int
    bits: int


def _clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def _cascade(kind: mix.Kind, size: Size, machine: mix.Machine) -> Row:
    """Times each role, from its files on disk to its file on disk. Making the keys is not timed."""
    group = "p256" if size.bits == 256 else f"rfc3526-{size.bits}"
    key_size: dict[str, Any] = {"rsa_bits": size.bits} if kind in ONIONS else {"group": group}
    messages, keys = [f"{number:0{DIGITS}}" for number in range(size.messages)], {}
    with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
        cascade = Path(folder, "cascade")
        plan = mix.init(cascade, kind, routers=size.routers, message_bytes=DIGITS, minimum=1, **key_size)
        for party in plan.waiting_for:
            role, _, number = party.partition("-")
            which: dict[str, Any] = {role: int(number)}
            keys[party] = Path(folder, party)
            mix.keys(cascade, keys[party], **which)
        receiver = keys.pop("receiver-1", None)
        times = [_clocks()]
        mix.encrypt(cascade, messages, machine=machine)
        times.append(_clocks())
        for key in keys.values():
            mix.step(cascade, key, machine=machine)
        times.append(_clocks())
        found = mix.decrypt(cascade, receiver, machine=machine).messages
        times.append(_clocks())
    wall, cpu = zip(*times, strict=True)
    return {
        "kind": kind,
        "messages": size.messages,
        "routers": size.routers,
        "bits": size.bits,
        "sender_seconds": wall[1] - wall[0],
        "routers_seconds": wall[2] - wall[1],
        "receiver_seconds": wall[3] - wall[2],
        "seconds": wall[3] - wall[0],
        "routers_cpu_seconds": None if machine.ray else cpu[2] - cpu[1],
        "cpu_seconds": None if machine.ray else cpu[3] - cpu[0],
        "right": found is not None and sorted(found.to_list()) == messages,
    }


def study(setup: Setup) -> Iterator[Row]:
    """Varies one thing at a time. The first row of each kind has its smallest key, and lies on all three axes."""
    machine = mix.Machine(ray=setup.ray, **setup.best)
    for kind in get_args(mix.Kind):
        smallest, larger = (2048, 3072) if kind in ONIONS else (256, 2048)
        first = Size(setup.count or 200, 2, smallest)
        sizes = [
            first,
            *(replace(first, messages=messages) for messages in (-(-first.messages // 2), 2 * first.messages)),
            *(replace(first, routers=routers) for routers in (1, 5)),
            replace(first, bits=larger),
        ]
        yield from (_cascade(kind, size, machine) for size in sizes)


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    panels = figure.subplots(1, len(AXES), sharey=True)
    for panel, (axis, label) in zip(panels, AXES.items(), strict=True):
        for kind in get_args(mix.Kind):
            own = [row for row in rows if row["kind"] == kind]
            along = (row for row in own if all(row[other] == own[0][other] for other in AXES if other != axis))
            points = sorted((row[axis], row["seconds"]) for row in along)
            panel.plot(*zip(*points, strict=True), marker="o", label=kind)
        panel.set(xlabel=label, xticks=sorted({row[axis] for row in rows}), yscale="log")
    panels[0].set_ylabel("seconds from sender to receiver")
    panels[0].legend()


def _openssl_seconds(bits: int) -> float | None:
    """The CPU time of one private-key operation, by `openssl speed`."""
    if shutil.which("openssl") is None:
        return None
    command = ["openssl", "speed", "-mr", "-seconds", "1", f"rsa{bits}"]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    return next((1 / float(line.split(":")[3]) for line in lines if line.startswith("+F2:")), None)


def rsa(setup: Setup) -> Iterator[Row]:
    """One router's whole step, on onions of one RSA block."""
    for bits, messages in (2048, 2000), (3072, 600):
        theirs = _openssl_seconds(bits)
        for kind in "rsa", "hybrid":
            row = _cascade(kind, Size(setup.count or messages, 1, bits), mix.Machine(**setup.cpu))
            ours = row["routers_cpu_seconds"] / row["messages"]
            yield {
                "kind": kind,
                "bits": bits,
                "threads": setup.cores,
                "per_second": row["messages"] / row["routers_seconds"],
                "cpu_ms_each": 1e3 * ours,
                "openssl_ms": theirs and 1e3 * theirs,
                "speed-up": theirs and theirs / ours,
                "right": row["right"],
            }
