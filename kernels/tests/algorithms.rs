//! The exponentiation algorithms against num-bigint, at lengths around every lane and window boundary.

#[allow(dead_code)]
mod common;

use std::sync::Arc;

use common::{awkward_values, random_bits, seeded};
use num_bigint::BigUint;
use num_traits::One;
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Base, Column, Exponents, Group, Kernels, Layout, Row, Term};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

/// A few bases on each instruction set. With few, the oracle can add exponents up before it exponentiates.
struct Bench {
    kernels: Kernels,
    values: Vec<BigUint>,
    column: Column,
}

fn benches(rng: &mut ChaCha8Rng) -> Vec<Bench> {
    // Any multiple of the generator's order will do as the order.
    let ring = common::random_group(520, rng);
    let order = ((BigUint::one() << 254) + 1u8) * 3u8;
    let group = Group::modp(ring.modulus().clone(), order, BigUint::from_bytes_be(&ring.generator())).unwrap();
    let bench = |isa| {
        let kernels = Kernels::new(group.clone(), cpu::arithmetic(&group, isa).unwrap(), Arc::default());
        let values = awkward_values(group.modulus(), rng);
        let column = kernels.decode(&Vec::from_iter(values.iter().flat_map(|value| group.encode(value)))).unwrap().0;
        Bench { kernels, values, column }
    };
    Isa::available().into_iter().map(bench).collect()
}

impl Bench {
    fn base(&self, rng: &mut ChaCha8Rng) -> Row {
        Row::new(0, rng.random_range(..self.values.len()))
    }

    /// Fixed base i is row i.
    fn expected(&self, terms: &[Term]) -> Vec<u8> {
        let (group, mut sums) = (self.kernels.group(), vec![BigUint::ZERO; self.values.len()]);
        for (base, exponent) in terms {
            sums[match *base {
                Base::Fixed(index) => index,
                Base::Row(row) => row.row(),
            }] += exponent;
        }
        let powers = self.values.iter().zip(&sums).map(|(value, sum)| value.modpow(sum, group.modulus()));
        group.encode(&powers.fold(BigUint::one(), |product, power| product * power % group.modulus()))
    }
}

/// Zero, all ones, a lone bit, a run of ones, or random.
fn exponent(bits: u64, rng: &mut ChaCha8Rng) -> BigUint {
    let bit = |index: u64| BigUint::one() << index;
    match rng.random_range(0..8) {
        0 => BigUint::ZERO,
        1 => bit(bits) - 1u8,
        2 => bit(rng.random_range(0..bits)),
        3 => bit(bits) - bit(rng.random_range(0..bits)),
        _ => random_bits(bits, rng),
    }
}

fn around_powers_of_two(largest: u32) -> impl Iterator<Item = usize> {
    (0..=largest).flat_map(|log| [(1 << log) - 1, 1 << log, (1 << log) + 1])
}

#[test]
fn multi_exponentiation() {
    let rng = &mut seeded(1);
    for bench in benches(rng) {
        for (count, bits) in around_powers_of_two(14).zip([1, 63, 64, 65, 128, 255, 256].into_iter().cycle()) {
            let bases = Vec::from_iter((0..count).map(|_| bench.base(rng)));
            let random = Vec::from_iter((0..count).map(|_| exponent(bits, rng)));
            for exponents in [random, vec![random_bits(bits, rng); count]] {
                let sum =
                    bench.kernels.multi_power(&[&bench.column], &bases, &Exponents::of(bits as usize, &exponents));
                let terms = Vec::from_iter(bases.iter().map(|&base| base.into()).zip(exponents));
                assert_eq!(
                    bench.kernels.encode(&sum.unwrap()).unwrap(),
                    bench.expected(&terms),
                    "{count} × {bits} bits"
                );
            }
        }
    }
}

/// The counts pass through every size of comb, and of fixed-base table up to 12 bits.
#[test]
fn powers_row_by_row() {
    let rng = &mut seeded(2);
    for bench in benches(rng) {
        let fixed = Vec::from_iter(bench.values.iter().map(|value| bench.kernels.group().encode(value)));
        for count in around_powers_of_two(9).chain([3000, 12_000]) {
            let mut term = |index: usize| match index % 3 {
                0 if count <= 3000 => (bench.base(rng).into(), exponent(257, rng)),
                _ => (Base::Fixed(fixed.len() - 1 - index % 2), exponent(256, rng)),
            };
            let lists = Vec::from_iter((0..count).map(|row| Vec::from_iter((row..row + row % 4).map(&mut term))));
            let values =
                bench.kernels.evaluate(&[&bench.column], &fixed, &Vec::from_iter(lists.iter().map(|l| &l[..])));
            let (values, width) = (values.unwrap(), bench.kernels.group().element_bytes());
            assert_eq!(values.len(), count * width);
            for (terms, value) in lists.iter().zip(values.chunks(width)).rev().step_by(1 + count / 200 * 2) {
                assert_eq!(value, bench.expected(terms), "among {count}: {terms:?}");
            }
        }
    }
}

#[test]
fn products_of_several_powers() {
    let rng = &mut seeded(4);
    for bench in benches(rng) {
        let fixed = [bench.kernels.group().encode(&bench.values[0])];
        for bits in [1, 4, 5, 128, 257] {
            let mut term = |index: usize| match index {
                4 => (Base::Fixed(0), exponent(256, rng)),
                _ => (bench.base(rng).into(), exponent(bits, rng)),
            };
            let lists = [3, 0, 1, 200, 2, 4, 5, 2100, 7].map(|length| Vec::from_iter((0..length).map(&mut term)));
            let values = bench.kernels.evaluate(&[&bench.column], &fixed, &lists.each_ref().map(Vec::as_slice));
            assert_eq!(values.unwrap(), lists.map(|terms| bench.expected(&terms)).concat(), "{bits} bits");
        }
    }
}

#[test]
fn products_of_any_length() {
    let rng = &mut seeded(3);
    for bench in benches(rng) {
        let chain = |length| Vec::from_iter((0..length).map(|_| bench.base(rng)));
        let factors: Layout = around_powers_of_two(14).map(chain).collect();
        let products = bench.kernels.encode(&bench.kernels.products(&[&bench.column], &factors).unwrap()).unwrap();
        let terms = |chain: &[Row]| Vec::from_iter(chain.iter().map(|&row| (row.into(), BigUint::one())));
        assert_eq!(products, Vec::from_iter(factors.chains().flat_map(|chain| bench.expected(&terms(chain)))));
    }
}

/// Fast methods look only at their operands' top and bottom words, so these have long runs of equal bits.
#[test]
fn jacobis_symbol_is_eulers_criterion() {
    let one = BigUint::from(1u8);
    for (bits, below) in [(256usize, 36_113u32), (1024, 1_093_337)] {
        let p: BigUint = (&one << bits) - below;
        let group = Group::modp(p.clone(), &p >> 1, 4u8.into()).unwrap();
        let near =
            |shift: usize| [&one << shift, (&one << shift) - 1u8, &p - (&one << shift), &p >> shift, &p / (shift + 2)];
        for x in (1..bits).step_by(bits / 60).flat_map(near) {
            assert_eq!(group.contains(&group.encode(&x)), x.modpow(group.order(), &p) == one, "{x:x}");
        }
    }
}
