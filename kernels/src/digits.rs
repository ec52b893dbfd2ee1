//! Sorting bases into buckets by the digits of their exponents.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Column, Exponents, Layout, Row};

/// The buckets of Pippenger's method for some windows of the exponents' bits: one window's after another's.
///
/// **Unsigned.** A window of w bits has 2^w buckets. Bucket d is the product of the bases whose bits there are d, and
/// bucket 0 is the identity.
///
/// **Signed**, by Booth's recoding. The digit d is the window's w bits read in two's complement, plus the bit below
/// the window, so |d| ≤ 2^(w − 1). The window has 2^(w − 1) buckets. A base with d ≠ 0 goes into bucket
/// |d| mod 2^(w − 1), inverted if d < 0. Bits below 0 and past the exponents' top are zero.
#[derive(Clone, Copy)]
pub struct Buckets<'a> {
    pub(crate) sources: &'a [&'a Column],
    pub(crate) bases: &'a [Row],
    pub(crate) exponents: &'a Exponents,
    pub(crate) windows: &'a [Range<usize>],
    pub(crate) signed: bool,
}

impl<'a> Buckets<'a> {
    pub fn sources(&self) -> &'a [&'a Column] {
        self.sources
    }

    /// One for each row of the exponents. They are within bounds, but may be inverses or [`Row::IDENTITY`].
    pub fn bases(&self) -> &'a [Row] {
        self.bases
    }

    pub fn exponents(&self) -> &'a Exponents {
        self.exponents
    }

    /// Adjacent ranges of 1 to 24 bits, the lowest first. Their widths differ by at most one.
    pub fn windows(&self) -> &'a [Range<usize>] {
        self.windows
    }

    pub fn signed(&self) -> bool {
        self.signed
    }

    /// The number of buckets that a window has.
    pub fn count(&self, window: &Range<usize>) -> usize {
        1 << (window.len() - usize::from(self.signed))
    }

    /// A counting sort of each window: one chain for each bucket.
    pub(crate) fn sort(&self) -> Layout {
        let rows = self.bases.len();
        assert!(u32::try_from(rows * self.windows.len()).is_ok(), "a call has fewer than 2^32 steps");
        let mut layout = Layout { steps: vec![Row::IDENTITY; rows * self.windows.len()], offsets: vec![0] };
        let shares = self.windows.iter().scan(&mut layout.steps[..], |rest, _| rest.split_off_mut(..rows));
        let sort = |(window, steps)| self.sort_window(window, steps);
        let ends: Vec<Vec<u32>> = self.windows.par_iter().zip(Vec::from_iter(shares)).map(sort).collect();
        // Bases whose digit is zero leave a gap after each window.
        let mut start = 0;
        for (index, ends) in ends.iter().enumerate() {
            let used = ends[ends.len() - 1] as usize;
            layout.steps.copy_within(index * rows..index * rows + used, start);
            layout.offsets.extend(ends.iter().map(|end| start as u32 + end));
            start += used;
        }
        layout.steps.truncate(start);
        layout
    }

    /// Puts the bases whose digit is not zero at the front of `steps`, and returns where each bucket ends.
    fn sort_window(&self, window: &Range<usize>, steps: &mut [Row]) -> Vec<u32> {
        let (width, count) = (window.len(), self.count(window));
        // Booth's digit also takes the bit below the window.
        let below = usize::from(self.signed && window.start > 0);
        let digit = |bits: usize| match self.signed {
            true => ((bits + below) >> below) as i32 - (bits >> (width + below - 1) << width) as i32,
            false => bits as i32,
        };
        let digits: Vec<i32> = self.exponents.digits(window.start - below, width + below).map(digit).collect();
        let bucket = |digit: i32| if digit == 0 { count } else { digit.unsigned_abs() as usize & (count - 1) };

        let mut next = vec![0; count + 1];
        digits.iter().for_each(|&digit| next[bucket(digit)] += 1);
        next.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
        for (&base, digit) in self.bases.iter().zip(digits) {
            let slot = &mut next[bucket(digit)];
            steps[*slot as usize] = base.inverse_if(digit < 0);
            *slot += 1;
        }
        next.truncate(count);
        next
    }
}
