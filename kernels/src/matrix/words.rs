//! Vectors of 32-bit words, each a sum or a pair of 16-bit residues. No operation's time depends on its operands.

#![allow(unsafe_code)]

use std::array;

/// Adding it to a float below 2^22 leaves the nearest integer in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// A value of the type proves that the processor has the instructions.
pub trait Words: Copy + Send + Sync + 'static {
    type Vector: Copy + Send + Sync;
    const LANES: usize;

    /// Calls `work` in a function that is compiled for this instruction set. All that it calls must be inlined.
    fn enter<T>(self, work: impl FnOnce() -> T) -> T;
    fn splat(self, word: i32) -> Self::Vector;
    /// The first `LANES` entries.
    fn load(self, words: &[i32]) -> Self::Vector;
    fn store(self, vector: Self::Vector, words: &mut [i32]);
    /// sum + a_low·b_low + a_high·b_high, with signed halves.
    fn multiply_add(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Signed.
    fn shift_right(self, a: Self::Vector, bits: i32) -> Self::Vector;
    /// The pair of the two low halves.
    fn pack(self, low: Self::Vector, high: Self::Vector) -> Self::Vector;
    /// In the low half, the integer nearest to a·factor, computed in single precision.
    fn rounded_product(self, a: Self::Vector, factor: f32) -> Self::Vector;
}

/// Plain Rust. It has the lanes of [`Vnni`], and so is its model too.
#[derive(Clone, Copy)]
pub struct Portable;

impl Words for Portable {
    type Vector = [i32; 16];
    const LANES: usize = 16;

    #[inline(never)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn splat(self, word: i32) -> [i32; 16] {
        [word; 16]
    }

    #[inline(always)]
    fn load(self, words: &[i32]) -> [i32; 16] {
        *words.first_chunk().expect("a word for each lane")
    }

    #[inline(always)]
    fn store(self, vector: [i32; 16], words: &mut [i32]) {
        words[..16].copy_from_slice(&vector);
    }

    #[inline(always)]
    fn multiply_add(self, mut sum: [i32; 16], a: [i32; 16], b: [i32; 16]) -> [i32; 16] {
        let product = |a: i32, b: i32| i32::from(a as i16) * i32::from(b as i16);
        // `array::from_fn` would stay a call, and keep the sums out of registers.
        for i in 0..16 {
            sum[i] = sum[i].wrapping_add(product(a[i], b[i])).wrapping_add(product(a[i] >> 16, b[i] >> 16));
        }
        sum
    }

    #[inline(always)]
    fn xor(self, a: [i32; 16], b: [i32; 16]) -> [i32; 16] {
        array::from_fn(|i| a[i] ^ b[i])
    }

    #[inline(always)]
    fn shift_right(self, a: [i32; 16], bits: i32) -> [i32; 16] {
        a.map(|word| word >> bits)
    }

    #[inline(always)]
    fn pack(self, low: [i32; 16], high: [i32; 16]) -> [i32; 16] {
        array::from_fn(|i| pair(low[i], high[i]))
    }

    #[inline(always)]
    fn rounded_product(self, a: [i32; 16], factor: f32) -> [i32; 16] {
        a.map(|word| (word as f32 * factor + ROUNDER).to_bits() as i32)
    }
}

/// The word with these two halves.
#[inline(always)]
pub fn pair(low: i32, high: i32) -> i32 {
    low & 0xffff | high << 16
}

/// Implements [`Words`] with one expression of intrinsics for each operation.
#[cfg(target_arch = "x86_64")]
macro_rules! intrinsics {
    ($name:ident, $vector:ty, $lanes:literal, [$($feature:tt),*],
     $($method:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                (true $(&& is_x86_feature_detected!($feature))*).then_some(Self(()))
            }
        }

        impl Words for $name {
            type Vector = $vector;
            const LANES: usize = $lanes;

            #[inline(always)]
            fn enter<T>(self, work: impl FnOnce() -> T) -> T {
                $(#[target_feature(enable = $feature)])*
                fn with_features<T>(work: impl FnOnce() -> T) -> T {
                    work()
                }
                // SAFETY: `self` proves the features.
                unsafe { with_features(work) }
            }

            $(#[inline(always)]
            fn $method(self, $($argument: $type),*) -> $result {
                // SAFETY: `self` proves the features, and a load or a store first cuts its slice to a whole vector.
                unsafe { $body }
            })*
        }
    };
}

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
intrinsics! {
    Avx2, __m256i, 8, ["avx2", "fma"],
    splat(word: i32) -> __m256i = _mm256_set1_epi32(word);
    load(words: &[i32]) -> __m256i = _mm256_loadu_si256(words[..8].as_ptr().cast());
    store(vector: __m256i, words: &mut [i32]) -> () = _mm256_storeu_si256(words[..8].as_mut_ptr().cast(), vector);
    multiply_add(sum: __m256i, a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
    xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
    shift_right(a: __m256i, bits: i32) -> __m256i = _mm256_sra_epi32(a, _mm_cvtsi32_si128(bits));
    pack(low: __m256i, high: __m256i) -> __m256i = _mm256_blend_epi16::<0xaa>(low, _mm256_slli_epi32::<16>(high));
    rounded_product(a: __m256i, factor: f32) -> __m256i =
        _mm256_castps_si256(_mm256_fmadd_ps(_mm256_cvtepi32_ps(a), _mm256_set1_ps(factor), _mm256_set1_ps(ROUNDER)));
}

#[cfg(target_arch = "x86_64")]
intrinsics! {
    Vnni, __m512i, 16, ["avx512f", "avx512bw", "avx512vnni"],
    splat(word: i32) -> __m512i = _mm512_set1_epi32(word);
    load(words: &[i32]) -> __m512i = _mm512_loadu_si512(words[..16].as_ptr().cast());
    store(vector: __m512i, words: &mut [i32]) -> () = _mm512_storeu_si512(words[..16].as_mut_ptr().cast(), vector);
    multiply_add(sum: __m512i, a: __m512i, b: __m512i) -> __m512i = _mm512_dpwssd_epi32(sum, a, b);
    xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512(a, b);
    shift_right(a: __m512i, bits: i32) -> __m512i = _mm512_sra_epi32(a, _mm_cvtsi32_si128(bits));
    pack(low: __m512i, high: __m512i) -> __m512i =
        _mm512_mask_blend_epi16(0xaaaa_aaaa, low, _mm512_slli_epi32::<16>(high));
    rounded_product(a: __m512i, factor: f32) -> __m512i =
        _mm512_castps_si512(_mm512_fmadd_ps(_mm512_cvtepi32_ps(a), _mm512_set1_ps(factor), _mm512_set1_ps(ROUNDER)));
}
