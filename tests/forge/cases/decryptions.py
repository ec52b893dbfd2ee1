"""Cheats in decrypted counts and marks, and in the joint decryption proofs of 1.91 and 2.0."""

from ..group import Q
from .table import NON_MEMBERS, bump, negate, plus_p, row, unbump

OPENED = "opened/challenged-1"
NO_SMALL_RESPONSE = "v + q fits 256 bits only if v < 189, and under a key other than 1 no prover can steer v there"
TALLY_DATA = {"tally/mayor/data/present": True}


def joint_proofs(place, proof, value):
    """`proof` and `value` are the numbers of the steps that check them."""
    at = f"{place}/council/di"
    wrong = {"v191": f"{proof}.C", "v2": f"{proof}.B"}
    both = {generation: f"{proof}.A {check}" for generation, check in wrong.items()}
    yield row(f"{place}: response is q", {f"{at}/proof/v": Q}, **both, why=NO_SMALL_RESPONSE)
    for name in "abcv":
        yield row(f"{place}: decryption proof's wrong {name}", {f"{at}/proof/{name}": bump}, **wrong)
    for name in "ab":
        for what, how in NON_MEMBERS.items():
            yield row(f"{place}: decryption proof's {name} {what}", {f"{at}/proof/{name}": how}, v191=f"{proof}.C")
        cheats = {f"{at}/proof/u": 0, f"{at}/proof/{name}": plus_p}
        yield row(f"{place}: decryption proof's {name} p + 1", cheats, v191=f"{proof}.C")
    yield row(f"{place}: errors in a and b cancel", {f"{at}/proof/a": bump, f"{at}/proof/b": unbump}, **wrong)
    cheats = {f"{at}/count": bump, f"{place}/council/cy/count": unbump}
    yield row(f"{place}: vote moved, values to match", cheats, v1={9: "11.A", 12: "15.A"}[proof], **wrong)
    encodes = {"v1": {9: "11.B", 12: "15.B"}[proof], "every": f"{value}.A"}
    yield row(f"{place}: count raised", {f"{at}/stated-count": bump}, **encodes)
    yield row(f"{place}: count lowered", {f"{place}/mayor/ada/stated-count": unbump}, **encodes)
    yield row(f"{place}: value negated", {f"{at}/value": negate}, **encodes)


def contest_data(place, step, options):
    at = f"{place}/mayor/data"
    yield row(
        f"{place}: contest data's response is q",
        {f"{at}/proof/v": Q} | options,
        v2=f"{step}.A {step}.B",
        why=NO_SMALL_RESPONSE,
    )
    for name in ("proof/a", "proof/b", "proof/c", "proof/v", "beta"):
        yield row(f"{place}: contest data's wrong {name}", {f"{at}/{name}": bump} | options, v2=f"{step}.B")
    for what, how in NON_MEMBERS.items():
        yield row(f"{place}: contest data's beta {what}", {f"{at}/beta": how} | options, v2=f"{step}.B")


DOUBLE = {"challenged-1/council/cy/vote": 2}
OVERVOTE = {"challenged-1/mayor/write-in/vote": 1}
PROVEN = "the ballot's proofs rule it out as well"

BOUNDS = [
    row(
        "count above the number of ballots",
        {"tally/mayor/ada/stated-count": 4},
        v1="X.tally-bound 11.B",
        every="X.tally-bound 10.A",
        why="a true count of proven ballots is within the bound",
    ),
    row(
        "count above twice the number of ballots",
        {"tally/budget/parks/stated-count": 7},
        v2="X.tally-bound 10.A",
        why="a true count of proven ballots is within the bound",
    ),
    row("opened mark of 2", DOUBLE, v1="16.A 4.H", v191="13.B 5.F", v2="13.B 5.D", why=PROVEN),
    row("opened mark of 3 where the limit is 2", {"challenged-1/budget/roads/vote": 3}, v2="13.B 5.D", why=PROVEN),
    row("opened overvote", OVERVOTE, v1="16.B 5.G", v191="13.C 6", v2="13.C 6.D", why=PROVEN),
    row("opened overvote where limits are unproven", OVERVOTE | {"complete-limits": False}, v191="13.C"),
]

TABLE = [
    *joint_proofs("tally", 9, 10),
    *joint_proofs(OPENED, 12, 13),
    *contest_data("tally", 11, TALLY_DATA),
    *contest_data(OPENED, 14, {}),
    row("opened contest data's c0 negated", {"challenged-1/mayor/c0": negate}, v2="14.B"),
    *BOUNDS,
]
