"""The kernels on Arrow columns. They take variable time, so they are for public data only."""

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from proofmill import _native, jobs
from proofmill._native import Array
from proofmill.equations import Equation, Relation
from proofmill.errors import InputError
from proofmill.jobs import Backend


class _Array(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


class _Chunks(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Table(Protocol):
    """A pyarrow table or record batch, a Polars or pandas data frame, or a dict of columns."""

    def __getitem__(self, name: str, /) -> Any: ...


Column = _Array | _Chunks
"""A pyarrow array or chunked array, a Polars series, or anything else with Arrow's PyCapsule interface."""


def _name(column: Column, name: str | None, usual: str) -> str:
    return str(name or getattr(column, "name", None) or usual)


class Elements:
    """A column whose rows are all members of its group. It stays on the group's device."""

    def __init__(self, native: _native.Elements) -> None:
        self._native = native

    def __len__(self) -> int:
        return len(self._native)

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self._native.encode().__arrow_c_array__(requested_schema)

    def multi_power(self, scalars: Column, *, name: str | None = None) -> bytes:
        """The product of self[i] ** scalars[i]: on a curve, the multi-scalar multiplication."""
        return self._native.multi_power(scalars, _name(scalars, name, "scalars"))

    def power(self, scalars: Column, *, name: str | None = None) -> Array:
        """self[i] ** scalars[i] for each row."""
        return self._native.power(scalars, _name(scalars, name, "scalars"))


@dataclass(frozen=True)
class RowVerdicts:
    valid: Array
    """A boolean for each row."""
    reasons: Array
    """The first thing that is wrong with each row, or null."""
    failed: int
    """How many rows are not valid."""

    def __bool__(self) -> bool:
        """Whether every row is valid."""
        return self.failed == 0

    def failures(self) -> dict[int, str]:
        return {row: reason for row, reason in enumerate(self.reasons.to_list()) if reason is not None}


class Group:
    """A group of prime order, written multiplicatively, with the threads and devices that compute in it.

    `group` is one of `proofmill.GROUPS`, or (p, q, g) for the subgroup of order q modulo p. Scalars are integers, or
    bytes in `byteorder`, and must be below the order. In all methods, `name` is what an error calls the column.
    """

    def __init__(
        self,
        group: str | tuple[int, int, int],
        *,
        byteorder: Literal["big", "little"] = "big",
        backend: Backend = "auto",
        threads: int | None = None,
        devices: Sequence[int] = (),
        allow_weak_group: bool = False,
    ) -> None:
        options = jobs.machine(backend, threads, devices, allow_weak_group=allow_weak_group)
        self._native = _native.Group(json.dumps(jobs.group(group)), json.dumps(byteorder), options)
        order, self.generator, self.identity, self.device = self._native.facts()
        self.order = int.from_bytes(order, "big")
        self.element_bytes, self.scalar_bytes = len(self.generator), len(order)

    def contains(self, elements: Column, *, name: str | None = None) -> Array:
        """Whether each row is the canonical encoding of a member. A null is not."""
        return self._native.contains(elements, _name(elements, name, "elements"))

    def validate(self, elements: Column, *, name: str | None = None) -> Elements:
        """The column on the device. Raises `InputError`, naming the first row that is not a member."""
        return Elements(self._native.validate(elements, _name(elements, name, "elements")))

    def fixed_power(self, scalars: Column, base: bytes | None = None, *, name: str | None = None) -> Array:
        """base ** scalars[i] for each row, from a table that is kept. The base is the generator if none is given."""
        base = self.generator if base is None else base
        return self._native.fixed_power(base, scalars, _name(scalars, name, "scalars"))

    def check(self, table: Table, equations: Iterable[Equation], *, exact: bool = False) -> RowVerdicts:
        """Whether each row's elements are members, its scalars are below the order, and all the equations hold.

        `exact` checks every element and equation alone, and gives the same verdicts.
        """
        relation = Relation(list(equations), self.order, self.identity)
        columns = [(name, _column(table, name)) for name in relation.columns]
        valid, reasons, failed, notes = self._native.check(relation.to_json(), columns, exact)
        for note in notes:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
        return RowVerdicts(valid, reasons, failed)


def _column(table: Table, name: str) -> Any:
    try:
        return table[name]
    except Exception as error:  # Each library has an error of its own for this.
        raise InputError(f'column "{name}" cannot be taken from the table: {error}') from error
