"""Drawing rows of any case: throughput by size, a GPU's lead over the processor, and its share of the ceiling."""

import importlib.util
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import proofmill
from proofmill.outputs import replacing
from proofmill.terminal import printable
from proofmill_bench.measuring import Row, way_of, work_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Plot = Callable[[Sequence[Row], "Figure"], None]
"""Draws rows on an empty figure."""

COLUMNS = 3
PANEL_INCHES = 4.6, 3.6
STYLES = "o-", "s--", "^:", "D-.", "v--", "x:", "+-.", "*-"


def prepare(folder: Path) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise proofmill.UsageError("plots need matplotlib. It comes with the extra: pip install 'proofmill[bench]'")
    folder.mkdir(parents=True, exist_ok=True)


def draw(plot: Plot, rows: Sequence[Row], title: str, out: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    def plain(value: object) -> object:
        """A file's text is not to be read as a formula."""
        return printable(value).replace("$", r"\$") if isinstance(value, str) else value

    with rc_context({"axes.grid": True, "grid.alpha": 0.3, "axes.axisbelow": True, "legend.fontsize": "small"}):
        figure = Figure(figsize=(12, 5), layout="constrained")
        plot([{name: plain(value) for name, value in row.items()} for row in rows], figure)
        figure.suptitle(str(plain(title)))
        with replacing(out) as file:
            figure.savefig(file, format="svg")


def _grouped(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _panels(rows: Sequence[Row], figure: "Figure") -> list[tuple["Axes", list[Row]]]:
    """One for each thing that was timed."""
    groups = _grouped(rows, lambda row: row["what"])
    lines = math.ceil(len(groups) / COLUMNS)
    columns = math.ceil(len(groups) / lines)
    figure.set_size_inches(max(columns, 2) * PANEL_INCHES[0] + 2, lines * PANEL_INCHES[1] + 1)
    panels = [figure.add_subplot(lines, columns, 1 + place, title=what) for place, what in enumerate(groups)]
    return list(zip(panels, groups.values(), strict=True))


def _lines(rows: Sequence[Row], figure: "Figure", column: str, label: str) -> list[tuple["Axes", list[Row]]]:
    """A colour for each shape, and a style for each way."""
    from matplotlib import colormaps

    shapes = dict.fromkeys(row["shape"] or "" for row in rows)
    palette = colormaps["tab10" if len(shapes) <= 10 else "tab20"]
    colours = {shape: palette(place % palette.N) for place, shape in enumerate(shapes)}
    styles = dict(zip(dict.fromkeys(map(way_of, rows)), cycle(STYLES), strict=False))
    panels = _panels(rows, figure)
    for axes, own in panels:
        for shape, same in _grouped(own, lambda row: row["shape"] or "").items():
            for way, line in _grouped(same, way_of).items():
                line.sort(key=lambda row: row["size"])
                sizes, values = [row["size"] for row in line], [row[column] for row in line]
                axes.plot(sizes, values, styles[way], color=colours[shape], markersize=4)
                if column == "per_second":
                    slowest, fastest = ([row["size"] / end(row["times"]) for row in line] for end in (max, min))
                    axes.vlines(sizes, slowest, fastest, color=colours[shape])
        units = " or ".join(dict.fromkeys(f"{row['unit']}s" for row in own))
        axes.set(xscale="log", yscale="log", xlabel=units, ylabel=label.format(units=units))
    axes = panels[0][0]
    keys = [axes.plot([], [], color=colour, linewidth=6, label=shape)[0] for shape, colour in colours.items() if shape]
    keys += [axes.plot([], [], style, color="black", label=way)[0] for way, style in styles.items()]
    figure.legend(handles=keys, loc="outside right center")
    return panels


def throughput(rows: Sequence[Row], figure: "Figure") -> None:
    _lines(rows, figure, "per_second", "{units} a second")


def leads(rows: Sequence[Row]) -> list[Row]:
    """The GPUs' rows, each with its rate over the processor's best on the same work."""
    best: dict[tuple[object, ...], float] = defaultdict(float)
    for row in rows:
        if row["backend"] != "cuda":
            best[*work_of(row), row["via"]] = max(best[*work_of(row), row["via"]], row["per_second"])
    on_gpu = ((row, best[*work_of(row), row["via"]]) for row in rows if row["backend"] == "cuda")
    return [row | {"lead": row["per_second"] / theirs} for row, theirs in on_gpu if theirs]


def overtaking_size(line: Sequence[Row]) -> float | None:
    """Where the lead last rises past 1, on a straight line in log-log. None unless it does so between two sizes."""
    points = sorted((math.log(row["size"]), math.log(row["lead"])) for row in line)
    rises = [(low, high) for low, high in pairwise(points) if low[1] < 0 <= high[1]]
    if not rises or points[-1][1] < 0:
        return None
    (x0, y0), (x1, y1) = rises[-1]
    return math.exp(x0 - y0 * (x1 - x0) / (y1 - y0))


def crossover(rows: Sequence[Row], figure: "Figure") -> None:
    """Of the rows that `leads` gives."""
    for axes, own in _lines(rows, figure, "lead", "the GPU's rate over the processor's"):
        axes.axhline(1, color="black", linewidth=1)
        lines = _grouped(own, lambda row: f"{row['shape']}, {way_of(row)}").values()
        sizes = [(line[0]["shape"] or line[0]["what"], overtaking_size(line)) for line in lines]
        if notes := [f"{shape}: {size:,.0f}" for shape, size in sizes if size]:
            text = "\n".join(["overtakes at about", *notes])
            axes.text(0.98, 0.03, text, transform=axes.transAxes, ha="right", va="bottom", fontsize="small")


def ceiling(rows: Sequence[Row], figure: "Figure") -> None:
    """Each kernel at its best size."""
    for axes, own in _panels(rows, figure):
        bars = _grouped(own, lambda row: f"{row['shape']}\n{row['device'].partition(' (')[0]}")
        shares = [100 * max(row["share_of_ceiling"] for row in bar) for bar in bars.values()]
        axes.bar_label(axes.bar(list(bars), shares), fmt="%.0f%%")
        axes.set(ylim=(0, max(110, 1.1 * max(shares))), ylabel="% of the card's rate of multiplications")
        axes.axhline(100, color="black", linewidth=1)
