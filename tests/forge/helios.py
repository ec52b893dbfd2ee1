"""A small Helios election, honest or not. `hooks` explains how to cheat."""

import base64
import hashlib
import json
from functools import cache
from math import prod

import gmpy2

from .hooks import Step

# A weak group, for speed. p − 1 has the factor 6, like that of the standard group.
Q = int(gmpy2.next_prime(2**199))
P = next(p for k in range(2**180, 2**181) if gmpy2.is_prime(p := 6 * k * Q + 1))
G = pow(2, (P - 1) // Q, P)
UUID = "00000000-0000-4000-8000-000000000000"
QUESTIONS = [
    {"answers": ["Ada", "Bo"], "min": 1, "max": 1, "question": "Mayor", "tally_type": "homomorphic"},
    {"answers": ["Cy", "Di"], "max": None, "question": "Board", "tally_type": "homomorphic"},
]
# Each ballot's voter, time and marks. The first replaces the third.
BALLOTS = {
    "first": (0, "2020-01-01 10:00:00.5", [[1, 0], [1, 1]]),
    "second": (1, "2020-01-01 09:00:00", [[1, 0], [0, 1]]),
    "third": (0, "2020-01-01 10:00:00", [[0, 1], [0, 0]]),
}


@cache
def power(base, exponent):
    return int(gmpy2.powmod(base, exponent % Q, P))


def b64(text):
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def spaced(value):
    return json.dumps(value, sort_keys=True)


def challenge(*commitments):
    return int(hashlib.sha1(",".join(map(str, commitments)).encode()).hexdigest(), 16)


def draw(step, name):
    return int.from_bytes(step.bytes(name), "big") % Q


def proof(step, commitments, c, r):
    commitment = str(commitments[0]) if len(commitments) == 1 else dict(zip("AB", map(str, commitments), strict=True))
    return {"challenge": str(c), "commitment": commitment, "response": str(step("response", r % Q))}


def knowledge(step, secret, bases):
    w = draw(step, "w")
    commitments = [step(name, power(base, w)) for name, base in zip("AB", bases, strict=False)]
    c = step("challenge", challenge(*commitments))
    return proof(step, commitments, c, w + c * secret)


class Election:
    """Two trustees, three voters with names, and one audited ballot."""

    def __init__(self, cheats=None):
        self.step = step = Step(cheats or {})
        steps = [step / f"trustee {number}" for number in (1, 2)]
        secrets, group = [draw(it, "x") for it in steps], {"p": str(P), "q": str(Q), "g": str(G)}
        self.y = power(G, step("secret", sum(secrets)))
        names = ["Zo\u00eb \U0001f5f3", 'Max "M" \\ \n\x7f\b', "Unvoted"]
        self.voters = step(
            "voters", [{"election_uuid": UUID, "name": it, "uuid": f"v{i}"} for i, it in enumerate(names)]
        )
        election = {"name": "Forged", "uuid": UUID, "questions": QUESTIONS, "voters_hash": b64(spaced(self.voters))}
        self.text = spaced(step("election", election | {"public_key": step("key", group | {"y": str(self.y)})}))
        self.trackers, self.lines, counted = {}, {}, {}
        for name, (voter, time, marks) in sorted(step("ballots", BALLOTS).items(), key=lambda it: it[1][1]):
            vote, ciphertexts = self.vote(own := step / name, marks)
            self.trackers[name] = own("tracker", b64(spaced(vote).replace(" ", "" if name == "second" else " ")))
            line = {"cast_at": time, "vote": vote, "vote_hash": self.trackers[name], "voter_uuid": f"v{voter}"}
            self.lines[name] = own("line", line | {"voter_hash": b64(spaced(self.voters[voter]))})
            counted |= {voter: ciphertexts} if own("counted", True) else {}
        tally = [[self.total(cell) for cell in zip(*rows, strict=True)] for rows in zip(*counted.values(), strict=True)]
        self.result = [[cell[3] for cell in row] for row in tally]
        self.files = {
            "election.json": self.text,
            "voters.json": json.dumps(step("listed", self.voters), indent=1),
            "ballots.jsonl": "".join(json.dumps(self.lines[name]) + "\n" for name in step("lines", sorted(self.lines))),
            "audited.jsonl": json.dumps(self.vote(step / "audited", [[0, 1], [1, 0]], opened=True)[0]) + "\n",
            "trustees.json": json.dumps([self.trustee(*it, group, tally) for it in zip(steps, secrets, strict=True)]),
            "result.json": json.dumps(step("result", self.result)),
        }

    @staticmethod
    def total(ciphertexts):
        """Each ciphertext is α, β, its nonce and its value."""
        alphas, betas, nonces, values = zip(*ciphertexts, strict=True)
        return prod(alphas) % P, prod(betas) % P, sum(nonces), sum(values)

    def interval(self, step, ciphertext, values):
        alpha, beta, k, value = ciphertext
        real = values.index(value) if value in values else 0
        drawn = [(0 if j == real else draw(step, f"c{j}"), draw(step, f"r{j}")) for j in range(len(values))]
        pairs = []
        for m, (c, r) in zip(values, drawn, strict=True):
            a, b = power(G, r) * power(alpha, -c) % P, power(self.y, r) * power(beta, -c) * power(G, m * c) % P
            pairs.append((step(f"{m}/A", a), step(f"{m}/B", b)))
        c = (step("challenge", challenge(*(x for pair in pairs for x in pair))) - sum(c for c, _ in drawn)) % Q
        drawn[real] = c, drawn[real][1] + c * k
        return [proof(step / str(m), pair, *scalars) for m, pair, scalars in zip(values, pairs, drawn, strict=True)]

    def vote(self, step, marks, opened=False):
        answers, ciphertexts = [], []
        for index, honest in enumerate(marks, 1):
            own, row, proofs = step / f"question {index}", [], []
            for place, mark in enumerate(own("marks", honest), 1):
                k = draw(it := own / f"choice {place}", "k")
                row.append((it("alpha", power(G, k)), it("beta", power(self.y, k) * power(G, mark) % P), k, mark))
                proofs.append(self.interval(it, row[-1], [0, 1]))
            overall = self.interval(own / "overall", self.total(row), [1]) if index == 1 else None
            answer = {"choices": [{"beta": str(ct[1]), "alpha": str(ct[0])} for ct in row]}
            answer |= {"overall_proof": overall, "individual_proofs": proofs}
            opening = {"answer": [j for j, ct in enumerate(row) if ct[3]], "randomness": [str(ct[2]) for ct in row]}
            answers.append(own("answer", answer | (opening if opened else {})))
            ciphertexts.append(row)
        return step("vote", {"answers": answers, "election_uuid": UUID, "election_hash": b64(self.text)}), ciphertexts

    def trustee(self, step, x, group, tally):
        key = step("key", group | {"y": str(step("y", power(G, x)))})
        cells = [[(step / f"{i}.{j}", cell[0]) for j, cell in enumerate(row, 1)] for i, row in enumerate(tally, 1)]
        entry = {"email": "trustee@example.org", "public_key": key, "public_key_hash": b64(spaced(key))}
        entry["pok"] = knowledge(step / "pok", x, [G])
        entry["decryption_factors"] = [[str(it("factor", power(a, it("x", x)))) for it, a in row] for row in cells]
        entry["decryption_proofs"] = [[knowledge(it, it("x", x), [G, a]) for it, a in row] for row in cells]
        return step("entry", entry)

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for name, honest in self.files.items():
            if (content := self.step(name, honest)) is not None:
                (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        assert not self.step.unused, f"no such steps: {self.step.unused}"
        return folder

    def bundle(self):
        """As pyrios writes it."""

        def packed(text):
            return base64.b64encode(text.encode()).decode()

        bundle = {
            "election": packed(self.text),
            "voters": [packed(spaced(it)) for it in (self.voters[:2], self.voters[2:])],
        }
        bundle["votes"] = [packed(json.dumps(line, indent=1)) for line in self.lines.values()]
        return json.dumps(
            bundle | {"results": packed(self.files["result.json"]), "trustees": packed(self.files["trustees.json"])}
        )
