//! The limits of the number formats, which no choice of group elements could aim at, and IFMA on its model.

mod common {
    use crate as proofmill_kernels;
    include!("../../tests/common/mod.rs");
}

use std::array;

use num_bigint::{BigInt, BigUint};
use num_traits::{One, Signed, Zero};
use rand::RngExt;

use super::lanes::{Ifma, Lanes, MAX_LANES, Model, Portable};
use super::leaf::MAX_DEPTH;
use super::limbs::{decode, limbs_of};
use super::montgomery::{Multiplier, Scratch, Tuned};
use super::rows::{gather, scatter};
use super::*;

const MODEL: Ifma<Model> = Ifma(Model);

/// Runs a generic check on the model and on each instruction set of this processor.
macro_rules! on_all_lanes {
    ($check:ident) => {
        $check(MODEL);
        $check(Portable);
        #[cfg(target_arch = "x86_64")]
        {
            Avx2::detect().map($check);
            Avx512::detect().map(Ifma).map($check);
        }
    };
}

/// The widest modulus for each number of limbs, in bits.
fn capacities<L: Tuned>(lanes: L) -> Vec<u64> {
    let capacity = |bits: u64| {
        let limbs = lanes.multiplier(&((BigUint::one() << bits) - 1u32)).limbs();
        limbs as u64 * u64::from(L::LIMB_BITS) - 2
    };
    std::iter::successors(Some(capacity(64)), |&bits| (bits < Group::MAX_BITS).then(|| capacity(bits + 1))).collect()
}

fn value<L: Lanes>(limbs: impl DoubleEndedIterator<Item = i64>) -> BigInt {
    limbs.rev().fold(BigInt::zero(), |value, limb| (value << L::LIMB_BITS) + limb)
}

/// An odd number below R/4 whose limbs are the largest or the smallest, by the parity of some bits of their place. The
/// patterns drive each sum and each difference of halves to its bound.
fn extreme<L: Lanes>(limbs: usize, pattern: usize) -> BigInt {
    let beta = 1i64 << L::LIMB_BITS;
    let (least, most) = if L::BALANCED { (1 - beta / 2, beta / 2 - 1) } else { (1, beta - 1) };
    let limb = |k: usize| match (((k << MAX_DEPTH) / limbs) | 1 << MAX_DEPTH) & pattern {
        _ if k == limbs - 1 => beta / 4 - 2,
        bits if bits.count_ones().is_multiple_of(2) => most,
        _ => least,
    };
    value::<L>((0..limbs).map(limb))
}

/// Checks a·b/R and then its square, lane by lane: the value, its range, and the range of its limbs.
fn check_product<L: Lanes>(lanes: L, multiplier: &dyn Multiplier<L>, p: &BigInt, pairs: &[(BigInt, BigInt)]) {
    let (limbs, beta) = (multiplier.limbs(), 1i64 << L::LIMB_BITS);
    let (width, mut scratch) = (limbs.next_multiple_of(L::LANES), Scratch::new(lanes, limbs));
    let into_lanes = |values: Vec<&BigInt>| {
        let mut rows = vec![vec![0; width]; MAX_LANES];
        rows.iter_mut().zip(values).for_each(|(row, value)| decode::<L>(&value.to_bytes_be().1, row));
        let mut words = vec![lanes.splat(0); width];
        gather(lanes, &array::from_fn(|lane| &rows[lane][..]), &mut words);
        words
    };
    let check = |words: &[L::Word], products: Vec<BigInt>| {
        let mut rows = vec![0; L::LANES * width];
        scatter(lanes, words, rows.chunks_mut(width));
        for (row, product) in rows.chunks(width).zip(products) {
            let row: Vec<i64> = row.iter().map(|&bits| L::from_bits(bits)).collect();
            let found = value::<L>(row.iter().copied());
            if L::BALANCED {
                assert!(found.abs() < *p && row.iter().all(|limb| limb.abs() <= beta / 2 + 1024));
            } else {
                assert!(found < p * 2 && row.iter().all(|limb| (0..beta).contains(limb)));
            }
            assert!((((found << (limbs * L::LIMB_BITS as usize)) - product) % p).is_zero(), "modulo {p:#x}");
        }
    };
    for pairs in pairs.chunks(L::LANES) {
        let mut a = into_lanes(pairs.iter().map(|pair| &pair.0).collect());
        let mut b = into_lanes(pairs.iter().map(|pair| &pair.1).collect());
        multiplier.multiply(&mut a, &b, &mut scratch);
        check(&a, pairs.iter().map(|(a, b)| a * b).collect());
        multiplier.square(&mut b, &mut scratch);
        check(&b, pairs.iter().map(|(_, b)| b * b).collect());
    }
}

fn check_extremes<L: Tuned>(lanes: L) {
    let rng = &mut common::seeded(1);
    for bits in capacities(lanes) {
        let (limbs, r) = ((bits as usize + 2) / L::LIMB_BITS as usize, BigInt::one() << (bits + 2));
        let extremes: Vec<BigInt> = (0..2 << MAX_DEPTH).map(|pattern| extreme::<L>(limbs, pattern)).collect();
        for p in extremes.iter().map(|p| p + (&r >> L::LIMB_BITS)) {
            let multiplier = lanes.multiplier(p.magnitude());
            assert_eq!(multiplier.limbs(), limbs);
            let largest: BigInt = if L::BALANCED { &p - 1 } else { &p * 2 - 1 };
            let mut pairs = vec![(largest.clone(), largest)];
            for x in &extremes {
                pairs.push((x.clone(), x.clone()));
                pairs.push((x.clone(), extremes[rng.random_range(0..extremes.len())].clone()));
                // With a = −x·p/b mod R and b = 1 + k·2^(bits − 2), whose inverse is 2 − b, the reduction's m is x.
                let steered = (0..4).map(|k| BigInt::one() + (BigInt::from(k) << (bits - 2)));
                let steered = steered.map(|b| ((x * &p * (&b - 2)) & (&r - 1), b));
                pairs.extend(steered.filter(|(a, _)| *a < p).take(1));
            }
            check_product(lanes, &*multiplier, &p, &pairs);
        }
    }
}

#[test]
fn extreme_limbs_stay_in_bounds() {
    on_all_lanes!(check_extremes);
}

fn check_boundaries<L: Tuned>(lanes: L) {
    let rng = &mut common::seeded(2);
    let sizes = capacities(lanes).into_iter().flat_map(|bits| bits - 1..=bits + 3);
    let limb_ends = (2..5).flat_map(|limbs| limbs * u64::from(L::LIMB_BITS) - 1..=limbs * u64::from(L::LIMB_BITS) + 1);
    for bits in sizes.chain(limb_ends).chain([Group::MAX_BITS]).filter(|&bits| bits <= Group::MAX_BITS) {
        let all_ones = (!bits.is_power_of_two()).then(|| common::all_ones_group(bits));
        let sparse = (!(bits - 1).is_power_of_two()).then(|| common::sparse_group(bits));
        for group in [Some(common::random_group(bits, rng)), all_ones, sparse].iter().flatten() {
            common::check_products(&*backend::new(lanes, group.modulus()), group, rng);
        }
    }
}

#[test]
fn moduli_around_each_boundary_are_right() {
    on_all_lanes!(check_boundaries);
}

fn check_zero_divisors<L: Tuned>(lanes: L) {
    let group = common::all_ones_group(1020);
    let factors = vec![BigUint::from(3u32), group.modulus() / 3u32];
    let chains = [vec![Row::new(0, 0), Row::new(0, 1)]];
    common::check_chains(&*backend::new(lanes, group.modulus()), &group, &[factors], &chains, 0);
}

#[test]
fn a_multiple_of_the_modulus_is_stored_as_zero() {
    on_all_lanes!(check_zero_divisors);
}

fn check_limbs<L: Lanes>(_: L) {
    let rng = &mut common::seeded(3);
    for bits in 1..400 {
        let x = common::random_bits(bits, rng);
        let limbs: Vec<i64> = limbs_of::<L>(&x.to_bytes_be()).take(12).collect();
        assert_eq!(value::<L>(limbs.into_iter()), x.into());
    }
}

#[test]
fn limbs_add_up_to_their_number() {
    on_all_lanes!(check_limbs);
}

#[test]
fn the_model_runs_chains_of_every_shape() {
    let rng = &mut common::seeded(4);
    for bits in [64, 2048] {
        let group = common::random_group(bits, rng);
        common::check_chain_shapes(&*backend::new(MODEL, group.modulus()), &group, rng);
    }
}

#[test]
fn wrong_arithmetic_fails_the_known_answer() {
    let group = common::random_group(1024, &mut common::seeded(5));
    let wrong = backend::new(Portable, &(group.modulus() + 2u32));
    assert!(matches!(check_known_answer(&group, &*wrong), Err(Error::WrongAnswer(_))));
}
