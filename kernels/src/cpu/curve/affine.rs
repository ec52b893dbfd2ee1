//! Chains on a Weierstrass curve in affine coordinates, with one inversion for each step of all chains.
//!
//! With the slope λ = rise/run of the chord or tangent, x₃ = λ² − x₁ − x₂ and y₃ = λ·(x₁ − x₃) − y₁. A forward pass
//! multiplies the runs together, and a backward pass takes them off the inverse of their product one by one. An
//! addition costs 5M + 1S and a doubling 5M + 2S.

use super::element::Element;
use super::field::entered;
use super::format::Format;
use super::law::{Law, Point};
use super::walk::{Operands, Walk, Walker};
use super::weierstrass::Weierstrass;
use crate::cpu::lanes::{Lanes, Mask};

pub fn walk_affinely<F: Format>(curve: &Weierstrass<F>, walk: &Walk<F, 2, Weierstrass<F>>) -> Vec<Point<F, 2>> {
    let (sums, slopes) = (Vec::with_capacity(walk.vectors()), Vec::with_capacity(walk.vectors()));
    let mut walker = Affine { curve, sums, slopes };
    walk.run(&mut walker);
    walker.sums
}

struct Affine<'a, F: Format> {
    curve: &'a Weierstrass<F>,
    sums: Vec<Point<F, 2>>,
    slopes: Vec<Slope<F>>,
}

struct Slope<F: Format> {
    /// Times the product of the earlier runs.
    rise: Element<F>,
    /// x₂ − x₁ on a chord, 2y on a tangent, and 1 in a settled lane. So it is never zero.
    run: Element<F>,
    tangent: Mask,
    /// The lanes whose sum is already right.
    settled: Mask,
}

impl<F: Format> Slope<F> {
    #[inline(always)]
    fn set_tangent(&mut self, curve: &Weierstrass<F>, [x, y]: &Point<F, 2>) {
        let third = x.square_minus(&curve.minus_a_third);
        (self.rise, self.run) = (third.twice() + third, y.twice());
        (self.tangent, self.settled) = (Mask::MAX, y.blank());
    }

    /// One step of the forward pass.
    #[inline(always)]
    fn multiply_into(&mut self, runs: &mut Element<F>, one: &Element<F>) {
        if self.settled != 0 {
            self.run = self.run.or_in(self.settled, one);
        }
        self.rise *= runs;
        *runs *= &self.run;
    }
}

impl<F: Format> Affine<'_, F> {
    /// Settles the lanes in which a point is the identity or the two are opposite, and finds those with equal points.
    fn handle_exceptions(curve: &Weierstrass<F>, sum: &mut Point<F, 2>, point: &Point<F, 2>, chord: &mut Slope<F>) {
        let field = curve.field();
        entered!(field.lanes, {
            let empty = sum[1].blank();
            chord.settled = empty | point[1].blank();
            let same_x = if chord.run.may_be_zero() & !chord.settled == 0 { 0 } else { field.is_zero(&chord.run) };
            let mut opposite = 0;
            if same_x & !chord.settled != 0 {
                chord.tangent = same_x & !chord.settled & field.is_zero(&chord.rise);
                opposite = same_x & !chord.settled & !chord.tangent;
                chord.settled |= opposite;
                let mut tangent = Slope { ..*chord };
                tangent.set_tangent(curve, sum);
                chord.rise = chord.rise.or_in(chord.tangent, &tangent.rise);
                chord.run = chord.run.or_in(chord.tangent, &tangent.run);
            }
            if empty | opposite != 0 {
                for (sum, point) in sum.iter_mut().zip(point) {
                    *sum = sum.or_in(empty, point).or_in(opposite, &field.zero);
                }
            }
        });
    }

    /// The backward pass, given the product of all runs.
    fn finish(&mut self, runs: &Element<F>) {
        let field = self.curve.field();
        entered!(field.lanes, {
            let mut inverse = field.invert(runs);
            for ([x, y], Slope { rise: slope, run, tangent, settled }) in
                self.sums.iter_mut().zip(&mut self.slopes).rev()
            {
                *slope *= &inverse;
                let both_x = match *tangent {
                    0 => x.twice() + *run,
                    Mask::MAX => x.twice(),
                    mixed => x.twice() + run.or_in(mixed, &field.zero),
                };
                let x3 = slope.square_minus(&both_x);
                inverse *= run;
                let y3 = slope.times_minus(&(*x - x3), y);
                if *settled == 0 {
                    (*x, *y) = (x3, y3);
                } else {
                    (*x, *y) = (x3.or_in(*settled, x), y3.or_in(*settled, y));
                }
            }
        });
    }
}

impl<F: Format> Walker<F, 2, Weierstrass<F>> for Affine<'_, F> {
    fn push(&mut self, point: &Point<F, 2>) {
        self.sums.push(*point);
        self.slopes.push(Slope { rise: point[0], run: point[1], tangent: 0, settled: 0 });
    }

    fn double(&mut self, times: u32) {
        let field = self.curve.field();
        for _ in 0..times {
            let mut runs = field.one;
            entered!(field.lanes, {
                for (sum, slope) in self.sums.iter().zip(&mut self.slopes) {
                    slope.set_tangent(self.curve, sum);
                    slope.multiply_into(&mut runs, &field.one);
                }
            });
            self.finish(&runs);
        }
    }

    fn add(&mut self, operands: &Operands<F, 2, Weierstrass<F>>) {
        let field = self.curve.field();
        let mut runs = field.one;
        entered!(field.lanes, {
            for (index, (sum, chord)) in self.sums.iter_mut().zip(&mut self.slopes).enumerate() {
                let point = operands.get(index);
                *chord = Slope { rise: point[1] - sum[1], run: point[0] - sum[0], tangent: 0, settled: 0 };
                if sum[1].blank() | point[1].blank() | chord.run.may_be_zero() != 0 {
                    Self::handle_exceptions(self.curve, sum, &point, chord);
                }
                chord.multiply_into(&mut runs, &field.one);
            }
        });
        self.finish(&runs);
    }
}
