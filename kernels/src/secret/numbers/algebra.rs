//! Arithmetic on columns of secrets, row by row. A column of one row applies to all rows.
//!
//! Each function panics if its columns are in different rings, or have different numbers of rows other than one.

use num_bigint::BigUint;
use rayon::prelude::*;

use super::{Secrets, common_ring, task_rows};
use crate::secret::wiping::Wiped;
use crate::secret::{Ring, words};

fn common_shape<'a>(columns: &[&'a Secrets]) -> (&'a Ring, usize) {
    let mut counts = columns.iter().map(|column| column.rows()).filter(|&rows| rows != 1);
    let rows = counts.next().unwrap_or(1);
    assert!(counts.all(|other| other == rows), "the columns have different numbers of rows");
    (common_ring(columns), rows)
}

#[allow(clippy::should_implement_trait)]
impl Secrets {
    pub fn add(&self, other: &Self) -> Self {
        let (ring, rows) = common_shape(&[self, other]);
        Self::generate(ring, rows, self.bits.max(other.bits) + 1, ring.words().len() + 1, &|index, row, sum| {
            words::assign(sum, self.row(index));
            words::add(sum, other.row(index));
            words::subtract_if_possible(sum, ring.words());
            words::assign(row, sum);
        })
    }

    pub fn sub(&self, other: &Self) -> Self {
        let (ring, rows) = common_shape(&[self, other]);
        Self::generate(ring, rows, ring.bits(), 0, &|index, row, _| {
            words::assign(row, self.row(index));
            let borrow = words::subtract(row, other.row(index));
            words::add_if(words::mask(borrow), row, ring.words());
        })
    }

    pub fn neg(&self) -> Self {
        Self::from_public(&self.ring, &BigUint::ZERO).sub(self)
    }

    pub fn mul(&self, other: &Self) -> Self {
        let (ring, rows) = common_shape(&[self, other]);
        let multiply = |index: usize, product: &mut [u64]| words::multiply(product, self.row(index), other.row(index));
        Self::reduced(ring, rows, self.bits + other.bits, multiply)
    }

    /// One row: Σ x_i.
    pub fn sum(&self) -> Self {
        self.dot(&Self::from_public(&self.ring, &1u8.into()))
    }

    /// One row: Σ x_i·y_i, which is reduced only once.
    pub fn dot(&self, other: &Self) -> Self {
        let (ring, rows) = common_shape(&[self, other]);
        let (wide, task) = (self.stride() + other.stride() + 1, task_rows(ring));
        let mut sums = Wiped::zeros(rows.div_ceil(task) * wide);
        sums.par_chunks_mut(wide).enumerate().for_each(|(index, sum)| {
            let mut product = Wiped::zeros(wide);
            for index in (index * task..rows).take(task) {
                words::multiply(&mut product, self.row(index), other.row(index));
                words::add(sum, &product);
            }
        });
        Self::reduced(ring, 1, self.bits + other.bits + rows.next_power_of_two().ilog2() as usize, |_, total| {
            total.fill(0);
            sums.chunks_exact(wide).for_each(|sum| _ = words::add(total, sum));
        })
    }

    /// x_1 to x_n, where x_i = x_(i−1)·factor_i + term_i, and x_0 is the one row of `start`.
    ///
    /// Each thread first finds the map x → a·x + b that its rows make. The same recurrence over those maps then gives
    /// each thread its start.
    pub fn recurrence(factors: &Self, terms: &Self, start: &Self) -> Self {
        let (ring, rows) = common_shape(&[factors, terms, start]);
        assert!(start.rows() == 1, "a recurrence has one start");
        let (n, wide) = (ring.words().len(), ring.words().len() + factors.stride());
        let scratch_words = wide + ring.scratch_words();
        let step = |x: &mut [u64], factor: &[u64], term: &[u64], scratch: &mut [u64]| {
            let (value, scratch) = scratch.split_at_mut(wide);
            words::multiply(value, factor, x);
            words::add(value, term);
            ring.reduce(value, scratch);
            words::assign(x, value);
        };
        // That triples the work, so it needs more than three threads to pay.
        let pieces = Some(rayon::current_num_threads()).filter(|&threads| threads > 3).unwrap_or(1);
        let piece = rows.div_ceil(pieces).max(task_rows(ring));
        let mut starts = start.clone();
        if rows > piece {
            let [slopes, offsets] = [true, false].map(|is_slope| {
                let value = |first: usize| {
                    Self::generate(ring, 1, ring.bits(), scratch_words, &|_, x, scratch| {
                        x[0] = u64::from(is_slope);
                        for index in first..first + piece {
                            step(x, factors.row(index), if is_slope { &[] } else { terms.row(index) }, scratch);
                        }
                    })
                };
                Self::concat((0..rows - piece).into_par_iter().step_by(piece).map(value).collect::<Vec<_>>())
            });
            starts = Self::concat([start, &Self::recurrence(&slopes, &offsets, start)]);
        }
        let mut values = Wiped::zeros(rows * n);
        values.par_chunks_mut(piece * n).enumerate().for_each(|(index, values)| {
            let (mut x, mut scratch) = (Wiped::zeros(n), Wiped::zeros(scratch_words));
            words::assign(&mut x, starts.row(index));
            for (value, index) in values.chunks_exact_mut(n).zip(index * piece..) {
                step(&mut x, factors.row(index), terms.row(index), &mut scratch);
                value.copy_from_slice(&x);
            }
        });
        Self { ring: ring.clone(), bits: ring.bits(), words: values }
    }
}
