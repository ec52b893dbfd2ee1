"""A Sigma protocol's equations over a table's columns, written with Python's operators.

g ** scalar("response") == element("commitment") * element("key") ** challenge
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from proofmill.errors import UsageError

Algorithm = Literal["sha256", "sha384", "sha512"]
_Named = str | bytes
"""A column's name, or a constant."""
_Part = _Named | tuple[str, int]
_Variable = str | tuple[Algorithm, tuple[_Part, ...]]
"""A column of scalars, or a digest."""


class Scalar:
    """A polynomial in columns and digests, modulo the group's order."""

    def __init__(self, terms: Sequence[tuple[int, tuple[_Variable, ...]]]) -> None:
        # A term whose coefficient is zero stays, so that its columns are still checked.
        merged: dict[tuple[_Variable, ...], int] = defaultdict(int)
        for coefficient, factors in terms:
            merged[tuple(sorted(factors, key=repr))] += coefficient
        self._terms = tuple((coefficient, factors) for factors, coefficient in merged.items())

    @staticmethod
    def _of(value: "Scalar | int") -> "Scalar":
        if not isinstance(value, Scalar | int):
            raise TypeError(f"expected a scalar or an integer, not {type(value).__name__}")
        return value if isinstance(value, Scalar) else Scalar([(value, ())])

    def __add__(self, other: "Scalar | int") -> "Scalar":
        return Scalar(self._terms + self._of(other)._terms)

    def __mul__(self, other: "Scalar | int") -> "Scalar":
        return Scalar([(a * b, x + y) for a, x in self._terms for b, y in self._of(other)._terms])

    def __neg__(self) -> "Scalar":
        return self * -1

    def __sub__(self, other: "Scalar | int") -> "Scalar":
        return self + -other

    def __rsub__(self, other: int) -> "Scalar":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: "Scalar | int") -> "Equation":  # type: ignore[override]
        return Equation(self - self._of(other))


class Element:
    """A product of powers of columns and constants."""

    def __init__(self, powers: Sequence[tuple[_Named, Scalar]]) -> None:
        self._powers = tuple(powers)

    def __mul__(self, other: "Element") -> "Element":
        if not isinstance(other, Element):
            raise TypeError("groups are written multiplicatively, on curves too: use * for a sum, ** for a multiple")
        return Element(self._powers + other._powers)

    def __pow__(self, exponent: Scalar | int) -> "Element":
        return Element([(base, inner * exponent) for base, inner in self._powers])

    def __truediv__(self, other: "Element") -> "Element":
        return self * other**-1

    def __eq__(self, other: "Element") -> "Equation":  # type: ignore[override]
        return Equation(self / other)


@dataclass(frozen=True, eq=False)
class Equation:
    """That a scalar is zero, or an element the identity."""

    _neutral: Scalar | Element

    def __bool__(self) -> NoReturn:
        raise TypeError("an equation has no truth value: list each one, instead of using 'and', '!=' or a == b == c")


def element(column_or_constant: _Named) -> Element:
    """The column of elements with this name, or the element with this encoding."""
    return Element([(column_or_constant, Scalar._of(1))])


def scalar(column: str) -> Scalar:
    if not isinstance(column, str):
        raise TypeError("scalar() takes a column's name; a constant is a plain integer")
    return Scalar([(1, (column,))])


def digest(algorithm: Algorithm, *parts: _Part) -> Scalar:
    """The hash of the parts, with nothing between them, as a number modulo the order: a challenge.

    A part is a column's name, a name with the length that its values must have, or a constant (`bytes`). Only one
    may have any length: with two, bytes could be moved from one to the other. A column of elements has its group's.
    """
    return Scalar([(1, ((algorithm, parts),))])


def _place[T: Hashable](places: dict[T, int], key: T) -> int:
    return places.setdefault(key, len(places))


class Relation:
    """Equations in the engine's form, in which everything has a number."""

    def __init__(self, equations: Sequence[Equation], order: int, identity: bytes) -> None:
        if not all(isinstance(equation, Equation) for equation in equations):
            raise UsageError("an equation is made with == between two elements, or between two scalars")
        self._order, self._identity = order, identity
        self.columns: dict[str, int] = {}
        self._variables: dict[_Variable, int] = {}
        sides = [equation._neutral for equation in equations]
        bases = dict.fromkeys(base for side in sides if isinstance(side, Element) for base, _ in side._powers)
        self._element_columns = names = [base for base in bases if isinstance(base, str)]
        constants = [base for base in bases | {identity: None} if not isinstance(base, str)]
        self._bases = {base: index for index, base in enumerate([*names, *constants])}
        self._fields: dict[str, Any] = {
            "elements": [_place(self.columns, name) for name in names],
            "constants": [constant.hex() for constant in constants],
            "equations": [self._product(x) if isinstance(x, Element) else {"zero": self._sum(x)} for x in sides],
        }
        self._fields["scalars"] = [self._variable(variable) for variable in self._variables]

    def to_json(self) -> str:
        return json.dumps(self._fields)

    def _sum(self, polynomial: Scalar) -> list[tuple[str, list[int]]]:
        width = (self._order.bit_length() + 7) // 8
        return [
            ((coefficient % self._order).to_bytes(width, "big").hex(), [_place(self._variables, x) for x in factors])
            for coefficient, factors in polynomial._terms
        ]

    def _product(self, product: Element) -> dict[str, Any]:
        """A column that stands alone, as a commitment does, goes to the left, where its exponent is short."""
        powers: dict[_Named, Scalar] = defaultdict(lambda: Scalar([]))
        for base, exponent in product._powers:
            powers[base] += exponent
        alone = (base for base, x in powers.items() if isinstance(base, str) and x._terms in (((1, ()),), ((-1, ()),)))
        left = next(alone, None)
        sign = 1 if left is None else -powers.pop(left)._terms[0][0]
        right = [(self._bases[base], self._sum(exponent * sign)) for base, exponent in powers.items()]
        return {"product": [self._bases[self._identity if left is None else left], right]}

    def _variable(self, variable: _Variable) -> dict[str, Any]:
        if isinstance(variable, str):
            return {"column": _place(self.columns, variable)}
        algorithm, parts = variable
        if len(loose := [p for p in parts if isinstance(p, str) and p not in self._element_columns]) > 1:
            raise UsageError(f'a digest may have only one part of any length: give one, as in ("{loose[0]}", 32)')

        def part(named: _Part) -> dict[str, Any]:
            if isinstance(named, bytes):
                return {"constant": named.hex()}
            name, length = (named, None) if isinstance(named, str) else named
            return {"column": [_place(self.columns, name), length]}

        return {"digest": [algorithm, [*map(part, parts)]]}
