//! Products and carries of limbs, unrolled for each format, so that a zero limb of the prime costs nothing.

use super::format::{Format, MAX_LIMBS, Prime, Word};
use crate::cpu::lanes::{FieldLanes, Lanes};
use crate::cpu::unrolled::unrolled;

type Sum<F> = <<F as Format>::Lanes as Lanes>::Sum;

const MAX_COLUMNS: usize = 8;

/// The digits of a·b/R. If `SQUARE`, they are the same number.
#[inline(always)]
pub fn product<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &F::Limbs, b: &F::Limbs) -> F::Limbs {
    let unsigned;
    let (a, b) = if F::Lanes::SIGNED {
        (a, b)
    } else {
        unsigned = (factor::<F>(lanes, a), factor::<F>(lanes, b));
        (&unsigned.0, &unsigned.1)
    };
    // An aligned local that escapes makes the compiler align the stack, and so the registers that it spills.
    std::hint::black_box(&std::mem::MaybeUninit::<Word<F>>::uninit());
    if const { F::Prime::FOLD.is_some() } {
        folded::<F, SQUARE>(lanes, a.as_ref(), b.as_ref())
    } else {
        montgomery::<F, SQUARE>(lanes, a.as_ref(), b.as_ref())
    }
}

/// Where a factor may not be negative, x + 8p with its carries done.
#[inline(always)]
fn factor<F: Format>(lanes: F::Lanes, x: &F::Limbs) -> F::Limbs {
    let mut x = *x;
    if !F::Lanes::SIGNED {
        let (x, mut carry) = (x.as_mut(), lanes.constant(0));
        unrolled!(i < F::LIMBS => {
            x[i] = x[i] + lanes.constant(8 * F::P[i]) + carry;
            if i + 1 < F::LIMBS {
                (x[i], carry) = lanes.split(x[i], F::BITS);
            }
        });
    }
    x
}

/// A group of adjacent columns of a·b, from column `first` on.
///
/// With `wrapped`, which is b·β^`LIMBS` mod p, the upper columns go into the lower ones.
#[inline(always)]
fn columns<F: Format, const SQUARE: bool>(
    lanes: F::Lanes,
    a: &[Word<F>],
    b: &[Word<F>],
    wrapped: Option<&[Word<F>]>,
    first: usize,
) -> [Sum<F>; MAX_COLUMNS] {
    // The j for which a_i·b_j goes into a column, and the limb that stands for b_j there.
    let partner = |i: usize, column: usize| match wrapped {
        Some(_) if column >= F::LIMBS => None,
        Some(wrapped) if i > column => Some((column + F::LIMBS - i, wrapped[column + F::LIMBS - i])),
        _ if i <= column && column - i < F::LIMBS => Some((column - i, b[column - i])),
        _ => None,
    };
    let mut sums = [lanes.empty(); MAX_COLUMNS];
    // A square takes each a_i·a_j with i < j twice. Unsigned factors have no bit to spare, so their sums are doubled.
    if SQUARE && !F::Lanes::SIGNED {
        unrolled!(k < F::Lanes::COLUMNS => {
            unrolled!(i < F::LIMBS => if let Some((_, limb)) = partner(i, first + k).filter(|&(j, _)| i < j) {
                sums[k] = lanes.accumulate(sums[k], a[i], limb);
            });
            sums[k] = sums[k] + sums[k];
        });
    }
    unrolled!(i < F::LIMBS => {
        let x = a[i];
        unrolled!(k < F::Lanes::COLUMNS => match partner(i, first + k) {
            Some((j, limb)) if !SQUARE || i == j => sums[k] = lanes.accumulate(sums[k], x, limb),
            Some((j, limb)) if i < j && F::Lanes::SIGNED => sums[k] = lanes.accumulate(sums[k], x + x, limb),
            _ => {}
        });
    });
    sums
}

/// sum + m·p_j.
#[inline(always)]
fn plus_modulus<F: Format>(lanes: F::Lanes, sum: Sum<F>, m: Word<F>, j: usize) -> Sum<F> {
    match if j < F::LIMBS { F::P[j] } else { 0 } {
        0 => sum,
        1 => lanes.plus_word(sum, m),
        limb if limb > 0 || F::Lanes::SIGNED => lanes.accumulate(sum, m, lanes.constant(limb)),
        limb => sum - lanes.accumulate(lanes.empty(), m, lanes.constant(-limb)),
    }
}

/// (a·b + m·p)/R. Each limb of m clears its column.
#[inline(always)]
fn montgomery<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &[Word<F>], b: &[Word<F>]) -> F::Limbs {
    let (zero, count) = (lanes.halves(lanes.empty(), F::BITS).0, F::STEPS + F::LIMBS - 1);
    let (mut m, mut digits, mut below, mut carry) = ([zero; MAX_LIMBS], F::repeat(zero), zero, zero);
    unrolled!(group < (F::STEPS + F::LIMBS - 1).div_ceil(F::Lanes::COLUMNS) => {
        let first = group * F::Lanes::COLUMNS;
        let mut sums = columns::<F, SQUARE>(lanes, a, b, None, first);
        unrolled!(i < F::STEPS => unrolled!(k < F::Lanes::COLUMNS => if i < first {
            sums[k] = plus_modulus::<F>(lanes, sums[k], m[i], first + k - i);
        }));
        unrolled!(k < F::Lanes::COLUMNS => if first + k < count {
            let (column, (low, high)) = (first + k, lanes.halves(sums[k], F::BITS));
            let below = std::mem::replace(&mut below, high);
            if column < F::STEPS {
                (m[column], carry) = clear::<F>(lanes, low, below, carry);
                unrolled!(later < F::Lanes::COLUMNS => if later > k {
                    sums[later] = plus_modulus::<F>(lanes, sums[later], m[column], later - k);
                });
            } else {
                (digits.as_mut()[column - F::STEPS], carry) = (low + (below + carry), zero);
            }
        });
    });
    digits.as_mut()[F::LIMBS - 1] = below;
    digits
}

/// An m for which β divides low + below + carry + m·p₀, and that quotient.
#[inline(always)]
fn clear<F: Format>(lanes: F::Lanes, low: Word<F>, below: Word<F>, carry: Word<F>) -> (Word<F>, Word<F>) {
    let digit = low + (below + carry);
    if F::P[0] != -1 {
        let m = lanes.low_product(digit, F::INVERSE, F::BITS);
        (m, lanes.exact_carry(digit, m, F::P[0], F::BITS))
    } else if F::Lanes::SIGNED {
        // The carry is small, so m can take it, and no column waits for the one below.
        let (limb, next) = lanes.split(low + below, F::BITS);
        (limb + carry, next)
    } else {
        lanes.split(digit, F::BITS)
    }
}

/// a·b, where β^`LIMBS` is a small number modulo p.
#[inline(always)]
fn folded<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &[Word<F>], b: &[Word<F>]) -> F::Limbs {
    let wrap = F::Prime::FOLD.map_or(0, |c| c << (F::LIMBS as u32 * F::BITS - F::Prime::BITS));
    let zero = lanes.halves(lanes.empty(), F::BITS).0;
    let (mut wrapped, mut digits, mut carry) = (F::repeat(zero), F::repeat(zero), zero);
    unrolled!(j < F::LIMBS => wrapped.as_mut()[j] = lanes.plus_multiple(zero, b[j], wrap));
    unrolled!(group < F::LIMBS.div_ceil(F::Lanes::COLUMNS) => {
        let first = group * F::Lanes::COLUMNS;
        let sums = columns::<F, SQUARE>(lanes, a, b, Some(wrapped.as_ref()), first);
        unrolled!(k < F::Lanes::COLUMNS => if first + k < F::LIMBS {
            let (low, high) = lanes.halves(sums[k], F::BITS);
            (digits.as_mut()[first + k], carry) = (low + carry, high);
        });
    });
    digits.as_mut()[0] = lanes.plus_multiple(digits.as_ref()[0], carry, wrap);
    digits
}

/// Subtracts the multiple of p that the top digit suggests. A prime that folds leaves this to [`carry`].
#[inline(always)]
pub fn shrink<F: Format>(lanes: F::Lanes, digits: &mut F::Limbs) {
    if const { F::Prime::FOLD.is_none() } {
        let digits = digits.as_mut();
        let quotient = lanes.quotient(digits[F::LIMBS - 1], F::P[F::LIMBS - 1]);
        unrolled!(i < F::LIMBS => if F::P[i] != 0 {
            digits[i] = lanes.minus_multiple(digits[i], quotient, F::P[i]);
        });
    }
}

/// Turns digits into limbs. A carry stays in the limb that takes it, so none waits for another.
#[inline(always)]
pub fn carry<F: Format>(lanes: F::Lanes, digits: &F::Limbs) -> F::Limbs {
    let (mut limbs, top) = (*digits, F::LIMBS - 1);
    let (x, mut below) = (limbs.as_mut(), lanes.halves(lanes.empty(), F::BITS).0);
    unrolled!(i < F::LIMBS - 1 => {
        let (limb, carry) = lanes.split(x[i], F::BITS);
        (x[i], below) = (limb + below, carry);
    });
    if let Some(c) = F::Prime::FOLD {
        let carry;
        (x[top], carry) = lanes.split(x[top], F::Prime::BITS - top as u32 * F::BITS);
        x[0] = lanes.plus_multiple(x[0], carry, c);
    }
    x[top] = x[top] + below;
    limbs
}
