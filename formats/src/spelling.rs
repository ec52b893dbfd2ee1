//! Numbers in decimal and hashes in Base64, as Belenios and Helios spell them. Each value has one spelling.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use num_bigint::BigUint;
use sha2::{Digest, Sha256};

use crate::json::{Flaw, Read};
use crate::table::Word;

/// Enough for the widest modulus.
const MAX_LIMBS: usize = 64;

pub fn sha256(bytes: impl AsRef<[u8]>) -> Word {
    Sha256::digest(bytes).into()
}

/// 43 characters, without the padding.
pub fn base64(hash: &Word) -> String {
    BASE64_STANDARD_NO_PAD.encode(hash)
}

pub fn from_base64(text: &str) -> Read<Word> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| Flaw::new("expected a hash in 43 characters of Base64"))
}

/// Exactly 64 lower-case hex digits.
pub fn from_hex(text: &str) -> Read<Word> {
    let is_plain = text.len() == 64 && text.bytes().fold(true, |plain, byte| plain & !byte.is_ascii_uppercase());
    let word = const_hex::decode_to_array(text).ok().filter(|_| is_plain);
    word.ok_or_else(|| Flaw::new("expected 64 lower-case hex digits"))
}

/// Eight digits at once: pairs, then fours, then all.
fn eight_digits(digits: &[u8; 8]) -> u64 {
    let ones = u64::from_le_bytes(*digits) & 0x0f0f_0f0f_0f0f_0f0f;
    let hundreds = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let myriads = (hundreds.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    myriads.wrapping_mul(10_000 << 32 | 1) >> 32
}

fn too_large() -> Flaw {
    Flaw::new("the number is out of range")
}

/// The start of `room`, filled with the number's limbs from the lowest on.
fn limbs<'r>(text: &str, room: &'r mut [u64]) -> Read<&'r [u64]> {
    let digits = text.bytes().fold(!text.is_empty(), |digits, byte| digits & byte.is_ascii_digit());
    if !digits || text.len() > 1 && text.starts_with('0') {
        return Err(Flaw::new("expected decimal digits, with no sign or leading zero"));
    }
    let (head, rest) = text.as_bytes().as_rchunks::<8>();
    let (odd, pairs) = rest.as_rchunks::<2>();
    let head = head.iter().chain(odd.as_flattened()).fold(0, |value, digit| 10 * value + u64::from(digit & 15));
    let sixteens = pairs.iter().map(|[high, low]| eight_digits(high) * 100_000_000 + eight_digits(low));
    let mut used = 0;
    for mut carry in [head].into_iter().chain(sixteens) {
        for limb in &mut room[..used] {
            let wide = u128::from(*limb) * 10u128.pow(16) + u128::from(carry);
            (*limb, carry) = (wide as u64, (wide >> 64) as u64);
        }
        if carry != 0 {
            *room.get_mut(used).ok_or_else(too_large)? = carry;
            used += 1;
        }
    }
    Ok(&room[..used])
}

/// A number below 2^4096.
pub fn number(text: &str) -> Read<BigUint> {
    let (mut room, mut halves) = ([0; MAX_LIMBS], [[0; 2]; MAX_LIMBS]);
    let limbs = limbs(text, &mut room)?;
    halves.iter_mut().zip(limbs).for_each(|(halves, &limb)| *halves = [limb as u32, (limb >> 32) as u32]);
    Ok(BigUint::from_slice(halves[..limbs.len()].as_flattened()))
}

/// Writes a number into `out`, big-endian.
pub fn fill(text: &str, out: &mut [u8]) -> Read<()> {
    let mut room = [0; MAX_LIMBS];
    let room = &mut room[..out.len().div_ceil(8)];
    limbs(text, room)?;
    for (bytes, limb) in out.rchunks_mut(8).zip(room) {
        if bytes.len() < 8 && *limb >> (8 * bytes.len()) != 0 {
            return Err(too_large());
        }
        bytes.copy_from_slice(&limb.to_be_bytes()[8 - bytes.len()..]);
    }
    Ok(())
}
