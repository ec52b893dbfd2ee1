//! One lane of plain integers.

use std::num::Wrapping;

use super::{FieldLanes, Lanes, MAX_LANES, Mask};
use crate::secret::words;

type Word = Wrapping<u64>;
/// Exact modulo 2^128. Whatever is halved or carried lies in [0, 2^128).
type Sum = Wrapping<u128>;

const MASK: u64 = (1 << Portable::LIMB_BITS) - 1;

#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    type Word = Word;
    type Sum = Sum;
    type Digit = Sum;

    const LANES: usize = 1;
    const LIMB_BITS: u32 = 59;
    const SIGNED: bool = true;
    const FACTOR_BITS: u32 = 63;
    /// 2^128 is 1024·β². The margin covers a carry.
    const SUM_CAPACITY: usize = 1000;
    const MAX_TERMS: usize = usize::MAX;
    const ACCUMULATORS: usize = 1;

    #[inline(never)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn splat(self, bits: u64) -> Word {
        Wrapping(bits)
    }

    #[inline(always)]
    fn load(self, bits: &[u64]) -> Word {
        Wrapping(bits[0])
    }

    #[inline(always)]
    fn store(self, word: Word, bits: &mut [u64]) {
        bits[0] = word.0;
    }

    #[inline(always)]
    fn transpose(self, _: &mut [Word; MAX_LANES]) {}

    #[inline(always)]
    fn zero(self) -> Sum {
        Wrapping(0)
    }

    #[inline(always)]
    fn multiply_add(self, sum: Sum, a: Word, b: Word) -> Sum {
        sum + Wrapping((i128::from(a.0 as i64) * i128::from(b.0 as i64)) as u128)
    }

    #[inline(always)]
    fn halve(self, sum: Sum) -> Sum {
        sum >> 1
    }

    #[inline(always)]
    fn low(self, sum: Sum) -> Sum {
        sum
    }

    #[inline(always)]
    fn high(self, _: Sum) -> Sum {
        self.zero()
    }

    #[inline(always)]
    fn carry(self, digit: Sum, carry: Sum) -> (Word, Sum) {
        let total = digit + carry;
        (Wrapping(total.0 as u64 & MASK), total >> Self::LIMB_BITS as usize)
    }

    #[inline(always)]
    fn cancel(self, digit: Sum, p: Word, inverse: Word) -> (Word, Sum) {
        let m = Wrapping((digit.0 as u64).wrapping_mul(inverse.0) & MASK);
        (m, self.multiply_add(digit, m, p) >> Self::LIMB_BITS as usize)
    }
}

#[inline(always)]
fn signed(word: Word) -> i64 {
    word.0 as i64
}

impl FieldLanes for Portable {
    const HEADROOM: u32 = 8;
    const COLUMNS: usize = 1;

    #[inline(always)]
    fn plus_word(self, sum: Sum, limb: Word) -> Sum {
        sum + Wrapping(signed(limb) as u128)
    }

    #[inline(always)]
    fn halves(self, sum: Sum, bits: u32) -> (Word, Word) {
        (Wrapping(sum.0 as u64 & ((1 << bits) - 1)), Wrapping((sum.0 >> bits) as u64))
    }

    #[inline(always)]
    fn split(self, digit: Word, bits: u32) -> (Word, Word) {
        (digit & Wrapping((1 << bits) - 1), self.constant(signed(digit) >> bits))
    }

    #[inline(always)]
    fn plus_multiple(self, digit: Word, word: Word, factor: i64) -> Word {
        digit + word * self.constant(factor)
    }

    #[inline(always)]
    fn low_product(self, digit: Word, factor: i64, bits: u32) -> Word {
        self.split(digit * self.constant(factor), bits).0
    }

    #[inline(always)]
    fn exact_carry(self, digit: Word, m: Word, limb: i64, bits: u32) -> Word {
        self.halves(self.multiply_add(Wrapping(signed(digit) as u128), m, self.constant(limb)), bits).1
    }

    #[inline(always)]
    fn quotient(self, digit: Word, divisor: i64) -> Word {
        self.constant(signed(digit) / divisor)
    }

    #[inline(always)]
    fn minus_multiple(self, digit: Word, quotient: Word, limb: i64) -> Word {
        digit - quotient * self.constant(limb)
    }

    #[inline(always)]
    fn blend(self, mask: Mask, a: Word, b: Word) -> Word {
        b ^ (a ^ b) & Wrapping(words::mask(mask & 1 == 1))
    }

    #[inline(always)]
    fn either(self, a: Word, b: Word) -> Word {
        a | b
    }

    #[inline(always)]
    fn zeros(self, word: Word) -> Mask {
        Mask::from(word.0 == 0)
    }
}
