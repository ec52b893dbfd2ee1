//! What BLS12-381 has beyond G1's columns, from blst: G2, GT, pairings, hashing to the curve, and scalars.
//! All of it is for public data, except `secret_power` and the product of two points.

#![allow(unsafe_code)]

mod target;

use std::ops::{Add, Mul, Neg};

use blst::*;
use num_bigint::BigUint;

use crate::secret::Secrets;

macro_rules! subgroup {
    ($(#[$about:meta])* $name:ident, $bytes:literal, $affine:ty, $point:ty, [$generator:ident, $uncompress:ident,
        $in_group:ident, $compress:ident, $from_affine:ident, $to_affine:ident, $add:ident, $times:ident, $hash:ident]) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct $name($affine);

        impl $name {
            /// The length of the compressed encoding.
            pub const BYTES: usize = $bytes;

            pub fn identity() -> Self {
                Self(Default::default())
            }

            pub fn generator() -> Self {
                // SAFETY: blst returns the address of a constant.
                Self(unsafe { *$generator() })
            }

            /// Nothing unless the bytes are the canonical encoding of a member.
            pub fn decode(bytes: &[u8]) -> Option<Self> {
                let (bytes, mut point) = (<&[u8; $bytes]>::try_from(bytes).ok()?, <$affine>::default());
                // SAFETY: the input has the length that blst reads.
                unsafe { $uncompress(&mut point, bytes.as_ptr()) == BLST_ERROR::BLST_SUCCESS && $in_group(&point) }
                    .then_some(Self(point))
            }

            pub fn encode(&self) -> [u8; $bytes] {
                let mut bytes = [0; $bytes];
                // SAFETY: the output has the length that blst writes.
                unsafe { $compress(bytes.as_mut_ptr(), &self.0) };
                bytes
            }

            /// The suite `XMD:SHA-256_SSWU_RO_` of RFC 9380.
            pub fn hash(message: &[u8], tag: &[u8]) -> Self {
                let (m, t) = (message.as_ptr(), tag.as_ptr());
                // SAFETY: each pointer comes with its slice's length.
                Self::from(|out| unsafe { $hash(out, m, message.len(), t, tag.len(), std::ptr::null(), 0) })
            }

            pub fn power(&self, exponent: &BigUint) -> Self {
                self.times(&exponent.to_bytes_le())
            }

            /// In constant time, for one exponent modulo q.
            pub fn secret_power(&self, exponent: &Secrets) -> Self {
                assert_eq!(exponent.rows(), 1, "a point takes one exponent");
                let mut bytes = exponent.to_be_bytes(Scalar::BYTES);
                bytes.expose_mut().reverse();
                self.times(bytes.expose())
            }

            /// The exponent is little-endian.
            fn times(&self, bytes: &[u8]) -> Self {
                // SAFETY: blst reads the bits that it is told of.
                Self::from(|out| unsafe { $times(out, &self.projective(), bytes.as_ptr(), 8 * bytes.len()) })
            }

            fn projective(&self) -> $point {
                let mut point = <$point>::default();
                // SAFETY: both are references.
                unsafe { $from_affine(&mut point, &self.0) };
                point
            }

            fn from(compute: impl FnOnce(&mut $point)) -> Self {
                let (mut point, mut affine) = (<$point>::default(), <$affine>::default());
                compute(&mut point);
                // SAFETY: both are references.
                unsafe { $to_affine(&mut affine, &point) };
                Self(affine)
            }
        }

        impl Mul for $name {
            type Output = Self;

            fn mul(self, other: Self) -> Self {
                // SAFETY: all are references.
                Self::from(|out| unsafe { $add(out, &self.projective(), &other.0) })
            }
        }
    };
}

subgroup! {
    /// A member of G1, with the encoding of [`crate::Curve::Bls12381G1`].
    G1, 48, blst_p1_affine, blst_p1, [blst_p1_affine_generator, blst_p1_uncompress, blst_p1_affine_in_g1,
        blst_p1_affine_compress, blst_p1_from_affine, blst_p1_to_affine, blst_p1_add_or_double_affine, blst_p1_mult,
        blst_hash_to_g1]
}

subgroup! {
    /// A member of G2.
    G2, 96, blst_p2_affine, blst_p2, [blst_p2_affine_generator, blst_p2_uncompress, blst_p2_affine_in_g2,
        blst_p2_affine_compress, blst_p2_from_affine, blst_p2_to_affine, blst_p2_add_or_double_affine, blst_p2_mult,
        blst_hash_to_g2]
}

impl G1 {
    pub fn inverse(&self) -> Self {
        let mut point = self.0;
        // SAFETY: both are references.
        unsafe { blst_fp_cneg(&mut point.y, &self.0.y, true) };
        Self(point)
    }
}

/// A member of GT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gt(blst_fp12);

impl Gt {
    pub fn identity() -> Self {
        Self(blst_fp12::default())
    }

    /// ∏ e(p, q), with one final exponentiation.
    pub fn pairings(pairs: &[(G1, G2)]) -> Self {
        // A pair with an identity contributes 1, and blst's shared Miller loop does not expect one.
        let proper = pairs.iter().filter(|(p, q)| *p != G1::identity() && *q != G2::identity());
        let (ps, qs): (Vec<_>, Vec<_>) = proper.map(|(p, q)| (p.0, q.0)).unzip();
        if ps.is_empty() { Self::identity() } else { Self(blst_fp12::miller_loop_n(&qs, &ps).final_exp()) }
    }

    pub fn power(&self, exponent: &BigUint) -> Self {
        (0..exponent.bits())
            .rev()
            .fold(Self::identity(), |x, bit| if exponent.bit(bit) { x * x * *self } else { x * x })
    }
}

impl Mul for Gt {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

/// A public number modulo q, which needs no allocation. The default is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Scalar(blst_fr);

impl Scalar {
    /// The length of the encoding, which is big-endian.
    pub const BYTES: usize = 32;

    /// The residue of a big-endian number of any length.
    pub fn reduce(bytes: &[u8]) -> Self {
        let mut plain = blst_scalar::default();
        // SAFETY: the pointer comes with its slice's length.
        unsafe { blst_scalar_from_be_bytes(&mut plain, bytes.as_ptr(), bytes.len()) };
        // SAFETY: both are references.
        Self::new(|out| unsafe { blst_fr_from_scalar(out, &plain) })
    }

    /// Nothing unless the bytes encode a number below q.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut plain = blst_scalar { b: bytes.try_into().ok()? };
        plain.b.reverse();
        // SAFETY: all are references.
        unsafe { blst_scalar_fr_check(&plain).then(|| Self::new(|out| blst_fr_from_scalar(out, &plain))) }
    }

    pub fn encode(&self) -> [u8; Self::BYTES] {
        let words = self.words();
        std::array::from_fn(|index| words[3 - index / 8].to_be_bytes()[index % 8])
    }

    /// The lowest first.
    pub fn words(&self) -> [u64; 4] {
        let mut words = [0; 4];
        // SAFETY: blst writes four words.
        unsafe { blst_uint64_from_fr(words.as_mut_ptr(), &self.0) };
        words
    }

    /// Zero for zero.
    pub fn inverse(&self) -> Self {
        // SAFETY: both are references.
        Self::new(|out| unsafe { blst_fr_inverse(out, &self.0) })
    }

    fn new(compute: impl FnOnce(&mut blst_fr)) -> Self {
        let mut value = blst_fr::default();
        compute(&mut value);
        Self(value)
    }
}

impl From<u128> for Scalar {
    fn from(value: u128) -> Self {
        let words = [value as u64, (value >> 64) as u64, 0, 0];
        // SAFETY: blst reads four words.
        Self::new(|out| unsafe { blst_fr_from_uint64(out, words.as_ptr()) })
    }
}

impl From<Scalar> for BigUint {
    fn from(scalar: Scalar) -> Self {
        Self::from_bytes_be(&scalar.encode())
    }
}

impl Add for Scalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        // SAFETY: all are references.
        Self::new(|out| unsafe { blst_fr_add(out, &self.0, &other.0) })
    }
}

impl Mul for Scalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // SAFETY: all are references.
        Self::new(|out| unsafe { blst_fr_mul(out, &self.0, &other.0) })
    }
}

impl Neg for Scalar {
    type Output = Self;

    fn neg(self) -> Self {
        // SAFETY: both are references.
        Self::new(|out| unsafe { blst_fr_cneg(out, &self.0, true) })
    }
}
