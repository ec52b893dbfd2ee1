//! [`Arithmetic`] on a curve: the host side of `curves/kernels.cuh`.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{CudaFunction, DeviceRepr};

use super::buckets::BucketKernels;
use super::buffer::{Buffer, Draft};
use super::columns::{Columns, team_count};
use super::device::Device;
use super::pieces::Pieces;
use super::secret::{Host, Secret, SecretKernels};
use super::{modules, multiplies_per_product};
use crate::secret::SecretArithmetic;
use crate::{Arithmetic, Buckets, Chains, Column, Curve, Encoding, Equation, Error, Group, Result};

#[repr(C)]
struct Decoding {
    encoded: u64,
    valid: u64,
    rows: u32,
}

#[repr(C)]
struct Storing {
    column: u64,
    rows: u32,
    is_affine: u32,
}

// SAFETY: plain data, laid out as its namesake in `curves/kernels.cuh`.
unsafe impl DeviceRepr for Decoding {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Storing {}

pub struct Points {
    columns: Columns,
    affine_bytes: usize,
    load: CudaFunction,
    store: CudaFunction,
    buckets: BucketKernels,
    secret: SecretKernels,
}

impl Points {
    pub fn new(device: Arc<Device>, curve: Curve, group: &Group) -> Result<Self> {
        let nist = if group.parameters().is_some_and(|it| it.encoding == Encoding::Xy) { "xy" } else { "sec1" };
        let (module, encoding) = match curve {
            Curve::P256 => (&modules::P256, nist),
            Curve::P384 => (&modules::P384, nist),
            Curve::Ed25519 => (&modules::EDWARDS25519, "rfc8032"),
            Curve::Ristretto255 => (&modules::EDWARDS25519, "rfc9496"),
            Curve::Bls12381G1 => (&modules::BLS12_381, "zcash"),
            Curve::P192 | Curve::P521 => {
                return Err(Error::Group(format!("{} is not available on a GPU", curve.name())));
            }
        };
        // The coordinates of an `Affine`. A `Point` has four.
        let affine_coordinates = match curve.parameters().equation {
            Equation::Weierstrass { .. } => 2,
            Equation::Edwards { .. } => 3,
        };
        let coordinate_bytes = 4 * curve.parameters().p.bits().div_ceil(32) as usize;
        Ok(Self {
            affine_bytes: affine_coordinates * coordinate_bytes,
            load: device.kernel(module, &format!("load_{encoding}"))?,
            store: device.kernel(module, &format!("store_{encoding}"))?,
            buckets: BucketKernels::new(&device, module)?,
            secret: SecretKernels::new(&device, device.kernel(module, "secret")?)?,
            columns: Columns {
                group: Arc::new(group.clone()),
                lanes: 1,
                row_bytes: 4 * coordinate_bytes,
                chains: device.kernel(module, "chains")?,
                device,
            },
        })
    }

    fn evaluate(&self, chains: &Chains) -> Result<Column> {
        // SAFETY: these bits are the parameters of a `CurveGroup`.
        unsafe { self.columns.evaluate(chains, self.columns.affine_sources(chains.sources()), &[]) }
    }
}

// SAFETY: the parameters of a `CurveGroup` are bits, which the product does not read.
unsafe impl Host for Points {
    type Parameters = u32;

    fn parts(&self) -> (&Columns, &SecretKernels) {
        (&self.columns, &self.secret)
    }

    fn parameters(&self) -> (u32, Vec<&Buffer>) {
        (0, Vec::new())
    }

    fn admit(&self, elements: &[u8]) -> Result<Column> {
        Ok(self.load(elements)?.0)
    }

    fn multiplies(&self) -> u64 {
        let is_edwards =
            matches!(self.columns.group.parameters().map(|it| &it.equation), Some(Equation::Edwards { .. }));
        multiplies_per_product(self.columns.group.modulus().bits()) * if is_edwards { 9 } else { 15 }
    }
}

impl Arithmetic for Points {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let (device, width) = (&self.columns.device, self.columns.group.element_bytes());
        assert!(elements.len().is_multiple_of(width), "the bytes are not whole elements");
        let rows = elements.len() / width;
        let encoded = Buffer::upload(device, elements)?;
        // Every row is invalid until the kernel says otherwise.
        let valid = Draft::zeroed(device, rows)?;
        let call = Decoding { encoded: encoded.address(), valid: valid.address(), rows: team_count(rows)? };
        // SAFETY: the kernel reads `rows` encodings, and writes as many affine rows and bytes of `valid`.
        let buffer =
            unsafe { Buffer::compute(device, &self.load, rows, rows * self.affine_bytes, &[&encoded], &call) }?;
        let valid = valid.finish()?.download()?;
        Ok((self.columns.column(rows, buffer, true), valid.into_iter().map(|flag| flag == 1).collect()))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let (rows, storage) = (column.rows(), self.columns.storage(column));
        let call =
            Storing { column: storage.buffer.address(), rows: team_count(rows)?, is_affine: storage.is_affine.into() };
        let (device, bytes) = (&self.columns.device, rows * self.columns.group.element_bytes());
        // SAFETY: the kernel reads the column's `rows` rows and writes as many encodings.
        unsafe { Buffer::compute(device, &self.store, rows, bytes, &[&storage.buffer], &call) }?.download()
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        let Some(Pieces { length, offsets, wholes }) = Pieces::cut(chains, self.columns.device.resident_threads())
        else {
            return self.evaluate(chains);
        };
        let pieces = self.evaluate(&Chains::new(chains.sources(), chains.steps(), &offsets, chains.squarings()))?;
        self.evaluate(&Chains::new(&[&pieces], &wholes.steps, &wholes.offsets, length * chains.squarings()))
    }

    fn planes(&self, buckets: &Buckets) -> Result<Option<Column>> {
        let (folded, planes) = self.buckets.sum(&self.columns, buckets)?;
        self.evaluate(&Chains::new(&[&folded], &planes.steps, &planes.offsets, 0)).map(Some)
    }

    fn tile_rows(&self) -> usize {
        self.columns.tile_rows()
    }

    fn secret(&self) -> Option<Box<dyn SecretArithmetic + '_>> {
        Some(Box::new(Secret(self)))
    }
}
