//! Every element and equation alone. The answers owe nothing to chance.

use proofmill_kernels::{Row, Term};
use rayon::prelude::*;

use super::{Court, Ruling};
use crate::Result;

impl Court<'_, '_> {
    /// Tests x^(q+1) = x, which for any element means x^q = 1, and which no constant answer satisfies. Modulo a safe
    /// prime, the host takes Jacobi's symbol instead. Returns whether all passed.
    pub(super) fn test_members(&mut self, elements: &[Row]) -> Result<bool> {
        let (group, value) = (self.statement.group, |&element: &Row| self.outcome.value(element));
        let passed: Vec<bool> = if self.statement.prime_order && group.has_safe_modulus() {
            elements.par_iter().map(|element| group.contains(value(element))).collect()
        } else {
            let exponent = group.order() + 1u8;
            let terms: Vec<[Term; 1]> = elements.iter().map(|&element| [(element.into(), exponent.clone())]).collect();
            let powers = self.evaluate(terms.iter().map(|terms| &terms[..]).collect())?;
            elements
                .iter()
                .zip(powers.chunks_exact(group.element_bytes()))
                .map(|(x, power)| power == value(x))
                .collect()
        };
        for (element, passed) in elements.iter().zip(passed) {
            self.outcome.member[element.source()][element.row()] = passed;
        }
        Ok(elements.iter().all(|&element| self.outcome.is_member(element)))
    }

    pub(super) fn check_equations(&mut self, equations: &[usize]) -> Result<()> {
        let values = self.evaluate(equations.iter().map(|&equation| self.statement.terms_of(equation)).collect())?;
        for (&equation, right) in equations.iter().zip(values.chunks_exact(self.statement.group.element_bytes())) {
            let holds = self.statement.equations[equation].left.is_some_and(|left| self.outcome.value(left) == right);
            self.outcome.rulings[equation] = if holds { Ruling::Holds } else { Ruling::Fails };
        }
        Ok(())
    }

    /// Computes the left sides that were not stated. Membership has been decided.
    pub(super) fn solve(&mut self) -> Result<()> {
        let solvable = |&equation: &usize| {
            self.statement.equations[equation].left.is_none() && self.outcome.bases_are_members(equation)
        };
        let equations: Vec<usize> = (0..self.statement.equations.len()).filter(solvable).collect();
        self.outcome.solutions = self.evaluate(equations.iter().map(|&e| self.statement.terms_of(e)).collect())?;
        for (index, equation) in equations.into_iter().enumerate() {
            self.outcome.rulings[equation] = Ruling::Solved(index);
        }
        Ok(())
    }

    /// The value of each list of terms. A planted row at a secret place must come back right.
    fn evaluate(&self, lists: Vec<&[Term]>) -> Result<Vec<u8>> {
        Ok(self.kernels.evaluate_with_plant(&self.sources(), &self.statement.fixed, &lists, self.planted())?)
    }
}
