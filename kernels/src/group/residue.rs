//! Numbers modulo a curve's prime, so that the host's formulas read as algebra.

use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::BigUint;

use crate::secret::words;

/// Room for the sum of two numbers of 521 bits.
const WORDS: usize = 9;
type Words = [u64; WORDS];

fn words_of(number: &BigUint) -> Words {
    let mut digits = number.iter_u64_digits();
    std::array::from_fn(|_| digits.next().unwrap_or(0))
}

/// An odd p, with the constants of Montgomery's product for R = 2^(64·`length`).
#[derive(Debug, PartialEq, Eq)]
pub struct Modulus {
    number: BigUint,
    words: Words,
    length: usize,
    /// −1/p modulo 2^64.
    inverse: u64,
    r_squared: Words,
}

impl Modulus {
    pub fn new(p: &BigUint) -> Self {
        assert!(p.bit(0) && p.bits() < 64 * WORDS as u64, "p is odd, and 2p fits");
        let length = [4, 6].into_iter().find(|&length| p.bits() <= 64 * length as u64).unwrap_or(WORDS);
        let one = BigUint::from(1u8);
        let inverse = words_of(&p.modinv(&(&one << 64)).expect("p is odd"))[0].wrapping_neg();
        Self {
            number: p.clone(),
            words: words_of(p),
            length,
            inverse,
            r_squared: words_of(&((one << (128 * length)) % p)),
        }
    }

    /// x·y/R, for x and y below p.
    fn product(&self, x: &Words, y: &Words) -> Words {
        match self.length {
            4 => self.product_of::<4>(x, y),
            6 => self.product_of::<6>(x, y),
            _ => self.product_of::<WORDS>(x, y),
        }
    }

    /// The sum is below 2p after each word of x.
    fn product_of<const N: usize>(&self, x: &Words, y: &Words) -> Words {
        let mut sum = [0; WORDS + 2];
        let add_multiple = |sum: &mut [u64], factor: u64, number: &Words| {
            let mut carry = 0;
            for (word, &digit) in sum[..N].iter_mut().zip(number) {
                (*word, carry) = factor.carrying_mul_add(digit, *word, carry);
            }
            words::add(&mut sum[N..N + 2], &[carry]);
        };
        for &factor in &x[..N] {
            add_multiple(&mut sum, factor, y);
            let clearing = sum[0].wrapping_mul(self.inverse);
            add_multiple(&mut sum, clearing, &self.words);
            sum = std::array::from_fn(|index| if index <= N { sum[index + 1] } else { 0 });
        }
        words::subtract_if_possible(&mut sum[..=N], &self.words[..N]);
        std::array::from_fn(|index| sum[index])
    }
}

/// A number x below p, held as x·R mod p.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Residue {
    words: Words,
    p: &'static Modulus,
}

impl Residue {
    pub fn new(value: impl Into<BigUint>, p: &'static Modulus) -> Self {
        Self { words: p.product(&words_of(&(value.into() % &p.number)), &p.r_squared), p }
    }

    pub fn value(&self) -> BigUint {
        let plain = self.p.product(&self.words, &words_of(&1u8.into()));
        BigUint::from_bytes_le(plain.map(u64::to_le_bytes).as_flattened())
    }

    pub fn is_zero(&self) -> bool {
        self.words == [0; WORDS]
    }

    pub fn is_odd(&self) -> bool {
        self.value().bit(0)
    }

    /// Whether this is the larger of x and −x.
    pub fn is_large(&self) -> bool {
        self.value() > &self.p.number >> 1
    }

    pub fn square(&self) -> Self {
        self * self
    }

    /// For a small factor other than zero.
    pub fn times(&self, factor: u32) -> Self {
        (1..factor).fold(self.clone(), |sum, _| sum + self)
    }

    pub fn power(&self, exponent: &BigUint) -> Self {
        let powers = std::iter::successors(Some(Self::new(1u8, self.p)), |power| Some(power * self));
        let (powers, digits) = (Vec::from_iter(powers.take(16)), exponent.to_radix_be(16).into_iter().map(usize::from));
        digits.fold(powers[0].clone(), |power, digit| power.square().square().square().square() * &powers[digit])
    }

    /// Zero for zero.
    pub fn inverse(&self) -> Self {
        self.power(&(&self.p.number - 2u8))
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
        Residue { words: [0; WORDS], p: self.p } - self
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, |$a:ident, $b:ident, $p:ident| $value:expr) => {
        impl $trait<&Residue> for &Residue {
            type Output = Residue;

            fn $method(self, other: &Residue) -> Residue {
                let ($a, $b, $p) = (&self.words, &other.words, self.p);
                Residue { words: $value, p: $p }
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

operator!(Add, add, |a, b, p| {
    let mut sum = *a;
    words::add(&mut sum, b);
    words::subtract_if_possible(&mut sum, &p.words);
    sum
});
operator!(Sub, sub, |a, b, p| {
    let mut difference = *a;
    if words::subtract(&mut difference, b) {
        words::add(&mut difference, &p.words);
    }
    difference
});
operator!(Mul, mul, |a, b, p| p.product(a, b));

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Curve;

    #[test]
    fn agrees_with_plain_numbers_at_the_edges_of_words() {
        for curve in Curve::ALL.map(Curve::parameters) {
            let (p, one) = (&curve.p, BigUint::from(1u8));
            let edges = (0..p.bits()).step_by(32).map(|bits| &one << bits).chain(curve.generator.clone());
            let edges = Vec::from_iter(edges.flat_map(|x| [&x - 1u8, p - &x, x]).chain([p >> 1]));
            // It is the held form that meets the carries, so that goes to the edges too.
            let held = edges.iter().map(|x| Residue { words: words_of(x), p: &curve.modulus }.value());
            let numbers = Vec::from_iter(held.chain(edges.clone()));
            for a in &numbers {
                let x = curve.residue(a.clone());
                assert_eq!((x.value(), (-&x).value()), (a.clone(), (p - a) % p));
                assert_eq!((x.times(3).value(), x.power(&curve.q).value()), (a * 3u8 % p, a.modpow(&curve.q, p)));
                for b in &numbers {
                    let y = curve.residue(b.clone());
                    let expected = [a + b, a + p - b, a * b].map(|number| curve.residue(number).words);
                    assert_eq!([&x + &y, &x - &y, &x * &y].map(|found| found.words), expected);
                }
            }
        }
    }
}
