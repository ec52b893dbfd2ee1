//! Hashing to digests, challenges and weights.

use num_bigint::BigUint;
use proofmill_formats::mix::Column;
use proofmill_kernels::Phase;
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;

pub type Digest = [u8; 32];

/// Of a challenge or a weight.
pub const CHALLENGE_BYTES: usize = 16;

/// BLAKE3 in its mode for deriving keys, over a label and fields. Each has its length in front, as 8 little-endian bytes.
#[derive(Clone)]
pub struct Transcript(blake3::Hasher);

impl Transcript {
    pub fn new(label: &str) -> Self {
        Self(blake3::Hasher::new_derive_key("proofmill mix 1")).with(label)
    }

    pub fn add(&mut self, field: &[u8]) {
        self.0.update(&(field.len() as u64).to_le_bytes()).update(field);
    }

    pub fn with(mut self, field: impl AsRef<[u8]>) -> Self {
        self.add(field.as_ref());
        self
    }

    pub fn with_json(self, value: &impl Serialize) -> Self {
        self.with(serde_json::to_vec(value).expect("the documents have only strings as keys"))
    }

    /// Adds each column's digest.
    pub fn with_columns(self, columns: &[Column]) -> Result<Self> {
        let rows = columns.par_iter().with_min_len(if columns[0].rows() < 1000 { columns.len() } else { 1 });
        Ok(rows
            .map(|column| Phase::Hashing.of(|| column.digest()))
            .collect::<proofmill_formats::Result<Vec<_>>>()?
            .iter()
            .fold(self, Self::with))
    }

    pub fn digest(&self) -> Digest {
        self.0.finalize().into()
    }

    /// The digest's first bytes, as a big-endian number.
    pub fn challenge(&self) -> BigUint {
        BigUint::from_bytes_be(&self.digest()[..CHALLENGE_BYTES])
    }

    /// Fills `bytes` from the extended output, starting at `position`.
    pub fn expand(&self, position: usize, bytes: &mut [u8]) {
        let _timer = Phase::Hashing.enter();
        let mut stream = self.0.finalize_xof();
        stream.set_position(position as u64);
        stream.fill(bytes);
    }
}
