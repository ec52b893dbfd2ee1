//! [`Arithmetic`] modulo a run-time modulus: the host side of `conversion.cuh` and `montgomery.cuh`.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};
use num_bigint::BigUint;

use super::buffer::Buffer;
use super::columns::{Columns, team_count};
use super::device::Device;
use super::modules::MODP;
use super::multiplies_per_product;
use super::secret::{Host, Secret, SecretKernels};
use crate::group::screen;
use crate::secret::SecretArithmetic;
use crate::{Arithmetic, Chains, Column, Error, Group, Result};

/// The instances in `modp.cu`: bits, and lanes per element.
const SIZE_CLASSES: [(usize, usize); 5] = [(512, 1), (1024, 2), (2048, 4), (3072, 8), (4096, 8)];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Modulus {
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

// SAFETY: plain data, laid out as its namesake in `montgomery.cuh`.
unsafe impl DeviceRepr for Modulus {}
// SAFETY: likewise, in `conversion.cuh`.
unsafe impl DeviceRepr for Conversion {}

pub struct Field {
    columns: Columns,
    constants: Buffer,
    modulus: Modulus,
    load: CudaFunction,
    store: CudaFunction,
    secret: SecretKernels,
}

impl Field {
    pub fn new(device: Arc<Device>, group: &Group) -> Result<Self> {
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
        let kernel = |name: &str| device.kernel(&MODP, &format!("{name}_{bits}"));
        let (load, store, chains) = (kernel("load")?, kernel("store")?, kernel("chains")?);
        Ok(Self {
            secret: SecretKernels::new(&device, kernel("secret")?)?,
            columns: Columns { device, group: Arc::new(group.clone()), lanes, row_bytes: bits / 8, chains },
            modulus: Modulus { rows: constants.address(), inverse: inverse.wrapping_neg(), bytes },
            constants,
            load,
            store,
        })
    }

    fn conversion(&self, input: &Buffer, rows: usize) -> Result<Conversion> {
        Ok(Conversion { field: self.modulus, input: input.address(), rows: team_count(rows)? })
    }
}

// SAFETY: the modulus is the parameters of a `Montgomery`, and points into the constants.
unsafe impl Host for Field {
    type Parameters = Modulus;

    fn parts(&self) -> (&Columns, &SecretKernels) {
        (&self.columns, &self.secret)
    }

    fn parameters(&self) -> (Modulus, Vec<&Buffer>) {
        (self.modulus, vec![&self.constants])
    }

    fn admit(&self, elements: &[u8]) -> Result<Column> {
        let Columns { device, group, lanes, row_bytes, .. } = &self.columns;
        let (rows, encoded) = (elements.len() / group.element_bytes(), Buffer::upload(device, elements)?);
        let (call, inputs) = (self.conversion(&encoded, rows)?, [&self.constants, &encoded]);
        // SAFETY: the kernel reads `rows` encodings and writes as many rows.
        let buffer = unsafe { Buffer::compute(device, &self.load, rows * lanes, rows * row_bytes, &inputs, &call) }?;
        Ok(self.columns.column(rows, buffer, false))
    }

    fn multiplies(&self) -> u64 {
        multiplies_per_product(8 * self.columns.row_bytes as u64)
    }
}

impl Arithmetic for Field {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let (elements, valid) = screen(&self.columns.group.modulus().to_bytes_be(), elements);
        Ok((self.admit(&elements)?, valid))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let Columns { device, group, lanes, .. } = &self.columns;
        let (rows, buffer) = (column.rows(), &self.columns.storage(column).buffer);
        let (call, inputs) = (self.conversion(buffer, rows)?, [&self.constants, buffer]);
        let (threads, bytes) = (rows * lanes, rows * group.element_bytes());
        // SAFETY: the kernel reads the column's `rows` rows and writes as many encodings.
        unsafe { Buffer::compute(device, &self.store, threads, bytes, &inputs, &call) }?.download()
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        chains.refuse_inverses();
        // SAFETY: the modulus is the parameters of a `Montgomery`.
        unsafe { self.columns.evaluate(chains, self.modulus, &[&self.constants]) }
    }

    fn tile_rows(&self) -> usize {
        self.columns.tile_rows()
    }

    fn secret(&self) -> Option<Box<dyn SecretArithmetic + '_>> {
        Some(Box::new(Secret(self)))
    }
}

/// The limbs of `value` in the order of a row: the first four of every lane, then the second four, and so on.
fn interleave(value: &BigUint, bits: usize, lanes: usize) -> Vec<u32> {
    let mut limbs = value.to_u32_digits();
    limbs.resize(bits / 32, 0);
    let per_lane = limbs.len() / lanes;
    let starts = (0..per_lane).step_by(4).flat_map(|limb| (0..lanes).map(move |lane| lane * per_lane + limb));
    starts.flat_map(|start| &limbs[start..start + 4]).copied().collect()
}
