//! From big-endian bytes to a row of limbs, and back.

use super::lanes::Lanes;
use crate::secret::words::{mask, opaque};

/// The limbs of a number, least significant first, and then zeros without end.
pub fn limbs_of<L: Lanes>(bytes: &[u8]) -> impl Iterator<Item = i64> {
    let (head, words) = bytes.as_rchunks();
    let head = head.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut words = words.iter().rev().map(|&word| u64::from_be_bytes(word));
    let (mut head, mut pending, mut pending_bits, mut carry) = (head, 0u128, 0, 0);
    std::iter::repeat_with(move || {
        if pending_bits < L::LIMB_BITS {
            pending |= u128::from(words.next().unwrap_or_else(|| std::mem::take(&mut head))) << (pending_bits % 64);
            pending_bits += 64;
        }
        let limb = pending as i64 & ((1 << L::LIMB_BITS) - 1);
        (pending, pending_bits) = (pending >> L::LIMB_BITS, pending_bits - L::LIMB_BITS);
        // A balanced limb borrows β from the next one if its top bit is set, which leaves it within ±β/2.
        let borrow = if L::BALANCED { limb >> (L::LIMB_BITS - 1) } else { 0 };
        limb - (borrow << L::LIMB_BITS) + std::mem::replace(&mut carry, borrow)
    })
}

pub fn decode<L: Lanes>(bytes: &[u8], row: &mut [u64]) {
    row.iter_mut().zip(limbs_of::<L>(bytes)).for_each(|(bits, limb)| *bits = L::to_bits(limb));
}

/// Writes x mod p in constant time, for a row x in (−p, p]. If x is p, it has the limbs of `modulus`.
pub fn encode<L: Lanes>(row: &[u64], modulus: &[u64], bytes: &mut [u8]) {
    let kept = mask(opaque(row.iter().zip(modulus).fold(0, |any, (x, p)| any | x ^ p)) != 0);
    let negative = mask(row.iter().fold(0, |carry, &bits| (L::from_bits(bits) + carry) >> L::LIMB_BITS) < 0) as i64;
    let mut limbs = row.iter().zip(modulus).map(|(&x, &p)| L::from_bits(x) + (negative & L::from_bits(p)));
    let (mut pending, mut pending_bits) = (0i128, 0);
    let mut next_word = || {
        while pending_bits < 64 {
            pending += i128::from(limbs.next().unwrap_or(0)) << pending_bits;
            pending_bits += L::LIMB_BITS;
        }
        let word = pending as u64 & kept;
        (pending, pending_bits) = (pending >> 64, pending_bits - 64);
        word.to_be_bytes()
    };
    let (head, words) = bytes.as_rchunks_mut();
    words.iter_mut().rev().for_each(|word| *word = next_word());
    head.copy_from_slice(&next_word()[8 - head.len()..]);
}
