"""Cheats in a ballot's layout, hashes and identity."""

from .. import town
from ..files import OMIT
from .table import NAME, bump, change, plus, plus_q, row, without


def voter(name, like):
    return {"voters": lambda voters: voters | {name: voters[like]}}


def replaced(old, new):
    return lambda text: text.replace(old, new, 1)


def malformed(title, cheats, **checks):
    blames = NAME.search(str(list(cheats)))[0]
    return row(title, cheats, blames=blames, **(checks or {"every": "X.format"}))


CLASSIC, MODERN = {"v1": "X.format", "v191": "X.format"}, {"v2": "X.format"}
FIRST = "file/cast-1/contests/0"

FORMAT = [
    malformed("ballot cut short", {"text/cast-1": lambda text: text[: len(text) // 2]}),
    malformed("ballot followed by more text", {"text/cast-1": lambda text: text + "{}"}),
    malformed("ballot repeats a key", {"text/cast-1": replaced('"state"', '"contests": [], "state"')}),
    malformed("ballot repeats an inner key", {"text/cast-1": replaced('"pad"', '"pad": null, "pad"')}),
    malformed("ballot without a state", {"file/cast-1/state": OMIT}),
    malformed("ballot in an unknown state", {"file/cast-1/state": 999}, **CLASSIC),
    malformed("ballot in an unknown state", {"file/cast-1/state": "UNKNOWN"}, **MODERN),
    malformed("contest without a proof", {f"{FIRST}/proof": OMIT}),
    malformed("contest with a null proof", {f"{FIRST}/proof": None}),
    malformed("selection without a proof", {f"{FIRST}/ballot_selections/0/proof": OMIT}, **CLASSIC),
    malformed("selection without a proof", {f"{FIRST}/selections/0/proof": OMIT}, **MODERN),
    malformed("commitment left out", {f"{FIRST}/ballot_selections/0/proof/proof_one_data": OMIT}, v1="X.format"),
    malformed("element that is no number", {f"{FIRST}/ballot_selections/0/ciphertext/pad": "?!"}, **CLASSIC),
    malformed("element that is no number", {f"{FIRST}/selections/0/encrypted_vote/pad": "?!"}, **MODERN),
    malformed("opened ballot cut short", {"text/opened/challenged-1": lambda text: text[:-1]}),
    malformed("opened response of 257 bits", {"opened/challenged-1/mayor/ada/proof/v": plus_q}, v191="X.format"),
    malformed("negative mark", {"opened/challenged-1/mayor/write-in/stated-count": -1}),
]

STYLE = [
    row(title, cheats, every="X.style")
    for title, cheats in {
        "unknown style": {"cast-3/style": "island"},
        "ballot claims another style": {"cast-1/style": "centre"},
        "contest missing": {"cast-1/contests": without("council")},
        "no contest at all": {"cast-1/contests": []},
        "contest of another style": {"cast-3/contests": plus("council"), "cast-3/council/cy/vote": 1},
        "unknown contest": {"cast-3/contests": plus("sheriff")},
        "contest repeated": {"cast-3/contests": plus("mayor")},
        "contest repeated in place of another": {"cast-1/contests": lambda c: [c[0], c[0], *c[2:]]},
        "selection missing": {"cast-1/council/selections": without("write-in")},
        "unknown selection": {"cast-1/council/selections": plus("zed")},
        "selection of another contest": {"cast-1/council/selections": ["cy", "di", "ada"]},
        "selection repeated": {"cast-2/council/selections": plus("write-in")},
        "selection repeated in place of another": {"cast-2/council/selections": ["cy", "write-in", "write-in"]},
    }.items()
] + [
    row(
        "selection and placeholder trade places",
        {"cast-1/mayor/ada/placeholder": True, "cast-1/mayor/placeholder-0/placeholder": False},
        v1="X.style",
    ),
    row("selection marked as a placeholder", {"cast-1/mayor/ada/placeholder": True}, v191="X.style"),
    row(
        "placeholder in a dialect that has none",
        {"cast-1/council/selections": plus("zed"), "cast-1/council/zed/placeholder": True},
        v191="X.style",
    ),
    row("contest with another sequence order", {"cast-1/council/order": 7}, v191="X.style"),
]

DESCRIBED = {"v1": "X.description-hash", "v191": "X.description-hash"}
RELABEL = {"cast-1/mayor/ada/label": "write-in", "cast-1/mayor/write-in/label": "ada"}
IN_PLACE = {"cast-1/mayor/ada/order": 0, "cast-1/mayor/write-in/order": 1}
UPWARDS = "the code is recomputed from the ciphertexts, not from the stated hashes"

HASHES = [
    row("ballot of another election", {"cast-1/election": bump}, every="X.election-id"),
    row("contest's wrong description hash", {"cast-1/council/description-hash": bump}, **DESCRIBED),
    row("selection's wrong description hash", {"cast-1/council/di/description-hash": bump}, **DESCRIBED),
    row(
        "selection hash edited afterwards",
        {f"{FIRST}/ballot_selections/1/crypto_hash": bump},
        v1="6.A",
        v191="7.A",
        blames="cast-1",
    ),
    row("contest hash edited afterwards", {f"{FIRST}/crypto_hash": bump}, v1="6.A", v191="7.A", blames="cast-1"),
    row("contest hash edited afterwards", {f"{FIRST}/contest_hash": bump}, v2="7.A", blames="cast-1"),
    row("wrong selection hash", {"cast-1/council/di/hash": bump}, v1="6.A", v191="7.A 7.B", why=UPWARDS),
    row("wrong placeholder hash", {"cast-1/council/placeholder-1/hash": bump}, v1="6.A"),
    row("wrong contest hash", {"cast-1/council/hash": bump}, v1="6.A", every="7.A 7.B", why=UPWARDS),
    row("wrong ballot hash", {"cast-1/hash": bump}, v1="6.A", v191="7.B"),
    row("ballot hash edited afterwards", {"file/cast-1/crypto_hash": bump}, v1="6.A", v191="7.B", blames="cast-1"),
    row("wrong code", {"cast-1/code": bump}, v1="6.A", every="7.B"),
    *(
        row(f"{name} edited afterwards", {f"file/cast-1/{name}": bump}, v1="6.A", blames="cast-1")
        for name in ("timestamp", "code_seed")
    ),
    row("code_baux edited afterwards", {"file/cast-1/code_baux": "00"}, v2="7.B", blames="cast-1"),
    # The tally follows the new labels, so only the voter's confirmation code shows that the vote has moved.
    row("vote relabelled", RELABEL, v1="6.A", every="7.A 7.B", why=UPWARDS),
    row("vote relabelled, sequence orders left in place", RELABEL | IN_PLACE, v1="6.A", every="X.style"),
]

EMPTY_BALLOTS = {
    "manifest": change("ballot_styles", plus(town.style("empty", ["marsh"]))),
    "voters": lambda voters: voters | dict.fromkeys(("extra-1", "extra-2"), town.Voter("empty", town.CAST, {})),
}
COPIED = "X.unique-ciphertext"

COPIES = [
    row("two ballots with one id", {"cast-2/id": "cast-1"}, every="X.unique-id", blames="cast-1"),
    row(
        "ciphertext copied from another ballot",
        {"cast-2/mayor/ada/seed": "cast-1/mayor/ada"},
        every=COPIED,
        blames="cast-1 cast-2",
    ),
    row(
        "ciphertext copied into another contest",
        {"cast-2/council/write-in/seed": "cast-1/mayor/ada"},
        every=COPIED,
        blames="cast-1 cast-2",
    ),
    row("ciphertext copied within a ballot", {"cast-1/council/di/seed": "cast-1/council/cy"}, every=COPIED),
    row(
        "ciphertext copied to be opened",
        {"challenged-1/mayor/ada/seed": "cast-1/mayor/ada"},
        every=COPIED,
        blames="cast-1 challenged-1",
    ),
    row(
        "ciphertext copied into a placeholder",
        {"cast-2/council/placeholder-0/seed": "cast-1/mayor/ada"},
        v1=COPIED,
        blames="cast-1 cast-2",
    ),
    row(
        "one nonce for two different votes",
        {"cast-3/mayor/ada/seed": "cast-1/mayor/ada"},
        every=COPIED,
        blames="cast-1 cast-3",
    ),
    row(
        "ballot copied under a new id",
        voter("extra-1", like="cast-1") | {"extra-1/seed": "cast-1"},
        v1=COPIED,
        every=f"7.C {COPIED}",
        blames="cast-1 extra-1",
        why="from 1.91 on the code depends on the ciphertexts alone",
    ),
    row("two ballots with no contests and one code", EMPTY_BALLOTS, v191="7.C", v2="7.C", blames="extra-1 extra-2"),
    row(
        "two ballots with no contests, one id and one code",
        EMPTY_BALLOTS | {"extra-2/id": "extra-1", "extra-1/code-seed": 6, "extra-2/code-seed": 6},
        v1="6.B X.unique-id",
        blames="extra-1",
        why="a correct 1.0 code depends on the ballot's id",
    ),
    row(
        "two ballots claim one code",
        {"cast-1/code": 77, "cast-2/code": 77},
        v1="6.A 6.B",
        why="a correct 1.0 code depends on the ballot's id",
    ),
]

TABLE = FORMAT + STYLE + HASHES + COPIES
