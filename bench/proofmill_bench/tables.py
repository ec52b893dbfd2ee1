"""Rows as aligned text."""

from collections.abc import Sequence

from proofmill.terminal import printable
from proofmill_bench.measuring import Row

# They say what other columns do, or too much for a table.
HIDDEN = {"case", "backend", "times", "scheme", "cells", "roll", "kind", "messages", "routers", "bits"}
SHARES = {"spread", "share_of_ceiling"}
# Where all rows agree on these, they go above the table.
HEADING = "shape", "via", "device", "threads", "unit", "runs", "peer", "old_threads", "new_threads"


def _cell(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int | float):
        return f"{value:.0%}" if name in SHARES else f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"
    return "" if value is None else printable(str(value))


def _flat(row: Row) -> Row:
    flat: Row = {}
    for name, value in row.items():
        if name == "phases":
            flat |= {f"{phase}_s": seconds or None for phase, seconds in (value or {}).items()}
        elif name not in HIDDEN:
            flat[name] = value
    return flat


def table(rows: Sequence[Row]) -> list[str]:
    """A column with no value is left out."""
    rows = [_flat(row) for row in rows]
    every = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in every if any(row.get(name) is not None for row in rows)]
    shared = [name for name in names if name in HEADING and all(row.get(name) == rows[0].get(name) for row in rows)]
    columns = []
    for name in sorted((name for name in names if name not in shared), key=lambda name: name == "right"):
        cells = [printable(name).replace("_", " "), *(_cell(name, row.get(name)) for row in rows)]
        align = str.ljust if any(isinstance(row.get(name), str) for row in rows) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    heading = "; ".join(f"{name.replace('_', ' ')}: {_cell(name, rows[0][name])}" for name in shared)
    return [f"  {line}".rstrip() for line in (heading, *map("  ".join, zip(*columns, strict=True))) if line]
