"""Verdict's rounds, and the rules that keep a sender hidden."""

import runpy
import stat
import sys

import pytest

import proofmill
from forge.verdict import TRACE, Town, integer, u32, xor
from proofmill import verdict
from support import ROOT, blamed


def refused(match):
    return pytest.raises(proofmill.UsageError, match=match)


def test_the_example(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["verdict.py", str(tmp_path / "record")])
    runpy.run_path(ROOT / "docs/examples/verdict.py")
    assert capsys.readouterr().out.splitlines() == [
        "client 3 is left out: its proof for slot 0 does not hold",
        "one of clients [0, 1, 2, 4] says b'meet at noon'",
        "the audit names client-3 / round 1",
    ]


@pytest.mark.parametrize("construction", ["hashing", "elgamal"])
def test_real_and_forged_clients_share_rounds(tmp_path, construction):
    town = Town(tmp_path, 2, real=2, construction=construction, bytes=700).set_up()
    long, (first, second) = bytes(range(256)) * 2 + bytes(188), town.real_clients
    outcome = town.play(1, [first.submit(1, long), second.submit(1), town.submission(2, town.round(1), b"")])
    assert (outcome.clients, outcome.spoilt) == ([0, 1, 2], []), "client 3 is absent"
    assert outcome.messages == {town.slots[0]: long, town.slot_of(2): b""}

    round = town.round(2, owner=0)
    assert town.holds(first.submit(round, b"owner"))
    assert town.holds(second.submit(round))
    with pytest.warns(UserWarning, match="does not have this client's slot"):
        assert town.holds(second.submit(town.round(3, owner=0), b"not mine"))
    with refused("has 701 bytes, and a slot holds 700"):
        first.submit(3, bytes(701))
    with refused("only a hybrid policy"):
        first.submit(verdict.Round(3, xor=True))
    with refused("has started discloses no secret"):
        first.disclose(town.roster, 0)


def test_a_client_submits_once_also_after_a_restart(tmp_path):
    town = Town(tmp_path, 1, real=1).set_up()
    with town.real_clients[0] as client:
        submission = client.submit(1, b"yes")
    client = town.open(verdict.Client, 0)
    assert client.start(town.setup) == town.slots[0]
    assert client.submit(1, b"yes") == submission
    for round, message in (1, b"no"), (1, None), (town.round(1, owner=0), b"yes"):
        with refused("made its submission for round 1"):
            client.submit(round, message)
    client.submit(10)
    with refused("forgotten"):
        client.submit(1, b"no")
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
    with refused("that of client-0 under another policy"):
        client.__exit__()
        verdict.Client(verdict.Policy(), 0, state=tmp_path / "Client-0")


def test_a_server_answers_once_also_after_a_restart(tmp_path):
    town = Town(tmp_path, 4).set_up()
    round = town.round(1)
    submissions = [town.submission(i, round, b"post") for i in range(4)]
    assert all(town.real_servers[0].accept(submissions[:3]))
    server = town.restart(0)
    second = town.submission(0, round)
    assert server.accept([submissions[0], second]) == [(0, None), (0, "its sender has made another for this round")]
    assert server.accept([town.submission(0, town.round(9))]) == [(0, "its round is not open")]
    proposal = server.close(1)
    assert town.body(proposal) == town.entries(submissions[:3])
    assert server.accept(submissions[2:]) == [(2, None), (3, "its round is not open")]

    with refused("has 1 clients, and the policy's minimum is 2"):
        server.answer([proposal, town.proposal(1, round, [second, *submissions[2:]])])
    with refused("proposal of server-1 is missing"):
        server.answer([proposal])
    proposals = [proposal, town.proposal(1, round, submissions)]
    answer = server.answer(proposals)
    for server in town.real_servers[0], None:
        server = server or town.restart(0)
        assert (server.close(1), server.answer(proposals)) == (proposal, answer)
        with refused("made its answer for round 1"):
            server.answer([proposal, town.proposal(1, round, submissions[1:])])
        with refused("made its proposal for round 1"):
            server.close(town.round(1, owner=0))
    assert server.sign([answer, town.answer(1, round, submissions[:3])]).named == []

    # What it has forgotten it does not answer again.
    server.close(10)
    with refused("forgotten"):
        server.answer([proposal, town.proposal(1, round, submissions[1:])])


def test_a_lazy_server_verifies_only_after_a_spoilt_round(tmp_path):
    with refused("elgamal construction cannot be lazy"):
        verdict.Server(verdict.Policy("elgamal", lazy=True), 0)
    town = Town(tmp_path, 2, real=2, lazy=True).set_up()
    (speaker, jammer), history = town.real_clients, list(town.board)

    # A false proof that does no harm is never looked at.
    harmless = town.submission(3, town.round(1), y=1)
    outcome = town.play(1, [speaker.submit(1, b"one"), town.submission(2, town.round(1), b"two"), harmless])
    assert (sorted(outcome.messages.values()), town.named, all(town.rulings)) == ([b"one", b"two"], [], True)
    history += town.said

    outcome = town.play(2, [speaker.submit(2, b"one"), jammer.jam(2), town.submission(2, town.round(2))])
    assert (outcome.messages, outcome.spoilt, [party for party, _ in town.named]) == ({}, [0, 1, 2, 3], ["client-1"])
    verdict.record(tmp_path / "record", town.roster, history + town.said)
    assert blamed(proofmill.verify(tmp_path / "record")) == ["client-1", "client-3"]

    # A well-formed post in another's idle slot lacks its pseudonym's signature.
    round = town.round(3, owner=0)
    planted = [
        town.group.embed(town.frame(2, round, b"planted")[at : at + 31]) for at in range(0, 31 * town.length, 31)
    ]
    outcome = town.play(round, [speaker.submit(round), town.submission(2, round, noise=planted)])
    assert (outcome.messages, [party for party, _ in town.named]) == ({}, ["client-2"])
    cover = town.submission(2, town.round(4))
    unreadable = town.resign(cover, town.body(cover)[:-32] + b"\xff" * 32)
    assert town.real_servers[0].accept([unreadable, cover]) == [(2, "the submission is malformed"), (2, None)]
    assert town.body(town.real_servers[0].close(4, exclude=[2])) == b""


class Hybrid:
    """An XOR round in which client 0 speaks, client 2 jams, and client 3 is left out; then the round of accusations."""

    def __init__(self, folder, construction="hashing"):
        self.town = town = Town(folder, 0, real=4, hybrid=True, construction=construction, bytes=8).set_up()
        self.round, clients = verdict.Round(1, True, town.slots[0], 1), town.real_clients
        self.submissions = [
            clients[0].submit(self.round, b"hello"),
            clients[1].submit(self.round),
            clients[2].jam(self.round),
        ]
        self.submissions.append(clients[3].submit(self.round))
        assert town.play(self.round, self.submissions, exclude=[3]).spoilt == [town.slots[0]]
        self.answers, self.outcomes, self.history = town.answers, town.outcomes, town.board + town.said
        self.slot = verdict.Round(2, False, town.slots[0], 1)

    def accuse(self):
        town = self.town
        outcome = town.play(self.slot, [client.accuse(self.slot, self.outcomes) for client in town.real_clients])
        assert outcome.accusing == [town.slots[0]]
        self.history += town.said
        return [trace for server in town.real_servers for trace in server.trace(town.outcomes)]

    def audit(self, name, messages):
        verdict.record(self.town.folder / name, self.town.roster, self.history + messages)
        return proofmill.verify(self.town.folder / name, threads=1)


def test_xor_rounds_carry_posts(tmp_path):
    town = Town(tmp_path, 2, real=2, hybrid=True).set_up()
    round, (first, second) = town.round(1, xor=True), town.real_clients
    submissions = [first.submit(round, b"real"), second.submit(round), town.submission(2, round, b"forged")]
    assert town.play(round, submissions).messages == {town.slots[0]: b"real", town.slot_of(2): b"forged"}
    assert town.body(town.answers[1]) == town.body(town.answer(1, round, submissions))
    verdict.record(tmp_path / "record", town.roster, town.board + town.said)
    assert proofmill.verify(tmp_path / "record").verdict == "valid"
    assert town.play(2, [client.accuse(2, town.outcomes) for client in town.real_clients]).accusing == []


@pytest.mark.parametrize("construction", ["hashing", "pairing"])
def test_a_verifiable_slot_names_the_disruptor(tmp_path, construction):
    hybrid = Hybrid(tmp_path, construction)
    traces = hybrid.accuse()
    assert [client.rebut(hybrid.outcomes + traces) for client in hybrid.town.real_clients] == [[]] * 4
    assert [party for party, _ in hybrid.town.real_servers[0].judge(hybrid.answers + traces)] == ["client-2"]
    assert [(it.check, it.item) for it in hybrid.audit("record", traces).failures] == [("trace", "client-2 / round 1")]


def test_a_server_that_lies_in_its_trace(tmp_path):
    hybrid = Hybrid(tmp_path)
    town, (honest, trace) = hybrid.town, hybrid.accuse()
    assert hybrid.audit("untraced", []).verdict == "incomplete"
    whole, hybrid.history = hybrid.history, [it for it in hybrid.history if it != town.answers[0]]
    assert hybrid.audit("unrevealed", [honest, trace]).verdict == "incomplete"
    hybrid.history = whole

    def judged(flips, rebut):
        body = town.body(trace)
        traces = [honest, town.resign(trace, body[:8] + xor(body[8:], bytes([flips])))]
        rebuttals = [it for client in town.real_clients if rebut for it in client.rebut(hybrid.outcomes + traces)]
        return sorted({party for party, _ in town.real_servers[0].judge(hybrid.answers + traces + rebuttals)})

    assert judged(0b0010_0000, rebut=False) == ["server-1"], "it covers for the jammer"
    assert judged(0b0110_0000, rebut=False) == ["client-1"], "it shifts the blame"
    assert judged(0b0110_0000, rebut=True) == ["client-2", "server-1"]

    # A trace of a bit that the owner set would name the owner, and an audit does not.
    sent = xor(town.body(hybrid.submissions[0]), town.pad(hybrid.round, [0], [0, 1]))
    place = 8 * len(sent) - integer(sent).bit_length()
    unasked = [town.say(TRACE, j, hybrid.round, u32(place) + u32(2) + b"\0") for j in range(2)]
    assert blamed(hybrid.audit("unasked", unasked)) == ["server-0", "server-1"]
    flood = [
        town.say(TRACE, j, hybrid.round, u32(0) + u32(2 + n) + b"\0") for n in range(len(sent) + 1) for j in (0, 1)
    ]
    with pytest.raises(proofmill.InputError, match="more than a submission has bytes"):
        hybrid.audit("flood", flood)


def test_only_an_owners_accusation_of_a_set_bit_is_traced(tmp_path):
    hybrid = Hybrid(tmp_path)
    town = hybrid.town
    plaintext = town.body(hybrid.outcomes[0])[33:]
    bits = [integer(plaintext) >> (8 * len(plaintext) - 1 - place) & 1 for place in range(8 * len(plaintext))]
    cases = [
        (0, 2, bits.index(1)),
        (0, 2, bits.index(0)),
        (0, 2, len(bits)),
        (0, 1, bits.index(1)),
        (1, 2, bits.index(1)),
    ]
    for number, (owner, kind, place) in enumerate(cases, 2):
        round = town.round(number, owner=owner)
        town.play(round, [town.submission(owner, round, u32(1) + u32(place), kind=kind), town.submission(3, round)])
        assert len(town.real_servers[0].trace(town.outcomes)) == (number == 2), cases[number - 2]


def test_an_owner_that_was_left_out_is_not_given_away(tmp_path):
    town = Town(tmp_path, 2, real=2, hybrid=True, bytes=8).set_up()
    owner, jammer = town.real_clients
    for number in range(1, 12, 2):
        round, slot = verdict.Round(number, True, town.slots[0], 1), town.round(number + 1, owner=0)
        submissions = [owner.submit(round, b"secret"), jammer.jam(round), town.submission(2, round)]
        town.play(round, submissions, exclude=[0])
        found = town.body(town.outcomes[0])[33:]
        town.play(slot, [owner.accuse(slot, town.outcomes), town.submission(2, slot)])
        traces = [town.body(trace) for server in town.real_servers for trace in server.trace(town.outcomes)]
        assert [trace[8] >> 7 for trace in traces] == [0, 0], "its pads stay secret"
        last = len(found.rstrip(b"\0")) - 1
        assert integer(traces[0][:4]) == 8 * last + 8 - found[last].bit_length(), "as an idle owner would choose"


def test_the_last_server_cannot_censor_an_xor_round(tmp_path):
    town = Town(tmp_path, 2, hybrid=True).set_up()
    round, server = town.round(1, owner=0, xor=True), town.real_servers[0]
    submissions = [town.submission(0, round, b"news"), town.submission(1, round)]
    server.accept(submissions)
    proposals = [server.close(round), town.proposal(1, round, submissions)]
    with refused("pledge of server-1 is missing"):
        server.answer([*proposals, server.pledge(proposals)])
    town.play(round, submissions)
    body, plaintext = town.body(town.answers[1]), town.body(town.outcomes[0])[33:]
    silencing = town.resign(town.answers[1], xor(body, bytes(32) + plaintext + bytes(32)))
    with refused("not those that were pledged"):
        server.sign([town.answers[0], silencing])
    with pytest.raises(verdict.Misbehaviour, match=r"^server-1: its pledge is not that of its answer$"):
        server.sign([*town.pledges, town.answers[0], silencing])
