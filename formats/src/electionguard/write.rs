//! Writes records in dialect 1.0 and in egk-ec's dialect of 2.0, with every field that their own readers need.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::manifest::{self, Manifest};
use super::{
    Ballot, Ciphertext, Constants, Contest, Context, DecryptionProof, Device, Guardian, KeyProof, OpenedSelection,
    Opening, Proof, Selection, State,
};
use crate::table::{Element, Word};

/// A file's path and content.
pub type File = (String, Vec<u8>);

/// The dialects that can be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    V1_0,
    EgkEc,
}

const SECRET_VALUE: &str = "Prove knowledge of secret value";

fn file(path: impl Into<String>, json: &Value) -> File {
    (path.into(), json.to_string().into_bytes())
}

impl Writer {
    /// Hex of the shortest even length in 1.0, and base64 of the full width in 2.0.
    fn number(self, bytes: &[u8]) -> Value {
        let zeros = bytes[..bytes.len() - 1].iter().take_while(|&&byte| byte == 0).count();
        match self {
            Writer::V1_0 => const_hex::encode_upper(&bytes[zeros..]).into(),
            Writer::EgkEc => BASE64_STANDARD.encode(bytes).into(),
        }
    }

    fn optional(self, bytes: Option<&[u8]>) -> Value {
        bytes.map_or(Value::Null, |bytes| self.number(bytes))
    }

    fn hash(self, hash: &Option<Word>) -> Value {
        self.optional(hash.as_ref().map(|hash| &hash[..]))
    }

    fn pair(self, alpha: &[u8], beta: &[u8]) -> Value {
        json!({"pad": self.number(alpha), "data": self.number(beta)})
    }

    fn ciphertext(self, ciphertext: &Option<Ciphertext>) -> Value {
        ciphertext.as_ref().map_or(Value::Null, |ciphertext| self.pair(&ciphertext.alpha, &ciphertext.beta))
    }

    /// A manifest with one district, which every style and contest names.
    pub fn manifest(self, manifest: &Manifest) -> File {
        let text = |value: &str| match self {
            Writer::V1_0 => json!({"text": [{"value": value, "language": "en"}]}),
            Writer::EgkEc => json!(value),
        };
        let contest = |contest: &manifest::Contest| {
            let mut json = json!({
                "object_id": contest.object_id, "sequence_order": contest.sequence_order,
                "electoral_district_id": contest.electoral_district_id,
                "vote_variation": if contest.number_elected == 1 { "one_of_m" } else { "n_of_m" },
                "number_elected": contest.number_elected, "votes_allowed": contest.votes_allowed,
                "name": contest.object_id, "ballot_selections": contest.ballot_selections,
                "ballot_title": text(&contest.object_id), "ballot_subtitle": null,
            });
            if let Some(limit) = contest.option_selection_limit {
                json["option_selection_limit"] = limit.into();
            }
            json
        };
        let candidate = |selection: &manifest::Selection| match self {
            Writer::V1_0 => json!({"object_id": selection.candidate_id, "name": text(&selection.candidate_id)}),
            Writer::EgkEc => json!({"object_id": selection.candidate_id, "is_write_in": false}),
        };
        let style = |style: &manifest::Style| json!({"object_id": style.object_id, "geopolitical_unit_ids": style.geopolitical_unit_ids, "party_ids": []});
        let district = manifest.contests.first().map(|contest| &contest.electoral_district_id);
        let selections = manifest.contests.iter().flat_map(|contest| &contest.ballot_selections);
        let json = json!({
            "election_scope_id": manifest.election_scope_id,
            "spec_version": if self == Writer::V1_0 { "1.0" } else { "v2.0.0" },
            "type": "general", "start_date": "2026-11-03T07:00:00Z", "end_date": "2026-11-03T20:00:00Z",
            "geopolitical_units": [{"object_id": district, "name": district, "type": "county"}],
            "parties": [], "candidates": Value::from_iter(selections.map(candidate)),
            "contests": Value::from_iter(manifest.contests.iter().map(contest)),
            "ballot_styles": Value::from_iter(manifest.ballot_styles.iter().map(style)),
            "name": if self == Writer::V1_0 { text(&manifest.election_scope_id) } else { json!([]) },
            "contact_information": null,
        });
        file("manifest.json", &json)
    }

    /// The header's files, but for the manifest.
    pub fn header(self, constants: &Constants, context: &Context, guardians: &[Guardian]) -> Vec<File> {
        let numbers = constants.named().into_iter();
        if self == Writer::EgkEc {
            let (name, kind) = if constants.is_curve() {
                ("P-256", "EllipticCurve")
            } else {
                ("IntegerGroup, 4096 bits", "IntegerGroup")
            };
            let numbers: Map<_, _> = numbers.map(|(name, x)| (name.to_owned(), x.to_str_radix(16).into())).collect();
            let constants =
                json!({"name": name, "type": kind, "protocolVersion": context.version, "constants": numbers});
            let config = json!({
                "config_version": "2.1.0", "number_of_guardians": context.guardians, "quorum": context.quorum,
                "parameter_base_hash": self.hash(&context.parameter_hash),
                "manifest_hash": self.number(&context.manifest_hash),
                "election_base_hash": self.number(&context.base_hash), "chain_confirmation_codes": context.chained,
                "baux0": BASE64_STANDARD.encode(&context.baux0), "metadata": {},
            });
            let initialized = json!({
                "joint_public_key": self.number(&context.joint_key),
                "extended_base_hash": self.number(&context.extended_hash),
                "guardians": Value::from_iter(guardians.iter().map(|guardian| self.guardian(guardian))),
            });
            let names = ["constants.json", "election_config.json", "election_initialized.json"];
            return names.into_iter().zip([constants, config, initialized]).map(|(n, json)| file(n, &json)).collect();
        }
        let names = ["large_prime", "small_prime", "cofactor", "generator"].map(str::to_owned);
        let constants = Value::from_iter(names.into_iter().zip(numbers.map(|(_, x)| self.number(&x.to_bytes_be()))));
        let context = json!({
            "number_of_guardians": context.guardians, "quorum": context.quorum,
            "elgamal_public_key": self.number(&context.joint_key), "commitment_hash": self.hash(&context.commitment_hash),
            "manifest_hash": self.number(&context.manifest_hash), "crypto_base_hash": self.number(&context.base_hash),
            "crypto_extended_base_hash": self.number(&context.extended_hash), "extended_data": null,
            "configuration": {"allow_overvotes": true, "max_votes": 1_000_000},
        });
        let guardians = guardians.iter().map(|g| file(format!("guardians/guardian_{}.json", g.id), &self.guardian(g)));
        [file("constants.json", &constants), file("context.json", &context)].into_iter().chain(guardians).collect()
    }

    fn guardian(self, guardian: &Guardian) -> Value {
        let proof = |proof: &KeyProof| {
            let mut json = json!({
                "public_key": self.number(&proof.key),
                "challenge": self.number(&proof.challenge), "response": self.number(&proof.response),
            });
            if let Some(commitment) = &proof.commitment {
                (json["commitment"], json["usage"]) = (self.number(commitment), SECRET_VALUE.into());
            }
            json
        };
        let proofs = Value::from_iter(guardian.proofs.iter().map(proof));
        match &guardian.restated {
            None => json!({"guardian_id": guardian.id, "x_coordinate": guardian.x, "coefficient_proofs": proofs}),
            Some((key, commitments)) => json!({
                "guardian_id": guardian.id, "sequence_order": guardian.x, "election_public_key": self.number(key),
                "election_commitments": Value::from_iter(commitments.iter().map(|x| self.number(x))),
                "election_proofs": proofs,
            }),
        }
    }

    /// Dialect 1.0 only.
    pub fn device(self, device: &Device) -> File {
        let Device { id, session, launch_code, location } = device;
        let json = json!({"device_id": id, "session_id": session, "launch_code": launch_code, "location": location});
        file(format!("encryption_devices/device_{id}.json"), &json)
    }

    /// Dialect 1.0 only.
    pub fn coefficients(self, coefficients: &[(String, Word)]) -> File {
        let by_id: Map<_, _> = coefficients.iter().map(|(id, value)| (id.clone(), self.number(value))).collect();
        file("coefficients.json", &json!({"coefficients": by_id}))
    }

    pub fn ballot(self, ballot: &Ballot, device: &Device) -> File {
        let contests = Value::from_iter(ballot.contests.iter().map(|contest| self.contest(contest)));
        let (path, mut json) = match self {
            Writer::V1_0 => (
                format!("submitted_ballots/submitted_ballot_{}.json", ballot.id),
                json!({
                    "object_id": ballot.id, "style_id": ballot.style, "manifest_hash": self.number(&ballot.election),
                    "code_seed": self.hash(&ballot.code_seed), "code": self.number(&ballot.code), "nonce": null,
                    "timestamp": ballot.timestamp, "crypto_hash": self.hash(&ballot.hash), "state": ballot.state as u8,
                }),
            ),
            Writer::EgkEc => (
                format!("encrypted_ballots/{}/eballot-{}.json", device.location, ballot.id),
                json!({
                    "ballot_id": ballot.id, "ballot_style_id": ballot.style, "encrypting_device": device.location,
                    "timestamp": ballot.timestamp, "code_baux": ballot.code_aux.as_ref().map(const_hex::encode_upper),
                    "confirmation_code": self.number(&ballot.code), "election_id": self.number(&ballot.election),
                    "state": if ballot.state == State::Cast { "CAST" } else { "CHALLENGED" }, "is_preencrypt": false,
                }),
            ),
        };
        json["contests"] = contests;
        file(path, &json)
    }

    fn contest(self, contest: &Contest) -> Value {
        let selections = Value::from_iter(contest.selections.iter().map(|selection| self.selection(selection)));
        let (key, mut json) = match self {
            Writer::V1_0 => {
                let branch = &contest.proof.branches[0];
                let element = |element: &Option<Element>| self.optional(element.as_deref());
                let json = json!({
                    "object_id": contest.id, "sequence_order": contest.order, "nonce": null, "extended_data": null,
                    "description_hash": self.hash(&contest.description_hash), "crypto_hash": self.number(&contest.hash),
                    "ciphertext_accumulation": {"pad": element(&contest.alpha), "data": element(&contest.beta)},
                    "proof": {
                        "pad": element(&branch.a), "data": element(&branch.b), "constant": branch.value,
                        "challenge": self.number(&branch.challenge), "response": self.number(&branch.response),
                        "usage": "Prove value within selection's limit",
                    },
                });
                ("ballot_selections", json)
            }
            Writer::EgkEc => {
                let c1 = contest.data_c1.as_deref().map_or(&[][..], Vec::as_slice);
                let data = contest.data_c0.as_ref().map(|c0| {
                    json!({
                        "c0": self.number(c0), "c1": BASE64_STANDARD.encode(c1),
                        "c2": self.hash(&contest.data_c2), "numBytes": c1.len(),
                    })
                });
                let json = json!({
                    "contest_id": contest.id, "sequence_order": contest.order, "encrypted_contest_data": data,
                    "contest_hash": self.number(&contest.hash), "proof": self.range_proof(&contest.proof),
                });
                ("selections", json)
            }
        };
        json[key] = selections;
        json
    }

    fn selection(self, selection: &Selection) -> Value {
        let vote = self.pair(&selection.alpha, &selection.beta);
        if self == Writer::EgkEc {
            return json!({
                "selection_id": selection.id, "sequence_order": selection.order, "encrypted_vote": vote,
                "proof": self.range_proof(&selection.proof),
            });
        }
        let mut proof =
            json!({"challenge": self.hash(&selection.proof.challenge), "usage": "Prove selection's value (0 or 1)"});
        for (name, branch) in ["zero", "one"].into_iter().zip(&selection.proof.branches) {
            proof[format!("proof_{name}_pad")] = self.optional(branch.a.as_deref());
            proof[format!("proof_{name}_data")] = self.optional(branch.b.as_deref());
            proof[format!("proof_{name}_challenge")] = self.number(&branch.challenge);
            proof[format!("proof_{name}_response")] = self.number(&branch.response);
        }
        json!({
            "object_id": selection.id, "sequence_order": selection.order, "ciphertext": vote, "nonce": null,
            "description_hash": self.hash(&selection.description_hash), "crypto_hash": self.hash(&selection.hash),
            "is_placeholder_selection": selection.placeholder, "proof": proof,
        })
    }

    fn range_proof(self, proof: &Proof) -> Value {
        let branches = proof.branches.iter().map(|branch| self.scalars(&branch.challenge, &branch.response));
        json!({"proofs": Value::from_iter(branches)})
    }

    fn scalars(self, challenge: &Word, response: &Word) -> Value {
        json!({"challenge": self.number(challenge), "response": self.number(response)})
    }

    /// A list in 2.0, where each item has its id under `v2_key`; an object keyed by id in 1.0.
    fn labelled<'a>(self, v2_key: &str, items: impl Iterator<Item = (&'a String, Value)>) -> Value {
        let key = if self == Writer::EgkEc { v2_key } else { "object_id" };
        let items = items.map(|(id, mut json)| {
            json[key] = id.as_str().into();
            (id.clone(), json)
        });
        if self == Writer::EgkEc { items.map(|(_, json)| json).collect() } else { Value::Object(items.collect()) }
    }

    /// The ciphertexts that `tally` restates. `ballot` is any ballot: it gives the orders and description hashes.
    pub fn encrypted_tally(self, tally: &Opening, ballot: &Ballot, cast_ballot_ids: &[String]) -> File {
        let described = |order: u32, hash: &Option<Word>, key: &str, value: Value| match self {
            Writer::V1_0 => json!({"sequence_order": order, "description_hash": self.hash(hash), key: value}),
            Writer::EgkEc => json!({"sequence_order": order, key: value}),
        };
        let vote = if self == Writer::EgkEc { "encrypted_vote" } else { "ciphertext" };
        let contests = tally.contests.iter().zip(&ballot.contests).map(|(opened, contest)| {
            let selections = opened.selections.iter().zip(&contest.selections).map(|(opened, selection)| {
                let ciphertext = self.ciphertext(&opened.restated);
                (&opened.id, described(selection.order, &selection.description_hash, vote, ciphertext))
            });
            let selections = self.labelled("selection_id", selections);
            let mut json = described(contest.order, &contest.description_hash, "selections", selections);
            if self == Writer::EgkEc {
                json["ballot_count"] = cast_ballot_ids.len().into();
            }
            (&opened.id, json)
        });
        let contests = self.labelled("contest_id", contests);
        let json = match self {
            Writer::V1_0 => json!({"object_id": "election-results", "contests": contests}),
            Writer::EgkEc => json!({
                "tally_id": "election-results", "contests": contests, "cast_ballot_ids": cast_ballot_ids,
                "election_id": self.hash(&tally.election),
            }),
        };
        file("encrypted_tally.json", &json)
    }

    /// The tally of `ballots` ballots, or an opened ballot. All guardians are present.
    pub fn opening(self, opening: &Opening, ballots: usize) -> File {
        let contests = opening.contests.iter().map(|contest| {
            let selections = contest.selections.iter().map(|selection| (&selection.id, self.opened(selection)));
            let mut json = json!({"selections": self.labelled("selection_id", selections)});
            if self == Writer::EgkEc {
                json["ballot_count"] = ballots.into();
            }
            (&contest.id, json)
        });
        let contests = self.labelled("contest_id", contests);
        let (path, id) = match (opening.id.as_str(), self) {
            ("", _) => ("tally.json".to_owned(), "election-results"),
            (id, Writer::V1_0) => (format!("spoiled_ballots/spoiled_ballot_{id}.json"), id),
            (id, Writer::EgkEc) => (format!("challenged_ballots/dballot-{id}.json"), id),
        };
        let json = match self {
            Writer::V1_0 => json!({"object_id": id, "contests": contests}),
            Writer::EgkEc => json!({"id": id, "contests": contests, "election_id": self.hash(&opening.election)}),
        };
        file(path, &json)
    }

    fn opened(self, selection: &OpenedSelection) -> Value {
        let proof = |proof: &Option<DecryptionProof>| {
            let Some(DecryptionProof { a, b, challenge, response }) = proof else { return Value::Null };
            let mut json = self.scalars(challenge, response);
            if let (Some(a), Some(b)) = (a, b) {
                (json["pad"], json["data"], json["usage"]) = (self.number(a), self.number(b), SECRET_VALUE.into());
            }
            json
        };
        let (count, value, restated) =
            (selection.count, self.number(&selection.value), self.ciphertext(&selection.restated));
        if self == Writer::EgkEc {
            return json!({"tally": count, "b_over_m": value, "encrypted_vote": restated, "proof": proof(&selection.proof)});
        }
        let shares = selection.shares.iter().map(|share| {
            json!({
                "object_id": selection.id, "guardian_id": share.guardian, "share": self.number(&share.value),
                "proof": proof(&share.proof), "recovered_parts": null,
            })
        });
        json!({"tally": count, "value": value, "message": restated, "shares": Value::from_iter(shares)})
    }
}
