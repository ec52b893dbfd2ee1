//! Big sums by Pippenger's bucket method, kept apart by bit.
//!
//! For bases x_i and exponents e_i, *plane* j is the product of the x_i whose e_i has bit j set, so that
//! ∏ x_i^e_i = ∏ plane_j^(2^j). Turning buckets into planes costs what the usual running sum does, but runs in
//! parallel, and with random exponents the planes are the random subset products that a membership test needs.

use std::ops::Range;

use crate::{Buckets, Column, Equation, Exponents, Group, Kernels, Layout, Result, Row, rows_of};

/// As many as a CPU has lanes.
const JOINED_RUNS: usize = 8;

/// The window that minimises the cost, and that cost in products: each window takes one product per base, less one
/// per bucket, and two per bucket to form the planes.
fn best_window(bases: usize, bits: usize) -> (usize, usize) {
    let cost = |width: usize| bits.div_ceil(width) * (bases + (1 << width) + (width << (width / 2)) / 2);
    (1..=16).map(|width| (width, cost(width))).min_by_key(|&(_, cost)| cost).expect("there are widths")
}

/// The number of windows that minimises the cost with signed digits.
fn signed_windows(group: &Group, bases: usize, bits: usize) -> usize {
    // In halves of a product, as measured. A bucket's row is written and read again, and an Edwards one made affine.
    let edwards = group.as_curve().is_some_and(|curve| matches!(curve.parameters().equation, Equation::Edwards { .. }));
    let per_bucket = if edwards { 7 } else { 4 };
    let buckets = |count: usize| (count + bits % count) << (bits / count - 1);
    let cost = |&count: &usize| 2 * count * bases + per_bucket * buckets(count);
    (bits.div_ceil(17)..=bits).min_by_key(cost).expect("there are counts")
}

/// About how many products [`Kernels::planes`] takes.
pub fn planes_cost(bases: usize, bits: usize) -> usize {
    best_window(bases, bits).1
}

impl Kernels {
    /// ∏ bases_i^exponents_i, as a column of one row.
    pub fn multi_power(&self, sources: &[&Column], bases: &[Row], exponents: &Exponents) -> Result<Column> {
        self.join_planes(&[&self.power_planes(sources, bases, exponents)?])
    }

    /// One row per bit of the exponents, the lowest bit first.
    pub fn planes(&self, sources: &[&Column], bases: &[Row], exponents: &Exponents) -> Result<Column> {
        self.planes_by_digits(sources, bases, exponents, false)
    }

    /// Rows whose [`Kernels::join_planes`] is ∏ bases_i^exponents_i. They cost less than [`Kernels::planes`] where
    /// digits can be signed, but are of no use to a membership test.
    pub fn power_planes(&self, sources: &[&Column], bases: &[Row], exponents: &Exponents) -> Result<Column> {
        self.planes_by_digits(sources, bases, exponents, self.group().inverts_freely())
    }

    fn planes_by_digits(
        &self,
        sources: &[&Column],
        bases: &[Row],
        exponents: &Exponents,
        signed: bool,
    ) -> Result<Column> {
        assert_eq!(bases.len(), exponents.rows(), "each base needs one exponent");
        Row::check_bounds(bases, sources);
        // The top bit of the last signed digit must be clear.
        let bits = exponents.bits() + usize::from(signed);
        let count = if signed {
            signed_windows(self.group(), bases.len(), bits)
        } else {
            bits.div_ceil(best_window(bases.len(), bits).0)
        };
        let windows: Vec<Range<usize>> = (0..count).map(|i| i * bits / count..(i + 1) * bits / count).collect();
        let width = bits.div_ceil(count) - usize::from(signed);
        let tiles = windows.chunks((self.tile_rows() >> width).max(1)).map(|windows| {
            let buckets = &Buckets { sources, bases, exponents, windows, signed };
            let on_host = || self.buckets_to_planes(&self.buckets(buckets)?, windows, signed);
            self.device_planes(buckets)?.map_or_else(on_host, Ok)
        });
        self.concatenate(tiles.collect::<Result<_>>()?)
    }

    /// ∏ plane_j^(2^j) over all the given sets of planes, by Horner's rule, as a column of one row.
    pub fn join_planes(&self, sets: &[&Column]) -> Result<Column> {
        let bits = sets.iter().map(|set| set.rows()).max().unwrap_or(0);
        let plane = |bit| (0..sets.len()).filter(move |&set| bit < sets[set].rows()).map(move |set| Row::new(set, bit));
        let highest_first = self.chains(sets, &(0..bits).rev().map(plane).collect(), 0)?;
        // Runs of planes are joined side by side, which leaves little but squarings to the one chain at the end.
        let (rows, run) = (Vec::from_iter(rows_of(0, &highest_first)), bits.div_ceil(JOINED_RUNS).max(1));
        let runs = self.chains(&[&highest_first], &rows.rchunks(run).rev().map(<[Row]>::to_vec).collect(), 1)?;
        self.chains(&[&runs], &Layout::from_iter([rows_of(0, &runs)]), run)
    }

    /// Reads a window's buckets as a matrix indexed by the digit's two halves. The products of its columns are the
    /// buckets of the low half and those of its rows the buckets of the high half, and both are few.
    fn buckets_to_planes(&self, buckets: &Column, windows: &[Range<usize>], signed: bool) -> Result<Column> {
        let (mut halves, mut planes) = (Layout::default(), Layout::default());
        let mut first = 0;
        for window in windows {
            let bits = window.len() - usize::from(signed);
            let (low, high) = (bits / 2, bits.div_ceil(2));
            // (this half's width and shift within the digit, then the other half's)
            for (width, shift, other_width, other_shift) in [(low, 0, high, low), (high, low, low, 0)] {
                let start = halves.count();
                for digit in 1..1usize << width {
                    let others = 0..1usize << other_width;
                    halves.push(others.map(|other| Row::new(0, first + (digit << shift | other << other_shift))));
                }
                for bit in 0..width {
                    let digits = (1..1usize << width).filter(|digit| digit >> bit & 1 == 1);
                    planes.push(digits.map(|digit| Row::new(0, start + digit - 1)));
                }
            }
            if signed {
                planes.push([Row::new(0, halves.push([Row::new(0, first)]))]);
            }
            first += 1 << bits;
        }
        self.products(&[&self.products(&[buckets], &halves)?], &planes)
    }
}
