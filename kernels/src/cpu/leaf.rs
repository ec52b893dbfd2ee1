//! Schoolbook arithmetic on blocks of H limbs.
//!
//! The sums of a block are made in groups that fit the registers. As a group takes in one factor after another, a
//! window of the other factors slides along, so each is loaded once.

use super::lanes::Lanes;
use super::unrolled::unrolled;

/// How often a number may be halved on the way to a leaf. Each level makes a factor one bit wider.
pub const MAX_DEPTH: u32 = 3;

const fn groups<L: Lanes>(sums: usize) -> usize {
    sums.div_ceil(L::ACCUMULATORS)
}

const fn group_size<L: Lanes>(sums: usize) -> usize {
    sums.div_ceil(groups::<L>(sums))
}

/// The digits of a·b, or of a² if `SQUARE`, when b is ignored.
#[inline(always)]
pub fn product<L: Lanes, const H: usize, const SQUARE: bool>(
    lanes: L,
    a: &[L::Word; H],
    b: &[L::Word; H],
    digits: &mut [[L::Digit; H]; 2],
) {
    // A square takes each a_i·a_j with i < j twice. Doubling a factor is cheaper than doubling a sum, if there is room.
    let double_factor = L::LIMB_BITS + MAX_DEPTH < L::FACTOR_BITS;
    lanes.enter(
        #[inline(always)]
        move || {
            let (b, mut below) = (if SQUARE { a } else { b }, lanes.zero());
            let digits = digits.as_flattened_mut();
            let mut doubled = *a;
            unrolled!(i < H => if SQUARE && double_factor {
                doubled[i] = a[i] + a[i];
            });
            unrolled!(group < groups::<L>(2 * H) => {
                let first = group * const { group_size::<L>(2 * H) };
                let mut sums = [lanes.zero(); H];
                unrolled!(i < H => {
                    let factor = if SQUARE && double_factor { doubled[i] } else { a[i] };
                    unrolled!(k < group_size::<L>(2 * H) => {
                        let j = (first + k).wrapping_sub(i);
                        if j < H && (!SQUARE || i < j) {
                            sums[k] = lanes.multiply_add(sums[k], factor, b[j]);
                        }
                    });
                });
                unrolled!(k < group_size::<L>(2 * H) => if first + k < 2 * H {
                    let (place, mut sum) = (first + k, sums[k]);
                    if SQUARE && !double_factor {
                        sum = sum + sum;
                    }
                    if SQUARE && place % 2 == 0 {
                        sum = lanes.multiply_add(sum, a[place / 2], a[place / 2]);
                    }
                    digits[place] = lanes.low(sum) + lanes.high(below);
                    below = sum;
                });
            });
        },
    );
}

/// A constant H×H matrix whose entry (k, j) depends only on k − j.
pub struct Diagonals<const H: usize> {
    /// Entry (k, j) is at H + k − j.
    entries: [[u64; H]; 2],
    /// Whether 2^(`FACTOR_BITS` − 1) was added to each entry, for a multiplier that takes no negative ones.
    biased: bool,
}

impl<const H: usize> Diagonals<H> {
    /// The matrix with `entries[H + k − j]` at (k, j).
    pub fn new<L: Lanes>(entries: &[i64]) -> Self {
        let biased = !L::SIGNED && entries.iter().any(|&entry| entry < 0);
        let mut bits = [[0; H]; 2];
        for (bits, entry) in bits.as_flattened_mut().iter_mut().zip(entries) {
            let entry = entry + (i64::from(biased) << (L::FACTOR_BITS - 1));
            assert!(entry.unsigned_abs() >> L::FACTOR_BITS == 0 && (L::SIGNED || entry >= 0), "{entry} is no factor");
            *bits = L::to_bits(entry);
        }
        Self { entries: bits, biased }
    }

    /// Adds the product of the matrix and `vector` to `sums`.
    #[inline(always)]
    pub fn multiply_add<L: Lanes>(&self, lanes: L, vector: &[L::Word; H], sums: &mut [L::Sum; H]) {
        lanes.enter(
            #[inline(always)]
            move || {
                let mut excess = lanes.zero();
                if !L::SIGNED && self.biased {
                    excess = lanes.times_bias(vector[1..].iter().fold(vector[0], |total, &entry| total + entry));
                }
                let entries = self.entries.as_flattened();
                unrolled!(group < groups::<L>(H) => {
                    let first = group * const { group_size::<L>(H) };
                    let mut held = [lanes.zero(); H];
                    unrolled!(k < group_size::<L>(H) => if first + k < H {
                        held[k] = if L::SIGNED { sums[first + k] } else { sums[first + k] - excess };
                    });
                    unrolled!(j < H => unrolled!(k < group_size::<L>(H) => if first + k < H {
                        held[k] = lanes.multiply_add(held[k], lanes.splat(entries[H + first + k - j]), vector[j]);
                    }));
                    unrolled!(k < group_size::<L>(H) => if first + k < H {
                        sums[first + k] = held[k];
                    });
                });
            },
        );
    }
}

/// The lowest block of the modulus.
pub struct LowBlock<L: Lanes, const H: usize> {
    pub limbs: [L::Word; H],
    /// −1/p mod β.
    pub inverse: L::Word,
}

impl<L: Lanes, const H: usize> LowBlock<L, H> {
    /// Finds the limbs m for which β^H divides `carry` + `digits` + `sums` + the first H columns of m·p, and leaves the
    /// quotient in `carry`.
    #[inline(always)]
    pub fn cancel(
        &self,
        lanes: L,
        digits: &[L::Digit; H],
        sums: &[L::Sum; H],
        carry: &mut L::Digit,
        m: &mut [L::Word; H],
    ) {
        lanes.enter(
            #[inline(always)]
            move || {
                let (p, mut found, mut pending) = (&self.limbs, [self.inverse; H], *carry);
                let mut high = lanes.low(lanes.zero());
                unrolled!(k < H => {
                    let mut sum = sums[k];
                    unrolled!(j < H => if j < k {
                        sum = lanes.multiply_add(sum, found[j], p[k - j]);
                    });
                    let digit = lanes.low(sum) + (digits[k] + high + pending);
                    (found[k], pending) = lanes.cancel(digit, p[0], self.inverse);
                    (m[k], high) = (found[k], lanes.high(sum));
                });
                *carry = pending + high;
            },
        );
    }
}
