from collections.abc import Callable
from os import PathLike
from typing import Any, NoReturn, TypeAlias

_Path: TypeAlias = str | PathLike[str]
_Progress: TypeAlias = Callable[[str], object] | None

VERSION: str
BUILD: str
"""The version and a fingerprint of the sources. Only equal builds can work on one job."""

class Parcel:
    """A shard on its way to a worker."""

    @property
    def id(self) -> int: ...
    @property
    def stage(self) -> int:
        """Parcels with the same stage have the same task."""
    @property
    def name(self) -> str: ...
    @property
    def resident_bytes(self) -> int:
        """The bytes of content in `by_reference`: a tar's members have no place that a worker could read."""
    def task(self) -> bytes: ...
    def by_reference(self) -> bytes:
        """The shard as descriptors of its files."""
    def by_value(self) -> bytes:
        """The shard with its files' bytes."""

class Queue:
    """A job's shards. One may go to any number of workers: only the first reply counts."""

    def take(self, seconds: float) -> Parcel | None:
        """The next shard, or None if none is ready in time or the job has ended."""
    def finish(self, id: int, node: str, reply: bytes) -> None: ...
    def abandon(self, id: int, reason: str) -> None:
        """Give a shard up. The verdict is then at best incomplete, and a warning names the shard."""

class Outpost:
    """A worker's threads and GPUs. `options` is JSON with `backend`, `threads` and `devices`; `key` is the job's."""

    def __init__(self, options: str, key: bytes | None) -> None: ...
    @property
    def slots(self) -> int:
        """How many calls of `run` should be under way at once."""
    def run(self, task: bytes, shard: bytes) -> bytes | None:
        """The reply for `Queue.finish`, or None if this machine does not have the very files that the shard names."""

class Array:
    """A column of results. `pyarrow.array` and `polars.Series` take it without a copy."""

    @staticmethod
    def from_bytes(data: bytes, width: int) -> Array:
        """A copy of values of one width that stand side by side."""
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[Any, Any]: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> NoReturn: ...
    def to_list(self) -> list[Any]: ...

class Elements:
    def __len__(self) -> int: ...
    def encode(self) -> Array: ...
    def multi_power(self, scalars: object, name: str) -> bytes: ...
    def power(self, scalars: object, name: str) -> Array: ...

class Group:
    """The three arguments are JSON."""

    def __init__(self, choice: str, byte_order: str, options: str) -> None: ...
    def facts(self) -> tuple[bytes, bytes, bytes, str]:
        """The order, the generator, the identity and the device's name."""
    def contains(self, column: object, name: str) -> Array: ...
    def validate(self, column: object, name: str) -> Elements: ...
    def fixed_power(self, base: bytes, scalars: object, name: str) -> Array: ...
    def check(
        self, relation: str, columns: list[tuple[str, object]], exact: bool
    ) -> tuple[Array, Array, int, list[str]]:
        """Each row's verdict and reason, how many failed, and warnings."""

class Booth:
    """An everlasting-privacy election, ready for ballots."""

    def __init__(self, board: _Path, options: str) -> None: ...
    def facts(self) -> tuple[str, bytes]:
        """The manifest as JSON, and the election's hash."""
    def cast(self, credential: _Path, choice: int) -> bytes: ...

class Collector:
    """A board of one that is being filled."""

    def __init__(self, board: _Path, out: _Path, keep: bool, progress: _Progress) -> None: ...
    def add(self, ballot: bytes) -> str: ...
    def finish(self, close: bool, key: _Path | None) -> None: ...
    def discard(self) -> None:
        """Remove what was written, unless it is finished."""

def everlasting_secret(out: _Path, group: str, elections: int | None, options: str) -> bytes: ...
def everlasting_prepare(out: _Path, manifest: str, roll: bytes, options: str, progress: _Progress) -> str: ...
def hex_messages(column: object) -> str:
    """A column of strings or binary values as a JSON list of hex."""

def message_column(messages: str, binary: bool) -> Array:
    """The inverse. Unless `binary`, the messages must be UTF-8."""

def group_names() -> list[str]: ...
def locally(request: str, options: str, progress: _Progress) -> str: ...
def remotely(
    request: str, options: str, key: bytes | None, progress: _Progress, scheduler: Callable[[Queue], object]
) -> str:
    """`scheduler` is called on this thread until the job ends, and should return within a tenth of a second.

    With a `key` of 32 bytes every task, shard and reply is encrypted. Without one, a stage with secrets is refused.
    """

def convert(path: _Path, out: _Path, options: str, progress: _Progress) -> str: ...
def generate(out: _Path, recipe: str, options: str, progress: _Progress) -> str: ...
def devices() -> str: ...
def time_kernels(bits: int, rows: int, options: str) -> str: ...
def multiply_ceilings() -> str: ...
