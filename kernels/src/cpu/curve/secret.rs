//! The group laws in constant time, on whole sheets. Every case is computed, and masks choose among them.

use std::ops::Range;

use super::edwards::{Edwards, Extended};
use super::element::Element;
use super::field::{Field, entered, lanes_where};
use super::format::Format;
use super::law::Law;
use super::weierstrass::{Jacobian, Weierstrass};
use crate::cpu::lanes::{Lanes, Mask};
use crate::cpu::secret::{Sheet, costs};
use crate::secret::{Costs, INVERSE};

/// The rows that share an inversion.
const BATCH_ROWS: usize = 1024;

/// The methods of [`crate::cpu::secret::Lanewise`], for a curve.
pub trait SecretLaw {
    fn costs(&self) -> Costs;
    fn add_sheets(&self, sums: &mut Sheet, points: &Sheet);
    fn double_sheet(&self, points: &mut Sheet, times: usize);
    fn negate_sheet(&self, points: &mut Sheet, digits: &[u16]);
    fn lift_sheet(&self, _: &mut Sheet) {}
    fn lower_sheet(&self, _: &mut Sheet) {}
}

/// The costs of a law with so many coordinates, and so many field products in an addition.
fn law_costs<F: Format>(coordinates: usize, products: f64) -> Costs {
    let cycles = if F::LANES == 1 { 2.0 } else { 1.1 } * (F::LIMBS * F::LIMBS) as f64;
    Costs { signed: true, ..costs::<F::Lanes>(coordinates * F::LIMBS, products * cycles) }
}

/// Negates some coordinates of the rows whose digit says so.
fn negate<F: Format>(field: &Field<F>, points: &mut Sheet, coordinates: &[usize], digits: &[u16]) {
    entered!(field.lanes, {
        for first in (0..points.rows()).step_by(F::LANES) {
            let digits = &digits[first..][..F::LANES];
            let mask = lanes_where::<F>(|lane| digits[lane] & INVERSE != 0);
            for &coordinate in coordinates {
                Element::<F>::read(field.lanes, points, coordinate, first)
                    .negated_in(mask)
                    .write(points, coordinate, first);
            }
        }
    });
}

/// A slope, as in `affine.rs`.
struct Slope<F: Format> {
    /// Times the product of the earlier runs.
    rise: Element<F>,
    /// Never zero.
    run: Element<F>,
    /// The lanes whose sum is the first point, the second point, and the identity. The first of these counts.
    exceptions: [Mask; 3],
}

impl<F: Format> Weierstrass<F> {
    /// Adds the points to the sums in some rows, with one inversion, or without points doubles the sums.
    ///
    /// An addition takes 5M + 2S. Where the two x are equal the tangent stands in for the chord, and where the sum needs
    /// no slope the run is 1. A point is the identity if its y is blank, whatever its x.
    fn step(&self, sums: &mut Sheet, points: Option<&Sheet>, rows: Range<usize>) {
        let field = self.field();
        let (lanes, mut slopes) = (field.lanes, Vec::with_capacity(rows.len().div_ceil(F::LANES)));
        entered!(lanes, {
            let mut runs = field.one;
            for first in rows.clone().step_by(F::LANES) {
                let (x1, y1) = (Element::read(lanes, sums, 0, first), Element::<F>::read(lanes, sums, 1, first));
                let (third, empty) = (x1.square_minus(&self.minus_a_third), y1.blank());
                let (mut rise, mut run, mut exceptions) = (third.twice() + third, y1.twice(), [empty, 0, 0]);
                if let Some(points) = points {
                    let y2 = Element::read(lanes, points, 1, first);
                    let (dx, dy) = (Element::read(lanes, points, 0, first) - x1, y2 - y1);
                    let same_x = dx.vanishes();
                    (rise, run) = (dy.or_in(same_x, &rise), dx.or_in(same_x, &run));
                    exceptions = [y2.blank(), empty, same_x & !dy.vanishes()];
                }
                slopes.push(Slope { rise, run: run.or_in(exceptions[0] | empty, &field.one), exceptions });
                let slope: &mut Slope<F> = slopes.last_mut().expect("one was pushed");
                slope.rise *= &runs;
                runs *= &slope.run;
            }
            let mut inverse = field.invert_secret(&runs);
            for (Slope { rise: slope, run, exceptions }, first) in slopes.iter_mut().zip(rows.step_by(F::LANES)).rev() {
                *slope *= &inverse;
                let (x1, y1) = (Element::read(lanes, sums, 0, first), Element::read(lanes, sums, 1, first));
                let x2 = Element::read(lanes, points.unwrap_or(sums), 0, first);
                let mut x3 = slope.square_minus(&(x1 + x2));
                inverse *= run;
                let mut y3 = slope.times_minus(&(x1 - x3), &y1);
                if let Some(points) = points {
                    let y2 = Element::read(lanes, points, 1, first);
                    x3 = x3.or_in(exceptions[1], &x2).or_in(exceptions[0], &x1);
                    y3 = y3.or_in(exceptions[2], &field.zero).or_in(exceptions[1], &y2);
                }
                x3.write(sums, 0, first);
                y3.or_in(exceptions[0], &y1).write(sums, 1, first);
            }
        });
    }

    /// Doubles all rows so many times in Jacobian coordinates, which need one inversion in all.
    fn double_projectively(&self, points: &mut Sheet, times: usize) {
        let (field, vectors) = (self.field(), (0..points.rows()).step_by(F::LANES));
        let (mut doubles, mut denominators) = (Vec::with_capacity(vectors.len()), Vec::with_capacity(vectors.len()));
        entered!(field.lanes, {
            for first in vectors.clone() {
                let (x, y) =
                    (Element::read(field.lanes, points, 0, first), Element::read(field.lanes, points, 1, first));
                let mut point = self.lift(&[x, y]);
                self.double(&mut point, times as u32);
                let identity = field.vanishes(&point.z);
                denominators.push(point.z.or_in(identity, &field.one));
                doubles.push((point, identity, first));
            }
            let inverses = field.invert_all(&denominators, Field::invert_secret);
            for ((Jacobian { x, y, .. }, identity, first), inverse) in doubles.iter().zip(&inverses) {
                let square = inverse.square();
                x.times(&square).write(points, 0, *first);
                y.times(inverse).times(&square).or_in(*identity, &field.zero).write(points, 1, *first);
            }
        });
    }
}

/// Batches of about equal size, each of whole vectors.
fn batches(rows: usize) -> impl Iterator<Item = Range<usize>> {
    let size = rows.div_ceil(rows.div_ceil(BATCH_ROWS + BATCH_ROWS / 4).max(1)).max(1).next_multiple_of(8);
    (0..rows).step_by(size).map(move |first| first..rows.min(first + size))
}

/// A row is x and y.
impl<F: Format> SecretLaw for Weierstrass<F> {
    fn costs(&self) -> Costs {
        Costs { tile_rows: BATCH_ROWS, call: if F::LANES == 1 { 12.0 } else { 64.0 }, ..law_costs::<F>(2, 8.0) }
    }

    fn add_sheets(&self, sums: &mut Sheet, points: &Sheet) {
        batches(sums.rows()).for_each(|rows| self.step(sums, Some(points), rows));
    }

    fn double_sheet(&self, points: &mut Sheet, times: usize) {
        // A Jacobian doubling takes an eighth more products, so it pays while an inversion is more than that.
        if times > 1 && (points.rows() as f64) < 4.0 * self.costs().call {
            return self.double_projectively(points, times);
        }
        batches(points.rows()).for_each(|rows| (0..times).for_each(|_| self.step(points, None, rows.clone())));
    }

    fn negate_sheet(&self, points: &mut Sheet, digits: &[u16]) {
        negate(self.field(), points, &[1], digits);
    }
}

impl<F: Format> Extended<Element<F>> {
    fn read(lanes: F::Lanes, sheet: &Sheet, first: usize) -> Self {
        entered!(lanes, {
            let (x, y) = (Element::read(lanes, sheet, 0, first), Element::read(lanes, sheet, 1, first));
            Self { x, y, z: Element::read(lanes, sheet, 2, first), t: Element::read(lanes, sheet, 3, first) }
        })
    }

    fn write(&self, lanes: F::Lanes, sheet: &mut Sheet, first: usize) {
        entered!(lanes, {
            for (coordinate, element) in [&self.x, &self.y, &self.z, &self.t].into_iter().enumerate() {
                element.write(sheet, coordinate, first);
            }
        });
    }
}

/// A row is x, y, z and t.
impl<F: Format> SecretLaw for Edwards<F> {
    fn costs(&self) -> Costs {
        Costs { tile_rows: BATCH_ROWS / 2, ..law_costs::<F>(4, 7.0) }
    }

    /// add-2008-hwcd-3, at 9M.
    fn add_sheets(&self, sums: &mut Sheet, points: &Sheet) {
        let lanes = self.field().lanes;
        entered!(lanes, {
            for first in (0..sums.rows()).step_by(F::LANES) {
                let (mut p, q) =
                    (Extended::read(lanes, sums, first), Extended::<Element<F>>::read(lanes, points, first));
                let (a, b) = ((p.y - p.x).times(&(q.y - q.x)), (p.y + p.x).times(&(q.y + q.x)));
                let (c, d) = (p.t.twice().times(&q.t).times(&self.d), p.z.twice().times(&q.z));
                Self::complete(&mut p, [&(b - a), &(d - c), &(d + c), &(b + a)], true);
                p.write(lanes, sums, first);
            }
        });
    }

    fn double_sheet(&self, points: &mut Sheet, times: usize) {
        let lanes = self.field().lanes;
        entered!(lanes, {
            for first in (0..points.rows()).step_by(F::LANES) {
                let mut point = Extended::read(lanes, points, first);
                self.double(&mut point, times as u32);
                point.write(lanes, points, first);
            }
        });
    }

    fn negate_sheet(&self, points: &mut Sheet, digits: &[u16]) {
        negate(self.field(), points, &[0, 3], digits);
    }

    fn lift_sheet(&self, points: &mut Sheet) {
        let (lanes, mut lifted) = (self.field().lanes, Sheet::new(points.rows(), 4 * F::LIMBS));
        entered!(lanes, {
            for first in (0..points.rows()).step_by(F::LANES) {
                let mut point = self.identity();
                for (coordinate, element) in point.iter_mut().enumerate() {
                    *element = Element::read(lanes, points, coordinate, first);
                }
                self.lift(&point).write(lanes, &mut lifted, first);
            }
        });
        *points = lifted;
    }

    fn lower_sheet(&self, points: &mut Sheet) {
        let (field, vectors) = (self.field(), (0..points.rows()).step_by(F::LANES));
        let (mut lowered, mut denominators) =
            (Sheet::new(points.rows(), 3 * F::LIMBS), Vec::with_capacity(vectors.len()));
        entered!(field.lanes, {
            for first in vectors.clone() {
                // Lanes past the last row may hold zeros.
                let denominator = self.denominator(&Extended::read(field.lanes, points, first));
                denominators.push(denominator.or_in(field.vanishes(&denominator), &field.one));
            }
            for (inverse, first) in field.invert_all(&denominators, Field::invert_secret).iter().zip(vectors) {
                let mut point = self.identity();
                self.lower(&Extended::read(field.lanes, points, first), inverse, &mut point);
                for (coordinate, element) in point.iter().enumerate() {
                    element.write(&mut lowered, coordinate, first);
                }
            }
        });
        *points = lowered;
    }
}
