//! Times each kernel on each device, and compares every answer with the portable back end's.

use std::time::Instant;

use num_bigint::BigUint;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::{Base, Exponents, Group, Kernels, Layout, Row, Term, cuda};
use rand::rngs::ChaCha20Rng;
use rand::{Rng, RngExt, SeedableRng};
use serde::Serialize;

use crate::job::{Device, Machine, Monitor};
use crate::{Error, Result};

const EXPONENT_BITS: usize = 256;

#[derive(Debug, Serialize)]
pub struct Figure {
    pub device: String,
    pub kernel: &'static str,
    pub bits: u64,
    /// How many results the kernel gives, or for a multi-exponentiation how many bases it takes.
    pub rows: usize,
    /// Products and squarings.
    pub products: u64,
    /// The 32-bit multiplications that one product needs on a GPU.
    pub multiplies_per_product: u64,
    pub seconds: f64,
    pub agrees: bool,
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

/// Runs each kernel on `rows` rows, twice: the first run warms the caches and builds the tables.
pub fn kernels(machine: &Machine, bits: u64, rows: usize, monitor: &Monitor) -> Result<Vec<Figure>> {
    if !(512..=Group::MAX_BITS).contains(&bits) || !(1..=1 << 20).contains(&rows) {
        return Err(Error::Usage("a kernel benchmark takes 512 to 4096 bits and 1 to 1,048,576 rows".to_owned()));
    }
    let mut rng = ChaCha20Rng::seed_from_u64(bits);
    let group = ring(bits, &mut rng)?;
    let elements: Vec<u8> = (0..rows).flat_map(|_| group.encode(&(random(bits, &mut rng) % group.modulus()))).collect();
    let scalars: Vec<BigUint> = (0..rows).map(|_| random(EXPONENT_BITS as u64, &mut rng) % group.order()).collect();
    let bases: Vec<Row> = (0..rows).map(|row| Row::new(0, row)).collect();
    let factors: Layout =
        (0..rows).map(|_| Vec::from_iter((0..128).map(|_| bases[rng.random_range(..rows)]))).collect();
    let terms = |base: &dyn Fn(usize) -> Base| Vec::from_iter((0..rows).map(|row| (base(row), scalars[row].clone())));
    let (variable, fixed) = (terms(&|row| bases[row].into()), terms(&|_| Base::Fixed(0)));
    let (exponents, fixed_base) =
        (Exponents::of(EXPONENT_BITS, &scalars), [elements[..group.element_bytes()].to_vec()]);

    let run = |kernels: &Kernels, kernel: &str| -> Result<(Vec<u8>, u64, f64)> {
        let column = kernels.decode(&elements)?.0;
        let evaluate = |terms: &[Term]| kernels.evaluate(&[&column], &fixed_base, &Vec::from_iter(terms.chunks(1)));
        let (start, spent) = (Instant::now(), kernels.spent());
        let answer = match kernel {
            "product" => kernels.encode(&kernels.products(&[&column], &factors)?),
            "power" => evaluate(&variable),
            "fixed-base power" => evaluate(&fixed),
            _ => kernels.encode(&kernels.multi_power(&[&column], &bases, &exponents)?),
        }?;
        Ok((answer, kernels.spent() - spent, start.elapsed().as_secs_f64()))
    };
    monitor.begin("timing kernels", "");
    machine.install(|_| {
        let reference = Device::cpu(Isa::Portable, monitor.stop_flag()).kernels(&group)?;
        let mut figures = Vec::new();
        for kernel in ["product", "power", "fixed-base power", "multi-exponentiation"] {
            let (expected, ..) = run(&reference, kernel)?;
            for device in machine.devices() {
                let kernels = device.kernels(&group)?;
                let (first, ..) = run(&kernels, kernel)?;
                let (answer, products, seconds) = run(&kernels, kernel)?;
                let (device, agrees) = (device.name().to_owned(), first == expected && answer == expected);
                let multiplies_per_product = cuda::multiplies_per_product(bits);
                figures.push(Figure { device, kernel, bits, rows, products, multiplies_per_product, seconds, agrees });
            }
        }
        Ok(figures)
    })
}

/// A number of exactly so many bits.
fn random(bits: u64, rng: &mut ChaCha20Rng) -> BigUint {
    let mut bytes = vec![0; bits.div_ceil(8) as usize];
    rng.fill_bytes(&mut bytes);
    bytes[0] |= 0x80;
    BigUint::from_bytes_be(&bytes) >> (8 * bytes.len() as u64 - bits)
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
