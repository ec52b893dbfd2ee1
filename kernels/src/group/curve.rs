//! The elliptic curves and their parameters.

use std::sync::LazyLock;

use num_bigint::BigUint;

use super::residue::Modulus;
use serde::{Deserialize, Serialize};

/// A group of prime order on an elliptic curve, with its encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Curve {
    P192,
    P256,
    P384,
    P521,
    Ed25519,
    Ristretto255,
    Bls12381G1,
}

/// A curve's equation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Equation {
    /// y² = x³ + a·x + b, where a is 0 or p − 3, and p is 3 modulo 4. The number of points is odd, so none has y = 0.
    Weierstrass { a: BigUint, b: BigUint },
    /// −x² + y² = 1 + d·x²·y², where p = 2^255 − 19. `root_of_minus_one` is 2^((p − 1)/4), which is even.
    Edwards { d: BigUint, root_of_minus_one: BigUint },
}

/// How a point is written. Each element has one encoding, and all other strings are refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The byte 2 + (y mod 2), then x < p, big-endian. The identity is all 0xFF bytes.
    Sec1,
    /// x < p, then y < p, both big-endian. The identity is all 0xFF bytes. Decoding takes no square root.
    Xy,
    /// x < p, big-endian, with three flags in the first byte: 0x80 is always set, and 0x20 if y > (p − 1)/2. The
    /// identity is 0xC0 and then zeros.
    Zcash,
    /// y < p, little-endian, with x mod 2 in the top bit. That bit is clear if x = 0.
    Rfc8032,
    /// ristretto255. Points that differ by one of order 1, 2 or 4 are the same element.
    Rfc9496,
}

/// What a back end needs to know of a curve. Field elements are below p.
#[derive(Debug)]
#[non_exhaustive]
pub struct Parameters {
    /// The field's prime.
    pub p: BigUint,
    pub(super) modulus: Modulus,
    /// The group's prime order.
    pub q: BigUint,
    pub equation: Equation,
    /// The generator's x and y.
    pub generator: [BigUint; 2],
    /// The x and y of a point of small order that has an encoding, unless all that decodes is in the group.
    pub torsion: Option<[BigUint; 2]>,
    pub encoding: Encoding,
    /// The length of an encoding.
    pub bytes: usize,
}

impl Curve {
    pub const ALL: [Curve; 7] =
        [Self::P192, Self::P256, Self::P384, Self::P521, Self::Ed25519, Self::Ristretto255, Self::Bls12381G1];

    pub fn name(self) -> &'static str {
        match self {
            Self::P192 => "p192",
            Self::P256 => "p256",
            Self::P384 => "p384",
            Self::P521 => "p521",
            Self::Ed25519 => "ed25519",
            Self::Ristretto255 => "ristretto255",
            Self::Bls12381G1 => "bls12-381-g1",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|curve| curve.name() == name)
    }

    pub fn parameters(self) -> &'static Parameters {
        static ALL: LazyLock<[Parameters; 7]> = LazyLock::new(|| Curve::ALL.map(parameters));
        &ALL[self as usize]
    }

    /// The same with [`Encoding::Xy`], if this is a NIST curve.
    pub(super) fn uncompressed(self) -> Option<&'static Parameters> {
        static ALL: LazyLock<[Option<Parameters>; 7]> = LazyLock::new(|| {
            let with_y = |sec1: Parameters| Parameters { encoding: Encoding::Xy, bytes: 2 * (sec1.bytes - 1), ..sec1 };
            Curve::ALL.map(|curve| Some(parameters(curve)).filter(|it| it.encoding == Encoding::Sec1).map(with_y))
        });
        ALL[self as usize].as_ref()
    }
}

fn hex(digits: &str) -> BigUint {
    BigUint::parse_bytes(digits.as_bytes(), 16).expect("the constant is hexadecimal")
}

fn parameters(curve: Curve) -> Parameters {
    let two_to = |exponent: u32| BigUint::from(1u8) << exponent;
    match curve {
        Curve::P192 => nist(
            two_to(192) - two_to(64) - 1u8,
            "ffffffffffffffffffffffff99def836146bc9b1b4d22831",
            "64210519e59c80e70fa7e9ab72243049feb8deecc146b9b1",
            ["188da80eb03090f67cbf20eb43a18800f4ff0afd82ff1012", "07192b95ffc8da78631011ed6b24cdd573f977a11e794811"],
        ),
        Curve::P256 => nist(
            two_to(256) - two_to(224) + two_to(192) + two_to(96) - 1u8,
            "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551",
            "5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b",
            [
                "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296",
                "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5",
            ],
        ),
        Curve::P384 => nist(
            two_to(384) - two_to(128) - two_to(96) + two_to(32) - 1u8,
            "ffffffffffffffffffffffffffffffffffffffffffffffffc7634d81f4372ddf581a0db248b0a77aecec196accc52973",
            "b3312fa7e23ee7e4988e056be3f82d19181d9c6efe8141120314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef",
            [
                "aa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b9859f741e082542a385502f25dbf55296c3a545e3872760ab7",
                "3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147ce9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f",
            ],
        ),
        Curve::P521 => nist(
            two_to(521) - 1u8,
            "1fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffa\
             51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409",
            "51953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109e1\
             56193951ec7e937b1652c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00",
            [
                "c6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3dba\
                 a14b5e77efe75928fe1dc127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66",
                "11839296a789a3bc0045c8a5fb42c7d1bd998f54449579b446817afbd17273e662c\
                 97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd16650",
            ],
        ),
        Curve::Ed25519 => {
            let p = two_to(255) - 19u8;
            let d = hex("52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3");
            let root_of_minus_one = hex("2b8324804fc1df0b2b4d00993dfbd7a72f431806ad2fe478c4ee1b274a0ea0b0");
            Parameters {
                q: two_to(252) + hex("14def9dea2f79cd65812631a5cf5d3ed"),
                equation: Equation::Edwards { d, root_of_minus_one },
                generator: [
                    hex("216936d3cd6e53fec0a4e231fdd6dc5c692cc7609525a7b2c9562d608f25d51a"),
                    hex("6666666666666666666666666666666666666666666666666666666666666658"),
                ],
                torsion: Some([BigUint::ZERO, &p - 1u8]),
                encoding: Encoding::Rfc8032,
                bytes: 32,
                modulus: Modulus::new(&p),
                p,
            }
        }
        Curve::Ristretto255 => Parameters { torsion: None, encoding: Encoding::Rfc9496, ..parameters(Curve::Ed25519) },
        Curve::Bls12381G1 => {
            let p =
                hex("1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab");
            Parameters {
                q: hex("73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001"),
                equation: Equation::Weierstrass { a: BigUint::ZERO, b: 4u8.into() },
                generator: [
                    hex(
                        "17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb",
                    ),
                    hex(
                        "08b3f481e3aaa0f1a09e30ed741d8ae4fcf5e095d5d00af600db18cb2c04b3edd03cc744a2888ae40caa232946c5e7e1",
                    ),
                ],
                torsion: Some([BigUint::ZERO, 2u8.into()]),
                encoding: Encoding::Zcash,
                bytes: 48,
                modulus: Modulus::new(&p),
                p,
            }
        }
    }
}

fn nist(p: BigUint, q: &str, b: &str, generator: [&str; 2]) -> Parameters {
    Parameters {
        q: hex(q),
        equation: Equation::Weierstrass { a: &p - 3u8, b: hex(b) },
        generator: generator.map(hex),
        torsion: None,
        encoding: Encoding::Sec1,
        bytes: 1 + p.bits().div_ceil(8) as usize,
        modulus: Modulus::new(&p),
        p,
    }
}
