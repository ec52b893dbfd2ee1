"""Cheats in the decryption shares of 1.0. Guardians 1 and 3 are present, and recover the share of guardian 2."""

from .table import NON_MEMBERS, bump, change, negate, plus, plus_p, plus_q, row, unbump, without

OPENED = "opened/challenged-1"


def cheat(title, place, cheats, check, **more):
    blames = "challenged-1" if place == OPENED else ""
    return row(f"{place}: {title}", cheats, v1=check, blames=blames, **more)


def proofs(place, what, path, step, no_secret):
    """Cheats in one share or part. With `no_secret` its key is 1, so that it is 1 and its response is u."""
    at = f"{place}/council/di/{path}"
    small = no_secret | {f"{at}/proof/u": 5, f"{at}/proof/v": plus_q}
    yield cheat(f"{what}'s response plus q", place, small, f"{step}.A")
    for name in ("share", "proof/a", "proof/b"):
        for how_called, how in NON_MEMBERS.items():
            yield cheat(f"{what}'s {name} {how_called}", place, {f"{at}/{name}": how}, f"{step}.B")
        ones = no_secret | {f"{at}/proof/u": 0, f"{at}/{name}": plus_p}
        yield cheat(f"{what}'s {name} p + 1", place, ones, f"{step}.B")
    yield cheat(f"{what} answers another challenge", place, {f"{at}/proof/c": bump}, f"{step}.C")
    yield cheat(f"{what}'s wrong a", place, {f"{at}/proof/a": bump}, f"{step}.D")
    yield cheat(f"{what}'s wrong b", place, {f"{at}/proof/b": bump}, f"{step}.E")
    both = {f"{at}/proof/a": bump, f"{at}/proof/b": unbump}
    yield cheat(f"{what}'s errors cancel", place, both, f"{step}.D {step}.E", why="each error is a failure of its own")


def no_secret(guardian):
    return {f"guardian-{guardian}/0/secret": 0, f"guardian-{guardian}/1/secret": 0}


def swapped(parts):
    return dict(zip(parts, reversed(parts.values()), strict=True))


def for_another(parts):
    return {key: part | {"missing_guardian_id": key} for key, part in parts.items()}


def shares(place, direct, part, recovered):
    at = f"{place}/council/di"
    absent = f"{at}/guardian-2"
    file = f"file/{place}/contests/council/selections/di/shares"
    yield from proofs(place, "share", "guardian-3", direct, no_secret(3))
    yield from proofs(place, "part", "guardian-2/guardian-3", part, no_secret(2))

    added = {f"{at}/count": bump}
    yield cheat("guardian's share adds a vote", place, added | {f"{at}/guardian-1/share": unbump}, f"{direct}.E")
    yield cheat("recovered share adds a vote", place, added | {f"{absent}/share": unbump}, f"{recovered}.B")
    # The weights w_l add up to 1, so dividing every part by g divides the recovered share by g.
    parts = {f"{absent}/guardian-{x}/share": unbump for x in (1, 3)}
    yield cheat("parts add a vote", place, added | parts, f"{part}.E")
    cancelling = {f"{at}/guardian-1/share": bump, f"{at}/guardian-3/share": unbump}
    yield cheat("errors in two shares cancel", place, cancelling, f"{direct}.E")
    yield cheat("recovered share negated", place, {f"{absent}/share": negate}, f"{recovered}.B")
    yield cheat("wrong recovery key", place, {f"{absent}/guardian-1/recovery-key": bump}, "X.recovery-key")
    keys = {f"{absent}/guardian-{x}/recovery-key": how for x, how in [(1, bump), (3, unbump)]}
    yield cheat("errors in two recovery keys cancel", place, keys, "X.recovery-key")

    # A share of 1 can be left out or repeated without changing a product, and a constant polynomial needs one part.
    for title, cheats in {
        "share missing": no_secret(2) | {f"{at}/guardians": without("guardian-2")},
        "share repeated": no_secret(3) | {f"{at}/guardians": plus("guardian-3")},
        "share repeated in place of another": no_secret(2)
        | no_secret(3)
        | {f"{at}/guardians": ["guardian-1", "guardian-3", "guardian-3"]},
        "share of a stranger": {f"{at}/guardians": plus("stranger")},
        "share with neither proof nor parts": {f"{file}/1/recovered_parts": None},
        "share with no parts": {f"{file}/1/recovered_parts": {}},
        "share with both a proof and parts": {
            file: lambda s: [s[0] | {"recovered_parts": s[1]["recovered_parts"]}, *s[1:]]
        },
        "parts filed under each other's guardian": {f"{file}/1/recovered_parts": swapped},
        "part for another absent guardian": {f"{file}/1/recovered_parts": for_another},
        "fewer parts than the quorum": {"guardian-2/1/secret": 0, f"{absent}/parts": ["guardian-1"]},
        "part of a stranger": {f"{absent}/parts": ["guardian-1", "stranger"]},
        "part of the absent guardian": {f"{absent}/parts": ["guardian-1", "guardian-2"]},
    }.items():
        yield cheat(title, place, cheats, "X.shares")


LAGRANGE = [
    row(title, {"coefficients": how}, v1="10.A", blames=...)
    for title, how in {
        "wrong first Lagrange coefficient": change("guardian-1", bump),
        "wrong last Lagrange coefficient": change("guardian-3", bump),
        "Lagrange coefficient missing": lambda w: {"guardian-1": w["guardian-1"]},
        "Lagrange coefficient for the absent guardian": lambda w: w | {"guardian-2": w["guardian-1"]},
    }.items()
] + [
    row(
        "Lagrange coefficients swapped",
        {"coefficients": lambda w: dict(zip(w, reversed(w.values()), strict=True))},
        v1="10.A",
        only="1.0",
        blames=...,
    )
]

TABLE = [*shares("tally", 8, 9, 10), *shares(OPENED, 12, 13, 14), *LAGRANGE]
