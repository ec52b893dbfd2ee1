//! From a failed batch to the rows that made it fail.

use proofmill_kernels::{Row, bisect};

use super::{Court, Ruling};
use crate::Result;

impl Court<'_, '_> {
    /// Decides the elements and the equations. Returns false if a batch failed and the exact method found no culprit.
    pub(super) fn judge_in_batches(&mut self, elements: &[Row], equations: &[usize]) -> Result<bool> {
        // With the bisection's budget, this keeps the worst case within twice the exact method.
        if 2 * self.batch_cost(elements.len(), equations.len()) > self.exact_cost(elements.len(), equations.len()) {
            self.test_members(elements)?;
            self.check_equations(&self.checkable())?;
            return Ok(true);
        }
        let weights = self.draw_weights()?;
        let clean = self.clean_residue(&weights, !elements.is_empty(), !equations.is_empty());
        let whole = self.residue(&weights, elements, equations)?;

        let (mut equations, mut quotient) = (equations.to_vec(), whole.quotient);
        if whole.planes != clean.planes {
            let test = |part: &[Row]| self.residue(&weights, part, &[]).map(|residue| residue.planes);
            let costs = |count| (self.batch_cost(count, 0), self.exact_cost(count, 0));
            for part in bisect(elements, (whole.planes, &clean.planes), test, None, costs)? {
                if self.test_members(part)? {
                    return Ok(false);
                }
            }
            // The quotient meant nothing with a non-member in it.
            equations = self.checkable();
            quotient = match equations[..] {
                [] => clean.quotient.clone(),
                _ => self.residue(&weights, &[], &equations)?.quotient,
            };
        }

        equations.iter().for_each(|&equation| self.outcome.rulings[equation] = Ruling::Holds);
        if quotient != clean.quotient {
            let test = |part: &[usize]| self.residue(&weights, &[], part).map(|residue| residue.quotient);
            let costs = |count| (self.batch_cost(0, count), self.exact_cost(0, count));
            let sieve = |groups: &[&[usize]]| self.hold_together(groups);
            let parts = bisect(&equations, (quotient, &clean.quotient), test, Some(&sieve), costs)?;
            self.check_equations(&parts.concat())?;
            let has_culprit = |part: &&[usize]| part.iter().any(|&it| self.outcome.rulings[it] == Ruling::Fails);
            return Ok(parts.iter().all(has_culprit));
        }
        Ok(true)
    }

    fn hold_together(&self, groups: &[&[usize]]) -> Result<Vec<bool>> {
        let statement = self.statement;
        let equation = |&equation: &usize| {
            let left = statement.equations[equation].left.expect("an equation that is checked has a left side");
            (left, statement.terms_of(equation).to_vec())
        };
        Ok(self.kernels.hold_together((&self.sources(), &statement.fixed, self.planted()), groups, &equation)?)
    }
}
