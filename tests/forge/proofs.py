"""ElGamal encryption and the two kinds of proof. A response is v = u + sign·c·secret: sign is +1 in 1.0, −1 in 2.0."""

from dataclasses import dataclass
from itertools import count

from .group import Element, Scalar


@dataclass(frozen=True)
class Ciphertext:
    """(pad, data) = (g^ξ, unit^vote·key^ξ), where unit is g in 1.0 and the key from 1.91 on."""

    pad: Element
    data: Element
    vote: int
    key: Element
    unit: Element

    def __mul__(self, other):
        return Ciphertext(self.pad * other.pad, self.data * other.data, self.vote + other.vote, self.key, self.unit)


@dataclass
class Branch:
    """Commitments (a, b), challenge and response; in a range proof, those for the vote j."""

    a: Element
    b: Element | None
    c: Scalar
    v: Scalar
    j: int | None = None


@dataclass
class RangeProof:
    challenge: Scalar
    branches: list[Branch]


def _hides_negations(statement, branches):
    """(p − x)^e = x^e for an even e. A prover that retries until then satisfies its equations with a non-member."""
    return not any(x.negated for x in statement) or all(branch.c % 2 == branch.v % 2 == 0 for branch in branches)


def prove_logarithm(step, secret, bases, powers, challenge, sign):
    """Proves that powers = bases^secret, for one base (Schnorr) or two (Chaum-Pedersen).

    Steps: `u`, `a`, `b`, `c`, `v`.
    """
    for attempt in count():
        u = step("u", step.scalar(f"u{attempt}"))
        commitments = [step(name, base**u) for name, base in zip("ab", bases, strict=False)]
        c = step("c", challenge(*commitments))
        v = Scalar((u + sign * c * secret) % bases[0].group.q)
        proof = Branch(commitments[0], commitments[1] if len(bases) == 2 else None, c, v)
        if _hides_negations([*bases, *powers], [proof]):
            proof.v = step("v", v)
            return proof


def prove_range(step, ciphertext, allowed, challenge, sign):
    """Proves that the vote is one of `allowed`, by answering that branch and simulating the others.

    Steps: `branches`; `claim`, the position of the answered branch, or None to simulate all; its nonce `u`;
    `a0`, `b0`, `c0`, `v0` and so on by position; `c`, the hash.
    """
    allowed = step("branches", list(allowed))
    claim = step("claim", allowed.index(ciphertext.vote) if ciphertext.vote in allowed else len(allowed) - 1)
    pad, data, key, unit = ciphertext.pad, ciphertext.data, ciphertext.key, ciphertext.unit
    for attempt in count():
        branches = []
        for i, j in enumerate(allowed):
            if i == claim:
                c, v = Scalar(0), step("u", step.scalar(f"u{attempt}"))
            else:
                c, v = (step(name, Scalar(step.scalar(name) & ~1)) for name in (f"c{i}", f"v{i}"))
            a = key.group.g**v * pad ** (-sign * c)
            b = key**v * (data / unit**j) ** (-sign * c)
            branches.append(Branch(step(f"a{i}", a), step(f"b{i}", b), c, v, j))
        total = step("c", challenge(branches))
        if claim is None:
            return RangeProof(total, branches)
        real = branches[claim]
        real.c = Scalar((total - sum(branch.c for branch in branches)) % key.group.q)
        real.v = Scalar((real.v + sign * real.c * pad.log) % key.group.q)
        if _hides_negations([pad, data], [real]):
            real.c, real.v = step(f"c{claim}", real.c), step(f"v{claim}", real.v)
            return RangeProof(total, branches)


def commitments(branches):
    """a0, b0, a1, b1, …"""
    return [element for branch in branches for element in (branch.a, branch.b)]
