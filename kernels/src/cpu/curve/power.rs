//! Constant powers, for square roots.

use num_bigint::BigUint;

use super::element::Element;
use super::format::Format;

/// A way to raise to a constant power, as steps that square and then multiply by an earlier value.
pub struct Power(Vec<Step>);

/// Makes the next value from the earlier ones, where value 0 is the base.
struct Step {
    from: usize,
    squarings: u64,
    times: Option<usize>,
}

impl Power {
    /// The run of ones at the top is built by doubling its length, and the rest by sliding windows.
    pub fn new(exponent: &BigUint) -> Self {
        let run = (0..exponent.bits()).rev().take_while(|&bit| exponent.bit(bit)).count() as u64;
        let mut left = exponent.bits() - run;
        let width: u64 = (exponent.count_ones() - run + 1).ilog2().saturating_sub(2).clamp(1, 5).into();
        let mut steps = Vec::new();
        let mut step = |from, squarings, times| {
            steps.push(Step { from, squarings, times });
            steps.len()
        };
        let mut odd_powers = vec![0];
        if width > 1 {
            let square = step(0, 1, None);
            (1..1usize << (width - 1)).for_each(|k| odd_powers.push(step(odd_powers[k - 1], 0, Some(square))));
        }
        let mut value = 0;
        for bit in (0..run.ilog2()).rev() {
            value = step(value, run >> (bit + 1), Some(value));
            if run >> bit & 1 == 1 {
                value = step(value, 1, Some(0));
            }
        }
        while let Some(top) = (0..left).rev().find(|&bit| exponent.bit(bit)) {
            let bottom = ((top + 1).saturating_sub(width)..top).find(|&bit| exponent.bit(bit)).unwrap_or(top);
            let digit = (bottom..=top).rev().fold(0, |digit, bit| 2 * digit + usize::from(exponent.bit(bit)));
            (value, left) = (step(value, left - bottom, Some(odd_powers[digit / 2])), bottom);
        }
        step(value, left, None);
        Self(steps)
    }

    pub fn of<F: Format>(&self, base: Element<F>) -> Element<F> {
        let mut values = Vec::with_capacity(self.0.len() + 1);
        values.push(base);
        for step in &self.0 {
            let mut value = values[step.from];
            (0..step.squarings).for_each(|_| value.square_in_place());
            step.times.into_iter().for_each(|times| value *= &values[times]);
            values.push(value);
        }
        values[self.0.len()]
    }
}
