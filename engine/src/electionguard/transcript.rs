//! What each generation hashes for a challenge, a contest and a confirmation code.
//!
//! The verifier and the generator both use these, and published records hold them to the real formulas.

use num_bigint::BigUint;
use proofmill_formats::electionguard::{Constants, ContestData, Context, Generation, Generator, Guardian};
use proofmill_formats::table::Word;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};

use super::hash::Item::{Big, Hash, Null, Small, Text};
use super::hash::{TextHash, keyed, padded, reduce};
use crate::xmd;

const CURVE_TAG: &[u8] = b"QUUX-V01-CS02-with-P256_XMD:SHA-256_SSWU_RO_";

/// A pair of elements: a ciphertext (α, β), or commitments (a, b).
pub type Pair<'a> = [&'a [u8]; 2];

/// Which of a ballot's proofs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Selection,
    Limit,
}

/// A selection as its contest's hash sees it.
pub struct HashedSelection<'a> {
    pub id: &'a str,
    pub description_hash: &'a [u8],
    pub ciphertext: Pair<'a>,
}

/// How a digest becomes a challenge in 2.0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reduction {
    /// Modulo q.
    Plain,
    /// On a curve: expanded to 48 bytes, modulo q.
    Expanded,
    /// The same, but modulo the field's prime, as in records written shortly before 23 May 2024.
    ExpandedEarly,
}

impl Reduction {
    pub fn usual(group: &Group) -> Self {
        if group.as_curve().is_some() { Self::Expanded } else { Self::Plain }
    }
}

#[derive(Clone, Copy)]
pub struct Transcript<'a> {
    pub generation: Generation,
    pub group: &'a Group,
    pub reduction: Reduction,
    pub context: &'a Context,
}

impl<'a> Transcript<'a> {
    pub fn text(self) -> TextHash<'a> {
        TextHash { q: self.group.order(), zero_is_null: self.generation == Generation::V1_91 }
    }

    /// Q̄, or HE in 2.0, and K.
    fn election(self) -> (&'a [u8], &'a [u8]) {
        (&self.context.extended_hash, &self.context.joint_key)
    }

    /// H(key; tag, parts) as a challenge.
    fn challenge<'p>(self, key: &[u8], tag: u8, parts: impl IntoIterator<Item = &'p [u8]>) -> Word {
        let (digest, q) = (keyed(key, tag, parts), self.group.order());
        match self.reduction {
            Reduction::Plain => reduce(&digest, q),
            Reduction::Expanded => reduce(&xmd::expand::<48>(&digest, CURVE_TAG), q),
            Reduction::ExpandedEarly => {
                reduce(&reduce(&xmd::expand::<48>(&digest, CURVE_TAG), self.group.modulus()), q)
            }
        }
    }

    /// HP, from 1.91 on.
    pub fn parameter_hash(self, Constants { p, q, cofactor, generator, .. }: &Constants) -> Word {
        let numbers = match generator {
            Generator::Residue(g) => vec![padded(p, 512), padded(q, 32), padded(g, 512)],
            Generator::Point { a, b, x, y } => [a, b, p, x, y, cofactor].map(|number| padded(number, 32)).into(),
        };
        let (numbers, version) = (numbers.iter().map(Vec::as_slice), [&b"v2.0"[..], &[0; 28]].concat());
        match self.generation {
            // HMAC pads the version with zeros itself.
            Generation::V2 => keyed(self.context.version.as_bytes(), 0x00, numbers),
            _ => self.text().of([Big(&version), Text("00")].into_iter().chain(numbers.map(Big))),
        }
    }

    /// HM in 2.0.
    pub fn manifest_hash(self, parameter_hash: &Word, manifest: &[u8]) -> Word {
        keyed(parameter_hash, 0x01, [&(manifest.len() as u32).to_be_bytes(), manifest])
    }

    /// Q, or HB in 2.0. Dialect 1.91 has two: with the inputs in the order (n, k, HM), and in the order (HM, n, k).
    pub fn base_hashes(self, constants: &Constants) -> Vec<Word> {
        let (h, Context { guardians, quorum, manifest_hash, .. }) = (self.text(), self.context);
        let (n, k) = (Small((*guardians).into()), Small((*quorum).into()));
        match (self.generation, &self.context.parameter_hash) {
            (Generation::V1, _) => {
                let [p, q] = [&constants.p, &constants.q].map(BigUint::to_bytes_be);
                vec![h.of([Big(&p), Big(&q), Big(&self.group.generator()), n, k, Big(manifest_hash)])]
            }
            (_, Some(hp)) => {
                vec![keyed(hp, 0x02, [&manifest_hash[..], &guardians.to_be_bytes(), &quorum.to_be_bytes()])]
            }
            (_, None) => {
                let hp = Hash(self.parameter_hash(constants));
                let hm = h.item([hp, Text("01"), Big(manifest_hash)]);
                vec![h.of([hp, Text("02"), n, k, hm]), h.of([hp, Text("02"), hm, n, k])]
            }
        }
    }

    /// H([all K_ij, by x_i and then j]), before 2.0.
    pub fn commitment_hash(self, guardians: &[Guardian]) -> Word {
        let mut guardians: Vec<&Guardian> = guardians.iter().collect();
        guardians.sort_by_key(|guardian| guardian.x);
        let keys = guardians.iter().flat_map(|guardian| &guardian.proofs).map(|proof| Big(&proof.key));
        self.text().of([self.text().list(keys)])
    }

    /// Q̄, or HE in 2.0.
    pub fn extended_hash(self) -> Word {
        let Context { base_hash, joint_key, commitment_hash, .. } = self.context;
        let commitment_hash = commitment_hash.map_or(Null, Hash);
        match self.generation {
            // Specification 1.1 says H(Q, K); every record has this.
            Generation::V1 => self.text().of([Big(base_hash), commitment_hash]),
            Generation::V1_91 => self.text().of([Big(base_hash), Text("12"), Big(joint_key), commitment_hash]),
            Generation::V2 => keyed(base_hash, 0x12, [&joint_key[..]]),
        }
    }

    /// For coefficient j of the guardian at x.
    pub fn key_challenge(self, x: u32, j: u32, key: &[u8], commitment: &[u8]) -> Word {
        match &self.context.parameter_hash {
            Some(hp) => self.challenge(hp, 0x10, [&x.to_be_bytes(), &j.to_be_bytes(), key, commitment]),
            None => self.text().of([Big(key), Big(commitment)]),
        }
    }

    /// For a proof that the ciphertext holds one of the branches' values.
    pub fn range_challenge(self, claim: Claim, [alpha, beta]: Pair, commitments: &[Pair]) -> Word {
        let (h, (extended, key), flat) = (self.text(), self.election(), commitments.iter().flatten().copied());
        match (self.generation, claim) {
            (Generation::V1, _) => h.of([extended, alpha, beta].into_iter().chain(flat).map(Big)),
            (Generation::V1_91, Claim::Selection) => {
                h.of([Text("21")].into_iter().chain([extended, key, alpha, beta].into_iter().chain(flat).map(Big)))
            }
            (Generation::V1_91, Claim::Limit) => {
                let commitments = h.list(commitments.iter().map(|pair| h.item(pair.map(Big))));
                h.of([Big(extended), Text("21"), Big(key), Big(alpha), Big(beta), commitments])
            }
            (Generation::V2, _) => self.challenge(extended, 0x21, [key, alpha, beta].into_iter().chain(flat)),
        }
    }

    /// For a proof that M is the right share of the decryption of (A, B), or from 1.91 on the whole of it.
    pub fn decryption_challenge(self, [big_a, big_b]: Pair, [a, b]: Pair, m: &[u8]) -> Word {
        let (h, (extended, key)) = (self.text(), self.election());
        match self.generation {
            Generation::V1 => h.of([extended, big_a, big_b, a, b, m].map(Big)),
            Generation::V1_91 => [extended, key, big_a, big_b, a, b, m]
                .into_iter()
                .fold(h.of([Text("30")]), |hash, next| h.of([Hash(hash), Big(next)])),
            Generation::V2 => self.challenge(extended, 0x30, [key, big_a, big_b, a, b, m]),
        }
    }

    /// For a proof that β decrypts the contest data, in 2.0. C1 enters as upper-case hex text.
    pub fn contest_data_challenge(self, data: &ContestData, [a, b]: Pair, beta: &[u8]) -> Word {
        let ((extended, key), c1) = (self.election(), const_hex::encode_upper(&data.c1));
        self.challenge(extended, 0x31, [key, &data.c0, c1.as_bytes(), &data.c2, a, b, beta])
    }

    /// Dialect 2.0 has none.
    pub fn selection_hash(self, selection: &HashedSelection) -> Option<Word> {
        let ciphertext = || self.text().of(selection.ciphertext.map(Big));
        match self.generation {
            Generation::V1 => {
                Some(self.text().of([Text(selection.id), Big(selection.description_hash), Hash(ciphertext())]))
            }
            Generation::V1_91 => Some(ciphertext()),
            Generation::V2 => None,
        }
    }

    /// `selections` are in sequence order, each with its [`Transcript::selection_hash`].
    pub fn contest_hash(
        self,
        id: &str,
        order: u32,
        description_hash: &[u8],
        selections: &[(Pair, Option<Word>)],
    ) -> Word {
        let (h, (extended, key)) = (self.text(), self.election());
        let hashes = selections.iter().filter_map(|(_, hash)| hash.map(Hash));
        match self.generation {
            Generation::V1 => h.of([Text(id), Big(description_hash)].into_iter().chain(hashes)),
            Generation::V1_91 => {
                h.of([Big(extended), Text("23"), Small(order.into()), Big(key)].into_iter().chain(hashes))
            }
            Generation::V2 => {
                let ciphertexts = selections.iter().flat_map(|(ciphertext, _)| *ciphertext);
                keyed(extended, 0x23, [&order.to_be_bytes(), key].into_iter().chain(ciphertexts))
            }
        }
    }

    /// From 1.91 on this is the confirmation code. `contests` are in sequence order, but in 2.0 in the file's.
    pub fn ballot_hash(self, id: &str, manifest_hash: &[u8], contests: &[Word], code_aux: &[u8]) -> Word {
        let (h, (extended, _), hashes) = (self.text(), self.election(), contests.iter().copied().map(Hash));
        match self.generation {
            Generation::V1 => h.of([Text(id), Big(manifest_hash)].into_iter().chain(hashes)),
            Generation::V1_91 => h.of([Big(extended), Text("24"), Null].into_iter().chain(hashes)),
            Generation::V2 => keyed(extended, 0x24, contests.iter().map(|hash| &hash[..]).chain([code_aux])),
        }
    }

    /// The confirmation code of a ballot with this hash.
    pub fn code(self, seed: &[u8], timestamp: u64, ballot_hash: Word) -> Word {
        match self.generation {
            Generation::V1 => self.text().of([Big(seed), Small(timestamp), Hash(ballot_hash)]),
            _ => ballot_hash,
        }
    }
}
