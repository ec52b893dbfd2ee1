//! Primality of numbers that an opponent may have chosen.

use num_bigint::BigUint;
use num_traits::One;
use rand::Rng;
use rayon::prelude::*;

/// A composite number passes one round with probability at most 1/4.
const ROUNDS: usize = 64;

/// The test of Miller and Rabin, with secret random bases.
pub fn is_prime(n: &BigUint) -> bool {
    if n.bits() <= 2 || !n.bit(0) {
        return n.bits() == 2;
    }
    // n − 1 = odd·2^twos
    let minus_one = n - 1u8;
    let twos = minus_one.trailing_zeros().expect("n is above 1");
    let passes = |_| {
        let mut bytes = vec![0; n.bits() as usize / 8 + 17];
        rand::rng().fill_bytes(&mut bytes);
        let x = (BigUint::from_bytes_be(&bytes) % (n - 3u8) + 2u8).modpow(&(&minus_one >> twos), n);
        x.is_one() || std::iter::successors(Some(x), |x| Some(x * x % n)).take(twos as usize).any(|x| x == minus_one)
    };
    (0..ROUNDS).into_par_iter().all(passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_trial_division_and_refuses_strong_pseudoprimes() {
        for n in 0u32..2100 {
            assert_eq!(is_prime(&n.into()), n > 1 && (2..n).all(|d| n % d != 0), "{n}");
        }
        assert!(!is_prime(&3_825_123_056_546_413_051u64.into()));
        assert!(is_prime(&((BigUint::one() << 255) - 19u8)));
    }
}
