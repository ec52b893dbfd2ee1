"""The parts that commands are made of."""

import argparse
from collections.abc import Callable
from typing import Any, get_args

from proofmill.jobs import Backend


def _whole_number(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


_whole_number.__name__ = "whole number"  # argparse puts this in its message


def command(
    commands: Any, name: str, run: Callable[..., int], about: str, *, computes: bool = True
) -> argparse.ArgumentParser:
    """`run` gets the arguments as keywords, and returns the exit status."""
    sub: argparse.ArgumentParser = commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".")
    sub.set_defaults(run=run)
    if computes:
        machine = sub.add_argument_group("where to compute")
        machine.add_argument(
            "--backend", choices=get_args(Backend), default="auto", help="auto: the GPUs for a large job"
        )
        threads_option(machine)
        about = "use this GPU; may be repeated (default: all)"
        machine.add_argument(
            "--device", dest="devices", type=_whole_number, action="append", default=[], metavar="N", help=about
        )
    return sub


def number(group: Any, flag: str, default: int | None, about: str, **more: Any) -> None:
    about += f" (default: {default})" if default else ""
    group.add_argument(flag, type=_whole_number, default=default, metavar="N", help=about, **more)


def kind_option(group: Any, flag: str, about: str) -> None:
    """A number that is passed on only if it is given."""
    group.add_argument(flag, type=_whole_number, default=argparse.SUPPRESS, metavar="N", help=about)


def threads_option(group: Any) -> None:
    number(group, "--threads", None, "CPU threads (default: all cores)")


def record_argument(sub: argparse.ArgumentParser, name: str) -> None:
    about = "a folder, a zip, a tar (plain, gzip, xz, zstd), a .bel, a Helios bundle or a table"
    sub.add_argument(name, metavar="RECORD", help=about)


def weak_group_flag(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--allow-weak-group", action="store_true", help="accept a small group, or short challenges")


def json_flag(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")


def ray_flag(sub: argparse.ArgumentParser) -> None:
    about = "run on the Ray cluster whose head is at HOST:PORT, or with no address on an embedded Ray"
    sub.add_argument("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help=about)
