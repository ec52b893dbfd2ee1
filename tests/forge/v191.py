"""Dialect 1.91: the files and hash of 1.0 with the algebra of 2.0.

Steps: the options manifest-hash-first, complete-limits and commitments; an opened ballot's name;
encrypted-tally/cast-ids.
"""

from functools import reduce

from . import town
from .classic import Classic, branch_node
from .group import G2, Scalar
from .hashes import TextHash
from .proofs import commitments

VERSION = Scalar(int.from_bytes(b"v2.0".ljust(32, b"\0"), "big"))


class Version191(Classic):
    standard_group = G2
    sign = -1
    states = (town.CAST, town.CHALLENGED, town.DISCARDED)
    H = TextHash(nulls=(None, [], 0, ""))
    guardian_fields = ("key", "coefficient_commitments", "coefficient_proofs")

    @property
    def unit(self):
        return self.key

    def hash_base(self, p, q):
        parameters = self.H(VERSION, "00", p, q, self.g)
        manifest = self.H(parameters, "01", self.manifest_hash)
        if self.step("manifest-hash-first", False):
            return self.H(parameters, "02", manifest, self.n, self.k)
        return self.H(parameters, "02", self.n, self.k, manifest)

    def hash_extended(self, commitment_hash):
        return self.H(self.base_hash, "12", self.key, commitment_hash)

    def hash_selection(self, name, description_hash, ciphertext):
        return self.H(ciphertext.pad, ciphertext.data)

    def hash_contest(self, node, selection_hashes):
        return self.H(self.extended_hash, "23", node["sequence_order"], self.key, *selection_hashes)

    def hash_ballot(self, name, manifest_hash, contest_hashes):
        return self.H(self.extended_hash, "24", None, *contest_hashes)

    def hash_code(self, seed, timestamp, ballot_hash):
        return ballot_hash

    def selection_challenge(self, ciphertext):
        statement = ("21", self.extended_hash, self.key, ciphertext.pad, ciphertext.data)
        return lambda branches: self.H(*statement, *commitments(branches))

    def limit_challenge(self, total):
        statement = (self.extended_hash, "21", self.key, total.pad, total.data)
        return lambda branches: self.H(*statement, [self.H(branch.a, branch.b) for branch in branches])

    def decryption_challenge(self, *statement):
        return reduce(self.H, (self.extended_hash, self.key, *statement), self.H("30"))

    def allowed_totals(self, limit):
        """Published records lack the branch for the limit itself."""
        return range(limit + 1 if self.step("complete-limits", True) else limit)

    def selection_node(self, selection):
        node = super().selection_node(selection)
        if not self.step("commitments", True):
            node["proof"] = {key: value for key, value in node["proof"].items() if not key.endswith(("pad", "data"))}
        return node

    def limit_node(self, contest):
        branches = contest.proof.branches
        return {
            "challenge": contest.proof.challenge,
            "proofs": [[branch.j, {"challenge": branch.c, "response": branch.v}] for branch in branches],
            "range_limit": max(contest.entry["votes_allowed"], *(branch.j for branch in branches)),
        }

    def encrypted_tally(self, step, sections):
        return {
            "tally_id": "town-tally",
            "name": "Town",
            "cast_ballot_ids": self.cast_ids(step),
            "challenged_ballot_ids": [self.ballots[name].id for name in self.with_state(town.CHALLENGED)],
            "spoiled_ballot_ids": [self.ballots[name].id for name in self.with_state(town.DISCARDED)],
            "contests": self.encrypted_contests(sections),
        }

    def decryption(self, step, sections, ballot):
        names = {"ballot_id": step("id", ballot.id), "name": step("name", ballot.code)} if ballot else {"name": "Town"}
        return names | {"tally_id": "town-tally", "contests": self.contests_node(sections, self.decrypt)}

    def decrypt(self, total):
        count, value = self.decode(total)
        proof = self.prove_joint_decryption(total, value, self.decryption_challenge)
        return {"tally": count, "value": value, "proof": branch_node(proof)}
