"""The command line."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import proofmill
from proofmill import summary
from proofmill.terminal import printable, progress_bar

EXIT_STATUS = {"valid": 0, "invalid": 1, "incomplete": 3}
NOTHING_JUDGED = 2

EXIT_HELP = """exit status:
  0  valid: every check ran and passed
  1  invalid: a check failed
  2  nothing could be judged
  3  incomplete: nothing failed, but something is not proven"""


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


def _verify(path: str, as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        report = proofmill.verify(path, progress=progress, **options)
    try:
        _print(report.to_json().splitlines() if as_json else summary.report_lines(report))
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`. The exit status still tells the verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return EXIT_STATUS[report.verdict]


def _generate(**options: Any) -> int:
    with progress_bar() as progress:
        faulty = proofmill.generate(progress=progress, **options)
    _print(faulty)
    return 0


def _convert(**options: Any) -> int:
    with progress_bar() as progress:
        done = proofmill.convert(progress=progress, **options)
    _print([f"{done.format}: {done.ballots:,} ballots as rows, and {done.files:,} files as they were"])
    return 0


def _devices(as_json: bool) -> int:
    devices = proofmill.devices()
    _print(json.dumps(asdict(devices), indent=2).splitlines() if as_json else summary.device_lines(devices))
    return 0


def _bench(**options: Any) -> int:
    import proofmill_bench

    return proofmill_bench.main(**options)


def _whole_number(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


_whole_number.__name__ = "whole number"  # argparse puts this in its message


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="proofmill", description="Verify cryptographic records in bulk.")
    parser.add_argument("--version", action="version", version=f"proofmill {proofmill.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, about: str, *, computes: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".")
        sub.set_defaults(run=run)
        if computes:
            machine = sub.add_argument_group("where to compute")
            backends = get_args(proofmill.Backend)
            machine.add_argument("--backend", choices=backends, default="auto", help="auto: the GPUs, else the CPU")
            number(machine, "--threads", None, "CPU threads (default: all cores)")
            about = "use this GPU; may be repeated (default: all)"
            machine.add_argument(
                "--device", dest="devices", type=_whole_number, action="append", default=[], metavar="N", help=about
            )
        return sub

    def number(group: Any, flag: str, default: int | None, about: str, **more: Any) -> None:
        about += f" (default: {default})" if default else ""
        group.add_argument(flag, type=_whole_number, default=default, metavar="N", help=about, **more)

    def json_flag(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")

    def ray_flag(sub: argparse.ArgumentParser) -> None:
        about = "run on the Ray cluster whose head is at HOST:PORT, or with no address on an embedded Ray"
        sub.add_argument("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help=about)

    verify = command("verify", _verify, "audit an ElectionGuard record")
    verify.epilog, verify.formatter_class = EXIT_HELP, argparse.RawDescriptionHelpFormatter
    verify.add_argument("path", metavar="PATH", help="a folder, a zip, a tar (plain, gzip, xz, zstd) or a table")
    json_flag(verify)
    verify.add_argument("--exact", action="store_true", help="check every element and equation alone; slower")
    verify.add_argument("--allow-weak-group", action="store_true", help="do not hold a small group against a record")
    verify.add_argument("--failures", metavar="FILE", help="where failures after the first 10,000 go")
    verify.add_argument("--verdicts", metavar="FILE", help="write a verdict for each ballot: .parquet or .arrow")
    verify.add_argument("--checkpoint", metavar="DIR", help="keep finished shards there, and reuse those it has")
    ray_flag(verify)
    number(verify, "--shard-bytes", None, "bytes of files in a shard (default: 10 to 128 MiB, by dialect)")

    convert = command("convert", _convert, "write a record as one Arrow or Parquet table", computes=False)
    convert.add_argument("record", metavar="RECORD")
    convert.add_argument("out", metavar="OUT", help="a new .arrow or .parquet file")
    number(convert, "--threads", None, "CPU threads (default: all cores)")

    generate = command("generate", _generate, "write a test record")
    generate.add_argument("kind", metavar="KIND", help="electionguard-1.0 or electionguard-2.0")
    generate.add_argument("out", metavar="OUT", help="a new folder, .zip, .tar, .tar.gz, .tar.xz or .tar.zst")
    number(generate, "--count", None, "ballots", required=True)
    generate.add_argument("--group", metavar="NAME", help="modp (the default), or for electionguard-2.0 also p256")
    number(generate, "--faults", 0, "break one proof in each of N ballots, and print their ids")
    number(generate, "--challenged", 0, "open N ballots instead of casting them")
    number(generate, "--contests", 4, "contests on a ballot")
    number(generate, "--options", 5, "options in a contest")
    number(generate, "--votes", 1, "votes allowed in a contest")
    number(generate, "--seed", None, "write the same record every time")

    json_flag(command("devices", _devices, "list the CPU and the GPUs, and why any cannot be used", computes=False))

    bench = command("bench", _bench, "time the kernels and the audits on this machine")
    json_flag(bench)
    about = "kernels, curves, electionguard-1.0, electionguard-2.0, electionguard-2.0-p256 (default: those), driver"
    bench.add_argument("cases", nargs="*", metavar="CASE", help=about)
    ray_flag(bench)
    number(bench, "--count", None, "ballots, or rows for the kernels (default: a few seconds' worth)")
    bench.add_argument("--peers", metavar="DIR", type=Path, help="time the programs there that the Makefile built")
    bench.add_argument("--output", metavar="FILE", help="also write the JSON there")
    return parser


def _give_up(message: str, status: int) -> int:
    with suppress(OSError):
        os.write(
            sys.stderr.fileno(), f"proofmill: {printable(message)}\n".encode(sys.stderr.encoding, "backslashreplace")
        )
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    options = vars(_parser().parse_args(arguments))
    # A plain kill would leave a half-written output's temporary folder behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status: int = options.pop("run")(**options)
    except (proofmill.ProofmillError, OSError) as error:
        return _give_up(str(error), NOTHING_JUDGED)
    except KeyboardInterrupt:
        return _give_up("interrupted", 128 + signal.SIGINT)
    except Exception as error:
        # Python's own status for a crash is 1, which here accuses the record.
        return _give_up(f"internal error, so no verdict is given: {error!r}", NOTHING_JUDGED)
    return status
