"""Belenios archives with one question of 1 among 5, beside belenios-tool if it is installed."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import proofmill
from proofmill_bench import audits
from proofmill_bench.audits import Audit
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

AUDITS = {
    "belenios": Audit("belenios", "ed25519", 10_000, "ballot", ("ballots",)),
    "belenios-2048": Audit("belenios", "belenios-2048", 1000, "ballot", ("ballots",)),
}
TOOL_BALLOTS = 200


def run(audit: Audit, setup: Setup) -> Iterator[Row]:
    rows = list(audits.run(audit, setup))
    tool = shutil.which(os.environ.get("BELENIOS_TOOL", "belenios-tool"))
    peer = _beside(tool, audit, setup) if tool else None
    if peer:
        peer = dict.fromkeys(rows[0]) | peer
        rows = [
            row | {"times the tool": peer["cpu_ms_each"] / ms if (ms := row["cpu_ms_each"]) else None}
            for row in [*rows, peer]
        ]
    yield from rows


def _beside(tool: str, audit: Audit, setup: Setup) -> Row | None:
    """The time on one ballot is taken off, so that starting does not count. Nothing if the tool lacks the group."""
    version = subprocess.run([tool, "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if version.startswith("2.0") and audit.group == "ed25519":
        return None

    def verify(count: int) -> tuple[float, float, bool]:
        with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
            proofmill.generate("belenios", Path(folder, "election.bel"), count=count, group=audit.group, **setup.cpu)
            wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run([tool, "election", "verify", "--dir", folder], capture_output=True, check=False)
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
            return time.perf_counter() - wall, cpu, done.returncode == 0

    (start_wall, start_cpu, _), (wall, cpu, right) = verify(1), verify(1 + TOOL_BALLOTS)
    seconds, each, one_pow = wall - start_wall, (cpu - start_cpu) / TOOL_BALLOTS, pow_seconds()
    return {
        "devices": f"belenios-tool {version}",
        "threads": 1,
        "unit": audit.unit,
        "units": TOOL_BALLOTS,
        "seconds": seconds,
        "per_second": TOOL_BALLOTS / seconds,
        "cpu_ms_each": 1e3 * each,
        "pows_each": each / one_pow if one_pow else None,
        "right": right,
    }
