"""Drawing a case's rows."""

import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import proofmill
from proofmill_bench.choices import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plot = Callable[[Sequence[Row], "Figure"], None]
"""Draws rows on an empty figure."""


def prepare(folder: Path) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise proofmill.UsageError("plots need matplotlib. It comes with the extra: pip install '.[bench]'")
    folder.mkdir(parents=True, exist_ok=True)


def draw(plot: Plot, rows: Sequence[Row], title: str, out: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5), layout="constrained")
    plot(rows, figure)
    figure.suptitle(title)
    draft = out.with_name(f"{out.name}.draft")
    figure.savefig(draft, format="svg")
    draft.replace(out)
