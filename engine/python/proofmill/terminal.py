"""Writing to a terminal: text that stays text, and a progress bar."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TextIO

from proofmill.jobs import Progress

BAR_WIDTH = 20


def printable(text: str) -> str:
    """The text with control and direction characters escaped, so that a record cannot redraw the screen."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    try:
        stream.writelines(f"{printable(line)}\n" for line in lines)
        stream.flush()
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`. The exit status still tells how the command went.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def json_lines(value: object) -> list[str]:
    """What `--json` prints. A dataclass becomes an object."""
    return json.dumps(value, indent=2, default=asdict).splitlines()


def warning_lines(warnings: Iterable[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


class ProgressBar:
    """One line on standard error. Shards finish in bursts, so the rate is taken at the end of the last one."""

    def __init__(self) -> None:
        self._last = Progress("", "", 0, 0.0)
        self._began = self._advanced = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.phase != self._last.phase:
            self._began = now
        if progress != self._last:
            self._last, self._advanced = progress, now
        line = progress.phase
        if progress.share > 0 and (spent := self._advanced - self._began) > 0:
            line += f" [{'#' * int(progress.share * BAR_WIDTH):{BAR_WIDTH}}] {progress.share:4.0%}"
            if progress.unit:
                line += f"  {progress.items / spent:,.0f} {progress.unit}/s"
            line += f"  {duration(max(0.0, self._began + spent / progress.share - now))} left"
        else:
            line += f"  {duration(now - self._began)}"
        self.show(line)

    @staticmethod
    def show(line: str) -> None:
        print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None] | None]:
    """A bar that is wiped at the end, or none if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield ProgressBar()
    finally:
        ProgressBar.show("")
