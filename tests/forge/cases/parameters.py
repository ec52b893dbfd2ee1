"""Cheats in the parameters, the manifest and the key ceremony."""

from copy import deepcopy

from .. import town
from ..group import G1, G2, SMALL, PrimeGroup, Q
from .table import NON_MEMBERS, UNTALLIED, bump, negate, plus, plus_p, plus_q, row, unbump


def edited(path, value):
    """A manifest with `value` at `path`, such as `contests/0/name`."""

    def edit(manifest):
        node = manifest = deepcopy(manifest)
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
        for key in parents:
            node = node[key]
        node[last] = value(node[last]) if callable(value) else value
        return manifest

    return {"manifest": edit}


def other_generator(group):
    return PrimeGroup(group.p, root=3)


def repeat_first(entries):
    return [*entries, entries[0] | {"sequence_order": 8}]


GROUP = [
    row("unknown version", {"version": "v2.9.9"}, v2="1.A"),
    row("the other standard group", {"group": lambda group: G2 if group is G1 else G1}, v1="1", every="1.B-E"),
    row("another generator", {"group": other_generator}, v1="1", every="1.B-E"),
    row("wrong cofactor", {"cofactor": bump}, v1="1", every="1.B-E"),
    row("512-bit group", {"group": SMALL}, v1="1", every="1.B-E"),
]

NO_BALLOTS = {"voters": {}, "tallied": False}

MANIFEST = [
    row(f"manifest repeats {what}", edited(path, value) | NO_BALLOTS, every="X.manifest")
    for what, path, value in [
        ("a contest id", "contests", lambda c: [*c, c[0] | {"sequence_order": 8, "electoral_district_id": "marsh"}]),
        ("a contest's order", "contests/1/sequence_order", 0),
        ("a selection's order", "contests/0/ballot_selections/1/sequence_order", 0),
        ("a selection id", "contests/1/ballot_selections", repeat_first),
        ("a style id", "ballot_styles", plus(town.style("centre", ["town"]))),
    ]
] + [
    # The text hash joins a list with bars, so this style, which has no contests, has the hash of the true one.
    row(
        "a style's districts joined with a bar",
        {"file/manifest/ballot_styles/1/geopolitical_unit_ids": ["town|quay"], "cast-1/contests": []}
        | {"voters": lambda voters: {name: voters[name] for name in ("cast-1", "cast-3")}},
        v1="X.manifest",
        v191="X.manifest",
        blames="",
    ),
]

HASHES = [
    row("wrong parameter hash", {"parameter-hash": bump}, v2="1.F"),
    row("wrong manifest hash", {"manifest-hash": bump}, every="X.manifest-hash", v2="1.G"),
    *(
        row(f"manifest's {path} edited afterwards", {f"file/manifest/{path}": value}, every="X.manifest-hash", v2="1.G")
        for path, value in [
            ("election_scope_id", "other-town"),
            ("type", "primary"),
            ("start_date", "2024-11-05T07:00:00-04:00"),
            ("end_date", "2024-11-05T20:00:01-05:00"),
            ("contact_information/address_line/1", "City"),
            ("geopolitical_units/2/name", "Fen"),
            ("parties/0/abbreviation", "U"),
            ("ballot_styles/0/party_ids", ["tide"]),
        ]
    ),
    row("space added to the manifest", {"text/manifest": lambda text: text + " "}, v2="1.G"),
    row("wrong base hash", {"base-hash": bump}, v1="X.base-hash", v191="1.I", v2="1.H"),
    row("wrong commitment hash", {"commitment-hash": bump}, v1="X.commitment-hash", v191="X.commitment-hash"),
    row("wrong extended hash", {"extended-hash": bump}, v1="3.B", v191="4.B", v2="4.A"),
]

GUARDIANS = [
    row("fewer guardians than n", {"n": 4} | UNTALLIED, every="X.guardians"),
    row("more guardians than n", {"n": 2} | UNTALLIED, every="X.guardians"),
    row("guardian with too few commitments", {"guardian-2/degree": 0}, every="X.guardians"),
    row("guardian with too many commitments", {"guardian-2/degree": 2} | UNTALLIED, every="X.guardians"),
    row("guardian at x = 0", {"guardian-2/x": 0}, every="X.guardians"),
    row("two guardians at one x", {"guardian-2/x": 1} | UNTALLIED, every="X.guardians", blames=...),
    row("two guardians with one id", {"guardian-2/id": "guardian-1"} | UNTALLIED, every="X.guardians", blames=...),
    row(
        "stated keys are not the proven ones",
        {"guardian-1/stated-key": bump, "guardian-2/stated-key": unbump} | UNTALLIED,
        v1="X.guardians",
        v191="X.guardians",
    ),
    row(
        "stated commitments are not the proven ones",
        {"guardian-1/stated-commitments": lambda keys: [keys[0], bump(keys[1])]},
        v1="X.guardians",
        v191="X.guardians",
    ),
]

KEYS = [
    *(
        row(f"guardian's commitment {what}", {"guardian-1/1/key": how}, v1="X.key-members", every="2.A")
        for what, how in NON_MEMBERS.items()
    ),
    row(
        "guardian's commitment p + 1",
        {"guardian-1/1/secret": 0, "guardian-1/1/key": plus_p},
        v1="X.key-members",
        every="2.A",
    ),
    row(
        "two guardians' keys negated",
        {"guardian-1/0/key": negate, "guardian-3/0/key": negate},
        v1="X.key-members",
        every="2.A",
    ),
    row("key proof's commitment negated", {"guardian-1/1/proof/a": negate}, v1="2.B", every="2.C"),
    row(
        "key proof's response plus q",
        {"guardian-1/1/secret": 0, "guardian-1/1/proof/u": 5, "guardian-1/1/proof/v": plus_q},
        v1="X.key-range",
        every="2.B",
    ),
    *(
        case
        for j in (0, 1)
        for case in [
            row(f"key proof {j} answers another challenge", {f"guardian-2/{j}/proof/c": bump}, v1="2.A", every="2.C"),
            row(f"key proof {j} has a wrong response", {f"guardian-3/{j}/proof/v": bump}, v1="2.B", every="2.C"),
        ]
    ),
    row("key whose secret is not the one proven", {"guardian-2/0/key": bump}, v1="2.B", every="2.C"),
    row(
        "key proofs whose errors cancel",
        {"guardian-1/0/proof/a": bump, "guardian-2/1/proof/a": unbump},
        v1="2.B",
        every="2.C",
    ),
    row("a guardian's key is 1", {"guardian-2/0/secret": 0}, v191="X.key-not-one", v2="3.A"),
    # With K = 1 every count has K^count = 1, so any result can be proven.
    row(
        "false result under a joint key of 1",
        {f"guardian-{x}/0/secret": secret for x, secret in [(1, 5), (2, 6), (3, Q - 11)]}
        | {"tally/mayor/write-in/count": bump},
        v191="X.key-not-one",
        v2="3.A",
        blames="",
    ),
    row("joint key of someone else", {"joint-key": bump}, v191="3", v2="3.B"),
    row("joint key of someone else", {"joint-key": bump} | UNTALLIED, v1="3.A"),
]

TABLE = GROUP + MANIFEST + HASHES + GUARDIANS + KEYS
