//! One lane of plain integers.

use super::{Lanes, MAX_LANES};

#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    type Word = u64;
    type Sum = u128;

    const LANES: usize = 1;
    const LIMBS_PER_WORD: usize = 1;
    const LIMB_BITS: u32 = 60;

    #[inline(never)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn splat(self, word: u64) -> u64 {
        word
    }

    #[inline(always)]
    fn load(self, words: &[u64]) -> u64 {
        words[0]
    }

    #[inline(always)]
    fn store(self, value: u64, words: &mut [u64]) {
        words[0] = value;
    }

    #[inline(always)]
    fn transpose(self, _: &mut [u64; MAX_LANES]) {}

    #[inline(always)]
    fn add(self, a: u64, b: u64) -> u64 {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn and(self, a: u64, b: u64) -> u64 {
        a & b
    }

    #[inline(always)]
    fn shift_left(self, a: u64, bits: u32) -> u64 {
        a << bits
    }

    #[inline(always)]
    fn shift_right(self, a: u64, bits: u32) -> u64 {
        a >> bits
    }

    #[inline(always)]
    fn zero_sum(self) -> u128 {
        0
    }

    #[inline(always)]
    fn add_sums(self, a: u128, b: u128) -> u128 {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn multiply_add(self, sum: u128, a: u64, b: u64) -> u128 {
        sum.wrapping_add(u128::from(a) * u128::from(b))
    }

    #[inline(always)]
    fn low_word(self, sum: u128) -> u64 {
        sum as u64
    }

    #[inline(always)]
    fn carry(self, sum: u128, bits: u32) -> u128 {
        sum >> (bits % 64)
    }
}
