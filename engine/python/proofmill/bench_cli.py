"""`proofmill bench`. The package that does its work is imported only then."""

import argparse
from pathlib import Path
from typing import Any, get_args

from proofmill.arguments import command, json_flag, ray_flag
from proofmill.jobs import Backend

STATUSES = """exit status:
  0  every result was right
  1  a result was wrong
  2  a case did not finish, or nothing could be measured"""


def _bench(**options: Any) -> int:
    import proofmill_bench

    return proofmill_bench.main(**options)


def _number(text: str, least: int = 1) -> int:
    if not (text.isascii() and text.isdecimal() and least <= int(text) < 1 << 32):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {(1 << 32) - 1}")
    return int(text)


def _numbers(text: str, least: int = 1) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if any(len(part) > 1 and part.startswith("0") for part in parts):
        raise argparse.ArgumentTypeError(f"commas part a list, so write the thousands of {text!r} without them")
    return [_number(part, least) for part in parts]


def _backends(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(get_args(Backend)):
        raise argparse.ArgumentTypeError(f"choose among {', '.join(get_args(Backend))}")
    return names


def add_command(commands: Any) -> None:
    bench = command(commands, "bench", _bench, "time the kernels and the jobs on this machine", computes=False)
    bench.epilog, bench.formatter_class = STATUSES, argparse.RawDescriptionHelpFormatter
    bench.add_argument("cases", nargs="*", metavar="CASE", help="such as kernels or curves; a wrong name lists them")

    how = bench.add_argument_group("what to measure", "a list has commas, or its option is repeated")

    def several(flag: str, name: str, parse: Any, about: str, value: str = "N,...") -> None:
        how.add_argument(flag, dest=name, type=parse, action="extend", default=[], metavar=value, help=about)

    several("--backend", "backends", _backends, "cpu, portable, cuda (default: cpu, and cuda with a GPU)", "NAME,...")
    several("--threads", "threads", _numbers, "CPU threads (default: all cores)")
    several("--device", "devices", lambda text: _numbers(text, 0), "use these GPUs (default: all)")
    several("--count", "counts", _numbers, "ballots, or rows for the kernels (default: a few seconds' worth)")
    how.add_argument("--sweep", action="store_true", help="add 10, 100, 1000... items and portable to the defaults")
    how.add_argument("--runs", type=_number, metavar="N", help="timed runs after the warm-up (default: mostly 3 to 25)")
    how.add_argument("--peers", metavar="DIR", type=Path, help="time the programs there that the Makefile built")
    ray_flag(bench)

    json_flag(bench)
    bench.add_argument("--output", metavar="FILE", help="also write the JSON there")
    bench.add_argument("--plots", dest="plot_folder", metavar="DIR", type=Path, help="draw the results there, as SVG")
    saved = bench.add_mutually_exclusive_group()
    saved.add_argument("--load", metavar="FILE", type=Path, help="show or draw saved results, instead of measuring")
    saved.add_argument("--compare", nargs=2, metavar=("OLD", "NEW"), type=Path, help="compare two files of results")
