"""Belenios archives with one question of 1 among 5, beside belenios-tool if it is installed."""

import os
import shutil
import subprocess
from collections.abc import Iterator

from proofmill_bench import records
from proofmill_bench.choices import Setup
from proofmill_bench.measuring import Row, beside, children_seconds, scratch

TOOL_BALLOTS = 200


def run(record: records.Record, setup: Setup) -> Iterator[Row]:
    tool = shutil.which(os.environ.get("BELENIOS_TOOL", "belenios-tool"))
    peer = _peer(tool, record, setup) if tool else None
    for row in records.verify(record, setup):
        yield beside(row, *peer) if peer and row["backend"] != "cuda" else row


def _peer(tool: str, record: records.Record, setup: Setup) -> tuple[str, float] | None:
    """The time on one ballot is taken off, so that starting does not count. Nothing if the tool lacks the group."""
    version = subprocess.run([tool, "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if version.startswith("2.0") and record.group == "ed25519":
        return None

    def seconds(count: int) -> float:
        with scratch() as folder:
            record.write(folder / "election.bel", count, **setup.maker)
            before = children_seconds()
            subprocess.run([tool, "election", "verify", "--dir", folder], capture_output=True, check=True)
            return children_seconds() - before

    return f"belenios-tool {version}", (seconds(1 + TOOL_BALLOTS) - seconds(1)) / TOOL_BALLOTS
