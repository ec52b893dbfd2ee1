//! The raw kernels, each with an input that depends only on its order, so that back ends' answers can be compared.

mod expansion;
mod lap;
mod matrix;
mod modular;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use num_bigint::BigUint;
use proofmill_kernels::cuda;
use rand::Rng;
use rand::rngs::ChaCha20Rng;
use serde::{Deserialize, Serialize};

pub(crate) use self::lap::Lap;
use crate::job::{Device, Machine, Monitor};
use crate::{Error, Result};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Modular(modular::Order),
    Matrix(matrix::Order),
    Expansion(expansion::Order),
}

/// What a run has done, by name.
pub type Work = BTreeMap<&'static str, u64>;

trait Kernel: Send {
    /// All that is timed.
    fn run(&mut self, device: &Device) -> Result<Work>;
    /// The hash of the last run's result, which is then forgotten.
    fn answer(&mut self) -> Result<blake3::Hash>;
}

/// One kernel on a machine's first device.
pub struct Rig {
    kernel: Box<dyn Kernel>,
    machine: Machine,
}

impl Rig {
    pub fn new(order: Order, machine: Machine) -> Result<Self> {
        let kernel = machine.install(|device| match order {
            Order::Modular(order) => order.prepare(device),
            Order::Matrix(order) => order.prepare(device),
            Order::Expansion(order) => order.prepare(device),
        })?;
        Ok(Self { kernel, machine })
    }

    pub fn run(&mut self) -> Result<Work> {
        self.machine.install(|device| self.kernel.run(device))
    }

    /// To be called once after each run.
    pub fn answer(&mut self) -> Result<[u8; 32]> {
        self.machine.on_threads(|| self.kernel.answer()).map(Into::into)
    }
}

/// A GPU's measured rate of 32-bit multiplications.
#[derive(Debug, Serialize)]
pub struct Ceiling {
    pub device: String,
    pub multiplies_per_second: f64,
}

pub fn ceilings(monitor: &Monitor) -> Result<Vec<Ceiling>> {
    let measure = |gpu: cuda::Gpu| {
        let multiplies_per_second = gpu.multiply_ceiling()?;
        Ok(Ceiling { device: Device::gpu(gpu, monitor.stop_flag()).name().to_owned(), multiplies_per_second })
    };
    cuda::survey().usable.into_iter().map(measure).collect()
}

fn require(value: usize, range: RangeInclusive<usize>, what: &str) -> Result<()> {
    let outside = || Error::Usage(format!("this benchmark takes {} to {} {what}", range.start(), range.end()));
    range.contains(&value).then_some(()).ok_or_else(outside)
}

/// A number of exactly so many bits.
fn random(bits: u64, rng: &mut ChaCha20Rng) -> BigUint {
    let mut bytes = vec![0; bits.div_ceil(8) as usize];
    rng.fill_bytes(&mut bytes);
    bytes[0] |= 0x80;
    BigUint::from_bytes_be(&bytes) >> (8 * bytes.len() as u64 - bits)
}
