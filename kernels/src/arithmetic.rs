//! What a back end implements.

use std::any::Any;
use std::cmp::Reverse;

use rayon::prelude::*;

use crate::secret::SecretArithmetic;
use crate::{Buckets, Result};

/// A pass over more steps than this is shared among threads.
const STEPS_PER_TASK: usize = 1 << 17;

/// Arithmetic in one group on one device. Variable time: for public data only.
///
/// Calls may come from many threads at once. A call may return before the device has done the work; an error then
/// surfaces at a later call, at the latest in the [`Arithmetic::store`] of anything that depends on it.
pub trait Arithmetic: Send + Sync {
    /// Decodes untrusted bytes onto the device, and says of each row whether it is valid, as
    /// [`crate::Group::decodes`] would. The other rows become the identity. There may be no rows.
    ///
    /// This is not the membership test: the other operations must be right for elements outside the subgroup too.
    ///
    /// # Panics
    /// If the last element is cut short.
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)>;

    /// The canonical encodings of a column's rows.
    fn store(&self, column: &Column) -> Result<Vec<u8>>;

    /// A column with the value of each chain, in the chains' order.
    fn chains(&self, chains: &Chains) -> Result<Column>;

    /// A row for each bit of the windows, from a device that sorts digits faster than the host can. Otherwise nothing:
    /// the host then sorts them, and calls [`Arithmetic::chains`].
    ///
    /// Unsigned, the rows are the planes of those bits. Signed, only ∏ row_j^(2^j) is fixed: it is the product of the
    /// bases, each to the power that its digits in these windows make. So a device may cut the bits into other windows.
    fn planes(&self, _buckets: &Buckets) -> Result<Option<Column>> {
        Ok(None)
    }

    /// How many rows of scratch an algorithm should work on at a time: on a CPU what stays in the caches of the
    /// threads in use, on a GPU what fills the device.
    fn tile_rows(&self) -> usize;

    /// The constant-time arithmetic of the same group and device.
    fn secret(&self) -> Option<Box<dyn SecretArithmetic + '_>> {
        None
    }
}

/// Elements in a back end's own representation, on its device.
pub struct Column {
    rows: usize,
    storage: Box<dyn Any + Send + Sync>,
}

impl Column {
    pub fn new(rows: usize, storage: impl Any + Send + Sync) -> Self {
        Self { rows, storage: Box::new(storage) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// # Panics
    /// If another back end made the column.
    pub fn storage<T: Any>(&self) -> &T {
        self.storage.downcast_ref().expect("the column belongs to another back end")
    }

    pub(crate) fn storage_mut<T: Any>(&mut self) -> &mut T {
        self.storage.downcast_mut().expect("the column belongs to another back end")
    }
}

/// A row of one of a call's source columns, or its inverse.
///
/// The top 5 bits are the source, bit 26 is set for the inverse, and the low 26 bits are the row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Row(u32);

impl Row {
    pub const ROW_BITS: u32 = 26;
    pub const SOURCE_SHIFT: u32 = Self::ROW_BITS + 1;
    /// How many source columns a call may have. The last value of the 5 bits belongs to [`Row::IDENTITY`].
    pub const MAX_SOURCES: usize = 31;
    /// The identity element, which needs no source.
    pub const IDENTITY: Row = Row(u32::MAX);

    /// # Panics
    /// If either number does not fit.
    #[inline]
    pub fn new(source: usize, row: usize) -> Self {
        assert!(source < Self::MAX_SOURCES && row >> Self::ROW_BITS == 0, "row {row} of source {source}");
        Self((source as u32) << Self::SOURCE_SHIFT | row as u32)
    }

    #[inline]
    pub fn source(self) -> usize {
        (self.0 >> Self::SOURCE_SHIFT) as usize
    }

    #[inline]
    pub fn row(self) -> usize {
        (self.0 & ((1 << Self::ROW_BITS) - 1)) as usize
    }

    /// Only for a group that [`crate::Group::inverts_freely`]. The inverse of [`Row::IDENTITY`] has the same bits.
    #[inline]
    pub fn inverse(self) -> Self {
        self.inverse_if(true)
    }

    #[inline]
    pub(crate) fn inverse_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert & (self != Self::IDENTITY)) << Self::ROW_BITS)
    }

    #[inline]
    pub fn is_inverse(self) -> bool {
        (self.0 >> Self::ROW_BITS & 1 == 1) & (self != Self::IDENTITY)
    }

    /// # Panics
    /// If a step names a row that the sources lack.
    pub(crate) fn check_bounds(steps: &[Row], sources: &[&Column]) {
        assert!(sources.len() <= Row::MAX_SOURCES, "too many sources");
        let rows: [usize; Row::MAX_SOURCES + 1] = std::array::from_fn(|i| sources.get(i).map_or(0, |s| s.rows()));
        let exists = |step: Row| (step == Row::IDENTITY) | (step.row() < rows[step.source()]);
        let all_exist = |steps: &[Row]| steps.iter().fold(true, |all, &step| all & exists(step));
        assert!(steps.par_chunks(STEPS_PER_TASK).all(all_exist), "a step names a row past the end of its source");
    }
}

/// Many independent chains of products.
///
/// The value of the chain x_1, …, x_n is y_n, where y_0 = 1 and y_i = y_(i−1)^(2^`squarings`) · x_i. Without
/// squarings that is a plain product, as in a bucket; with one it is Horner's rule. Identities put in front of a chain
/// do not change its value, so lanes that work in step pad there.
pub struct Chains<'a> {
    sources: &'a [&'a Column],
    steps: &'a [Row],
    offsets: &'a [u32],
    squarings: u32,
}

impl<'a> Chains<'a> {
    /// Chain i is `steps[offsets[i]..offsets[i + 1]]`.
    ///
    /// # Panics
    /// If an offset or a step is out of bounds. Back ends rely on this check.
    pub fn new(sources: &'a [&'a Column], steps: &'a [Row], offsets: &'a [u32], squarings: u32) -> Self {
        assert!(offsets.is_sorted() && offsets.last().is_some_and(|&end| end as usize <= steps.len()), "bad offsets");
        Row::check_bounds(steps, sources);
        Self { sources, steps, offsets, squarings }
    }

    pub fn sources(&self) -> &'a [&'a Column] {
        self.sources
    }

    pub fn steps(&self) -> &'a [Row] {
        self.steps
    }

    pub fn offsets(&self) -> &'a [u32] {
        self.offsets
    }

    pub fn squarings(&self) -> u32 {
        self.squarings
    }

    /// For back ends that cannot invert.
    ///
    /// # Panics
    /// If a step is an inverse.
    pub fn refuse_inverses(&self) {
        assert!(!self.steps.iter().fold(false, |any, step| any | step.is_inverse()), "this group has no free inverse");
    }

    /// The number of chains.
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn chain(&self, index: usize) -> &'a [Row] {
        &self.steps[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// The chains' indices, longest chain first: neighbours in this order waste little when they run in step.
    pub fn longest_first(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.count() as u32).collect();
        order.sort_by_key(|&index| Reverse(self.chain(index as usize).len()));
        order
    }

    /// The products and squarings that the chains need. A chain's first step is a copy, and an identity is skipped.
    pub fn cost(&self) -> u64 {
        let factors = |steps: &[Row]| steps.iter().filter(|&&step| step != Row::IDENTITY).count();
        let used = &self.steps[self.offsets[0] as usize..self.offsets[self.count()] as usize];
        let firsts = (0..self.count()).filter_map(|index| self.chain(index).first());
        let (chains, copies) = firsts.fold((0, 0), |(all, copies), &step| (all + 1, copies + factors(&[step])));
        let products = used.par_chunks(STEPS_PER_TASK).map(factors).sum::<usize>() - copies;
        products as u64 + (used.len() - chains) as u64 * u64::from(self.squarings)
    }
}
