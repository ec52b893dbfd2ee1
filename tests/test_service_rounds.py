"""A Verdict server that is known only by the service's actions, beside one that runs in this process."""

import pytest

from proofmill import InputError, verdict
from services import Service, configure


def step(service, action, messages=None, **arguments):
    arguments |= {} if messages is None else {"messages": [message.hex() for message in messages]}
    reply = service.client.act(f"round/{action}", arguments)
    assert (reply["done"], reply["named"]) == (True, [])
    return [*map(bytes.fromhex, reply["messages"])]


def test_a_jammer_is_named_and_the_message_arrives_across_a_kill(tmp_path):
    policy, folder = verdict.Policy(minimum=2), configure(tmp_path, {"round": {"kind": "verdict", "state": "state"}})
    other, clients = verdict.Server(policy, 1), [verdict.Client(policy, index) for index in range(4)]
    with Service(folder) as service:
        keys = [*step(service, "key", policy=policy.to_dict(), index=0), other.key]
        roster = verdict.Roster(policy, keys, [client.key for client in clients])
        step(service, "open", roster=roster.to_dict())
        other.join(roster)
        board = [client.enrol(roster) for client in clients]
        board += step(service, "shuffle", board)
        board.append(other.shuffle(board))
        board += [*step(service, "open-slots", board), other.open_slots(board)]
        step(service, "start", board)
        other.start(board)
        setup = verdict.Setup(roster, board)
        for client in clients:
            client.start(setup)
        submissions = [clients[0].submit(1, b"hello"), clients[1].jam(1), clients[2].submit(1), clients[3].submit(1)]
        found = service.ask("round", "submit", submission=[*submissions, b"noise"])
    assert (found["accepted"], found["client"]) == ([True, False, True, True, False], [0, 1, 2, 3, None])

    other.accept(submissions)
    with Service(folder) as service:
        proposals = [*step(service, "close", round={"number": 1}), other.close(1)]
        answers = [*step(service, "answer", proposals), other.answer(proposals)]
        outcome = setup.read([*step(service, "sign", answers), *other.sign(answers).messages])
        with pytest.raises(InputError, match="no action"):
            step(service, "reopen", [])
    assert (list(outcome.clients), list(outcome.messages.values())) == ([0, 2, 3], [b"hello"])
