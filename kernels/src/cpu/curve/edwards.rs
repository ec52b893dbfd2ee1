//! −x² + y² = 1 + d·x²·y² modulo 2^255 − 19, as Ed25519 and as ristretto255.
//!
//! A column holds ((y + x)/2, (y − x)/2, d·x·y). As d is not a square, the formulas have no exceptions.

use num_bigint::BigUint;

use super::element::Element;
use super::field::{Field, entered, lanes_where};
use super::format::{Bytes, Format};
use super::law::{Law, Point};
use super::power::Power;
use crate::cpu::lanes::{Lanes, MAX_LANES, Mask};
use crate::{Encoding, Equation, Parameters};

pub struct Edwards<F: Format> {
    field: Field<F>,
    half: Element<F>,
    pub d: Element<F>,
    d_inverse: Element<F>,
    /// √−1.
    i: Element<F>,
    /// 1/√(−1 − d), of either sign.
    magic: Element<F>,
    /// (p − 5)/8.
    root: Power,
    encoding: Encoding,
}

/// (x/z, y/z), where t·z = x·y.
pub struct Extended<E> {
    pub x: E,
    pub y: E,
    pub z: E,
    pub t: E,
}

impl<F: Format> Edwards<F> {
    pub fn new(lanes: F::Lanes, curve: &Parameters) -> Self {
        let (field, p, Equation::Edwards { d, root_of_minus_one }) = (Field::new(lanes), &curve.p, &curve.equation)
        else {
            unreachable!("the curve has this equation")
        };
        let [half, d, i, minus_one_minus_d]: [&BigUint; 4] = [&((p + 1u8) >> 1), d, root_of_minus_one, &(p - 1u8 - d)];
        let [half, d, i, minus_one_minus_d] = [half, d, i, minus_one_minus_d].map(|value| field.constant(value));
        let (d_inverse, root) = (field.invert(&d), Power::new(&((p - 5u8) >> 3)));
        let mut curve = Self { half, d, d_inverse, i, magic: field.zero, root, encoding: curve.encoding, field };
        curve.magic = curve.root_of_ratio(&curve.field.one, &minus_one_minus_d).0;
        curve
    }

    /// Some r with v·r² = u, and the lanes that have one. Either u·(u·v)^((p − 5)/8) is one, or i times it. It is zero
    /// if v is.
    fn root_of_ratio(&self, u: &Element<F>, v: &Element<F>) -> (Element<F>, Mask) {
        entered!(self.field.lanes, {
            let r = u.times(&self.root.of(u.times(v)));
            let found = r.square().times(v);
            let (right, negated) = (self.field.vanishes(&(found - *u)), self.field.vanishes(&(found + *u)));
            (r.or_in(negated, &r.times(&self.i)), right | negated)
        })
    }

    /// Sets p to (e/g, h/f).
    #[inline(always)]
    pub fn complete(p: &mut Extended<Element<F>>, [e, f, g, h]: [&Element<F>; 4], with_t: bool) {
        p.x.set_product(e, f);
        p.y.set_product(g, h);
        p.z.set_product(f, g);
        if with_t {
            p.t.set_product(e, h);
        }
    }

    /// RFC 8032, section 5.1.3.
    #[inline(always)]
    fn decode_edwards(&self, y: Element<F>, odd: Mask) -> (Element<F>, Element<F>, Mask) {
        let (field, yy) = (&self.field, y.square());
        let (x, on_curve) = self.root_of_ratio(&(yy - field.one), &yy.times_minus(&self.d, &-field.one));
        (x.negated_in(field.is_odd(&x) ^ odd), y, on_curve & !(odd & field.vanishes(&x)))
    }

    /// RFC 9496, section 4.3.1.
    #[inline(always)]
    fn decode_ristretto(&self, s: Element<F>) -> (Element<F>, Element<F>, Mask) {
        let (field, ss) = (&self.field, s.square());
        let (u1, u2) = (field.one - ss, field.one + ss);
        let u2_squared = u2.square();
        let v = (-u1.square()).times_minus(&self.d, &u2_squared);
        let (inverse_root, is_square) = self.root_of_ratio(&field.one, &v.times(&u2_squared));
        let den_x = inverse_root.times(&u2);
        let (x, y) = (s.twice().times(&den_x), u1.times(&inverse_root).times(&den_x).times(&v));
        let x = x.negated_in(field.is_odd(&x));
        (x, y, is_square & !field.is_odd(&s) & !field.is_odd(&x.times(&y)) & !field.vanishes(&y))
    }

    /// RFC 9496, section 4.3.2, with z = 1.
    #[inline(always)]
    fn encode_ristretto(&self, x: Element<F>, y: Element<F>) -> Element<F> {
        let field = &self.field;
        let (u1, t) = (field.one - y.square(), x.times(&y));
        let (scale, _) = self.root_of_ratio(&field.one, &t.square().times(&u1));
        let (den1, den2) = (scale.times(&u1), scale.times(&t));
        let z_inverse = den1.times(&den2).times(&t);
        let rotate = field.is_odd(&t.times(&z_inverse));
        let (x, y) = (x.or_in(rotate, &y.times(&self.i)), y.or_in(rotate, &x.times(&self.i)));
        let y = y.negated_in(field.is_odd(&x.times(&z_inverse)));
        let s = den2.or_in(rotate, &den1.times(&self.magic)).times(&(field.one - y));
        s.negated_in(field.is_odd(&s))
    }
}

impl<F: Format> Law<F, 3> for Edwards<F> {
    type Projective = Extended<Element<F>>;

    const VECTORS: usize = 512 / F::LANES;

    #[inline(always)]
    fn field(&self) -> &Field<F> {
        &self.field
    }

    #[inline(always)]
    fn identity(&self) -> Point<F, 3> {
        [self.half, self.half, self.field.zero]
    }

    #[inline(always)]
    fn negate(point: &mut Point<F, 3>, mask: Mask) {
        let [sum, difference, product] = *point;
        *point = [sum.or_in(mask, &difference), difference.or_in(mask, &sum), product.negated_in(mask)];
    }

    #[inline(always)]
    fn decode(&self, encodings: &[&[u8]]) -> (Point<F, 3>, Mask) {
        let mut numbers = [[0; size_of::<Bytes>()]; MAX_LANES];
        for (number, encoding) in numbers.iter_mut().zip(encodings) {
            number[..32].copy_from_slice(encoding);
            number[31] &= 0x7f;
        }
        let top = lanes_where::<F>(|lane| encodings[lane][31] >> 7 == 1);
        let (number, mut canonical) = self.field.read(&numbers);
        let (x, y, valid) = if self.encoding == Encoding::Rfc9496 {
            canonical &= !top;
            self.decode_ristretto(number)
        } else {
            self.decode_edwards(number, top)
        };
        ([(y + x).times(&self.half), (y - x).times(&self.half), x.times(&y).times(&self.d)], canonical & valid)
    }

    #[inline(always)]
    fn encode<'a>(&self, &[sum, difference, _]: &Point<F, 3>, encodings: impl Iterator<Item = &'a mut [u8]>) {
        let (x, y) = (sum - difference, sum + difference);
        let (number, top) = if self.encoding == Encoding::Rfc9496 {
            (self.encode_ristretto(x, y), 0)
        } else {
            (y, self.field.is_odd(&x))
        };
        for (lane, (encoding, number)) in encodings.zip(self.field.write(&number)).enumerate() {
            encoding.copy_from_slice(&number[..32]);
            encoding[31] |= top >> lane << 7;
        }
    }

    #[inline(always)]
    fn lift(&self, &[sum, difference, product]: &Point<F, 3>) -> Self::Projective {
        let (x, y) = ((sum - difference).reduced(), (sum + difference).reduced());
        Extended { x, y, z: self.field.one, t: product.times(&self.d_inverse) }
    }

    /// madd-2008-hwcd-3 with every factor halved, at 7M.
    #[inline(always)]
    fn add(&self, p: &mut Self::Projective, [sum, difference, product]: &Point<F, 3>) {
        let Extended { x, y, z, t } = p;
        (*x, *y) = (*y - *x, *y + *x);
        *x *= difference;
        *y *= sum;
        *t *= product;
        let (e, h, f, g) = (*y - *x, *y + *x, *z - *t, *z + *t);
        Self::complete(p, [&e, &f, &g, &h], true);
    }

    /// dbl-2008-hwcd, at 4M + 3S, and one more product for the last t.
    #[inline(always)]
    fn double(&self, p: &mut Self::Projective, times: u32) {
        for left in (0..times).rev() {
            let Extended { x, y, z, .. } = p;
            let e = x.twice().times(y);
            [&mut *x, y, z].into_iter().for_each(Element::square_in_place);
            let (g, h) = (*y - *x, *y + *x);
            let f = (z.twice() - g).reduced();
            Self::complete(p, [&e, &f, &g, &h], left == 0);
        }
    }

    #[inline(always)]
    fn denominator(&self, p: &Self::Projective) -> Element<F> {
        p.z.twice()
    }

    #[inline(always)]
    fn lower(&self, p: &Self::Projective, inverse: &Element<F>, point: &mut Point<F, 3>) {
        *point = [p.y + p.x, p.y - p.x, p.t.twice()];
        point[2] *= &self.d;
        point.iter_mut().for_each(|coordinate| *coordinate *= inverse);
    }
}
