//! From secret exponents to the digits that choose a table's entries.

use num_bigint::BigUint;

use super::arithmetic::{INVERSE, Tools};
use super::wiping::Wiped;
use super::{Secrets, words};

/// How the exponents of a column are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub bits: usize,
    /// Whether a clear bit stands for −1. That needs exponents of the order's full length.
    pub signed: bool,
}

impl Tools<'_> {
    pub fn reading(&self, exponents: &Secrets) -> Reading {
        let ring = exponents.ring();
        let is_full = ring.modulus() == self.kernels.group().order() && 8 * exponents.bits() >= 7 * ring.bits();
        let signed = self.costs.signed && is_full;
        Reading { bits: if signed { ring.bits() } else { exponents.bits() }, signed }
    }
}

/// The exponents of some bases in some rows, as 16-bit pieces: by base, then by piece, then by row.
pub struct Bits {
    pieces: Wiped<u16>,
    /// The pieces in an exponent. The last is zero.
    length: usize,
    rows: usize,
}

impl Bits {
    /// `index` says, of a base and a row, where the exponent is. It will be read as `bits` bits.
    ///
    /// If signed, e becomes k = (e + 2^bits − 1)/2 mod q, for which Σ (2·k_i − 1)·2^i = 2k − (2^bits − 1) ≡ e.
    pub fn new(
        exponents: &Secrets,
        Reading { bits, signed }: Reading,
        (bases, rows): (usize, usize),
        index: impl Fn(usize, usize) -> usize,
    ) -> Self {
        let (ring, length) = (exponents.ring(), bits.div_ceil(16) + 1);
        let offset = signed.then(|| (((BigUint::from(1u8) << bits) - 1u8) % ring.modulus()).to_u64_digits());
        let (mut pieces, mut k) = (Wiped::zeros(bases * length * rows), Wiped::zeros(ring.words().len() + 1));
        for (base, pieces) in pieces.chunks_exact_mut(length * rows).enumerate() {
            for row in 0..rows {
                let mut exponent = exponents.row(index(base, row));
                if let Some(offset) = &offset {
                    words::assign(&mut k, exponent);
                    words::add(&mut k, offset);
                    words::add_if(words::mask(k[0] & 1 == 1), &mut k, ring.words());
                    words::halve(&mut k);
                    words::subtract_if_possible(&mut k, ring.words());
                    exponent = &k;
                }
                for piece in 0..(length - 1).min(4 * exponent.len()) {
                    pieces[piece * rows + row] = (exponent[piece / 4] >> (piece % 4 * 16)) as u16;
                }
            }
        }
        Self { pieces, length, rows }
    }

    /// The digits are slices, each with a digit for each row. Sets bit `tooth` of slice j to bit `first` + j of the
    /// base's exponents.
    #[inline(always)]
    pub fn mark(&self, base: usize, first: usize, tooth: usize, digits: &mut [u16]) {
        let pieces = &self.pieces[base * self.length * self.rows..][..self.length * self.rows];
        if self.rows == 1 {
            for (digits, bit) in digits.chunks_mut(16).zip((first..).step_by(16)) {
                let window =
                    ((u32::from(pieces[bit / 16]) | u32::from(pieces[bit / 16 + 1]) << 16) >> (bit % 16)) as u16;
                digits.iter_mut().enumerate().for_each(|(j, digit)| *digit |= (window >> j & 1) << tooth);
            }
            return;
        }
        for (digits, bit) in digits.chunks_exact_mut(self.rows).zip(first..) {
            let pieces = &pieces[bit / 16 * self.rows..];
            digits.iter_mut().zip(pieces).for_each(|(digit, piece)| *digit |= (piece >> (bit % 16) & 1) << tooth);
        }
    }
}

/// Digits for a signed table of [`Tools::subsets`]. If the last tooth is inverted, that is the inverse of the entry in
/// which all others have the opposite sign.
#[inline(always)]
pub fn sign(digits: &mut [u16], teeth: usize) {
    for digit in digits {
        let flip = (*digit >> (teeth - 1)).wrapping_sub(1);
        *digit = (*digit ^ flip) & ((1 << (teeth - 1)) - 1) | flip & INVERSE;
    }
}
