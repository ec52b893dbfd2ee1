//! What a group chooses before it has members, and the sizes that follow.

use proofmill_formats::mix::Hex;
use proofmill_kernels::Group;
use proofmill_kernels::pairing::Gt;
use proofmill_kernels::secret::Ring;
use serde::{Deserialize, Serialize};

use super::{Hash, VERSION, frame, hash, target};
use crate::embedding::Embedding;
use crate::{Error, Result, groups};

const MAX_BYTES: u32 = 1 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Construction {
    #[default]
    Hashing,
    ElGamal,
    Pairing,
}

impl Construction {
    pub fn name(self) -> &'static str {
        ["hashing", "elgamal", "pairing"][self as usize]
    }

    /// The default comes first.
    pub fn groups(self) -> &'static [&'static str] {
        match self {
            Construction::Pairing => &["bls12-381-g1"],
            _ => &["p256", "ristretto255", "rfc3526-2048"],
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub version: u32,
    /// Random, so that nothing made for one session counts in another.
    pub nonce: Hex,
    pub construction: Construction,
    pub group: String,
    /// The longest message.
    pub bytes: u32,
    /// No server answers for fewer clients.
    pub minimum: u32,
    /// Servers check the clients' proofs only after a spoilt round.
    pub lazy: bool,
    /// XOR rounds are allowed.
    pub hybrid: bool,
}

/// Where an element lives. Keys are in the policy's group, and so are ciphertexts unless they are in GT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Keys,
    Target,
}

/// A policy that can be followed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Policy", into = "Policy")]
pub struct Rules {
    pub policy: Policy,
    pub group: Group,
    pub ring: Ring,
    pub digest: Hash,
    /// The bytes of a message that one element of a ciphertext holds.
    pub capacity: usize,
    pub key_bytes: usize,
    pub scalar_bytes: usize,
}

impl TryFrom<Policy> for Rules {
    type Error = Error;

    fn try_from(policy: Policy) -> Result<Self> {
        let Policy { version, ref nonce, construction, group: ref name, bytes, minimum, lazy, hybrid } = policy;
        let least = if hybrid { frame::ACCUSATION_BYTES as u32 } else { 1 };
        let flaw = match () {
            () if version != u32::from(VERSION) => {
                Some(format!("the policy has version {version}, and this Proofmill reads version {VERSION}"))
            }
            () if nonce.0.len() != 32 => Some("the nonce must have 32 bytes".to_owned()),
            () if !construction.groups().contains(&name.as_str()) => Some(format!(
                "the group of the {} construction must be one of {}",
                construction.name(),
                construction.groups().join(", ")
            )),
            () if !(least..=MAX_BYTES).contains(&bytes) => {
                Some(format!("a slot must hold from {least} to {MAX_BYTES} bytes"))
            }
            () if minimum == 0 => Some("the minimum of clients must be at least 1".to_owned()),
            () if lazy && construction == Construction::ElGamal => Some(
                "the elgamal construction cannot be lazy: a server that answered before verifying would decrypt for \
                 any client"
                    .to_owned(),
            ),
            () => None,
        };
        flaw.map_or(Ok(()), |flaw| Err(Error::Usage(flaw)))?;
        let group = groups::named(name)?.uncompressed();
        let (names, flags) = ([construction.name(), name].map(str::as_bytes), [lazy, hybrid].map(u8::from));
        Ok(Self {
            digest: hash(
                "policy",
                &[&nonce.0, names[0], names[1], &bytes.to_be_bytes(), &minimum.to_be_bytes(), &flags],
            ),
            capacity: match construction {
                Construction::Pairing => target::CAPACITY,
                _ => Embedding::new(&group)?.capacity(),
            },
            key_bytes: group.element_bytes(),
            scalar_bytes: group.order().bits().div_ceil(8) as usize,
            ring: Ring::new(group.order()),
            group,
            policy,
        })
    }
}

impl From<Rules> for Policy {
    fn from(rules: Rules) -> Self {
        rules.policy
    }
}

impl Rules {
    pub(super) fn is(&self, construction: Construction) -> bool {
        self.policy.construction == construction
    }

    /// That of the ciphertexts.
    pub(super) fn space(&self) -> Space {
        if self.is(Construction::Pairing) { Space::Target } else { Space::Keys }
    }

    pub(super) fn width(&self, space: Space) -> usize {
        if space == Space::Target { Gt::BYTES } else { self.key_bytes }
    }

    pub(super) fn identity(&self, space: Space) -> Vec<u8> {
        if space == Space::Target { Gt::identity().encode().to_vec() } else { self.group.identity() }
    }

    /// Of a proof with one commitment, which a signature is.
    pub(super) fn signature_bytes(&self) -> usize {
        self.key_bytes + self.scalar_bytes
    }

    /// L, the elements of a slot.
    pub(super) fn length(&self) -> usize {
        frame::bytes(self, false).div_ceil(self.capacity)
    }

    /// Of a slot's plaintext.
    pub(super) fn slot_bytes(&self, xor: bool) -> usize {
        match xor {
            true => frame::SEED_BYTES + frame::bytes(self, true).next_multiple_of(16),
            false => self.length() * self.capacity,
        }
    }

    /// A column's element.
    pub(super) fn at<'c>(&self, column: &'c [u8], row: usize) -> &'c [u8] {
        &column[row * self.key_bytes..][..self.key_bytes]
    }
}
