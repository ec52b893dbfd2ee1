"""`proofmill bench`: times the kernels and the audits on this machine, and checks every result."""

import json
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import proofmill
from proofmill.outputs import replacing, require_writable
from proofmill_bench import (
    anonpass,
    audits,
    belenios,
    curves,
    driver,
    everlasting,
    kernels,
    mix,
    riposte,
    secret,
    service,
    verdict,
    verificatum,
    yardstick,
)
from proofmill_bench.choices import Row, Setup
from proofmill_bench.plots import Plot, draw, prepare
from proofmill_bench.tables import table

__all__ = ["main"]

CASES: dict[str, Callable[[Setup], Iterator[Row]]] = {
    "kernels": kernels.run,
    "curves": curves.run,
    "secret": secret.run,
    "timing": secret.timing,
    **{name: partial(audits.run, audit) for name, audit in audits.AUDITS.items()},
    **{name: partial(belenios.run, audit) for name, audit in belenios.AUDITS.items()},
    "verificatum": verificatum.run,
    "everlasting": everlasting.run,
    "riposte": riposte.run,
    "verdict": verdict.run,
    "anonpass": anonpass.run,
    "service": service.run,
    "service-overload": service.overload,
    "mix-study": mix.study,
    "mix-rsa": mix.rsa,
    "driver": driver.run,
}
# These say nothing of a GPU, or take long, and run only when they are named.
NAMED_ONLY = {"timing", "service-overload", "mix-study", "mix-rsa"}
PLOTS: dict[str, Plot] = {"mix-study": mix.plot, "everlasting": everlasting.plot, "riposte": riposte.plot}


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def main(cases: Sequence[str], as_json: bool, output: str | None, plots: Path | None, **options: Any) -> int:
    """Returns 1 if any result was wrong. Each figure is printed when its case ends."""
    if unknown := [case for case in cases if case not in CASES]:
        raise proofmill.UsageError(f"there is no case {unknown[0]}: choose among {', '.join(CASES)}")
    if output:
        require_writable(output)
    if plots:
        prepare(plots)
    setup = Setup(**options)
    results: dict[str, Any] = {
        "version": proofmill.__version__,
        "processor": _processor(),
        "devices": asdict(proofmill.devices()),
        "pow_seconds": yardstick.pow_seconds(),
        "cases": {},
    }

    def show(*lines: str) -> None:
        print(*lines, sep="\n", file=sys.stderr if as_json else sys.stdout, flush=True)

    seconds = results["pow_seconds"]
    about = f"one pow takes {seconds * 1e3:.2f} ms" if seconds else "no pows: pip install 'proofmill[bench]' adds GMP"
    show(f"{results['processor']}, {setup.cores} threads; {about}")
    usual = [case for case in CASES if case not in NAMED_ONLY and (case != "driver" or setup.ray)]
    for case in cases or usual:
        results["cases"][case] = rows = list(CASES[case](setup))
        show("", f"{case}:", *table(rows))
        if plots and case in PLOTS:
            draw(PLOTS[case], rows, f"{case} on {results['processor']}", plots / f"{case}.svg")

    results["right"] = all(row["right"] for rows in results["cases"].values() for row in rows)
    if output:
        with replacing(output) as file:
            print(json.dumps(results, indent=2), file=file)
    if as_json:
        print(json.dumps(results, indent=2))
    if not results["right"]:
        print("proofmill: a result was wrong; see the column 'right'", file=sys.stderr)
    return 0 if results["right"] else 1
