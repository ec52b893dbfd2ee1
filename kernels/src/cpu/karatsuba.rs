//! The product of two numbers of 2^d blocks, from three products of half the size.

use super::lanes::{Additive, Lanes};
use super::leaf;

/// The digits of a·b, or of a² if `SQUARE`, when b must be a. Each scratch slice is twice as long as a.
#[inline(always)]
pub fn product<L: Lanes, const H: usize, const SQUARE: bool>(
    lanes: L,
    a: &[[L::Word; H]],
    b: &[[L::Word; H]],
    digits: &mut [[L::Digit; H]],
    spare_words: &mut [[L::Word; H]],
    spare_digits: &mut [[L::Digit; H]],
) {
    match (a, b, digits.first_chunk_mut()) {
        ([a], [b], Some(digits)) => leaf::product::<L, H, SQUARE>(lanes, a, b, digits),
        _ => split::<L, H, SQUARE>(lanes, a, b, digits, spare_words, spare_digits),
    }
}

/// (a0 + a1·x)(b0 + b1·x) = a0·b0 + ((a0 + a1)(b0 + b1) − a0·b0 − a1·b1)·x + a1·b1·x². Nothing is carried.
fn split<L: Lanes, const H: usize, const SQUARE: bool>(
    lanes: L,
    a: &[[L::Word; H]],
    b: &[[L::Word; H]],
    digits: &mut [[L::Digit; H]],
    spare_words: &mut [[L::Word; H]],
    spare_digits: &mut [[L::Digit; H]],
) {
    lanes.enter(
        #[inline(always)]
        move || {
            let half = a.len() / 2;
            let ((a0, a1), (b0, b1)) = (a.split_at(half), b.split_at(half));
            let (low, high) = digits.split_at_mut(2 * half);
            product::<L, H, SQUARE>(lanes, a0, b0, low, spare_words, spare_digits);
            product::<L, H, SQUARE>(lanes, a1, b1, high, spare_words, spare_digits);

            let (a_sum, spare_words) = spare_words.split_at_mut(half);
            let (b_sum, spare_words) = spare_words.split_at_mut(if SQUARE { 0 } else { half });
            for block in 0..half {
                add(&a0[block], &a1[block], &mut a_sum[block]);
                if !SQUARE {
                    add(&b0[block], &b1[block], &mut b_sum[block]);
                }
            }
            let (middle, spare_digits) = spare_digits.split_at_mut(2 * half);
            product::<L, H, SQUARE>(
                lanes,
                a_sum,
                if SQUARE { a_sum } else { b_sum },
                middle,
                spare_words,
                spare_digits,
            );

            let ((low0, low1), (high0, high1)) = (low.split_at_mut(half), high.split_at_mut(half));
            for block in 0..half {
                let (low0, low1, high0, high1) = (&low0[block], &mut low1[block], &mut high0[block], &high1[block]);
                let (middle0, middle1) = (&middle[block], &middle[half + block]);
                for k in 0..H {
                    let shared = low1[k] - high0[k];
                    (low1[k], high0[k]) = (middle0[k] - low0[k] + shared, middle1[k] - high1[k] - shared);
                }
            }
        },
    );
}

#[inline(always)]
pub fn add<T: Additive, const H: usize>(a: &[T; H], b: &[T; H], sum: &mut [T; H]) {
    for k in 0..H {
        sum[k] = a[k] + b[k];
    }
}
