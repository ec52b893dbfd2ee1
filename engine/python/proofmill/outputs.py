"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from proofmill.errors import UsageError
from proofmill.jobs import StrPath

DRAFTS = ".proofmill-*.partial"
"""The names of files that are being written. A process that is killed leaves its draft behind."""


def require_writable(out: StrPath) -> None:
    """For before the long work whose result goes there."""
    path = Path(out)
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: its folder is missing or read-only")
    if path.exists() and not path.is_file():
        raise UsageError(f"cannot write {path}: it exists, and is not a regular file")


def require_outside(record: StrPath, *outputs: StrPath | None) -> None:
    """An output there would replace the record or one of its files, or change its digest."""
    for out in outputs:
        if out is not None and Path(os.path.realpath(out)).is_relative_to(os.path.realpath(record)):
            raise UsageError(f"cannot write {out}: that would change the record; name a place outside it")


@contextmanager
def replacing(out: StrPath) -> Iterator[TextIO]:
    require_writable(out)
    draft = Path(out).with_name(DRAFTS.replace("*", os.urandom(8).hex()))
    try:
        with draft.open("x", encoding="utf-8") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
