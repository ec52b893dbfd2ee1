"""A group in which one client jams and is named, while the message still arrives."""

import sys

import proofmill
from proofmill import verdict

policy = verdict.Policy(bytes=140, minimum=3)
servers = [verdict.Server(policy, index) for index in range(2)]
clients = [verdict.Client(policy, index) for index in range(5)]
roster = verdict.Roster(policy, [server.key for server in servers], [client.key for client in clients])

# The set-up, once for the session: each server shuffles the clients' pseudonyms, and all open the result.
board = [client.enrol(roster) for client in clients]
for server in servers:
    server.join(roster)
    board.append(server.shuffle(board))
board += [server.open_slots(board) for server in servers]
setup = verdict.Setup(roster, board)
for server in servers:
    server.start(board)
for client in clients:
    client.start(setup)

# A round. Client 1 speaks, and client 3 signs a submission with noise in every slot.
submissions = [clients[index].submit(1, b"meet at noon" if index == 1 else None) for index in (0, 1, 2, 4)]
submissions.append(clients[3].jam(1))
for server in servers:
    rulings = server.accept(submissions)
for ruling in rulings:
    if not ruling:
        print(f"client {ruling.client} is left out: {ruling.reason}")
proposals = [server.close(1) for server in servers]
answers = [server.answer(proposals) for server in servers]
outcomes = [server.sign(answers).messages[0] for server in servers]

outcome = setup.read(outcomes)
print(f"one of clients {outcome.clients} says", *outcome.messages.values())

# Anyone can audit a record of it.
verdict.record(sys.argv[1], roster, board + submissions + proposals + answers + outcomes)
report = proofmill.verify(sys.argv[1])
print("the audit names", *(failure.item for failure in report.failures))
