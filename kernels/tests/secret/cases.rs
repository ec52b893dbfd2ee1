// Calls of the constant-time kernels whose results are known, for every back end. The CPU unit tests `include!` this.
//
// Every base and factor is a known power of the generator, so an oracle has only one power to compute for each result.

use num_bigint::BigUint;
use proofmill_kernels::secret::{Ring, SecretBase, Secrets};
use proofmill_kernels::{Group, Kernels};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};

/// So many different elements make up all the columns.
const POOL: usize = 8;

pub struct Cases<'a> {
    group: Group,
    /// The encoding of the generator to a power.
    oracle: &'a dyn Fn(&BigUint) -> Vec<u8>,
    /// Logarithms and encodings: the identity, and equal and opposite elements in plenty.
    pool: Vec<(BigUint, Vec<u8>)>,
    rng: ChaCha8Rng,
}

fn random(bits: usize, rng: &mut impl Rng) -> BigUint {
    let mut bytes = vec![0; bits.div_ceil(8)];
    rng.fill_bytes(&mut bytes);
    BigUint::from_bytes_le(&bytes) >> (8 * bytes.len() - bits)
}

impl<'a> Cases<'a> {
    pub fn new(group: &Group, oracle: &'a dyn Fn(&BigUint) -> Vec<u8>) -> Self {
        let (mut rng, q) = (ChaCha8Rng::seed_from_u64(1), group.order());
        let [a, b] = [(); 2].map(|()| random(q.bits() as usize, &mut rng) % q);
        let logs: [_; POOL] = [a.clone(), BigUint::ZERO, q - &a, &a * 2u8, 1u8.into(), q - 1u8, 2u8.into(), b];
        let pool = logs.into_iter().map(|log| (&log % q, oracle(&(log % q)))).collect();
        Self { group: group.clone(), oracle, pool, rng }
    }

    fn elements(&mut self, rows: usize) -> (Vec<BigUint>, Vec<u8>) {
        let picks = Vec::from_iter((0..rows).map(|_| &self.pool[self.rng.random_range(..POOL)]));
        (picks.iter().map(|it| it.0.clone()).collect(), picks.iter().flat_map(|it| it.1.clone()).collect())
    }

    /// Whole bytes of them, or with no `bytes` the order's length. Half are 0, 1, 2, −1, −2 or one bit.
    fn exponents(&mut self, rows: usize, bytes: Option<usize>) -> (Vec<BigUint>, Secrets) {
        let (q, rng) = (self.group.order(), &mut self.rng);
        let width = bytes.unwrap_or(q.bits().div_ceil(8) as usize);
        let bound = q.clone().min(BigUint::from(1u8) << (8 * width));
        let value = |_| match rng.random_range(0..12u8) {
            small @ 0..3 => BigUint::from(small) % &bound,
            small @ 3..5 => &bound - (small - 2),
            5 => BigUint::from(1u8) << rng.random_range(..bound.bits() - 1),
            _ => random(8 * width, rng) % &bound,
        };
        let values = Vec::from_iter((0..rows).map(value));
        let padded = |value: &BigUint| [vec![0; width - value.to_bytes_be().len()], value.to_bytes_be()].concat();
        let secrets = Secrets::from_be_bytes(&Ring::new(q), &Vec::from_iter(values.iter().flat_map(padded)), width);
        (values, secrets)
    }

    /// Of many rows the oracle sees those at the ends and a few between. The back ends must agree on all of them.
    fn check(&mut self, results: Vec<Vec<u8>>, rows: usize, log: impl Fn(usize) -> BigUint, what: &str) {
        let (width, group) = (self.group.element_bytes(), &self.group);
        assert!(results.iter().all(|found| found.len() == rows * width && *found == results[0]), "{what} in {group:?}");
        for row in (0..rows).filter(|&row| row < 10 || row + 3 > rows || row % (rows / 7) == 0) {
            let log = log(row) % group.order();
            let known = self.pool.iter().find(|it| it.0 == log).map(|it| it.1.clone());
            let expected = known.unwrap_or_else(|| (self.oracle)(&log));
            assert!(results[0][row * width..][..width] == expected, "row {row} of {what} in {group:?}");
        }
    }

    /// The terms have a letter each: `f` for a fixed base, `r` for a base in each row, `k` for those with one exponent.
    pub fn powers(
        &mut self,
        back_ends: &[Kernels],
        rows: usize,
        with_factors: bool,
        terms: &str,
        bytes: Option<usize>,
    ) {
        let factors = with_factors.then(|| self.elements(rows));
        let mut term = |kind: char| {
            let bases = self.elements(if kind == 'f' { 1 } else { rows });
            (kind, bases, self.exponents(if kind == 'k' { 1 } else { rows }, bytes))
        };
        let columns = Vec::from_iter(terms.chars().map(&mut term));
        let list = Vec::from_iter(columns.iter().map(|(kind, (_, bases), (_, exponents))| {
            (if *kind == 'f' { SecretBase::Fixed(bases) } else { SecretBase::Rows(bases) }, exponents)
        }));
        let encoded = factors.as_ref().map(|factors| &factors.1[..]);
        let results = back_ends.iter().map(|kernels| kernels.secret_powers(encoded, &list).unwrap().reveal()).collect();
        let log = |row: usize| {
            let terms =
                columns.iter().map(|(_, (logs, _), (values, _))| &logs[row % logs.len()] * &values[row % values.len()]);
            terms.chain(factors.iter().map(|factors| factors.0[row].clone())).sum()
        };
        self.check(results, rows, log, &format!("{rows} rows of {terms:?} with {bytes:?} bytes"));
    }

    pub fn multi_powers(&mut self, back_ends: &[Kernels], n: usize, k: usize, bytes: Option<usize>) {
        let ((logs, bases), (values, exponents)) = (self.elements(n), self.exponents(k * n, bytes));
        let results = back_ends.iter().map(|kernels| kernels.secret_multi_powers(&bases, &exponents).unwrap().reveal());
        let log = |row: usize| logs.iter().zip(&values[row * n..]).map(|(log, value)| log * value).sum();
        self.check(results.collect(), k, log, &format!("{k} products of {n} bases with {bytes:?} bytes"));
    }

    /// The product of every two elements of the pool, as a factor and a base to the power of one.
    pub fn pairs(&mut self, back_ends: &[Kernels]) {
        let column =
            |step: usize| Vec::from_iter((0..POOL * POOL).flat_map(|row| self.pool[row / step % POOL].1.clone()));
        let (factors, bases, one) =
            (column(1), column(POOL), Secrets::from_public(&Ring::new(self.group.order()), &1u8.into()));
        let log = |row: usize| (&self.pool[row % POOL].0 + &self.pool[row / POOL].0) % self.group.order();
        let expected = Vec::from_iter((0..POOL * POOL).flat_map(|row| (self.oracle)(&log(row))));
        for kernels in back_ends {
            let found = kernels.secret_powers(Some(&factors), &[(SecretBase::Rows(&bases), &one)]).unwrap();
            assert!(found.expose() == expected, "{:?}", self.group);
        }
    }
}
