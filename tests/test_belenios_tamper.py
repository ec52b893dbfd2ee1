"""Each cheat in a Belenios election fails exactly its checks, and names whom it concerns."""

import pytest

import proofmill
from forge.belenios import BALLOTS, TORSION, Election, G, Q, mul
from support import blamed, substance


def plus_one(number):
    return (number + 1) % Q


def twisted(point):
    return mul(point, TORSION)


def shifted(point):
    return mul(point, G)


def change(**fields):
    return lambda value: value | fields


def after(name, *more):
    """Puts events after one. A prime marks the second use of an event."""
    return lambda events: [it for event in events if event not in more for it in (event, *more * (event == name))]


def without(*names):
    return lambda events: [event for event in events if event not in names]


def replacing(old, new):
    return lambda text: text.replace(old, new, 1)


def misnamed(index):
    return lambda entries: [
        *entries[:index],
        ("0" * 64 + entries[index][0][64:], entries[index][1]),
        *entries[index + 1 :],
    ]


MIX = {"shuffled": True}
NO_TALLY = {"events": lambda events: events[:4]}
SHUFFLE = ["shuffle.t1", "shuffle.t2", "shuffle.t3", "shuffle.t4", "shuffle.chain"]
# The cheats, the checks that fail, and who is blamed. A ballot goes by the forge's name for it.
CASES = {
    "misnamed event": ({"members": misnamed(7)}, "archive.names", "0" * 64 + ".event.json"),
    "stray member": ({"members": lambda it: [*it, ("notes", b"{}")]}, "archive.names", "notes"),
    "misnamed data": (
        {"members": lambda it: [*it, ("0" * 64 + ".data.json", b"1")]},
        "archive.names",
        "0" * 64 + ".data.json",
    ),
    "two contents under one name": ({"members": lambda it: [it[0], (it[2][0], b"1"), *it[1:]]}, "archive.names", None),
    "ballot changed in place": ({"first/stored": lambda it: it + b" "}, ["archive.names", "ballot.format"], "first"),
    "wrong parent": ({"second/event": change(parent="0" * 64)}, "archive.chain", "event 2"),
    "wrong height": ({"result/event": change(height=77)}, "archive.chain", "event 77"),
    "unknown event": ({"result/event": change(type="Recount")}, "archive.chain", "event 9"),
    "payload of an end": (
        {"events": lambda it: it[:5], "end/event": change(payload="0" * 64)},
        "archive.chain",
        "event 4",
    ),
    "ballot after the close": ({"events": after("end", "third"), "third/counted": False}, "archive.order", "third"),
    "second close": ({"events": after("end", "end'")}, "archive.order", "event 5"),
    "second result": ({"events": after("result", "result'")}, "archive.order", "event 10"),
    "second tally": ({"events": after("share 1", "totals'")}, "archive.order", "event 8"),
    "shuffle after the end": (MIX | {"events": after("mixed", "shuffle 3'")}, "archive.order", "event 9"),
    "malformed trustees": ({"trustees/text": replacing('"threshold":2', '"threshold":3')}, "setup.format", "trustees"),
    "malformed credentials": ({"credentials/text": replacing(",3", ",03")}, "setup.format", "credentials"),
    "weights that wrap around": (
        {"credentials/json": lambda it: [f"{entry[:64]},{2**63 - 1}" for entry in it]},
        "setup.format",
        "credentials",
    ),
    "tiny credentials": ({"credentials/json": [""] * 50_000}, "setup.format", "credentials"),
    "key with torsion": ({"trustee 1/key": twisted}, "trustee.members", "trustee 1"),
    "signing key with torsion": ({"trustee 2/verification": twisted}, "trustee.members", "trustee 2"),
    "encryption key with torsion": ({"trustee 3/encryption": twisted}, "trustee.members", "trustee 3"),
    "polynomial with torsion": ({"trustee 4/A1": twisted}, "trustee.members", "trustee 4"),
    "key proof": ({"trustee 1/pok/response": plus_one}, "trustee.proof", "trustee 1"),
    "threshold key proof": ({"trustee 3/pok/response": plus_one}, "trustee.proof", "trustee 3"),
    **{
        f"signature: {part}": ({f"trustee 2/{part}/response": plus_one}, "trustee.certificate", "trustee 2")
        for part in ("cert", "polynomial", "certs", "signed")
    },
    "context": ({"trustee 4/context": change(index=1)}, "trustee.certificate", "trustee 4"),
    "key off the polynomials": ({"trustee 3/secret": plus_one}, "trustee.sharing", "trustee 3"),
    "another election key": (NO_TALLY | {"trustee 1/secret": plus_one}, "election.key", "election"),
    "election key with torsion": ({"key": twisted}, "election.key", "election"),
    "credential with torsion": ({"credential 3": twisted}, "credential.members", "credential 3"),
    "credential twice": (
        {"credentials/json": lambda it: [*it, it[2][:64]]},
        "credential.unique",
        ["credential 3", "credential 4"],
    ),
    "weight in a shuffle": (MIX | {"weights": [1, 1, 2]}, "credential.weight", "credential 3"),
    "space": ({"second/text": replacing(":", ": ")}, "ballot.format", "second"),
    "extra field": ({"second/json": change(note="")}, "ballot.format", "second"),
    "leading zero": ({"second/text": replacing('"response":"', '"response":"0')}, "ballot.format", "second"),
    "upper case": (
        {"second/json": lambda it: it | {"credential": it["credential"].upper()}},
        "ballot.format",
        "second",
    ),
    "response plus q": ({"second/signature/response": lambda r: r + Q}, "ballot.format", "second"),
    "missing answer": ({"second/json": lambda it: it | {"answers": it["answers"][1:]}}, "ballot.format", "second"),
    "missing data": ({"second/data": []}, "ballot.format", "second"),
    "another uuid": ({"first/uuid": "123456789ABCDF"}, "ballot.election", "first"),
    "another fingerprint": ({"first/fingerprint": "A" * 43}, "ballot.election", "first"),
    "alpha with torsion": ({"first/question 1/choice 2/alpha": twisted}, "ballot.members", "first"),
    "beta with torsion": ({"first/question 2/choice 1/beta": twisted}, "ballot.members", "first"),
    "commitment with torsion": ({"third/question 3/nonzero/A0": twisted}, "ballot.members", "third"),
    "signed hash": ({"third/hash": "A" * 43}, "ballot.hash", "third"),
    "signature": ({"third/signature/response": plus_one}, "ballot.signature", "third"),
    "two and minus one": ({"first/question 1/marks": [2, -1]}, "ballot.choice", "first"),
    "simulated branch": ({"second/question 3/choice 4/0/response": plus_one}, "ballot.choice", "second"),
    "overvote": ({"second/question 1/marks": [1, 1]}, "ballot.overall", "second"),
    "neither blank nor a vote": ({"second/question 2/marks": [0, 0, 0]}, "ballot.overall", "second"),
    "two lists": ({"second/question 3/marks": [1, 1, 1, 1]}, "ballot.overall", "second"),
    "blank and a vote": ({"second/question 2/marks": [1, 1, 0]}, "ballot.blank", "second"),
    "candidate of another list": ({"second/question 3/marks": [1, 0, 0, 1]}, "ballot.list", "second"),
    "no candidate": ({"second/question 3/marks": [1, 0, 0, 0]}, "ballot.nonzero", "second"),
    "non-zero proof": ({"second/question 3/nonzero/response": plus_one}, "ballot.nonzero", "second"),
    "randomness": (MIX | {"second/question 4/response": plus_one}, "ballot.randomness", "second"),
    "unlisted credential": ({"second/secret": plus_one}, "ballot.credential", "second"),
    "replay": ({"events": after("third", "first'"), "third/counted": False}, "ballot.replay", "first"),
    "replay without data": ({"events": after("third", "first'"), "first'/data": []}, "ballot.replay", "first"),
    "short tally": ({"encrypted/json": lambda it: it[1:]}, "tally.format", "encrypted tally"),
    "num_tallied": ({"totals/json": change(num_tallied=3)}, "tally.ballots", "encrypted tally"),
    "total_weight": ({"totals/json": change(total_weight=5)}, "tally.weight", "encrypted tally"),
    "revote ignored": ({"third/counted": False}, "tally.product", "encrypted tally"),
    "ballot dropped": (
        {"second/counted": False},
        ["tally.ballots", "tally.weight", "tally.product"],
        "encrypted tally",
    ),
    "ciphertext copied": (MIX | {"tally": lambda it: [*it[:3], [it[3][0]] * 2]}, "tally.product", "encrypted tally"),
    "shuffle of no trustee": (MIX | {"shuffle 3/owner": 5}, "shuffle.format", "trustee 5"),
    "short shuffle": (MIX | {"shuffle 1/json": change(proofs=[])}, "shuffle.format", "trustee 1"),
    "permutation with torsion": (MIX | {"shuffle 3/c0": twisted}, "shuffle.members", "trustee 3"),
    "shuffle's commitment with torsion": (MIX | {"shuffle 3/t1": twisted}, "shuffle.members", "trustee 3"),
    **{check: (MIX | {f"shuffle 3/s{i}": plus_one}, check, "trustee 3") for i, check in enumerate(SHUFFLE, 1)},
    "vote replaced": (MIX | {"shuffle 1/outputs": lambda it: [it[0]] * 2}, "shuffle.t4", "trustee 1"),
    "share twice": ({"events": after("share 2", "share 1'")}, "decryption.format", "trustee 1"),
    "share of no trustee": ({"decryptors": (1, 2, 3, 4), "share 4/owner": 0}, "decryption.format", "event 9"),
    "factor with torsion": ({"share 2/1.1": twisted}, "decryption.members", "trustee 2"),
    "forged factor": (
        {"share 1/1.2": shifted, "counts": lambda it: [[1, 2], *it[1:]]},
        "decryption.proof",
        "trustee 1",
    ),
    "bad spare share": ({"decryptors": (1, 2, 3, 4), "share 4/2.1": shifted}, "decryption.proof", "trustee 4"),
    "single trustee missing": ({"events": without("share 1")}, "decryption.quorum", "trustee 1"),
    "below the threshold": ({"events": without("share 2")}, "decryption.quorum", "trustees 2 to 4"),
    "short result": ({"counts": lambda it: it[1:]}, "result.format", "result"),
    "count too large": ({"counts": lambda it: [[1, 5], *it[1:]]}, ["result.bound", "result.value"], "result"),
    "counts swapped": ({"counts": lambda it: [it[0][::-1], *it[1:]]}, "result.value", "result"),
    "rows swapped": (MIX | {"counts": lambda it: [*it[:3], it[3][::-1]]}, "result.value", "result"),
}


def listed(value):
    return [value] if isinstance(value, str) else value


@pytest.mark.parametrize("case", CASES)
def test_cheat_is_caught(case, tmp_path):
    cheats, checks, culprits = CASES[case]
    election = Election(cheats)
    report = proofmill.verify(election.write(tmp_path / "a.bel"), threads=1)
    assert report.verdict == "invalid"
    assert [check.id for check in report.checks if check.failed] == listed(checks)
    if culprits:
        assert blamed(report) == [election.trackers.get(name, name) for name in listed(culprits)]


def test_every_check_has_a_cheat(tmp_path):
    report = proofmill.verify(Election(MIX).write(tmp_path / "a.bel"))
    assert (report.verdict, report.warnings) == ("valid", [])
    caught = {check for _, checks, _ in CASES.values() for check in listed(checks)}
    assert {check.id for check in report.checks} - caught == {"result.plaintext"}


@pytest.mark.parametrize(
    ("cheats", "message"),
    [
        (MIX | {"election/json": change(group="BELENIOS-2048")}, "non-homomorphic questions in the group"),
        ({"events": after("share 2", *["share 1'"] * 2000)}, "shuffles and partial decryptions"),
    ],
)
def test_what_cannot_be_judged_is_refused(cheats, message, tmp_path):
    with pytest.raises(proofmill.InputError, match=message):
        proofmill.verify(Election(cheats).write(tmp_path / "a.bel"))


def test_a_plaintext_with_more_than_its_answers_is_not_proven(tmp_path):
    garbage = {"ballots": BALLOTS | {"second": (1, [*BALLOTS["second"][1][:3], 0x070201])}}
    report = proofmill.verify(Election(MIX | garbage).write(tmp_path / "a.bel"))
    assert report.verdict == "incomplete"
    assert [check.id for check in report.checks if check.status != "passed"] == ["result.plaintext"]
    assert "question 4 / ballot 1." in report.warnings[0]


@pytest.mark.parametrize(("answers", "verdict"), [(16, "valid"), (17, "incomplete")])
def test_many_shuffled_answers_leave_no_bits_to_show_a_forged_factor(answers, verdict, tmp_path):
    question = {"type": "NonHomomorphic", "value": {"answers": ["A"] * answers, "question": "Rank"}}
    counts = {"counts": lambda it: [*it[:3], [[0] * (answers - 2) + row for row in it[3]]]}
    record = Election(MIX | counts | {"fourth": question, "shufflers": ()}).write(tmp_path / "a.bel")
    assert proofmill.verify(record).verdict == verdict
    assert proofmill.verify(record, allow_weak_group=True).verdict == "valid"


def test_signatures_left_out_as_no_release_does_are_not_proven(tmp_path):
    unsigned = {"trustees/json": lambda it: [it[0], ["Pedersen", it[1][1] | {"signatures": None}]]}
    report = proofmill.verify(Election(unsigned).write(tmp_path / "a.bel"))
    assert [(check.id, check.status) for check in report.checks if check.status != "passed"] == [
        ("trustee.certificate", "not_checked")
    ]


def test_the_report_does_not_depend_on_the_method(tmp_path):
    cheats = {
        "first/question 1/choice 2/alpha": twisted,
        "second/signature/response": plus_one,
        "shuffle 1/s5": plus_one,
    }
    record = Election(MIX | cheats).write(tmp_path / "a.bel")
    report = proofmill.verify(record)
    assert len(blamed(report)) == 3
    for options in {"exact": True}, {"shard_bytes": 1}, {"backend": "portable", "threads": 1}:
        assert substance(proofmill.verify(record, **options)) == substance(report)
