//! The monic polynomial with given roots modulo p, by a product tree. Variable time.
//!
//! Each product is exact over the integers: a number-theoretic transform modulo enough primes of 62 bits, and then the
//! Chinese remainder theorem straight into Z_p, as in [`crate::matrix`].

use num_bigint::BigUint;
use num_traits::{One, ToPrimitive};
use rayon::prelude::*;

use crate::Result;

/// Every prime is 1 modulo 2^`TWOS`, which is the longest transform.
const TWOS: u32 = 24;
/// Small products are done so many coefficients at a time, and big ones are converted so.
const CHUNK: usize = 1 << 10;

/// Arithmetic modulo a prime below 2^62, with Montgomery's R = 2^64. Values are below 2q.
struct Field {
    q: u64,
    /// 1/q mod R.
    inverse: u64,
    /// The roots of unity in bit-reversed order, times R; and their inverses.
    roots: [Vec<u64>; 2],
    /// 2^(64·i)·R for each word of a coefficient, below q.
    word_weights: Vec<u64>,
    /// (Q/q)^−1·R², for the product Q of all the primes.
    scale: u64,
}

fn power(base: u64, exponent: u64, q: u64) -> u64 {
    let product = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(q)) as u64;
    (0..64).rev().fold(1, |x, bit| product(product(x, x), if exponent >> bit & 1 == 1 { base } else { 1 }))
}

/// 1/x mod 2^64, for an odd x. Newton's iteration doubles the correct bits.
fn word_inverse(x: u64) -> u64 {
    (0..5).fold(x, |y: u64, _| y.wrapping_mul(2u64.wrapping_sub(x.wrapping_mul(y))))
}

/// With q = k·2^`TWOS` + 1, a number of order 2^`TWOS`, if q is prime. These bases decide that below 2^64.
fn root_of_unity(q: u64) -> Option<u64> {
    const BASES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
    let twos = (q - 1).trailing_zeros();
    let passes = |&base: &u64| {
        power(base, (q - 1) >> twos, q) == 1 || (1..=twos).any(|shift| power(base, (q - 1) >> shift, q) == q - 1)
    };
    let is_prime = BASES.iter().all(|&base| power(base, q - 1, q) == 1) && BASES.iter().all(passes);
    let non_square = || (2..).find(|&x| power(x, q / 2, q) == q - 1);
    is_prime.then(non_square).flatten().map(|x| power(x, q >> TWOS, q))
}

impl Field {
    fn new(q: u64, root: u64, whole: &BigUint, words: usize, longest: usize) -> Self {
        let times_r = |x: u64| ((u128::from(x) << 64) % u128::from(q)) as u64;
        let cofactor = (whole / q % q).to_u64().expect("it is below q");
        let word_weights = std::iter::successors(Some(times_r(1)), |&x| Some(times_r(x))).take(words).collect();
        let scale = times_r(times_r(power(cofactor, q - 2, q)));
        let mut field = Self { q, inverse: word_inverse(q), roots: Default::default(), word_weights, scale };
        field.roots = [root, power(root, q - 2, q)].map(|root| {
            let mut roots = vec![times_r(1)];
            while 2 * roots.len() < longest {
                let factor = times_r(power(root, (1 << TWOS) / (4 * roots.len() as u64), q));
                let next = Vec::from_iter(roots.iter().map(|&x| field.least(field.product(x, factor))));
                roots.extend(next);
            }
            roots
        });
        field
    }

    /// x/R, for x below q·R.
    #[inline(always)]
    fn reduce(&self, x: u128) -> u64 {
        let multiple = u128::from((x as u64).wrapping_mul(self.inverse)) * u128::from(self.q);
        (x >> 64) as u64 + self.q - (multiple >> 64) as u64
    }

    #[inline(always)]
    fn product(&self, a: u64, b: u64) -> u64 {
        self.reduce(u128::from(a) * u128::from(b))
    }

    /// From below 4q to below 2q.
    #[inline(always)]
    fn trim(&self, x: u64) -> u64 {
        x.min(x.wrapping_sub(2 * self.q))
    }

    #[inline(always)]
    fn least(&self, x: u64) -> u64 {
        x.min(x.wrapping_sub(self.q))
    }

    fn residue(&self, words: &[u64]) -> u64 {
        // The sum's two halves are kept apart, so that nothing carries.
        let (low, high) = words.iter().zip(&self.word_weights).fold((0u128, 0u128), |(low, high), (&word, &weight)| {
            let product = u128::from(word) * u128::from(weight);
            (low + u128::from(product as u64), high + (product >> 64))
        });
        let (top, weights) = (high + (low >> 64), &self.word_weights);
        let rest = self.reduce((top >> 64) * u128::from(weights[1]) + u128::from(low as u64));
        self.trim(rest + self.product(top as u64, weights[0]))
    }

    /// From coefficients to the values at the roots of unity. `block` counts the blocks of this length.
    fn forward(&self, values: &mut [u64], block: usize) {
        let ((left, right), root) = (values.split_at_mut(values.len() / 2), self.roots[0][block]);
        for (x, y) in left.iter_mut().zip(&mut *right) {
            let turned = self.product(*y, root);
            (*x, *y) = (self.trim(*x + turned), self.trim(*x + 2 * self.q - turned));
        }
        if left.len() > 1 {
            self.forward(left, 2 * block);
            self.forward(right, 2 * block + 1);
        }
    }

    /// The inverse, times the length.
    fn backward(&self, values: &mut [u64], block: usize) {
        let ((left, right), root) = (values.split_at_mut(values.len() / 2), self.roots[1][block]);
        if left.len() > 1 {
            self.backward(left, 2 * block);
            self.backward(right, 2 * block + 1);
        }
        for (x, y) in left.iter_mut().zip(right) {
            (*x, *y) = (self.trim(*x + *y), self.product(*x + 2 * self.q - *y, root));
        }
    }

    /// For each two neighbours X^half + a and X^half + b, the digits of a·b + X^half·(a + b).
    fn merge(&self, coefficients: &[u64], words: usize, half: usize) -> Vec<u64> {
        let count = coefficients.len() / words;
        let (mut digits, mut other) = (vec![0; count.next_multiple_of(2 * half)], vec![0; 2 * half]);
        // The backward transform multiplies by its length, whose inverse is −(q − 1)/length.
        let scale = self.product(self.scale, self.q - self.q / (2 * half as u64));
        let scale = self.least(self.product(scale, self.word_weights[1]));
        for (product, pair) in digits.chunks_mut(2 * half).zip(coefficients.chunks(2 * half * words)) {
            let (a, b) = pair.split_at(half * words);
            other.fill(0);
            for (values, factor) in [(&mut *product, a), (&mut other[..], b)] {
                values.iter_mut().zip(factor.chunks_exact(words)).for_each(|(x, words)| *x = self.residue(words));
                values[factor.len() / words] = 1;
                self.forward(values, 0);
            }
            // Modulo X^(2·half) − 1, the leading 1 of a full product lands on the constant.
            let wrapped = if b.len() == a.len() { self.product(1, 1) } else { 0 };
            for (x, &y) in product.iter_mut().zip(&other) {
                *x = self.product(self.product(*x, y) + 2 * self.q - wrapped, scale);
            }
            self.backward(product, 0);
        }
        digits
    }
}

struct Tree {
    p: Vec<u64>,
    fields: Vec<Field>,
    /// For each word, that word of (Q/q_k)·2^128 mod p for each k, and of −Q·2^128 mod p.
    lifts: Vec<Vec<u64>>,
}

impl Tree {
    fn new(p: &BigUint, longest: usize) -> Self {
        let (mut primes, mut whole) = (Vec::new(), BigUint::one());
        let mut candidates = (1..1u64 << (62 - TWOS)).rev().map(|k| k << TWOS | 1);
        // An exact coefficient is below Q/4.
        while whole < p * p * (4 * longest) {
            primes.extend(candidates.find_map(|q| Some((q, root_of_unity(q)?))));
            whole *= primes[primes.len() - 1].0;
        }
        let words = p.iter_u64_digits().len();
        let lifts = primes.iter().map(|(q, _)| &whole / q).chain([p - &whole % p]).map(|lift| (lift << 128u8) % p);
        let lifts: Vec<Vec<u64>> = lifts.map(|lift| lift.to_u64_digits()).collect();
        Self {
            p: p.to_u64_digits(),
            fields: primes.par_iter().map(|&(q, root)| Field::new(q, root, &whole, words.max(2), longest)).collect(),
            lifts: (0..words).map(|i| lifts.iter().map(|lift| lift.get(i).copied().unwrap_or(0)).collect()).collect(),
        }
    }

    /// Replaces each two neighbouring polynomials of degree `half` by their product. The last may be shorter.
    fn merge(&self, coefficients: &mut [u64], half: usize) {
        let words = self.p.len();
        let digits: Vec<Vec<u64>> =
            self.fields.par_iter().map(|field| field.merge(coefficients, words, half)).collect();
        coefficients.par_chunks_mut(CHUNK * words).enumerate().for_each(|(chunk, coefficients)| {
            let (mut column, mut sum) = (vec![0; digits.len() + 1], vec![0; words + 3]);
            for (index, coefficient) in (chunk * CHUNK..).zip(coefficients.chunks_exact_mut(words)) {
                column.iter_mut().zip(&digits).for_each(|(digit, digits)| *digit = digits[index]);
                self.lift(&mut column, &mut sum);
                coefficient.copy_from_slice(&sum[2..][..words]);
            }
        });
    }

    /// Leaves Σ t_k·Q/q_k − α·Q mod p from word 2 of `sum` on. The last of the digits is room for α.
    fn lift(&self, digits: &mut [u64], sum: &mut [u64]) {
        // The primes lie within 2^−20 of 2^62, so dividing by that instead leaves α's error far below 1/4.
        let (alpha, words) = (digits[..self.fields.len()].iter().map(|&t| t >> 32).sum::<u64>(), self.p.len());
        digits[self.fields.len()] = (alpha + (1 << 29)) >> 30;
        let mut carry = 0u128;
        for (word, lifts) in sum.iter_mut().zip(&self.lifts) {
            let (low, high) = digits.iter().zip(lifts).fold((carry, 0u128), |(low, high), (&digit, &lift)| {
                let product = u128::from(digit) * u128::from(lift);
                (low + u128::from(product as u64), high + (product >> 64))
            });
            (*word, carry) = (low as u64, high + (low >> 64));
        }
        sum[words..].copy_from_slice(&[carry as u64, (carry >> 64) as u64, 0]);
        // Two words of Montgomery's reduction leave less than 2p.
        let inverse = word_inverse(self.p[0]).wrapping_neg();
        for step in 0..2 {
            let (factor, mut carry) = (u128::from(sum[step].wrapping_mul(inverse)), 0);
            for (i, word) in sum[step..].iter_mut().enumerate() {
                carry += u128::from(*word) + factor * u128::from(self.p.get(i).copied().unwrap_or(0));
                (*word, carry) = (carry as u64, carry >> 64);
            }
        }
        if sum[words + 2] != 0 || sum[2..][..words].iter().rev().ge(self.p.iter().rev()) {
            let mut borrow = 0;
            for (word, &p) in sum[2..].iter_mut().zip(&self.p) {
                borrow += i128::from(*word) - i128::from(p);
                (*word, borrow) = (borrow as u64, borrow >> 64);
            }
        }
    }
}

/// The coefficients of Π (X − root) modulo an odd p, the constant first. All are big-endian and as wide as p.
/// `progress` is told the share that is done, and may stop the work.
///
/// # Panics
/// If there are more than 2^24 roots.
pub fn from_roots(p: &BigUint, roots: &[u8], mut progress: impl FnMut(f64) -> Result<()>) -> Result<Vec<u8>> {
    let (width, words) = (p.bits().div_ceil(8) as usize, p.iter_u64_digits().len());
    let count = roots.len() / width;
    let levels = count.next_power_of_two().ilog2();
    assert!(levels <= TWOS, "there are too many roots");
    // A polynomial's leading 1 is not stored.
    let mut coefficients = vec![0; count * words];
    coefficients.par_chunks_mut(words).zip(roots.par_chunks(width)).for_each(|(constant, root)| {
        let negated = (p - BigUint::from_bytes_be(root) % p) % p;
        constant.iter_mut().zip(negated.iter_u64_digits()).for_each(|(word, digit)| *word = digit);
    });
    let tree = Tree::new(p, 1 << levels);
    for level in 0..levels {
        progress(f64::from(level) / f64::from(levels))?;
        // A last polynomial without a neighbour stays as it is.
        let (half, rest) = (1 << level, count % (2 << level));
        let paired = &mut coefficients[..(if rest > half { count } else { count - rest }) * words];
        paired.par_chunks_mut(CHUNK.max(2 * half) * words).for_each(|part| tree.merge(part, half));
    }
    let mut bytes = vec![0; (count + 1) * width];
    for (bytes, words) in bytes.chunks_exact_mut(width).zip(coefficients.chunks_exact(words).chain([&[1][..]])) {
        bytes.rchunks_mut(8).zip(words).for_each(|(bytes, word)| {
            bytes.copy_from_slice(&word.to_be_bytes()[8 - bytes.len()..]);
        });
    }
    Ok(bytes)
}
