//! From a failed batch to the rows that made it fail.

use std::collections::{BTreeMap, VecDeque};

use num_bigint::BigUint;
use rayon::prelude::*;

use crate::{Base, Column, Kernels, Plant, Row, Term, secret_numbers};

/// Bad rows count as many once so many parts have failed, or the first of `PROBES` equal parts and another.
const MANY_PARTS: usize = 4;
const PROBES: usize = 8;
/// With one bad row in a hundred, testing groups of this size and then the rows of those that fail costs least.
const GROUP_ROWS: usize = 12;
/// The groups that are laid out at a time.
const TILE_GROUPS: usize = 1 << 10;

/// Says of each group of rows whether all are right.
pub type Sieve<'s, T, E> = &'s dyn Fn(&[&[T]]) -> Result<Vec<bool>, E>;

/// Narrows a failed batch down to parts that each hold a bad row, and together hold all of them.
///
/// Residues multiply. So if a left half is clean, the right half has the whole's residue, and if the left half has that
/// residue, the right half is clean: one bad row costs one test of half the size at each level. `costs` gives the cost
/// of a test and of the exact method for so many rows. Tests stop when they have cost half of the exact method.
///
/// Many bad rows would fail every part of many levels. A `sieve` then tests all that is left at once, in small groups.
pub fn bisect<'a, T, E>(
    rows: &'a [T],
    (residue, clean): (Vec<u8>, &[u8]),
    test: impl Fn(&[T]) -> Result<Vec<u8>, E>,
    sieve: Option<Sieve<T, E>>,
    costs: impl Fn(usize) -> (usize, usize),
) -> Result<Vec<&'a [T]>, E> {
    let (mut budget, all) = (costs(rows.len()).1 / 2, rows.len());
    let mut failed = VecDeque::from([(rows, residue)]);
    let mut parts = Vec::new();
    while let Some((rows, residue)) = failed.pop_front() {
        let is_probe = sieve.is_some() && rows.len() == all && all >= PROBES * GROUP_ROWS;
        let (left, right) = rows.split_at(rows.len() / if is_probe { PROBES } else { 2 });
        let (test_cost, exact_cost) = costs(left.len());
        if left.is_empty() || (exact_cost <= test_cost && !is_probe) || budget < 2 * test_cost {
            parts.push(rows);
            continue;
        }
        budget -= test_cost;
        match (test(left)?, sieve) {
            (found, _) if found == clean => failed.push_back((right, residue)),
            (found, _) if found == residue => failed.push_back((left, residue)),
            (_, Some(sieve)) if is_probe || failed.len() + 2 >= MANY_PARTS => {
                for part in [left, right].into_iter().chain(failed.drain(..).map(|(part, _)| part)) {
                    parts.extend(sift(part, sieve)?);
                }
            }
            (found, _) => {
                budget -= test_cost;
                failed.extend([(left, found), (right, test(right)?)]);
            }
        }
    }
    Ok(parts)
}

/// The groups of a failed part that fail. If none does, the device has erred, and nothing is cleared.
fn sift<'a, T, E>(part: &'a [T], sieve: Sieve<T, E>) -> Result<Vec<&'a [T]>, E> {
    let (groups, mut failed) = (Vec::from_iter(part.chunks(GROUP_ROWS)), Vec::new());
    for groups in groups.chunks(TILE_GROUPS) {
        let holds = sieve(groups)?;
        failed.extend((0..groups.len()).filter(|&index| !holds[index]).map(|index| groups[index]));
    }
    Ok(if failed.is_empty() { vec![part] } else { failed })
}

impl Kernels {
    /// Whether all equations left = ∏ base^s of each group hold, among members of a group of prime order above 2^128.
    ///
    /// Each gets a fresh secret 128-bit weight ρ, and ∏ (left / ∏ base^s)^ρ must be 1. A secret power of
    /// [`Plant::element`], which is at `planted`, goes into every product, so that no fixed answer is right.
    pub fn hold_together<T: Sync>(
        &self,
        (sources, fixed, planted): (&[&Column], &[Vec<u8>], Row),
        groups: &[&[T]],
        equation: &(dyn Fn(&T) -> (Row, Vec<Term>) + Sync),
    ) -> crate::Result<Vec<bool>> {
        let plant = Plant::new(planted)?;
        let product = |rows: &&[T]| self.weigh(rows.iter().map(equation).collect(), &plant);
        let lists: Vec<Vec<Term>> = groups.par_iter().map(product).collect::<crate::Result<_>>()?;
        let values = self.evaluate(sources, fixed, &Vec::from_iter(lists.iter().map(Vec::as_slice)))?;
        let clean = plant.power(self.group());
        Ok(values.chunks_exact(clean.len()).map(|value| value == clean).collect())
    }

    fn weigh(&self, equations: Vec<(Row, Vec<Term>)>, plant: &Plant) -> crate::Result<Vec<Term>> {
        let (mut terms, mut sums) = (vec![plant.term()], BTreeMap::<Base, BigUint>::new());
        for (weight, (left, right)) in secret_numbers(equations.len())?.into_iter().zip(equations) {
            terms.push((left.into(), weight.into()));
            right.into_iter().for_each(|(base, s)| *sums.entry(base).or_default() += s * weight);
        }
        let group = self.group();
        terms.extend(sums.into_iter().map(|(base, sum)| (base, group.negate(&(sum % group.order())))));
        Ok(terms)
    }
}
