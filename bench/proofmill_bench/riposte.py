"""A Riposte server's writes a second by the size of its table, audit included: figure 3 of the paper."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proofmill import dpf
from proofmill_bench import openssl
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, beside, repeat, scratch, way_of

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

_p256 = cache(openssl.seconds)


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


def _reads_back(epoch: dpf.Epoch, servers: Sequence[dpf.Server], posts: dict[int, bytes], folder: Path) -> bool:
    tables = [folder / f"{number}.table" for number in range(epoch.servers)]
    for server, table in zip(servers, tables, strict=True):
        server.publish(table, [each.status().receipt for each in servers])
    return epoch.read(tables, backend="cpu").messages == posts


def _measure(setup: Setup, scheme: dpf.Scheme, cells: int, way: Way, folder: Path, stack: ExitStack) -> Iterator[Row]:
    def server(number: int, options: dict[str, Any]) -> dpf.Server:
        epoch.create_server(home := Path(tempfile.mkdtemp(dir=folder), "server"), number, folder / "secret")
        return stack.enter_context(dpf.Server(home, **options))

    epoch = dpf.Epoch.create(folder / "epoch.json", folder / "secret", scheme=scheme, cells=cells, min_writes=1)
    work, fewest, most = BATCHES[scheme]
    count = min(max(work // cells, fewest) * (4 if setup.best.on_gpu else 1), most, epoch.batch_limit)
    count = min(count, cells) if setup.counts else count
    names, shape = [f"client {number}" for number in range(count)], f"{scheme}, {cells:,} cells"
    places = [1 + number % (cells - 1) for number in range(count)]
    writes = dpf.Client(epoch, **setup.maker).write(names, names, places)
    others = [server(number, setup.maker) for number in range(1, epoch.servers)]
    more = [other.apply(batch) for other, batch in zip(others, writes.servers[1:], strict=True)]
    first: dpf.Server | None = None
    verdicts: object = None

    def trial() -> Iterator[Lap]:
        nonlocal first, verdicts
        if first:
            first.close()
        first = server(0, way.options)
        # The first pass builds tables and touches the memory. Undoing it is an expansion without the check.
        first.apply(writes.servers[0])
        with Lap("expansion", shape, count, "write") as undoing:
            first.abort()
        with Lap("write and audit", shape, count, "write") as whole:
            evidence = first.apply(writes.servers[0])
            verdicts = epoch.judge([evidence, *more], writes.notes, threads=way.threads)
            committed = first.commit(verdicts, save=False)
        for lap in [whole, undoing] if scheme == "tree" else [whole]:
            lap.right, lap.facts = committed.accepted == count, {"aes": first.status().kernel}
            yield lap

    rows, right = repeat(way, trial, warms_itself=True), True
    if first and cells <= READ_BACK_CELLS:
        for other in others:
            other.commit(verdicts)
        # These cells have one writer each.
        posts = {cell: name.encode() for cell, name in zip(places, names, strict=True) if cell + cells - 1 > count}
        right = _reads_back(epoch, [first, *others], posts, folder)
    peer = _peer(setup, epoch, count)
    for row in rows:
        rate, paper = row["per_second"], PAPER.get(cells) if scheme == "square-root" else None
        yield beside(row, *peer, row["seconds"] if way.on_gpu else None) | {
            "scheme": scheme,
            "cells": cells,
            "table_gb_per_second": None if scheme == "curve" else rate * epoch.table_bytes / 1e9,
            "times_the_paper": paper and rate / paper,
            "right": row["right"] and right,
        }


def run(setup: Setup) -> Iterator[Row]:
    """A count gives the cells, and bounds the writes."""
    for scheme, sizes in SIZES.items():
        for cells in sorted({max(count, 4) for count in setup.counts}) or sizes:
            for way in setup.per_core_ways:
                with scratch() as folder, ExitStack() as stack:
                    yield from _measure(setup, scheme, cells, way, folder, stack)


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    axes = figure.subplots()
    lines: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        if row["what"] == "write and audit":
            lines[f"{row['scheme']}, {way_of(row)}"][row["cells"]] = row["per_second"]
    for label, points in lines.items():
        axes.loglog(list(points), list(points.values()), "o-", label=label)
    axes.loglog(list(PAPER), list(PAPER.values()), "kx--", label="the paper, on four cores")
    axes.set(xlabel="cells in the table", ylabel="writes a second")
    axes.set_xscale("log", base=2)
    axes.legend()
