"""An Anon-Pass client, honest or not, written from `docs/anonpass.md` alone. It shares no code with the product."""

import hashlib
import json
import random
from dataclasses import dataclass, replace

import gmpy2

U = -0xD201000000010000
Q = U**4 - U**2 + 1
P = gmpy2.mpz((U - 1) ** 2 * Q // 3 + U)
REGISTRATION, LOGIN, REUP = b"\1", b"\2", b"\3"


@dataclass(frozen=True)
class Point:
    """On y² = x³ + 4. The default is the identity."""

    x: int | None = None
    y: int | None = None

    def __add__(self, other):
        if O in (self, other):
            return self if other == O else other
        if self == -other:
            return O
        rise, run = (3 * self.x**2, 2 * self.y) if self == other else (other.y - self.y, other.x - self.x)
        slope = rise * gmpy2.invert(run, P) % P
        x = (slope**2 - self.x - other.x) % P
        return Point(x, (slope * (self.x - x) - self.y) % P)

    def __neg__(self):
        return self if self.x is None else Point(self.x, -self.y % P)

    def __sub__(self, other):
        return self + -other

    def __rmul__(self, scalar):
        total = O
        for bit in f"{scalar % Q:b}":
            total += total
            total += self if bit == "1" else O
        return total

    def __bytes__(self):
        return (0xC0 << 376 if self == O else int(self.x) | (0xA0 if 2 * self.y > P else 0x80) << 376).to_bytes(
            48, "big"
        )


def point(data):
    x = int.from_bytes(data, "big") % 2**381
    y = pow(x**3 + 4, (P + 1) // 4, P)
    return Point(x, max(y, P - y) if data[0] & 0x20 else min(y, P - y))


O = Point()  # noqa: E741
G = point(bytes.fromhex(
    "97f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
))  # fmt: skip
ORDER_3 = Point(0, 2)


def points(data):
    return [point(data[start : start + 48]) for start in range(0, len(data), 48)]


def digest(label, *fields):
    fields = b"proofmill anonpass 1", label.encode(), *fields
    return hashlib.sha256(b"".join(len(field).to_bytes(4, "big") + field for field in fields)).digest()


def header(kind, epoch, span):
    return kind + epoch.to_bytes(8, "big") + bytes([span])


def ed25519_holds(key, message, signature):
    """RFC 8032, for honest inputs."""
    p = gmpy2.mpz(2**255 - 19)
    d = -121665 * gmpy2.invert(121666, p) % p

    def decode(data):
        sign, y = divmod(int.from_bytes(data, "little"), 2**255)
        square = (y * y - 1) * gmpy2.invert(d * y * y + 1, p) % p
        x = pow(square, (p + 3) // 8, p)
        x = x if x * x % p == square else x * pow(2, (p - 1) // 4, p) % p
        return x if x % 2 == sign else p - x, y

    def add(a, b):
        cross = d * a[0] * b[0] * a[1] * b[1]
        x, y = a[0] * b[1] + a[1] * b[0], a[1] * b[1] + a[0] * b[0]
        return x * gmpy2.invert(1 + cross, p) % p, y * gmpy2.invert(1 - cross, p) % p

    def times(scalar, base):
        total = 0, 1
        for bit in f"{int.from_bytes(scalar, 'little'):b}":
            total = add(add(total, total), base if bit == "1" else (0, 1))
        return total

    k = hashlib.sha512(signature[:32] + key + message).digest()
    return times(signature[32:], decode(b"\x58" + b"\x66" * 31)) == add(decode(signature[:32]), times(k, decode(key)))


class Service:
    def __init__(self, public_key):
        document = json.loads(public_key.read_text())
        key = bytes.fromhex(document["key"])
        self.digest = digest("key", document["service"].encode(), key)
        self.z_1, self.ticket_key = point(key[288:336]), key[336:]

    def challenge(self, context, statement):
        seed = digest("challenge", self.digest, context, statement)
        return int.from_bytes(b"".join(hashlib.sha256(seed + bytes([0, 0, 0, k])).digest() for k in (0, 1)), "big") % Q

    def signed(self, ticket, bind):
        return ed25519_holds(self.ticket_key, digest("ticket", self.digest, bind, ticket[:-64]), ticket[-64:])


@dataclass
class Member:
    """`edit` changes a message's points, by name, before they are hashed."""

    service: Service
    rng: random.Random
    d: int
    r: int
    signature: tuple[Point, ...] = ()
    """A, B, W, C and D."""

    @classmethod
    def new(cls, service, seed):
        rng = random.Random(seed)
        return cls(service, rng, rng.randrange(Q), rng.randrange(Q))

    def fresh(self):
        return self.rng.randrange(1, Q)

    def token(self, epoch):
        return pow(self.d + epoch, -1, Q) * G

    def _message(self, start, named, context, nonces, edit):
        statement = start + b"".join(map(bytes, (named | (edit(named) if edit else {})).values()))
        c = self.service.challenge(context, statement)
        responses = ((k + c * secret) % Q for k, secret in zip(nonces, (self.d, self.r), strict=False))
        return statement + b"".join(s.to_bytes(32, "big") for s in responses)

    def registration(self, account, edit=None, nonces=None):
        (k_d, k_r), z_1 = nonces or (self.fresh(), self.fresh()), self.service.z_1
        named = {"M": self.d * G + self.r * z_1, "R": k_d * G + k_r * z_1}
        return self._message(REGISTRATION, named, account.encode(), (k_d, k_r), edit)

    def finish(self, reply):
        _, b, w, _ = found = points(reply)
        self.signature = (*found, self.d * b + self.r * w)
        return self

    def login(self, epoch, bind, span=1, edit=None, tokens=None, nonces=None):
        scale, k_d, k_r = nonces or (self.fresh(), self.fresh(), self.fresh())
        tokens = tokens or [self.token(epoch + i) for i in range(span)]
        named = {name: scale * x for name, x in zip("ABWCD", self.signature, strict=True)}
        named |= {f"T{i}": token for i, token in enumerate(tokens)} | {"R": k_d * named["B"] + k_r * named["W"]}
        named |= {f"R{i}": k_d * token for i, token in enumerate(tokens)}
        return self._message(header(LOGIN, epoch, len(tokens)), named, bind, (k_d, k_r), edit)

    def reup(self, epoch, bind, span=2, tokens=None, nonce=None):
        k, tokens = nonce or self.fresh(), tokens or [self.token(epoch + i) for i in range(span)]
        named = dict(enumerate([*tokens, *(k * token for token in tokens)]))
        return self._message(header(REUP, epoch, len(tokens)), named, bind, (k,), None)


# The first and last bytes of strings that a careless decoder takes for the identity.
SPELLINGS = [(0xE0, 0), (0xC0, 1), (0x40, 0), (0, 0), (0x80, 1)]


def _until(make, is_good):
    return next(filter(is_good, iter(make, None)))


def _plus(**offsets):
    return lambda named: {name: named[name] + offset for name, offset in offsets.items()}


def _plus_p(point):
    """The same point with x + p for x, which must fit."""
    assert point.x + P < 2**381
    return (int.from_bytes(bytes(point), "big") + int(P)).to_bytes(48, "big")


def cheats(honest, epoch, bind):
    """By name: the reason for the refusal, and the messages that get it, all for this epoch and binding."""
    (a, b, w, c, d), other = honest.signature, replace(honest, d=honest.fresh())
    here, halves = (epoch, bind), {"d": honest.d * pow(2, -1, Q), "r": honest.r * pow(2, -1, Q)}
    (t_0, t_1, t_2), (other_0, other_1) = (
        map(honest.token, range(epoch, epoch + 3)),
        map(other.token, [epoch, epoch + 1]),
    )

    def login(**more):
        return honest.login(*here, **more)

    def forged(*signature, **secrets):
        return replace(honest, signature=signature, **secrets).login(*here)

    def passes_bare_equation(message):
        challenge, (token, _, commitment) = honest.service.challenge(bind, message[:-64]), points(message[250:-64])
        return (int.from_bytes(message[-64:-32], "big") + challenge * epoch) * token == commitment + challenge * G

    plain, second_seat = login(), _until(lambda: login(edit=_plus(T0=ORDER_3)), passes_bare_equation)
    scale = _until(honest.fresh, lambda scale: (scale * a).x + P < 2**381)
    late = next(i for i in range(8) if honest.token(epoch + i).x + P < 2**381)
    other_w = pow(honest.r, -1, Q) * (d - other.d * b)
    beyond_q = [
        plain[:at] + (int.from_bytes(plain[at:][:32], "big") + Q).to_bytes(32, "big") + plain[at + 32 :]
        for at in (394, 426)
    ]
    return {
        "another secret's token": ("proof", [login(tokens=[other_0])]),
        "another secret's token for a later epoch": ("proof", [login(tokens=[t_0, other_1])]),
        "another epoch's token": ("proof", [login(tokens=[t_1])]),
        "a wrong secret": ("proof", [other.login(*here)]),
        "a wrong secret with D to match": ("signature", [forged(a, b, w, c, other.d * b + honest.r * w, d=other.d)]),
        "a wrong secret with W to match": ("signature", [forged(a, b, other_w, c, d, d=other.d)]),
        "a wrong secret with B to match": ("signature", [forged(a, 2 * b, 2 * w, c, d, **halves)]),
        "signature equations that cancel": ("signature", [
            forged(a, 2 * b, 2 * w, c - b, d, **halves),
            forged(a, b, other_w, c + w - other_w, d, d=other.d),
        ]),
        "signatures that cancel": ("signature", [login(edit=_plus(C=G)), login(edit=_plus(C=-G))]),
        "equations that cancel": ("proof", [login(edit=_plus(R=G, R0=-G))]),
        "proofs that cancel": ("proof", [login(edit=_plus(R=G)), login(edit=_plus(R=-G))]),
        "another epoch": ("epoch", [honest.login(epoch + 1, bind), honest.reup(epoch + 1, bind)]),
        "a changed epoch": ("proof", [header(LOGIN, epoch, 1) + honest.login(epoch + 1, bind)[10:]]),
        "a changed binding": ("proof", [honest.login(epoch, bind + b"!")]),
        "identity points": ("identity", [forged(O, O, O, O, O, d=other.d), login(tokens=[O])]),
        "a token plus a point of order 3": ("group", [second_seat]),
        "other points outside G1": ("group", [login(edit=_plus(**{name: ORDER_3})) for name in [*"ABWCDR", "R0"]]),
        "points outside G1 that cancel": ("group", [login(edit=_plus(A=ORDER_3, D=-ORDER_3))]),
        "points that do not decode": ("group", [
            login(edit=lambda named: {"A": _plus_p(named["A"])}, nonces=(scale, 1, 2)),
            login(edit=lambda named: {f"T{late}": _plus_p(named[f"T{late}"])}, span=late + 1),
            login(edit=lambda named: {"T0": bytes([bytes(named["T0"])[0] & 0x7F]) + bytes(named["T0"])[1:]}),
        ]),
        "other spellings of the identity": ("group", [
            replace(other, signature=[O] * 5).login(*here, edit=lambda _, x=spelling: dict.fromkeys("ABWCD", x))
            for spelling in (bytes([first]) + bytes(46) + bytes([last]) for first, last in SPELLINGS)
        ]),
        "a re-up to another secret": ("proof", [honest.reup(*here, tokens=[t_0, other_1])]),
        "a re-up to another epoch": ("proof", [honest.reup(*here, tokens=[t_0, t_2])]),
        "a re-up from another's token": ("proof", [honest.reup(*here, tokens=[other_0, t_1])]),
        "too many epochs or too few": ("span", [login(span=9), honest.reup(*here, span=9), honest.reup(*here, span=1)]),
        "malformed": ("malformed", [
            *beyond_q, b"", plain[:-1], plain + b"\0", b"\4" + plain[1:], honest.registration("account"),
            header(LOGIN, epoch, 0) + plain[10:298] + plain[-64:], header(LOGIN, 2**64 - 1, 1) + plain[10:],
        ]),
    }  # fmt: skip
