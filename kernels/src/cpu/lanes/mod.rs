//! What the kernels need from an instruction set.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(any(target_arch = "x86_64", test))]
mod ifma;
#[cfg(test)]
mod model;
#[cfg(target_arch = "x86_64")]
mod pair;
mod portable;

use std::ops::{Add, Sub};

#[cfg(any(target_arch = "x86_64", test))]
pub use ifma::{Ifma, Instructions};
#[cfg(test)]
pub use model::Model;
pub use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512, pair::Pair};

/// The most lanes of any instruction set.
pub const MAX_LANES: usize = 8;

/// An integer in each lane.
pub trait Additive: Copy + Send + Sync + Add<Output = Self> + Sub<Output = Self> {}

impl<T: Copy + Send + Sync + Add<Output = T> + Sub<Output = T>> Additive for T {}

/// Arithmetic on one limb of several numbers at once, in base β = 2^`LIMB_BITS`. A value of the type proves that the
/// processor has the instructions.
pub trait Lanes: Copy + Send + Sync + 'static {
    /// A limb, or a sum of a few: 64 bits in each lane.
    type Word: Additive;
    /// An exact sum of products of words.
    type Sum: Additive;
    /// A digit of a number whose carries are pending.
    type Digit: Additive;

    const LANES: usize;
    const LIMB_BITS: u32;
    /// Whether limbs lie within about ±β/2, and not in [0, β).
    const BALANCED: bool = false;
    /// Whether a factor may be negative.
    const SIGNED: bool;
    /// A factor is below 2^`FACTOR_BITS` in magnitude.
    const FACTOR_BITS: u32;
    /// A sum holds as much as this many products of two limbs…
    const SUM_CAPACITY: usize;
    /// …and a digit may be made from this many products of any size, even if they cancel.
    const MAX_TERMS: usize;
    /// How many sums a leaf should keep in registers.
    const ACCUMULATORS: usize;

    /// Calls `work` in a function of its own that is compiled for this instruction set. Only what is inlined into that
    /// function is, so the closure and all that it calls are `#[inline(always)]`.
    fn enter<T>(self, work: impl FnOnce() -> T) -> T;

    /// The 64 bits that stand for a limb.
    #[inline(always)]
    fn to_bits(limb: i64) -> u64 {
        limb as u64
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> i64 {
        bits as i64
    }

    fn splat(self, bits: u64) -> Self::Word;
    /// The first `LANES` entries.
    fn load(self, bits: &[u64]) -> Self::Word;
    fn store(self, word: Self::Word, bits: &mut [u64]);
    /// Transposes the square matrix in the first `LANES` entries.
    fn transpose(self, matrix: &mut [Self::Word; MAX_LANES]);

    fn zero(self) -> Self::Sum;
    /// sum + a·b.
    fn multiply_add(self, sum: Self::Sum, a: Self::Word, b: Self::Word) -> Self::Sum;
    /// Half of a sum that is even, and not negative unless limbs are balanced.
    fn halve(self, sum: Self::Sum) -> Self::Sum;
    /// word·2^(`FACTOR_BITS` − 1), for a word of any size. Only for lanes that are not signed.
    fn times_bias(self, _word: Self::Word) -> Self::Sum {
        unreachable!("signed lanes need no bias")
    }

    /// sum = low + β·high. Neither part need be below β.
    fn low(self, sum: Self::Sum) -> Self::Digit;
    fn high(self, sum: Self::Sum) -> Self::Digit;
    /// A limb and the next carry, with digit + carry = limb + β·next. The carry is zero or came from this function.
    fn carry(self, digit: Self::Digit, carry: Self::Digit) -> (Self::Word, Self::Digit);
    /// The limb m = digit·inverse mod β, and (digit + m·p)/β. The limb `inverse` is −1/p mod β.
    fn cancel(self, digit: Self::Digit, p: Self::Word, inverse: Self::Word) -> (Self::Word, Self::Digit);
}

/// A bit for each lane, the first lane's lowest.
pub type Mask = u8;

/// What the curves' fields need besides. Each field has a base β = 2^`bits` of its own, and its digits are words: signed
/// integers with their carries pending. All arguments but words, sums and masks are constants.
pub trait FieldLanes: Lanes {
    /// The bits by which Montgomery's R must exceed the modulus.
    const HEADROOM: u32;
    /// How many columns of a product are summed at a time: enough to hide a multiplication's latency.
    const COLUMNS: usize;

    /// The zero from which a sum for [`FieldLanes::halves`] starts.
    #[inline(always)]
    fn empty(self) -> Self::Sum {
        self.zero()
    }

    /// sum + a·b. Where registers are few, these stay in the order of their calls.
    #[inline(always)]
    fn accumulate(self, sum: Self::Sum, a: Self::Word, b: Self::Word) -> Self::Sum {
        self.multiply_add(sum, a, b)
    }

    /// sum + limb.
    fn plus_word(self, sum: Self::Sum, limb: Self::Word) -> Self::Sum;
    /// Digits with sum = low + β·high.
    fn halves(self, sum: Self::Sum, bits: u32) -> (Self::Word, Self::Word);
    /// A limb and a carry with digit = limb + β·carry.
    fn split(self, digit: Self::Word, bits: u32) -> (Self::Word, Self::Word);
    /// digit + word·factor, for a small positive factor.
    fn plus_multiple(self, digit: Self::Word, word: Self::Word, factor: i64) -> Self::Word;
    /// The limb digit·factor mod β.
    fn low_product(self, digit: Self::Word, factor: i64, bits: u32) -> Self::Word;
    /// (digit + m·limb)/β, which is an integer, for a limb m.
    fn exact_carry(self, digit: Self::Word, m: Self::Word, limb: i64, bits: u32) -> Self::Word;
    /// digit/divisor, which lies within ±30, to within 1.01; to the nearest integer if limbs are balanced. The divisor
    /// is at least 2^15.
    fn quotient(self, digit: Self::Word, divisor: i64) -> Self::Word;
    /// digit − quotient·limb.
    fn minus_multiple(self, digit: Self::Word, quotient: Self::Word, limb: i64) -> Self::Word;

    /// a in the lanes of the mask, and b in the others.
    fn blend(self, mask: Mask, a: Self::Word, b: Self::Word) -> Self::Word;
    /// Something for [`FieldLanes::zeros`] that is zero only where both a and b are.
    fn either(self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// The lanes in which the word is zero.
    fn zeros(self, word: Self::Word) -> Mask;

    #[inline(always)]
    fn constant(self, limb: i64) -> Self::Word {
        self.splat(Self::to_bits(limb))
    }
}
