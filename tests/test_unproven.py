"""What rests on something that failed or is missing is counted as unchecked: neither passed nor failed."""

import pytest

import proofmill
from cascades import Cascade
from forge import belenios, helios
from forge.verificatum import MixNet, Q
from proofmill import mix


def unchecked(record):
    return {check.id for check in proofmill.verify(record, allow_weak_group=True).checks if check.unchecked}


def plus_one(number):
    return number + 1


@pytest.mark.parametrize(
    ("cheats", "expected"),
    [
        ({"share 1/1.1/response": plus_one}, {"result.value"}),
        ({"second/secret": plus_one}, {"tally.ballots", "tally.weight", "tally.product"}),
    ],
)
def test_belenios(cheats, expected, tmp_path):
    assert unchecked(belenios.Election(cheats).write(tmp_path / "a.bel")) == expected


@pytest.mark.parametrize(
    ("cheats", "expected"),
    [
        ({"trustee 1/2.2/challenge": plus_one}, "result.value"),
        ({"second/line": lambda line: line | {"vote": None}}, "result.bound"),
    ],
)
def test_helios(cheats, expected, tmp_path):
    assert expected in unchecked(helios.Election(cheats).write(tmp_path))


def test_helios_says_what_is_missing_or_outside(tmp_path):
    election = helios.Election({"result.json": None, "second/question 1/choice 1/1/A": lambda a: helios.P - a})
    report = proofmill.verify(election.write(tmp_path), allow_weak_group=True)
    assert report.warnings == ["The record has no result."]
    assert report.failures[0].reason == "a commitment is not in the group"


SHUFFLE = {f"shuffle.{equation}" for equation in "ABCDF"}
DECRYPTION = {"decryption.key", "decryption.factors", "decryption.plaintexts"}


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("k_A 1", lambda reply: reply + Q, {"shuffle.A"}),
        ("files", lambda files: files | {"proofs/PoSReply01.bt": files["proofs/PoSReply01.bt"] + b"\0"}, SHUFFLE),
        ("flags", lambda _: [0, 0], DECRYPTION),
    ],
    ids=["reply", "shuffle", "quorum"],
)
def test_verificatum(name, change, expected, tmp_path):
    net = MixNet(cheat=lambda found, value: change(value) if found == name else value)
    assert unchecked(net.write(tmp_path, (1,), (1,))) == expected


def test_a_cascade_without_a_key_or_without_proofs(tmp_path):
    cascade = Cascade(tmp_path, "universal", routers=1)
    mix.encrypt(cascade.path, ["one", "two"])
    cascade.route()
    assert unchecked(cascade.path) == {"shuffle"}
    assert proofmill.verify(cascade.path).warnings == []
    (cascade.path / "keys/router-1.json").unlink()
    assert unchecked(cascade.path) == {"keys.possession"}
