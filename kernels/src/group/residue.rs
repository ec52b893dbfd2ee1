//! Numbers modulo a curve's prime, so that the host's formulas read as algebra.

use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::BigUint;
use num_traits::Zero;

/// A number below `p`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Residue {
    pub value: BigUint,
    p: &'static BigUint,
}

impl Residue {
    pub fn new(value: impl Into<BigUint>, p: &'static BigUint) -> Self {
        Self { value: value.into() % p, p }
    }

    pub fn is_zero(&self) -> bool {
        self.value.is_zero()
    }

    pub fn is_odd(&self) -> bool {
        self.value.bit(0)
    }

    /// Whether this is the larger of x and −x.
    pub fn is_large(&self) -> bool {
        self.value > self.p >> 1
    }

    pub fn square(&self) -> Self {
        self * self
    }

    pub fn times(&self, factor: u32) -> Self {
        Self::new(&self.value * factor, self.p)
    }

    pub fn power(&self, exponent: &BigUint) -> Self {
        Self { value: self.value.modpow(exponent, self.p), p: self.p }
    }

    /// Zero for zero.
    pub fn inverse(&self) -> Self {
        self.power(&(self.p - 2u8))
    }

    pub fn negated_if(self, negate: bool) -> Self {
        if negate { -&self } else { self }
    }

    /// The even one of x and −x.
    pub fn abs(self) -> Self {
        let odd = self.is_odd();
        self.negated_if(odd)
    }
}

impl Neg for &Residue {
    type Output = Residue;

    fn neg(self) -> Residue {
        Residue::new(self.p - &self.value, self.p)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, |$a:ident, $b:ident, $p:ident| $value:expr) => {
        impl $trait<&Residue> for &Residue {
            type Output = Residue;

            fn $method(self, other: &Residue) -> Residue {
                let ($a, $b, $p) = (&self.value, &other.value, self.p);
                Residue { value: $value, p: $p }
            }
        }

        impl $trait<&Residue> for Residue {
            type Output = Residue;

            fn $method(self, other: &Residue) -> Residue {
                (&self).$method(other)
            }
        }
    };
}

operator!(Add, add, |a, b, p| match a + b {
    sum if sum < *p => sum,
    sum => sum - p,
});
operator!(Sub, sub, |a, b, p| if a < b { p - b + a } else { a - b });
operator!(Mul, mul, |a, b, p| a * b % p);
