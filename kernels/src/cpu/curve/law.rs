//! What the back end needs from a curve, and chains in projective coordinates on any curve.

use super::element::Element;
use super::field::{Field, entered};
use super::format::Format;
use super::walk::{Operands, Walk, Walker};
use crate::cpu::lanes::{Lanes, Mask};

/// A point in each lane, as a column holds it: C reduced affine coordinates.
pub type Point<F, const C: usize> = [Element<F>; C];

/// A curve's group law and encoding. The law is right for every point of the curve, in the subgroup or not.
///
/// Methods that take or yield points are called within [`Lanes::enter`].
pub trait Law<F: Format, const C: usize>: Sized + Send + Sync + 'static {
    type Projective;

    /// The most vectors of chains that should run in step.
    const VECTORS: usize;

    fn field(&self) -> &Field<F>;
    fn identity(&self) -> Point<F, C>;
    fn negate(point: &mut Point<F, C>, mask: Mask);

    /// The points, and the lanes that are valid. The other lanes hold any field elements. There is an encoding for
    /// each lane. This and `encode` take constant time.
    fn decode(&self, encodings: &[&[u8]]) -> (Point<F, C>, Mask);
    /// There may be fewer encodings than lanes.
    fn encode<'a>(&self, point: &Point<F, C>, encodings: impl Iterator<Item = &'a mut [u8]>);

    fn lift(&self, point: &Point<F, C>) -> Self::Projective;
    fn add(&self, sum: &mut Self::Projective, point: &Point<F, C>);
    /// Doubles a point once or more.
    fn double(&self, point: &mut Self::Projective, times: u32);
    /// What must be inverted on the way back to affine coordinates. It is never zero.
    fn denominator(&self, point: &Self::Projective) -> Element<F>;
    fn lower(&self, point: &Self::Projective, inverse: &Element<F>, point: &mut Point<F, C>);

    /// The values of the chains.
    fn walk(&self, walk: &Walk<F, C, Self>) -> Vec<Point<F, C>> {
        walk_projectively(self, walk)
    }
}

pub fn walk_projectively<F: Format, const C: usize, W: Law<F, C>>(law: &W, walk: &Walk<F, C, W>) -> Vec<Point<F, C>> {
    let mut walker = Projective { law, sums: Vec::with_capacity(walk.vectors()) };
    walk.run(&mut walker);
    entered!(law.field().lanes, {
        let (mut denominators, mut points) = (Vec::with_capacity(walk.vectors()), vec![law.identity(); walk.vectors()]);
        for sum in &walker.sums {
            denominators.push(law.denominator(sum));
        }
        for ((sum, inverse), point) in
            walker.sums.iter().zip(&law.field().invert_all(&denominators, Field::invert)).zip(&mut points)
        {
            law.lower(sum, inverse, point);
        }
        points
    })
}

struct Projective<'a, F: Format, const C: usize, W: Law<F, C>> {
    law: &'a W,
    sums: Vec<W::Projective>,
}

impl<F: Format, const C: usize, W: Law<F, C>> Walker<F, C, W> for Projective<'_, F, C, W> {
    fn push(&mut self, point: &Point<F, C>) {
        entered!(self.law.field().lanes, self.sums.push(self.law.lift(point)));
    }

    fn double(&mut self, times: u32) {
        entered!(self.law.field().lanes, {
            for sum in &mut self.sums {
                self.law.double(sum, times);
            }
        });
    }

    fn add(&mut self, operands: &Operands<F, C, W>) {
        entered!(self.law.field().lanes, {
            for (index, sum) in self.sums.iter_mut().enumerate() {
                self.law.add(sum, &operands.get(index));
            }
        });
    }
}
