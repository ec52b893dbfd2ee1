//! A group's parameters, with slow host arithmetic that shares no code with the kernels.

use num_bigint::BigUint;
use num_traits::{One, Zero};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The subgroup of order q that g generates modulo p.
///
/// An element is encoded as [`Group::element_bytes`] big-endian bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    p: BigUint,
    q: BigUint,
    g: BigUint,
}

impl Group {
    /// The widest modulus that the kernels take.
    pub const MAX_BITS: u64 = 4096;

    /// Checks that p and q are odd, that 1 < g < p and that g^q = 1. Primality is the caller's business.
    pub fn modp(p: BigUint, q: BigUint, g: BigUint) -> Result<Self> {
        let refuse = |why: &str| Err(Error::Group(why.to_owned()));
        if p.bits() > Self::MAX_BITS {
            return refuse("the modulus has more than 4096 bits");
        }
        if !p.bit(0) || !q.bit(0) || q >= p {
            return refuse("the modulus and the order must be odd, and the order the smaller");
        }
        if g.bits() < 2 || g >= p || !g.modpow(&q, &p).is_one() {
            return refuse("the generator does not have the stated order");
        }
        Ok(Self { p, q, g })
    }

    pub fn modulus(&self) -> &BigUint {
        &self.p
    }

    pub fn order(&self) -> &BigUint {
        &self.q
    }

    pub fn element_bytes(&self) -> usize {
        self.p.bits().div_ceil(8) as usize
    }

    pub fn generator(&self) -> Vec<u8> {
        self.encode(&self.g)
    }

    pub fn identity(&self) -> Vec<u8> {
        self.encode(&BigUint::one())
    }

    /// An element outside the subgroup, and its q-th power: −g, and −1 because q is odd.
    pub fn outsider(&self) -> (Vec<u8>, Vec<u8>) {
        (self.encode(&(&self.p - &self.g)), self.encode(&(&self.p - 1u8)))
    }

    /// Whether the group is too small to rely on: a modulus below 2048 bits or an order below 224.
    pub fn is_weak(&self) -> bool {
        self.p.bits() < 2048 || self.q.bits() < 224
    }

    /// −x modulo q.
    pub fn negate(&self, x: &BigUint) -> BigUint {
        if x.is_zero() || *x >= self.q { (&self.q - x % &self.q) % &self.q } else { &self.q - x }
    }

    /// Whether `element` encodes some x with 0 < x < p and x^q = 1.
    pub fn contains(&self, element: &[u8]) -> bool {
        let x = BigUint::from_bytes_be(element);
        !x.is_zero() && x < self.p && x.modpow(&self.q, &self.p).is_one()
    }

    /// a·b, on the host.
    pub fn multiply(&self, a: &[u8], b: &[u8]) -> Vec<u8> {
        self.encode(&(BigUint::from_bytes_be(a) * BigUint::from_bytes_be(b) % &self.p))
    }

    /// base^exponent, on the host, in variable time.
    pub fn power(&self, base: &[u8], exponent: &BigUint) -> Vec<u8> {
        self.encode(&BigUint::from_bytes_be(base).modpow(exponent, &self.p))
    }

    /// # Panics
    /// If `value` is wider than the modulus.
    pub fn encode(&self, value: &BigUint) -> Vec<u8> {
        let mut bytes = value.to_bytes_le();
        assert!(bytes.len() <= self.element_bytes(), "the value is wider than the modulus");
        bytes.resize(self.element_bytes(), 0);
        bytes.reverse();
        bytes
    }
}
