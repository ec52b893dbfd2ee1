"""Dialects 1.0 and 0.95: placeholders, and a decryption share of every guardian.

Steps: present, coefficients; a contest's placeholders and constant; in a decryption, message and guardians, under each
guardian's name share and proof/, or for an absent one share and parts, and under each part's name share, recovery-key
and proof/.
"""

from dataclasses import replace
from math import prod

from .classic import Classic, branch_node
from .election import Total, pair
from .group import G1, Element, Q, Scalar
from .hashes import TextHash
from .proofs import commitments, prove_logarithm


def lagrange(guardians):
    """w_l = ∏ x_m/(x_m − x_l) over m ≠ l"""
    return [Scalar(prod(m.x * pow(m.x - g.x, -1, Q) for m in guardians if m.x != g.x) % Q) for g in guardians]


class Version1(Classic):
    standard_group = G1
    sign = 1
    H = TextHash(nulls=(None, []))
    guardian_fields = ("election_public_key", "election_commitments", "election_proofs")

    @property
    def unit(self):
        return self.g

    def hash_base(self, p, q):
        return self.H(p, q, self.g, self.n, self.k, self.manifest_hash)

    def hash_extended(self, commitment_hash):
        return self.H(self.base_hash, commitment_hash)

    def hash_selection(self, name, description_hash, ciphertext):
        return self.H(name, description_hash, self.H(ciphertext.pad, ciphertext.data))

    def hash_contest(self, node, selection_hashes):
        return self.H(node["object_id"], node["description_hash"], *selection_hashes)

    def hash_ballot(self, name, manifest_hash, contest_hashes):
        return self.H(name, manifest_hash, *contest_hashes)

    def hash_code(self, seed, timestamp, ballot_hash):
        return self.H(seed, timestamp, ballot_hash)

    def selection_challenge(self, ciphertext):
        return lambda branches: self.H(self.extended_hash, ciphertext.pad, ciphertext.data, *commitments(branches))

    limit_challenge = selection_challenge

    def allowed_totals(self, limit):
        return [limit]

    def placeholders(self, step, contest, votes):
        """As many as votes are allowed; they take the votes that the voter did not use."""
        limit, first = contest["votes_allowed"], len(contest["ballot_selections"])
        made = []
        for i in range(step("placeholders", limit)):
            name = f"{contest['object_id']}-{first + i}-placeholder"
            made.append(self.encrypt_selection(step / f"placeholder-{i}", contest, name, int(votes + i < limit), True))
            made[-1].entry["sequence_order"] = made[-1].label["sequence_order"] = first + i
        return made

    def limit_node(self, contest):
        (branch,) = contest.proof.branches
        return branch_node(branch) | {"constant": contest.step("constant", branch.j)}

    def guardian(self, name):
        """The guardian of that name, or a stranger whose secret is 0."""
        stranger = replace(self.guardians[0], id=name, x=9, commitments=[self.one])
        return next((guardian for guardian in self.guardians if guardian.step.name == name), stranger)

    def tally(self):
        self.present = self.step("present", ["guardian-1", "guardian-3"])
        present = [self.guardian(name) for name in self.present]
        coefficients = self.step("coefficients", {g.id: w for g, w in zip(present, lagrange(present), strict=True)})
        self.publish("coefficients", "coefficients.json", {"coefficients": self.coefficients_node(coefficients)})
        super().tally()

    def coefficients_node(self, coefficients):
        return coefficients

    def encrypted_tally(self, step, sections):
        return {"object_id": "town-tally", "contests": self.encrypted_contests(sections)}

    def decryption(self, step, sections, ballot):
        contests = self.contests_node(sections, self.decrypt)
        return {"object_id": step("id", ballot.id if ballot else "town-tally"), "contests": contests}

    def decrypt(self, total):
        count, value = self.decode(total)
        shares = []
        for name, step in total.step.each("guardians", [guardian.step.name for guardian in self.guardians]):
            guardian = self.guardian(name)
            if name in self.present or guardian not in self.guardians:
                share = self.share(step, total, guardian.commitments[0]) | {"recovered_parts": None}
            else:
                share = self.recovered_share(step, total, guardian)
            shares.append({"object_id": total.entry["object_id"], "guardian_id": guardian.id} | share)
        message = total.step("message", pair(total.ciphertext))
        return {"tally": count, "value": value, "message": message, "shares": shares}

    def share(self, step, total, key):
        """M = A^s, where key = g^s, with its proof."""
        pad, data = total.ciphertext.pad, total.ciphertext.data
        share = step("share", pad**key.log)

        def challenge(a, b):
            return self.H(self.extended_hash, pad, data, a, b, share)

        proof = prove_logarithm(step / "proof", key.log, [self.g, pad], [share], challenge, 1)
        return {"share": share, "proof": branch_node(proof)}

    def recovered_share(self, step, total, absent):
        """M_i = ∏ M_il^w_l, where M_il is the share under the key G_il = ∏ K_ij^(x_l^j)."""
        helpers, parts = [], {}
        for name, child in step.each("parts", self.present):
            helper = self.guardian(name)
            key = child("key", self.product(key ** (helper.x**j) for j, key in enumerate(absent.commitments)))
            helpers.append(helper)
            parts[helper.id] = self.share(child, total, key) | {
                "object_id": total.entry["object_id"],
                "guardian_id": helper.id,
                "missing_guardian_id": absent.id,
                "recovery_key": child("recovery-key", key),
            }
        share = self.product(parts[g.id]["share"] ** w for g, w in zip(helpers, lagrange(helpers), strict=True))
        return {"share": step("share", share), "proof": None, "recovered_parts": parts}


class Version095(Version1):
    def encode(self, node):
        return {"data": super().encode(node)} if isinstance(node, Element | Scalar) else node

    def constants(self):
        return {name: int(number) for name, number in super().constants().items()}

    def coefficients_node(self, coefficients):
        return list(coefficients.values())

    def tabulate(self, step, contests, ciphertexts):
        """This dialect's writer opens a challenged ballot's placeholders too."""
        sections = super().tabulate(step, contests, ciphertexts)
        if step.name in self.ballots:
            for section in sections:
                for contest in self.ballots[step.name].contests:
                    section.totals += [
                        Total(section.step / s.label["object_id"], s.label, s.ciphertext)
                        for s in contest.selections
                        if s.placeholder and contest.entry == section.entry
                    ]
        return sections
