"""Everlasting-privacy elections on gmpy2, written from `docs/everlasting.md` and sharing no code with the engine."""

import hashlib
import json
import math
import random
from functools import cache

from gmpy2 import mpz, next_prime, powmod

MAGIC = b"everlasting ballot 1\n"
COMMITMENTS = {"choice": "I", "ciphertext": "Gq", "d": "Gq", "u_hat": "Gq", "c": "Gp", "c_bar": "Gp", "c_tilde": "Gp"}
COMMITMENTS |= {"c_hat": "Gp", "c_prime": "Gp", "round_c": "Gp", "round_d": "Gq", "t": "Gq"}
RESPONSES = dict.fromkeys(["a_bar", "r_bar", "r_hat", "r_tilde", "u_prime", "r_prime"], "Zp")
RESPONSES |= {"round_exponents": "Zq", "round_rho": "Zp", "z": "Zq"}
FIELDS = COMMITMENTS | RESPONSES


def sha(data):
    return hashlib.sha256(data).digest()


def shake(data, size):
    return mpz(int.from_bytes(hashlib.shake_256(data).digest(size), "big"))


def encode(numbers, width):
    return b"".join(int(number).to_bytes(width, "big") for number in numbers)


def decode(data, width):
    return [mpz(int.from_bytes(data[start : start + width], "big")) for start in range(0, len(data), width)]


def framed(data):
    return len(data).to_bytes(4, "big") + data


@cache
class Level:
    def __init__(self, bits):
        q_bits, self.rounds, steps = {1024: (160, 80, 60824), 3072: (256, 128, 1337643)}[bits]
        self.bits, self.name = bits, f"everlasting-{bits}"
        self.q = next_prime(shake(f"everlasting/q/{q_bits}".encode(), q_bits // 8) | 1 << q_bits - 1)
        start = shake(f"everlasting/p/{bits}".encode(), bits // 8) | 1 << bits - 1
        self.p = start - start % (2 * self.q) + 1 + 2 * self.q * steps
        self.big_p = 2 * self.p + 1
        self.width = {"I": 4, "Gp": bits // 8 + 1, "Gq": bits // 8, "Zp": bits // 8, "Zq": q_bits // 8}
        self.g = [self.in_gp((self.hashed("g", i), 2)) for i in range(2)]
        self.h = [self.into_gq("h", i) for i in range(4)]

    def hashed(self, name, label):
        return shake(f"everlasting/{name}/{self.bits}/{label}".encode(), self.bits // 8 + 32)

    def into_gq(self, name, label):
        return powmod(self.hashed(name, label), (self.p - 1) // self.q, self.p)

    def in_gp(self, *terms):
        value = math.prod(powmod(base, exponent, self.big_p) for base, exponent in terms) % self.big_p
        return min(value, self.big_p - value)

    def in_gq(self, bases, exponents):
        return math.prod(powmod(base, x, self.p) for base, x in zip(bases, exponents, strict=False)) % self.p

    def com(self, value, blind):
        return self.in_gp((self.g[0], blind), (self.g[1], value))

    def file(self, ballot, fields=FIELDS):
        return MAGIC + b"".join(framed(encode(ballot[name], self.width[kind])) for name, kind in fields.items())

    def parse(self, file):
        ballot, rest = {}, file.removeprefix(MAGIC)
        for name, kind in FIELDS.items():
            end = 4 + int.from_bytes(rest[:4], "big")
            ballot[name], rest = decode(rest[4:end], self.width[kind]), rest[end:]
        assert not rest
        return ballot

    def polynomial(self, roots):
        coefficients = [1]
        for root in roots:
            pairs = zip([0, *coefficients], [*coefficients, 0], strict=True)
            coefficients = [(lower - root * same) % self.p for lower, same in pairs]
        return coefficients


class Election:
    """Its attributes may be changed until the first ballot is made."""

    def __init__(self, voters=5, bits=1024, key=None, **manifest):
        self.level, self.rng = Level(bits), random.Random(voters)
        self.manifest = {"version": 1, "group": self.level.name, "election": "Küsnacht", "options": ["yes", "no", "—"]}
        self.manifest |= {"rule": "last", "roll": voters, "elections": 1, "index": 1, "key": None} | manifest
        self.secrets = [self.draw(self.level.q, self.manifest["elections"] + 1) for _ in range(voters)]
        self.key = key
        if key is not None:
            self.manifest["key"] = encode([self.level.in_gq(self.level.h, [key])], bits // 8).hex()
        self.enrol()

    def enrol(self, roll=None):
        self.roll = roll or [self.level.in_gq(self.level.h[1:], secrets) for secrets in self.secrets]
        self.coefficients = self.level.polynomial(self.roll)

    def draw(self, modulus, count):
        return [mpz(self.rng.randrange(modulus)) for _ in range(count)]

    @property
    def base(self):
        return self.level.into_gq("election", f"{self.manifest['index']}/{self.manifest['election']}")

    @property
    def hash(self):
        level, manifest, width = self.level, self.manifest, self.level.width
        sizes = [manifest["roll"], manifest["elections"], manifest["index"], len(manifest["options"])]
        parts = [b"everlasting election 1", *(encode([size], 8) for size in sizes)]
        parts += [encode([level.p], width["Zp"]), encode([level.q], width["Zq"])]
        parts += [encode([g], width["Gp"]) for g in level.g]
        parts += [encode([h], width["Gq"]) for h in [*level.h[: manifest["elections"] + 2], self.base]]
        parts += [text.encode() for text in [manifest["election"], *manifest["options"], manifest["rule"]]]
        parts += [bytes.fromhex(manifest["key"] or "")]
        parts += [sha(sha(encode(numbers, width["Zp"]))) for numbers in (self.roll, self.coefficients)]
        return sha(b"".join(map(framed, parts)))

    def challenges(self, ballot):
        t = sha(self.hash + self.level.file(ballot, COMMITMENTS))
        return shake(b"x" + t, 32), shake(b"y" + t, 32), shake(b"w" + t, 64) % self.level.q

    def cast(self, secrets, choice, *, u=None, tamper=lambda ballot: None):
        """A ballot as lists of numbers. `u` is committed instead of the voter's own; `tamper` runs before the hash."""
        level, draw, beta = self.level, self.draw, self.manifest["index"] + 1
        p, q, h, com, rounds = level.p, level.q, level.h, level.com, level.rounds
        n, size = self.manifest["roll"].bit_length(), len(secrets) + 1
        witness, k = [*draw(q, 1), *secrets, *draw(q, 1)], draw(q, size + 1)
        u = [powmod(u or level.in_gq(h[1:], secrets), 1 << j, p) for j in range(n)]
        r, a_bar, r_bar, r_tilde, r_hat = (draw(p, n) for _ in range(5))
        (u_blind, r_blind), rho, blinds = draw(p, 2), draw(p, rounds), [draw(q, size) for _ in range(rounds)]
        a_tilde = [0] * (n + 1)
        for i, a in enumerate(self.coefficients[: 1 << n]):
            term = [a]
            for j in range(n):
                high, low = (u[j], a_bar[j]) if i >> j & 1 else (1, 0)
                term = [(high * x + low * y) % p for x, y in zip([0, *term], [*term, 0], strict=True)]
            a_tilde = [(x + y) % p for x, y in zip(a_tilde, term, strict=True)]
        ballot = {
            "choice": [choice],
            "ciphertext": [],
            "d": [level.in_gq(h, witness[:size])],
            "u_hat": [powmod(self.base, witness[beta], p)],
            "c": list(map(com, u, r)),
            "c_bar": list(map(com, a_bar, r_bar)),
            "c_tilde": list(map(com, a_tilde, r_tilde)),
            "c_hat": [com(u[j] * a_bar[j], r_hat[j]) for j in range(n - 1)],
            "c_prime": [com(u_blind, r_blind)],
            "round_c": [com(level.in_gq(h[1:], e[1:]), rho[j]) for j, e in enumerate(blinds)],
            "round_d": [level.in_gq(h, e) for e in blinds],
            "t": [level.in_gq(h, k[:size]), powmod(self.base, k[beta], p)],
        }
        if key := self.manifest["key"]:
            ciphertext = [powmod(h[0], witness[-1], p), level.in_gq([h[0], int(key, 16)], [choice, witness[-1]])]
            ballot |= {"choice": [], "ciphertext": ciphertext, "t": [*ballot["t"], powmod(h[0], k[-1], p)]}
        tamper(ballot)
        x, y, w = self.challenges(ballot)
        a_prime = [(a_bar[j] + x * u[j]) % p for j in range(n)]
        opened = [[(e[i] - (y >> j & 1) * witness[i]) % q for i in range(size)] for j, e in enumerate(blinds)]
        return ballot | {
            "a_bar": a_prime,
            "r_bar": [(r_bar[j] + x * r[j]) % p for j in range(n)],
            "r_hat": [(r_hat[j] + x * r[j + 1] - a_prime[j] * r[j]) % p for j in range(n - 1)],
            "r_tilde": [sum(r_tilde[j] * x**j for j in range(n)) % p],
            "u_prime": [(u_blind - y * u[0]) % p],
            "r_prime": [(r_blind - y * r[0]) % p],
            "round_exponents": [e[i] for i in range(size) for e in opened],
            "round_rho": [(rho[j] - (y >> j & 1) * level.in_gq(h[1:], e[1:]) * r[0]) % p for j, e in enumerate(opened)],
            "z": [(k[i] + w * witness[i]) % q for i in range(size + bool(key))],
        }

    def accepts(self, b):
        """Whether every equation of the three proofs holds, one at a time."""
        level, (x, y, w), size = self.level, self.challenges(b), self.manifest["elections"] + 2
        p, h, com, gp, c, a, d = level.p, level.h, level.com, level.in_gp, b["c"], b["a_bar"], b["d"][0]
        terms = (math.prod(z if i >> j & 1 else x for j, z in enumerate(a)) for i in range(len(self.coefficients)))
        value = sum(coefficient * term for coefficient, term in zip(self.coefficients, terms, strict=True)) % p
        sides = [(gp((c[j], x), (b["c_bar"][j], 1)), com(a[j], b["r_bar"][j])) for j in range(len(c))]
        for j, c_hat in enumerate(b["c_hat"]):
            sides.append((gp((c[j + 1], x), (c_hat, 1)), gp((c[j], a[j]), (level.g[0], b["r_hat"][j]))))
        sides.append((gp(*((c_tilde, x**j) for j, c_tilde in enumerate(b["c_tilde"]))), com(value, b["r_tilde"][0])))
        sides.append((b["c_prime"][0], gp((c[0], y), (com(b["u_prime"][0], b["r_prime"][0]), 1))))
        for j in range(level.rounds):
            e, bit = b["round_exponents"][j :: level.rounds], y >> j & 1
            sides.append((b["round_d"][j], level.in_gq([d, *h], [bit, *e])))
            power = (c[0] if bit else level.g[1], level.in_gq(h[1:], e[1:]))
            sides.append((b["round_c"][j], gp(power, (level.g[0], b["round_rho"][j]))))
        sides.append((level.in_gq(h, b["z"][:size]), b["t"][0] * powmod(d, w, p) % p))
        z_beta = b["z"][self.manifest["index"] + 1]
        sides.append((powmod(self.base, z_beta, p), b["t"][1] * powmod(b["u_hat"][0], w, p) % p))
        return all(left == right for left, right in sides)

    def write(self, folder, ballots, **closing):
        """Writes a closed board, and returns its folder. A ballot is lists of numbers, or a file."""
        files = [ballot if isinstance(ballot, bytes) else self.level.file(ballot) for ballot in ballots]
        key = None if self.key is None else encode([self.key], self.level.width["Zq"]).hex()
        digest = sha(b"".join(map(sha, files))).hex()
        closing = {"election": self.hash.hex(), "ballots": len(files), "digest": digest, "key": key} | closing
        contents = {
            "everlasting.json": json.dumps(self.manifest).encode(),
            "closing.json": json.dumps(closing).encode(),
            "roll/000.bin": encode(self.roll, self.level.width["Gq"]),
            "coefficients/000.bin": encode(self.coefficients, self.level.width["Zp"]),
        }
        for path, content in (contents | {name(position): file for position, file in enumerate(files)}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        return folder


def name(position):
    return f"ballots/{position:09}.ballot"


def revotes(rule):
    """An election, and ballots in which voter 0 votes twice, and both that and voter 1's one ballot are replayed."""
    election = Election(3, rule=rule)
    first, single, other, second = (election.cast(election.secrets[v], c) for v, c in [(0, 0), (1, 2), (2, 2), (0, 1)])
    return election, [first, single, other, second, first, single]
