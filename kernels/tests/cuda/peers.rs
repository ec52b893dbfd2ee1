//! Independent libraries, as the oracles for the curves.

use blst::min_pk::{AggregatePublicKey, PublicKey};
use curve25519_dalek::edwards::{CompressedEdwardsY, EdwardsPoint};
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use num_bigint::BigUint;
use p256::elliptic_curve::group::GroupEncoding;
use proofmill_kernels::{Curve, Group};

/// A point of the whole curve, in the subgroup or not.
pub trait Peer: Copy {
    const CURVE: Curve;

    /// The library's decoder, which may accept more than the canonical encodings.
    fn parse(bytes: &[u8]) -> Option<Self>;
    fn encode(&self) -> Vec<u8>;
    fn plus(&self, other: &Self) -> Self;
    fn negated(&self) -> Self;

    fn group() -> Group {
        Group::curve(Self::CURVE)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::parse(bytes).filter(|point| point.encode() == bytes)
    }

    fn identity() -> Self {
        Self::decode(&Self::group().identity()).unwrap()
    }

    /// Σ scalar·point, bit by bit. The libraries' own sums would reduce the scalars, which is wrong off the subgroup.
    fn sum<'a>(terms: impl Iterator<Item = (Self, &'a BigUint)> + Clone) -> Self {
        let bits = terms.clone().map(|(_, scalar)| scalar.bits()).max().unwrap_or(0);
        (0..bits).rev().fold(Self::identity(), |sum, bit| {
            let points = terms.clone().filter(|(_, scalar)| scalar.bit(bit));
            points.fold(sum.plus(&sum), |sum, (point, _)| sum.plus(&point))
        })
    }

    fn times(&self, scalar: &BigUint) -> Self {
        Self::sum([(*self, scalar)].into_iter())
    }
}

macro_rules! operators {
    () => {
        fn plus(&self, other: &Self) -> Self {
            *self + *other
        }

        fn negated(&self) -> Self {
            -*self
        }
    };
}

/// RustCrypto writes the identity as zeros, and we as ones.
macro_rules! nist {
    ($point:ty, $curve:expr) => {
        impl Peer for $point {
            const CURVE: Curve = $curve;

            fn parse(bytes: &[u8]) -> Option<Self> {
                let is_identity = bytes.iter().all(|&byte| byte == 0xff);
                if is_identity { Some(Self::IDENTITY) } else { Self::from_bytes(bytes.try_into().ok()?).into() }
            }

            fn encode(&self) -> Vec<u8> {
                let bytes = self.to_bytes();
                if bytes[0] == 0 { vec![0xff; bytes.len()] } else { bytes.to_vec() }
            }

            operators!();
        }
    };
}
nist!(p256::ProjectivePoint, Curve::P256);
nist!(p384::ProjectivePoint, Curve::P384);

macro_rules! dalek {
    ($point:ty, $compressed:ty, $curve:expr) => {
        impl Peer for $point {
            const CURVE: Curve = $curve;

            fn parse(bytes: &[u8]) -> Option<Self> {
                <$compressed>::from_slice(bytes).ok()?.decompress()
            }

            fn encode(&self) -> Vec<u8> {
                self.compress().to_bytes().to_vec()
            }

            operators!();
        }
    };
}
dalek!(EdwardsPoint, CompressedEdwardsY, Curve::Ed25519);
dalek!(RistrettoPoint, CompressedRistretto, Curve::Ristretto255);

/// blst's safe interface to G1 is that of its public keys.
impl Peer for AggregatePublicKey {
    const CURVE: Curve = Curve::Bls12381G1;

    fn parse(bytes: &[u8]) -> Option<Self> {
        // blst refuses to decode (0, ±2), which have order 3, but it can compute them.
        if bytes[0] & !0x20 == 0x80 && bytes[1..].iter().all(|&byte| byte == 0) {
            let group = Self::group();
            let torsion = Self::parse(&group.outsider()?.0)?.plus(&Self::parse(&group.generator())?.negated());
            return Some(if bytes[0] == 0x80 { torsion } else { torsion.plus(&torsion) });
        }
        PublicKey::uncompress(bytes).ok().map(|key| Self::from_public_key(&key))
    }

    fn encode(&self) -> Vec<u8> {
        self.to_public_key().compress().to_vec()
    }

    fn plus(&self, other: &Self) -> Self {
        let mut sum = *self;
        sum.add_aggregate(other);
        sum
    }

    fn negated(&self) -> Self {
        let mut difference = Self::identity();
        difference.sub_aggregate(self);
        difference
    }
}

/// Calls a function that is generic over a [`Peer`] for each curve that has kernels.
macro_rules! for_each_peer {
    ($function:ident) => {{
        $function::<p256::ProjectivePoint>();
        $function::<p384::ProjectivePoint>();
        $function::<curve25519_dalek::EdwardsPoint>();
        $function::<curve25519_dalek::RistrettoPoint>();
        $function::<blst::min_pk::AggregatePublicKey>();
    }};
}
