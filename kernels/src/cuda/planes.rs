//! From buckets to planes on the device: the host side of `planes.cuh`.
#![allow(unsafe_code)]

use std::ops::Range;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::Draft;
use super::columns::{Columns, team_count};
use super::sort::Sorter;
use crate::{Buckets, Layout, Result, Row};

/// Beyond this, a window's counters would not stay in the cache.
const WIDEST: usize = 21;
/// A bucket takes two full additions, and a term one mixed addition.
const TERMS_PER_BUCKET: usize = 3;

#[repr(C)]
struct Folding {
    windows: u64,
    window_count: u32,
    is_signed: u32,
    bit: u32,
    runs: u32,
}

// SAFETY: plain data, laid out as its namesake in `planes.cuh`.
unsafe impl DeviceRepr for Folding {}

/// The cheapest windows over the same bits whose buckets fit the scratch. Any windows give planes with the same join.
pub fn best_windows(columns: &Columns, buckets: &Buckets) -> Vec<Range<usize>> {
    let (start, bits) = (buckets.windows()[0].start, buckets.windows().iter().map(Range::len).sum::<usize>());
    let rows = |count: usize| (count + bits % count) << (bits / count - usize::from(buckets.signed()));
    let most = (columns.device.scratch_bytes() / columns.row_bytes).min(1 << Row::ROW_BITS);
    let fitting = (bits.div_ceil(WIDEST)..=bits).filter(|&count| rows(count) <= most);
    let count = fitting.min_by_key(|&count| count * buckets.bases().len() + TERMS_PER_BUCKET * rows(count));
    let count = count.unwrap_or(bits);
    (0..count).map(|i| start + i * bits / count..start + (i + 1) * bits / count).collect()
}

/// Leaves each plane in one of the buckets, and returns a chain for each that names it.
///
/// # Safety
/// `kernel` is the `fold` of a group, and `sums` has a row of that group for each of the sorter's buckets.
pub unsafe fn fold(kernel: &CudaFunction, sums: &Draft, sorter: &Sorter) -> Result<Layout> {
    let Sorter { buckets, windows, .. } = sorter;
    let bits = |window: &Range<usize>| buckets.count(window).ilog2();
    let most = buckets.windows().iter().map(bits).max().unwrap_or(0);
    for bit in (0..most).rev() {
        let (window_count, runs) = (team_count(buckets.windows().len())?, most - bit);
        let call = Folding { windows: windows.address(), window_count, is_signed: buckets.signed().into(), bit, runs };
        let threads = team_count((window_count as usize * runs as usize) << bit)?;
        // SAFETY: the kernel stays within each window's buckets.
        unsafe { sums.run(kernel, threads as usize, &[windows], &call) }?;
    }
    let (mut planes, mut first) = (Layout::default(), 0);
    for window in buckets.windows() {
        for bucket in (0..bits(window)).map(|bit| 1 << bit).chain(buckets.signed().then_some(0)) {
            planes.push([Row::new(0, first + bucket)]);
        }
        first += buckets.count(window);
    }
    Ok(planes)
}
