//! The limits of the formats, which no choice of points could aim at; the formulas' weights; and IFMA on its model.

mod cases {
    use crate as proofmill_kernels;
    include!("../../../tests/curves/cases.rs");
}

use std::array;

use num_bigint::{BigInt, BigUint};
use num_traits::{Signed, Zero};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::element::Element;
use super::field::Field;
use super::format::{MAX_LIMBS, Number, Prime};
use super::*;
use crate::cpu::lanes::{Ifma, Lanes, MAX_LANES, Model};

/// Runs a generic check on every format: on the model, and on each instruction set of this processor.
macro_rules! on_all_formats {
    ($check:ident) => {
        fn on<L: Formats>(lanes: L) {
            [$check::<L::P256>, $check::<L::P384>, $check::<L::P25519>, $check::<L::Bls12381>]
                .iter()
                .for_each(|check| check(lanes));
        }
        on(Ifma(Model));
        on(Portable);
        [$check::<PortableP192>, $check::<PortableP521>].iter().for_each(|check| check(Portable));
        #[cfg(target_arch = "x86_64")]
        {
            crate::cpu::lanes::Avx2::detect().map(crate::cpu::lanes::Pair).map(on);
            crate::cpu::lanes::Avx512::detect().map(Ifma).map(on);
        }
    };
}

fn value<F: Format>(number: &Number) -> BigInt {
    number[..F::LIMBS].iter().rev().fold(BigInt::zero(), |value, &limb| (value << F::BITS) + limb)
}

/// The largest magnitude of each limb of a reduced element.
fn limb_bounds<F: Format>() -> Number {
    let (beta, top) = (1 << F::BITS, F::P[F::LIMBS - 1]);
    let slack = if F::Prime::FOLD.is_some() { 1 << 16 } else { 1 << 10 };
    let (limb, top) = match (F::Lanes::BALANCED, F::Prime::FOLD) {
        (true, Some(_)) => (beta / 2, top / 2),
        (true, None) => (beta / 2, top / 4 * 3),
        (false, _) => (beta, top / 8 * 15),
    };
    array::from_fn(|i| if i + 1 == F::LIMBS { top + slack } else { i64::from(i < F::LIMBS) * (limb + slack) })
}

/// Follows the largest magnitudes through a product of weight 4 with an addend of weight 8, in which every limb of m is
/// at its worst too. The model panics when IFMA overflows, but doubles would round in silence.
fn check_worst_case<F: Format>(_: F::Lanes) {
    let (limbs, beta) = (limb_bounds::<F>().map(|limb| limb as f64), (1u64 << F::BITS) as f64);
    let (p, wrap) =
        (F::P.map(|limb| limb.abs() as f64), F::Prime::FOLD.map(|c| c << (F::LIMBS as u32 * F::BITS - 255)));
    let (mut sums, mut terms) = ([0.0; 2 * MAX_LIMBS], [0.0; 2 * MAX_LIMBS]);
    for (i, j) in (0..F::LIMBS).flat_map(|i| (0..F::LIMBS).map(move |j| (i, j))) {
        let (column, factor) = wrap.filter(|_| i + j >= F::LIMBS).map_or((i + j, 1), |wrap| (i + j - F::LIMBS, wrap));
        sums[column] += 4.0 * limbs[i] * limbs[j] * factor as f64;
        terms[column] += 1.0;
    }
    for (i, j) in (0..F::STEPS).flat_map(|i| (0..F::LIMBS).map(move |j| (i, j))) {
        sums[i + j] += limbs[0] * p[j];
        terms[i + j] += 1.0;
    }
    let low = if F::Lanes::BALANCED { 2f64.powi(47) } else { beta };
    for column in 0..F::LIMBS + F::STEPS {
        let below = if column > 0 { sums[column - 1] } else { sums[F::LIMBS - 1] * wrap.unwrap_or(0) as f64 };
        let rounding = if column > 0 { 1.0 } else { wrap.unwrap_or(0) as f64 } * terms[F::LIMBS - 1] * low;
        let added = column.checked_sub(F::STEPS).map_or(0.0, |i| 8.0 * limbs[i] + wrap.map_or(18.0 * p[i], |_| 0.0));
        let digit = terms[column] * low + (below + rounding) / beta + added + 1024.0;
        assert!(digit < 2f64.powi(if F::Lanes::BALANCED { 53 } else { 63 }), "{}", std::any::type_name::<F>());
        if F::Lanes::BALANCED {
            assert!(sums[column] + terms[column] * low < 2f64.powi(99), "{}", std::any::type_name::<F>());
            assert!(column >= F::STEPS || digit * (F::INVERSE.abs() as f64) < 2f64.powi(51) * beta);
        }
    }
}

#[test]
fn the_worst_case_fits_every_format() {
    on_all_formats!(check_worst_case);
}

/// Products of the greatest weights, on limbs at their bounds: the value, and the bounds of the result's limbs.
fn check_extremes<F: Format>(lanes: F::Lanes) {
    let (rng, field, bounds) = (&mut ChaCha8Rng::seed_from_u64(1), Field::<F>::new(lanes), limb_bounds::<F>());
    let (p, r) =
        (BigInt::from(BigUint::from_bytes_le(&F::Prime::BYTES)), BigInt::from(1) << (F::STEPS * F::BITS as usize));
    for round in 0..1500 {
        let [a, b, c] = [(); 3].map(|()| {
            let mut limb = |sign: i64, bound: i64| match rng.random_range(0..8).min(round % 8) {
                0..=3 => sign * bound,
                4 => -sign * bound,
                5 => rng.random_range(-1..=1) * bound.signum(),
                _ => rng.random_range(-bound..=bound),
            };
            let numbers: [Number; MAX_LANES] =
                array::from_fn(|lane| bounds.map(|bound| limb(1 - lane as i64 % 2 * 2, bound)));
            (Element::<F>::from_limbs(lanes, &numbers), numbers.map(|number| value::<F>(&number)))
        });
        let check = |found: Element<F>, times_r: &dyn Fn(&BigInt, &BigInt, &BigInt) -> BigInt| {
            for (lane, limbs) in found.to_limbs()[..F::LANES].iter().enumerate() {
                let expected = times_r(&a.1[lane], &b.1[lane], &c.1[lane]);
                assert!(((value::<F>(limbs) * &r - expected) % &p).is_zero(), "{}", std::any::type_name::<F>());
                // Unsigned lanes may leave carries pending.
                let within = limbs.iter().zip(bounds).all(|(limb, bound)| limb.abs() <= bound);
                assert!(value::<F>(limbs).abs() < &p * 2 && (within || !F::Lanes::SIGNED));
            }
        };
        let (x, y, z) = (a.0.twice(), b.0.twice(), c.0.twice().twice().twice());
        check(x.times(&y), &|a, b, _| a * b * 4);
        check(x.twice().times(&b.0), &|a, b, _| a * b * 4);
        check(x.square(), &|a, _, _| a * a * 4);
        check(x.times_minus(&y, &-z), &|a, b, c| a * b * 4 + c * 8 * &r);
        check(x.square_minus(&z), &|a, _, c| a * a * 4 - c * 8 * &r);
        check(z.reduced(), &|_, _, c| c * 8 * &r);
        let every_lane = (1u16 << F::LANES) - 1;
        assert_eq!(u16::from(field.is_zero(&(x.twice().reduced() - x.twice()))), every_lane);
        assert_eq!(field.is_zero(&(x.twice().reduced() - x.twice() + field.one)), 0);
    }
}

#[test]
fn extreme_limbs_stay_in_bounds() {
    on_all_formats!(check_extremes);
}

/// Only here do elements carry their weights.
#[test]
fn the_model_runs_every_formula() {
    for curve in Curve::ALL {
        let arithmetic = [new(Ifma(Model), curve, curve.parameters())];
        cases::check_encodings(&arithmetic, &crate::Group::curve(curve), &cases::awkward_encodings(curve));
        if let Some(parameters) =
            crate::Group::curve(curve).uncompressed().parameters().filter(|it| it.encoding == crate::Encoding::Xy)
        {
            let group = crate::Group::curve(curve).uncompressed();
            cases::check_encodings(&[new(Ifma(Model), curve, parameters)], &group, &cases::awkward_pairs(curve));
        }
        for mut multiples in cases::Multiples::all(curve) {
            for count in [0, 1, 7, 8, 9, 17, 700] {
                for (longest, squarings) in [(1, 1), (9, 0), (4, 1), (2, 3)] {
                    multiples.check_chains(&*arithmetic[0], count, longest, squarings);
                }
            }
        }
    }
}

#[test]
fn constant_powers_are_right() {
    let (field, p) = (Field::<PortableP192>::new(Portable), &Curve::P192.parameters().p);
    for exponent in (1..300u32).map(BigUint::from).chain(Curve::ALL.map(|curve| curve.parameters().q.clone())) {
        let found = power::Power::new(&exponent).of(field.constant(&7u8.into()));
        assert_eq!(BigUint::from_bytes_le(&field.write(&found)[0]), BigUint::from(7u8).modpow(&exponent, p));
    }
}
