//! An election's hash, and the challenges of its ballots.

use num_bigint::BigUint;
use proofmill_formats::everlasting::{Ballot, Manifest, Numbers, Shape};
use proofmill_kernels::Phase;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::parameters::{Parameters, shake};

pub type Hash = [u8; 32];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Election {
    pub manifest: Manifest,
    /// ĥ.
    pub base: Vec<u8>,
    /// E.
    pub hash: Hash,
}

pub struct Challenges {
    /// t, which names the ballot whatever its responses.
    pub transcript: Hash,
    pub x: BigUint,
    pub y: BigUint,
    pub w: BigUint,
}

impl Election {
    pub fn new(manifest: Manifest, roll: &Numbers, coefficients: &Numbers) -> Self {
        let parameters = Parameters::of(manifest.group);
        let base = parameters.election_base(&manifest.election, manifest.index);
        let mut hash = Sha256::new();
        let mut add = |bytes: &[u8]| hash.update([&(bytes.len() as u32).to_be_bytes(), bytes].concat());
        add(b"everlasting election 1");
        for number in [manifest.roll, manifest.elections as u64, manifest.index as u64, manifest.options.len() as u64] {
            add(&number.to_be_bytes());
        }
        [parameters.p(), parameters.q()].into_iter().for_each(|prime| add(&prime.to_bytes_be()));
        (0..2).for_each(|index| add(&parameters.g(index)));
        (0..manifest.shape().exponents).for_each(|index| add(parameters.h(index)));
        add(&base);
        add(manifest.election.as_bytes());
        manifest.options.iter().for_each(|option| add(option.as_bytes()));
        add(manifest.rule.name().as_bytes());
        add(&manifest.key().unwrap_or_default());
        add(&roll.digest());
        add(&coefficients.digest());
        Self { manifest, base, hash: hash.finalize().into() }
    }

    pub fn parameters(&self) -> &'static Parameters {
        Parameters::of(self.manifest.group)
    }

    pub fn shape(&self) -> Shape {
        self.manifest.shape()
    }

    /// Where β is among the exponents (s, α, β_1, ...).
    pub fn beta(&self) -> usize {
        self.manifest.index + 1
    }

    /// The z at which the coefficients are held against the roll. E covers both.
    pub fn roll_challenge(&self) -> BigUint {
        shake(&[b"z".as_slice(), &self.hash].concat(), 32)
    }

    pub fn challenges(&self, ballot: &Ballot) -> Challenges {
        let _timer = Phase::Hashing.enter();
        let transcript: Hash = Sha256::new_with_prefix(self.hash).chain_update(ballot.commitments()).finalize().into();
        let draw = |label: &[u8], bytes| shake(&[label, &transcript].concat(), bytes);
        Challenges { transcript, x: draw(b"x", 32), y: draw(b"y", 32), w: draw(b"w", 64) % self.parameters().q() }
    }
}
