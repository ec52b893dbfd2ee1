//! Sorts bases into buckets on the device: the host side of `sort.cu`.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::{Buffer, Draft};
use super::columns::team_count;
use super::device::Device;
use super::modules::SORT;
use crate::{Buckets, Result, Row};

/// The size of an `Entry` in `entry.cuh`, and of a term's place.
pub const ENTRY_BYTES: usize = 8;
/// The buckets that a thread of `allot` has.
const ALLOTTED: usize = 4;

#[repr(C)]
#[derive(Clone, Copy)]
struct Window {
    start: u32,
    width: u32,
    first: u32,
}

#[repr(C)]
struct Sorting {
    windows: u64,
    bases: u64,
    exponents: u64,
    sizes: u64,
    places: u64,
    total: u64,
    rows: u32,
    terms: u32,
    buckets: u32,
    stride: u32,
    is_signed: u32,
}

// SAFETY: plain data, laid out as its namesake in `sort.cu`.
unsafe impl DeviceRepr for Sorting {}

/// A list of factors of buckets, in which those of one bucket are neighbours.
pub struct Entries {
    pub list: Draft,
    /// One word with the length of the list, which only the device knows.
    pub total: Draft,
    /// The length is at most this.
    pub capacity: usize,
}

impl Entries {
    /// No entries yet, but room for them.
    pub fn new(device: &Arc<Device>, capacity: usize) -> Result<Self> {
        Ok(Self { list: Draft::new(device, capacity * ENTRY_BYTES)?, total: Draft::zeroed(device, 4)?, capacity })
    }
}

pub struct SortKernels {
    count: CudaFunction,
    allot: CudaFunction,
    scatter: CudaFunction,
}

/// The sort of one call's bases, some rows at a time.
pub struct Sorter<'a> {
    kernels: &'a SortKernels,
    device: &'a Arc<Device>,
    pub buckets: &'a Buckets<'a>,
    /// Their `Window`s.
    pub windows: Buffer,
    /// The buckets of all the windows.
    pub count: u32,
}

impl SortKernels {
    pub fn new(device: &Device) -> Result<Self> {
        let kernel = |name| device.kernel(&SORT, name);
        Ok(Self { count: kernel("count")?, allot: kernel("allot")?, scatter: kernel("scatter")? })
    }

    pub fn sorter<'a>(&'a self, device: &'a Arc<Device>, buckets: &'a Buckets) -> Result<Sorter<'a>> {
        let (mut windows, mut count) = (Vec::new(), 0);
        for window in buckets.windows() {
            windows.push(Window { start: team_count(window.start)?, width: window.len() as u32, first: count });
            count = team_count(count as usize + buckets.count(window))?;
        }
        Ok(Sorter { kernels: self, device, buckets, windows: Buffer::upload(device, &windows)?, count })
    }
}

impl Sorter<'_> {
    /// The device memory that [`Sorter::sort`] takes for each row.
    pub fn bytes_per_row(&self) -> usize {
        size_of::<Row>() + 8 * self.buckets.exponents().stride() + 2 * ENTRY_BYTES * self.buckets.windows().len()
    }

    pub fn sort(&self, rows: Range<usize>) -> Result<Entries> {
        let Self { kernels, device, buckets, windows, count } = self;
        let (stride, terms) = (buckets.exponents().stride(), rows.len() * buckets.windows().len());
        let bases = Buffer::upload(device, &buckets.bases()[rows.clone()])?;
        let exponents = Buffer::upload(device, &buckets.exponents().words()[rows.start * stride..rows.end * stride])?;
        let sizes = Draft::zeroed(device, 4 * *count as usize)?;
        let (places, entries) = (Draft::new(device, terms * ENTRY_BYTES)?, Entries::new(device, terms)?);
        let call = Sorting {
            windows: windows.address(),
            bases: bases.address(),
            exponents: exponents.address(),
            sizes: sizes.address(),
            places: places.address(),
            total: entries.total.address(),
            rows: team_count(rows.len())?,
            terms: team_count(terms)?,
            buckets: *count,
            stride: team_count(2 * stride)?,
            is_signed: buckets.signed().into(),
        };
        let launches = [
            (&kernels.count, terms),
            (&kernels.allot, (*count as usize).div_ceil(ALLOTTED)),
            (&kernels.scatter, terms),
        ];
        for (kernel, threads) in launches {
            // SAFETY: a digit is reduced to its window's buckets, each of which has a size, and each term has a place
            // and at most one entry.
            unsafe { entries.list.run(kernel, threads, &[windows, &bases, &exponents], &call) }?;
        }
        Ok(entries)
    }
}
