//! A service's keys, and the Camenisch-Lysyanskaya signatures that they make and check.

use std::path::Path;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use proofmill_formats::Error as FileError;
use proofmill_formats::anonpass::{KeyDocument, VERSION, parse};
use proofmill_formats::json::MAX_LABEL_BYTES;
use proofmill_formats::mix::Hex;
use proofmill_formats::riposte::read_file;
use proofmill_kernels::Kernels;
use proofmill_kernels::pairing::{G1, G2, Gt, Scalar};
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, SecretBytes, Secrets};
use serde::{Deserialize, Serialize};

use super::message::SIGNATURE_POINTS;
use super::{group, hash};
use crate::transcript::Hash;
use crate::{Error, Result};

const TICKET_KEY_BYTES: usize = 32;
const MAX_FILE_BYTES: u64 = 1 << 16;

/// A, B, W, C and D.
pub type Signature = [G1; SIGNATURE_POINTS];

pub fn ring() -> Ring {
    Ring::new(group().order())
}

/// X = x·H, Y = y·H, Z_2 = z·H and Z_1 = z·G, none of them the identity, and the Ed25519 key of the tickets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "KeyDocument", into = "KeyDocument")]
pub struct PublicKey {
    document: KeyDocument,
    digest: Hash,
    x: G2,
    y: G2,
    z_2: G2,
    z_1: G1,
}

impl TryFrom<KeyDocument> for PublicKey {
    type Error = String;

    fn try_from(document: KeyDocument) -> std::result::Result<Self, String> {
        if !(1..=MAX_LABEL_BYTES).contains(&document.service.len()) {
            return Err(format!("a service's name has from 1 to {MAX_LABEL_BYTES} bytes"));
        }
        let bytes = &document.key.0;
        if bytes.len() != Self::BYTES {
            return Err(format!("the key must have {} bytes", Self::BYTES));
        }
        let in_g2 =
            |index: usize| G2::decode(&bytes[index * G2::BYTES..][..G2::BYTES]).filter(|&p| p != G2::identity());
        let points = (in_g2(0), in_g2(1), in_g2(2), G1::decode(&bytes[3 * G2::BYTES..][..G1::BYTES]));
        let (Some(x), Some(y), Some(z_2), Some(z_1)) = points else {
            return Err("a point of the key is the identity, or not a member of its group".to_owned());
        };
        if !pairings_agree((z_1, G2::generator()), (G1::generator(), z_2)) {
            return Err("the key's Z_1 and Z_2 do not match".to_owned());
        }
        Ok(Self { digest: hash("key", &[document.service.as_bytes(), bytes]), document, x, y, z_2, z_1 })
    }
}

impl From<PublicKey> for KeyDocument {
    fn from(key: PublicKey) -> Self {
        key.document
    }
}

fn pairings_agree(left: (G1, G2), (p, q): (G1, G2)) -> bool {
    Gt::pairings(&[left, (p.inverse(), q)]) == Gt::identity()
}

impl PublicKey {
    pub(super) const BYTES: usize = 3 * G2::BYTES + G1::BYTES + TICKET_KEY_BYTES;

    pub(super) fn new(service: String, key: Vec<u8>) -> std::result::Result<Self, String> {
        KeyDocument { version: VERSION, service, key: Hex(key) }.try_into()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let document: KeyDocument = parse(&read_file(path, MAX_FILE_BYTES)?).map_err(|flaw| flaw.in_file(&name))?;
        Ok(document.try_into().map_err(|flaw: String| FileError::malformed(&name, flaw))?)
    }

    pub fn service(&self) -> &str {
        &self.document.service
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.document.key.0
    }

    /// What stands for the key and the service in every hash.
    pub fn digest(&self) -> &Hash {
        &self.digest
    }

    pub(super) fn z_1(&self) -> G1 {
        self.z_1
    }

    pub(super) fn ticket_key(&self) -> &[u8] {
        &self.bytes()[Self::BYTES - TICKET_KEY_BYTES..]
    }

    /// e(B, H) = e(A, Y), e(W, H) = e(B, Z_2) and e(C, H) = e(A + D, X), each alone.
    pub(super) fn signs(&self, [a, b, w, c, d]: Signature) -> bool {
        let equations = [(b, (a, self.y)), (w, (b, self.z_2)), (c, (a * d, self.x))];
        equations.into_iter().all(|(left, right)| pairings_agree((left, G2::generator()), right))
    }

    /// The three under the weights γ, δ and 1: e(γ·A, Y)·e(δ·B, Z_2)·e(A + D, X) / e(γ·B + δ·W + C, H).
    pub(super) fn residue(&self, [a, b, w, c, d]: Signature, weights: [u128; 2]) -> Gt {
        let [gamma, delta] = weights.map(Into::into);
        let rest = (b.power(&gamma) * w.power(&delta) * c).inverse();
        Gt::pairings(&[
            (a.power(&gamma), self.y),
            (b.power(&delta), self.z_2),
            (a * d, self.x),
            (rest, G2::generator()),
        ])
    }
}

pub struct SecretKey {
    /// x, y and z.
    pub numbers: [Secrets; 3],
    pub tickets: Ed25519KeyPair,
    pub public: PublicKey,
}

impl SecretKey {
    const NUMBERS_BYTES: usize = 3 * Scalar::BYTES;

    /// x, y and z, and then the seed of the tickets' key.
    pub fn draw(randomness: &mut Randomness) -> SecretBytes {
        let mut bytes = randomness.bytes(Self::NUMBERS_BYTES + TICKET_KEY_BYTES);
        let numbers = Secrets::random_nonzero(&ring(), 3, randomness).to_be_bytes(Scalar::BYTES);
        bytes.expose_mut()[..Self::NUMBERS_BYTES].copy_from_slice(numbers.expose());
        bytes
    }

    pub fn new(service: &str, bytes: &SecretBytes) -> Result<Self> {
        let unusable = || Error::Usage("the secret key has the wrong length".to_owned());
        let (numbers, seed) = bytes.expose().split_at_checked(Self::NUMBERS_BYTES).ok_or_else(unusable)?;
        let tickets = Ed25519KeyPair::from_seed_unchecked(seed).map_err(|_| unusable())?;
        let numbers = Secrets::from_be_bytes(&ring(), numbers, Scalar::BYTES);
        let numbers = [0, 1, 2].map(|row| numbers.slice(row..row + 1));
        let in_g2 = numbers.each_ref().map(|number| G2::generator().secret_power(number).encode());
        let z_1 = G1::generator().secret_power(&numbers[2]).encode();
        let key = [in_g2.as_flattened(), &z_1, tickets.public_key().as_ref()].concat();
        Ok(Self { public: PublicKey::new(service.to_owned(), key).map_err(Error::Usage)?, numbers, tickets })
    }

    /// For each member M: A = a·G, B = y·A, W = z·B and C = x·A + a·x·y·M, with a fresh a.
    pub fn sign(&self, kernels: &Kernels, commitments: &[u8]) -> Result<Vec<Vec<u8>>> {
        let ([x, y, z], g, rows) = (&self.numbers, group().generator(), commitments.len() / G1::BYTES);
        let a = Secrets::random_nonzero(&ring(), rows, &mut Randomness::system());
        let (ay, g) = (a.mul(y), SecretBase::Fixed(&g));
        let abw = kernels.secret_powers(None, &[(g, &Secrets::concat([&a, &ay, &ay.mul(z)]))])?;
        let c = kernels.secret_powers(None, &[(g, &a.mul(x)), (SecretBase::Rows(commitments), &ay.mul(x))])?;
        let points = [abw.reveal(), c.reveal()].concat();
        let signature = |row| points.chunks(G1::BYTES).skip(row).step_by(rows).flatten().copied().collect();
        Ok((0..rows).map(signature).collect())
    }
}
