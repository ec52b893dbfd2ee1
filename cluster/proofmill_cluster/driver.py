"""The process that holds the job and the connection to Ray.

It reads one request from standard input, and writes lines of JSON: `["progress", …]`, then `["result", …]` or an
error's class and message. When standard input closes, it stops the job and leaves no process or file behind.
"""

import _thread
import json
import os
import secrets
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import ray

from proofmill import ProofmillError, _native
from proofmill_cluster import connection
from proofmill_cluster.scheduler import Scheduler

GRACE_SECONDS = 5


def _work(request: dict[str, Any], scratch: Path, progress: Callable[[str], None]) -> str:
    options = request["options"] | {"devices": []}
    progress(json.dumps({"phase": "starting Ray", "unit": "", "items": 0, "share": 0}))
    if request["address"] is None:
        connection.embed(scratch, options["threads"])
    else:
        connection.join(request["address"])
    os.chdir(request["folder"])
    key = secrets.token_bytes(32) if request["secret"] else None
    scheduler = Scheduler(options["backend"], options["threads"], key)
    result = json.loads(_native.remotely(request["job"], json.dumps(options), key, progress, scheduler.step))
    result["warnings"] += scheduler.warnings()
    return json.dumps(result)


def _vanish(scratch: Path) -> NoReturn:
    """This process leads the group that an embedded Ray's processes are in."""
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
    raise AssertionError("SIGKILL cannot be caught")


def _watch(scratch: Path, working: threading.Lock) -> None:
    os.read(sys.stdin.fileno(), 1)
    if working.locked():
        _thread.interrupt_main()
    time.sleep(GRACE_SECONDS)
    _vanish(scratch)


def main() -> None:
    scratch, request = Path.cwd(), json.loads(sys.stdin.readline())
    # Whatever Ray prints goes to the log.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def tell(kind: str, content: str) -> None:
        print(json.dumps([kind, content]), file=replies, flush=True)

    # A shell starts background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    working = threading.Lock()
    try:
        with working:
            threading.Thread(target=_watch, args=(scratch, working), daemon=True).start()
            try:
                reply = "result", _work(request, scratch, lambda text: tell("progress", text))
            except ProofmillError as error:
                reply = type(error).__name__, str(error)
            except Exception as error:
                reply = ProofmillError.__name__, f"Ray failed: {connection.cause(error)}"
        tell(*reply)
    finally:
        try:
            # A cluster frees the job's workers at once if it is told. An embedded one is simply ended.
            if request["address"] is not None:
                ray.shutdown()
        finally:
            _vanish(scratch)


if __name__ == "__main__":
    main()
