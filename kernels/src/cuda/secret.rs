//! [`SecretArithmetic`] on a GPU: the host side of `secret.cuh` and `scan.cu`.
//!
//! The columns are the usual ones, never affine. The kernels that load, store and copy them take constant time too.
#![allow(unsafe_code)]

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::Buffer;
use super::columns::{Columns, team_count};
use super::device::Device;
use super::modules::SCAN;
use crate::secret::{Costs, SecretArithmetic, SecretBytes};
use crate::{Arithmetic, Chains, Column, Result, Row};

#[repr(C)]
struct Product<Parameters> {
    values: u64,
    factors: u64,
    rows: u32,
    squarings: u32,
    group: Parameters,
}

#[repr(C)]
struct Scan {
    table: u64,
    digits: u64,
    rows: u32,
    quads: u32,
    entries: u32,
    blocks: u32,
    first: u32,
    run: u32,
}

// SAFETY: plain data, laid out as its namesake in `secret.cuh`.
unsafe impl<Parameters: DeviceRepr> DeviceRepr for Product<Parameters> {}
// SAFETY: likewise, in `scan.cu`.
unsafe impl DeviceRepr for Scan {}

/// The two kernels that only secrets use.
pub struct SecretKernels {
    product: CudaFunction,
    scan: CudaFunction,
}

impl SecretKernels {
    pub fn new(device: &Device, product: CudaFunction) -> Result<Self> {
        Ok(Self { product, scan: device.kernel(&SCAN, "scan")? })
    }
}

/// A group on a GPU.
///
/// # Safety
/// The product kernel is that of the columns' group, and takes these parameters, which point only into these buffers.
pub unsafe trait Host: Arithmetic {
    type Parameters: DeviceRepr;

    fn parts(&self) -> (&Columns, &SecretKernels);
    fn parameters(&self) -> (Self::Parameters, Vec<&Buffer>);
    /// [`Arithmetic::load`] for valid elements, in constant time.
    fn admit(&self, elements: &[u8]) -> Result<Column>;
    /// The 32-bit multiplications in a product of two elements.
    fn multiplies(&self) -> u64;
}

pub struct Secret<'a, H>(pub &'a H);

impl<H: Host> Secret<'_, H> {
    fn buffer<'c>(&self, column: &'c Column) -> &'c Buffer {
        let storage = self.0.parts().0.storage(column);
        assert!(!storage.is_affine, "the column is not a secret one");
        &storage.buffer
    }

    fn product(&self, values: &Column, squarings: usize, factors: Option<&Column>) -> Result<Column> {
        let ((columns, kernels), (group, mut inputs), rows) = (self.0.parts(), self.0.parameters(), values.rows());
        assert!(factors.is_none_or(|factors| factors.rows() == rows), "there is a factor for each row");
        let (values, factors) = (self.buffer(values), factors.map(|factors| self.buffer(factors)));
        inputs.extend([values].into_iter().chain(factors));
        let (values, factors) = (values.address(), factors.map_or(0, Buffer::address));
        let call = Product { values, factors, rows: team_count(rows)?, squarings: squarings as u32, group };
        let (threads, bytes) = (rows * columns.lanes, rows * columns.row_bytes);
        // SAFETY: the kernel reads `rows` whole rows of each input, and writes as many. `Host` vouches for the rest.
        let buffer = unsafe { Buffer::compute(&columns.device, &kernels.product, threads, bytes, &inputs, &call) }?;
        Ok(columns.column(rows, buffer, false))
    }
}

impl<H: Host> SecretArithmetic for Secret<'_, H> {
    /// A multiprocessor does 32 multiplications in a cycle, or reads 128 bytes of its cache; memory is ten times slower.
    fn costs(&self) -> Costs {
        let Columns { device, lanes, row_bytes, .. } = self.0.parts().0;
        let tile_rows = device.resident_threads() / lanes;
        let look_up = *row_bytes as f64 / (4 * self.0.multiplies()) as f64;
        let (row_bytes, call, choice) = (*row_bytes, tile_rows as f64 / 4.0, 10.0 * look_up);
        Costs { row_bytes, tile_rows, call, choice, look_up, run_rows: 1, signed: false, is_remote: true }
    }

    fn load(&self, elements: &[u8]) -> Result<Column> {
        let column = self.0.admit(elements)?;
        if !self.0.parts().0.storage(&column).is_affine {
            return Ok(column);
        }
        self.pick(&[&column], &Vec::from_iter(crate::rows_of(0, &column)))
    }

    fn store(&self, column: Column) -> Result<SecretBytes> {
        Ok(self.0.store(&column)?.into())
    }

    /// A chain of one step is a copy.
    fn pick(&self, sources: &[&Column], rows: &[Row]) -> Result<Column> {
        self.0.chains(&Chains::new(sources, rows, &Vec::from_iter(0..=team_count(rows.len())?), 0))
    }

    fn multiply(&self, column: &mut Column, factors: &Column) -> Result<()> {
        self.product(column, 0, Some(factors)).map(|product| *column = product)
    }

    fn square(&self, column: &mut Column, times: usize) -> Result<()> {
        self.product(column, times, None).map(|square| *column = square)
    }

    fn choose(&self, table: &Column, digits: &[u16]) -> Result<Column> {
        self.look_up(table, table.rows() / digits.len(), 0, 1, digits)
    }

    fn prepare(&self, table: Column, _: usize) -> Result<Column> {
        Ok(table)
    }

    fn look_up(&self, table: &Column, entries: usize, first: usize, run: usize, digits: &[u16]) -> Result<Column> {
        let ((columns, kernels), rows, blocks) = (self.0.parts(), digits.len(), table.rows() / entries);
        assert!(first + rows.div_ceil(run) <= blocks, "a row wants a block past the end of the table");
        let (table, digits, quads) =
            (self.buffer(table), Buffer::upload(&columns.device, digits)?, columns.row_bytes / 16);
        let (threads, bytes) = (team_count(rows * quads)? as usize, rows * columns.row_bytes);
        let call = Scan {
            table: table.address(),
            digits: digits.address(),
            rows: team_count(rows)?,
            quads: team_count(quads)?,
            entries: team_count(entries)?,
            blocks: team_count(blocks)?,
            first: team_count(first)?,
            run: team_count(run)?,
        };
        // SAFETY: the kernel reads a digit for each row and the entries of blocks that exist, and writes `rows` rows.
        let buffer =
            unsafe { Buffer::compute(&columns.device, &kernels.scan, threads, bytes, &[table, &digits], &call) }?;
        Ok(columns.column(rows, buffer, false))
    }
}
