"""`proofmill serve`."""

import json
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from proofmill import jobs
from proofmill.arguments import command, ray_flag, weak_group_flag
from proofmill.terminal import print_lines, warning_lines


def _serve(folder: str, init: bool, listen: str | None, ray: bool | str, **options: Any) -> int:
    where = {"folder": jobs.path(folder), "listen": listen}
    if init:
        jobs.run({"service": {"init": where}}, options | {"backend": "cpu", "devices": []})
        print_lines([f"wrote {Path(folder, 'service.json')}, with a token and keys beside it"])
        return 0
    with tempfile.TemporaryDirectory(prefix="proofmill-serve-") as control:
        ready, drain, announced = Path(control, "ready"), Path(control, "drain"), False

        def wind_up(*_: object) -> None:
            """The first signal to a service that listens drains it. Any other interrupts."""
            if drain.exists() or not ready.exists():
                raise KeyboardInterrupt
            drain.touch()

        def announce(_: jobs.Progress) -> None:
            nonlocal announced
            if not announced and (announced := ready.exists()):
                print(f"listening on {ready.read_text().strip()}", flush=True)

        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, wind_up)
        order = {"serve": where | {"control": jobs.path(control)}}
        result = json.loads(jobs.run({"service": order}, options, ray, announce, secret=True))
    print_lines(warning_lines(result["warnings"]), sys.stderr)
    return 0


def add_command(commands: Any) -> None:
    serve = command(commands, "serve", _serve, "answer record batches over Arrow Flight, until SIGTERM")
    about = "with service.json, the token and the desks' state (default: %(default)s)"
    serve.add_argument("folder", nargs="?", default="proofmill-service", metavar="DIR", help=about)
    serve.add_argument("--init", action="store_true", help="write keys and a configuration there, and stop")
    about = "in place of the configuration's; port 0 takes a free one, and any address but loopback needs TLS"
    serve.add_argument("--listen", metavar="IP:PORT", help=about)
    weak_group_flag(serve)
    ray_flag(serve)
