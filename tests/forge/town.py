"""The election that every record holds: its manifest and its voters."""

from typing import NamedTuple

CAST, CHALLENGED, DISCARDED = 1, 2, 3
TIME = 1_730_820_000


class Voter(NamedTuple):
    style: str
    state: int
    marks: dict


# Contests that a dialect's manifest lacks are ignored, and so is the discarded ballot outside 1.91.
VOTERS = {
    "cast-1": Voter("harbour", CAST, {"mayor/ada": 1, "council/cy": 1, "council/di": 1, "budget/parks": 2}),
    "cast-2": Voter("harbour", CAST, {"mayor/ada": 1, "council/write-in": 1, "budget/parks": 2, "budget/roads": 1}),
    "cast-3": Voter("centre", CAST, {"mayor/write-in": 1}),
    "challenged-1": Voter("harbour", CHALLENGED, {"mayor/ada": 1, "council/cy": 1, "budget/roads": 2}),
    "discarded-1": Voter("centre", DISCARDED, {"mayor/ada": 1}),
}


def selection(name, order):
    return {"object_id": name, "sequence_order": order, "candidate_id": f"{name}-candidate"}


def contest(name, order, district, limit, options, text):
    return {
        "object_id": name,
        "sequence_order": order,
        "electoral_district_id": district,
        "vote_variation": "one_of_m" if limit == 1 else "n_of_m",
        "number_elected": limit,
        "votes_allowed": limit,
        "name": name.title(),
        "ballot_selections": [selection(option, i) for i, option in enumerate(options)],
        "ballot_title": text(f'"{name}" – élection'),
        "ballot_subtitle": None,
    }


def style(name, units):
    return {"object_id": name, "geopolitical_unit_ids": units, "party_ids": []}


def manifest(version, text, cumulative=False):
    """`text` writes a translatable string. `cumulative` adds a contest in which an option takes up to two votes."""
    contests = [
        contest("mayor", 0, "town", 1, ["ada", "write-in"], text),
        contest("council", 1, "quay", 2, ["cy", "di", "write-in"], text),
    ]
    if cumulative:
        contests.append(contest("budget", 2, "quay", 3, ["parks", "roads"], text) | {"option_selection_limit": 2})
    names = sorted({option["candidate_id"] for entry in contests for option in entry["ballot_selections"]})
    return {
        "election_scope_id": "forged-town",
        "spec_version": version,
        "type": "general",
        "start_date": "2024-11-05T07:00:00-05:00",
        "end_date": "2024-11-05T20:00:00-05:00",
        "geopolitical_units": [{"object_id": u, "name": u.title(), "type": "ward"} for u in ("town", "quay", "marsh")],
        "parties": [{"object_id": "tide", "name": text("Tide"), "abbreviation": "T", "color": ""}],
        "candidates": [{"object_id": name, "name": text(name)} for name in names],
        "contests": contests,
        "ballot_styles": [style("centre", ["town"]), style("harbour", ["town", "quay"])],
        "name": [] if cumulative else text("Town election"),
        "contact_information": {"name": "Clerk", "address_line": ["1 Quay Street", "Town"]},
    }
