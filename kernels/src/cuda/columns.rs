//! The columns of one group on one GPU, and chains over them: the host side of `chains.cuh`.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::Buffer;
use super::device::Device;
use crate::{Chains, Column, Error, Group, Result, Row};

/// A tile has this many rows for each chain that the GPU runs at once, since a chain reads many rows.
const TILE_ROWS_PER_CHAIN: usize = 64;

/// The addresses of a call's source columns.
pub type Sources = [u64; Row::MAX_SOURCES];

#[repr(C)]
struct ChainList<Parameters> {
    offsets: u64,
    steps: u64,
    order: u64,
    count: u32,
    squarings: u32,
    sources: Sources,
    group: Parameters,
}

// SAFETY: plain data, laid out as its namesake in `chains.cuh`.
unsafe impl<Parameters: DeviceRepr> DeviceRepr for ChainList<Parameters> {}

/// What a [`Column`] of this back end holds.
pub struct Storage {
    pub buffer: Buffer,
    /// Whether the rows are decoded points, which are narrower than the others.
    pub is_affine: bool,
    group: Arc<Group>,
}

pub struct Columns {
    pub device: Arc<Device>,
    pub group: Arc<Group>,
    /// How many lanes hold an element.
    pub lanes: usize,
    /// The size of a row that is not affine.
    pub row_bytes: usize,
    pub chains: CudaFunction,
}

impl Columns {
    pub fn column(&self, rows: usize, buffer: Buffer, is_affine: bool) -> Column {
        Column::new(rows, Storage { buffer, is_affine, group: self.group.clone() })
    }

    /// # Panics
    /// If the column is not one of ours.
    pub fn storage<'a>(&self, column: &'a Column) -> &'a Storage {
        let storage: &Storage = column.storage();
        // A curve's rows do not depend on its encoding.
        let same_curve = self.group.as_curve().is_some_and(|curve| storage.group.as_curve() == Some(curve));
        let ours = storage.buffer.is_on(&self.device) && (same_curve || storage.group == self.group);
        assert!(ours, "the column belongs to another GPU or group");
        storage
    }

    pub fn buffers<'a>(&self, columns: &[&'a Column]) -> Vec<&'a Buffer> {
        columns.iter().map(|column| &self.storage(column).buffer).collect()
    }

    /// Bit i is set if source i is affine.
    pub fn affine_sources(&self, sources: &[&Column]) -> u32 {
        sources.iter().rfold(0, |bits, source| bits << 1 | u32::from(self.storage(source).is_affine))
    }

    /// # Safety
    /// `group` is what the chains kernel takes as its `Parameters` for these sources, and points only into `constants`.
    pub unsafe fn evaluate(&self, chains: &Chains, group: impl DeviceRepr, constants: &[&Buffer]) -> Result<Column> {
        let rows = chains.count();
        let offsets = Buffer::upload(&self.device, chains.offsets())?;
        let steps = Buffer::upload(&self.device, chains.steps())?;
        let order = Buffer::upload(&self.device, &chains.longest_first())?;
        let sources = self.buffers(chains.sources());
        let call = ChainList {
            offsets: offsets.address(),
            steps: steps.address(),
            order: order.address(),
            count: team_count(rows)?,
            squarings: chains.squarings(),
            sources: addresses(sources.iter().map(|source| source.address())),
            group,
        };
        let inputs = [&sources[..], constants, &[&offsets, &steps, &order]].concat();
        let (threads, bytes) = (rows * self.lanes, rows * self.row_bytes);
        // SAFETY: the kernel writes a row for each chain. `Chains::new` has checked the offsets and the steps, and
        // `storage` that the sources have rows of our group.
        let buffer = unsafe { Buffer::compute(&self.device, &self.chains, threads, bytes, &inputs, &call) }?;
        Ok(self.column(rows, buffer, false))
    }

    pub fn tile_rows(&self) -> usize {
        let filling = self.device.resident_threads() / self.lanes * TILE_ROWS_PER_CHAIN;
        filling.min(self.device.scratch_bytes() / self.row_bytes).max(1)
    }
}

/// Fills up the list with zeros.
pub fn addresses(sources: impl IntoIterator<Item = u64>) -> Sources {
    let mut sources = sources.into_iter();
    std::array::from_fn(|_| sources.next().unwrap_or(0))
}

/// The kernels number their teams in 32 bits, those that fill up the last block too.
pub fn team_count(rows: usize) -> Result<u32> {
    i32::try_from(rows).map(i32::cast_unsigned).map_err(|_| Error::OutOfMemory)
}
