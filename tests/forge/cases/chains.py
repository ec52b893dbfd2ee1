"""Cheats in the chain of confirmation codes of specification 2.0: cast-1, cast-2, cast-3, challenged-1."""

from ..files import OMIT
from .table import bump, plus, row, without


def broken(title, cheats, blames=None):
    return row(title, cheats | {"chained": True}, v2="7.D-G", blames=blames)


def other_code(baux):
    return bump(baux[:32]) + baux[32:]


TABLE = [
    broken("first link is not the opening hash", {"cast-1/baux": other_code}),
    broken("middle link broken", {"cast-2/baux": other_code}),
    broken("last link broken", {"challenged-1/baux": other_code}),
    broken("link with other auxiliary data", {"cast-2/baux": bump}),
    broken("link without auxiliary data", {"cast-2/baux": lambda baux: baux[:32]}),
    broken("first link with other auxiliary data", {"cast-1/baux": lambda baux: baux[:32] + b"elsewhere"}),
    broken("wrong closing hash", {"chain/closing-hash": bump}),
    broken("chain never closed", {"file/chain/closing_hash": None}),
    broken("wrong last code", {"chain/last-code": bump}),
    broken("ballot outside the chain", {"cast-2/linked": False}),
    broken("ballot from a device with no chain", {"cast-2/linked": False, "cast-2/device": "van"}),
    broken(
        "chain lists its ballots in another order", {"chain/ballots": lambda ids: [ids[0], ids[2], ids[1], ids[3]]}, ...
    ),
    broken("chain lists a ballot twice", {"chain/ballots": plus("challenged-1")}, ...),
    broken("chain lists an unknown ballot", {"chain/ballots": plus("extra-1")}, ...),
    broken("chain omits its last ballot", {"chain/ballots": without("challenged-1")}, ...),
    broken("last ballot removed with its opening", {"file/challenged-1": OMIT, "opened/ballots": []}, ...),
    broken("one device with two chains", {"cast-3/restart": True}, ""),
    broken("chain file removed", {"file/chain": OMIT}, ...),
]
