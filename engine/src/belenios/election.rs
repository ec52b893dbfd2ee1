//! An election's parameters, and the hashes of its proofs.

use num_bigint::BigUint;
use proofmill_formats::Error::Unsupported;
use proofmill_formats::belenios::{Description, Notation, Question};
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::groups;
use crate::Result;
use crate::statement::Member;
use crate::statement::scalar;

/// All that the check of a ballot depends on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Election {
    pub description: Description,
    pub group: Group,
    pub(super) notation: Notation,
    pub(super) key: Vec<u8>,
    /// The key, if it is in the group.
    pub(super) member: Option<Member>,
}

impl Election {
    /// From the bytes of the election's JSON, exactly as its fingerprint covers them.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let description = Description::read(bytes)?;
        let name = &description.group;
        let (group, notation) = groups::named(name)
            .ok_or_else(|| Unsupported(format!("the Belenios group \"{name}\" is not supported")))?;
        if description.questions.iter().any(Question::is_shuffled) && groups::padding_bits(&group).is_none() {
            return Err(Unsupported(format!("non-homomorphic questions in the group {name} are not supported")).into());
        }
        let key = notation.element(&description.key).map_err(|flaw| flaw.in_file("the election's key"))?;
        Ok(Self { member: Member::new(&group, &key), description, group, notation, key })
    }

    pub(super) fn questions(&self) -> &[Question] {
        &self.description.questions
    }

    /// The hash of "{tag}|{S0}|", or with an answer's halves of "{tag}|{S}|".
    pub(super) fn prefix(&self, tag: &str, credential: &str, halves: Option<&[&str]>) -> Sha256 {
        let mut hash = Sha256::new();
        [tag, "|", &self.description.fingerprint, "|", credential, "|"].iter().for_each(|text| hash.update(text));
        halves.into_iter().for_each(|halves| hash.update(halves.join(",") + "|"));
        hash
    }

    /// The hash of "decrypt|{φ}|{X}|".
    pub(super) fn decryption_prefix(&self, key: &[u8]) -> Sha256 {
        self.prefix("decrypt", &self.notation.text(key), None)
    }
}

/// Adds the elements' texts to a hash, with commas between them.
pub fn join<'e>(notation: &Notation, hash: &mut Sha256, elements: impl IntoIterator<Item = &'e [u8]>) {
    for (index, element) in elements.into_iter().enumerate() {
        hash.update(if index == 0 { "" } else { "," });
        notation.spell(element, |text| hash.update(text));
    }
}

/// The challenge for these commitments, after the prefix that `hash` has taken in.
pub fn challenge<'e>(
    notation: &Notation,
    mut hash: Sha256,
    commitments: impl IntoIterator<Item = &'e [u8]>,
) -> BigUint {
    join(notation, &mut hash, commitments);
    scalar(&hash.finalize()) % &notation.order
}
