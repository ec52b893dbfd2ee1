//! Pippenger's buckets on the device: the host side of `buckets.cuh`.
#![allow(unsafe_code)]

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::{Buffer, Draft};
use super::columns::{Columns, Sources, addresses};
use super::device::Device;
use super::modules::Module;
use super::planes::{best_windows, fold};
use super::sort::{Entries, SortKernels};
use crate::{Buckets, Column, Layout, Result};

/// A batch has up to this many terms for each thread that runs at once. Its last launches, which leave most of the GPU
/// idle, then take a small part of its time.
const TERMS_PER_THREAD: usize = 128;
/// A thread takes at least this many entries, so each launch has this many times fewer threads than the one before.
const FAN_IN: usize = 4;

#[repr(C)]
struct Filling {
    entries: u64,
    total: u64,
    heads: u64,
    head_entries: u64,
    head_total: u64,
    sources: Sources,
    affine_sources: u32,
    threads: u32,
}

// SAFETY: plain data, laid out as its namesake in `buckets.cuh`.
unsafe impl DeviceRepr for Filling {}

struct Fill {
    kernel: CudaFunction,
    /// How many of its threads run at once. They all have the same work, so a launch has no more.
    resident: usize,
}

pub struct BucketKernels {
    sort: SortKernels,
    clear: CudaFunction,
    fold: CudaFunction,
    fill: Fill,
    fill_affine: Fill,
}

impl BucketKernels {
    pub fn new(device: &Device, module: &Module) -> Result<Self> {
        let fill = |name| {
            let kernel = device.kernel(module, name)?;
            Ok(Fill { resident: device.resident_threads_of(&kernel)?, kernel })
        };
        let (sort, clear) = (SortKernels::new(device)?, device.kernel(module, "clear")?);
        Ok(Self {
            sort,
            clear,
            fold: device.kernel(module, "fold")?,
            fill: fill("fill")?,
            fill_affine: fill("fill_affine")?,
        })
    }

    /// A column that holds the planes among other rows, and a chain for each plane that names its row. `columns` are
    /// of the group whose module these kernels are from.
    ///
    /// The bases go in batches, so that the scratch is bounded and a batch is copied while the one before is summed.
    /// Nothing hides the first copy, and therefore the batches start small.
    pub fn sum(&self, columns: &Columns, buckets: &Buckets) -> Result<(Column, Layout)> {
        let buckets = &Buckets { windows: &best_windows(columns, buckets), ..*buckets };
        let sorter = self.sort.sorter(&columns.device, buckets)?;
        let count = sorter.count as usize;
        let sums = Draft::new(&columns.device, count * columns.row_bytes)?;
        // SAFETY: the kernel writes that many rows.
        unsafe { sums.run(&self.clear, count, &[], &sorter.count) }?;

        let (sources, affine) = (columns.buffers(buckets.sources()), columns.affine_sources(buckets.sources()));
        let first = if affine.count_ones() as usize == sources.len() { &self.fill_affine } else { &self.fill };
        let filling = first.resident * TERMS_PER_THREAD / buckets.windows().len().max(1);
        let largest = filling.min(columns.device.scratch_bytes() / sorter.bytes_per_row()).max(1);
        let (mut rows, mut size) = (0..buckets.bases().len(), largest.div_ceil(4));
        while !rows.is_empty() {
            let end = rows.end.min(rows.start + size);
            let entries = sorter.sort(rows.start..end)?;
            // SAFETY: the entries name our buckets, and bases that `Buckets` guarantees to be within the sources.
            let mut left = unsafe { first.run(columns, &sums, &entries, Factors::Columns(&sources, affine)) }?;
            while left.entries.capacity > 1 {
                // SAFETY: these entries name the same buckets, and the heads that came with them.
                left = unsafe { self.fill.run(columns, &sums, &left.entries, Factors::Heads(&left.heads)) }?;
            }
            (rows.start, size) = (end, largest.min(2 * size));
        }
        // SAFETY: `sums` has a row for each bucket.
        let planes = unsafe { fold(&self.fold, &sums, &sorter) }?;
        Ok((columns.column(count, sums.finish()?, false), planes))
    }
}

/// What the steps of some entries are rows of.
enum Factors<'a> {
    /// With a bit set for each that is affine.
    Columns(&'a [&'a Buffer], u32),
    Heads(&'a Draft),
}

/// What a launch leaves to the next: a row and an entry for each thread. The first thread's row is the identity.
struct Leftovers {
    heads: Draft,
    entries: Entries,
}

impl Fill {
    /// # Safety
    /// Every entry names a row of `sums` and one of `factors`, and the kernel can read rows of those kinds.
    unsafe fn run(&self, columns: &Columns, sums: &Draft, entries: &Entries, factors: Factors) -> Result<Leftovers> {
        let threads = entries.capacity.div_ceil(FAN_IN).min(self.resident);
        let heads = Draft::new(&columns.device, threads * columns.row_bytes)?;
        let left = Leftovers { heads, entries: Entries::new(&columns.device, threads)? };
        let (inputs, sources, affine_sources) = match factors {
            Factors::Columns(buffers, affine) => (buffers, addresses(buffers.iter().map(|b| b.address())), affine),
            Factors::Heads(heads) => (&[][..], addresses([heads.address()]), 0),
        };
        let call = Filling {
            entries: entries.list.address(),
            total: entries.total.address(),
            heads: left.heads.address(),
            head_entries: left.entries.list.address(),
            head_total: left.entries.total.address(),
            sources,
            affine_sources,
            threads: threads as u32,
        };
        // SAFETY: the caller's promise, and there is room for the head and the entry of each thread.
        unsafe { sums.run(&self.kernel, threads, inputs, &call) }?;
        Ok(left)
    }
}
