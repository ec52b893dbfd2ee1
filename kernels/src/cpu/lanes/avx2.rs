//! Four lanes of AVX2 with FMA. Every number is an integer held exactly in a double.
//!
//! Two fused multiply-adds split a product of 43-bit limbs exactly. With the sums that is four instructions, spread
//! over the multipliers and the adders. The 32-bit integer multiplier needs more than five for as many bits.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, Sub};

use super::{FieldLanes, Lanes, MAX_LANES, Mask};

const BETA: f64 = (1u64 << Avx2::LIMB_BITS) as f64;
/// The doubles within 2^51·β of this one are the multiples of β, so adding it rounds to one of them.
const ANCHOR: f64 = anchor(Avx2::LIMB_BITS);

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline(always)]
    fn double(self, value: f64) -> Vector {
        self.splat(value.to_bits())
    }
}

/// Only [`Avx2`] makes one, so it proves the same.
#[derive(Clone, Copy)]
pub struct Vector(__m256d);

impl Vector {
    #[inline(always)]
    fn lanes(self) -> Avx2 {
        Avx2(())
    }

    /// The same value, computed before the next one that is pinned and before any later load. Left to itself, LLVM
    /// loads all factors and makes all high parts first, and spills them.
    #[inline(always)]
    fn pinned(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        fn pin(mut value: __m256d) -> __m256d {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) value, options(nostack, preserves_flags)) };
            value
        }
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Self(pin(self.0)) }
    }

    /// self + a·b, rounded once.
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Self(_mm256_fmadd_pd(a.0, b.0, self.0)) }
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Self(_mm256_add_pd(self.0, other.0)) }
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Self(_mm256_sub_pd(self.0, other.0)) }
    }
}

/// The number low + (high − [`ANCHOR`]), with |low| < 2^53 and |high − `ANCHOR`| < 2^51·β.
#[derive(Clone, Copy)]
pub struct Sum {
    low: Vector,
    high: Vector,
}

impl Add for Sum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + (other.high - self.low.lanes().double(ANCHOR)) }
    }
}

impl Sub for Sum {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { low: self.low - other.low, high: self.high - (other.high - self.low.lanes().double(ANCHOR)) }
    }
}

impl Lanes for Avx2 {
    type Word = Vector;
    type Sum = Sum;
    type Digit = Vector;

    const LANES: usize = 4;
    const LIMB_BITS: u32 = 43;
    const BALANCED: bool = true;
    const SIGNED: bool = true;
    const FACTOR_BITS: u32 = 53;
    /// 2^51·β is 1024·(β/2)². The margin covers limbs of up to β/2 + 2^10, and the rounding.
    const SUM_CAPACITY: usize = 1000;
    /// Each product leaves at most β/2 in a low part. With the high parts, a digit stays below 2^52 = 1024·β/2.
    const MAX_TERMS: usize = 768;
    const ACCUMULATORS: usize = 4;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn to_bits(limb: i64) -> u64 {
        (limb as f64).to_bits()
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> i64 {
        // Within 2^51 of 3·2^51, consecutive doubles are consecutive integers.
        let offset = ANCHOR / BETA;
        (f64::from_bits(bits) + offset).to_bits() as i64 - offset.to_bits() as i64
    }

    #[inline(always)]
    fn splat(self, bits: u64) -> Vector {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Vector(_mm256_set1_pd(f64::from_bits(bits))) }
    }

    #[inline(always)]
    fn load(self, bits: &[u64]) -> Vector {
        // SAFETY: `self` proves AVX2 and FMA, and the slice has 32 bytes.
        unsafe { Vector(_mm256_loadu_pd(bits[..4].as_ptr().cast())) }
    }

    #[inline(always)]
    fn store(self, word: Vector, bits: &mut [u64]) {
        // SAFETY: `self` proves AVX2 and FMA, and the slice has 32 bytes.
        unsafe { _mm256_storeu_pd(bits[..4].as_mut_ptr().cast(), word.0) }
    }

    #[inline(always)]
    fn transpose(self, matrix: &mut [Vector; MAX_LANES]) {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe {
            let [Vector(a), Vector(b), Vector(c), Vector(d), ..] = *matrix;
            let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            matrix[0].0 = _mm256_permute2f128_pd::<0x20>(ab_even, cd_even);
            matrix[1].0 = _mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd);
            matrix[2].0 = _mm256_permute2f128_pd::<0x31>(ab_even, cd_even);
            matrix[3].0 = _mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd);
        }
    }

    /// Negative zero is the one that the compiler may leave out of a sum.
    #[inline(always)]
    fn zero(self) -> Sum {
        Sum { low: self.double(-0.0), high: self.double(ANCHOR) }
    }

    /// The high part takes a·b rounded to a multiple of β, and the low part what the rounding lost.
    #[inline(always)]
    fn multiply_add(self, sum: Sum, a: Vector, b: Vector) -> Sum {
        let high = sum.high.plus_product(a, b);
        Sum { low: sum.low + (sum.high - high).plus_product(a, b), high }
    }

    #[inline(always)]
    fn halve(self, sum: Sum) -> Sum {
        let (half, start) = (self.double(0.5), self.double(ANCHOR / 2.0));
        let high = start.plus_product(sum.high, half);
        Sum { low: (start - high).plus_product(sum.high, half).plus_product(sum.low, half), high }
    }

    #[inline(always)]
    fn low(self, sum: Sum) -> Vector {
        sum.low
    }

    #[inline(always)]
    fn high(self, sum: Sum) -> Vector {
        self.double(-ANCHOR / BETA).plus_product(sum.high, self.double(1.0 / BETA))
    }

    /// The carry, at most 2^10, stays in the limb, so no limb waits for the one below.
    #[inline(always)]
    fn carry(self, digit: Vector, carry: Vector) -> (Vector, Vector) {
        let offset = self.double(ANCHOR / BETA);
        let next = offset.plus_product(digit, self.double(1.0 / BETA)) - offset;
        (digit.plus_product(next, self.double(-BETA)) + carry, next)
    }

    /// The quotient is an integer below 2^53, so rounding does not change it.
    #[inline(always)]
    fn cancel(self, digit: Vector, p: Vector, inverse: Vector) -> (Vector, Vector) {
        let m = self.multiply_add(self.zero(), digit, inverse).low;
        let (zero, scale) = (self.double(-0.0), self.double(1.0 / BETA));
        (m, zero.plus_product(digit, scale).plus_product(m, zero.plus_product(p, scale)))
    }
}

/// The doubles within 2^(51 + bits) of this one are the multiples of 2^bits.
const fn anchor(bits: u32) -> f64 {
    (3u64 << 51) as f64 * (1u64 << bits) as f64
}

const fn inverse_power(bits: u32) -> f64 {
    1.0 / (1u64 << bits) as f64
}

/// The curves' sums are split at this bit, whatever their base. So a sum stays below 2^99, and each product leaves at
/// most 2^47 in the low half.
const SPLIT: u32 = 48;

impl FieldLanes for Avx2 {
    const HEADROOM: u32 = 3;
    const COLUMNS: usize = 4;

    #[inline(always)]
    fn empty(self) -> Sum {
        Sum { low: self.double(-0.0), high: self.double(anchor(SPLIT)) }
    }

    #[inline(always)]
    fn accumulate(self, sum: Sum, a: Vector, b: Vector) -> Sum {
        let Sum { low, high } = self.multiply_add(sum, a, b);
        Sum { low: low.pinned(), high }
    }

    #[inline(always)]
    fn plus_word(self, sum: Sum, limb: Vector) -> Sum {
        Sum { low: sum.low + limb, ..sum }
    }

    #[inline(always)]
    fn halves(self, sum: Sum, bits: u32) -> (Vector, Vector) {
        let scale = inverse_power(bits);
        (sum.low, self.double(-anchor(SPLIT) * scale).plus_product(sum.high, self.double(scale)))
    }

    #[inline(always)]
    fn split(self, digit: Vector, bits: u32) -> (Vector, Vector) {
        let offset = self.double(anchor(0));
        let carry = offset.plus_product(digit, self.double(inverse_power(bits))) - offset;
        (digit.plus_product(carry, self.constant(-1 << bits)), carry)
    }

    #[inline(always)]
    fn plus_multiple(self, digit: Vector, word: Vector, factor: i64) -> Vector {
        digit.plus_product(word, self.constant(factor))
    }

    /// The product must be below 2^51·β.
    #[inline(always)]
    fn low_product(self, digit: Vector, factor: i64, bits: u32) -> Vector {
        let start = Sum { low: self.double(-0.0), high: self.double(anchor(bits)) };
        self.multiply_add(start, digit, self.constant(factor)).low
    }

    /// The quotient is an integer below 2^53, so rounding does not change it.
    #[inline(always)]
    fn exact_carry(self, digit: Vector, m: Vector, limb: i64, bits: u32) -> Vector {
        let scale = inverse_power(bits);
        self.double(-0.0).plus_product(digit, self.double(scale)).plus_product(m, self.double(limb as f64 * scale))
    }

    #[inline(always)]
    fn quotient(self, digit: Vector, divisor: i64) -> Vector {
        let offset = self.double(anchor(0));
        offset.plus_product(digit, self.double(1.0 / divisor as f64)) - offset
    }

    #[inline(always)]
    fn minus_multiple(self, digit: Vector, quotient: Vector, limb: i64) -> Vector {
        digit.plus_product(quotient, self.constant(-limb))
    }

    #[inline(always)]
    fn blend(self, mask: Mask, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe {
            let signs = _mm256_sllv_epi64(_mm256_set1_epi64x(mask.into()), _mm256_setr_epi64x(63, 62, 61, 60));
            Vector(_mm256_blendv_pd(b.0, a.0, _mm256_castsi256_pd(signs)))
        }
    }

    /// Only the bits of zeros, of either sign, combine to a zero.
    #[inline(always)]
    fn either(self, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { Vector(_mm256_or_pd(a.0, b.0)) }
    }

    #[inline(always)]
    fn zeros(self, word: Vector) -> Mask {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_EQ_OQ>(word.0, _mm256_setzero_pd())) as Mask }
    }
}
