//! y² = x³ + a·x + b, with a = 0 or −3 and an odd number of points.
//!
//! No point has y = 0, so limbs that are all zero can stand for the identity.

use num_bigint::BigUint;

use super::affine::walk_affinely;
use super::element::Element;
use super::field::{Field, entered, lanes_where};
use super::format::{Bytes, Format, Prime};
use super::law::{Law, Point, walk_projectively};
use super::power::Power;
use super::walk::Walk;
use crate::cpu::lanes::{Lanes, MAX_LANES, Mask};
use crate::secret::words::{mask, opaque};
use crate::{Encoding, Equation, Parameters};

/// From this many vectors on, an inversion in each step costs less than projective coordinates do.
const AFFINE_BREADTH: usize = 12;

pub struct Weierstrass<F: Format> {
    field: Field<F>,
    a_is_zero: bool,
    pub minus_a_third: Element<F>,
    b: Element<F>,
    /// (p + 1)/4.
    root: Power,
    encoding: Encoding,
    encoded_identity: Vec<u8>,
}

/// (x/z², y/z³), or the identity if z is a multiple of p.
#[derive(Clone, Copy)]
pub struct Jacobian<E> {
    pub x: E,
    pub y: E,
    pub z: E,
}

impl<F: Format> Weierstrass<F> {
    pub fn new(lanes: F::Lanes, curve: &Parameters) -> Self {
        let (field, Equation::Weierstrass { a, b }) = (Field::new(lanes), &curve.equation) else {
            unreachable!("the curve has this equation")
        };
        let a_is_zero = *a == BigUint::ZERO;
        let (first, rest) = if curve.encoding == Encoding::Zcash { (0xc0, 0) } else { (0xff, 0xff) };
        Self {
            a_is_zero,
            minus_a_third: if a_is_zero { field.zero } else { field.one },
            b: field.constant(b),
            root: Power::new(&((&curve.p + 1u8) >> 2)),
            encoding: curve.encoding,
            encoded_identity: [vec![first], vec![rest; curve.bytes - 1]].concat(),
            field,
        }
    }

    /// The bit that tells y from −y. A number is above p/2 exactly if its double, reduced, is odd.
    #[inline(always)]
    fn sign(&self, y: Element<F>) -> Mask {
        self.field.is_odd(&if self.encoding == Encoding::Zcash { y.twice() } else { y })
    }

    /// dbl-2001-b, at 4M + 4S, or 3M + 4S if a = 0. The identity stays the identity, and no other point becomes it.
    fn doubled(&self, Jacobian { x, y, z }: &Jacobian<Element<F>>) -> Jacobian<Element<F>> {
        entered!(self.field.lanes, {
            let third = if self.a_is_zero {
                x.square()
            } else {
                let zz = z.square();
                (*x - zz).times(&(*x + zz))
            };
            let (yy, z) = (y.square(), y.twice().times(z));
            let (slope, s) = ((third.twice() + third).reduced(), x.twice().times(&yy.twice()));
            let (four_yyyy, x) = (yy.twice().square(), slope.square_minus(&s.twice()));
            Jacobian { x, y: slope.times_minus(&(s - x), &four_yyyy.twice()), z }
        })
    }
}

impl<F: Format> Jacobian<Element<F>> {
    fn or_in(&self, mask: Mask, other: &Self, lanes: F::Lanes) -> Self {
        entered!(
            lanes,
            Self { x: self.x.or_in(mask, &other.x), y: self.y.or_in(mask, &other.y), z: self.z.or_in(mask, &other.z) }
        )
    }
}

impl<F: Format> Law<F, 2> for Weierstrass<F> {
    type Projective = Jacobian<Element<F>>;

    const VECTORS: usize = 2048 / F::LANES;

    #[inline(always)]
    fn field(&self) -> &Field<F> {
        &self.field
    }

    #[inline(always)]
    fn identity(&self) -> Point<F, 2> {
        [self.field.zero; 2]
    }

    #[inline(always)]
    fn negate([_, y]: &mut Point<F, 2>, mask: Mask) {
        *y = y.negated_in(mask);
    }

    #[inline(always)]
    fn decode(&self, encodings: &[&[u8]]) -> (Point<F, 2>, Mask) {
        let (field, zcash, length) =
            (&self.field, self.encoding == Encoding::Zcash, F::Prime::BITS.div_ceil(8) as usize);
        let coordinate = |start: usize| {
            let mut numbers = [[0; size_of::<Bytes>()]; MAX_LANES];
            for (number, encoding) in numbers.iter_mut().zip(encodings) {
                number[..length].copy_from_slice(&encoding[start..][..length]);
                number[0] &= if zcash { 0x1f } else { 0xff };
                number[..length].reverse();
            }
            field.read(&numbers)
        };
        let identity = lanes_where::<F>(|lane| {
            let differences = encodings[lane].iter().zip(&self.encoded_identity).fold(0, |any, (a, b)| any | a ^ b);
            opaque(differences.into()) == 0
        });
        let (x, canonical) = coordinate(usize::from(self.encoding == Encoding::Sec1));
        let square = x.square_minus(&(self.minus_a_third.twice() + self.minus_a_third)).times_minus(&x, &-self.b);
        let (y, well_formed) = if self.encoding == Encoding::Xy {
            coordinate(length)
        } else {
            let first = |lane: usize| encodings[lane][0];
            let tagged = lanes_where::<F>(|lane| if zcash { first(lane) >> 6 == 2 } else { first(lane) >> 1 == 1 });
            let sign = lanes_where::<F>(|lane| first(lane) & if zcash { 0x20 } else { 1 } != 0);
            let y = self.root.of(square);
            (y.negated_in(self.sign(y) ^ sign), tagged)
        };
        let valid = well_formed & canonical & field.vanishes(&(y.square() - square));
        ([x.or_in(identity, &field.zero), y.or_in(identity, &field.zero)], identity | valid)
    }

    #[inline(always)]
    fn encode<'a>(&self, [x, y]: &Point<F, 2>, encodings: impl Iterator<Item = &'a mut [u8]>) {
        let (numbers, identity) = (self.field.write(x), y.blank());
        let ys = (self.encoding == Encoding::Xy).then(|| self.field.write(y));
        let signs = if ys.is_none() { self.sign(*y) } else { 0 };
        for (lane, encoding) in encodings.enumerate() {
            if let Some(ys) = &ys {
                let length = encoding.len() / 2;
                encoding[..length].copy_from_slice(&ys[lane][..length]);
                encoding[length..].copy_from_slice(&numbers[lane][..length]);
                encoding.reverse();
            } else {
                encoding.copy_from_slice(&numbers[lane][..encoding.len()]);
                encoding.reverse();
                let sign = signs >> lane & 1;
                encoding[0] |= if self.encoding == Encoding::Zcash { 0x80 | sign << 5 } else { 2 | sign };
            }
            let replaced = mask(identity >> lane & 1 == 1) as u8;
            encoding
                .iter_mut()
                .zip(&self.encoded_identity)
                .for_each(|(byte, other)| *byte ^= (*byte ^ other) & replaced);
        }
    }

    #[inline(always)]
    fn lift(&self, &[x, y]: &Point<F, 2>) -> Self::Projective {
        Jacobian { x, y, z: self.field.one.or_in(y.blank(), &self.field.zero) }
    }

    /// madd-2004-hmv, at 8M + 3S. Opposite points give z = 0; equal points and identities are put right afterwards.
    #[inline(always)]
    fn add(&self, sum: &mut Self::Projective, point: &Point<F, 2>) {
        let (field, Jacobian { x: x1, y: y1, z: z1 }, [x2, y2]) = (&self.field, *sum, point);
        let zz = z1.square();
        let (h, r) = (x2.times(&zz) - x1, y2.times(&z1).times(&zz) - y1);
        let (hh, z) = (h.square(), z1.times(&h));
        let (hhh, v) = (hh.times(&h), hh.times(&x1));
        let (x, y_hhh) = (r.square_minus(&(hhh + v.twice())), y1.times(&hhh));
        let mut result = Jacobian { x, y: r.times_minus(&(v - x), &y_hhh), z };

        let (empty, idle, same_x) = (field.is_zero(&z1), y2.blank(), field.is_zero(&h));
        if same_x & !empty & !idle != 0 {
            result = result.or_in(same_x & field.is_zero(&r), &self.doubled(sum), field.lanes);
        }
        if empty | idle != 0 {
            result = result.or_in(idle, sum, field.lanes).or_in(empty, &self.lift(point), field.lanes);
        }
        *sum = result;
    }

    #[inline(always)]
    fn double(&self, point: &mut Self::Projective, times: u32) {
        (0..times).for_each(|_| *point = self.doubled(point));
    }

    #[inline(always)]
    fn denominator(&self, point: &Self::Projective) -> Element<F> {
        point.z.or_in(self.field.is_zero(&point.z), &self.field.one)
    }

    #[inline(always)]
    fn lower(&self, Jacobian { x, y, z }: &Self::Projective, inverse: &Element<F>, point: &mut Point<F, 2>) {
        let (square, identity, zero) = (inverse.square(), self.field.is_zero(z), &self.field.zero);
        *point = [x.times(&square).or_in(identity, zero), y.times(inverse).times(&square).or_in(identity, zero)];
    }

    fn walk(&self, walk: &Walk<F, 2, Self>) -> Vec<Point<F, 2>> {
        if walk.breadth() >= AFFINE_BREADTH { walk_affinely(self, walk) } else { walk_projectively(self, walk) }
    }
}
