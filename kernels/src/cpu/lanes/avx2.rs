//! Four lanes of AVX2, whose multiplier takes 32 bits by 32.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Lanes, MAX_LANES};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }
}

impl Lanes for Avx2 {
    type Word = __m256i;
    type Sum = __m256i;

    const LANES: usize = 4;
    const LIMBS_PER_WORD: usize = 2;
    const LIMB_BITS: u32 = 27;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves AVX2.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn splat(self, word: u64) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_set1_epi64x(word as i64) }
    }

    #[inline(always)]
    fn load(self, words: &[u64]) -> __m256i {
        // SAFETY: `self` proves AVX2, and the slice has 32 bytes.
        unsafe { _mm256_loadu_si256(words[..4].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, value: __m256i, words: &mut [u64]) {
        // SAFETY: `self` proves AVX2, and the slice has 32 bytes.
        unsafe { _mm256_storeu_si256(words[..4].as_mut_ptr().cast(), value) }
    }

    #[inline(always)]
    fn transpose(self, matrix: &mut [__m256i; MAX_LANES]) {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let [a, b, c, d, ..] = *matrix;
            let (ab_even, ab_odd) = (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
            let (cd_even, cd_odd) = (_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
            matrix[0] = _mm256_permute2x128_si256::<0x20>(ab_even, cd_even);
            matrix[1] = _mm256_permute2x128_si256::<0x20>(ab_odd, cd_odd);
            matrix[2] = _mm256_permute2x128_si256::<0x31>(ab_even, cd_even);
            matrix[3] = _mm256_permute2x128_si256::<0x31>(ab_odd, cd_odd);
        }
    }

    #[inline(always)]
    fn add(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_add_epi64(a, b) }
    }

    #[inline(always)]
    fn and(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_and_si256(a, b) }
    }

    #[inline(always)]
    fn shift_left(self, a: __m256i, bits: u32) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_sllv_epi64(a, self.splat(bits.into())) }
    }

    #[inline(always)]
    fn shift_right(self, a: __m256i, bits: u32) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_srlv_epi64(a, self.splat(bits.into())) }
    }

    #[inline(always)]
    fn zero_sum(self) -> __m256i {
        self.splat(0)
    }

    #[inline(always)]
    fn add_sums(self, a: __m256i, b: __m256i) -> __m256i {
        self.add(a, b)
    }

    #[inline(always)]
    fn multiply_add(self, sum: __m256i, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_add_epi64(sum, _mm256_mul_epu32(a, b)) }
    }

    #[inline(always)]
    fn low_word(self, sum: __m256i) -> __m256i {
        sum
    }

    #[inline(always)]
    fn carry(self, sum: __m256i, bits: u32) -> __m256i {
        self.shift_right(sum, bits)
    }
}
