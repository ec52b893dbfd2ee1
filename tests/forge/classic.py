"""What dialects 0.95, 1.0 and 1.91 share: the text hash, hex numbers, and most of their files.

Steps: manifest-hash, base-hash, commitment-hash, extended-hash; a guardian's stated-key and stated-commitments;
description-hash of a ballot's contest or selection; a contest's stated-total; a selection's hash; a ballot's hash
and code-seed.
"""

from . import town
from .election import Election, pair
from .group import Element, Scalar
from .hashes import short_hex

DEVICE = {"device_id": 7001, "session_id": 12, "launch_code": 345, "location": "town hall"}


class Classic(Election):
    key_sign = 1
    opened_path = "spoiled_ballots/spoiled_ballot_{}.json"

    def encode(self, node):
        if isinstance(node, Element):
            return short_hex(node.value)
        return short_hex(node) if isinstance(node, Scalar) else node

    def make_manifest(self):
        return town.manifest("1.0", lambda value: {"text": [{"value": value, "language": "en"}]})

    def constants(self):
        group = self.group
        numbers = {"large_prime": group.p, "small_prime": group.q, "cofactor": self.cofactor, "generator": self.g.value}
        return {name: Scalar(number) for name, number in numbers.items()}

    def hash_parameters(self):
        self.manifest_hash = self.step("manifest-hash", self.H.manifest(self.manifest))
        self.base_hash = self.step("base-hash", self.hash_base(Scalar(self.group.p), Scalar(self.group.q)))

    def key_challenge(self, guardian, j, key):
        return lambda commitment: self.H(key, commitment)

    def publish_keys(self):
        keys = [key for guardian in sorted(self.guardians, key=lambda g: g.x) for key in guardian.commitments]
        commitment_hash = self.step("commitment-hash", self.H(keys))
        self.extended_hash = self.step("extended-hash", self.hash_extended(commitment_hash))
        self.context = {
            "number_of_guardians": self.n,
            "quorum": self.k,
            "elgamal_public_key": self.key,
            "commitment_hash": commitment_hash,
            "manifest_hash": self.manifest_hash,
            "crypto_base_hash": self.base_hash,
            "crypto_extended_base_hash": self.extended_hash,
            "extended_data": None,
        }
        self.publish("constants", "constants.json", self.constants())
        self.publish("manifest", "manifest.json", self.manifest)
        self.publish("context", "context.json", self.context)
        self.publish("device", f"encryption_devices/device_{DEVICE['device_id']}.json", DEVICE)
        for guardian in self.guardians:
            self.publish(guardian.step.name, f"guardians/{guardian.step.name}.json", self.guardian_file(guardian))

    def guardian_file(self, guardian):
        key, commitments, proofs = self.guardian_fields
        return {
            "guardian_id": guardian.id,
            "sequence_order": guardian.x,
            key: guardian.step("stated-key", guardian.commitments[0]),
            commitments: guardian.step("stated-commitments", guardian.commitments),
            proofs: [
                {"public_key": public, "commitment": proof.a, "challenge": proof.c, "response": proof.v}
                for public, proof in zip(guardian.commitments, guardian.proofs, strict=True)
            ],
        }

    def publish_ballots(self):
        seed = self.H(*DEVICE.values())
        for ballot in self.ballots.values():
            step = ballot.step
            seed = step("code-seed", seed)
            contests = [self.contest_node(contest) for contest in ballot.contests]
            manifest_hash = step("election", self.manifest_hash)
            crypto_hash = step("hash", self.hash_ballot(ballot.id, manifest_hash, _hashes(ballot.contests, contests)))
            ballot.code = step("code", self.hash_code(seed, town.TIME, crypto_hash))
            content = {
                "object_id": ballot.id,
                "style_id": ballot.style,
                "manifest_hash": manifest_hash,
                "code_seed": seed,
                "contests": contests,
                "code": ballot.code,
                "timestamp": town.TIME,
                "crypto_hash": crypto_hash,
                "state": ballot.state,
            }
            self.publish(step.name, f"submitted_ballots/submitted_ballot_{step.name}.json", content)
            seed = ballot.code

    def contest_node(self, contest):
        step, entry = contest.step, contest.entry
        selections = [self.selection_node(selection) for selection in contest.selections]
        node = {
            "object_id": entry["object_id"],
            "sequence_order": step("order", entry["sequence_order"]),
            "description_hash": step("description-hash", self.H.contest(entry)),
            "ballot_selections": selections,
            "ciphertext_accumulation": step("stated-total", pair(contest.total)),
            "proof": self.limit_node(contest),
        }
        return node | {"crypto_hash": step("hash", self.hash_contest(node, _hashes(contest.selections, selections)))}

    def selection_node(self, selection):
        step = selection.step
        hashed, published = (step("description-hash", self.H.selection(e)) for e in (selection.entry, selection.label))
        proof = {"challenge": selection.proof.challenge}
        for name, branch in zip(("zero", "one"), selection.proof.branches, strict=True):
            proof |= {f"proof_{name}_{key}": value for key, value in branch_node(branch).items()}
        return {
            "object_id": selection.label["object_id"],
            "sequence_order": step("order", selection.label["sequence_order"]),
            "description_hash": published,
            "ciphertext": pair(selection.ciphertext),
            "crypto_hash": step(
                "hash", self.hash_selection(selection.entry["object_id"], hashed, selection.ciphertext)
            ),
            "is_placeholder_selection": selection.placeholder,
            "proof": proof,
        }

    def contests_node(self, sections, line):
        """A tally's contests and selections, as objects keyed by id. `line` gives a selection's own fields."""

        def heading(entry, describe):
            return {key: entry[key] for key in ("object_id", "sequence_order")} | {"description_hash": describe(entry)}

        return {
            section.step.name: heading(section.entry, self.H.contest)
            | {"selections": {t.step.name: heading(t.entry, self.H.selection) | line(t) for t in section.totals}}
            for section in sections
        }

    def encrypted_contests(self, sections):
        return self.contests_node(sections, lambda total: {"ciphertext": pair(total.ciphertext)})


def branch_node(branch):
    return {"pad": branch.a, "data": branch.b, "challenge": branch.c, "response": branch.v}


def _hashes(items, nodes):
    """The nodes' hashes, by the sequence order of their items."""
    ordered = sorted(zip(items, nodes, strict=True), key=lambda both: both[0].entry["sequence_order"])
    return [node["crypto_hash"] for _, node in ordered]
