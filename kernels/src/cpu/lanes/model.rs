//! AVX-512 IFMA in plain Rust, for tests on any processor. It panics where the real one would silently lose bits.

use std::array;
use std::ops::{Add, BitAnd, Sub};

use super::Mask;
use super::ifma::Instructions;

const LOW_52: i64 = (1 << 52) - 1;

#[derive(Clone, Copy)]
pub struct Model;

#[derive(Clone, Copy)]
pub struct Vector([i64; 8]);

impl Vector {
    #[inline(never)]
    fn zip(self, other: Self, operation: impl Fn(i64, i64) -> Option<i64>) -> Self {
        Self(array::from_fn(|lane| operation(self.0[lane], other.0[lane]).expect("a lane is out of bounds")))
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, i64::checked_add)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, i64::checked_sub)
    }
}

impl BitAnd for Vector {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| Some(a & b))
    }
}

impl Instructions for Model {
    type Vector = Vector;

    #[inline(never)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn splat(self, word: u64) -> Vector {
        Vector([word as i64; 8])
    }

    fn load(self, words: &[u64; 8]) -> Vector {
        Vector(words.map(|word| word as i64))
    }

    fn store(self, value: Vector, words: &mut [u64; 8]) {
        *words = value.0.map(|word| word as u64);
    }

    fn select(self, a: Vector, b: Vector, indices: Vector) -> Vector {
        Vector(indices.0.map(|index| [a, b][index as usize / 8].0[index as usize % 8]))
    }

    fn blend(self, mask: Mask, a: Vector, b: Vector) -> Vector {
        Vector(array::from_fn(|lane| if mask >> lane & 1 == 1 { a.0[lane] } else { b.0[lane] }))
    }

    fn either(self, a: Vector, b: Vector) -> Vector {
        a.zip(b, |a, b| Some(a | b))
    }

    fn zeros(self, a: Vector) -> Mask {
        (0..8).map(|lane| Mask::from(a.0[lane] == 0) << lane).sum()
    }

    fn shift_left(self, a: Vector, bits: u32) -> Vector {
        a.zip(self.splat(1 << bits), i64::checked_mul)
    }

    #[inline(never)]
    fn shift_right_signed(self, a: Vector, bits: u32) -> Vector {
        Vector(a.0.map(|word| word >> bits))
    }

    #[inline(never)]
    fn add_low_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        sum + a.zip(b, |a, b| Some(a.wrapping_mul(b) & LOW_52))
    }

    #[inline(never)]
    fn add_high_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        sum + a.zip(b, |a, b| ((a | b) & !LOW_52 == 0).then(|| ((i128::from(a) * i128::from(b)) >> 52) as i64))
    }
}
