//! [`Residues`] on a GPU: the host side of `matrix.cu`.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buffer::Buffer;
use super::device::Device;
use super::modules::MATRIX;
use crate::matrix::basis::Basis;
use crate::matrix::{Entries, Pairing, Residues};
use crate::{Error, Result};

/// A row of a product's operand is whole loads of so many residues.
const LOAD: usize = 8;
/// A block of 128 threads multiplies so many rows by as many columns.
const TILE: usize = 64;

#[repr(C)]
struct Widening {
    bytes: u64,
    sizes: [u32; 4],
}

#[repr(C)]
struct Product {
    addresses: [u64; 3],
    sizes: [u32; 4],
}

#[repr(C)]
struct Pairs {
    addresses: [u64; 3],
    sizes: [u32; 8],
}

#[repr(C)]
struct Digits {
    addresses: [u64; 2],
    sizes: [u32; 3],
}

// SAFETY: plain data, laid out as its namesake in `matrix.cu`.
unsafe impl DeviceRepr for Widening {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Product {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Pairs {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Digits {}

pub struct Numbers {
    residues: Buffer,
    points: usize,
    count: usize,
}

pub struct TensorCores {
    basis: OnDevice,
    /// A "point" for each row.
    matrix: Numbers,
}

struct OnDevice {
    device: Arc<Device>,
    width: usize,
    prime_count: usize,
    primes: Buffer,
    encoding: Buffer,
    reducing: Buffer,
    widen: CudaFunction,
    multiply: CudaFunction,
    pair: CudaFunction,
    find_digits: CudaFunction,
}

/// The kernels count their threads, and so every size, in 32 bits.
fn sizes<const N: usize>(threads: usize, sizes: [usize; N]) -> Result<[u32; N]> {
    let fits = sizes.iter().chain([&threads]).all(|&size| size < 1 << 31);
    fits.then(|| sizes.map(|size| size as u32)).ok_or(Error::OutOfMemory)
}

impl TensorCores {
    pub fn new(device: Arc<Device>, basis: &Basis, entries: &Entries) -> Result<Self> {
        let table = |mut rows: Vec<Vec<i16>>| {
            rows.iter_mut().for_each(|row| row.resize(row.len().next_multiple_of(LOAD), 0));
            Buffer::upload(&device, &rows.concat())
        };
        let basis = OnDevice {
            width: basis.width,
            prime_count: basis.primes.len(),
            primes: Buffer::upload(&device, &basis.primes)?,
            encoding: table(basis.powers_table(256, basis.width))?,
            reducing: table(basis.reducing_table())?,
            widen: device.kernel(&MATRIX, "widen")?,
            multiply: device.kernel(&MATRIX, "multiply")?,
            pair: device.kernel(&MATRIX, "pair")?,
            find_digits: device.kernel(&MATRIX, "find_digits")?,
            device,
        };
        Ok(Self { matrix: basis.encode(&entries.bytes, entries.rows, entries.columns)?, basis })
    }
}

impl OnDevice {
    /// Numbers that the bytes lack are zero.
    fn encode(&self, bytes: &[u8], points: usize, count: usize) -> Result<Numbers> {
        let (numbers, depth) = (points * count, self.width.next_multiple_of(LOAD));
        let (input, threads) = (Buffer::upload(&self.device, bytes)?, numbers * depth);
        let sizes = sizes(threads, [bytes.len() / self.width, numbers, self.width, depth])?;
        let call = Widening { bytes: input.address(), sizes };
        // SAFETY: the kernel reads the numbers that are present, and writes a digit for each thread.
        let digits = unsafe { Buffer::compute(&self.device, &self.widen, threads, 2 * threads, &[&input], &call) }?;
        // SAFETY: the table has a row of this depth for each prime.
        let residues = unsafe { self.multiply(&self.encoding, &digits, [self.prime_count, numbers, depth, 1]) }?;
        Ok(Numbers { residues, points, count })
    }

    /// # Safety
    /// For each layer, `a` has the rows and `b` the columns, of `depth` residues each, a multiple of [`LOAD`]. There is
    /// a layer for each prime, or one layer with a row for each.
    unsafe fn multiply(&self, a: &Buffer, b: &Buffer, shape: [usize; 4]) -> Result<Buffer> {
        let [rows, columns, _depth, layers] = shape;
        let (threads, inputs) =
            (layers * rows.div_ceil(TILE) * columns.div_ceil(TILE) * 2 * TILE, [a, b, &self.primes]);
        let call = Product { addresses: inputs.map(Buffer::address), sizes: sizes(threads, shape)? };
        // SAFETY: the caller's promise. The kernel writes a residue for each layer, row and column.
        unsafe { Buffer::compute(&self.device, &self.multiply, threads, 2 * layers * rows * columns, &inputs, &call) }
    }
}

impl Residues for TensorCores {
    type Numbers = Numbers;

    /// Three lists are alive at a time.
    fn pass_points(&self, _: usize) -> usize {
        let list_bytes = 2 * self.basis.prime_count * self.matrix.count.max(self.matrix.points);
        (self.basis.device.scratch_bytes() / (3 * list_bytes)).clamp(1, 1024).next_multiple_of(TILE)
    }

    fn encode(&self, bytes: &[u8], count: usize) -> Result<Numbers> {
        self.basis.encode(bytes, bytes.len() / (count * self.basis.width), count)
    }

    fn products(&self, a: &Numbers, b: &Numbers, pairing: Pairing) -> Result<Numbers> {
        let (Pairing { total, step, terms }, count, points) = (pairing, pairing.count(), a.points);
        assert!(b.points == points && total <= a.count * step, "the lists do not fit the pairing");
        let OnDevice { device, prime_count, primes, pair, .. } = &self.basis;
        let (threads, inputs) = (prime_count * points * count, [&a.residues, &b.residues, primes]);
        let sizes = sizes(threads, [*prime_count, points, a.count, b.count, count, total, step, terms])?;
        let call = Pairs { addresses: inputs.map(Buffer::address), sizes };
        // SAFETY: every term is within both lists, as asserted, and the kernel writes a residue for each thread.
        let residues = unsafe { Buffer::compute(device, pair, threads, 2 * threads, &inputs, &call) }?;
        Ok(Numbers { residues, points, count })
    }

    fn times_matrix(&self, columns: &Numbers) -> Result<Numbers> {
        let (points, count) = (columns.points, self.matrix.points);
        assert!(columns.count == self.matrix.count && columns.count.is_multiple_of(LOAD), "the columns do not fit");
        let shape = [points, count, columns.count, self.basis.prime_count];
        // SAFETY: both have a layer for each prime, and the depth is as asserted.
        let residues = unsafe { self.basis.multiply(&columns.residues, &self.matrix.residues, shape) }?;
        Ok(Numbers { residues, points, count })
    }

    fn reduce(&self, unreduced: Numbers) -> Result<Numbers> {
        let OnDevice { device, prime_count, primes, find_digits, reducing, .. } = &self.basis;
        let (numbers, depth) = (unreduced.points * unreduced.count, (prime_count + 1).next_multiple_of(LOAD));
        let (inputs, sizes) = ([&unreduced.residues, primes], sizes(numbers, [*prime_count, numbers, depth])?);
        let call = Digits { addresses: inputs.map(Buffer::address), sizes };
        // SAFETY: the kernel reads each number's residues, and writes `depth` digits for it.
        let digits = unsafe { Buffer::compute(device, find_digits, numbers, 2 * numbers * depth, &inputs, &call) }?;
        // SAFETY: the table has a row of this depth for each prime.
        let residues = unsafe { self.basis.multiply(reducing, &digits, [*prime_count, numbers, depth, 1]) }?;
        Ok(Numbers { residues, ..unreduced })
    }

    fn download(&self, numbers: &Numbers) -> Result<Vec<i16>> {
        let (bytes, count) = (numbers.residues.download()?, numbers.points * numbers.count);
        let (by_prime, primes) = (bytes.as_chunks().0, self.basis.prime_count);
        Ok((0..count * primes).map(|i| i16::from_le_bytes(by_prime[i % primes * count + i / primes])).collect())
    }
}
