//! Eight lanes of AVX-512 IFMA, whose multiplier takes 52 bits by 52 and yields either half of the product.
//!
//! The instructions are a parameter, so that all of this also runs on their model.

use std::ops::{Add, BitAnd, Sub};

use super::{Additive, FieldLanes, Lanes, MAX_LANES, Mask};

/// How much wider the multiplier is than a limb.
const SPARE_BITS: u32 = 3;

/// Operations on eight 64-bit words. Those that [`Lanes`] or [`FieldLanes`] has too mean the same here.
pub trait Instructions: Copy + Send + Sync + 'static {
    type Vector: Additive + BitAnd<Output = Self::Vector>;

    fn enter<T>(self, work: impl FnOnce() -> T) -> T;
    fn splat(self, word: u64) -> Self::Vector;
    fn load(self, words: &[u64; 8]) -> Self::Vector;
    fn store(self, value: Self::Vector, words: &mut [u64; 8]);
    /// In each lane, the word with the given index among the sixteen of a and b.
    fn select(self, a: Self::Vector, b: Self::Vector, indices: Self::Vector) -> Self::Vector;
    fn blend(self, mask: Mask, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn either(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn zeros(self, a: Self::Vector) -> Mask;
    fn shift_left(self, a: Self::Vector, bits: u32) -> Self::Vector;
    fn shift_right_signed(self, a: Self::Vector, bits: u32) -> Self::Vector;
    /// sum + (a·b mod 2^52). Only the low 52 bits of a and b count.
    fn add_low_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// sum + ⌊a·b/2^52⌋, for a and b below 2^52.
    fn add_high_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
}

#[derive(Clone, Copy)]
pub struct Ifma<I>(pub I);

/// The number low + 2^52·high. Both parts are signed.
#[derive(Clone, Copy)]
pub struct Split<V> {
    low: V,
    high: V,
}

impl<V: Additive> Add for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl<V: Additive> Sub for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { low: self.low - other.low, high: self.high - other.high }
    }
}

impl<I: Instructions> Lanes for Ifma<I> {
    type Word = I::Vector;
    type Sum = Split<I::Vector>;
    type Digit = I::Vector;

    const LANES: usize = 8;
    const LIMB_BITS: u32 = Self::FACTOR_BITS - SPARE_BITS;
    const SIGNED: bool = false;
    const FACTOR_BITS: u32 = 52;
    /// Keeps a high part, as a digit, below 2^60.
    const SUM_CAPACITY: usize = 1 << 11;
    /// Each product leaves less than 2^52 in a low part. With the high parts, a digit stays below 2^63.
    const MAX_TERMS: usize = 1 << 10;
    const ACCUMULATORS: usize = 8;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.enter(work)
    }

    #[inline(always)]
    fn splat(self, bits: u64) -> I::Vector {
        self.0.splat(bits)
    }

    #[inline(always)]
    fn load(self, bits: &[u64]) -> I::Vector {
        self.0.load(bits.first_chunk().expect("an entry for each lane"))
    }

    #[inline(always)]
    fn store(self, word: I::Vector, bits: &mut [u64]) {
        self.0.store(word, bits.first_chunk_mut().expect("an entry for each lane"));
    }

    /// Interleaving rows i and i + 4 rotates the six bits of an entry's row and column by one place.
    #[inline(always)]
    fn transpose(self, matrix: &mut [I::Vector; MAX_LANES]) {
        let front = self.0.load(&[0, 8, 1, 9, 2, 10, 3, 11]);
        let back = self.0.load(&[4, 12, 5, 13, 6, 14, 7, 15]);
        for _ in 0..3 {
            let rows = *matrix;
            for i in 0..4 {
                matrix[2 * i] = self.0.select(rows[i], rows[i + 4], front);
                matrix[2 * i + 1] = self.0.select(rows[i], rows[i + 4], back);
            }
        }
    }

    #[inline(always)]
    fn zero(self) -> Self::Sum {
        Split { low: self.splat(0), high: self.splat(0) }
    }

    #[inline(always)]
    fn multiply_add(self, sum: Self::Sum, a: I::Vector, b: I::Vector) -> Self::Sum {
        Split { low: self.0.add_low_product(sum.low, a, b), high: self.0.add_high_product(sum.high, a, b) }
    }

    #[inline(always)]
    fn halve(self, sum: Self::Sum) -> Self::Sum {
        let half = self.times_bias(sum.high);
        Split { low: half.low + self.0.shift_right_signed(sum.low, 1), high: half.high }
    }

    #[inline(always)]
    fn times_bias(self, word: I::Vector) -> Self::Sum {
        Split { low: self.0.shift_left(word & self.splat(1), 51), high: self.0.shift_right_signed(word, 1) }
    }

    #[inline(always)]
    fn low(self, sum: Self::Sum) -> I::Vector {
        sum.low
    }

    #[inline(always)]
    fn high(self, sum: Self::Sum) -> I::Vector {
        self.0.shift_left(sum.high, SPARE_BITS)
    }

    #[inline(always)]
    fn carry(self, digit: I::Vector, carry: I::Vector) -> (I::Vector, I::Vector) {
        let total = digit + carry;
        (total & self.splat((1 << Self::LIMB_BITS) - 1), self.0.shift_right_signed(total, Self::LIMB_BITS))
    }

    /// As β divides digit + m·p, the quotient is ⌈digit/β⌉ + ⌊m·p/β⌋.
    #[inline(always)]
    fn cancel(self, digit: I::Vector, p: I::Vector, inverse: I::Vector) -> (I::Vector, I::Vector) {
        let mask = self.splat((1 << Self::LIMB_BITS) - 1);
        let m = self.0.add_low_product(self.splat(0), digit, inverse) & mask;
        let ceiling = self.0.shift_right_signed(digit + mask, Self::LIMB_BITS);
        (m, self.0.add_high_product(ceiling, m, self.0.shift_left(p, SPARE_BITS)))
    }
}

/// Makes a quotient positive, so that it can be a factor.
const QUOTIENT_BIAS: i64 = 32;

impl<I: Instructions> FieldLanes for Ifma<I> {
    const HEADROOM: u32 = 8;
    const COLUMNS: usize = 8;

    #[inline(always)]
    fn plus_word(self, sum: Self::Sum, limb: I::Vector) -> Self::Sum {
        Split { low: sum.low + limb, ..sum }
    }

    #[inline(always)]
    fn halves(self, sum: Self::Sum, bits: u32) -> (I::Vector, I::Vector) {
        (sum.low, self.0.shift_left(sum.high, 52 - bits))
    }

    #[inline(always)]
    fn split(self, digit: I::Vector, bits: u32) -> (I::Vector, I::Vector) {
        (digit & self.splat((1 << bits) - 1), self.0.shift_right_signed(digit, bits))
    }

    /// By shifts, because the word may be negative, and the product wider than 52 bits.
    #[inline(always)]
    fn plus_multiple(self, mut digit: I::Vector, word: I::Vector, factor: i64) -> I::Vector {
        assert!(factor >> 8 == 0);
        for bit in 0..8 {
            if factor >> bit & 1 == 1 {
                digit = digit + self.0.shift_left(word, bit);
            }
        }
        digit
    }

    #[inline(always)]
    fn low_product(self, digit: I::Vector, factor: i64, bits: u32) -> I::Vector {
        self.0.add_low_product(self.splat(0), digit, self.constant(factor)) & self.splat((1 << bits) - 1)
    }

    /// As in [`Lanes::cancel`]. A negative limb is its residue less β.
    #[inline(always)]
    fn exact_carry(self, digit: I::Vector, m: I::Vector, limb: i64, bits: u32) -> I::Vector {
        let mask = (1 << bits) - 1;
        let ceiling = self.0.shift_right_signed(digit + self.constant(mask), bits);
        let carry = self.0.add_high_product(ceiling, m, self.constant((limb & mask) << (52 - bits)));
        if limb < 0 { carry - m } else { carry }
    }

    /// From the divisor's top 15 bits, and their reciprocal in 25.
    #[inline(always)]
    fn quotient(self, digit: I::Vector, divisor: i64) -> I::Vector {
        let shift = divisor.ilog2() - 14;
        let top = self.0.shift_right_signed(digit, shift) + self.constant(QUOTIENT_BIAS * (divisor >> shift));
        let scaled = self.0.add_low_product(self.splat(0), top, self.constant((1 << 40) / (divisor >> shift)));
        self.0.shift_right_signed(scaled, 40) - self.constant(QUOTIENT_BIAS)
    }

    #[inline(always)]
    fn minus_multiple(self, digit: I::Vector, quotient: I::Vector, limb: i64) -> I::Vector {
        let factor = if limb < 0 { self.splat(0) - quotient } else { quotient } + self.constant(QUOTIENT_BIAS);
        let Split { low, high } = self.multiply_add(self.zero(), factor, self.constant(limb.abs()));
        digit + self.constant(QUOTIENT_BIAS * limb.abs()) - low - self.0.shift_left(high, 52)
    }

    #[inline(always)]
    fn blend(self, mask: Mask, a: I::Vector, b: I::Vector) -> I::Vector {
        self.0.blend(mask, a, b)
    }

    #[inline(always)]
    fn either(self, a: I::Vector, b: I::Vector) -> I::Vector {
        self.0.either(a, b)
    }

    #[inline(always)]
    fn zeros(self, word: I::Vector) -> Mask {
        self.0.zeros(word)
    }
}
