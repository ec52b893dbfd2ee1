"""Text files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from proofmill.errors import UsageError
from proofmill.jobs import StrPath


def require_writable(out: StrPath) -> None:
    """For before the long work whose result goes there."""
    path = Path(out)
    if not os.access(path.parent, os.W_OK) or (path.exists() and not path.is_file()):
        raise UsageError(f"cannot write {path}")


@contextmanager
def replacing(out: StrPath) -> Iterator[TextIO]:
    require_writable(out)
    draft = Path(out).with_name(f".proofmill-{secrets.token_hex(8)}.partial")
    try:
        with draft.open("x", encoding="utf-8") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
