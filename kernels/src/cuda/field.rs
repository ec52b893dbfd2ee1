//! [`Arithmetic`] modulo a run-time modulus: the host side of `columns.cuh` and `montgomery.cuh`.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};
use num_bigint::BigUint;

use super::buffer::Buffer;
use super::device::{Device, QUEUES};
use crate::group::screen;
use crate::{Arithmetic, Chains, Column, Error, Group, Result, Row};

/// The instances in `module.cu`: bits, and lanes per element.
const SIZE_CLASSES: [(usize, usize); 5] = [(512, 1), (1024, 2), (2048, 4), (3072, 8), (4096, 8)];

/// A tile has this many rows for each chain that the GPU runs at once, since a chain reads many rows.
const TILE_ROWS_PER_CHAIN: usize = 64;

#[repr(C)]
#[derive(Clone, Copy)]
struct Modulus {
    rows: u64,
    inverse: u32,
    bytes: u32,
}

#[repr(C)]
struct Conversion {
    field: Modulus,
    input: u64,
    rows: u32,
}

#[repr(C)]
struct ChainList {
    field: Modulus,
    offsets: u64,
    steps: u64,
    order: u64,
    count: u32,
    squarings: u32,
    sources: [u64; Row::MAX_SOURCES],
}

// SAFETY: plain data, laid out as its namesake in `columns.cuh`.
unsafe impl DeviceRepr for Conversion {}
// SAFETY: likewise.
unsafe impl DeviceRepr for ChainList {}

/// What a [`Column`] of this back end holds.
struct Storage {
    buffer: Buffer,
    group: Arc<Group>,
}

pub struct Field {
    device: Arc<Device>,
    group: Arc<Group>,
    lanes: usize,
    row_bytes: usize,
    constants: Buffer,
    modulus: Modulus,
    load: CudaFunction,
    store: CudaFunction,
    chains: CudaFunction,
}

impl Field {
    pub fn new(device: Arc<Device>, group: &Group) -> Result<Self> {
        if let Some(curve) = group.as_curve() {
            return Err(Error::Group(format!("{} is not available on a GPU", curve.name())));
        }
        let p = group.modulus();
        let class = SIZE_CLASSES.into_iter().find(|&(bits, _)| p.bits() <= bits as u64);
        let (bits, lanes) = class.ok_or_else(|| Error::Group("the modulus has more than 4096 bits".to_owned()))?;
        let power = |exponent: usize| (BigUint::from(1u8) << exponent) % p;
        let rows = [p, &power(bits), &power(2 * bits)].map(|value| interleave(value, bits, lanes));
        let constants = Buffer::upload(&device, &rows.concat())?;

        // Newton's iteration doubles the correct bits, and an odd number is its own inverse modulo 8.
        let low = rows[0][0];
        let inverse = (0..4).fold(low, |x: u32, _| x.wrapping_mul(2u32.wrapping_sub(low.wrapping_mul(x))));
        let bytes = group.element_bytes() as u32;
        let kernel = |name: &str| device.kernel(&format!("{name}_{bits}"));
        Ok(Self {
            group: Arc::new(group.clone()),
            lanes,
            row_bytes: bits / 8,
            modulus: Modulus { rows: constants.address(), inverse: inverse.wrapping_neg(), bytes },
            constants,
            load: kernel("load")?,
            store: kernel("store")?,
            chains: kernel("chains")?,
            device,
        })
    }

    fn column(&self, rows: usize, buffer: Buffer) -> Column {
        Column::new(rows, Storage { buffer, group: self.group.clone() })
    }

    fn buffer<'a>(&self, column: &'a Column) -> &'a Buffer {
        let Storage { buffer, group } = column.storage();
        assert!(buffer.is_on(&self.device) && *group == self.group, "the column belongs to another GPU or group");
        buffer
    }

    fn conversion(&self, input: &Buffer, rows: usize) -> Result<Conversion> {
        Ok(Conversion { field: self.modulus, input: input.address(), rows: team_count(rows)? })
    }
}

impl Arithmetic for Field {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let (elements, valid) = screen(&self.group.modulus().to_bytes_be(), elements);
        let rows = valid.len();
        let encoded = Buffer::upload(&self.device, &elements)?;
        let (call, inputs) = (self.conversion(&encoded, rows)?, [&self.constants, &encoded]);
        let (threads, bytes) = (rows * self.lanes, rows * self.row_bytes);
        // SAFETY: the kernel reads `rows` encodings and writes as many rows.
        let buffer = unsafe { Buffer::compute(&self.device, &self.load, threads, bytes, &inputs, &call) }?;
        Ok((self.column(rows, buffer), valid))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let (rows, buffer) = (column.rows(), self.buffer(column));
        let (call, inputs) = (self.conversion(buffer, rows)?, [&self.constants, buffer]);
        let (threads, bytes) = (rows * self.lanes, rows * self.group.element_bytes());
        // SAFETY: the kernel reads the column's `rows` rows and writes as many encodings.
        unsafe { Buffer::compute(&self.device, &self.store, threads, bytes, &inputs, &call) }?.download()
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        chains.refuse_inverses();
        let rows = chains.count();
        let offsets = Buffer::upload(&self.device, chains.offsets())?;
        let steps = Buffer::upload(&self.device, chains.steps())?;
        let order = Buffer::upload(&self.device, &chains.longest_first())?;
        let mut inputs: Vec<&Buffer> = chains.sources().iter().map(|source| self.buffer(source)).collect();
        let call = ChainList {
            field: self.modulus,
            offsets: offsets.address(),
            steps: steps.address(),
            order: order.address(),
            count: team_count(rows)?,
            squarings: chains.squarings(),
            sources: std::array::from_fn(|index| inputs.get(index).map_or(0, |source| source.address())),
        };
        inputs.extend([&self.constants, &offsets, &steps, &order]);
        let (threads, bytes) = (rows * self.lanes, rows * self.row_bytes);
        // SAFETY: the kernel writes a row for each chain. `Chains::new` has checked the offsets and the steps, and
        // `buffer` that the sources have rows of our width.
        let buffer = unsafe { Buffer::compute(&self.device, &self.chains, threads, bytes, &inputs, &call) }?;
        Ok(self.column(rows, buffer))
    }

    fn tile_rows(&self) -> usize {
        let filling = self.device.resident_threads() / self.lanes * TILE_ROWS_PER_CHAIN;
        // A tile for each host thread takes at most a quarter of the memory.
        let fitting = self.device.properties.memory_bytes as usize / (4 * QUEUES) / self.row_bytes;
        filling.min(fitting).max(1)
    }
}

/// The kernels number their teams in 32 bits, those that fill up the last block too.
fn team_count(rows: usize) -> Result<u32> {
    i32::try_from(rows).map(i32::cast_unsigned).map_err(|_| Error::OutOfMemory)
}

/// The limbs of `value` in the order of a row: the first four of every lane, then the second four, and so on.
fn interleave(value: &BigUint, bits: usize, lanes: usize) -> Vec<u32> {
    let mut limbs = value.to_u32_digits();
    limbs.resize(bits / 32, 0);
    let per_lane = limbs.len() / lanes;
    let starts = (0..per_lane).step_by(4).flat_map(|limb| (0..lanes).map(move |lane| lane * per_lane + limb));
    starts.flat_map(|start| &limbs[start..start + 4]).copied().collect()
}
