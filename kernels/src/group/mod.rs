//! A group's parameters, with slow host arithmetic that shares no code with the kernels.

mod curve;
mod encoding;
mod jacobi;
mod point;
mod residue;

use std::borrow::Cow;
use std::sync::OnceLock;

use num_bigint::BigUint;
use num_traits::{One, Zero};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};
pub use curve::{Curve, Encoding, Equation, Parameters};
use point::Point;

/// A group of order q, written multiplicatively, within a larger one whose elements have encodings.
///
/// Modulo p, an element is a number 0 < x < p, as [`Group::element_bytes`] big-endian bytes. On a curve it is a point,
/// in the curve's [`Encoding`]. A *member* is an element of the subgroup of order q.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group(Kind);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Kind {
    /// If `unsigned`, x and p − x are one element, which is written as the smaller.
    Modp {
        p: BigUint,
        q: BigUint,
        g: BigUint,
        unsigned: bool,
    },
    Curve(Form),
}

/// A curve with one of its encodings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Form {
    curve: Curve,
    uncompressed: bool,
}

impl Form {
    fn parameters(self) -> &'static Parameters {
        self.curve.uncompressed().filter(|_| self.uncompressed).unwrap_or(self.curve.parameters())
    }
}

/// Encodings that take a while to compute.
struct Landmarks {
    generator: Vec<u8>,
    identity: Vec<u8>,
    outsider: Option<(Vec<u8>, Vec<u8>)>,
    non_element: Vec<u8>,
}

fn landmarks(form: Form) -> &'static Landmarks {
    static ALL: [OnceLock<Landmarks>; 2 * Curve::ALL.len()] = [const { OnceLock::new() }; 2 * Curve::ALL.len()];
    ALL[2 * form.curve as usize + usize::from(form.uncompressed)].get_or_init(|| {
        let curve = form.parameters();
        let generator = Point::at(curve, &curve.generator);
        let outsider = curve.torsion.as_ref().map(|torsion| generator.plus(&Point::at(curve, torsion)));
        Landmarks {
            generator: generator.encode(),
            identity: Point::identity(curve).encode(),
            outsider: outsider.map(|point| (point.encode(), point.times(&curve.q).encode())),
            non_element: encoding::off_the_curve(curve),
        }
    })
}

/// As in the kernels, what does not decode counts as the identity.
fn point(curve: Form, element: &[u8]) -> Point {
    Point::decode(curve.parameters(), element).unwrap_or_else(|| Point::identity(curve.parameters()))
}

impl Group {
    /// The widest modulus that the kernels take.
    pub const MAX_BITS: u64 = 4096;

    /// The subgroup that g generates modulo p.
    ///
    /// Checks that p and q are odd, that 1 < g < p and that g^q = 1. Primality is the caller's business.
    pub fn modp(p: BigUint, q: BigUint, g: BigUint) -> Result<Self> {
        let refuse = |why: &str| Err(Error::Group(why.to_owned()));
        if p.bits() > Self::MAX_BITS {
            return refuse("the modulus has more than 4096 bits");
        }
        if !p.bit(0) || !q.bit(0) || q >= p {
            return refuse("the modulus and the order must be odd, and the order the smaller");
        }
        if g.bits() < 2 || g >= p || !g.modpow(&q, &p).is_one() {
            return refuse("the generator does not have the stated order");
        }
        Ok(Self(Kind::Modp { p, q, g, unsigned: false }))
    }

    /// Z_p*/{±1}, of order q = (p − 1)/2, with a generator that is a square. Its elements are the numbers from 1 to q,
    /// and all of them are members.
    pub fn up_to_sign(p: BigUint, g: BigUint) -> Result<Self> {
        Ok(Self::modp(p.clone(), p >> 1, g)?.with_sign(false))
    }

    /// The group in which a back end computes for this one: the same, but that x and −x differ.
    pub fn signed(&self) -> Self {
        self.clone().with_sign(true)
    }

    fn with_sign(mut self, signed: bool) -> Self {
        if let Kind::Modp { unsigned, .. } = &mut self.0 {
            *unsigned = !signed;
        }
        self
    }

    /// In a group [up to sign](Group::up_to_sign), the encoding of its largest element.
    pub(crate) fn largest_unsigned(&self) -> Option<Vec<u8>> {
        matches!(self.0, Kind::Modp { unsigned: true, .. }).then(|| self.encode(self.order()))
    }

    /// Turns elements of [`Group::signed`] into those of this group. Variable time.
    pub fn drop_signs(&self, mut elements: Vec<u8>) -> Vec<u8> {
        if let Some(largest) = self.largest_unsigned() {
            for element in elements.chunks_exact_mut(largest.len()).filter(|element| **element > *largest) {
                element.copy_from_slice(&self.encode(&(self.modulus() - BigUint::from_bytes_be(element))));
            }
        }
        elements
    }

    pub fn curve(curve: Curve) -> Self {
        Self(Kind::Curve(Form { curve, uncompressed: false }))
    }

    /// A NIST curve with [`Encoding::Xy`]. Any other group stays as it is. On one device, the kernels of both
    /// encodings take each other's columns.
    pub fn uncompressed(self) -> Self {
        let with_y = |curve: Curve| Self(Kind::Curve(Form { curve, uncompressed: curve.uncompressed().is_some() }));
        self.as_curve().map_or(self, with_y)
    }

    pub fn as_curve(&self) -> Option<Curve> {
        self.form().map(|form| form.curve)
    }

    /// On a curve, its parameters with this group's encoding.
    pub fn parameters(&self) -> Option<&'static Parameters> {
        self.form().map(Form::parameters)
    }

    fn form(&self) -> Option<Form> {
        if let Kind::Curve(form) = self.0 { Some(form) } else { None }
    }

    /// On a curve, the prime of its field.
    pub fn modulus(&self) -> &BigUint {
        match &self.0 {
            Kind::Modp { p, .. } => p,
            Kind::Curve(curve) => &curve.parameters().p,
        }
    }

    pub fn order(&self) -> &BigUint {
        match &self.0 {
            Kind::Modp { q, .. } => q,
            Kind::Curve(curve) => &curve.parameters().q,
        }
    }

    pub fn element_bytes(&self) -> usize {
        match &self.0 {
            Kind::Modp { p, .. } => p.bits().div_ceil(8) as usize,
            Kind::Curve(curve) => curve.parameters().bytes,
        }
    }

    pub fn generator(&self) -> Vec<u8> {
        match &self.0 {
            Kind::Modp { g, .. } => self.drop_signs(self.encode(g)),
            Kind::Curve(curve) => landmarks(*curve).generator.clone(),
        }
    }

    pub fn identity(&self) -> Vec<u8> {
        self.form().map_or_else(|| self.encode(&BigUint::one()), |curve| landmarks(curve).identity.clone())
    }

    /// An element outside the subgroup, and its q-th power; or nothing if every element is a member.
    ///
    /// Modulo p these are −g, and −1 because q is odd. On a curve it is the generator plus a point of small order.
    pub fn outsider(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        match &self.0 {
            Kind::Modp { unsigned: true, .. } => None,
            Kind::Modp { p, g, .. } => Some((self.encode(&(p - g)), self.encode(&(p - 1u8)))),
            Kind::Curve(curve) => landmarks(*curve).outsider.clone(),
        }
    }

    /// Bytes of the right length that do not decode: zero modulo p, and on a curve a coordinate that no point has.
    pub fn non_element(&self) -> Vec<u8> {
        self.form().map_or_else(|| self.encode(&BigUint::ZERO), |curve| landmarks(curve).non_element.clone())
    }

    /// Whether the group is too small to rely on: a modulus below 2048 bits, unless of a curve, or an order below 224.
    pub fn is_weak(&self) -> bool {
        self.as_curve().is_none() && self.modulus().bits() < 2048 || self.order().bits() < 224
    }

    /// Whether p = 2q + 1. If q is prime then so is p, by Pocklington's test with g, and the members are the squares.
    pub fn has_safe_modulus(&self) -> bool {
        matches!(&self.0, Kind::Modp { p, q, unsigned: false, .. } if p >> 1 == *q)
    }

    /// Whether an inverse costs next to nothing, as on a curve. Only then may a step be a [`crate::Row::inverse`].
    pub fn inverts_freely(&self) -> bool {
        self.as_curve().is_some()
    }

    /// −x modulo q.
    pub fn negate(&self, x: &BigUint) -> BigUint {
        let q = self.order();
        if x.is_zero() || x >= q { (q - x % q) % q } else { q - x }
    }

    /// Whether the bytes encode an element, member or not.
    pub fn decodes(&self, element: &[u8]) -> bool {
        match &self.0 {
            Kind::Modp { p, q, unsigned, .. } => {
                Some(BigUint::from_bytes_be(element)).is_some_and(|x| !x.is_zero() && x < *p && (!unsigned || x <= *q))
            }
            Kind::Curve(curve) => Point::decode(curve.parameters(), element).is_some(),
        }
    }

    /// Whether the bytes encode a member.
    pub fn contains(&self, element: &[u8]) -> bool {
        let all_are_members = self.as_curve().is_some_and(|curve| curve.parameters().torsion.is_none())
            || self.largest_unsigned().is_some();
        let is_member = || match self.has_safe_modulus() {
            true => self.is_square(element),
            false => self.power(element, self.order()) == self.identity(),
        };
        self.decodes(element) && (all_are_members || is_member())
    }

    /// Whether Jacobi's symbol of a number is 1. For a safe prime that is x^q = 1.
    pub fn is_square(&self, element: &[u8]) -> bool {
        jacobi::is_one(&BigUint::from_bytes_be(element), self.modulus())
    }

    /// About how many products the exact test of one element takes the time of.
    pub fn membership_cost(&self) -> usize {
        if self.has_safe_modulus() { 50 } else { crate::power_cost(self.order().bits() as usize) }
    }

    /// a·b, on the host.
    pub fn multiply(&self, a: &[u8], b: &[u8]) -> Vec<u8> {
        match &self.0 {
            Kind::Modp { p, .. } => {
                self.drop_signs(self.encode(&(BigUint::from_bytes_be(a) * BigUint::from_bytes_be(b) % p)))
            }
            Kind::Curve(curve) => point(*curve, a).plus(&point(*curve, b)).encode(),
        }
    }

    /// 1/element, on the host.
    pub fn inverse(&self, element: &[u8]) -> Vec<u8> {
        match &self.0 {
            Kind::Modp { p, .. } => {
                self.drop_signs(self.encode(&BigUint::from_bytes_be(element).modinv(p).unwrap_or_default()))
            }
            Kind::Curve(curve) => point(*curve, element).negated().encode(),
        }
    }

    /// base^exponent, on the host, in variable time. The exponent is not reduced, so the base need not be a member.
    pub fn power(&self, base: &[u8], exponent: &BigUint) -> Vec<u8> {
        match &self.0 {
            Kind::Modp { p, .. } => self.drop_signs(self.encode(&BigUint::from_bytes_be(base).modpow(exponent, p))),
            Kind::Curve(curve) => point(*curve, base).times(exponent).encode(),
        }
    }

    /// A number as [`Group::element_bytes`] big-endian bytes, which modulo p is the encoding of that element.
    ///
    /// # Panics
    /// If `value` is wider than that.
    pub fn encode(&self, value: &BigUint) -> Vec<u8> {
        big_endian(value, self.element_bytes())
    }
}

pub(crate) fn big_endian(value: &BigUint, width: usize) -> Vec<u8> {
    let mut bytes = value.to_bytes_le();
    assert!(bytes.len() <= width, "the value is wider than the modulus");
    bytes.resize(width, 0);
    bytes.reverse();
    bytes
}

/// The first step of loading numbers modulo p: says of each whether 0 < x < p, and puts 1 in the place of the others.
pub(crate) fn screen<'a>(p: &[u8], elements: &'a [u8]) -> (Cow<'a, [u8]>, Vec<bool>) {
    let width = p.len();
    assert!(elements.len().is_multiple_of(width), "the bytes are not whole elements");
    let valid: Vec<bool> = elements.chunks_exact(width).map(|x| x < p && x.iter().any(|&byte| byte != 0)).collect();
    let mut elements = Cow::Borrowed(elements);
    for row in (0..valid.len()).filter(|&row| !valid[row]) {
        elements.to_mut()[row * width..][..width].copy_from_slice(&big_endian(&BigUint::one(), width));
    }
    (elements, valid)
}
