"""The auditor's commands: `verify` and `lookup`."""

import argparse
import os
import shlex
from pathlib import Path
from typing import Any

import proofmill
from proofmill import summary
from proofmill.arguments import command, json_flag, number, ray_flag, record_argument, weak_group_flag
from proofmill.outputs import require_outside, require_writable
from proofmill.terminal import json_lines, print_lines, progress_bar

EXIT_STATUS = {"valid": 0, "invalid": 1, "incomplete": 3}
MOST_TRACKER_BYTES = 64 << 20

VERIFY_STATUSES = """exit status:
  0  valid: every check ran and passed
  1  invalid: a check failed
  2  nothing could be judged
  3  incomplete: nothing failed, but something is not proven"""

LOOKUP_STATUSES = """exit status:
  0  every ballot is counted, in a valid record
  1  a ballot is missing, invalid or not counted, or the record is invalid
  2  nothing could be judged
  3  every ballot is there, but the record is incomplete"""


def _verify(path: str, as_json: bool, html: str | None, **options: Any) -> int:
    if html:
        require_outside(path, html)
        require_writable(html)
    with progress_bar() as progress:
        report = proofmill.verify(path, progress=progress, **options)
    print_lines(report.to_json().splitlines() if as_json else summary.report_lines(report))
    if html:
        # The page is passed on, so it does not show the folders of this machine.
        again = ["proofmill", "verify", f"./{Path(os.path.abspath(path)).name}", "--expect-digest", report.digest]
        proofmill.write_html(report, html, shlex.join(again + ["--allow-weak-group"] * options["allow_weak_group"]))
    return EXIT_STATUS[report.verdict]


def _read_trackers(path: str) -> list[str]:
    with open(path, "rb") as file:
        data = file.read(MOST_TRACKER_BYTES + 1)
    if len(data) > MOST_TRACKER_BYTES:
        raise proofmill.InputError(f"{path}: a file of trackers has at most {MOST_TRACKER_BYTES >> 20} MiB")
    try:
        return [line.strip() for line in data.decode("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise proofmill.InputError(f"{path}: it is not UTF-8 text; save it with that encoding") from None


def _lookup(path: str, trackers: list[str], file: str | None, as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        found = proofmill.lookup(path, trackers + (_read_trackers(file) if file else []), progress=progress, **options)
    print_lines(json_lines(found) if as_json else summary.lookup_lines(found))
    if any(ballot.standing not in ("counted", "unproven") for ballot in found.ballots):
        return EXIT_STATUS["invalid"]
    return 0 if found else EXIT_STATUS[found.report.verdict] or EXIT_STATUS["incomplete"]


def _add_audit_options(sub: argparse.ArgumentParser, statuses: str) -> None:
    sub.epilog, sub.formatter_class = statuses, argparse.RawDescriptionHelpFormatter
    record_argument(sub, "path")
    json_flag(sub)
    sub.add_argument("--expect-digest", metavar="SHA256", help="give no verdict on a record with another digest")
    weak_group_flag(sub)
    sub.add_argument("--checkpoint", metavar="DIR", help="keep finished shards there, and reuse those it has")
    ray_flag(sub)


def add_commands(commands: Any) -> None:
    verify = command(commands, "verify", _verify, "audit a record")
    _add_audit_options(verify, VERIFY_STATUSES)
    verify.add_argument("--html", metavar="FILE", help="also write the report as a page to read and print")
    verify.add_argument("--exact", action="store_true", help="check every element and equation alone; slower")
    verify.add_argument("--failures", metavar="FILE", help="where failures after the first 10,000 go")
    verify.add_argument("--verdicts", metavar="FILE", help="write a verdict for each ballot: .parquet or .arrow")
    number(verify, "--shard-bytes", None, "bytes of files in a shard (default: by the kind of record)")

    lookup = command(commands, "lookup", _lookup, "audit a record, and say whether these ballots are counted in it")
    _add_audit_options(lookup, LOOKUP_STATUSES)
    lookup.add_argument("trackers", nargs="*", metavar="TRACKER", help="a ballot's tracker or confirmation code")
    lookup.add_argument("--file", metavar="FILE", help="also look up the tracker on each of its lines")
