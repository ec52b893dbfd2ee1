//! `expand_message_xmd` of RFC 9380, section 5.3.1, with SHA-256.

use sha2::{Digest, Sha256};

/// `N` uniform bytes, for at most 255 blocks of 32.
///
/// # Panics
/// If the tag is longer than 255 bytes.
pub fn expand<const N: usize>(message: &[u8], tag: &[u8]) -> [u8; N] {
    const { assert!(N <= 255 * 32) };
    let tag_length = [u8::try_from(tag.len()).expect("the tag is short")];
    let tagged =
        |sha: Sha256, index: u8| sha.chain_update([index]).chain_update(tag).chain_update(tag_length).finalize();
    let start = Sha256::new_with_prefix([0; 64]).chain_update(message).chain_update((N as u16).to_be_bytes());
    let (seed, mut block, mut bytes) = (tagged(start, 0), [0; 32], [0; N]);
    // b_i = H((b_0 xor b_(i−1)) ‖ i ‖ tag), where for i = 1 nothing is xored in.
    for (chunk, index) in bytes.chunks_mut(32).zip(1..=255) {
        block = tagged(Sha256::new_with_prefix(std::array::from_fn::<u8, 32, _>(|i| seed[i] ^ block[i])), index).into();
        chunk.copy_from_slice(&block[..chunk.len()]);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn matches_the_vectors_of_the_rfc() {
        let Ok(records) = std::env::var("PROOFMILL_RECORDS") else {
            return eprintln!("skipped: PROOFMILL_RECORDS is not set");
        };
        let file = std::fs::read(format!("{records}/groups/rfc9380/expand_message_xmd_SHA256_38.json")).unwrap();
        let file: Value = serde_json::from_slice(&file).unwrap();
        let (tag, cases) = (file["DST"].as_str().unwrap().as_bytes(), file["tests"].as_array().unwrap());
        assert_eq!(cases.len(), 10);
        for case in cases {
            let message = case["msg"].as_str().unwrap().as_bytes();
            let found = match case["len_in_bytes"].as_str() {
                Some("0x20") => const_hex::encode(expand::<32>(message, tag)),
                _ => const_hex::encode(expand::<128>(message, tag)),
            };
            assert_eq!(found, case["uniform_bytes"]);
        }
    }
}
