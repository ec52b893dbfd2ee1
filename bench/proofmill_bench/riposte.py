"""A Riposte server's writes a second by the size of its table, audit included: figure 3 of the paper."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from proofmill import dpf
from proofmill_bench import openssl
from proofmill_bench.choices import Row, Setup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES: dict[dpf.Scheme, list[int]] = {
    "square-root": [1 << 6, 1 << 10, 1 << 13, 1 << 16, 1 << 18, 1 << 20],
    "tree": [1 << 6, 1 << 16, 1 << 20],
    "curve": [1 << 6, 1 << 10, 1 << 16],
}
# A batch has as many writes as make this many cells, within these bounds.
BATCHES = {"square-root": (1 << 25, 64, 2000), "tree": (1 << 23, 16, 2000), "curve": (1 << 17, 12, 24)}
PAPER = {1 << 6: 751.5, 1 << 16: 32.8, 1 << 20: 2.86}
"""Writes a second, on four cores of a Xeon E3-1260L."""
# Larger tables are only audited: publishing them would take longer than the writes.
READ_BACK_CELLS = 1 << 13

_T = TypeVar("_T")
_p256 = cache(openssl.seconds)


def _timed(work: Callable[[], _T], on_gpu: bool = False) -> tuple[_T, float]:
    clock = time.perf_counter if on_gpu else time.process_time
    start = clock()
    return work(), clock() - start


@cache
def _fss(program: Path, cells: int) -> float | None:
    if not program.exists() or cells.bit_count() != 1:
        return None
    command = [str(program), "dpf", "expand", str(cells), "1"]
    return float(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["seconds"])


def _peer(setup: Setup, epoch: dpf.Epoch, writes: int) -> tuple[str, float | None]:
    """Its time for one write, on one core."""
    if epoch.scheme == "tree":
        return "fss-rs", _fss(setup.peers / "proofmill-peers", epoch.cells) if setup.peers else None
    if epoch.scheme == "curve":
        # As in ours, one more term for each cell serves the whole batch.
        term = _p256().get("term")
        return "OpenSSL P-256", term and term * epoch.cells * (1 + 1 / writes)
    rate = openssl.aes_bytes_per_second()
    return "OpenSSL AES-128-CTR", rate and epoch.table_bytes / rate


def _measure(setup: Setup, scheme: dpf.Scheme, cells: int, options: dict[str, Any], folder: Path) -> Iterator[Row]:
    epoch = dpf.Epoch.create(folder / "epoch.json", folder / "secret", scheme=scheme, cells=cells, min_writes=1)
    on_gpu, (work, fewest, most) = options["backend"] == "cuda", BATCHES[scheme]
    count = min(max(work // cells, fewest) * (4 if on_gpu else 1), most, epoch.batch_limit, setup.count or most)
    names = [f"client {number}" for number in range(count)]
    places = [1 + number % (cells - 1) for number in range(count)]
    writes = dpf.Client(epoch, **setup.best).write(names, names, places)
    for number in range(epoch.servers):
        epoch.create_server(folder / str(number), number, folder / "secret")
    first, *others = (dpf.Server(folder / str(n), **(setup.best if n else options)) for n in range(epoch.servers))

    # The first run builds tables and touches the memory. Undoing it is an expansion without the check.
    first.apply(writes.servers[0])
    _, undoing = _timed(first.abort, on_gpu)
    evidence, applying = _timed(lambda: first.apply(writes.servers[0]), on_gpu)
    more = [server.apply(batch) for server, batch in zip(others, writes.servers[1:], strict=True)]
    verdicts, judging = _timed(lambda: epoch.judge([evidence, *more], writes.notes, threads=options["threads"]), on_gpu)
    committed, committing = _timed(lambda: first.commit(verdicts, save=False), on_gpu)
    right, kernel = committed.accepted == count, first.status().kernel or options["backend"]
    if cells <= READ_BACK_CELLS:
        tables = [folder / f"{number}.table" for number in range(epoch.servers)]
        for server in others:
            server.commit(verdicts)
        for server, table in zip([first, *others], tables, strict=True):
            server.publish(table, [each.status().receipt for each in (first, *others)])
        alone = {cell: name.encode() for cell, name in zip(places, names, strict=True) if cell + cells - 1 > count}
        right &= epoch.read(tables, **setup.cpu).messages == {cell: alone[cell] for cell in alone if cell <= count}
    for server in first, *others:
        server.close()

    peer, peer_seconds = _peer(setup, epoch, count)
    parts = {"write and audit": applying + judging + committing} | ({"expansion": undoing} if scheme == "tree" else {})
    for part, seconds in parts.items():
        yield {
            "scheme": scheme,
            "part": part,
            "kernel": kernel,
            "cells": cells,
            "writes": count,
            "per_second": count / seconds,
            "table_gb_per_second": None if scheme == "curve" else count * epoch.table_bytes / seconds / 1e9,
            "peer": peer_seconds and peer,
            "times_the_peer": peer_seconds and peer_seconds * count / seconds,
            "times_the_paper": count / seconds / PAPER[cells] if scheme == "square-root" and cells in PAPER else None,
            "right": right,
        }


def run(setup: Setup) -> Iterator[Row]:
    """The processor's figures are for the CPU time of one thread. `--count` gives the cells, and bounds the writes."""
    for scheme, sizes in SIZES.items():
        for cells in [max(setup.count, 4)] if setup.count else sizes:
            for options in [setup.cpu | {"threads": 1}, *([setup.best] if setup.has_gpu else [])]:
                with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
                    yield from _measure(setup, scheme, cells, options, Path(folder))


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    axes = figure.subplots()
    rows = [row for row in rows if row["part"] == "write and audit"]
    for scheme, kernel in dict.fromkeys((row["scheme"], row["kernel"]) for row in rows):
        line = [row for row in rows if (row["scheme"], row["kernel"]) == (scheme, kernel)]
        axes.loglog(
            [row["cells"] for row in line], [row["per_second"] for row in line], "o-", label=f"{scheme}, {kernel}"
        )
    axes.loglog(list(PAPER), list(PAPER.values()), "kx--", label="the paper, on four cores")
    axes.set(xlabel="cells in the table", ylabel="writes a second, on one core or on the GPUs")
    axes.set_xscale("log", base=2)
    axes.legend()
