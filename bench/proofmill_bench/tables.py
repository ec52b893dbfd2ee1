"""Rows as aligned text."""

from collections.abc import Sequence

from proofmill_bench.choices import Row


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value)


def table(rows: Sequence[Row]) -> list[str]:
    """A column with no value is left out."""
    names = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
    columns = []
    for name in sorted(names, key=lambda name: name == "right"):
        cells = [name.replace("_", " "), *(_cell(row.get(name)) for row in rows)]
        align = str.ljust if any(isinstance(row.get(name), str) for row in rows) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return ["  " + "  ".join(line) for line in zip(*columns, strict=True)]
