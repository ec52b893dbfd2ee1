"""`proofmill bench`: times the kernels and the jobs on this machine, and checks every result."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import proofmill
from proofmill.outputs import replacing, require_writable
from proofmill.terminal import printable
from proofmill_bench import (
    anonpass,
    belenios,
    curves,
    driver,
    everlasting,
    kernels,
    mix,
    plots,
    records,
    results,
    riposte,
    secret,
    service,
    shapes,
    verdict,
    verificatum,
)
from proofmill_bench.choices import Setup
from proofmill_bench.measuring import Row, with_speed_ups
from proofmill_bench.records import RECORDS
from proofmill_bench.results import Results
from proofmill_bench.tables import table

__all__ = ["main"]

AUDITS = "electionguard-1.0", "electionguard-2.0", "electionguard-2.0-p256", "helios", "mix"
SHAPES = {f"shapes-{family}": partial(shapes.run, family) for family in shapes.FAMILIES}
CASES: dict[str, Callable[[Setup], Iterator[Row]]] = {
    "kernels": kernels.modular,
    "curves": curves.run,
    "matrix": kernels.matrix,
    "expansion": kernels.expansion,
    "secret": secret.run,
    "timing": secret.timing,
    **{name: partial(records.verify, RECORDS[name]) for name in AUDITS},
    **{name: partial(belenios.run, RECORDS[name]) for name in ("belenios", "belenios-2048")},
    "mix-parties": mix.parties,
    "verificatum": verificatum.run,
    "everlasting": everlasting.run,
    "riposte": riposte.run,
    "riposte-record": partial(records.verify, RECORDS["riposte"]),
    "verdict": verdict.run,
    "anonpass": anonpass.run,
    "generate": records.generate,
    "convert": records.convert,
    "service": service.run,
    "service-overload": service.overload,
    "mix-study": mix.study,
    "mix-rsa": mix.rsa,
    "driver": driver.run,
    **SHAPES,
}
# These say nothing of a GPU, or take long, and run only when they are named.
NAMED_ONLY = {"timing", "service-overload", "mix-study", "mix-rsa", *SHAPES}
PAPERS: dict[str, plots.Plot] = {"mix-study": mix.plot, "everlasting": everlasting.plot, "riposte": riposte.plot}

WRONG, UNFINISHED = 1, 2


def main(
    cases: Sequence[str],
    as_json: bool,
    output: str | None,
    plot_folder: Path | None,
    load: Path | None,
    compare: Sequence[Path] | None,
    **choices: Any,
) -> int:
    def show(*lines: str) -> None:
        print(*map(printable, lines), sep="\n", file=sys.stderr if as_json else sys.stdout, flush=True)

    def save(content: object) -> None:
        if output:
            with replacing(output) as file:
                print(json.dumps(content, indent=2), file=file)

    cases = [each for case in cases for each in (SHAPES if case == "shapes" else [case])]
    if unknown := [case for case in cases if case not in CASES]:
        raise proofmill.UsageError(f"there is no case {unknown[0]}: choose among {', '.join(CASES)}")
    if (load or compare) and any(choices.values()):
        raise proofmill.UsageError("--load and --compare measure nothing, and take no option that says how to")
    if compare and plot_folder:
        raise proofmill.UsageError("a comparison has no plots")
    if output:
        require_writable(output)
        if Path(output).exists() and any(path.samefile(output) for path in compare or ([load] if load else [])):
            raise proofmill.UsageError(f"{output} is an input, and would be overwritten")
    if plot_folder:
        plots.prepare(plot_folder)

    if compare:
        old, new = (_read(path, cases) for path in compare)
        show(f"old: {_heading(old)}", f"new: {_heading(new)}")
        found: Results = {"cases": results.compare(old, new)}
    elif load:
        found = _read(load, cases)
        show(_heading(found))
    else:
        found = _measure(cases, Setup(**choices), show, save)
    if compare or load:
        for case, rows in found["cases"].items():
            show("", f"{case}:", *table(rows))
        save(found)
    if as_json:
        print(json.dumps(found, indent=2))
    if plot_folder:
        _draw(found, plot_folder)
    return 0 if compare else _status(found)


def _read(path: Path, cases: Sequence[str]) -> Results:
    found = results.read(path)
    for part in "cases", "errors":
        found[part] = {case: value for case, value in found[part].items() if case in cases or not cases}
    return found


def _heading(found: Results) -> str:
    return f"proofmill {found['version']} on {results.hardware(found)}"


def _measure(cases: Sequence[str], setup: Setup, show: Callable[..., None], save: Callable[[Results], None]) -> Results:
    """A case that fails keeps its rows so far, and the others go on. The file is written anew after each."""
    if setup.devices and not setup.best.on_gpu:
        raise proofmill.UsageError("GPUs can be chosen only if cuda is among the back ends")
    for way in setup.ways:
        # A back end that cannot be had stops the command now, with the reason.
        proofmill.Group("rfc3526-2048", **way.options)
    found = results.begin()
    seconds = found["pow_seconds"]
    about = f"one pow takes {seconds * 1e3:.2f} ms" if seconds else "no pows: pip install 'proofmill[bench]' adds GMP"
    show(f"{_heading(found)}; {about}", f"back ends: {', '.join(dict.fromkeys(way.backend for way in setup.ways))}")
    usual = [case for case in CASES if case not in NAMED_ONLY and (case != "driver" or setup.ray)]
    for case in dict.fromkeys(cases or usual):
        rows: list[Row] = []
        found["errors"][case] = "it was interrupted"
        try:
            for row in CASES[case](setup):
                rows.append({"case": case} | row)
            del found["errors"][case]
        except Exception as error:
            found["errors"][case] = str(error) if isinstance(error, proofmill.ProofmillError) else repr(error)
        finally:
            found["cases"][case] = with_speed_ups(rows)
            found["right"] &= case not in found["errors"] and all(row["right"] for row in rows)
            save(found)
        show("", f"{case}:", *table(found["cases"][case]))
        if case in found["errors"]:
            show(f"  stopped: {found['errors'][case]}")
    return found


def _draw(found: Results, folder: Path) -> None:
    """A wrong result's time means nothing, and is not drawn."""
    for case in CASES:
        rows = [row for row in found["cases"].get(case, []) if row["right"] and row["per_second"]]
        drawings: list[tuple[str, plots.Plot, list[Row]]] = [
            (f"{case}-throughput", plots.throughput, rows),
            (f"{case}-crossover", plots.crossover, plots.leads(rows)),
            (f"{case}-ceiling", plots.ceiling, [row for row in rows if row.get("share_of_ceiling")]),
            *([(case, PAPERS[case], rows)] if case in PAPERS else []),
        ]
        for name, plot, drawn in drawings:
            if drawn:
                plots.draw(plot, drawn, f"{case} on {results.hardware(found)}", folder / f"{name}.svg")


def _status(found: Results) -> int:
    complaints = [f"{case} did not finish: {error}" for case, error in found["errors"].items()]
    wrong = [case for case, rows in found["cases"].items() if not all(row["right"] for row in rows)]
    for complaint in complaints + [f"{case} has a wrong result; see the column 'right'" for case in wrong]:
        print(f"proofmill: {printable(complaint)}", file=sys.stderr)
    return WRONG if wrong else UNFINISHED if complaints else 0
