//! Products and carries of limbs, unrolled for each format, so that a zero limb of the prime costs nothing.

use super::format::{Format, MAX_LIMBS, Prime, Word};
use crate::cpu::lanes::{FieldLanes, Lanes};
use crate::cpu::unrolled::unrolled;

type Sum<F> = <<F as Format>::Lanes as Lanes>::Sum;

/// The digits of a·b/R, or of a²/R if `SQUARE`, when b is ignored.
#[inline(always)]
pub fn product<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &F::Limbs, b: &F::Limbs) -> F::Limbs {
    let a = factor::<F>(lanes, a);
    let b = if SQUARE { a } else { factor::<F>(lanes, b) };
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

/// Σ a_i·b_(k − i), where b goes on below index 0 with `wrapped`, if given.
#[inline(always)]
fn column<F: Format, const SQUARE: bool>(
    lanes: F::Lanes,
    a: &[Word<F>],
    b: &[Word<F>],
    wrapped: Option<&[Word<F>]>,
    k: usize,
) -> Sum<F> {
    // A square takes each a_i·a_j with i < j twice. Unsigned factors have no bit to spare, so their sum is doubled.
    let (mut sum, mut twice) = (lanes.empty(), lanes.empty());
    unrolled!(i < F::LIMBS => {
        let (j, b) = if i <= k { (k - i, Some(b)) } else { (k + F::LIMBS - i, wrapped) };
        match b {
            Some(b) if j < F::LIMBS && (!SQUARE || i == j) => sum = lanes.multiply_add(sum, a[i], b[j]),
            Some(b) if j < F::LIMBS && i < j && F::Lanes::SIGNED => sum = lanes.multiply_add(sum, a[i] + a[i], b[j]),
            Some(b) if j < F::LIMBS && i < j => twice = lanes.multiply_add(twice, a[i], b[j]),
            _ => {}
        }
    });
    if F::Lanes::SIGNED { sum } else { sum + twice + twice }
}

/// (a·b + m·p)/R, column by column. Each limb of m clears its column.
#[inline(always)]
fn montgomery<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &[Word<F>], b: &[Word<F>]) -> F::Limbs {
    let mut carry = lanes.halves(lanes.empty(), F::BITS).0;
    let (mut m, mut digits) = ([carry; MAX_LIMBS], F::repeat(carry));
    unrolled!(k < F::STEPS + F::LIMBS - 1 => {
        let (mut sum, mut negative) = (column::<F, SQUARE>(lanes, a, b, None, k), lanes.empty());
        unrolled!(i < F::STEPS => if i < k && k - i < F::LIMBS {
            match F::P[k - i] {
                0 => {}
                1 => carry = carry + m[i],
                limb if limb > 0 || F::Lanes::SIGNED => sum = lanes.multiply_add(sum, m[i], lanes.constant(limb)),
                limb => negative = lanes.multiply_add(negative, m[i], lanes.constant(-limb)),
            }
        });
        let (low, high) = lanes.halves(if F::Lanes::SIGNED { sum } else { sum - negative }, F::BITS);
        let digit = low + carry;
        if k >= F::STEPS {
            (digits.as_mut()[k - F::STEPS], carry) = (digit, high);
        } else if F::P[0] == -1 {
            (m[k], carry) = lanes.split(digit, F::BITS);
            carry = carry + high;
        } else {
            m[k] = lanes.low_product(digit, F::INVERSE, F::BITS);
            carry = lanes.exact_carry(digit, m[k], F::P[0], F::BITS) + high;
        }
    });
    digits.as_mut()[F::LIMBS - 1] = carry;
    digits
}

/// a·b, where β^`LIMBS` is a small number modulo p.
#[inline(always)]
fn folded<F: Format, const SQUARE: bool>(lanes: F::Lanes, a: &[Word<F>], b: &[Word<F>]) -> F::Limbs {
    let wrap = F::Prime::FOLD.map_or(0, |c| c << (F::LIMBS as u32 * F::BITS - F::Prime::BITS));
    let zero = lanes.halves(lanes.empty(), F::BITS).0;
    let (mut wrapped, mut digits, mut carry) = (F::repeat(zero), F::repeat(zero), zero);
    unrolled!(j < F::LIMBS => wrapped.as_mut()[j] = lanes.plus_multiple(zero, b[j], wrap));
    unrolled!(k < F::LIMBS => {
        let (low, high) = lanes.halves(column::<F, SQUARE>(lanes, a, b, Some(wrapped.as_ref()), k), F::BITS);
        (digits.as_mut()[k], carry) = (low + carry, high);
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
            lanes.subtract_multiple(&mut digits[i..], quotient, F::P[i], F::BITS);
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
