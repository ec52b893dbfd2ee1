//! From a failed batch to the rows that made it fail.

use std::collections::VecDeque;

use proofmill_kernels::Row;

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
            let test = |part: &[Row]| Ok(self.residue(&weights, part, &[])?.planes);
            let costs = |count| (self.batch_cost(count, 0), self.exact_cost(count, 0));
            for part in bisect(elements, whole.planes, &clean.planes, test, costs)? {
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
            let test = |part: &[usize]| Ok(self.residue(&weights, &[], part)?.quotient);
            let costs = |count| (self.batch_cost(0, count), self.exact_cost(0, count));
            for part in bisect(&equations, quotient, &clean.quotient, test, costs)? {
                if self.check_equations(part)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// Narrows a failed batch down to parts that each hold a bad row, and together hold all of them.
///
/// Residues multiply. So if a left half is clean, the right half has the whole's residue, and if the left half has that
/// residue, the right half is clean: one bad row costs one test of half the size at each level. `costs` gives the cost
/// of a test and of the exact method for so many rows. Tests stop when they have cost half of the exact method.
fn bisect<'a, T>(
    rows: &'a [T],
    residue: Vec<u8>,
    clean: &[u8],
    test: impl Fn(&[T]) -> Result<Vec<u8>>,
    costs: impl Fn(usize) -> (usize, usize),
) -> Result<Vec<&'a [T]>> {
    let mut budget = costs(rows.len()).1 / 2;
    let mut failed = VecDeque::from([(rows, residue)]);
    let mut parts = Vec::new();
    while let Some((rows, residue)) = failed.pop_front() {
        let (left, right) = rows.split_at(rows.len() / 2);
        let (test_cost, exact_cost) = costs(left.len());
        if left.is_empty() || exact_cost <= test_cost || budget < 2 * test_cost {
            parts.push(rows);
            continue;
        }
        budget -= test_cost;
        match test(left)? {
            found if found == clean => failed.push_back((right, residue)),
            found if found == residue => failed.push_back((left, residue)),
            found => {
                budget -= test_cost;
                failed.extend([(left, found), (right, test(right)?)]);
            }
        }
    }
    Ok(parts)
}
