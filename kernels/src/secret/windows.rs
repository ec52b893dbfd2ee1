//! Powers of bases that differ from row to row: fixed windows, with a table for each row.

use std::ops::Range;

use super::Secrets;
use super::arithmetic::Tools;
use super::bits::{Bits, Reading, sign};
use super::wiping::Wiped;
use crate::{Column, Result};

/// A row's table has at most 2^this entries.
const MOST_INDEX_BITS: usize = 6;

impl Tools<'_> {
    /// For each of the rows, ∏ base^exponent over one term or more, which share their squarings.
    pub fn windowed_powers(&self, terms: &[(&[u8], &Secrets)], rows: Range<usize>) -> Result<Column> {
        let (count, bytes) = (rows.len(), self.kernels.group().element_bytes());
        let readings = Vec::from_iter(terms.iter().map(|(_, exponents)| self.reading(exponents)));
        let cost = |width: usize, &Reading { bits, signed }: &Reading| {
            let entries = f64::from(1 << (width - usize::from(signed)));
            entries + (2 * width) as f64 + bits.div_ceil(width) as f64 * (1.0 + entries * self.costs.choice)
        };
        let total = |&width: &usize| readings.iter().map(|reading| cost(width, reading)).sum::<f64>() as u64;
        let width = (1..=MOST_INDEX_BITS).min_by_key(total).expect("there are widths");

        let prepare = |(&(bases, exponents), reading): (&(&[u8], &Secrets), &Reading)| {
            let bases = self.arithmetic.load(&bases[rows.start * bytes..rows.end * bytes])?;
            let table = self.subsets(self.repeated_squares(bases, width, 1)?, reading.signed)?;
            let reading = Reading { bits: reading.bits.next_multiple_of(width), ..*reading };
            Ok((table, reading, Bits::new(exponents, reading, (1, count), |_, row| rows.start + row)))
        };
        let terms: Vec<_> = terms.iter().zip(&readings).map(prepare).collect::<Result<_>>()?;

        let (mut product, longest) = (None, terms.iter().fold(0, |bits, (_, reading, _)| reading.bits.max(bits)));
        for first in (0..longest).step_by(width).rev() {
            product.iter_mut().try_for_each(|product| self.square(product, width))?;
            for (table, reading, bits) in terms.iter().filter(|(_, reading, _)| first < reading.bits) {
                let mut digits = Wiped::zeros(count);
                (0..width).for_each(|j| bits.mark(0, first + j, j, &mut digits));
                if reading.signed {
                    sign(&mut digits, width);
                }
                self.include(&mut product, self.arithmetic.choose(table, &digits)?)?;
            }
        }
        Ok(product.expect("there is a term"))
    }
}
