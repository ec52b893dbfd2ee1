//! The group laws on the host: slow, plain, and for every point of the curve.

use num_bigint::BigUint;

use super::curve::{Equation, Parameters};
use super::residue::Residue;

/// (x/z², y/z³) on a Weierstrass curve, where z = 0 is the identity; (x/z, y/z) on an Edwards curve.
#[derive(Clone)]
pub struct Point {
    curve: &'static Parameters,
    x: Residue,
    y: Residue,
    z: Residue,
}

impl Parameters {
    pub(super) fn residue(&'static self, value: impl Into<BigUint>) -> Residue {
        Residue::new(value, &self.modulus)
    }
}

impl Point {
    pub fn new(curve: &'static Parameters, x: Residue, y: Residue) -> Self {
        Self { curve, x, y, z: curve.residue(1u8) }
    }

    pub fn at(curve: &'static Parameters, [x, y]: &[BigUint; 2]) -> Self {
        Self::new(curve, curve.residue(x.clone()), curve.residue(y.clone()))
    }

    pub fn identity(curve: &'static Parameters) -> Self {
        let z = u8::from(matches!(curve.equation, Equation::Edwards { .. }));
        Self { curve, x: curve.residue(0u8), y: curve.residue(1u8), z: curve.residue(z) }
    }

    pub fn curve(&self) -> &'static Parameters {
        self.curve
    }

    /// x and y, unless the point is at infinity.
    pub fn affine(&self) -> Option<(Residue, Residue)> {
        let inverse = (!self.z.is_zero()).then(|| self.z.inverse())?;
        Some(match self.curve.equation {
            Equation::Weierstrass { .. } => (inverse.square() * &self.x, inverse.square() * &inverse * &self.y),
            Equation::Edwards { .. } => (&self.x * &inverse, &self.y * &inverse),
        })
    }

    pub fn negated(&self) -> Self {
        match self.curve.equation {
            Equation::Weierstrass { .. } => Self { y: -&self.y, ..self.clone() },
            Equation::Edwards { .. } => Self { x: -&self.x, ..self.clone() },
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let (curve, Self { x: x1, y: y1, z: z1, .. }, Self { x: x2, y: y2, z: z2, .. }) = (self.curve, self, other);
        match &curve.equation {
            // add-2008-bbjlp, which is complete.
            Equation::Edwards { d, .. } => {
                let (a, xx, yy) = (z1 * z2, x1 * x2, y1 * y2);
                let (b, e) = (a.square(), curve.residue(d.clone()) * &xx * &yy);
                let (f, g) = (&b - &e, b + &e);
                Self { curve, x: (x1 * y2 + &(y1 * x2)) * &a * &f, y: (yy + &xx) * &a * &g, z: f * &g }
            }
            Equation::Weierstrass { .. } if z1.is_zero() => other.clone(),
            Equation::Weierstrass { .. } if z2.is_zero() => self.clone(),
            // add-1998-cmo-2. Opposite points give h = 0, and so z = 0.
            Equation::Weierstrass { .. } => {
                let (zz1, zz2) = (z1.square(), z2.square());
                let (u, s) = (x1 * &zz2, y1 * z2 * &zz2);
                let (h, r) = (x2 * &zz1 - &u, y2 * z1 * &zz1 - &s);
                if h.is_zero() && r.is_zero() {
                    return self.doubled();
                }
                let hh = h.square();
                let (hhh, v) = (&hh * &h, u * &hh);
                let x = r.square() - &hhh - &v - &v;
                Self { curve, y: (v - &x) * &r - &(s * &hhh), x, z: z1 * z2 * &h }
            }
        }
    }

    fn doubled(&self) -> Self {
        let Self { curve, x, y, z } = self;
        match &curve.equation {
            // dbl-2008-bbjlp.
            Equation::Edwards { .. } => {
                let (xx, yy, xy, zz) = (x.square(), y.square(), x * y, z.square());
                let f = &yy - &xx;
                let j = &f - &zz - &zz;
                Self { curve, x: (&xy + &xy) * &j, y: -&(xx + &yy) * &f, z: f * &j }
            }
            // dbl-1998-cmo-2. The identity keeps z = 0.
            Equation::Weierstrass { a, .. } => {
                let (twice_y, slope) = (y + y, x.square().times(3));
                let slope = if a.bits() == 0 { slope } else { slope - &z.square().square().times(3) };
                let (four_yy, z) = (twice_y.square(), &twice_y * z);
                let s = x * &four_yy;
                let x = slope.square() - &s - &s;
                Self { curve, y: (s - &x) * &slope - &(four_yy * &twice_y * y), x, z }
            }
        }
    }

    /// The scalar is not reduced, because the point may lie outside the subgroup.
    pub fn times(&self, scalar: &BigUint) -> Self {
        let mut multiples = vec![Self::identity(self.curve)];
        (0..15).for_each(|last| multiples.push(multiples[last].plus(self)));
        let digits = scalar.to_radix_be(16).into_iter().map(usize::from);
        digits.fold(multiples[0].clone(), |sum, digit| {
            sum.doubled().doubled().doubled().doubled().plus(&multiples[digit])
        })
    }
}
