"""Cheats in a ballot's ciphertexts and range proofs.

At `ADA` the vote is 1, so branch 0 is simulated; at `WRITE_IN` the vote is 0, and branch 1 is.
"""

from dataclasses import replace

from ..group import Q
from .table import NON_MEMBERS, bump, change, negate, plus, plus_p, plus_q, row, stray, unbump

ADA, WRITE_IN, MAYOR = "cast-1/mayor/ada", "cast-1/mayor/write-in", "cast-1/mayor"
EQUATIONS = {"a0": "4.E", "a1": "4.F", "b0": "4.G", "b1": "4.H"}
MEMBERS = {"v1": "4.A", "v191": "5.D", "v2": "5.A"}
# In 2.0 a challenge need only be below 2^256.
C_RANGE = {"v1": "4.C", "v191": "5.E"}
RANGE = C_RANGE | {"v2": "5.C"}
CANCEL = "each of the two errors is a failure of its own"


def selection(equation):
    return {"v1": equation, "v191": "5.F", "v2": "5.D"}


def limit(equation):
    return {"v1": equation, "v191": "6", "v2": "6.D"}


def membership():
    for name in ("alpha", "beta"):
        for what, how in NON_MEMBERS.items():
            checks = MEMBERS | ({"v1": "4.A 11.A"} if name == "beta" else {})
            why = "in 1.0 the tally's B is then no member, and so no product of the value and the shares"
            yield row(f"{name} {what}", {f"{ADA}/{name}": how}, **checks, why=why)
        yield row(f"{name} p + 1", {f"{WRITE_IN}/nonce": 0, f"{WRITE_IN}/{name}": plus_p}, **MEMBERS)
        for what, first, second in [("negated", negate, negate), ("times inverse squares", stray(1), stray(-1))]:
            cheats = {f"{ADA}/{name}": first, f"cast-2/mayor/ada/{name}": second}
            yield row(f"{name} of two ballots {what}", cheats, **MEMBERS)
    for name in EQUATIONS:
        for what, how in NON_MEMBERS.items():
            yield row(f"{name} {what}", {f"{ADA}/proof/{name}": how}, v1="4.A", v191="5.F")
    for name in "ab":
        for what, how in NON_MEMBERS.items():
            yield row(f"limit proof's {name} {what}", {f"{MAYOR}/proof/{name}0": how}, v1="5.D")


def equations():
    for name, equation in EQUATIONS.items():
        yield row(f"wrong {name}", {f"{ADA}/proof/{name}": bump}, **selection(equation))
        cheats = {f"{ADA}/proof/{name}": bump, f"cast-2/council/di/proof/{name}": unbump}
        yield row(f"errors in {name} of two ballots cancel", cheats, **selection(equation))
    for first, second in [("a0", "a1"), ("b0", "b1"), ("a0", "b0"), ("a1", "b1"), ("a0", "b1"), ("a1", "b0")]:
        cheats = {f"{ADA}/proof/{first}": bump, f"{ADA}/proof/{second}": unbump}
        both = selection(f"{EQUATIONS[first]} {EQUATIONS[second]}")
        yield row(f"errors in {first} and {second} cancel", cheats, **both, why=CANCEL)
    for name, equation in [("a", "5.F"), ("b", "5.G")]:
        yield row(f"limit proof's wrong {name}", {f"{MAYOR}/proof/{name}0": bump}, **limit(equation))
        cheats = {f"{MAYOR}/proof/{name}0": bump, f"cast-2/mayor/proof/{name}0": unbump}
        yield row(f"errors in {name} of two limit proofs cancel", cheats, **limit(equation))
    cheats = {f"{MAYOR}/proof/a0": bump, f"{MAYOR}/proof/b0": unbump}
    yield row("errors in one limit proof cancel", cheats, **limit("5.F 5.G"), why=CANCEL)
    cheats = {f"{ADA}/proof/a0": bump, f"{MAYOR}/proof/a0": unbump}
    yield row("errors in a selection proof and a limit proof cancel", cheats, v1="4.E 5.F", why=CANCEL)


# The answered branch has commitments g^u and K^u, which are 1 if u is 0.
ONES = [
    *(
        row(f"{name} p + 1", {f"{at}/proof/u": 0, f"{at}/proof/{name}": plus_p}, v1="4.A", v191="5.F")
        for name, at in [("a0", WRITE_IN), ("b0", WRITE_IN), ("a1", ADA), ("b1", ADA)]
    ),
    *(row(f"limit proof's {x} p + 1", {f"{MAYOR}/proof/u": 0, f"{MAYOR}/proof/{x}0": plus_p}, v1="5.D") for x in "ab"),
]

DOUBLE = {"cast-1/council/cy/vote": 2, "cast-1/council/di/vote": 0}
OVERVOTE = {"cast-1/council/write-in/vote": 1}
PARKS = "cast-1/budget/parks"

SELECTIONS = [
    *(
        row(f"{name} is {what}", {f"{at}/proof/{name}": value}, **checks)
        for name, at, checks in [
            ("c0", ADA, C_RANGE),
            ("v0", ADA, RANGE),
            ("c1", WRITE_IN, C_RANGE),
            ("v1", WRITE_IN, RANGE),
        ]
        for what, value in [("q", Q), ("2^256 - 1", 2**256 - 1)]
    ),
    row("response plus q, of 257 bits", {f"{ADA}/proof/v1": plus_q}, v1="X.format", v191="X.format"),
    row("third response is q", {"cast-1/budget/roads/proof/v2": Q}, v2="5.C"),
    row("selection proof answers another challenge", {f"{ADA}/proof/c": bump}, **selection("4.B")),
    row("wrong response", {f"{ADA}/proof/v1": bump}, **selection("4.F 4.H"), why="v1 is in both equations"),
    row("wrong third response", {f"{PARKS}/proof/v2": bump}, v2="5.D"),
    row("vote of 2", DOUBLE, **selection("4.H")),
    row("vote of 2, claimed to be 0", DOUBLE | {"cast-1/council/cy/proof/claim": 0}, **selection("4.G")),
    row("vote of 2, all branches simulated", DOUBLE | {"cast-1/council/cy/proof/claim": None}, **selection("4.D")),
    row("vote of -1", {"cast-1/council/write-in/vote": -1}, **selection("4.H")),
    row("votes of 2 and -1", {f"{ADA}/vote": 2, f"{WRITE_IN}/vote": -1}, **selection("4.H")),
    row("overvote hidden by a placeholder of -1", OVERVOTE | {"cast-1/council/placeholder-1/vote": -1}, v1="4.H"),
    row("vote of 2 with a third branch", DOUBLE | {"cast-1/council/cy/proof/branches": plus(2)}, v2="5.B"),
    row("vote of 3 where the limit is 2", {f"{PARKS}/vote": 3}, v2="5.D"),
    row("vote of 3 with a fourth branch", {f"{PARKS}/vote": 3, f"{PARKS}/proof/branches": plus(3)}, v2="5.B"),
    row("selection proof with one branch", {f"{WRITE_IN}/proof/branches": [0]}, v2="5.B"),
    row("two branches where the limit is 2", {"cast-1/budget/roads/proof/branches": [0, 1]}, v2="5.B"),
    row(
        "selection proof with no branch",
        {"file/cast-1/contests/0/selections/0/proof/proofs": []},
        v2="5.B",
        blames="cast-1",
    ),
    *(
        row(f"{name} without commitments", cheats | {"commitments": False}, v191=check)
        for name, cheats, check in [
            ("vote of 2", DOUBLE, "5.F"),
            ("another challenge", {f"{ADA}/proof/c": bump}, "5.F"),
            ("simulated proof", {f"{ADA}/proof/claim": None}, "5.F"),
            ("alpha negated", {f"{ADA}/alpha": negate}, "5.D"),
            ("response of q", {f"{ADA}/proof/v0": Q}, "5.E"),
        ]
    ),
    row("bad proof on a challenged ballot", {"challenged-1/mayor/ada/proof/a0": bump}, **selection("4.E")),
    row("bad proof on a discarded ballot", {"discarded-1/mayor/ada/proof/a0": bump}, v191="5.F"),
    row("placeholder's alpha negated", {"cast-2/council/placeholder-1/alpha": negate}, v1="4.A"),
]

COUNCIL = "cast-1/council"
NO_NONCES = {f"{ADA}/nonce": 7, f"{WRITE_IN}/nonce": 8, f"{MAYOR}/placeholder-0/nonce": Q - 15}


def hide_a_vote(total):
    return replace(total, data=total.data / total.unit, vote=total.vote - 1)


LIMITS = [
    row("overvote", OVERVOTE, **limit("5.G")),
    row("overvote, all branches simulated", OVERVOTE | {f"{COUNCIL}/proof/claim": None}, **limit("5.E")),
    row(
        "overvote, proven against a stated total",
        OVERVOTE | {f"{COUNCIL}/total": hide_a_vote},
        v1="5.B 5.E 5.G",
        v191="X.accumulation 6",
        v2="6.D",
        why="the proof is checked against the true product",
    ),
    row(
        "overvote with a proof for 3",
        OVERVOTE | {f"{COUNCIL}/proof/branches": [3]},
        v1="5.A 5.G",
        why="L is the manifest's",
    ),
    row("overvote with a proof for 0 to 3", OVERVOTE | {f"{COUNCIL}/proof/branches": plus(3)}, v191="6", v2="6.B"),
    row("overvote with a proof for 0, 1 or 3", OVERVOTE | {f"{COUNCIL}/proof/branches": [0, 1, 3]}, v191="6", v2="6.D"),
    row("overvote with a proof for 3 alone", OVERVOTE | {f"{COUNCIL}/proof/branches": [3]}, v191="6", v2="6.B"),
    row("overvote of options that take two votes", {"cast-1/budget/roads/vote": 2}, v2="6.D"),
    row("limit proof repeats a branch", {f"{MAYOR}/proof/branches": [1, 1]}, v191="6"),
    row("limit proof lacks a branch", {"cast-2/council/proof/branches": [0, 1]}, v2="6.B"),
    row("limit proof with no branch", {"file/cast-1/contests/0/proof/proofs": []}, v2="6.B", blames="cast-1"),
    row("limit proof answers another challenge", {f"{MAYOR}/proof/c": bump}, **limit("5.E")),
    row(
        "limit proof states another challenge",
        {"file/cast-1/contests/0/proof/challenge": bump},
        v191="6",
        blames="cast-1",
    ),
    # With nonces that add up to 0 the response is u, which the prover can make small.
    row("limit proof's response plus q", NO_NONCES | {f"{MAYOR}/proof/u": 5, f"{MAYOR}/proof/v0": plus_q}, v1="5.C"),
    row("limit proof's c0 is q", {f"{MAYOR}/proof/c0": Q}, v191="6"),
    row("limit proof's v0 is q", {f"{MAYOR}/proof/v0": Q}, v191="6", v2="6.C"),
    row("placeholder missing", {f"{COUNCIL}/placeholders": 1}, v1="5.A"),
    row("placeholder added", {f"{COUNCIL}/placeholders": 3}, v1="5.A"),
    row("wrong constant", {f"{COUNCIL}/constant": 3}, v1="5.A"),
    *(
        row(f"stated total's wrong {x}", {f"{COUNCIL}/stated-total": change(x, bump)}, v1="5.B", v191="X.accumulation")
        for x in ("pad", "data")
    ),
]

TABLE = [*membership(), *equations(), *ONES, *SELECTIONS, *LIMITS]
