"""Verdict's parties in plain Python, from `docs/verdict.md` alone, with a hook for each way to cheat."""

import hashlib
import random
import sqlite3
from contextlib import closing
from functools import cache

from forge.libcrypto import G1, P256, aes_ctr
from proofmill import verdict

ENROLMENT, SHUFFLE, OPENING, COMPLAINT, DISCLOSURE, SUBMISSION, PROPOSAL, ANSWER, OUTCOME, TRACE, PLEDGE = range(1, 12)
HEADER = 25


def u32(number):
    return number.to_bytes(4, "big")


def integer(data):
    return int.from_bytes(data, "big")


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def xor(*strings):
    total = 0
    for string in strings:
        total ^= integer(string)
    return total.to_bytes(len(strings[0]), "big")


def h(label, *fields):
    return hashlib.sha256(b"".join(u32(len(it)) + it for it in (b"verdict 1", label.encode(), *fields))).digest()


def expand(seed, length):
    return b"".join(hashlib.sha256(seed + u32(k)).digest() for k in range(-(-length // 32)))[:length]


def challenge(statement, *commitments):
    return integer(h("challenge", statement, b"".join(commitments))[:31])


def weights(statement, count):
    return [integer(weight) for weight in cut(expand(statement, 16 * count), 16)]


def scalars(*numbers):
    return b"".join(number.to_bytes(32, "big") for number in numbers)


def round_bytes(round):
    return u32(round.number) + bytes([round.xor]) + u32(round.first) + u32(round.count)


NO_ROUND = verdict.Round(0)
HOST = verdict.Host(backend="cpu", threads=1)


class Public:
    """What follows from a policy, the keys, and the messages of the set-up."""

    def __init__(self, policy):
        self.policy, self.rng = policy, random.Random(1)
        self.group = G1() if policy.construction == "pairing" else P256()
        self.width, self.q, self.g = len(self.group.g), self.group.q, self.group.g
        self.signature_bytes, self.is_elgamal = self.width + 32, policy.construction == "elgamal"
        names = policy.construction.encode(), policy.to_dict()["group"].encode()
        sizes = u32(policy.bytes), u32(policy.minimum), bytes([policy.lazy, policy.hybrid])
        self.policy_digest = h("policy", policy.nonce, *names, *sizes)
        self.length = -(-(4 + policy.bytes + policy.lazy * self.signature_bytes) // 31)
        self.generators = cache(self._generators)

    def times(self, x, element=None):
        return self.group.sum((x, element or self.g))

    def add(self, *elements):
        return self.group.sum(*((1, element) for element in elements))

    def derive(self, seed, count):
        return [self.group.embed(payload) for payload in cut(expand(seed, 31 * count), 31)]

    def learn_roster(self, servers, clients):
        self.servers, self.clients = ([entry[: self.width] for entry in entries] for entries in (servers, clients))
        self.roster_digest = h("roster", self.policy_digest, b"".join(self.servers), b"".join(self.clients))
        self.joint = self.add(*self.servers)
        self.base = self.derive(h("base"), 1)[0] if self.width == 64 else None

    def body(self, message):
        return message[HEADER : -self.signature_bytes]

    def digest(self, message):
        scope = self.setup_digest if message[3] >= SUBMISSION else self.roster_digest
        return h("message", scope, message[: -self.signature_bytes])

    def learn_setup(self, board):
        enrolments, shuffles, openings = ([it for it in board if it[3] == kind] for kind in (1, 2, 3))
        rows = {integer(it[4:8]): cut(self.body(it)[: -self.signature_bytes], self.width) for it in enrolments}
        self.commitments = {client: row[2:] for client, row in rows.items()}
        n = len(enrolments)
        hidden = cut(self.body(shuffles[-1])[32:], self.width)[n : 2 * n]
        shares = [cut(self.body(opening)[32:], self.width)[:n] for opening in openings]
        opened = [self.add(*column) for column in zip(hidden, *shares, strict=True)]
        self.pseudonyms = [y for y in opened if y != self.group.identity]
        self.setup_digest = h("setup", self.digest(shuffles[-1]), b"".join(self.pseudonyms))

    def context(self, round):
        return h("round", self.setup_digest, round_bytes(round))

    def _generators(self, round, slot):
        return self.derive(h("generators", self.context(round), u32(slot)), self.length)

    def statement(self, round, client, slot, ciphertext, randomizers):
        return h("client", self.context(round), u32(client), u32(slot), b"".join(ciphertext), b"".join(randomizers))

    def relation(self, round, client, slot, ciphertext, randomizers):
        """The statement's hash, its weights, and P_1, V_1, P_2, V_2."""
        statement = self.statement(round, client, slot, ciphertext, randomizers)
        w = weights(statement, self.length)
        fold = lambda vector: self.group.sum(*zip(w, vector, strict=True))  # noqa: E731
        if self.is_elgamal:
            return statement, w, (self.g, fold(randomizers), self.joint, fold(ciphertext))
        own = self.add(*self.commitments[client])
        return statement, w, (self.base, own, fold(self.generators(round, slot)), fold(ciphertext))

    def holds(self, submission):
        """Whether the signature and the proof of a submission with one slot hold."""
        client, round = integer(submission[4:8]), verdict.Round(integer(submission[8:12]), False, submission[16], 1)
        body, count = self.body(submission), 4 if self.is_elgamal else 3
        elements, (c_1, s_1, s_2, *s_0) = cut(body[: -32 * count], 64), map(integer, cut(body[-32 * count :], 32))
        ciphertext, randomizers, t = elements[: self.length], elements[self.length : -count], elements[-count:]
        statement, _, (p_1, v_1, p_2, v_2) = self.relation(round, client, round.first, ciphertext, randomizers)
        c, (signed, s) = challenge(statement, *t), (submission[-96:-32], integer(submission[-32:]))
        equations = [
            (s, self.g, signed, challenge(self.digest(submission), signed), self.clients[client]),
            (s_1, p_1, t[0], c_1, v_1),
            (s_1, p_2, t[1], c_1, v_2),
            (s_2, self.g, t[2], c - c_1, self.pseudonyms[round.first]),
            *((s, self.g, t[3], c, v_1) for s in s_0),
        ]
        return all(self.group.sum((s, p), (-c, v)) == t for s, p, t, c, v in equations)


class Town(Public):
    """Real servers and `real` real clients, whose keys are read from their files, and forged clients after those."""

    def __init__(self, folder, forged, *, real=0, servers=2, **policy):
        super().__init__(verdict.Policy(**{"bytes": 40, "minimum": 2} | policy))
        self.folder, self.host = folder, HOST
        self.b, self.a, self.y = [], [], []
        self.real_servers = [self._party(verdict.Server, j) for j in range(servers)]
        self.real_clients = [self._party(verdict.Client, i) for i in range(real)]
        self.a += [self.draw() for _ in range(forged)]
        self.y += [self.draw() for _ in range(forged)]
        self.server_keys = [server.key for server in self.real_servers]
        self.client_keys = [client.key for client in self.real_clients]
        self.client_keys += [self.key(0, i, self.a[i]) for i in range(real, real + forged)]
        self.learn_roster(self.server_keys, self.client_keys)
        self.roster = verdict.Roster(self.policy, self.server_keys, self.client_keys, host=self.host)
        self.pair = cache(self._pair)
        for server in self.real_servers:
            server.join(self.roster)

    def open(self, role, index):
        return role(self.policy, index, state=self.folder / f"{role.__name__}-{index}", host=self.host)

    def _party(self, role, index):
        with self.open(role, index):
            pass
        with closing(sqlite3.connect(self.folder / f"{role.__name__}-{index}")) as database:
            (seed,) = database.execute("SELECT seed FROM party").fetchone()
        key, pseudonym = (self.scalar(h("secret", seed, purpose, b"")) for purpose in (b"key", b"pseudonym"))
        (self.b if role is verdict.Server else self.a).append(key)
        self.y += [pseudonym] * (role is verdict.Client)
        return self.open(role, index)

    def restart(self, j):
        self.real_servers[j].__exit__()
        self.real_servers[j] = self.open(verdict.Server, j)
        return self.real_servers[j]

    def draw(self):
        return self.rng.randrange(1, self.q)

    def scalar(self, seed):
        return integer(expand(seed, 48)) % self.q

    def prove(self, statement, x, *bases):
        k = self.draw()
        commitments = [self.times(k, base) for base in bases]
        return b"".join(commitments) + scalars((k + challenge(statement, *commitments) * x) % self.q)

    def key(self, role, index, x, public=None):
        public = public or self.times(x)
        return public + self.prove(h("key", self.policy_digest, bytes([role]), u32(index), public), x, self.g)

    def say(self, kind, sender, round, body, key=None):
        header = b"Vd\1" + bytes([kind]) + u32(sender) + round_bytes(round) + u32(len(body) + self.signature_bytes)
        key = key or (self.a if kind in (ENROLMENT, DISCLOSURE, SUBMISSION) else self.b)[sender]
        return header + body + self.prove(self.digest(header + body + bytes(self.signature_bytes)), key, self.g)

    def resign(self, message, body=None, *, sender=None, round=None):
        number, first, count = (integer(message[at : at + 4]) for at in (8, 13, 17))
        round = round or verdict.Round(number, bool(message[12]), first, count)
        sender = integer(message[4:8]) if sender is None else sender
        return self.say(message[3], sender, round, self.body(message) if body is None else body)

    def _pair(self, i, j):
        return h("pair", self.roster_digest, u32(i), u32(j), self.times(self.a[i] * self.b[j]))

    def blinding(self, clients, servers):
        return sum(self.scalar(self.pair(i, j)) for i in clients for j in servers) % self.q

    def enrolment(self, i, *, lie_to=None, hidden=None):
        x = self.draw()
        elements = hidden or [self.times(x), self.times(self.y[i] + x * sum(self.b))]
        if self.policy.construction == "hashing":
            elements += [self.times(self.blinding([i], [j]) + (j == lie_to), self.base) for j in range(len(self.b))]
        statement = h("enrolment", self.roster_digest, u32(i), b"".join(elements))
        return self.say(ENROLMENT, i, NO_ROUND, b"".join(elements) + self.prove(statement, x, self.g))

    def enrolments(self):
        real = [client.enrol(self.roster) for client in self.real_clients]
        return real + [self.enrolment(i) for i in range(len(real), len(self.a))]

    def disclosure(self, kind, i, j, shared=None, about=None):
        is_server = kind == COMPLAINT
        shared = shared or self.times(self.a[i] * self.b[j])
        statement = h("disclosure", self.roster_digest, bytes([is_server]), u32(i), u32(j), shared)
        proof = self.prove(
            statement, *((self.b[j], self.g, self.clients[i]) if is_server else (self.a[i], self.g, self.servers[j]))
        )
        body = u32(i if is_server else j) + shared + proof + (self.digest(about) if about else b"")
        return self.say(kind, j if is_server else i, NO_ROUND, body)

    def set_up(self, enrolments=None):
        self.board = enrolments or self.enrolments()
        for server in self.real_servers:
            self.board.append(server.shuffle(self.board))
        self.board += [server.open_slots(self.board) for server in self.real_servers]
        self.setup = verdict.Setup(self.roster, self.board)
        self.learn_setup(self.board)
        assert self.setup.digest == self.setup_digest
        for server in self.real_servers:
            server.start(self.board)
        self.slots = [client.start(self.setup) for client in self.real_clients]
        return self

    def slot_of(self, i):
        return self.pseudonyms.index(self.times(self.y[i]))

    def round(self, number, owner=None, xor=False):
        """With all slots, or only that of one client."""
        return verdict.Round(number, xor, *((0, len(self.pseudonyms)) if owner is None else (self.slot_of(owner), 1)))

    def frame(self, i, round, content, kind=1):
        frame = (bytes([kind]) + u32(len(content))[1:] + content).ljust(4 + self.policy.bytes, b"\0")
        if self.policy.lazy or round.xor:
            frame += self.prove(h("frame", self.context(round), self.times(self.y[i]), frame), self.y[i], self.g)
        if not round.xor:
            return frame.ljust(31 * self.length, b"\0")
        seed, frame = self.rng.randbytes(16), frame + bytes(-len(frame) % 16)
        return seed + xor(frame, expand(h("mask", seed), len(frame)))

    def ciphertext(self, i, round, slot, frame=None, *, noise=None, y=None, randomizers=None):
        """C, R and the proof. With a `frame` or a `y` the owner's branch is proven, and else the cover's."""
        message = [self.group.embed(payload) for payload in cut(frame, 31)] if frame else noise
        x, fresh = self.blinding([i], range(len(self.b))), [self.draw() for _ in range(self.length)]
        if self.is_elgamal:
            pads, randomizers = (
                [self.times(r * sum(self.b)) for r in fresh],
                randomizers or list(map(self.times, fresh)),
            )
        else:
            pads, randomizers = [self.times(x, g) for g in self.generators(round, slot)], []
        ciphertext = list(map(self.add, pads, message)) if message else pads
        statement, w, (p_1, v_1, p_2, v_2) = self.relation(round, i, slot, ciphertext, randomizers)
        x = sum(map(int.__mul__, w, fresh)) if self.is_elgamal else x
        k, e, s, k_0 = (self.draw() for _ in range(4))
        t_0 = [self.times(k_0)] if self.is_elgamal else []
        if frame or y:
            t = [self.group.sum((s, p_1), (-e, v_1)), self.group.sum((s, p_2), (-e, v_2)), self.times(k), *t_0]
            c = challenge(statement, *t)
            numbers = [e, s, k + (c - e) * (y or self.y[i])]
        else:
            t = [self.times(k, p_1), self.times(k, p_2), self.group.sum((s, self.g), (-e, self.pseudonyms[slot])), *t_0]
            c = challenge(statement, *t)
            numbers = [c - e, k + (c - e) * x, s]
        proof = b"".join(t) + scalars(*(number % self.q for number in numbers + [k_0 + c * x] * self.is_elgamal))
        return b"".join(ciphertext), b"".join(randomizers), proof

    def pad(self, round, clients, servers):
        size = 16 + -(-(4 + self.policy.bytes + self.signature_bytes) // 16) * 16
        seed = lambda i, j, slot: h("pad", self.context(round), self.pair(i, j), u32(slot))[:16]  # noqa: E731
        slots = range(round.first, round.first + round.count)
        return b"".join(xor(*(aes_ctr(seed(i, j, slot), size) for i in clients for j in servers)) for slot in slots)

    def submission(self, i, round, message=None, *, kind=1, **cheat):
        own = None if message is None else self.slot_of(i)
        frames = {
            s: self.frame(i, round, message, kind) if s == own else None
            for s in range(round.first, round.first + round.count)
        }
        if round.xor:
            pad = self.pad(round, [i], range(len(self.b)))
            return self.say(
                SUBMISSION, i, round, xor(pad, b"".join(it or bytes(len(pad) // round.count) for it in frames.values()))
            )
        parts = [self.ciphertext(i, round, slot, frame, **cheat) for slot, frame in frames.items()]
        return self.say(SUBMISSION, i, round, b"".join(b"".join(section) for section in zip(*parts, strict=True)))

    def entries(self, submissions):
        return b"".join(sorted(submission[4:8] + self.digest(submission) for submission in submissions))

    def proposal(self, j, round, submissions):
        return self.say(PROPOSAL, j, round, self.entries(submissions))

    def answer(self, j, round, submissions, *, present=None, change=None):
        """For the set of these submissions, but with the pads of the clients that are `present`."""
        subject = h("agreement", self.context(round), self.entries(submissions))
        present = present or submissions
        clients = [integer(submission[4:8]) for submission in present]
        if round.xor:
            pads = [self.pad(round, clients, [k]) for k in range(len(self.b))]
            pledges = b"".join(subject + h("pledge", subject, u32(k), pad) for k, pad in enumerate(pads))
            return self.say(ANSWER, j, round, subject + pads[j] + h("pledges", pledges))
        if self.is_elgamal:
            count = round.count * self.length
            columns = zip(*(cut(self.body(it), 64)[count : 2 * count] for it in present), strict=True)
            x, base, vector = self.b[j], self.g, [self.add(*column) for column in columns]
        else:
            vector = [g for slot in range(round.first, round.first + round.count) for g in self.generators(round, slot)]
            x, base = self.blinding(clients, [j]), self.base
        stripped = (change or list)([self.times(-x, element) for element in vector])
        statement = h("strip", subject, u32(j), b"".join(stripped))
        folded = self.group.sum(*zip(weights(statement, len(vector)), vector, strict=True))
        return self.say(ANSWER, j, round, subject + b"".join(stripped) + self.prove(statement, x, base, folded))

    def play(self, round, submissions, exclude=()):
        """The real servers take their steps, and their messages are kept."""
        rulings = [server.accept(submissions) for server in self.real_servers]
        proposals = [server.close(round, exclude=exclude) for server in self.real_servers]
        self.pledges = [server.pledge(proposals) for server in self.real_servers if getattr(round, "xor", False)]
        answers = [server.answer(proposals + self.pledges) for server in self.real_servers]
        replies = [server.sign(answers) for server in self.real_servers]
        self.outcomes, self.named = [reply.messages[0] for reply in replies], replies[0].named
        self.rulings, self.proposals, self.answers = rulings[0], proposals, answers
        self.said = submissions + proposals + self.pledges + answers + self.outcomes
        return self.setup.read(self.outcomes)
