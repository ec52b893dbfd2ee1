"""Verdict's messages of the wrong form or in the wrong place, and calls that must be refused."""

import shutil

import pytest

import proofmill
from forge.verdict import DISCLOSURE, ENROLMENT, NO_ROUND, PROPOSAL, SUBMISSION, TRACE, Town, u32
from proofmill import verdict

MALFORMED = "the submission is malformed"


def refused(match):
    return pytest.raises(proofmill.ProofmillError, match=match)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """After a verifiable round. No test changes it."""
    town = Town(tmp_path_factory.mktemp("town"), 2, real=1, hybrid=True, bytes=8).set_up()
    town.first = town.round(1, owner=0)
    town.submissions = [town.submission(i, town.first) for i in range(3)]
    town.play(town.first, town.submissions)
    return town


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"nonce": bytes(31)}, "32 bytes"),
        ({"group": "p192"}, "must be one of"),
        ({"bytes": 0}, "a slot must hold"),
        ({"minimum": 0}, "at least 1"),
    ],
)
def test_a_policy_that_cannot_be_followed(policy, message):
    with refused(message):
        verdict.Server(verdict.Policy(**policy), 0)


def test_a_party_keeps_to_its_role_its_policy_and_its_key(tmp_path):
    town = Town(tmp_path, 2, servers=1)
    with refused("is not below 64"):
        verdict.Server(town.policy, 64)
    stranger = verdict.Client(town.policy, 0, state=tmp_path / "client")
    with stranger, refused("does not have the policy and the key"):
        stranger.enrol(town.roster)
    with refused("this state is a client's"):
        verdict.Server(town.policy, 0, state=tmp_path / "client")

    # The same key, with a proof under a policy that asks for less.
    (tmp_path / "lax").mkdir()
    lax = Town(tmp_path / "lax", 2, servers=1, minimum=1)
    with refused("does not have the policy and the key"):
        town.real_servers[0].join(verdict.Roster(lax.policy, [lax.key(1, 0, town.b[0])], lax.client_keys))


def test_messages_of_the_set_up_have_one_form(town):
    enrolments, shuffle = town.board[:3], town.board[3]
    disclosure, long = town.disclosure(DISCLOSURE, 1, 0), lambda it: town.resign(it, town.body(it) + b"\0")
    for messages, message in [
        ([*enrolments[:2], long(enrolments[2])], "client-2: its enrolment is malformed"),
        ([*enrolments[:2], town.say(ENROLMENT, 2, town.first, town.body(enrolments[2]))], "has no place here"),
        ([*enrolments, long(shuffle), *town.board[4:]], "server-0: its shuffle has the wrong length"),
        ([*town.board, long(disclosure)], "client-1: its disclosure is malformed"),
        ([*town.board, disclosure + b"\0"], "is not whole"),
        ([*town.board, b"Vd\1" + bytes([DISCLOSURE]) + bytes(21)], "is not whole"),
    ]:
        with refused(message):
            verdict.Setup(town.roster, messages)


def test_a_submission_is_one_to_a_round_that_can_exist(town):
    honest = town.submissions[1]
    cheats = [
        town.say(PROPOSAL, 1, town.first, town.body(honest), key=town.a[1]),
        town.submission(1, verdict.Round(0, False, 0, 1)),
        town.say(SUBMISSION, 1, verdict.Round(1), b""),
    ]
    assert [ruling.reason for ruling in town.setup.verify([honest, *cheats])] == [None] + [MALFORMED] * len(cheats)


def test_a_server_proposes_only_what_was_made_for_its_slots(tmp_path):
    town = Town(tmp_path, 2, servers=1).set_up()
    submissions = [town.submission(i, town.round(1, owner=i)) for i in range(2)]
    assert all(town.real_servers[0].accept(submissions))
    assert town.body(town.real_servers[0].close(town.round(1, owner=0))) == town.entries(submissions[:1])


def test_a_round_too_large_to_submit_to(tmp_path):
    town = Town(tmp_path, 40, servers=1, bytes=1 << 20).set_up()
    with refused("choose fewer slots"):
        town.real_servers[0].close(1)


def test_servers_messages_must_fit_their_round(town):
    server, proposals, outcomes = town.real_servers[0], town.proposals, town.outcomes
    with refused("not every proposal is for the same round"):
        server.answer([proposals[0], town.resign(proposals[1], round=town.round(1))])
    with refused("server-1: its proposal is malformed"):
        server.answer([proposals[0], town.resign(proposals[1], town.body(proposals[1]) + u32(3) + bytes(32))])
    with refused("its outcome has the wrong length"):
        town.setup.read([town.resign(it, town.body(it) + b"\0") for it in outcomes])
    with refused("only an XOR round has pledges"):
        server.pledge(proposals)
    with refused("only an XOR round has disruptors"):
        server.judge(town.answers)
    with refused("an accusation is about an XOR round"):
        town.real_clients[0].accuse(2, outcomes)
    with refused("the roster has no server-2"):
        town.real_clients[0].disclose(town.roster, 2)


def test_a_trace_is_of_one_bit_of_an_xor_round(town, tmp_path):
    def failures(name, messages):
        verdict.record(tmp_path / name, town.roster, messages)
        return [(it.item, it.reason) for it in proofmill.verify(tmp_path / name, threads=1).failures]

    trace = town.say(TRACE, 1, town.first, u32(0) + u32(2) + b"\0")
    assert failures("record", [*town.board, *town.said, trace]) == [("server-1 / round 1", "its trace is malformed")]

    xor = Town(tmp_path, 1, real=1, hybrid=True, bytes=8).set_up()
    round = xor.round(1, owner=0, xor=True)
    xor.play(round, [xor.submission(i, round) for i in range(2)])
    for body in u32(0) + u32(2) + bytes(2), u32(1 << 20) + u32(2) + b"\0":
        with refused("server-1: its trace is malformed"):
            xor.real_servers[0].judge([*xor.answers, xor.say(TRACE, 1, round, body)])
    with refused("is sent in a verifiable one"):
        xor.real_clients[0].accuse(xor.round(2, xor=True), xor.outcomes)


def test_a_record_has_whole_messages_beside_its_roster(town, tmp_path):
    with refused("is not whole"):
        verdict.record(tmp_path / "cut", town.roster, [town.say(DISCLOSURE, 0, NO_ROUND, b"")[:-1]])
    verdict.record(record := tmp_path / "record", town.roster, town.board + town.said)
    (record / "inner").mkdir()
    shutil.copy(record / "clients-000001.verdict", record / "inner")
    with refused("not beside the record's"):
        proofmill.verify(record)


def test_a_missing_answer_is_not_counted_as_checked(town, tmp_path):
    verdict.record(tmp_path / "record", town.roster, [it for it in town.board + town.said if it != town.answers[0]])
    checks = proofmill.verify(tmp_path / "record").checks
    assert [(it.checked, it.unchecked) for it in checks if it.id == "answer"] == [(0, 1)]


def test_a_forged_submission_is_not_its_clients_second(town, tmp_path):
    forged = town.say(SUBMISSION, 1, town.first, town.body(town.submissions[2]), key=town.a[2])
    verdict.record(tmp_path / "record", town.roster, [*town.board, *town.said, forged])
    assert {failure.check for failure in proofmill.verify(tmp_path / "record").failures} == {"submission"}
