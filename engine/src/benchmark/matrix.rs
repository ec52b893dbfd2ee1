//! A long polynomial's values, as a matrix product.

use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::matrix::Matrix;
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use serde::Deserialize;

use super::{Kernel, Work, random, require};
use crate::Result;
use crate::job::Device;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    bits: u64,
    coefficients: usize,
    points: usize,
}

struct Evaluation {
    matrix: Matrix,
    points: Vec<Vec<u8>>,
    /// The polynomial at 1.
    sum: BigUint,
    values: Vec<BigUint>,
}

impl Order {
    /// The modulus need not be prime.
    pub(super) fn prepare(self, device: &Device) -> Result<Box<dyn Kernel>> {
        let Self { bits, coefficients, points } = self;
        require(bits as usize, 512..=3072, "bits")?;
        require(coefficients, 2..=1 << 20, "coefficients")?;
        require(points, 1..=1 << 16, "points")?;
        let rng = &mut ChaCha20Rng::seed_from_u64(bits);
        let (p, width) = (random(bits, rng) | BigUint::from(1u8), bits.div_ceil(8) as usize);
        let mut below_p = |count: usize| {
            let mut bytes = vec![0; count * width];
            rng.fill_bytes(&mut bytes);
            bytes.iter_mut().step_by(width).for_each(|top| *top = 0);
            bytes
        };
        let (bytes, variables) = (below_p(coefficients), (coefficients - 1).ilog2() as usize + 1);
        let sum = bytes.chunks(width).map(BigUint::from_bytes_be).sum::<BigUint>() % &p;
        let points = (0..points).map(|_| below_p(1 + variables)).collect();
        let matrix = Matrix::new(device.processor(), &p, Arc::new(bytes))?;
        Ok(Box::new(Evaluation { matrix, points, sum, values: Vec::new() }))
    }
}

impl Kernel for Evaluation {
    fn run(&mut self, device: &Device) -> Result<Work> {
        self.values = self.matrix.evaluate(&self.points, (&1u8.into(), &self.sum), device.stop_flag())?;
        Ok(Work::new())
    }

    fn answer(&mut self) -> Result<blake3::Hash> {
        Ok(blake3::hash(&Vec::from_iter(self.values.drain(..).flat_map(|value| value.to_bytes_be()))))
    }
}
