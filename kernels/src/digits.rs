//! Sorting bases into buckets by the digits of their exponents.

use std::ops::Range;

use crate::{Column, Exponents, Layout, Row};

/// The buckets of Pippenger's method for some windows of the exponents' bits: one window's after another's.
///
/// **Unsigned.** A window of w bits has 2^w buckets. Bucket d is the product of the bases whose bits there are d, and
/// bucket 0 is the identity.
///
/// **Signed**, by Booth's recoding. The digit d is the window's w bits read in two's complement, plus the bit below
/// the window, so |d| ≤ 2^(w − 1). The window has 2^(w − 1) buckets. A base with d ≠ 0 goes into bucket
/// |d| mod 2^(w − 1), inverted if d < 0. Bits below 0 and past the exponents' top are zero.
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

    #[inline]
    fn digit(&self, row: usize, window: &Range<usize>) -> i32 {
        if self.signed {
            self.exponents.signed_digit(row, window.start, window.len())
        } else {
            self.exponents.digit(row, window.start, window.len()) as i32
        }
    }

    /// A counting sort: one chain for each bucket.
    pub(crate) fn sort(&self) -> Layout {
        let mut layout = Layout::default();
        for window in self.windows {
            let digits: Vec<i32> = (0..self.bases.len()).map(|row| self.digit(row, window)).collect();
            let mut next = vec![0usize; self.count(window)];
            let mask = next.len() - 1;
            digits
                .iter()
                .filter(|&&digit| digit != 0)
                .for_each(|digit| next[digit.unsigned_abs() as usize & mask] += 1);
            let mut end = layout.steps.len();
            for slot in &mut next {
                let start = end;
                end += std::mem::replace(slot, start);
                layout.offsets.push(u32::try_from(end).expect("a call has fewer than 2^32 steps"));
            }
            layout.steps.resize(end, Row::IDENTITY);
            for (&base, digit) in self.bases.iter().zip(digits).filter(|&(_, digit)| digit != 0) {
                let slot = &mut next[digit.unsigned_abs() as usize & mask];
                layout.steps[*slot] = base.inverse_if(digit < 0);
                *slot += 1;
            }
        }
        layout
    }
}
