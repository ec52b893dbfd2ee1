//! The residue number system: primes of 13 bits, and the way from their residues back to a number modulo p.
//!
//! Let Q be the primes' product, and |v| < Q/8. With the digits t_k ≡ v·(Q/q_k)^−1 mod q_k, and α the integer nearest
//! to Σ t_k/q_k, v = Σ t_k·Q/q_k − α·Q. The same sum with its big factors taken modulo p is congruent to v and only
//! some 21 bits wider than p. That is *reducing* v, and the residues of the result are a product with a constant table.

use num_bigint::BigUint;
use num_traits::{One, ToPrimitive};

use crate::{Error, Result};

/// Every prime is smaller.
pub const PRIME_LIMIT: i32 = 10_240;
/// No residue is larger in magnitude: half a prime, and the slack of a quotient found in single precision.
pub const RESIDUE_LIMIT: i32 = PRIME_LIMIT / 2 + 400;
/// So many products of reduced numbers may be summed before they are reduced.
pub const MOST_TERMS: usize = 32;
/// α is summed in fixed point, with so many bits after the point.
pub const FRACTION_BITS: u32 = 22;
/// Rounding the weights moves Σ t_k/q_k by at most 512·`RESIDUE_LIMIT`/2^23 < 3/8, and v/Q by less than 1/8.
const MOST_PRIMES: usize = 512;
/// Makes a digit positive.
const DIGIT_BIAS: i64 = 1 << 13;

/// Laid out as its namesake in `matrix.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prime {
    pub q: i32,
    /// (Q/q)^−1 mod q.
    pub inverse: i32,
    /// 1/q in fixed point.
    pub weight: i32,
}

pub struct Basis {
    pub p: BigUint,
    /// The bytes of a number on its way in.
    pub width: usize,
    /// An even number of them.
    pub primes: Vec<Prime>,
    /// Q/q_k mod p for each k, then −Q mod p.
    lifts: Vec<BigUint>,
    /// What takes the digits' bias out again.
    unbias: BigUint,
}

/// The residue of least magnitude.
pub fn centred(value: i32, q: i32) -> i32 {
    (value + q / 2).rem_euclid(q) - q / 2
}

fn residue(value: &BigUint, q: i32) -> i32 {
    centred((value % q as u32).to_i32().expect("it is below q"), q)
}

impl Basis {
    pub fn new(p: &BigUint) -> Result<Self> {
        let width = p.bits().div_ceil(8) as usize;
        let is_prime = |&q: &i32| (2..q).take_while(|d| d * d <= q).all(|d| q % d != 0);
        let (mut moduli, mut whole) = (Vec::new(), BigUint::one());
        for q in (2..PRIME_LIMIT).rev().filter(is_prime).take(MOST_PRIMES) {
            moduli.push(q);
            whole *= q as u32;
            // A reduced number has a digit for each prime, and α. A row of the matrix sums less than `MOST_TERMS` do.
            let reduced = BigUint::from((moduli.len() + 1) * RESIDUE_LIMIT as usize) << (8 * width);
            if moduli.len() % 2 == 0 && whole > &reduced * &reduced * (8 * MOST_TERMS) {
                return Ok(Self::of(p, width, &moduli, &whole));
            }
        }
        Err(Error::Group(format!("a modulus of {} bits is too wide for the matrix product", p.bits())))
    }

    fn of(p: &BigUint, width: usize, moduli: &[i32], whole: &BigUint) -> Self {
        let prime = |&q: &i32| {
            let inverse = (whole / q as u32).modinv(&(q as u32).into()).expect("the primes differ");
            Prime { q, inverse: residue(&inverse, q), weight: ((1 << FRACTION_BITS) + q / 2) / q }
        };
        let lifts: Vec<BigUint> = moduli.iter().map(|&q| whole / q as u32 % p).chain([p - whole % p]).collect();
        let unbias = p - lifts.iter().sum::<BigUint>() * DIGIT_BIAS as u64 % p;
        Self { p: p.clone(), width, primes: moduli.iter().map(prime).collect(), lifts, unbias }
    }

    /// For each prime, the factors of the digits and of α in a reduced number.
    pub fn reducing_table(&self) -> Vec<Vec<i16>> {
        let row = |prime: &Prime| self.lifts.iter().map(|lift| residue(lift, prime.q) as i16).collect();
        self.primes.iter().map(row).collect()
    }

    /// For each prime, the first `count` powers of `base`, which is at most 2^16.
    pub fn powers_table(&self, base: i32, count: usize) -> Vec<Vec<i16>> {
        let powers = |q| std::iter::successors(Some(1), move |power| Some(centred(power * base, q)));
        self.primes.iter().map(|prime| powers(prime.q).take(count).map(|power| power as i16).collect()).collect()
    }

    /// The bytes of a number on its way out.
    pub fn wide_width(&self) -> usize {
        self.width.next_multiple_of(8) + 8
    }

    /// Writes a big-endian number that is congruent modulo p to the one with these residues, in constant time.
    pub fn decode(&self, residues: &[i16], wide: &mut [u8]) {
        let mut columns = vec![0u128; self.wide_width() / 8];
        let mut add = |factor: i64, number: &BigUint| {
            let words = columns.iter_mut().zip(number.iter_u64_digits());
            words.for_each(|(column, word)| *column += u128::from(factor as u64) * u128::from(word));
        };
        let mut alpha = 1 << (FRACTION_BITS - 1);
        for ((prime, lift), &residue) in self.primes.iter().zip(&self.lifts).zip(residues) {
            let (product, q) = (i64::from(residue) * i64::from(prime.inverse), i64::from(prime.q));
            let digit = product - ((product * ((1 << 40) / q) + (1 << 39)) >> 40) * q;
            alpha += digit * i64::from(prime.weight);
            add(digit + DIGIT_BIAS, lift);
        }
        add((alpha >> FRACTION_BITS) + DIGIT_BIAS, &self.lifts[self.primes.len()]);
        add(1, &self.unbias);
        let mut carry = 0;
        for (bytes, column) in wide.rchunks_exact_mut(8).zip(columns.iter()) {
            carry += column;
            bytes.copy_from_slice(&(carry as u64).to_be_bytes());
            carry >>= 64;
        }
    }
}
