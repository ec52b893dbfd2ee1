"""The course of an election, which all dialects share. A dialect adds its hashes and the shapes of its files.

The steps, besides those of proofs (`proofs`), files (`files`) and each dialect:

    group, cofactor, manifest, n, k, guardians, joint-key, voters, tallied, opened/ballots
    guardian-1/             id, x, degree; for each coefficient 0/ and 1/: secret, key, proof/
    cast-1/                 id, style, contests, election, code
    cast-1/mayor/           selections, order, hash, proof/
    cast-1/mayor/ada/       vote, nonce, alpha, beta, label, order, proof/
    encrypted-tally/        ballots, contests; mayor/selections; mayor/ada/ciphertext
    tally/                  contests; mayor/selections; mayor/ada/ ciphertext, count, value, stated-count
    opened/challenged-1/    id, and the same as tally/
"""

from dataclasses import dataclass, field
from math import prod

from . import town
from .files import File
from .group import Element, Scalar
from .hooks import Step
from .proofs import Branch, Ciphertext, RangeProof, prove_logarithm, prove_range


@dataclass
class Guardian:
    step: Step
    id: str
    x: int
    commitments: list[Element] = field(default_factory=list)
    proofs: list[Branch] = field(default_factory=list)


@dataclass
class Selection:
    """`entry` is the manifest's entry when the ballot is hashed, `label` the one under which it is published."""

    step: Step
    entry: dict
    label: dict
    ciphertext: Ciphertext
    proof: RangeProof
    placeholder: bool


@dataclass
class Contest:
    step: Step
    entry: dict
    selections: list[Selection]
    total: Ciphertext
    proof: RangeProof


@dataclass
class Ballot:
    step: Step
    id: str
    style: str
    state: int
    contests: list[Contest]
    code: Scalar | bytes | None = None

    def ciphertexts(self):
        """Yields (contest id, selection id, ciphertext) for all that count towards a tally."""
        for contest in self.contests:
            for selection in contest.selections:
                if not selection.placeholder:
                    yield contest.entry["object_id"], selection.label["object_id"], selection.ciphertext


@dataclass
class Total:
    """A selection's line in a tally or an opened ballot."""

    step: Step
    entry: dict
    ciphertext: Ciphertext


@dataclass
class Section:
    """A contest's lines in a tally or an opened ballot."""

    step: Step
    entry: dict
    totals: list[Total]


def in_order(items):
    return sorted(items, key=lambda item: item.entry["sequence_order"])


class Election:
    states = (town.CAST, town.CHALLENGED)

    def __init__(self, step):
        self.step = step
        self.group = step("group", self.standard_group)
        self.g = self.group.g
        self.one = self.g**0
        self.manifest = step("manifest", self.make_manifest())
        self.n, self.k = step("n", 3), step("k", 2)
        self.files = []
        self.result = {}

    def run(self):
        """Holds the election and returns its files."""
        self.hash_parameters()
        self.guardians = [self.make_guardian(x) for x in self.step("guardians", (1, 2, 3))]
        self.key = self.step("joint-key", self.product(guardian.commitments[0] for guardian in self.guardians))
        self.publish_keys()
        voters = self.step("voters", {name: v for name, v in town.VOTERS.items() if v.state in self.states})
        self.ballots = {name: self.encrypt_ballot(self.step / name, voter) for name, voter in voters.items()}
        self.publish_ballots()
        if self.step("tallied", True):
            self.tally()
            self.open_challenged()
        return self.files

    @property
    def cofactor(self):
        return self.step("cofactor", self.group.cofactor)

    def publish(self, name, path, content):
        self.files.append(File(name, path, content))

    def product(self, elements):
        return prod(elements, start=self.one)

    def make_guardian(self, x):
        step = self.step / f"guardian-{x}"
        guardian = Guardian(step, step("id", step.name), step("x", x))
        for j in range(step("degree", 1) + 1):
            term = step / str(j)
            secret = term("secret", term.scalar("secret"))
            key = term("key", self.g**secret)
            challenge = self.key_challenge(guardian, j, key)
            guardian.commitments.append(key)
            guardian.proofs.append(prove_logarithm(term / "proof", secret, [self.g], [key], challenge, self.key_sign))
        return guardian

    def contest_entry(self, name):
        """The manifest's entry for a contest, or a made-up one."""
        invented = town.contest(name, 9, "town", 1, ["yes"], lambda _: None)
        return next((entry for entry in self.manifest["contests"] if entry["object_id"] == name), invented)

    def selection_entry(self, contest, name):
        return next((e for e in contest["ballot_selections"] if e["object_id"] == name), town.selection(name, 9))

    def encrypt(self, vote, nonce):
        return Ciphertext(self.g**nonce, self.unit**vote * self.key**nonce, vote, self.key, self.unit)

    def encrypt_ballot(self, step, voter):
        style = next(entry for entry in self.manifest["ballot_styles"] if entry["object_id"] == voter.style)
        on_ballot = [
            c for c in self.manifest["contests"] if c["electoral_district_id"] in style["geopolitical_unit_ids"]
        ]
        contests = [
            self.encrypt_contest(child, self.contest_entry(name), voter.marks)
            for name, child in step.each("contests", _ids(on_ballot))
        ]
        return Ballot(step, step("id", step.name), step("style", voter.style), voter.state, contests)

    def encrypt_contest(self, step, entry, marks):
        selections = [
            self.encrypt_selection(child, entry, name, marks.get(f"{entry['object_id']}/{name}", 0))
            for name, child in step.each("selections", _ids(entry["ballot_selections"]))
        ]
        selections += self.placeholders(step, entry, sum(selection.ciphertext.vote for selection in selections))
        total = step("total", prod((selection.ciphertext for selection in selections), start=self.encrypt(0, 0)))
        allowed = self.allowed_totals(entry["votes_allowed"])
        proof = prove_range(step / "proof", total, allowed, self.limit_challenge(total), self.sign)
        return Contest(step, entry, selections, total, proof)

    def encrypt_selection(self, step, contest, name, vote, placeholder=False):
        honest = self.encrypt(step("vote", vote), step("nonce", step.scalar("nonce")))
        ciphertext = Ciphertext(step("alpha", honest.pad), step("beta", honest.data), honest.vote, self.key, self.unit)
        allowed = range(contest.get("option_selection_limit", 1) + 1)
        proof = prove_range(step / "proof", ciphertext, allowed, self.selection_challenge(ciphertext), self.sign)
        entry, label = self.selection_entry(contest, name), self.selection_entry(contest, step("label", name))
        return Selection(step, entry, label, ciphertext, proof, step("placeholder", placeholder))

    def placeholders(self, step, contest, votes):
        return []

    def allowed_totals(self, limit):
        return range(limit + 1)

    def with_state(self, state):
        return [name for name, ballot in self.ballots.items() if ballot.state == state]

    def tabulate(self, step, contests, ciphertexts):
        """Lays out the products of `ciphertexts` by contest and selection."""
        products = {}
        for contest, selection, ciphertext in ciphertexts:
            products[contest, selection] = products.get((contest, selection), self.encrypt(0, 0)) * ciphertext
        sections = []
        for contest, child in step.each("contests", _ids(contests)):
            entry = self.contest_entry(contest)
            totals = []
            for name, line in child.each("selections", _ids(entry["ballot_selections"])):
                ciphertext = line("ciphertext", products.get((contest, name), self.encrypt(0, 0)))
                totals.append(Total(line, self.selection_entry(entry, name), ciphertext))
            sections.append(Section(child, entry, totals))
        return sections

    def tally(self):
        step = self.step / "encrypted-tally"
        counted = [c for name in step("ballots", self.with_state(town.CAST)) for c in self.ballots[name].ciphertexts()]
        encrypted = self.tabulate(step, self.manifest["contests"], counted)
        self.publish("encrypted-tally", "encrypted_tally.json", self.encrypted_tally(step, encrypted))

        # The guardians decrypt what the encrypted tally states, and the true product where it states nothing.
        stated = {(s.entry["object_id"], t.entry["object_id"]): t.ciphertext for s in encrypted for t in s.totals}
        ciphertexts = [(*label, ciphertext) for label, ciphertext in stated.items()]
        ciphertexts += [c for c in counted if c[:2] not in stated]
        step = self.step / "tally"
        sections = self.tabulate(step, self.manifest["contests"], ciphertexts)
        self.result = {
            s.entry["object_id"]: {t.entry["object_id"]: t.ciphertext.vote for t in s.totals} for s in sections
        }
        self.publish("tally", "tally.json", self.decryption(step, sections, None))

    def open_challenged(self):
        for name, step in (self.step / "opened").each("ballots", self.with_state(town.CHALLENGED)):
            ballot = self.ballots[name]
            sections = self.tabulate(step, [contest.entry for contest in ballot.contests], ballot.ciphertexts())
            path = self.opened_path.format(step.name)
            self.publish(f"opened/{step.name}", path, self.decryption(step, sections, ballot))

    def decode(self, total):
        """The count to publish, and the element that encodes it."""
        count = total.step("count", total.ciphertext.vote)
        return total.step("stated-count", count), total.step("value", self.unit**count)

    def prove_joint_decryption(self, total, value, challenge):
        """Proves that M = B/value is A^s for the joint secret s. `challenge` takes A, B, a, b, M."""
        pad, data = total.ciphertext.pad, total.ciphertext.data
        share = data / value
        return prove_logarithm(
            total.step / "proof",
            self.key.log,
            [self.g, pad],
            [share],
            lambda a, b: challenge(pad, data, a, b, share),
            -1,
        )

    def cast_ids(self, step):
        return step("cast-ids", [self.ballots[name].id for name in self.with_state(town.CAST)])


def _ids(entries):
    return dict.fromkeys(entry["object_id"] for entry in entries)


def pair(ciphertext):
    return {"pad": ciphertext.pad, "data": ciphertext.data}
