//! SHA-256 of length-prefixed fields, for the protocols whose transcripts we define.

use proofmill_kernels::Phase;
use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

/// The hash of a protocol's name, a label and some fields. Each has its length in front, as 4 big-endian bytes.
///
/// # Panics
/// If a field has 4 GiB.
pub fn hash(protocol: &str, label: &str, fields: &[&[u8]]) -> Hash {
    let _timer = Phase::Hashing.enter();
    let mut sha = Sha256::new();
    for field in [protocol.as_bytes(), label.as_bytes()].iter().chain(fields) {
        sha.update(u32::try_from(field.len()).expect("a field has less than 4 GiB").to_be_bytes());
        sha.update(field);
    }
    sha.finalize().into()
}

/// Fills `bytes` with SHA-256(seed ‖ k) for k = 0, 1, …, where k has 4 big-endian bytes.
pub fn expand(seed: &Hash, bytes: &mut [u8]) {
    let _timer = Phase::Hashing.enter();
    for (chunk, k) in bytes.chunks_mut(32).zip(0u32..) {
        chunk.copy_from_slice(&Sha256::new_with_prefix(seed).chain_update(k.to_be_bytes()).finalize()[..chunk.len()]);
    }
}
