//! Products of several powers by Straus's method, in which all bases of a product share one chain of squarings.

use std::iter;

use crate::comb::Comb;
use crate::{Column, Exponents, Kernels, Layout, Result, Row};

/// A base's table has its powers up to 15, and for signed digits the 16th too.
const TEETH: usize = 4;

impl Kernels {
    /// ∏ bases_i^exponents_i over each run of rows. The runs are adjacent, and `ends` says where each ends.
    pub(crate) fn short_products(
        &self,
        sources: &[&Column],
        bases: &[Row],
        exponents: &Exponents,
        ends: &[usize],
    ) -> Result<Column> {
        let mut distinct = bases.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let comb = Comb::new(self, self.chains(sources, &distinct.iter().map(|&x| [x]).collect(), 0)?, TEETH, 1)?;
        let signed = self.group().inverts_freely();
        let doubled = (0..if signed { distinct.len() } else { 0 }).map(|x| [Comb::entry(x, 8), Row::IDENTITY]);
        let sixteenths = self.chains(&comb.sources(), &doubled.collect(), 1)?;
        let bases = Vec::from_iter(bases.iter().map(|x| distinct.binary_search(x).expect("it was listed")));

        let width = TEETH + usize::from(signed);
        let factor = |row: usize, start: usize| {
            let bits = exponents.digit(row, start, width);
            if !signed {
                return Comb::entry(bases[row], bits);
            }
            // Booth's digit, as in `Buckets`.
            let below = start.checked_sub(1).map_or(0, |bit| exponents.digit(row, bit, 1));
            let digit = (bits + below) as isize - (bits >> TEETH << width) as isize;
            match digit.unsigned_abs() {
                16 => Row::new(TEETH, bases[row]),
                power => Comb::entry(bases[row], power),
            }
            .inverse_if(digit < 0)
        };
        // The product of each run's factors in each window, the highest first; and then Horner's rule.
        let (mut windows, mut horner) = (Layout::default(), Layout::default());
        let starts = (0..exponents.bits() + usize::from(signed)).step_by(width).rev();
        for (&first, &end) in iter::once(&0).chain(ends).zip(ends) {
            horner.push(starts.clone().map(|start| {
                let factors = (first..end).map(|row| factor(row, start)).filter(|&factor| factor != Row::IDENTITY);
                Row::new(0, windows.push(factors))
            }));
        }
        let windows = self.products(&[comb.sources(), vec![&sixteenths]].concat(), &windows)?;
        self.chains(&[&windows], &horner, width)
    }
}
