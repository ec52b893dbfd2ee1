"""What is particular to ElectionGuard on P-256: its points, its constants and its challenges."""

import shutil
from base64 import b64decode, b64encode

import pytest

import proofmill
from support import ballot_files, blamed, copy, edit_json, refusal, report_of, substance

P = 2**256 - 2**224 + 2**192 + 2**96 - 1


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    record = tmp_path_factory.mktemp("p256") / "record"
    proofmill.generate("electionguard-2.0", record, count=3, challenged=1, contests=1, options=2, group="p256", seed=8)
    return record


@pytest.fixture
def record(honest, tmp_path):
    return copy(honest, tmp_path)


def failed(record):
    return {failure.check for failure in proofmill.verify(record).failures}


# x = 5 is on the curve, and x = 1 is not.
POINTS = {
    "off the curve": (lambda point: b"\x02" + (1).to_bytes(32, "big"), "5.A"),
    "x above the prime": (lambda point: b"\x02" + (P + 5).to_bytes(32, "big"), "5.A"),
    "another prefix": (lambda point: b"\x04" + point[1:], "5.A"),
    "a zero in front": (lambda point: b"\0" + point, "X.format"),
    "another point": (lambda point: b"\x02" + (5).to_bytes(32, "big"), "5.D"),
    "negated": (lambda point: bytes([point[0] ^ 1]) + point[1:], "5.D"),
    "the identity": (lambda point: b"\xff" * 33, "5.D"),
}


@pytest.mark.parametrize("flaw", POINTS)
def test_bad_point_fails_its_ballot(flaw, record):
    def tamper(ballot):
        vote = ballot["contests"][0]["selections"][1]["encrypted_vote"]
        vote["data"] = b64encode(POINTS[flaw][0](b64decode(vote["data"]))).decode()

    edit_json(ballot_files(record)[1], tamper)
    report = proofmill.verify(record)
    assert any(failure.check == POINTS[flaw][1] and failure.item.startswith("ballot-2") for failure in report.failures)
    assert set(blamed(report)) <= {"ballot-2", "tally", "encrypted_tally.json"}


@pytest.mark.parametrize("name", ["a", "b", "primeModulus", "order", "g.x", "g.y", "h"])
def test_each_constant_is_pinned(name, record):
    edit_json(
        record / "constants.json", lambda file: file["constants"].update({name: file["constants"][name][:-1] + "0"})
    )
    (failure,) = proofmill.verify(record).failures
    assert (failure.check, f"value: {name};" in failure.reason) == ("1.B-E", True)


def test_version_of_the_other_group_fails(record):
    edit_json(record / "constants.json", lambda file: file.update(protocolVersion="v2.0.0"))
    assert failed(record) == {"1.A", "1.F"}


def test_other_curve_is_refused_by_its_size(record):
    edit_json(record / "constants.json", lambda file: file["constants"].update(primeModulus="f" * 96))
    assert "a curve of 384 bits" in refusal("verify", record)


def test_one_reduction_holds_for_the_whole_record(records, tmp_path):
    shutil.unpack_archive(records / "electionguard/egkec-p256-early-2.0.tar.xz", tmp_path)
    (keys,) = tmp_path.rglob("election_initialized.json")
    edit_json(keys, lambda file: file["guardians"][0]["coefficient_proofs"][0].update(response="AQ=="))
    assert {"2.C", "5.D", "6.D", "9.B"} == failed(tmp_path)


def test_on_the_stand_in_driver(honest, standin):
    report = report_of(honest, "--backend", "cuda", env=standin)
    assert (report.verdict, report.backend, substance(report)) == ("valid", "cuda", substance(proofmill.verify(honest)))
