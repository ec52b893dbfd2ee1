//! Products and powers modulo p.

use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::{Base, Column, Exponents, Group, Kernels, Layout, Row, Term, cuda};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use super::{Kernel, Work, random, require};
use crate::Result;
use crate::job::Device;

const EXPONENT_BITS: usize = 256;
const FACTORS: usize = 128;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Operation {
    Product,
    Power,
    #[serde(rename = "fixed-base power")]
    FixedBasePower,
    MultiExponentiation,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    operation: Operation,
    bits: u64,
    /// The results, or the bases of a multi-exponentiation.
    rows: usize,
}

enum Input {
    Factors(Layout),
    /// With the fixed base.
    Terms(Vec<Term>, [Vec<u8>; 1]),
    Sum(Vec<Row>, Exponents),
}

struct Modular {
    kernels: Arc<Kernels>,
    bits: u64,
    column: Column,
    input: Input,
    answer: Vec<u8>,
}

impl Order {
    pub(super) fn prepare(self, device: &Device) -> Result<Box<dyn Kernel>> {
        let Self { operation, bits, rows } = self;
        require(bits as usize, 512..=Group::MAX_BITS as usize, "bits")?;
        require(rows, 1..=1 << 20, "rows")?;
        let rng = &mut ChaCha20Rng::seed_from_u64(bits);
        let group = ring(bits, rng)?;
        let elements: Vec<u8> = (0..rows).flat_map(|_| group.encode(&(random(bits, rng) % group.modulus()))).collect();
        let scalars: Vec<BigUint> = (0..rows).map(|_| random(EXPONENT_BITS as u64, rng) % group.order()).collect();
        let bases: Vec<Row> = (0..rows).map(|row| Row::new(0, row)).collect();
        let terms = |base: fn(Row) -> Base| {
            let terms = bases.iter().copied().map(base).zip(scalars.iter().cloned()).collect();
            Input::Terms(terms, [elements[..group.element_bytes()].to_vec()])
        };
        let chain = |_| Vec::from_iter((0..FACTORS).map(|_| bases[rng.random_range(..rows)]));
        let input = match operation {
            Operation::Product => Input::Factors((0..rows).map(chain).collect()),
            Operation::Power => terms(Base::from),
            Operation::FixedBasePower => terms(|_| Base::Fixed(0)),
            Operation::MultiExponentiation => Input::Sum(bases.clone(), Exponents::of(EXPONENT_BITS, &scalars)),
        };
        let kernels = device.kernels(&group)?;
        Ok(Box::new(Modular { column: kernels.decode(&elements)?.0, kernels, bits, input, answer: Vec::new() }))
    }
}

impl Kernel for Modular {
    /// `products` has the squarings too, and `multiplies` are the 32-bit ones that they need on a GPU.
    fn run(&mut self, _: &Device) -> Result<Work> {
        let (kernels, sources, spent) = (&self.kernels, &[&self.column], self.kernels.spent());
        self.answer = match &self.input {
            Input::Factors(factors) => kernels.encode(&kernels.products(sources, factors)?),
            Input::Terms(terms, fixed) => kernels.evaluate(sources, fixed, &Vec::from_iter(terms.chunks(1))),
            Input::Sum(bases, exponents) => kernels.encode(&kernels.multi_power(sources, bases, exponents)?),
        }?;
        let products = kernels.spent() - spent;
        Ok([("products", products), ("multiplies", products * cuda::multiplies_per_product(self.bits))].into())
    }

    fn answer(&mut self) -> Result<blake3::Hash> {
        Ok(blake3::hash(&std::mem::take(&mut self.answer)))
    }
}

/// Parameters with a random modulus. Speed does not depend on its being prime, and finding a prime takes long.
///
/// With p = 7·m, the g that is 2 modulo 7 and 1 modulo m has order 3, which divides q.
fn ring(bits: u64, rng: &mut ChaCha20Rng) -> Result<Group> {
    let top = |bits: u64, rng: &mut ChaCha20Rng| (BigUint::from(1u8) << bits) - random(bits - 8, rng);
    // m is odd, and 1 modulo 7.
    let m = top(bits, rng) / 98u8 * 14u8 + 1u8;
    let q = top(EXPONENT_BITS as u64, rng) / 6u8 * 6u8 + 3u8;
    Ok(Group::modp(&m * 7u8, q, m + 1u8)?)
}
