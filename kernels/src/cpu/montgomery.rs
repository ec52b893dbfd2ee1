//! The Montgomery product a·b/R mod p, on numbers below 2p.

use num_bigint::BigUint;

use super::lanes::Lanes;
use super::rows::limbs_of;

pub struct Montgomery<L: Lanes> {
    lanes: L,
    modulus: Vec<L::Word>,
    /// −1/p modulo the limbs' base.
    inverse: u64,
}

pub struct Scratch<L: Lanes> {
    quotient: Vec<L::Word>,
    copy: Vec<L::Word>,
}

impl<L: Lanes> Montgomery<L> {
    pub fn new(lanes: L, p: &BigUint) -> Self {
        let limbs = (p.bits() + 2).div_ceil(L::LIMB_BITS.into()) as usize;
        let modulus = limbs_of(&p.to_bytes_be(), L::LIMB_BITS).take(limbs).map(|limb| lanes.splat(limb)).collect();
        let low = p.iter_u64_digits().next().expect("the modulus is odd");
        let inverse = (0..5).fold(low, |x, _| x.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(x))));
        Self { lanes, modulus, inverse: inverse.wrapping_neg() & ((1 << L::LIMB_BITS) - 1) }
    }

    pub fn limbs(&self) -> usize {
        self.modulus.len()
    }

    pub fn limb_bits(&self) -> u32 {
        L::LIMB_BITS
    }

    pub fn scratch(&self) -> Scratch<L> {
        Scratch { quotient: self.modulus.clone(), copy: self.modulus.clone() }
    }

    pub fn multiply(&self, a: &mut [L::Word], b: &[L::Word], scratch: &mut Scratch<L>) {
        self.product(a, b, &mut scratch.quotient);
    }

    pub fn square(&self, a: &mut [L::Word], scratch: &mut Scratch<L>) {
        scratch.copy.copy_from_slice(&a[..self.limbs()]);
        self.product(a, &scratch.copy, &mut scratch.quotient);
    }

    fn product(&self, a: &mut [L::Word], b: &[L::Word], m: &mut [L::Word]) {
        let (lanes, n, p) = (self.lanes, self.limbs(), &self.modulus);
        lanes.enter(
            #[inline(always)]
            move || {
                let (mask, zero) = (lanes.splat((1 << L::LIMB_BITS) - 1), lanes.zero_sum());
                let mut sum = zero;
                for k in 0..2 * n {
                    let (from, to) = ((k + 1).saturating_sub(n), (k + 1).min(n));
                    if k < n {
                        m[k] = lanes.splat(0);
                    }
                    let mut other = zero;
                    let product = a[from..to].iter().zip(b[from..to].iter().rev());
                    for ((&a, &b), (&m, &p)) in product.zip(m[from..to].iter().zip(p[from..to].iter().rev())) {
                        (sum, other) = (lanes.multiply_add(sum, a, b), lanes.multiply_add(other, m, p));
                    }
                    sum = lanes.add_sums(sum, other);
                    let limb = lanes.and(lanes.low_word(sum), mask);
                    if k < n {
                        m[k] =
                            lanes.and(lanes.low_word(lanes.multiply_add(zero, limb, lanes.splat(self.inverse))), mask);
                        sum = lanes.multiply_add(sum, m[k], p[0]);
                    } else {
                        a[k - n] = limb;
                    }
                    sum = lanes.carry(sum, L::LIMB_BITS);
                }
            },
        );
    }
}
