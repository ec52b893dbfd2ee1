//! The matrix kernel on every processor, and the product tree, against num-bigint.

use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::cpu::Isa;
use proofmill_kernels::matrix::{Matrix, Processor};
use proofmill_kernels::{Error, polynomial};
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};

use crate::scenario::{BOTH_ORDERS, gpu};

struct Numbers {
    p: BigUint,
    width: usize,
    rng: ChaCha20Rng,
}

#[derive(Debug, Clone, Copy)]
enum Operands {
    Random,
    /// p − 1, with a zero now and then.
    Largest,
    /// The greatest residue modulo each of the first primes, so that all products have one sign.
    Heaviest,
}

impl Numbers {
    fn new(bits: usize) -> Self {
        Self { p: (BigUint::from(1u8) << bits) - 105u8, width: bits.div_ceil(8), rng: ChaCha20Rng::seed_from_u64(6) }
    }

    fn draw(&mut self, count: usize, operands: Operands) -> Vec<BigUint> {
        let primes = (3..10_240u32).rev().filter(|q| (2..102).all(|d| q % d != 0));
        let heaviest = primes.take(self.p.bits() as usize / 14).map(BigUint::from).product::<BigUint>() >> 1u8;
        let mut bytes = vec![0; self.width + 8];
        let draw = |index| match operands {
            Operands::Random => {
                self.rng.fill_bytes(&mut bytes);
                BigUint::from_bytes_be(&bytes) % &self.p
            }
            Operands::Largest if index % 37 == 36 => BigUint::ZERO,
            Operands::Largest => &self.p - 1u8,
            Operands::Heaviest => heaviest.clone(),
        };
        (0..count).map(draw).collect()
    }

    fn bytes(&self, numbers: &[BigUint]) -> Vec<u8> {
        let padded = |bytes: Vec<u8>| [vec![0; self.width - bytes.len()], bytes].concat();
        numbers.iter().flat_map(|number| padded(number.to_bytes_be())).collect()
    }

    /// F(z; x) at a point (x, z_0, z_1, ...), one variable at a time.
    fn direct(&self, coefficients: &[BigUint], point: &[BigUint]) -> BigUint {
        let fold = |values: Vec<BigUint>, z: &BigUint| {
            let pair = |pair: &[BigUint]| (&pair[0] * &point[0] + pair.get(1).unwrap_or(&BigUint::ZERO) * z) % &self.p;
            values.chunks(2).map(pair).collect()
        };
        point[1..].iter().fold(coefficients.to_vec(), fold).remove(0)
    }

    fn horner(&self, coefficients: &[BigUint], place: &BigUint) -> BigUint {
        coefficients.iter().rev().fold(BigUint::ZERO, |value, a| (value * place + a) % &self.p)
    }
}

fn compare(processor: &Processor, bits: usize, roll: usize, points: usize, operands: Operands) {
    let mut numbers = Numbers::new(bits);
    let (coefficients, length) = (numbers.draw(roll + 1, operands), roll.ilog2() as usize + 2);
    let matrix = Matrix::new(processor, &numbers.p, Arc::new(numbers.bytes(&coefficients))).unwrap();
    let (points, place) = (numbers.draw(points * length, operands), BigUint::from(77u8));
    let encoded = Vec::from_iter(points.chunks(length).map(|point| numbers.bytes(point)));
    let values = matrix.evaluate(&encoded, (&place, &numbers.horner(&coefficients, &place)), &false.into()).unwrap();
    let expected = Vec::from_iter(points.chunks(length).map(|point| numbers.direct(&coefficients, point)));
    assert!(values == expected, "{processor:?}: {bits} bits, a roll of {roll}, {operands:?}");
}

const OPERANDS: [Operands; 3] = [Operands::Random, Operands::Largest, Operands::Heaviest];

#[test]
fn the_processor_agrees_with_direct_evaluation() {
    for processor in Isa::available().into_iter().map(Processor::Cpu) {
        for (index, roll) in [1, 2, 3, 4, 7, 8, 9, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025].into_iter().enumerate()
        {
            compare(&processor, 1024, roll, 4, OPERANDS[index % 3]);
        }
        for operands in OPERANDS {
            compare(&processor, 3072, 65, 2, operands);
            [8191, 8192, 8193].into_iter().for_each(|roll| compare(&processor, 129, roll, 3, operands));
        }
        [15, 16, 64, 150].into_iter().for_each(|points| compare(&processor, 200, 20, points, Operands::Random));
        // Rows as long as they get, and more of them than two rounds of sums take in.
        compare(&processor, 64, 1 << 20, 1, Operands::Heaviest);
    }
}

#[test]
fn secret_columns_give_the_exact_product() {
    for (isa, operands) in Isa::available().into_iter().flat_map(|isa| OPERANDS.map(|operands| (isa, operands))) {
        let mut numbers = Numbers::new(256);
        let coefficients = numbers.draw(20_000, operands);
        let matrix = Matrix::new(&Processor::Cpu(isa), &numbers.p, Arc::new(numbers.bytes(&coefficients))).unwrap();
        let columns = numbers.draw(2 * matrix.columns(), operands);
        // The matrix is converted in passing the first time, and kept the second.
        let [(product, width), (again, _)] =
            [0; 2].map(|_| matrix.secret_product(&numbers.bytes(&columns).into()).unwrap());
        assert!(product.expose() == again.expose());
        let dot = |row: &[BigUint], column: &[BigUint]| row.iter().zip(column).map(|(a, b)| a * b).sum::<BigUint>();
        let rows = |column| coefficients.chunks(matrix.columns()).map(move |row| dot(row, column));
        let expected = columns.chunks(matrix.columns()).flat_map(rows).map(|sum| sum % &numbers.p);
        assert!(product.expose().chunks(width).map(|wide| BigUint::from_bytes_be(wide) % &numbers.p).eq(expected));
    }
}

#[test]
fn the_product_tree_multiplies_out_its_roots() {
    for (bits, count) in [(1024, 1), (1024, 2), (1024, 3), (1024, 31), (1024, 32), (3072, 33), (1025, 21), (70, 4100)] {
        for operands in OPERANDS {
            let mut numbers = Numbers::new(bits);
            let (roots, place) = (numbers.draw(count, operands), numbers.draw(1, Operands::Random).remove(0));
            let bytes = polynomial::from_roots(&numbers.p, &numbers.bytes(&roots), |_| Ok(())).unwrap();
            let (coefficients, p) =
                (Vec::from_iter(bytes.chunks(numbers.width).map(BigUint::from_bytes_be)), &numbers.p);
            assert!(coefficients.len() == count + 1 && coefficients.iter().all(|a| a < p));
            let expected = roots.iter().fold(BigUint::from(1u8), |product, root| product * (&place + p - root) % p);
            assert_eq!(numbers.horner(&coefficients, &place), expected, "{count} roots of {bits} bits");
        }
    }
}

scenario!(tensor_cores_agree_with_direct_evaluation, BOTH_ORDERS, || {
    let processor = Processor::Gpu(gpu());
    for (index, roll) in [1, 7, 8, 9, 255, 256, 257, 8191, 8192, 8193].into_iter().enumerate() {
        compare(&processor, 100, roll, 2, OPERANDS[index % 3]);
    }
    compare(&processor, 64, 20, 70, Operands::Random);
    OPERANDS.into_iter().for_each(|operands| compare(&processor, 1024, 65, 2, operands));
    compare(&processor, 3072, 8, 1, Operands::Largest);
});

// A pass has 64 points in so little memory, and takes ten products; the matrix takes one.
const DIES_AFTER_ONE_PASS: [&str; 1] = ["MEMORY=1000000 SABOTAGE=nothing SABOTAGE_KERNEL=multiply SABOTAGE_AFTER=11"];

scenario!(a_kernel_that_dies_between_passes_is_caught, DIES_AFTER_ONE_PASS, || {
    let mut numbers = Numbers::new(100);
    let (coefficients, place) = (numbers.draw(20, Operands::Random), BigUint::from(5u8));
    let matrix = Matrix::new(&Processor::Gpu(gpu()), &numbers.p, Arc::new(numbers.bytes(&coefficients))).unwrap();
    let (points, value) = (vec![numbers.bytes(&coefficients[..6]); 64], numbers.horner(&coefficients, &place));
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let evaluate = |stop: bool| one_thread.install(|| matrix.evaluate(&points, (&place, &value), &stop.into()));
    assert_eq!(evaluate(true), Err(Error::Interrupted));
    assert!(matches!(evaluate(false), Err(Error::WrongAnswer(_))));
});
