"""The vocabulary of the tables: a row, and the ways of changing a value."""

import re
from dataclasses import dataclass, replace

from .. import town
from ..group import Element, Q

GENERATIONS = {"v1": ("0.95", "1.0"), "v191": ("1.91",), "v2": ("2.0-egk", "2.0-egk-ec")}
NAME = re.compile(r"(?:cast|challenged|discarded|extra|guardian)-\d+")


@dataclass(frozen=True)
class Case:
    title: str
    dialect: str
    cheats: dict
    checks: frozenset
    blames: frozenset | None

    def __str__(self):
        return f"{self.dialect}: {self.title}"


def row(title, cheats, *, every=None, blames=None, only=None, why=None, **checks):
    """One case for each dialect of the generations named: `v1`, `v191`, `v2`, or `every` for all not named.

    A generation's value lists the ids of the checks that fail; where they are several, `why` must give the reason.
    `blames` lists the ballots and guardians that the failures name, by default those at which the cheats start;
    `...` leaves that open, where no one of them is at fault.
    """
    if blames is None:
        blames = " ".join(match[1] for name in cheats if (match := re.match(rf"(?:opened/)?({NAME.pattern})/", name)))
    blames = None if blames is ... else frozenset(blames.split())
    cases = []
    for generation, dialects in GENERATIONS.items():
        ids = frozenset((checks.pop(generation, every) or "").split())
        if len(ids) > 1 and not why:
            raise ValueError(f"{title}: say why no check fails alone")
        cases += [Case(title, d, cheats, ids, blames) for d in dialects if ids and only in (None, d)]
    if checks or not cases:
        raise ValueError(f"{title}: names no known generation")
    return cases


def bump(value):
    """Another value of the same kind: an element times g, a number plus one, bytes with one bit flipped."""
    if isinstance(value, Element):
        return value * value.group.g
    return value[:-1] + bytes([value[-1] ^ 1]) if isinstance(value, bytes) else type(value)(value + 1)


def unbump(value):
    return value / value.group.g if isinstance(value, Element) else value - 1


def negate(x):
    """p − x, whose order is 2q."""
    return x.written_as(x.group.p - x.value)


def stray(exponent):
    """Multiplies by a square outside the group, which a Jacobi symbol cannot tell from a member."""
    return lambda x: x.written_as(x.value * pow(9, exponent * Q, x.group.p) % x.group.p)


def zero(x):
    return x.written_as(0)


def modulus(x):
    return x.written_as(x.group.p)


def plus_p(x):
    """The same residue. It fits 512 bytes if x is 1."""
    return x.written_as(x.value + x.group.p)


def plus_q(number):
    """The same residue. It fits 32 bytes if the number is below 189."""
    return number + Q


NON_MEMBERS = {"negated": negate, "times a square outside the group": stray(1), "0": zero, "p": modulus}


def without(item):
    return lambda items: [other for other in items if other != item]


def plus(item):
    return lambda items: [*items, item]


def change(key, how):
    return lambda mapping: mapping | {key: how(mapping[key])}


def vote_into_pad(ciphertext):
    """Adds a vote by changing A alone, which takes the secret key."""
    shift = ciphertext.unit ** pow(ciphertext.key.log, -1, Q)
    return replace(ciphertext, pad=ciphertext.pad / shift, vote=ciphertext.vote + 1)


def vote_into_data(ciphertext):
    return replace(ciphertext, data=ciphertext.data * ciphertext.unit, vote=ciphertext.vote + 1)


UNTALLIED = {"tallied": False, "voters": lambda voters: {n: v for n, v in voters.items() if v.state == town.CAST}}
