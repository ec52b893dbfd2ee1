"""Cheats among enough ballots that a verifier gains by checking them in one batch, with random weights.

A batch pays from some 420 elements and equations on, or from some 330 elements where the equations must be solved.
"""

from .. import town
from .proofs import CANCEL
from .table import NAME, bump, negate, row, stray, unbump

ADA, OTHER = "cast-1/mayor/ada", "cast-2/council/di"


def crowd(ballots):
    """So many cast ballots under one guardian's key, and nothing else that takes time."""
    names = ["cast-1", "cast-2", *(f"extra-{i}" for i in range(1, ballots - 1))]
    voters = {name: town.VOTERS.get(name, town.VOTERS["cast-2"]) for name in names}
    return {"voters": voters, "tallied": False, "n": 1, "k": 1, "guardians": [1], "guardian-1/degree": 0}


CROWDS = {"1.0": crowd(6), "1.91": crowd(9), "2.0-egk-ec": crowd(24)}
# Each opened 1.0 selection has 28 elements and equations.
MANY_OPENED = {
    "voters": lambda _: dict.fromkeys(("challenged-1", "challenged-2", "challenged-3"), town.VOTERS["challenged-1"])
}


def batched(dialect, title, cheats, checks, **more):
    blames = " ".join(NAME.findall(" ".join(cheats)))
    return row(f"{title}, in a batch", CROWDS[dialect] | cheats, every=checks, only=dialect, blames=blames, **more)


def cancelling(first, second):
    return {first: bump, second: unbump}


def opened(title, cheats, checks):
    return row(f"{title}, in a batch", MANY_OPENED | cheats, v1=checks, only="1.0", blames="challenged-1 challenged-2")


TABLE = [
    batched("1.0", "alpha negated", {f"{ADA}/alpha": negate}, "4.A"),
    batched("1.0", "b1 negated", {f"{ADA}/proof/b1": negate}, "4.A"),
    batched("1.0", "two betas negated", {f"{ADA}/beta": negate, f"{OTHER}/beta": negate}, "4.A"),
    batched(
        "1.0",
        "a0 of two ballots times inverse squares",
        {f"{ADA}/proof/a0": stray(1), f"{OTHER}/proof/a0": stray(-1)},
        "4.A",
    ),
    batched("1.0", "limit proof's b negated", {"cast-1/mayor/proof/b0": negate}, "5.D"),
    batched("1.0", "errors in b1 of two ballots cancel", cancelling(f"{ADA}/proof/b1", f"{OTHER}/proof/b1"), "4.H"),
    batched(
        "1.0", "errors in a0 and a1 cancel", cancelling(f"{ADA}/proof/a0", f"{ADA}/proof/a1"), "4.E 4.F", why=CANCEL
    ),
    batched(
        "1.0", "errors in a0 and b0 cancel", cancelling(f"{ADA}/proof/a0", f"{ADA}/proof/b0"), "4.E 4.G", why=CANCEL
    ),
    batched(
        "1.0",
        "errors in a selection proof and a limit proof cancel",
        cancelling(f"{ADA}/proof/a0", "cast-1/mayor/proof/a0"),
        "4.E 5.F",
        why=CANCEL,
    ),
    batched(
        "1.0",
        "a non-member beside a false equation",
        {f"{ADA}/alpha": negate, f"{OTHER}/proof/b0": bump},
        "4.A 4.G",
        why="these are two cheats",
    ),
    opened(
        "errors in two openings cancel",
        cancelling(*(f"opened/challenged-{i}/mayor/ada/guardian-1/proof/b" for i in (1, 2))),
        "12.E",
    ),
    batched("1.91", "a0 negated", {f"{ADA}/proof/a0": negate}, "5.F"),
    batched("1.91", "errors in b0 of two ballots cancel", cancelling(f"{ADA}/proof/b0", f"{OTHER}/proof/b0"), "5.F"),
    batched("2.0-egk-ec", "alpha negated", {f"{ADA}/alpha": negate}, "5.A"),
    batched(
        "2.0-egk-ec", "two betas times inverse squares", {f"{ADA}/beta": stray(1), f"{OTHER}/beta": stray(-1)}, "5.A"
    ),
]
