//! Elliptic curves, with a point in each lane. `docs/curves.md` gives the formats, formulas and bounds.

mod affine;
mod backend;
mod edwards;
mod element;
mod field;
mod format;
mod law;
mod power;
mod product;
mod secret;
#[cfg(test)]
mod tests;
mod walk;
mod weierstrass;

use super::lanes::{FieldLanes, Portable};
use crate::{Arithmetic, Curve, Parameters};
use backend::Backend;
use edwards::Edwards;
use format::{Bls12381, Format, P192, P256, P384, P521, P25519, Radix};
use weierstrass::Weierstrass;

/// Lanes with their format for each prime.
pub trait Formats: FieldLanes {
    type P256: Format<Lanes = Self>;
    type P384: Format<Lanes = Self>;
    type P25519: Format<Lanes = Self>;
    type Bls12381: Format<Lanes = Self>;
}

#[cfg(any(target_arch = "x86_64", test))]
impl<I: super::lanes::Instructions> Formats for super::lanes::Ifma<I> {
    type P256 = Radix<Self, P256, 5, 52>;
    type P384 = Radix<Self, P384, 8, 52>;
    type P25519 = Radix<Self, P25519, 6, 43>;
    type Bls12381 = Radix<Self, Bls12381, 8, 52>;
}

#[cfg(target_arch = "x86_64")]
impl Formats for super::lanes::Pair<super::lanes::Avx2> {
    type P256 = Radix<Self, P256, 6, 48>;
    type P384 = Radix<Self, P384, 9, 44>;
    type P25519 = Radix<Self, P25519, 6, 43>;
    type Bls12381 = Radix<Self, Bls12381, 8, 48>;
}

impl Formats for Portable {
    type P256 = Radix<Self, P256, 5, 56>;
    type P384 = Radix<Self, P384, 7, 56>;
    type P25519 = Radix<Self, P25519, 5, 51>;
    type Bls12381 = Radix<Self, Bls12381, 7, 56>;
}

/// These two are rare, and run on one lane everywhere.
type PortableP192 = Radix<Portable, P192, 4, 56>;
type PortableP521 = Radix<Portable, P521, 10, 56>;

pub fn new<L: Formats>(lanes: L, curve: Curve, parameters: &Parameters) -> Box<dyn Arithmetic> {
    match curve {
        Curve::P192 => weierstrass::<PortableP192>(Portable, parameters),
        Curve::P256 => weierstrass::<L::P256>(lanes, parameters),
        Curve::P384 => weierstrass::<L::P384>(lanes, parameters),
        Curve::P521 => weierstrass::<PortableP521>(Portable, parameters),
        Curve::Bls12381G1 => weierstrass::<L::Bls12381>(lanes, parameters),
        Curve::Ed25519 | Curve::Ristretto255 => {
            Box::new(Backend::new(Edwards::<L::P25519>::new(lanes, parameters), parameters.bytes))
        }
    }
}

fn weierstrass<F: Format>(lanes: F::Lanes, curve: &Parameters) -> Box<dyn Arithmetic> {
    Box::new(Backend::new(Weierstrass::<F>::new(lanes, curve), curve.bytes))
}
