"""A mix-net that writes Verificatum's proof directories in a small modular group, and can be made to cheat.

It shares no code with the engine. `cheat(name, value)` may change any value before it is hashed or used.
"""

import hashlib
import math
import random

from gmpy2 import powmod

Q = 2**254 + 98239
SAFE, SPARSE = 2 * Q + 1, 2 * (2**127 + 80) * Q + 1


def leaf(data):
    return b"\1" + len(data).to_bytes(4, "big") + data


def node(*children):
    return b"\0" + len(children).to_bytes(4, "big") + b"".join(children)


def number(value, modulus):
    return leaf(int(value).to_bytes(modulus.bit_length() // 8 + 1, "big"))


def product(children):
    return children[0] if len(children) == 1 else node(*children)


def draws(seed, bits, count):
    size = (bits + 7) // 8
    stream = b"".join(hashlib.sha256(seed + i.to_bytes(4, "big")).digest() for i in range(count * size // 32 + 1))
    return [int.from_bytes(stream[i * size : (i + 1) * size], "big") % 2**bits for i in range(count)]


class MixNet:
    def __init__(self, rows=5, width=1, parties=1, threshold=1, p=SAFE, bits=256, cheat=lambda name, value: value):
        self.rows, self.width, self.parties, self.threshold = rows, width, parties, threshold
        self.p, self.bits, self.cheat, self.rng = p, bits, cheat, random.Random(rows)
        self.g = pow(2, (p - 1) // Q, p)
        body = node(number(p, p), number(Q, Q), number(self.g, p), leaf(bytes(4)))
        self.pgroup = "a group::" + node(leaf(b"com.verificatum.arithm.ModPGroup"), body).hex()
        words = [b"3.1.0", b"Forged.default", *(n.to_bytes(4, "big") for n in (100, bits, bits))]
        self.rho = hashlib.sha256(node(*map(leaf, [*words, b"SHA-256", self.pgroup.encode(), b"SHA-256"]))).digest()
        self.polynomial = self.scalars(threshold)
        self.y = cheat("y", self.power((self.g, self.polynomial[0])))
        self.list = cheat("input", [[self.power((self.g, x)) for x in self.scalars(rows)] for _ in range(2 * width)])
        self.files = {
            "version": b"3.1.0",
            "auxsid": b"default",
            "width": b"%d" % width,
            "FullPublicKey.bt": node(self.element(cheat("g", self.g)), self.element(self.y)),
            "Ciphertexts.bt": self.ciphertexts(self.list),
            "proofs/activethreshold": b"%d" % parties,
        }

    def scalars(self, count):
        return [self.rng.randrange(Q) for _ in range(count)]

    def power(self, *terms):
        result = 1
        for base, exponent in terms:
            result = result * powmod(base, exponent, self.p) % self.p
        return int(result)

    def element(self, x):
        return node(*map(self.element, x)) if isinstance(x, list) else number(x, self.p)

    def scalar(self, x):
        return node(*map(self.scalar, x)) if isinstance(x, list) else number(x, Q)

    def plaintexts(self, columns):
        return product([self.element(column) for column in columns])

    def ciphertexts(self, columns):
        return node(self.plaintexts(columns[: self.width]), self.plaintexts(columns[self.width :]))

    def oracle(self, bits, data):
        return draws(hashlib.sha256(bits.to_bytes(4, "big") + self.rho + data).digest(), bits, 1)[0]

    def seed(self, data):
        return self.oracle(256, data).to_bytes(32, "big")

    def shuffle(self, party):
        g, n, m, power, source = self.g, self.rows, self.width, self.power, self.list

        def cheat(name, value):
            return self.cheat(f"{name} {party}", value)

        h = draws(self.seed(leaf(b"generators")), self.p.bit_length() + 100, n)
        h, keys = [power((x, (self.p - 1) // Q)) for x in h], [g] * m + [self.y] * m
        src, s, r = self.rng.sample(range(n), n), [self.scalars(n) for _ in range(m)], self.scalars(n)
        out = [[power((source[j][i], 1), (keys[j], s[j % m][i])) for i in src] for j in range(2 * m)]
        u = [power((g, r[src.index(i)]), (h[src.index(i)], 1)) for i in range(n)]
        out, u = cheat("output", out), cheat("u", u)
        lists = map(self.ciphertexts, (keys, source, out))
        seed = self.seed(node(self.element(g), self.element(h), self.element(u), *lists))
        e = draws(seed, self.bits, n)
        moved = [e[i] for i in src]

        b, beta, eps, (alpha, gamma, delta), phi = (
            *(self.scalars(n) for _ in range(3)),
            self.scalars(3),
            self.scalars(m),
        )
        chain, links, x = [], [], 0
        for i in range(n):
            previous = chain[-1] if chain else h[0]
            chain.append(power((g, b[i]), (previous, moved[i])))
            links.append(power((g, beta[i]), (previous, eps[i])))
            x = x * moved[i] + b[i]
        f = [power((keys[j], -phi[j % m]), *zip(out[j], eps, strict=True)) for j in range(2 * m)]
        a = power((g, alpha), *zip(h, eps, strict=True))
        named = {"B": chain, "A'": a, "B'": links, "C'": power((g, gamma)), "D'": power((g, delta))}
        commitment = node(*(self.element(cheat(*it)) for it in named.items()), self.ciphertexts(cheat("F'", f)))
        v = self.oracle(self.bits, node(leaf(seed), commitment))

        def reply(secret, blind):
            return list(map(reply, secret, blind)) if isinstance(secret, list) else (v * secret + blind) % Q

        def dot(left, right):
            return sum(map(int.__mul__, left, right))

        named = {"k_A": reply(dot(r, moved), alpha), "k_B": reply(b, beta), "k_C": reply(sum(r), gamma)}
        named |= {"k_D": reply(x, delta), "k_E": reply(moved, eps)}
        k_f = product([self.scalar(k) for k in cheat("k_F", reply([dot(column, e) for column in s], phi))])
        self.list = out
        self.files |= {
            f"proofs/Ciphertexts{party:02}.bt": self.ciphertexts(out),
            f"proofs/PermutationCommitment{party:02}.bt": self.element(u),
            f"proofs/PoSCommitment{party:02}.bt": commitment,
            f"proofs/PoSReply{party:02}.bt": node(*(self.scalar(cheat(*it)) for it in named.items()), k_f),
        }

    def decrypt(self, quorum):
        everyone, power, cheat = range(1, self.parties + 1), self.power, self.cheat
        first, second, scale = self.list[: self.width], self.list[self.width :], math.lcm(*everyone) ** 2
        keys = {n: sum(a * n**i for i, a in enumerate(self.polynomial)) * -pow(scale, -1, Q) % Q for n in everyone}
        keys, nonces = cheat("keys", keys), dict(zip(everyone, self.scalars(self.parties), strict=True))
        factors = {n: cheat(f"factors {n}", [[power((x, keys[n])) for x in it] for it in first]) for n in everyone}
        polynomial = self.element(cheat("polynomial", [power((self.g, a)) for a in self.polynomial]))
        listed = node(*map(self.plaintexts, factors.values()))
        seed = self.seed(node(node(self.element(self.g), self.ciphertexts(self.list)), node(polynomial, listed)))
        sums = [power(*zip(column, draws(seed, self.bits, self.rows), strict=True)) for column in first]
        commitments = {
            n: node(
                self.element(cheat(f"y' {n}", power((self.g, nonce)))),
                self.plaintexts(cheat(f"B' {n}", [power((total, nonce)) for total in sums])),
            )
            for n, nonce in nonces.items()
        }
        v = self.oracle(self.bits, node(leaf(seed), node(*commitments.values())))
        c = {n: scale * math.prod(j * pow(j - n, -1, Q) for j in quorum if j != n) % Q for n in quorum}
        plain = [
            [power((x, 1), *((factors[n][j][i], c[n]) for n in quorum)) for i, x in enumerate(column)]
            for j, column in enumerate(second)
        ]
        self.files |= {
            "Plaintexts.bt": self.plaintexts(cheat("plaintexts", plain)),
            "proofs/PolynomialInExponent.bt": polynomial,
            "proofs/CorrectIndices.bt": leaf(bytes(cheat("flags", [n in quorum for n in range(self.parties + 1)]))),
        }
        for n in everyone:
            self.files |= {
                f"proofs/DecryptionFactors{n:02}.bt": self.plaintexts(factors[n]),
                f"proofs/DecrFactCommitment{n:02}.bt": commitments[n],
                f"proofs/DecrFactReply{n:02}.bt": self.scalar(cheat(f"k {n}", (v * keys[n] + nonces[n]) % Q)),
            }

    def write(self, folder, shufflers=(1,), quorum=()):
        for party in shufflers:
            self.shuffle(party)
        if quorum:
            self.decrypt(quorum)
        else:
            self.files["ShuffledCiphertexts.bt"] = self.ciphertexts(self.cheat("published", self.list))
        self.files["type"] = b"shuffling" if not quorum else b"mixing" if shufflers else b"decryption"
        (folder / "nizkp/proofs").mkdir(parents=True)
        for name, content in self.cheat("files", self.files).items():
            (folder / "nizkp" / name).write_bytes(content)
        fields = {"version": "3.1.0", "sid": "Forged", "nopart": self.parties, "thres": self.threshold}
        fields |= {"pgroup": self.pgroup, "vbitlenro": self.bits, "ebitlenro": self.bits}
        fields |= {"prg": "SHA-256", "rohash": "SHA-256", "corr": "noninteractive"}
        lines = "".join(f"  <{name}>{value}</{name}>\n" for name, value in fields.items())
        (folder / "protInfo.xml").write_text(f"<protocol>\n{lines}</protocol>\n")
        return folder
