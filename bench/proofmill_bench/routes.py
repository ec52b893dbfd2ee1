"""One job through Python, the command line, Ray or the service."""

import json
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import proofmill
from proofmill_bench.choices import Via, Way
from proofmill_bench.measuring import Lap, children_seconds, scratch

COMMAND = sys.executable, "-P", "-m", "proofmill"
# A process inherits its parent's peak memory, so a small one stands between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
RESIDENT_UNIT = 1 if sys.platform == "darwin" else 1 << 10


@dataclass(frozen=True)
class Desk:
    settings: dict[str, Any]
    operation: str
    requests: Sequence[Any]
    check: Callable[[list[Any]], bool]
    """Of the answers."""


@dataclass(frozen=True)
class Job:
    """Each function gets a new folder for its outputs, which `prepare` has filled."""

    what: str
    call: Callable[..., Any] | None = None
    """It also gets the way's options."""
    arguments: Callable[[Path], Sequence[object]] | None = None
    parse: Callable[[str], Any] = str
    """From what the command prints to what the call returns."""
    check: Callable[[Any, Path], bool] = lambda *_: False
    prepare: Callable[[Path], object] = lambda _: None
    options: Sequence[str] = ("backend", "threads", "devices", "ray")
    """Those that it takes."""
    desk: Desk | None = None
    size: int | None = None
    """If it takes fewer items than the record has."""

    def ways(self, local: Sequence[Way], ray: Way | None) -> Iterator[Way]:
        routes: dict[Via, object] = {"python": self.call, "command": self.arguments, "service": self.desk}
        for way in local:
            if "backend" in self.options or way.backend == "cpu":
                yield from (replace(way, via=via) for via, route in routes.items() if route)
        if ray and self.call and "ray" in self.options:
            yield ray


def run(job: Job, way: Way, blank: Lap) -> Iterator[Lap]:
    lap = replace(blank)
    options = {name: value for name, value in (way.options | {"ray": way.ray}).items() if name in job.options}
    with scratch() as folder:
        job.prepare(folder)
        if way.via == "service" and job.desk:
            lap.right = job.desk.check(_served(job.desk, folder, _flags(options), lap))
        elif way.via == "command" and job.arguments:
            lap.right = job.check(job.parse(_commanded([*job.arguments(folder), *_flags(options)], lap)), folder)
        elif job.call:
            with lap:
                result = job.call(folder, **options)
            lap.right = job.check(result, folder)
    yield lap


def _flags(options: dict[str, Any]) -> list[str]:
    devices = [f"--device={ordinal}" for ordinal in options.get("devices", ())]
    return [f"--{name}={options[name]}" for name in ("backend", "threads") if name in options] + devices


def _commanded(arguments: Sequence[object], lap: Lap) -> str:
    command = [sys.executable, "-I", "-S", "-c", LAUNCHER, *COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    *errors, usage = done.stderr.splitlines()
    if done.returncode not in (0, 1):
        raise proofmill.ProofmillError(f"{lap.what} of {lap.shape} ended with {done.returncode}: {' '.join(errors)}")
    lap.seconds, lap.cpu_seconds, resident = map(float, usage.split())
    lap.facts = {"peak_mib": resident * RESIDENT_UNIT / 2**20}
    return done.stdout


def _served(desk: Desk, folder: Path, flags: Sequence[str], lap: Lap) -> list[Any]:
    """The clock covers the requests. The CPU time is the service's, from its start to its end."""
    from proofmill.service import Client

    (folder / "token").touch(0o600)
    (folder / "token").write_text(token := secrets.token_hex(16))
    settings = {"version": 1, "listen": "127.0.0.1:0", "desks": {"desk": desk.settings}}
    (folder / "service.json").write_text(json.dumps(settings))
    before, pipe = children_seconds(), subprocess.PIPE
    with subprocess.Popen([*COMMAND, "serve", folder, *flags], stdout=pipe, stderr=pipe, text=True) as service:
        try:
            assert service.stdout
            if not (announced := service.stdout.readline().split()):
                raise proofmill.ProofmillError(f"the service did not start: {service.communicate()[1].strip()}")
            with Client(announced[-1], token) as client, lap:
                answers = [client.ask("desk", desk.operation, rows) for rows in desk.requests]
        finally:
            service.terminate()
    lap.cpu_seconds = children_seconds() - before
    return answers
