//! Jacobi's symbol, by the division steps of Bernstein and Yang with a sum in place of their difference.
//!
//! Three moves keep (g | f), up to a sign that the low bits of f and g decide:
//!
//! | move | the sign changes if |
//! |---|---|
//! | g ← g + w·f | never |
//! | g ← g/2 | f is 3 or 5 modulo 8 |
//! | f ↔ g, both odd | both are 3 modulo 4 |
//!
//! So 62 halvings can be planned on one word of each number, and applied to the rest as a matrix. The answer is right
//! whichever moves are chosen; the choice only brings f down to 1, in about three halvings for each bit.

use std::mem::swap;

use num_bigint::BigUint;
use num_traits::One;

/// The last of them still sees three true bits of f.
const HALVINGS: u32 = 62;

/// The plan for the low words, and what it carries from round to round.
struct Steps {
    /// About how many bits f has more than g.
    lead: i64,
    is_negative: bool,
}

impl Steps {
    /// The rows that give 2^62 times the new f and g from the old. Each row adds up to at most 2^62.
    fn plan(&mut self, mut f: u64, mut g: u64) -> [[u64; 2]; 2] {
        let (mut for_f, mut for_g, mut left) = ([1, 0], [0, 1], HALVINGS);
        loop {
            let zeros = (g | 1 << left).trailing_zeros();
            (g, for_f, left) = (g >> zeros, for_f.map(|entry| entry << zeros), left - zeros);
            self.lead -= i64::from(zeros);
            self.is_negative ^= u64::from(zeros) & (f >> 1 ^ f >> 2) & 1 == 1;
            if left == 0 {
                return [for_f, for_g];
            }
            if self.lead < 0 {
                self.lead = -self.lead;
                swap(&mut f, &mut g);
                swap(&mut for_f, &mut for_g);
                self.is_negative ^= f & g & 2 != 0;
            }
            // w = −g/f, which clears up to six bits of g. Modulo 64, 1/f is f·(2 − f²).
            let bits = (self.lead + 1).min(left.min(6).into());
            let w = f.wrapping_mul(g).wrapping_mul(f.wrapping_mul(f).wrapping_sub(2)) & ((1 << bits) - 1);
            g = g.wrapping_add(f.wrapping_mul(w));
            for_g = [0, 1].map(|i| for_g[i] + w * for_f[i]);
        }
    }
}

/// Word i of f and g, from the lowest on. Neither grows past the larger of the two.
fn apply(rows: [[u64; 2]; 2], words: &mut [[u64; 2]]) {
    let sums = |[f, g]: [u64; 2]| rows.map(|[a, b]| u128::from(a) * u128::from(f) + u128::from(b) * u128::from(g));
    let mut low = sums(words[0]);
    for i in 0..words.len() {
        let next = sums(words.get(i + 1).copied().unwrap_or_default());
        let high = [0, 1].map(|j| next[j] + (low[j] >> 64));
        words[i] = [0, 1].map(|j| (low[j] as u64) >> HALVINGS | (high[j] as u64) << (64 - HALVINGS));
        low = high;
    }
}

/// Whether (x | n) = 1, for an odd n. Variable time.
pub fn is_one(x: &BigUint, n: &BigUint) -> bool {
    // No bound on the steps is proven. This is twice what a random number takes, and any other gets the slow way.
    let rounds = 6 * x.bits().max(n.bits()) / u64::from(HALVINGS) + 8;
    by_division_steps(x, n, rounds).unwrap_or_else(|| by_reciprocity(x.clone(), n.clone()))
}

fn by_division_steps(x: &BigUint, n: &BigUint, rounds: u64) -> Option<bool> {
    let mut words = vec![[0; 2]; x.bits().max(n.bits()).div_ceil(64) as usize];
    for (side, number) in [n, x].into_iter().enumerate() {
        words.iter_mut().zip(number.iter_u64_digits()).for_each(|(words, word)| words[side] = word);
    }
    let mut steps = Steps { lead: -1, is_negative: false };
    for _ in 0..rounds {
        apply(steps.plan(words[0][0], words[0][1]), &mut words);
        while words.pop_if(|top| *top == [0, 0]).is_some() {}
        if let [[1, _]] = words[..] {
            return Some(!steps.is_negative);
        }
    }
    None
}

fn by_reciprocity(mut g: BigUint, mut f: BigUint) -> bool {
    let mut is_negative = false;
    while let Some(zeros) = g.trailing_zeros() {
        g >>= zeros;
        is_negative ^= (zeros % 2 == 1 && f.bit(1) != f.bit(2)) ^ (f.bit(1) && g.bit(1));
        (g, f) = (f % &g, g);
    }
    f.is_one() && !is_negative
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha20Rng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// By the definition: the product over n's prime factors of whether x is a square.
    fn symbol(x: u64, n: u64) -> i32 {
        let Some(p) = (3..=n).find(|&p| n.is_multiple_of(p)) else { return 1 };
        let legendre = (1..p).filter(|root| root * root % p == x % p).count() as i32 - i32::from(!x.is_multiple_of(p));
        legendre * symbol(x, n / p)
    }

    #[test]
    fn small_symbols_match_the_definition() {
        for (x, n) in (1..200).step_by(2).flat_map(|n| (0..2 * n).map(move |x| (x, n))) {
            assert_eq!(is_one(&x.into(), &n.into()), symbol(x, n) == 1, "({x} | {n})");
            assert_eq!(by_reciprocity(x.into(), n.into()), symbol(x, n) == 1, "({x} | {n})");
        }
    }

    #[test]
    fn large_symbols_match_eulers_criterion() {
        let mut rng = ChaCha20Rng::seed_from_u64(1);
        let power = |bits: usize| BigUint::one() << bits;
        for p in [power(64) - 59u8, power(255) - 19u8, power(521) - 1u8, power(1024) - 105u8, power(1279) - 1u8] {
            let edges = (0..p.bits() as usize).step_by(31).flat_map(|bit| [power(bit), &p - power(bit)]);
            let mut bytes = [0; 200];
            let random = (0..40).map(|_| {
                rng.fill_bytes(&mut bytes);
                BigUint::from_bytes_le(&bytes) % &p
            });
            for x in edges.chain(random) {
                let is_square = x.modpow(&(&p >> 1), &p).is_one();
                assert_eq!(by_division_steps(&x, &p, p.bits()), Some(is_square), "({x} | {p})");
                assert_eq!(by_reciprocity(x, p.clone()), is_square);
            }
        }
    }
}
