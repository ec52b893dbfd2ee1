"""Every way to cheat in Verdict is found out, and exactly its sender is named."""

import pytest

import proofmill
from forge.libcrypto import G1
from forge.verdict import COMPLAINT, DISCLOSURE, OUTCOME, PROPOSAL, SUBMISSION, Town, cut, integer, scalars, u32
from proofmill import verdict
from support import blamed

MALFORMED, SIGNATURE = "the submission is malformed", "its signature does not hold"


def named(step, *arguments):
    with pytest.raises(verdict.Misbehaviour) as caught:
        step(*arguments)
    return [f"{party}: {reason}" for party, reason in caught.value.faults]


def patched(data, start, new):
    start %= len(data)
    return data[:start] + new + data[start + len(new) :]


def bumped(town, body, start, by=1):
    """With a number changed."""
    return patched(body, start, scalars((integer(body[start:][:32]) + by) % town.q))


def client_cheats(town, round, honest):
    """For each cheat, what makes client i's submission, and the reason. Client 0 owns the round's one slot."""
    g, zero, proof = town.g, town.group.identity, f"its proof for slot {round.first} does not hold"
    later, body = verdict.Round(round.number + 1, False, round.first, 1), lambda i: town.body(honest[i])
    numbers = -32 * (4 if town.is_elgamal else 3)
    cheats = {
        "jamming": (lambda i: town.submission(i, round, noise=[g, zero]), proof),
        "plus and minus": (lambda i: town.submission(i, round, noise=[g, town.times(-1)]), proof),
        "a wrong y": (lambda i: town.submission(i, round, noise=[g, g], y=town.y[i]), proof),
        "another round": (lambda i: town.resign(town.submission(i, later), round=round), proof),
        "another sender": (lambda i: town.resign(honest[1], sender=i), proof),
        "the owner's": (lambda i: town.resign(honest[0], sender=i), proof),
        "a changed s_1": (lambda i: town.resign(honest[i], bumped(town, body(i), numbers + 32)), proof),
        "a changed s_2": (lambda i: town.resign(honest[i], bumped(town, body(i), numbers + 64)), proof),
        "another key": (lambda i: town.say(SUBMISSION, i, round, body(i), key=town.a[1]), SIGNATURE),
        "a replay as it was": (lambda i: patched(town.submission(i, later), 8, u32(round.number)), SIGNATURE),
        "off the curve": (lambda i: town.resign(honest[i], patched(body(i), 0, bytes(64))), MALFORMED),
        "q as a number": (lambda i: town.resign(honest[i], patched(body(i), -32, scalars(town.q))), MALFORMED),
        "an element short": (lambda i: town.resign(honest[i], body(i)[64:]), MALFORMED),
        "an element long": (lambda i: town.resign(honest[i], g + body(i)), MALFORMED),
        "no such slot": (lambda i: town.resign(honest[i], round=verdict.Round(1, False, 5000, 1)), MALFORMED),
    }
    if town.is_elgamal:
        # The owner's branch holds whatever R is, so only the fourth equation stops this.
        stolen = cut(body(1), 64)[2:4]
        cheats["a stolen R"] = (lambda i: town.submission(i, round, y=town.y[0], randomizers=stolen), proof)
    else:
        # A pad of its own choice satisfies the second equation, but not the first.
        def other_pad(i):
            town.blinding, right = lambda *_: 7, town.blinding
            submission, town.blinding = town.submission(i, round), right
            return submission

        cheats["another pad"] = (other_pad, proof)
    return cheats


@pytest.mark.parametrize("construction", ["hashing", "elgamal"])
def test_cheating_clients_alone_and_among_a_thousand(tmp_path, construction):
    town = Town(tmp_path, 1000, servers=1, construction=construction).set_up()
    round = town.round(1, owner=0)
    honest = [town.submission(i, round, b"hello" if i == 0 else None) for i in range(1000)]
    everyone, expected = list(honest), {}
    for number, (name, (make, reason)) in enumerate(client_cheats(town, round, honest).items()):
        i = 999 - 61 * number
        everyone[i], expected[i] = make(i), reason
        assert town.setup.verify([everyone[i]]) == [(i, reason)], name
        rulings = town.setup.verify([*honest[:i], everyone[i], *honest[i + 1 :]])
        assert [ruling for ruling in rulings if not ruling] == [(i, reason)], name

    outcome = town.play(round, everyone)
    assert {ruling.client: ruling.reason for ruling in town.rulings if not ruling} == expected
    assert outcome.messages == {round.first: b"hello"}
    assert outcome.clients == [i for i in range(1000) if i not in expected]


@pytest.mark.parametrize("construction", ["hashing", "elgamal"])
def test_the_exact_method_rules_alike(tmp_path, construction):
    town = Town(tmp_path, 3, construction=construction).set_up()
    round = town.round(1, owner=0)
    honest = [town.submission(i, round, b"hello" if i == 0 else None) for i in range(3)]
    cheats = client_cheats(town, round, honest).values()
    exact = verdict.Roster.from_dict(town.roster.to_dict(), host=verdict.Host(backend="cpu", threads=1, exact=True))
    rulings = verdict.Setup(exact, town.board).verify(honest + [make(2) for make, _ in cheats])
    assert [ruling.reason for ruling in rulings] == [None] * 3 + [reason for _, reason in cheats]


def test_errors_that_cancel_between_two_senders(tmp_path):
    town = Town(tmp_path, 2).set_up()
    honest = [town.submission(i, town.round(1, owner=0)) for i in range(2)]
    pair = [town.resign(it, bumped(town, town.body(it), -32, by)) for it, by in zip(honest, (1, -1), strict=True)]
    assert not any(town.setup.verify(pair))


def times_in_gt(x, y):
    """In Fp2[w]/(w^6 − u − 1)."""
    x, y = ([integer(number) for number in cut(element, 48)] for element in (x, y))
    product = [0] * 12
    for i in range(6):
        for j in range(6):
            a = x[2 * i] * y[2 * j] - x[2 * i + 1] * y[2 * j + 1]
            b = x[2 * i] * y[2 * j + 1] + x[2 * i + 1] * y[2 * j]
            product[(i + j) % 6 * 2] += a - b if i + j > 5 else a
            product[(i + j) % 6 * 2 + 1] += a + b if i + j > 5 else b
    return b"".join((number % G1.p).to_bytes(48, "big") for number in product)


def negated_in_gt(x, places):
    numbers = enumerate(map(integer, cut(x, 48)))
    return b"".join((-number % G1.p if place in places else number).to_bytes(48, "big") for place, number in numbers)


def test_cheats_in_the_pairing_construction(tmp_path):
    town = Town(tmp_path, 0, real=3, construction="pairing", bytes=2).set_up()
    round = verdict.Round(1, False, town.slots[0], 1)
    honest = [client.submit(round, b"hi" if i == 0 else None) for i, client in enumerate(town.real_clients)]
    body, delta = town.body(honest[2]), town.body(honest[1])[:576]
    first, second, inverse = body[:576], body[576:1152], negated_in_gt(delta, (2, 3, 6, 7, 10, 11))
    later = town.real_clients[2].submit(verdict.Round(2, False, round.first, 1))
    proof = f"its proof for slot {round.first} does not hold"
    cheats = [
        (patched(body, 0, times_in_gt(first, delta)), proof),
        (patched(body, 0, times_in_gt(first, delta) + times_in_gt(second, inverse)), proof),
        (bumped(town, body, -32), proof),
        (bumped(town, body, -64), proof),
        (town.body(later), proof),
        (town.body(honest[0]), proof),
        # Components of order 2 and 3, which a weight would hide every second or third time.
        (patched(body, 0, negated_in_gt(first, range(12))), MALFORMED),
        (patched(body, 1200, negated_in_gt(body[1200:1776], range(12))), MALFORMED),
        (patched(body, 1152, town.add(body[1152:1200], G1.of_order_three)), MALFORMED),
        (patched(body, 0, (integer(first[:48]) + G1.p).to_bytes(48, "big")), MALFORMED),
    ]
    batch = honest[:2] * 500
    for number, (cheat, reason) in enumerate(cheats):
        batch[97 * number] = town.resign(honest[2], cheat)
        assert town.setup.verify([batch[97 * number]]) == [(2, reason)], number
    rulings = enumerate(town.setup.verify(batch))
    assert {row: ruling.reason for row, ruling in rulings if not ruling} == {
        97 * n: it[1] for n, it in enumerate(cheats)
    }

    assert town.play(round, honest).messages == {round.first: b"hi"}
    answer = town.body(town.answers[1])
    changed = town.resign(town.answers[1], patched(answer, 32, times_in_gt(answer[32:608], delta)))
    assert named(town.real_servers[0].sign, [town.answers[0], changed]) == ["server-1: its answer has a false proof"]


@pytest.mark.parametrize("construction", ["hashing", "elgamal"])
def test_cheating_servers(tmp_path, construction):
    town = Town(tmp_path, 4, construction=construction).set_up()
    round, server = town.round(1), town.real_servers[0]
    submissions = [town.submission(i, round, b"post %d" % i) for i in range(4)]
    outcome = town.play(round, submissions)
    first, start = town.answers[0], town.board + submissions + town.proposals
    assert town.setup.reveal(submissions, [*town.proposals, first, town.answer(1, round, submissions)]) == outcome

    def audit(name, messages):
        verdict.record(tmp_path / name, town.roster, messages)
        report = proofmill.verify(tmp_path / name, threads=1)
        return report.verdict, {failure.check for failure in report.failures}, blamed(report)

    def shift(*deltas):
        return lambda stripped: [*map(town.add, stripped, map(town.times, deltas)), *stripped[len(deltas) :]]

    cheats = {
        "a changed element": (town.answer(1, round, submissions, change=shift(1)), "has a false proof"),
        "plus and minus": (town.answer(1, round, submissions, change=shift(1, -1)), "has a false proof"),
        "other pads": (town.answer(1, round, submissions, present=submissions[1:]), "has a false proof"),
        "another's": (town.resign(first, sender=1), "has a false proof"),
        "cut": (town.resign(town.answers[1], town.body(town.answers[1])[:-1]), "has the wrong length"),
    }
    for name, (answer, reason) in cheats.items():
        assert named(server.sign, [first, answer]) == [f"server-1: its answer {reason}"], name
    # Server 1 may have been shown other proposals, so this stops the round and accuses no one.
    with pytest.raises(proofmill.UsageError, match="answer of server-1 was made from other messages"):
        server.sign([first, town.answer(1, round, submissions[1:])])
    assert audit("answer", [*start, first, cheats["plus and minus"][0]]) == ("invalid", {"answer"}, ["server-1"])
    assert named(server.sign, [*town.answers, cheats["cut"][0]]) == ["server-1: its answer has two versions"]
    assert "not signed by it" in named(server.sign, [first, patched(first, 4, u32(1))])[0]
    if construction == "elgamal":
        return

    lie = town.resign(town.outcomes[1], patched(town.body(town.outcomes[1]), 37, b"P"))
    with pytest.raises(proofmill.UsageError, match="not all signed the same"):
        town.setup.read([town.outcomes[0], lie])
    with pytest.raises(proofmill.UsageError, match="outcome of server-1 is missing"):
        town.setup.read([town.outcomes[0]] * 2)
    assert named(town.setup.read, [town.outcomes[0], town.say(OUTCOME, 1, round, town.body(town.outcomes[0]), key=1)])
    assert audit("outcome", [*start, *town.answers, town.outcomes[0], lie]) == ("invalid", {"outcome"}, ["server-1"])
    assert audit("unsigned", [*town.board, *town.said, patched(first, 4, u32(1))]) == (
        "invalid",
        {"signed"},
        ["server-1"],
    )
    assert audit("twice", [*town.board, *town.said, town.submission(2, round)]) == ("invalid", {"once"}, ["client-2"])
    assert audit("copy", [*town.board, *town.said, submissions[2]]) == ("valid", set(), [])
    assert town.setup.reveal(submissions + submissions[:1], town.proposals + town.answers) == outcome
    assert (
        audit("retracted", [*town.board, *submissions, town.proposals[0], town.proposal(1, round, []), first])[2] == []
    )
    other_slots = town.proposal(1, town.round(1, owner=0), [])
    assert named(server.answer, [*town.proposals, other_slots]) == ["server-1: its proposal has two versions"]
    assert audit("lacking", town.board + town.said[1:]) == ("incomplete", set(), [])
    assert audit("unfinished", town.board + town.said[:-1]) == ("incomplete", set(), [])
    assert audit("no round", town.board) == ("incomplete", set(), [])
    assert audit("open round", [*town.board, *town.said, town.submission(2, town.round(2))]) == (
        "incomplete",
        set(),
        [],
    )
    unsorted = town.say(PROPOSAL, 1, round, town.entries(submissions[1:]) + town.entries(submissions[:1]))
    assert named(server.answer, [town.proposals[0], unsorted]) == ["server-1: its proposal is malformed"]

    def played_by_forge(chosen):
        return town.board + chosen + [make(j, round, chosen) for make in (town.proposal, town.answer) for j in range(2)]

    servers = ["server-0", "server-1"]
    assert audit("too few", played_by_forge(submissions[:1])) == ("invalid", {"agreement"}, servers)
    jammed = [*submissions[:3], town.submission(3, round, noise=[town.g] * 2)]
    assert audit("unverified", played_by_forge(jammed)) == ("invalid", {"agreement", "proof"}, ["client-3", *servers])


def test_a_second_submission_that_is_malformed_counts_if_it_is_signed(tmp_path):
    town = Town(tmp_path, 3).set_up()
    round = town.round(1, owner=0)
    honest = [town.submission(i, round) for i in range(3)]
    town.play(round, honest)

    def failed(name, messages):
        verdict.record(tmp_path / name, town.roster, [*town.board, *messages])
        return {(it.check, it.item) for it in proofmill.verify(tmp_path / name, threads=1).failures}

    malformed, twice = ("submission", "client-2 / round 1"), ("once", "client-2 / round 1")
    cheats = {name: make(2) for name, (make, why) in client_cheats(town, round, honest).items() if why == MALFORMED}
    assert len(cheats) == 5
    for name, cheat in cheats.items():
        assert failed(name, [*town.said, cheat]) == {malformed, twice}, name
        forged = bumped(town, cheat, len(cheat) - 32)
        assert failed(f"{name}, forged", [*town.said, forged]) == {malformed}, name
        assert failed(f"{name}, repeated", [cheat, cheat]) == {malformed}, name


def test_rogue_keys(tmp_path):
    town = Town(tmp_path, 3)
    servers, clients = town.server_keys, town.client_keys

    def faults(servers, clients):
        return named(lambda: verdict.Roster(town.policy, servers, clients, host=town.host))

    false = "the proof of its key does not hold"
    cancelling = town.key(1, 1, 5, town.times(5 - town.b[0]))
    assert faults([servers[0], cancelling], clients) == [f"server-1: {false}"]
    related = town.key(0, 2, 5, town.times(town.a[0] + 5))
    assert faults(servers, [*clients[:2], related]) == [f"client-2: {false}"]
    assert faults(servers, [*clients[:2], clients[0]]) == [f"client-2: {false}"]
    assert faults(servers, [*clients[:2], town.key(0, 2, town.a[0])]) == ["client-2: its key is another's too"]
    assert faults(servers, [*clients[:2], town.key(0, 2, 0)]) == ["client-2: its key is the identity"]
    assert faults(servers, [*clients[:2], clients[2][1:]]) == ["client-2: its key has the wrong length"]
    assert "add up to the identity" in faults([servers[0], town.key(1, 1, -town.b[0])], clients)[0]
    with pytest.raises(proofmill.UsageError, match="made its roster"):
        town.real_servers[0].join(verdict.Roster(town.policy, servers, clients[:2], host=town.host))


def test_blame_in_the_set_up(tmp_path):
    town = Town(tmp_path, 3, real=1)
    enrolments, (first, second) = town.enrolments(), town.real_servers
    lying, liar = [*enrolments[:3], town.enrolment(3, lie_to=1)], ["client-3: its commitment for server-1 is false"]

    def setup(*messages):
        return named(verdict.Setup, town.roster, messages)

    assert first.complain(lying) == ([], [])
    assert named(second.shuffle, lying) == liar
    (complaint,), _ = second.complain(lying)
    assert setup(*lying, complaint) == setup(*lying, town.disclosure(DISCLOSURE, 3, 1)) == liar
    baseless = town.disclosure(COMPLAINT, 2, 1, about=enrolments[2])
    assert setup(*enrolments, baseless) == ["server-1: it complained of client-2 without cause"]
    unproven = town.disclosure(COMPLAINT, 2, 1, town.g, enrolments[2])
    assert setup(*enrolments, unproven) == ["server-1: its complaint has a false proof"]
    assert setup(*enrolments, town.disclosure(COMPLAINT, 2, 1)) == ["server-1: its complaint is malformed"]
    # The liar has enrolled twice, and the true enrolment is the one on the board. Then only the shuffles are missing.
    with pytest.raises(proofmill.UsageError, match="shuffle of server-0 is missing"):
        verdict.Setup(town.roster, [*enrolments, complaint])
    assert setup(*lying, town.disclosure(DISCLOSURE, 3, 1, town.g)) == ["client-3: its disclosure has a false proof"]
    copied = town.enrolment(3, hidden=cut(town.body(enrolments[1]), 64)[:2])
    assert setup(*enrolments[:3], copied) == ["client-3: its enrolment is malformed or has a false proof"]

    # The liar is left out, and a client that has disclosed a secret cannot go on.
    client = town.real_clients.pop()
    town.set_up([*enrolments[:3], complaint, client.disclose(town.roster, 0)])
    assert town.setup.clients == [0, 1, 2]
    with pytest.raises(proofmill.UsageError, match="has disclosed"):
        client.start(town.setup)
    town.commitments[3] = town.commitments[2]
    assert town.setup.verify([town.submission(3, town.round(1))]) == [(3, "its sender has not enrolled")]


def test_false_shuffles_and_openings(tmp_path):
    town = Town(tmp_path, 4)
    town.y[3] = 0
    town.set_up()
    assert town.setup.slots == 3, "a pseudonym that everyone could own gets no slot"
    enrolments, (first, second, *openings) = town.board[:4], town.board[4:]
    body = town.body(second)
    swapped = town.resign(second, patched(body, 32, body[96:160] + body[32:96]))
    assert named(town.real_servers[0].open_slots, [*enrolments, first, swapped]) == [
        "server-1: its shuffle has a false proof"
    ]
    with pytest.raises(proofmill.UsageError, match="shuffle of server-0 was made from other messages"):
        verdict.Setup(town.roster, town.board[1:])
    opening = town.resign(openings[1], patched(town.body(openings[1]), 32, town.g))
    assert named(verdict.Setup, town.roster, [*town.board[:-1], opening]) == ["server-1: its opening has a false proof"]
    verdict.record(tmp_path / "record", town.roster, [*town.board[:-1], opening])
    assert [(it.check, it.item) for it in proofmill.verify(tmp_path / "record").failures] == [("setup", "server-1")]
    with pytest.raises(proofmill.UsageError, match="made its shuffle"):
        town.restart(0).shuffle(enrolments[1:])
    with pytest.raises(proofmill.UsageError, match="minimum is 2"):
        town.real_servers[0].shuffle(enrolments[:1])
