//! The instructions of AVX-512 IFMA, one to a function.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, Sub};

use super::Mask;
use super::ifma::Instructions;

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma")).then_some(Self(()))
    }
}

/// Only [`Avx512`] makes one, so it proves the same.
#[derive(Clone, Copy)]
pub struct Vector(__m512i);

impl Add for Vector {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Self(_mm512_add_epi64(self.0, other.0)) }
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Self(_mm512_sub_epi64(self.0, other.0)) }
    }
}

impl BitAnd for Vector {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Self(_mm512_and_si512(self.0, other.0)) }
    }
}

impl Instructions for Avx512 {
    type Vector = Vector;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512ifma")]
        fn with_ifma<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { with_ifma(work) }
    }

    #[inline(always)]
    fn splat(self, word: u64) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_set1_epi64(word as i64)) }
    }

    #[inline(always)]
    fn load(self, words: &[u64; 8]) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA, and the array has 64 bytes.
        unsafe { Vector(_mm512_loadu_si512(words.as_ptr().cast())) }
    }

    #[inline(always)]
    fn store(self, value: Vector, words: &mut [u64; 8]) {
        // SAFETY: `self` proves AVX-512 IFMA, and the array has 64 bytes.
        unsafe { _mm512_storeu_si512(words.as_mut_ptr().cast(), value.0) }
    }

    #[inline(always)]
    fn select(self, a: Vector, b: Vector, indices: Vector) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_permutex2var_epi64(a.0, indices.0, b.0)) }
    }

    #[inline(always)]
    fn blend(self, mask: Mask, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_mask_blend_epi64(mask, b.0, a.0)) }
    }

    #[inline(always)]
    fn either(self, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_or_si512(a.0, b.0)) }
    }

    #[inline(always)]
    fn zeros(self, a: Vector) -> Mask {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { _mm512_testn_epi64_mask(a.0, a.0) }
    }

    #[inline(always)]
    fn shift_left(self, a: Vector, bits: u32) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_sllv_epi64(a.0, self.splat(bits.into()).0)) }
    }

    #[inline(always)]
    fn shift_right_signed(self, a: Vector, bits: u32) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_srav_epi64(a.0, self.splat(bits.into()).0)) }
    }

    #[inline(always)]
    fn add_low_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_madd52lo_epu64(sum.0, a.0, b.0)) }
    }

    #[inline(always)]
    fn add_high_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        // SAFETY: `self` proves AVX-512 IFMA.
        unsafe { Vector(_mm512_madd52hi_epu64(sum.0, a.0, b.0)) }
    }
}
