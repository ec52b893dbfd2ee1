"""Cheats in what is counted, what is opened, and under which labels."""

from ..files import OMIT
from .table import bump, change, plus, row, vote_into_data, vote_into_pad, without

PRODUCT = {"v1": "7.A 7.B", "every": "8.A 8.B", "why": "a ballot changes both halves of the product"}
LISTED = {"v191": "X.cast-ids", "v2": "X.cast-ids"}
OPENED = "opened/challenged-1"

TOTALS = [
    row("vote added to A", {"encrypted-tally/council/di/ciphertext": vote_into_pad}, v1="7.A", every="8.A"),
    row("vote added to B", {"encrypted-tally/council/di/ciphertext": vote_into_data}, v1="7.B", every="8.B"),
    row("cast ballot not counted", {"encrypted-tally/ballots": without("cast-2")}, **PRODUCT),
    row("cast ballot counted twice", {"encrypted-tally/ballots": plus("cast-3")}, **PRODUCT),
    row("challenged ballot counted", {"encrypted-tally/ballots": plus("challenged-1")}, **PRODUCT),
    row("discarded ballot counted", {"encrypted-tally/ballots": plus("discarded-1")}, only="1.91", **PRODUCT),
    row(
        "ballot dropped",
        {"file/cast-3": OMIT, "encrypted-tally/cast-ids": without("cast-3")},
        v191="8.A 8.B",
        v2="8.A 8.B",
        why=PRODUCT["why"],
    ),
    row(
        "ballot's file dropped",
        {"file/cast-3": OMIT},
        v1="7.A 7.B",
        every="8.A 8.B X.cast-ids",
        blames=...,
        why="the ballot is still in both halves of the product, and in the list",
    ),
    row(
        "vote in a contest that nobody had",
        {
            "voters": lambda voters: {"cast-3": voters["cast-3"]},
            "encrypted-tally/council/di/ciphertext": vote_into_data,
        },
        v1="7.B",
        every="8.B",
    ),
    *(
        row(f"list of cast ballots {what}", {"encrypted-tally/cast-ids": how}, blames=..., **LISTED)
        for what, how in {
            "lacks one": without("cast-2"),
            "is empty": [],
            "has an unknown one": plus("extra-1"),
            "has a challenged one": plus("challenged-1"),
            "repeats one": plus("cast-2"),
            "repeats one in place of another": ["cast-1", "cast-2", "cast-2"],
        }.items()
    ),
    *(
        row(f"{name} of another election", {f"{name}/election": bump}, v2="X.election-id")
        for name in ("encrypted-tally", "tally", OPENED)
    ),
]

OPENINGS = [
    row("challenged ballot not opened", {"opened/ballots": []}, every="X.opened", blames="challenged-1"),
    row("cast ballot opened", {"opened/ballots": plus("cast-2")}, every="X.opened", blames="cast-2"),
    row("cast ballot opened instead", {"opened/ballots": ["cast-2"]}, every="X.opened", blames="cast-2 challenged-1"),
    row("discarded ballot opened", {"opened/ballots": plus("discarded-1")}, v191="X.opened", blames="discarded-1"),
    row("ballot opened twice", {"opened/ballots": plus("challenged-1")}, every="X.opened", blames="challenged-1"),
    row("opening of a ballot that is not there", {"file/challenged-1": OMIT}, every="X.opened", blames="challenged-1"),
    row("opening under another code", {f"{OPENED}/name": bump}, v191="X.restated"),
    *(
        row(
            f"{at} restates another {half}",
            {f"{at}/mayor/ada/message": change(half, bump)},
            v1="X.restated",
            v2="X.restated",
        )
        for at in ("tally", OPENED)
        for half in ("pad", "data")
    ),
    *(
        row(
            f"{at} decrypts another {half}",
            {f"{at}/council/di/ciphertext": how},
            v1=f"X.restated {shares}",
            v191=f"{joint}.C",
            v2=f"X.restated {joint}.B",
            why="proofs are checked against the ciphertext of the ballots, not the restated one",
        )
        for at, joint, half, how, shares in [
            ("tally", 9, "pad", vote_into_pad, "8.C 8.E 9.C 9.E"),
            ("tally", 9, "data", vote_into_data, "8.C 9.C 11.A"),
            (OPENED, 12, "pad", vote_into_pad, "12.C 12.E 13.C 13.E"),
            (OPENED, 12, "data", vote_into_data, "12.C 13.C 15.A"),
        ]
    ),
    *(
        row(
            f"opening of contest data with another {x}",
            {f"{OPENED}/mayor/data/ciphertext": change(x, bump)},
            v2="X.restated",
        )
        for x in ("c0", "c1", "c2")
    ),
]

TALLY_LABELS = {"v1": "11.C-F", "v191": "10.B-E", "v2": "10.B-E"}
OPENED_LABELS = {"v1": "16.C-E", "v191": "13.D-F", "v2": "13.D-F"}


def labels(title, places, checks):
    """Cheats in the contests and selections of all `places` at once."""
    for what, step, how in [
        ("lacks a contest", "contests", without("council")),
        ("has an unknown contest", "contests", plus("sheriff")),
        ("repeats a contest", "contests", plus("mayor")),
        ("repeats a contest in place of another", "contests", lambda c: [c[0], c[0], *c[2:]]),
        ("lacks a selection", "council/selections", without("di")),
        ("has an unknown selection", "council/selections", plus("zed")),
        ("has a selection of another contest", "council/selections", ["cy", "ada", "write-in"]),
        ("repeats a selection", "council/selections", plus("di")),
        ("repeats a selection in place of another", "council/selections", ["cy", "di", "di"]),
    ]:
        yield row(f"{title} {what}", {f"{place}/{step}": how for place in places}, **checks)


LABELS = [
    *labels("encrypted tally", ["encrypted-tally"], TALLY_LABELS),
    *labels("tally", ["tally"], TALLY_LABELS),
    *labels("each tally", ["encrypted-tally", "tally"], TALLY_LABELS),
    *labels("opened ballot", [OPENED], OPENED_LABELS),
    row(
        "opened ballot has a contest of another style",
        {
            "voters": change("challenged-1", lambda voter: voter._replace(style="centre")),
            f"{OPENED}/contests": plus("council"),
        },
        **OPENED_LABELS,
    ),
]

TABLE = TOTALS + OPENINGS + LABELS
