//! The integers modulo a public number.

use std::sync::Arc;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use super::words;
use crate::Group;

/// The integers modulo an odd number from 3 to 2^4096. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BigUint", into = "BigUint")]
pub struct Ring(Arc<Constants>);

#[derive(Debug, PartialEq, Eq)]
struct Constants {
    modulus: BigUint,
    /// Its n words.
    words: Vec<u64>,
    /// ⌊2^(128·n)/modulus⌋, which has n + 1 words.
    reciprocal: Vec<u64>,
}

impl Ring {
    /// # Panics
    /// If the modulus is even or out of range.
    pub fn new(modulus: &BigUint) -> Self {
        Self::try_from(modulus.clone()).unwrap_or_else(|why| panic!("{why}"))
    }

    pub fn modulus(&self) -> &BigUint {
        &self.0.modulus
    }

    pub fn bits(&self) -> usize {
        self.0.modulus.bits() as usize
    }

    /// The modulus, lowest word first. A residue has as many words.
    pub fn words(&self) -> &[u64] {
        &self.0.words
    }

    /// Sets x to a big-endian number that fits it, and says whether that is a residue. Variable time.
    #[inline]
    pub fn read(&self, x: &mut [u64], bytes: &[u8]) -> bool {
        words::read(x, bytes);
        x.iter().rev().lt(self.words().iter().rev())
    }

    /// Takes the residue y from the residue x.
    #[inline]
    pub fn subtract(&self, x: &mut [u64], y: &[u64]) {
        let borrow = words::subtract(x, y);
        words::add_if(words::mask(borrow), x, self.words());
    }

    /// Adds x·y to a residue, without allocating. Neither factor has more words than the modulus.
    pub fn multiply_add(&self, sum: &mut [u64], x: &[u64], y: &[u64]) {
        const MOST: usize = Group::MAX_BITS as usize / 64;
        match (sum.len(), x.len(), y.len()) {
            (4, 4, 4) => self.add_product(4, &mut sum[..4], (&x[..4], &y[..4]), &mut [0; 8], &mut [0; 15]),
            (4, 4, 2) => self.add_product(4, &mut sum[..4], (&x[..4], &y[..2]), &mut [0; 6], &mut [0; 15]),
            (n, ..) => self.add_product(n, sum, (x, y), &mut [0; 2 * MOST][..2 * n], &mut [0; 3 * MOST + 3]),
        }
    }

    #[inline(always)]
    fn add_product(&self, n: usize, sum: &mut [u64], (x, y): (&[u64], &[u64]), wide: &mut [u64], scratch: &mut [u64]) {
        words::multiply(wide, x, y);
        words::add(wide, sum);
        self.reduce_top(n, wide, scratch);
        words::assign(sum, wide);
    }

    /// The words of scratch that [`Ring::reduce`] needs.
    pub(super) fn scratch_words(&self) -> usize {
        3 * (self.words().len() + 1)
    }

    /// Replaces x, of any length, with its residue, by reducing the top 2n words again and again.
    pub(super) fn reduce(&self, mut x: &mut [u64], scratch: &mut [u64]) {
        let n = self.words().len();
        while x.len() >= n {
            let start = x.len().saturating_sub(2 * n);
            // With constant lengths the loops unroll, which counts for the orders of 256 bits.
            match (n, x.len() - start) {
                (4, 8) => self.reduce_top(4, &mut x[start..][..8], &mut [0; 15]),
                (4, 6) => self.reduce_top(4, &mut x[start..][..6], &mut [0; 15]),
                _ => self.reduce_top(n, &mut x[start..], scratch),
            }
            if start == 0 {
                break;
            }
            x = &mut x[..start + n];
        }
    }

    /// Barrett's reduction (Handbook of Applied Cryptography, 14.42) of n to 2n words.
    #[inline(always)]
    fn reduce_top(&self, n: usize, x: &mut [u64], scratch: &mut [u64]) {
        let (modulus, (multiple, estimate)) = (&self.words()[..n], scratch.split_at_mut(n + 1));
        let (estimate, kept) = (&mut estimate[..x.len() + 2], x.len().min(n + 1));
        words::multiply(estimate, &x[n - 1..], &self.0.reciprocal[..=n]);
        words::multiply(multiple, &estimate[n + 1..], modulus);
        // The quotient's estimate is short by at most 2, so what is left fits n + 1 words.
        words::subtract(&mut x[..kept], multiple);
        words::subtract_if_possible(&mut x[..kept], modulus);
        words::subtract_if_possible(&mut x[..kept], modulus);
        x[n..].fill(0);
    }
}

impl TryFrom<BigUint> for Ring {
    type Error = &'static str;

    fn try_from(modulus: BigUint) -> Result<Self, Self::Error> {
        if !modulus.bit(0) || !(2..=Group::MAX_BITS).contains(&modulus.bits()) {
            return Err("a ring's modulus must be odd, and have from 2 to 4096 bits");
        }
        let words = modulus.to_u64_digits();
        let reciprocal = ((BigUint::from(1u8) << (128 * words.len())) / &modulus).to_u64_digits();
        Ok(Self(Arc::new(Constants { modulus, words, reciprocal })))
    }
}

impl From<Ring> for BigUint {
    fn from(ring: Ring) -> Self {
        ring.modulus().clone()
    }
}
