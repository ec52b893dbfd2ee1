//! The innermost product: six rows of residues by two vectors of columns, summed in registers.

use super::basis::{PRIME_LIMIT, Prime, RESIDUE_LIMIT, centred};
use super::words::{Words, pair};
use crate::cpu::prefetch;

/// With two vectors, a factor and a product, the sums fill the sixteen registers of AVX2.
pub const ROWS: usize = 6;
/// After so many pairs of products, a sum is folded.
const RUN: usize = 32;
/// A folded sum and a run fit a word.
const _: () =
    assert!(2 * RUN as i64 * (RESIDUE_LIMIT as i64).pow(2) + (1 << 15) * (PRIME_LIMIT as i64 / 2 + 1) < 1 << 31);

/// A word for each point of a group.
pub type Line<W> = [<W as Words>::Vector; 2];

/// A prime as the vectors need it.
#[derive(Clone, Copy)]
pub struct Modulus {
    pub prime: Prime,
    /// The pair (1, 2^16 mod q).
    fold: i32,
    /// The pair (−q, 0).
    minus_q: i32,
    reciprocal: f32,
}

impl Modulus {
    pub fn new(prime: Prime) -> Self {
        let q = prime.q;
        Self { prime, fold: pair(1, centred(1 << 16, q)), minus_q: pair(-q, 0), reciprocal: 1.0 / q as f32 }
    }

    /// A residue of the sum, in the low half. Three roundings of 2^−24 leave it within q/2 + 384 of zero.
    #[inline(always)]
    pub fn residue<W: Words>(&self, w: W, sum: W::Vector) -> W::Vector {
        w.multiply_add(sum, w.rounded_product(sum, self.reciprocal), w.splat(self.minus_q))
    }
}

/// For each row, the residue of Σ_l rows[l][row]·lines[l], where each word is a pair of neighbours in the sum. Meanwhile
/// the words `ahead` travel to the cache.
#[inline(always)]
pub fn tile<W: Words>(
    w: W,
    rows: &[[i32; ROWS]],
    lines: &[Line<W>],
    moduli: &[Modulus; ROWS],
    ahead: &[i32],
) -> [Line<W>; ROWS] {
    // Folding reads the low half as signed, which takes 2^15 off each time.
    let folds = rows.len().div_ceil(RUN) as i32 - 1;
    let mut sums = [[w.splat(folds << 15); 2]; ROWS];
    let mut ahead = ahead.chunks(ahead.len().div_ceil(folds as usize + 1).max(1));
    for (run, (rows, lines)) in rows.chunks(RUN).zip(lines.chunks(RUN)).enumerate() {
        prefetch(ahead.next().unwrap_or_default());
        if run > 0 {
            for (sums, modulus) in sums.iter_mut().zip(moduli) {
                for sum in sums {
                    *sum = w.multiply_add(w.splat(0), w.xor(*sum, w.splat(1 << 15)), w.splat(modulus.fold));
                }
            }
        }
        for (factors, line) in rows.iter().zip(lines) {
            for (sums, &factor) in sums.iter_mut().zip(factors) {
                let factor = w.splat(factor);
                *sums = [w.multiply_add(sums[0], factor, line[0]), w.multiply_add(sums[1], factor, line[1])];
            }
        }
    }
    for (sums, modulus) in sums.iter_mut().zip(moduli) {
        *sums = [modulus.residue(w, sums[0]), modulus.residue(w, sums[1])];
    }
    sums
}

/// The pairs of the low halves of two lines, or of their high halves.
#[inline(always)]
pub fn zip<W: Words>(w: W, a: Line<W>, b: Line<W>, high: bool) -> Line<W> {
    let bits = if high { 16 } else { 0 };
    [
        w.pack(w.shift_right(a[0], bits), w.shift_right(b[0], bits)),
        w.pack(w.shift_right(a[1], bits), w.shift_right(b[1], bits)),
    ]
}

/// A constant matrix with a row for each prime.
pub struct Table {
    /// Each block of rows, pair by pair, with its primes. The last is padded.
    blocks: Vec<(Vec<[i32; ROWS]>, [Modulus; ROWS])>,
}

impl Table {
    pub fn new(rows: &[Vec<i16>], moduli: &[Modulus]) -> Self {
        let block = |first: usize| {
            let row = |offset: usize| (first + offset).min(rows.len() - 1);
            let entry = |offset, column: usize| rows[row(offset)].get(column).map_or(0, |&entry| i32::from(entry));
            let word = |column| std::array::from_fn(|offset| pair(entry(offset, column), entry(offset, column + 1)));
            ((0..rows[0].len()).step_by(2).map(word).collect(), std::array::from_fn(|offset| moduli[row(offset)]))
        };
        Self { blocks: (0..rows.len()).step_by(ROWS).map(block).collect() }
    }

    /// The residues of the table times the digits, two primes to a line.
    #[inline(always)]
    pub fn times<W: Words>(&self, w: W, digits: &[Line<W>], number: &mut [Line<W>]) {
        for ((rows, moduli), lines) in self.blocks.iter().zip(number.chunks_mut(ROWS / 2)) {
            let residues = tile(w, rows, digits, moduli, &[]);
            for (line, residues) in lines.iter_mut().zip(residues.chunks_exact(2)) {
                *line = zip(w, residues[0], residues[1], false);
            }
        }
    }
}
