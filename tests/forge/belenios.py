"""A small Belenios election on Ed25519, honest or not. `hooks` explains how to cheat."""

import base64
import hashlib
import json
import tarfile
from functools import cache, reduce

from gmpy2 import mpz

from .hooks import Step

P = mpz(2**255 - 19)
Q = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(mpz(121666), -1, P) % P
ONE, TORSION = (0, 1), (0, P - 1)


def _add(a, b):
    (x1, y1, z1), (x2, y2, z2) = a, b
    zz, xx, yy = z1 * z2 % P, x1 * x2 % P, y1 * y2 % P
    b, e = zz * zz, D * xx * yy % P
    return zz * (b - e) * (x1 * y2 + y1 * x2) % P, zz * (b + e) * (yy + xx) % P, (b - e) * (b + e) % P


def _affine(point):
    inverse = pow(mpz(point[2]), -1, P)
    return point[0] * inverse % P, point[1] * inverse % P


def mul(*points):
    return _affine(reduce(_add, ((*point, 1) for point in points), (0, 1, 1)))


@cache
def power(point, exponent):
    result = (0, 1, 1)
    for bit in bin(exponent % Q)[2:]:
        result = _add(result, result)
        result = _add(result, (*point, 1)) if bit == "1" else result
    return _affine(result)


def lift(y):
    """The point with this y and an even x, if there is one."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    roots = [x for x in (root, root * pow(2, (P - 1) // 4, P) % P) if x * x % P == square]
    return (P - roots[0] if roots[0] % 2 else roots[0], y) if roots else None


G = lift(4 * pow(mpz(5), -1, P) % P)


def first_point(y):
    while not (point := lift(mpz(y))):
        y += 1
    return point


@cache
def embed(number):
    """The member whose y is this number, followed by 14 bits."""
    point = first_point(number << 14)
    while mul(power(point, Q - 1), point) != ONE:
        point = first_point(point[1] + 1)
    return point


def text(*points):
    return ",".join(f"{int(y | (x & 1) << 255):064x}" for x, y in points)


def sha(content):
    return hashlib.sha256(content if isinstance(content, bytes) else content.encode()).digest()


def b64(content):
    return base64.b64encode(sha(content)).decode().rstrip("=")


def hashed(content):
    return int.from_bytes(sha(content), "big") % Q


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def draw(step, name):
    return int.from_bytes(step.bytes(name), "big") % Q


def proof(step, c, r):
    return {"challenge": str(c % Q), "response": str(step("response", r % Q))}


def schnorr(step, prefix, secret, bases=(G,)):
    w = draw(step, "w")
    c = hashed(prefix + text(*(power(base, w) for base in bases)))
    return proof(step, c, w - c * secret)


def sign(step, secret, message):
    return schnorr(step, f"sigmsg|{message}|", secret)


def total(ciphertexts):
    """Each ciphertext is α, β, its nonce and its value."""
    alphas, betas, nonces, values = zip(*ciphertexts, strict=True)
    return mul(*alphas), mul(*betas), sum(nonces), sum(values)


def spelled(ciphertext):
    return {"alpha": text(ciphertext[0]), "beta": text(ciphertext[1])}


def member(name, content):
    header = bytearray(name.encode().ljust(100, b"\0") + b"0000644\0" + b"0000000\0" * 2)
    header += b"%011o\0%011o\0        0" % (len(content), 0)
    header[148:155] = b"%06o\0" % sum(header)
    return bytes(header).ljust(512, b"\0") + content + b"\0" * (-len(content) % 512)


def members(archive):
    with tarfile.open(archive) as tar:
        return [(entry.name, tar.extractfile(entry).read()) for entry in tar]


QUESTIONS = [
    {"answers": ["Ada", "Bo"], "min": 1, "max": 1, "question": "Mayor"},
    {"answers": ["Yes", "No"], "blank": True, "min": 1, "max": 1, "question": "Tax"},
    {"type": "Lists", "value": {"answers": [["Left", "Lu"], ["Right", "Ro"]], "question": "Council"}},
]
SHUFFLED = {"type": "NonHomomorphic", "value": {"answers": ["A", "B"], "question": "Rank"}}
# Each ballot's voter and marks. The third replaces the first.
BALLOTS = {
    "first": (0, [[1, 0], [1, 0, 0], [1, 1, 0, 0], 0x0102]),
    "second": (1, [[1, 0], [0, 1, 0], [0, 0, 1, 1], 0x0201]),
    "third": (0, [[0, 1], [0, 0, 1], [1, 1, 0, 0], 0x0303]),
}


class Election:
    """One single trustee, and two of three more. With the option `shuffled` there is a fourth question."""

    def __init__(self, cheats=None):
        self.step = step = Step(cheats or {})
        self.shuffled, self.data, self.trackers = step("shuffled", False), {}, {}
        self.questions = QUESTIONS + [step("fourth", SHUFFLED)] * self.shuffled
        self.events = {"setup": ("Setup", self.set_up())}
        for name, (voter, marks) in step("ballots", BALLOTS).items():
            self.events[name] = ("Ballot", self.ballot(step / name, voter, marks))
        self.close()

    def put(self, name, value):
        """Returns the hashes of the data that an event needs, its payload's last."""
        content = self.step(f"{name}/text", compact(self.step(f"{name}/json", value))).encode()
        self.data[sha(content).hex()] = self.step(f"{name}/stored", content)
        return [sha(content).hex()]

    def key(self, step, secret):
        key = text(step("key", power(G, secret)))
        return {"pok": schnorr(step / "pok", f"pok|Ed25519|{key}|", secret), "public_key": key}

    def trustees(self):
        steps = [self.step / f"trustee {number}" for number in range(1, 5)]
        polynomials = [[draw(step, f"a{k}") for k in range(2)] for step in steps[1:]]
        shares = [sum(a + b * i for a, b in polynomials) for i in (1, 2, 3)]
        honest = [draw(steps[0], "x"), *shares]
        self.secrets = [step("secret", secret) for step, secret in zip(steps, honest, strict=True)]
        self.y = self.step("key", power(G, honest[0] + sum(a for a, _ in polynomials)))
        item = {"threshold": 2, "certs": [], "coefexps": [], "signatures": [], "verification_keys": []}
        for index, step in enumerate(steps[1:], 1):
            context = step("context", {"group": "Ed25519", "size": 3, "threshold": 2, "index": index})
            keys = {name: text(step(name, power(G, draw(step, name)))) for name in ("verification", "encryption")}
            message = compact({"context": context, **keys})
            item["certs"].append(
                {"message": message, "signature": sign(step / "cert", draw(step, "verification"), message)}
            )
        for step, polynomial, secret in zip(steps[1:], polynomials, self.secrets[1:], strict=True):
            signer, key = draw(step, "verification"), self.key(step, secret)
            powers = {"coefexps": [text(step(f"A{k}", power(G, a))) for k, a in enumerate(polynomial)]}
            message, everything = compact(powers), "certs_sig|" + compact({"certs": item["certs"], **powers})
            item["coefexps"].append({"message": message, "signature": sign(step / "polynomial", signer, message)})
            item["signatures"].append(sign(step / "certs", signer, everything))
            item["verification_keys"].append(key | {"signature": sign(step / "signed", signer, key["public_key"])})
        return [["Single", self.key(steps[0], self.secrets[0])], ["Pedersen", item]]

    def set_up(self):
        trustees = self.put("trustees", self.trustees())
        about = {"version": 1, "description": "", "name": "Forged", "group": "Ed25519", "public_key": text(self.y)}
        election = self.put("election", about | {"questions": self.questions, "uuid": "123456789ABCDE"})
        self.fingerprint = b64(self.data[election[0]])
        self.weights = self.step("weights", [1, 1, 1] if self.shuffled else [3, 1, 5])
        points = [self.step(f"credential {i + 1}", power(G, draw(self.step, f"voter {i}"))) for i in range(3)]
        listed = self.put("credentials", [f"{text(x)},{w}" for x, w in zip(points, self.weights, strict=True)])
        self.cast = {}
        setup = {"election": election[0], "trustees": trustees[0], "credentials": listed[0]}
        return election + trustees + listed + self.put("setup", setup)

    def encrypt(self, step, value, message=None):
        k = draw(step, "k")
        beta = mul(power(self.y, k), message or power(G, value))
        return step("alpha", power(G, k)), step("beta", beta), k, value

    def one_of(self, step, prefix, entries):
        """The true entry is proven, or the first if none is true."""
        real = next((j for j, (ciphertext, m) in enumerate(entries) if ciphertext[3] == m), 0)
        drawn = [(0 if j == real else draw(step, f"c{j}"), draw(step, f"r{j}")) for j in range(len(entries))]
        commitments = []
        for ((alpha, beta, *_), m), (c, r) in zip(entries, drawn, strict=True):
            commitments += [mul(power(G, r), power(alpha, c)), mul(power(self.y, r), power(beta, c), power(G, -m * c))]
        c = hashed(prefix + text(*commitments)) - sum(c for c, _ in drawn)
        drawn[real] = c, drawn[real][1] - c * entries[real][0][2]
        return [proof(step / str(j), *pair) for j, pair in enumerate(drawn)]

    def interval(self, step, context, ciphertext, values):
        return self.one_of(step, f"prove|{context}|{text(*ciphertext[:2])}|", [(ciphertext, m) for m in values])

    def nonzero(self, step, context, ciphertext):
        (alpha, beta, k, m), (s, w1, w2) = ciphertext, (draw(step, name) for name in ("s", "w1", "w2"))
        a0, a1, a2 = (
            step("A0", power(G, s * m)),
            mul(power(alpha, w1), power(G, w2)),
            mul(power(beta, w1), power(self.y, w2)),
        )
        c = hashed(f"nonzero|{context}|{text(a0, a1, a2)}")
        response = [str(step("response", (w1 - c * s) % Q)), str((w2 + c * s * k) % Q)]
        return {"commitment": text(a0), "challenge": str(c), "response": response}

    def answer(self, step, index, marks, s0):
        if index == 3:
            only = self.encrypt(step, marks, embed(marks))
            prefix = f"raweg|{s0}|{text(self.y, *only[:2])}|"
            return [only], {"choices": spelled(only), "proof": schnorr(step, prefix, only[2])}
        cts = [self.encrypt(step / f"choice {i}", mark) for i, mark in enumerate(marks, 1)]
        s, overall = f"{s0}|" + ",".join(text(*ct[:2]) for ct in cts), step / "overall"
        choices = [spelled(ct) for ct in cts]
        proofs = [self.interval(step / f"choice {i}", s0, ct, (0, 1)) for i, ct in enumerate(cts, 1)]
        answer = {"choices": choices, "individual_proofs": proofs}
        if index == 0:
            answer["overall_proof"] = self.interval(overall, s, total(cts), [1])
        elif index == 1:
            answer["overall_proof"] = self.one_of(overall, f"bproof1|{s}|", [(cts[0], 1), (total(cts[1:]), 1)])
            answer["blank_proof"] = self.one_of(step / "blank", f"bproof0|{s}|", [(cts[0], 0), (total(cts[1:]), 0)])
        else:
            answer = {name: [values[:2], values[2:]] for name, values in answer.items()}
            answer["overall_proof"] = self.interval(overall, s, total(cts[::2]), [1])[0]
            rows = [[(cts[i], 1), (cts[i + 1], 0)] for i in (0, 2)]
            answer["list_proofs"] = [self.one_of(step / f"list {i}", f"lproof|{s}|", row) for i, row in enumerate(rows)]
            answer["nonzero_proof"] = self.nonzero(step / "nonzero", s, total(cts[1::2]))
        return cts, answer

    def ballot(self, step, voter, marks):
        secret = step("secret", draw(self.step, f"voter {voter}"))
        credential = text(step("credential", power(G, secret)))
        steps = [step / f"question {index + 1}" for index in range(len(self.questions))]
        made = [
            self.answer(it, i, it("marks", marks[i]), f"{self.fingerprint}|{credential}") for i, it in enumerate(steps)
        ]
        ballot = {
            "election_uuid": step("uuid", "123456789ABCDE"),
            "election_hash": step("fingerprint", self.fingerprint),
        }
        ballot |= {"credential": credential, "answers": [answer for _, answer in made]}
        signed = step("hash", b64(compact(ballot)))
        ballot["signature"] = {"hash": signed, "proof": schnorr(step / "signature", f"sig|{signed}|", secret)}
        stored = self.put(step.name, ballot)
        self.trackers[step.name] = base64.b64encode(bytes.fromhex(stored[0])).decode().rstrip("=")
        if step("counted", True):
            self.cast[voter] = [cts for cts, _ in made]
        return stored

    def shuffle(self, step, inputs):
        """Swaps two ciphertexts. Output i is input 1 − i."""
        h, *hs = (power(first_point(int.from_bytes(sha(f"ggen|{i}"), "big") >> 2), 8) for i in (-1, 0, 1))
        r, rp, rh, wh, wp = ([draw(step, f"{name}{i}") for i in (0, 1)] for name in ("r", "r'", "r^", "w^", "w'"))
        w = [draw(step, f"w{i}") for i in range(4)]
        honest = [
            (mul(a, power(G, k)), mul(b, power(self.y, k)), 0, m)
            for (a, b, _, m), k in zip(inputs[::-1], rp, strict=True)
        ]
        outputs, c = step("outputs", honest), [step(f"c{j}", mul(power(G, r[j]), hs[1 - j])) for j in (0, 1)]
        lists = text(*(x for ct in inputs + outputs for x in ct[:2]), *c) + ","
        seed = sha(f"shuffle-challenges|{self.fingerprint}|{lists}").hex()
        u = [hashed(seed + sha(str(i)).hex()) for i in (0, 1)]
        chain = [h]
        for i in (0, 1):
            chain.append(mul(power(G, rh[i]), power(chain[i], u[1 - i])))
        t = [power(G, w[0]), power(G, w[1]), mul(power(G, w[2]), *map(power, hs, wp))]
        t += [
            mul(power(key, -w[3]), *map(power, (ct[half] for ct in honest), wp)) for key, half in ((self.y, 1), (G, 0))
        ]
        t += [mul(power(G, wh[i]), power(chain[i], wp[i])) for i in (0, 1)]
        t = [step(f"t{i}", x) for i, x in enumerate(t, 1)]
        v = hashed(f"shuffle-challenge|{self.fingerprint}|{text(*t)},{lists}{text(*chain[1:], self.y)}")
        secrets = [
            sum(r),
            rh[0] * u[0] + rh[1],
            r[0] * u[0] + r[1] * u[1],
            rp[0] * u[1] + rp[1] * u[0],
            *rh,
            u[1],
            u[0],
        ]
        s = [str(step(f"s{i}", (a + v * b) % Q)) for i, (a, b) in enumerate(zip(w + wh + wp, secrets, strict=True), 1)]
        t, c, chain = ([text(x) for x in points] for points in (t, c, chain[1:]))
        made = [[*t[:3], t[3:5], t[5:]], [*s[:4], s[4:6], s[6:]], c, chain]
        return outputs, {"ciphertexts": [[spelled(ct) for ct in outputs]], "proofs": [made]}

    def contribute(self, name, kind, owner, value):
        stored = self.put(name, value)
        owned = {"owner": self.step(f"{name}/owner", owner), "payload": stored[0]}
        self.events[name] = (kind, stored + self.put(f"{name}/owned", owned))

    def close(self):
        def shaped(spell):
            rows = [[spell(f"{i + 1}.{j + 1}", cell) for j, cell in enumerate(cells)] for i, cells in enumerate(tally)]
            return [[row[:2], row[2:]] if index == 2 else row for index, row in enumerate(rows)]

        step, weighted = self.step, [cts for voter, cts in self.cast.items() for _ in range(self.weights[voter])]
        tally = [[total(cell) for cell in zip(*(cts[i] for cts in weighted), strict=True)] for i in range(3)]
        tally = step("tally", tally + [[cts[3][0] for cts in self.cast.values()][::-1] for _ in range(self.shuffled)])
        stored = self.put("encrypted", shaped(lambda _, cell: spelled(cell)))
        totals = {"num_tallied": len(self.cast), "total_weight": len(weighted), "encrypted_tally": stored[0]}
        self.events |= {"end": ("EndBallots", []), "totals": ("EncryptedTally", stored + self.put("totals", totals))}
        if self.shuffled:
            for owner in step("shufflers", (1, 3)):
                tally[3], made = self.shuffle(step / f"shuffle {owner}", tally[3])
                self.contribute(f"shuffle {owner}", "Shuffle", owner, made)
            self.events["mixed"] = ("EndShuffles", [])
        for owner in step("decryptors", (4, 1, 2)):
            own, x = step / f"share {owner}", self.secrets[owner - 1]
            prefix = f"decrypt|{self.fingerprint}|{text(power(G, x))}|"
            factors = shaped(lambda name, cell, own=own, x=x: text(own(name, power(cell[0], x))))
            proofs = shaped(lambda name, cell, own=own, x=x, p=prefix: schnorr(own / name, p, x, (G, cell[0])))
            share = {"decryption_factors": factors, "decryption_proofs": proofs}
            self.contribute(f"share {owner}", "PartialDecryption", owner, share)
        self.result = shaped(lambda name, cell: [cell[3] >> 8 & 255, cell[3] & 255] if name[0] == "4" else cell[3])
        self.events["result"] = ("Result", self.put("result", {"result": step("counts", self.result)}))

    def write(self, path):
        entries, parent = [("BELENIOS", self.step("header", b'{"version":1,"timestamp":"0"}'))], {}
        for height, name in enumerate(self.step("events", list(self.events))):
            kind, stored = self.events[name.rstrip("'")]
            entries += [(f"{it}.data.json", self.data[it]) for it in self.step(f"{name}/data", stored)]
            event = parent | {"height": height, "type": kind} | ({"payload": stored[-1]} if stored else {})
            content = compact(self.step(f"{name}/event", event)).encode()
            parent = {"parent": sha(content).hex()}
            entries.append((f"{parent['parent']}.event.json", content))
        path.write_bytes(b"".join(member(*entry) for entry in self.step("members", entries)))
        assert not self.step.unused, f"no such steps: {self.step.unused}"
        return path
