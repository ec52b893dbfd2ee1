//! The Montgomery product a·b/R mod p, where R = β^n ≥ 4p.
//!
//! Operands and results lie in [0, 2p), because (4p² + R·p)/R ≤ 2p. With balanced limbs |m| is at most about R/2,
//! and they lie in (−p, p).

use num_bigint::BigUint;

use super::karatsuba;
use super::lanes::{self, Lanes};
use super::leaf::{LowBlock, MAX_DEPTH};
use super::limbs::limbs_of;
use super::toeplitz::{Cyclic, Toeplitz};

/// A [`Montgomery`] of any leaf size. Operands may be longer than [`Multiplier::limbs`]; the rest is not touched.
pub trait Multiplier<L: Lanes>: Send + Sync {
    fn limbs(&self) -> usize;
    fn multiply(&self, a: &mut [L::Word], b: &[L::Word], scratch: &mut Scratch<L>);
    fn square(&self, a: &mut [L::Word], scratch: &mut Scratch<L>);
}

/// Lanes with their two leaf sizes: one that just fits moduli of 2^k bits, and one that just fits those of 3·2^k.
pub trait Tuned: Lanes {
    fn multiplier(self, p: &BigUint) -> Box<dyn Multiplier<Self>>;
}

#[cfg(any(target_arch = "x86_64", test))]
impl<I: lanes::Instructions> Tuned for lanes::Ifma<I> {
    fn multiplier(self, p: &BigUint) -> Box<dyn Multiplier<Self>> {
        shortest::<Self, 11, 8>(self, p)
    }
}

#[cfg(target_arch = "x86_64")]
impl Tuned for lanes::Avx2 {
    fn multiplier(self, p: &BigUint) -> Box<dyn Multiplier<Self>> {
        shortest::<Self, 12, 9>(self, p)
    }
}

impl Tuned for lanes::Portable {
    fn multiplier(self, p: &BigUint) -> Box<dyn Multiplier<Self>> {
        shortest::<Self, 9, 7>(self, p)
    }
}

/// The multiplier with the fewest limbs, among those with leaves of A or B limbs.
fn shortest<L: Lanes, const A: usize, const B: usize>(lanes: L, p: &BigUint) -> Box<dyn Multiplier<L>> {
    if limbs::<L>(p, A) <= limbs::<L>(p, B) {
        Box::new(Montgomery::<L, A>::new(lanes, p))
    } else {
        Box::new(Montgomery::<L, B>::new(lanes, p))
    }
}

/// The least n = leaf·2^d with β^n ≥ 4p.
fn limbs<L: Lanes>(p: &BigUint, leaf: usize) -> usize {
    leaf * (p.bits() as usize + 2).div_ceil(leaf * L::LIMB_BITS as usize).next_power_of_two()
}

pub struct Scratch<L: Lanes> {
    words: Vec<L::Word>,
    digits: Vec<L::Digit>,
    sums: Vec<L::Sum>,
}

impl<L: Lanes> Scratch<L> {
    pub fn new(lanes: L, limbs: usize) -> Self {
        let zero = lanes.zero();
        Self {
            words: vec![lanes.splat(0); 2 * limbs],
            digits: vec![lanes.low(zero); 4 * limbs],
            sums: vec![zero; limbs],
        }
    }
}

struct Montgomery<L: Lanes, const H: usize> {
    lanes: L,
    blocks: usize,
    low_block: LowBlock<L, H>,
    /// Matrix i takes 2^i blocks of m to their share in the next 2^i blocks of m·p.
    middles: Vec<Toeplitz<H>>,
    cyclic: Cyclic<L, H>,
}

impl<L: Lanes, const H: usize> Montgomery<L, H> {
    fn new(lanes: L, p: &BigUint) -> Self {
        let n = limbs::<L>(p, H);
        let depth = (n / H).ilog2();
        assert!(
            depth <= MAX_DEPTH && L::LIMB_BITS + MAX_DEPTH <= L::FACTOR_BITS,
            "a sum of limbs is too wide a factor"
        );
        assert!(n << depth.max(1) <= L::SUM_CAPACITY, "a sum overflows");
        assert!(3usize.pow(depth) * H + 4 * n <= L::MAX_TERMS, "a digit overflows");

        let limbs: Vec<i64> = limbs_of::<L>(&p.to_bytes_be()).take(n).collect();
        // An odd number is its own inverse modulo 8, and each of Newton's steps doubles the bits.
        let inverse = (0..5).fold(limbs[0], |x, _| x.wrapping_mul(2i64.wrapping_sub(limbs[0].wrapping_mul(x))));
        let inverse = limbs_of::<L>(&inverse.wrapping_neg().to_be_bytes()).next().expect("limbs never end");
        let splat = |limb| lanes.splat(L::to_bits(limb));
        Self {
            lanes,
            blocks: n / H,
            low_block: LowBlock { limbs: std::array::from_fn(|k| splat(limbs[k])), inverse: splat(inverse) },
            middles: (0..depth).map(|level| Toeplitz::new::<L>(&limbs[..(2 * H) << level])).collect(),
            cyclic: Cyclic::new(lanes, &limbs, L::LIMB_BITS),
        }
    }

    /// Sets a to (t + m·p)/R, where t is a·b, or a² if `SQUARE`, and m = −t/p mod R.
    fn product<const SQUARE: bool>(&self, a: &mut [L::Word], b: &[L::Word], scratch: &mut Scratch<L>) {
        let a = &mut a.as_chunks_mut().0[..self.blocks];
        let b = if SQUARE { &*a } else { &b.as_chunks().0[..self.blocks] };
        let (t, spare_digits) = scratch.digits.as_chunks_mut().0.split_at_mut(2 * self.blocks);
        let spare_words = scratch.words.as_chunks_mut().0;
        karatsuba::product::<L, H, SQUARE>(self.lanes, a, b, t, spare_words, spare_digits);
        self.reduce(t, a, scratch.sums.as_chunks_mut().0, spare_words);
    }

    /// Cut t and m·p after n columns. Finding m yields c with t_low + (m·p)_low = c·R, and the cyclic product is
    /// y = (m·p)_low + (m·p)_high. So the result, t_high + (m·p)_high + c, is t_low + t_high + y + c modulo R.
    fn reduce(
        &self,
        t: &[[L::Digit; H]],
        result: &mut [[L::Word; H]],
        sums: &mut [[L::Sum; H]],
        spare: &mut [[L::Word; H]],
    ) {
        let lanes = self.lanes;
        lanes.enter(
            #[inline(always)]
            move || {
                let (t_low, t_high) = t.split_at(self.blocks);
                let c = self.find_m(t_low, result, sums, spare);
                self.cyclic.multiply(lanes, result, sums, spare);

                let (mut high, mut carry) = (c, lanes.low(lanes.zero()));
                for ((result, y), (t_low, t_high)) in result.iter_mut().zip(&*sums).zip(t_low.iter().zip(t_high)) {
                    for k in 0..H {
                        (result[k], carry) = lanes.carry(t_low[k] + t_high[k] + lanes.low(y[k]) + high, carry);
                        high = lanes.high(y[k]);
                    }
                }
            },
        );
    }

    /// Finds m block by block, and returns c. A run of 2^i blocks is multiplied into the next 2^i once it is known.
    #[inline(always)]
    fn find_m(
        &self,
        t_low: &[[L::Digit; H]],
        m: &mut [[L::Word; H]],
        sums: &mut [[L::Sum; H]],
        spare: &mut [[L::Word; H]],
    ) -> L::Digit {
        let lanes = self.lanes;
        sums.as_flattened_mut().fill(lanes.zero());
        let mut carry = lanes.low(lanes.zero());
        for block in 0..self.blocks {
            if block > 0 {
                let level = block.trailing_zeros() as usize;
                let (run, next) = (&m[block - (1 << level)..block], &mut sums[block..block + (1 << level)]);
                self.middles[level].multiply_add(lanes, run, next, spare);
            }
            self.low_block.cancel(lanes, &t_low[block], &sums[block], &mut carry, &mut m[block]);
        }
        carry
    }
}

impl<L: Lanes, const H: usize> Multiplier<L> for Montgomery<L, H> {
    fn limbs(&self) -> usize {
        self.blocks * H
    }

    fn multiply(&self, a: &mut [L::Word], b: &[L::Word], scratch: &mut Scratch<L>) {
        self.product::<false>(a, b, scratch);
    }

    fn square(&self, a: &mut [L::Word], scratch: &mut Scratch<L>) {
        self.product::<true>(a, &[], scratch);
    }
}
