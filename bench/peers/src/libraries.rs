//! Each library's fastest public way, in variable time where it has one.

use std::iter::{Sum, successors};

use blst::MultiPoint;
use blst::min_pk::{AggregatePublicKey, PublicKey, SecretKey};
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::VartimeMultiscalarMul;
use curve25519_dalek::{EdwardsPoint, RistrettoPoint, Scalar};
use p256::elliptic_curve::group::{Group, GroupEncoding};
use p256::elliptic_curve::ops::{LinearCombination, Reduce};
use rayon::prelude::*;

pub trait Library {
    const NAME: &str;
    type Point: Send + Sync;
    type Scalar;

    fn scalar(random: &[u8; 64]) -> Self::Scalar;
    /// The first multiples of step·G.
    fn points(step: &Self::Scalar, count: usize) -> Vec<Self::Point>;
    fn encode(point: &Self::Point) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Option<Self::Point>;
    fn multi_power(points: &[Self::Point], scalars: &[Self::Scalar]) -> Self::Point;
}

/// For libraries without threads of their own: each thread sums a share of the points.
fn in_shares<P: Send + Sync + Sum, S: Sync>(points: &[P], scalars: &[S], sum: impl Fn(&[P], &[S]) -> P + Sync) -> P {
    let share = points.len().div_ceil(rayon::current_num_threads());
    points.par_chunks(share).zip(scalars.par_chunks(share)).map(|(points, scalars)| sum(points, scalars)).sum()
}

pub struct Blst;

impl Library for Blst {
    const NAME: &str = "blst";
    type Point = PublicKey;
    /// Little-endian.
    type Scalar = [u8; 32];

    fn scalar(random: &[u8; 64]) -> [u8; 32] {
        let mut scalar = SecretKey::key_gen(random, &[]).expect("the seed is long enough").to_bytes();
        scalar.reverse();
        scalar
    }

    fn points(step: &[u8; 32], count: usize) -> Vec<PublicKey> {
        let step = SecretKey::from_bytes(&Vec::from_iter(step.iter().rev().copied())).expect("a scalar").sk_to_pk();
        let mut sum = AggregatePublicKey::from_public_key(&step);
        let next = |_| {
            sum.add_public_key(&step, false).expect("nothing is validated");
            sum.to_public_key()
        };
        (0..count).map(next).collect()
    }

    fn encode(point: &PublicKey) -> Vec<u8> {
        point.compress().to_vec()
    }

    fn decode(bytes: &[u8]) -> Option<PublicKey> {
        PublicKey::key_validate(bytes).ok()
    }

    fn multi_power(points: &[PublicKey], scalars: &[[u8; 32]]) -> PublicKey {
        points.mult(scalars.as_flattened(), 255).to_public_key()
    }
}

macro_rules! dalek {
    ($name:ident, $point:ident, $compressed:ident, $is_member:expr) => {
        pub struct $name;

        impl Library for $name {
            const NAME: &str = "curve25519-dalek";
            type Point = $point;
            type Scalar = Scalar;

            fn scalar(random: &[u8; 64]) -> Scalar {
                Scalar::from_bytes_mod_order_wide(random)
            }

            fn points(step: &Scalar, count: usize) -> Vec<$point> {
                let step = $point::mul_base(step);
                successors(Some(step), |point| Some(point + step)).take(count).collect()
            }

            fn encode(point: &$point) -> Vec<u8> {
                point.compress().to_bytes().to_vec()
            }

            fn decode(bytes: &[u8]) -> Option<$point> {
                $compressed::from_slice(bytes).ok()?.decompress().filter($is_member)
            }

            fn multi_power(points: &[$point], scalars: &[Scalar]) -> $point {
                in_shares(points, scalars, |points, scalars| $point::vartime_multiscalar_mul(scalars, points))
            }
        }
    };
}

dalek!(Ed25519, EdwardsPoint, CompressedEdwardsY, EdwardsPoint::is_torsion_free);
dalek!(Ristretto255, RistrettoPoint, CompressedRistretto, |_| true);

macro_rules! rust_crypto {
    ($name:ident, $curve:ident, $bytes:literal) => {
        pub struct $name;

        impl Library for $name {
            const NAME: &str = concat!("RustCrypto ", stringify!($curve));
            type Point = $curve::ProjectivePoint;
            type Scalar = $curve::Scalar;

            fn scalar(random: &[u8; 64]) -> Self::Scalar {
                Self::Scalar::reduce(&$curve::FieldBytes::try_from(&random[..$bytes]).expect("the length is right"))
            }

            fn points(step: &Self::Scalar, count: usize) -> Vec<Self::Point> {
                let step = Self::Point::generator() * step;
                successors(Some(step), |point| Some(point + &step)).take(count).collect()
            }

            fn encode(point: &Self::Point) -> Vec<u8> {
                point.to_bytes().to_vec()
            }

            fn decode(bytes: &[u8]) -> Option<Self::Point> {
                Self::Point::from_bytes(bytes.try_into().ok()?).into()
            }

            /// Straus's method keeps a table for each point, so the sum goes in pieces that fit the cache.
            fn multi_power(points: &[Self::Point], scalars: &[Self::Scalar]) -> Self::Point {
                in_shares(points, scalars, |points, scalars| {
                    let terms = Vec::from_iter(points.iter().copied().zip(scalars.iter().copied()));
                    terms.chunks(256).map(Self::Point::lincomb_vartime).sum()
                })
            }
        }
    };
}

rust_crypto!(P256, p256, 32);
rust_crypto!(P384, p384, 48);
