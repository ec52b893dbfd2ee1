"""Runs a job's shards on Ray. It knows nothing of protocols: tasks, shards and replies are bytes.

The job runs in a child process, the driver. Ray reads its switches at import, installs signal handlers, and ends the
whole process when it loses the cluster's head; none of that may reach the caller.
"""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from proofmill import errors
from proofmill_cluster.switches import environment, require_privacy

__all__ = ["run"]

# A Unix socket's path has at most 103 bytes on some systems, and Ray adds 85 to the temporary folder's.
LONGEST_TEMPORARY_FOLDER = 18
PARTING_SECONDS = 10


def run(
    job: str, options: Mapping[str, Any], address: str | None, progress: Callable[[str], object], *, secret: bool
) -> str:
    """The result of the native `job` on the cluster at `address`, or on an embedded Ray if there is none."""
    if importlib.util.find_spec("ray") is None:
        raise errors.UsageError("Ray is not installed. It comes with the extra: pip install 'proofmill[ray]'")
    if secret and address not in (None, "auto"):
        require_privacy(str(address).rpartition(":")[0])
    request = {"job": job, "secret": secret, "options": options, "address": address, "folder": os.getcwd()}
    parent = None if len(tempfile.gettempdir()) <= LONGEST_TEMPORARY_FOLDER else "/tmp"
    with tempfile.TemporaryDirectory(prefix="pm", dir=parent, ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "driver.log")
        with _driver(Path(scratch), log, environment(Path(scratch), address, options["devices"])) as driver:
            assert driver.stdin
            assert driver.stdout
            print(json.dumps(request, default=os.fspath), file=driver.stdin, flush=True)
            for kind, content in map(json.loads, driver.stdout):
                if kind == "progress":
                    progress(content)
                elif kind == "result":
                    return str(content)
                else:
                    raise getattr(errors, kind)(content)
        last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise errors.ProofmillError(f"the Ray driver ended with status {driver.returncode}: {last_words}")


@contextmanager
def _driver(scratch: Path, log: Path, env: Mapping[str, str]) -> Iterator["subprocess.Popen[str]"]:
    """The driver winds up when its standard input closes, which happens even if this process is killed."""
    # Python and Ray both import from the folder that they start in, which must not be one with a record's files.
    with log.open("wb") as stderr:
        driver = subprocess.Popen(
            [sys.executable, "-m", "proofmill_cluster.driver"],
            cwd=scratch,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )
    try:
        yield driver
    finally:
        try:
            with suppress(subprocess.TimeoutExpired):
                driver.communicate(timeout=PARTING_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(driver.pid, signal.SIGKILL)
            driver.wait()
