//! A long polynomial as a matrix, and its exact product with many columns modulo p. `docs/everlasting.md` has the costs.
//!
//! For coefficients a_i and n variables, F(z; x) = Σ_i a_i·Π_j (z_j if bit j of i is set, else x). With the
//! coefficients as a matrix A, that is high·(A·low), where `low` has the products over the low bits of i and `high`
//! those over the others. So one matrix product serves many points.
//!
//! Numbers stay in a [residue number system](basis) from the point to its value. There the product with A, the
//! conversion and each reduction modulo p are all products of matrices of 14-bit integers.

pub(crate) mod basis;
mod cpu;
mod tile;
mod words;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use num_bigint::BigUint;
use rayon::prelude::*;

use self::basis::{Basis, MOST_TERMS};
use self::cpu::Cpu;
use crate::cpu::Isa;
use crate::cuda::Gpu;
use crate::group::big_endian;
use crate::secret::SecretBytes;
use crate::{Error, Phase, Result, secret_numbers};

/// A row has 2^3 to 2^10 coefficients: a GPU loads eight residues at a time, and the basis covers sums of that length.
const LOW_VARIABLES: (usize, usize) = (3, 10);

/// Where a matrix is kept and multiplied.
#[derive(Debug, Clone)]
pub enum Processor {
    Cpu(Isa),
    Gpu(Gpu),
}

/// The coefficients, row by row.
pub(crate) struct Entries {
    pub bytes: Arc<Vec<u8>>,
    pub width: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Entries {
    /// Empty outside the polynomial.
    fn at(&self, row: usize, column: usize) -> &[u8] {
        let start = (row * self.columns + column) * self.width;
        self.bytes.get(start..start + self.width).filter(|_| column < self.columns).unwrap_or_default()
    }
}

/// Which numbers of two lists meet. Term n, for n < `total`, is a[n / `step`]·b[n mod the length of b], and each
/// result sums `terms` neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Pairing {
    pub total: usize,
    pub step: usize,
    pub terms: usize,
}

impl Pairing {
    pub fn count(self) -> usize {
        self.total.div_ceil(self.terms)
    }
}

/// What a back end implements. It holds the matrix.
pub(crate) trait Residues: Send + Sync {
    /// A list of numbers for each point.
    type Numbers;

    /// Converts the matrix and keeps it, if that has not been done. Until then each product converts it in passing.
    fn prepare(&self) {}
    /// How many of so many points should be worked on together.
    fn pass_points(&self, points: usize) -> usize;
    /// From `count` big-endian numbers for each point.
    fn encode(&self, bytes: &[u8], count: usize) -> Result<Self::Numbers>;
    /// The operands are reduced, or as they were encoded. The results are exact.
    fn products(&self, a: &Self::Numbers, b: &Self::Numbers, pairing: Pairing) -> Result<Self::Numbers>;
    /// Likewise.
    fn times_matrix(&self, columns: &Self::Numbers) -> Result<Self::Numbers>;
    fn reduce(&self, numbers: Self::Numbers) -> Result<Self::Numbers>;
    /// Point by point, number by number, prime by prime.
    fn download(&self, numbers: &Self::Numbers) -> Result<Vec<i16>>;
}

/// The algorithms, on any back end. They return residues as [`Residues::download`] does.
trait Algorithms: Send + Sync {
    /// Readies the matrix for so many points, and says how many of them make a pass.
    fn begin(&self, points: usize) -> usize;
    fn values(&self, matrix: &Matrix, points: &[&[u8]]) -> Result<Vec<i16>>;
    fn secret_product(&self, matrix: &Matrix, columns: &[u8]) -> Result<Vec<i16>>;
}

impl<R: Residues> Algorithms for R {
    fn begin(&self, points: usize) -> usize {
        self.prepare();
        self.pass_points(points)
    }

    fn values(&self, matrix: &Matrix, points: &[&[u8]]) -> Result<Vec<i16>> {
        let mut sums = self.times_matrix(&tensor(self, matrix, points, 0..matrix.low)?)?;
        let (mut total, stride) = (matrix.rows, MOST_TERMS.ilog2() as usize);
        for first in (matrix.low..matrix.variables).step_by(stride) {
            let variables = first..matrix.variables.min(first + stride);
            let pairing = Pairing { total, step: 1, terms: 1 << variables.len() };
            sums = self.products(&self.reduce(sums)?, &tensor(self, matrix, points, variables)?, pairing)?;
            total = pairing.count();
        }
        self.download(&sums)
    }

    fn secret_product(&self, matrix: &Matrix, columns: &[u8]) -> Result<Vec<i16>> {
        // A voter's one ballot needs no memory for the residues.
        if matrix.used.swap(true, Ordering::Relaxed) {
            self.prepare();
        }
        self.download(&self.times_matrix(&self.encode(columns, matrix.columns())?)?)
    }
}

/// For each subset of the variables, the product of its z_j and of an x for each of the others.
fn tensor<R: Residues>(device: &R, matrix: &Matrix, points: &[&[u8]], variables: Range<usize>) -> Result<R::Numbers> {
    let (Range { start, end }, width) = (variables, matrix.basis.width);
    if end - start == 1 {
        // A variable that only pads a short row is left out by the factors 1 and 0.
        let padding = [1u8, 0].map(|factor| big_endian(&factor.into(), width)).concat();
        let factors = |point: &&[u8]| match point.chunks_exact(width).nth(1 + start) {
            Some(z) => [&point[..width], z].concat(),
            None => padding.clone(),
        };
        return device.encode(&Vec::from_iter(points.iter().flat_map(factors)), 2);
    }
    let middle = start.midpoint(end);
    let (low, high) = (tensor(device, matrix, points, start..middle)?, tensor(device, matrix, points, middle..end)?);
    let pairing = Pairing { total: 1 << (end - start), step: 1 << (middle - start), terms: 1 };
    device.reduce(device.products(&high, &low, pairing)?)
}

/// A polynomial's coefficients, kept as residues on one processor.
pub struct Matrix {
    basis: Basis,
    variables: usize,
    /// The variables that choose a column.
    low: usize,
    rows: usize,
    on_gpu: bool,
    used: AtomicBool,
    device: Box<dyn Algorithms>,
}

impl Matrix {
    /// `coefficients` has at least two big-endian numbers as wide as p, the constant one first. This starts no parallel
    /// work, so it may be called under a lock.
    ///
    /// # Errors
    /// [`Error::Group`] if p has more than about 3,200 bits.
    pub fn new(processor: &Processor, p: &BigUint, coefficients: Arc<Vec<u8>>) -> Result<Self> {
        let basis = Basis::new(p)?;
        let (width, count) = (basis.width, coefficients.len() / basis.width);
        assert!(count >= 2 && count * width == coefficients.len(), "the bytes are not a polynomial");
        let variables = (count - 1).ilog2() as usize + 1;
        let low = variables.div_ceil(2).clamp(LOW_VARIABLES.0, LOW_VARIABLES.1);
        let rows = count.div_ceil(1 << low);
        let entries = Entries { bytes: coefficients, width, rows, columns: 1 << low };
        let device: Box<dyn Algorithms> = match processor {
            Processor::Gpu(gpu) => Box::new(gpu.matrix(&basis, &entries)?),
            Processor::Cpu(isa) => on_cpu(*isa, &basis, entries),
        };
        Ok(Self {
            basis,
            variables,
            low,
            rows,
            on_gpu: matches!(processor, Processor::Gpu(_)),
            used: false.into(),
            device,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A power of two.
    pub fn columns(&self) -> usize {
        1 << self.low
    }

    /// F mod p at each point, which is x and then each z_j, as big-endian numbers as wide as p.
    ///
    /// The caller knows the polynomial's `value` at some `place`. For a secret s, F(s·place^(2^j); s) is s^n·value, and
    /// involves every coefficient. Such a point is planted in every pass over the matrix.
    ///
    /// # Errors
    /// [`Error::WrongAnswer`] if one comes back wrong, and [`Error::Interrupted`] once `stop` is set.
    pub fn evaluate(&self, points: &[Vec<u8>], known: (&BigUint, &BigUint), stop: &AtomicBool) -> Result<Vec<BigUint>> {
        let passes = points.par_chunks(self.device.begin(points.len() + 1) - 1);
        let pass =
            |points| if stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { self.pass(points, known) };
        Ok(passes.map(pass).collect::<Result<Vec<_>>>()?.concat())
    }

    fn pass(&self, points: &[Vec<u8>], (place, value): (&BigUint, &BigUint)) -> Result<Vec<BigUint>> {
        let _timer = Phase::Kernel.enter();
        let (Basis { p, width, primes, .. }, secrets) = (&self.basis, secret_numbers(2)?);
        assert!(points.iter().all(|point| point.len() == (1 + self.variables) * width), "a point has the wrong length");
        let (scale, position) = (BigUint::from(secrets[0] | 1) % p, secrets[1] as usize % (points.len() + 1));
        let squares = std::iter::successors(Some(place % p), |z| Some(z * z % p)).take(self.variables);
        let plant = [scale.clone()].into_iter().chain(squares.map(|z| z * &scale % p));
        let plant: Vec<u8> = plant.flat_map(|number| big_endian(&number, *width)).collect();

        let mut points: Vec<&[u8]> = points.iter().map(Vec::as_slice).collect();
        points.insert(position, &plant);
        let decode = |residues: &[i16]| {
            let mut wide = vec![0; self.basis.wide_width()];
            self.basis.decode(residues, &mut wide);
            BigUint::from_bytes_be(&wide) % p
        };
        let mut values: Vec<BigUint> = self.device.values(self, &points)?.chunks(primes.len()).map(decode).collect();
        let expected = scale.modpow(&self.variables.into(), p) * value % p;
        if values.len() != points.len() || values.remove(position) != expected {
            return Err(Error::WrongAnswer("a planted column of the matrix product came back wrong".to_owned()));
        }
        Ok(values)
    }

    /// The matrix times each of the columns, in constant time. A column is [`Matrix::columns`] big-endian numbers as
    /// wide as p. Its product is [`Matrix::rows`] wider numbers, which are right modulo p; their width comes with them.
    ///
    /// # Panics
    /// If the matrix is on a GPU.
    pub fn secret_product(&self, columns: &SecretBytes) -> Result<(SecretBytes, usize)> {
        let columns = columns.expose();
        assert!(!self.on_gpu, "only the processor's kernel is for secrets");
        assert!(columns.len().is_multiple_of(self.columns() * self.basis.width), "the bytes are not whole columns");
        let residues = self.device.secret_product(self, columns)?;
        let (primes, width) = (self.basis.primes.len(), self.basis.wide_width());
        let mut numbers = SecretBytes::zeros(residues.len() / primes * width);
        let each = numbers.expose_mut().par_chunks_mut(width).zip(residues.par_chunks(primes));
        each.for_each(|(wide, residues)| self.basis.decode(residues, wide));
        Ok((numbers, width))
    }
}

/// A processor with IFMA nearly always has VNNI.
fn on_cpu(isa: Isa, basis: &Basis, entries: Entries) -> Box<dyn Algorithms> {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Ifma | Isa::Avx2 => match (words::Vnni::detect().filter(|_| isa == Isa::Ifma), words::Avx2::detect()) {
            (Some(words), _) => Box::new(Cpu::new(words, basis, entries)),
            (_, Some(words)) => Box::new(Cpu::new(words, basis, entries)),
            _ => on_cpu(Isa::Portable, basis, entries),
        },
        _ => Box::new(Cpu::new(words::Portable, basis, entries)),
    }
}
