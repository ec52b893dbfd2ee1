//! The curves' encodings on the host, step by step as their standards give them.

use num_bigint::BigUint;

use super::big_endian;
use super::curve::{Encoding, Equation, Parameters};
use super::point::Point;
use super::residue::Residue;

impl Point {
    /// The point that `bytes` encodes canonically, whether in the subgroup or not.
    pub fn decode(curve: &'static Parameters, bytes: &[u8]) -> Option<Self> {
        if bytes.len() != curve.bytes {
            return None;
        }
        let identity = Self::identity(curve);
        if bytes == identity.encode() {
            return Some(identity);
        }
        let below_p = |value: BigUint| (value < curve.p).then(|| curve.residue(value));
        match curve.encoding {
            Encoding::Sec1 if bytes[0] >> 1 == 1 => {
                let x = below_p(BigUint::from_bytes_be(&bytes[1..]))?;
                let y = weierstrass_y(curve, &x)?.abs().negated_if(bytes[0] == 3);
                Some(Self::new(curve, x, y))
            }
            Encoding::Xy => {
                let (x, y) = bytes.split_at(bytes.len() / 2);
                let (x, y) = (below_p(BigUint::from_bytes_be(x))?, below_p(BigUint::from_bytes_be(y))?);
                (y.square() == weierstrass_square(curve, &x)).then(|| Self::new(curve, x, y))
            }
            Encoding::Zcash if bytes[0] >> 6 == 2 => {
                let x = below_p(BigUint::from_bytes_be(&[&[bytes[0] & 0x1f], &bytes[1..]].concat()))?;
                let y = weierstrass_y(curve, &x)?;
                let negate = y.is_large() != (bytes[0] & 0x20 != 0);
                Some(Self::new(curve, x, y.negated_if(negate)))
            }
            Encoding::Sec1 | Encoding::Zcash => None,
            Encoding::Rfc8032 => {
                let y = below_p(BigUint::from_bytes_le(&[&bytes[..31], &[bytes[31] & 0x7f]].concat()))?;
                let (Edwards { d, one, .. }, odd) = (Edwards::of(curve), bytes[31] >> 7 == 1);
                let x = Edwards::of(curve).root(&((y.square() - &one) * &(d * &y.square() + &one).inverse()))?;
                (!(odd && x.is_zero())).then(|| Self::new(curve, x.negated_if(odd), y))
            }
            Encoding::Rfc9496 => {
                let (x, y) = Edwards::of(curve).decode_ristretto(below_p(BigUint::from_bytes_le(bytes))?)?;
                Some(Self::new(curve, x, y))
            }
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let curve = self.curve();
        let flagged = |value: &BigUint, flags: u8| {
            let mut bytes = big_endian(value, curve.bytes);
            bytes[0] |= flags;
            bytes
        };
        let reversed = |bytes: Vec<u8>| bytes.into_iter().rev().collect();
        match (curve.encoding, self.affine()) {
            (Encoding::Zcash, None) => flagged(&BigUint::ZERO, 0xc0),
            (_, None) => vec![0xff; curve.bytes],
            (Encoding::Sec1, Some((x, y))) => flagged(&x.value(), 2 | u8::from(y.is_odd())),
            (Encoding::Xy, Some((x, y))) => [x, y].map(|it| big_endian(&it.value(), curve.bytes / 2)).concat(),
            (Encoding::Zcash, Some((x, y))) => flagged(&x.value(), 0x80 | u8::from(y.is_large()) << 5),
            (Encoding::Rfc8032, Some((x, y))) => reversed(flagged(&y.value(), u8::from(x.is_odd()) << 7)),
            (Encoding::Rfc9496, Some((x, y))) => {
                reversed(flagged(&Edwards::of(curve).encode_ristretto(x, y).value(), 0))
            }
        }
    }
}

/// Well-formed bytes that only a failed square root, or a test after it, shows not to be a point.
pub fn off_the_curve(curve: &'static Parameters) -> Vec<u8> {
    let candidate = |small: u8| {
        let (first, last) = match curve.encoding {
            Encoding::Sec1 => (2, small),
            Encoding::Xy => (0, small),
            Encoding::Zcash => (0x80, small),
            Encoding::Rfc8032 | Encoding::Rfc9496 => (small, 0),
        };
        [&[first], &vec![0; curve.bytes - 2][..], &[last]].concat()
    };
    let mut candidates = (2..=u8::MAX).step_by(2).map(candidate);
    candidates.find(|bytes| Point::decode(curve, bytes).is_none()).expect("about half of them fail")
}

/// x³ + a·x + b.
fn weierstrass_square(curve: &'static Parameters, x: &Residue) -> Residue {
    let Equation::Weierstrass { a, b } = &curve.equation else { unreachable!("the encoding implies the equation") };
    (x.square() + &curve.residue(a.clone())) * x + &curve.residue(b.clone())
}

fn weierstrass_y(curve: &'static Parameters, x: &Residue) -> Option<Residue> {
    let square = weierstrass_square(curve, x);
    Some(square.power(&((&curve.p + 1u8) >> 2))).filter(|y| y.square() == square)
}

struct Edwards {
    p: &'static BigUint,
    d: Residue,
    i: Residue,
    one: Residue,
}

impl Edwards {
    fn of(curve: &'static Parameters) -> Self {
        let Equation::Edwards { d, root_of_minus_one } = &curve.equation else {
            unreachable!("the encoding implies the equation")
        };
        let [d, i] = [d, root_of_minus_one].map(|value| curve.residue(value.clone()));
        Self { p: &curve.p, d, i, one: curve.residue(1u8) }
    }

    /// The even square root.
    fn root(&self, square: &Residue) -> Option<Residue> {
        let guess = square.power(&((self.p + 3u8) >> 3));
        [&guess * &self.i, guess].into_iter().find(|root| root.square() == *square).map(Residue::abs)
    }

    /// RFC 9496, section 4.3.1.
    fn decode_ristretto(&self, s: Residue) -> Option<(Residue, Residue)> {
        let (u1, u2) = (&self.one - &s.square(), &self.one + &s.square());
        let v = -&(u1.square() * &self.d) - &u2.square();
        let inverse_root = self.root(&(u2.square() * &v).inverse())?;
        let den_x = &inverse_root * &u2;
        let (x, y) = ((s.times(2) * &den_x).abs(), u1 * &inverse_root * &den_x * &v);
        (!s.is_odd() && !(&x * &y).is_odd() && !y.is_zero()).then_some((x, y))
    }

    /// RFC 9496, section 4.3.2, with z = 1.
    fn encode_ristretto(&self, x: Residue, y: Residue) -> Residue {
        let inverse_root = |square: Residue| self.root(&square.inverse()).expect("the point came from an element");
        let (u1, t) = (&self.one - &y.square(), &x * &y);
        let scale = inverse_root(t.square() * &u1);
        let (den1, den2) = (u1 * &scale, &t * &scale);
        let z_inverse = &den1 * &den2 * &t;
        let (x, y, den) = if (t * &z_inverse).is_odd() {
            (y * &self.i, x * &self.i, den1 * &inverse_root(-&self.one - &self.d))
        } else {
            (x, y, den2)
        };
        (den * &(&self.one - &y.negated_if((x * &z_inverse).is_odd()))).abs()
    }
}
