"""Specification 2.0 as egk and egk-ec write it.

Steps: version, parameter-hash, manifest-hash, base-hash, extended-hash; the options chained and aux; a ballot's
device, linked, baux, restart and preencrypted; chain/ ballots, last-code and closing-hash; encrypted-tally/cast-ids;
election in each tally and opened ballot; a decrypted selection's message; a decrypted contest's data/ present,
ciphertext, beta, proof/.
"""

from base64 import b64encode

from . import town
from .election import Election, in_order, pair
from .files import to_text
from .group import G2, Element, Scalar
from .hashes import keyed_hash
from .proofs import commitments, prove_logarithm

DEVICE = "scanner"


def answer(branch):
    return {"challenge": branch.c, "response": branch.v}


def range_node(proof):
    return {"proofs": [answer(branch) for branch in proof.branches]}


class Version2(Election):
    standard_group = G2
    sign = key_sign = -1
    opened_path = "challenged_ballots/dballot-{}.json"

    @property
    def unit(self):
        return self.key

    def encode(self, node):
        if isinstance(node, Scalar):
            node = node.to_bytes(32, "big")
        return self.encode_bytes(bytes(node)) if isinstance(node, Element | bytes) else node

    def make_manifest(self):
        return town.manifest("v2.0.0", lambda value: value, cumulative=True)

    def challenge(self, key, tag, *parts):
        return Scalar(int.from_bytes(keyed_hash(key, tag, *parts), "big") % self.group.q)

    def hash_parameters(self):
        step, group = self.step, self.group
        self.version = step("version", "v2.0.0")
        parameters = int(group.p).to_bytes(512, "big"), group.q.to_bytes(32, "big"), bytes(self.g).rjust(512, b"\0")
        self.parameter_hash = step("parameter-hash", keyed_hash(self.version.encode().ljust(32, b"\0"), 0, *parameters))
        manifest = to_text(self.manifest).encode()
        self.manifest_hash = step("manifest-hash", keyed_hash(self.parameter_hash, 0x01, len(manifest), manifest))
        self.base_hash = step("base-hash", keyed_hash(self.parameter_hash, 0x02, self.manifest_hash, self.n, self.k))

    def key_challenge(self, guardian, j, key):
        return lambda commitment: self.challenge(self.parameter_hash, 0x10, guardian.x, j, key, commitment)

    def selection_challenge(self, ciphertext):
        statement = (self.key, ciphertext.pad, ciphertext.data)
        return lambda branches: self.challenge(self.extended_hash, 0x21, *statement, *commitments(branches))

    limit_challenge = selection_challenge

    def decryption_challenge(self, *statement):
        return self.challenge(self.extended_hash, 0x30, self.key, *statement)

    def publish_keys(self):
        self.extended_hash = self.step("extended-hash", keyed_hash(self.base_hash, 0x12, self.key))
        self.chained, self.aux = self.step("chained", False), self.step("aux", self.default_aux)
        config = {
            "number_of_guardians": self.n,
            "quorum": self.k,
            "parameter_base_hash": self.parameter_hash,
            "manifest_hash": self.manifest_hash,
            "election_base_hash": self.base_hash,
            "chain_confirmation_codes": self.chained,
            "metadata": {},
        }
        guardians = [
            {
                "guardian_id": guardian.id,
                "x_coordinate": guardian.x,
                "coefficient_proofs": [
                    {"public_key": key} | answer(proof)
                    for key, proof in zip(guardian.commitments, guardian.proofs, strict=True)
                ],
            }
            for guardian in self.guardians
        ]
        keys = {"joint_public_key": self.key, "extended_base_hash": self.extended_hash, "guardians": guardians}
        self.publish("constants", "constants.json", self.constants())
        self.publish("manifest", "manifest.json", self.manifest)
        self.publish("config", "election_config.json", self.config_fields() | config)
        self.publish("keys", "election_initialized.json", keys)

    def publish_ballots(self):
        aux = self.aux or DEVICE.encode()
        start = keyed_hash(self.extended_hash, 0x24, aux)
        first = self.first_baux(start, aux) if self.chained else aux
        baux, chains = first, [[]]
        for ballot in self.ballots.values():
            if ballot.step("restart", False):
                baux, chains = first, [*chains, []]
            linked = ballot.step("linked", self.chained)
            self.publish_ballot(ballot, ballot.step("baux", baux))
            if linked:
                chains[-1].append(ballot)
                baux = ballot.code + aux
        for i, chain in enumerate(chains if self.chained else []):
            step, last = self.step / ("chain" + "'" * i), chain[-1].code
            content = {
                "encrypting_device": DEVICE,
                "ballot_ids": step("ballots", [ballot.id for ballot in chain]),
                "last_confirmation_code": step("last-code", last),
                "closing_hash": step("closing-hash", keyed_hash(self.extended_hash, 0x24, last, aux, b"CLOSE")),
            }
            self.publish(
                step.name,
                f"encrypted_ballots/{DEVICE}{i or ''}/ballot_chain.json",
                content | self.chain_fields(start, aux),
            )

    def publish_ballot(self, ballot, baux):
        step = ballot.step
        contests = [self.contest_node(contest) for contest in ballot.contests]
        ballot.code = step("code", keyed_hash(self.extended_hash, 0x24, *(c["contest_hash"] for c in contests), baux))
        device = step("device", DEVICE)
        content = {
            "ballot_id": ballot.id,
            "ballot_style_id": ballot.style,
            "encrypting_device": device,
            "timestamp": town.TIME,
            "code_baux": baux.hex().upper(),
            "confirmation_code": ballot.code,
            "election_id": step("election", self.extended_hash),
            "contests": contests,
            "state": "CAST" if ballot.state == town.CAST else self.challenged,
            "is_preencrypt": step("preencrypted", False),
        }
        self.publish(step.name, f"encrypted_ballots/{device}/eballot-{step.name}.json", content)

    def contest_node(self, contest):
        step = contest.step
        order = step("order", contest.entry["sequence_order"])
        elements = [x for s in in_order(contest.selections) for x in (s.ciphertext.pad, s.ciphertext.data)]
        return {
            "contest_id": contest.entry["object_id"],
            "sequence_order": order,
            "votes_allowed": contest.proof.branches[-1].j,
            "contest_hash": step("hash", keyed_hash(self.extended_hash, 0x23, order, self.key, *elements)),
            "selections": [
                {
                    "selection_id": selection.label["object_id"],
                    "sequence_order": selection.step("order", selection.label["sequence_order"]),
                    "encrypted_vote": pair(selection.ciphertext),
                    "proof": range_node(selection.proof),
                }
                for selection in contest.selections
            ],
            "proof": range_node(contest.proof),
            "encrypted_contest_data": self.contest_data(step),
        }

    def contest_data(self, step):
        """No check derives the plaintext, so C1 and C2 are random bytes."""
        c0 = step("c0", self.g ** step.scalar("c0"))
        return {"c0": c0, "c1": step.bytes("c1"), "c2": step.bytes("c2"), "numBytes": 32}

    def encrypted_tally(self, step, sections):
        contests = [
            {
                "contest_id": section.entry["object_id"],
                "sequence_order": section.entry["sequence_order"],
                "selections": [
                    {
                        "selection_id": total.entry["object_id"],
                        "sequence_order": total.entry["sequence_order"],
                        "encrypted_vote": pair(total.ciphertext),
                    }
                    for total in section.totals
                ],
            }
            for section in sections
        ]
        election = step("election", self.extended_hash)
        return {
            "tally_id": "town",
            "contests": contests,
            "cast_ballot_ids": self.cast_ids(step),
            "election_id": election,
        }

    def decryption(self, step, sections, ballot):
        encrypted = {contest.entry["object_id"]: contest.step for contest in ballot.contests} if ballot else {}
        contests = []
        for section in sections:
            name, data = section.entry["object_id"], section.step / "data"
            contests.append({"contest_id": name, "selections": [self.decrypt(total) for total in section.totals]})
            if data("present", name in encrypted):
                ciphertext = data("ciphertext", self.contest_data(encrypted.get(name, data)))
                contests[-1]["decrypted_contest_data"] = self.decrypt_data(data, ciphertext)
        election = step("election", self.extended_hash)
        return {"id": step("id", ballot.id if ballot else "town"), "contests": contests, "election_id": election}

    def decrypt(self, total):
        count, value = self.decode(total)
        return {
            "selection_id": total.entry["object_id"],
            "tally": count,
            "b_over_m": value,
            "encrypted_vote": total.step("message", pair(total.ciphertext)),
            "proof": answer(self.prove_joint_decryption(total, value, self.decryption_challenge)),
        }

    def decrypt_data(self, step, ciphertext):
        c0 = ciphertext["c0"]
        beta = step("beta", c0**self.key.log)
        statement = (self.key, c0, ciphertext["c1"].hex().upper().encode(), ciphertext["c2"])

        def challenge(a, b):
            return self.challenge(self.extended_hash, 0x31, *statement, a, b, beta)

        return {
            "contest_data": {"over_votes": [], "write_ins": [], "status": "normal"},
            "encrypted_contest_data": ciphertext,
            "proof": answer(prove_logarithm(step / "proof", self.key.log, [self.g, c0], [beta], challenge, -1)),
            "beta": beta,
        }


class Egk(Version2):
    challenged = "SPOILED"
    default_aux = b"town hall"

    def encode_bytes(self, data):
        return data.hex().upper()

    def constants(self):
        return {
            "name": "4096 bits",
            "large_prime": int(self.group.p).to_bytes(512, "big"),
            "small_prime": Scalar(self.group.q),
            "cofactor": int(self.cofactor).to_bytes(512, "big"),
            "generator": self.g,
        }

    def config_fields(self):
        return {"config_version": self.version, "baux0": list(self.aux)}

    def first_baux(self, start, aux):
        return start

    def chain_fields(self, start, aux):
        return {"baux0": start, "chaining": True}


class EgkEc(Version2):
    challenged = "CHALLENGED"
    default_aux = b""

    def encode_bytes(self, data):
        return b64encode(data).decode()

    def constants(self):
        group = self.group
        numbers = {"largePrime": group.p, "smallPrime": group.q, "cofactor": self.cofactor, "generator": self.g.value}
        constants = {name: f"{int(number):x}" for name, number in numbers.items()}
        return {"name": "4096 bits", "type": "IntegerGroup", "protocolVersion": self.version, "constants": constants}

    def config_fields(self):
        return {"config_version": "2.1.0", "baux0": self.aux}

    def first_baux(self, start, aux):
        return start + aux

    def chain_fields(self, start, aux):
        return {"baux0": list(aux), "election_base_hash": self.extended_hash}
