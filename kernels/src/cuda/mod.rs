//! The CUDA back end.
//!
//! The kernels in `cuda/` are compiled by the build script and embedded; the driver is loaded at run time. Start with
//! [`survey`], which never fails: on a machine without a usable GPU it says why there is none.

mod buckets;
mod buffer;
mod ceiling;
mod columns;
mod device;
pub(crate) mod expansion;
mod field;
mod known_answer;
mod matrix;
mod modules;
mod pieces;
mod planes;
mod points;
mod secret;
mod sort;
mod survey;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use survey::{Obstacle, Survey, survey};

use crate::matrix::{Entries, basis::Basis};
use crate::{Arithmetic, Group, Result};
use device::{Device, Properties};

/// A GPU that can run the kernels. Clones share the context, which is opened on first use.
#[derive(Clone)]
pub struct Gpu {
    properties: Properties,
    device: Arc<Mutex<Option<Arc<Device>>>>,
}

impl Gpu {
    /// The driver's number for this GPU.
    pub fn ordinal(&self) -> usize {
        self.properties.ordinal
    }

    pub fn name(&self) -> &str {
        &self.properties.name
    }

    pub fn memory_bytes(&self) -> u64 {
        self.properties.memory_bytes
    }

    /// The compute capability: major and minor.
    pub fn capability(&self) -> (u32, u32) {
        self.properties.capability
    }

    /// Arithmetic in `group` on this GPU.
    ///
    /// # Errors
    /// [`crate::Error::Group`] for P-192 and P-521, which have no kernels.
    /// [`crate::Error::WrongAnswer`] if the GPU fails a small test against the group's host arithmetic.
    pub fn arithmetic(&self, group: &Group) -> Result<Box<dyn Arithmetic>> {
        let arithmetic: Box<dyn Arithmetic> = match group.as_curve() {
            Some(curve) => Box::new(points::Points::new(self.open()?, curve, group)?),
            None => Box::new(field::Field::new(self.open()?, group)?),
        };
        known_answer::test(&*arithmetic, group)?;
        Ok(arithmetic)
    }

    /// Measures how many 32×32→64-bit multiply-adds the GPU does in a second. Takes a few tenths of a second.
    pub fn multiply_ceiling(&self) -> Result<f64> {
        ceiling::measure(&self.open()?)
    }

    pub(crate) fn matrix(&self, basis: &Basis, entries: &Entries) -> Result<matrix::TensorCores> {
        matrix::TensorCores::new(self.open()?, basis, entries)
    }

    fn open(&self) -> Result<Arc<Device>> {
        let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        match &*device {
            Some(open) => Ok(open.clone()),
            None => Ok(device.insert(Arc::new(Device::open(self.properties.clone())?)).clone()),
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.properties.fmt(formatter)
    }
}

/// The 32×32→64-bit multiplications that a Montgomery product of n limbs needs: 2n².
pub fn multiplies_per_product(modulus_bits: u64) -> u64 {
    2 * modulus_bits.div_ceil(32).pow(2)
}

/// The same for a square, in which each pair of limbs meets only once: n(n + 1)/2 + n².
pub fn multiplies_per_square(modulus_bits: u64) -> u64 {
    let limbs = modulus_bits.div_ceil(32);
    limbs * (limbs + 1) / 2 + limbs * limbs
}
