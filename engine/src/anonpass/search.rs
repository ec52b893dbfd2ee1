//! Finds the bad rows among many, with about three tests for each.

use std::ops::Mul;

use proofmill_kernels::pairing::{G1, Gt};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::Result;

/// With one bad row in a hundred, most groups of this size have at most one.
const GROUP_ROWS: usize = 64;
/// Rows that are not divided further, which bounds the cost of a batch with only bad rows.
const FEWEST_ROWS: usize = 8;

/// What a row's equations leave. It is the identity if they hold.
pub trait Residue: Copy + Eq + Mul<Output = Self> + Send {
    fn is_clean(&self) -> bool;
    fn over(self, other: Self) -> Self;
}

impl Residue for G1 {
    fn is_clean(&self) -> bool {
        *self == Self::identity()
    }

    fn over(self, other: Self) -> Self {
        self * other.inverse()
    }
}

impl Residue for Gt {
    fn is_clean(&self) -> bool {
        *self == Self::identity()
    }

    fn over(self, other: Self) -> Self {
        self * other.inverse()
    }
}

/// A row, and the power to which its residue is taken.
pub type Counted = (usize, u8);

/// The product of some rows' residues.
type Test<'a, R> = dyn Fn(&[Counted]) -> Result<R> + Sync + 'a;

/// Law and Matt's method, in random groups. With row i's residue r_i, it takes P = ∏ r_i and Q = ∏ r_i^i. If only row k
/// is bad then Q = P^k, which names it after two tests. Otherwise the group is halved.
pub fn suspects<R: Residue>(rows: &[usize], test: &Test<R>) -> Result<Vec<usize>> {
    let mut rows = rows.to_vec();
    rows.shuffle(&mut rand::rng());
    let search = |group: &[usize]| {
        let (numbered, mut found) = (Vec::from_iter(group.iter().copied().zip(1..)), Vec::new());
        if let Some(residues) = residues(&numbered, test)? {
            locate(&numbered, residues, test, &mut found)?;
        }
        Ok(found)
    };
    Ok(rows.par_chunks(GROUP_ROWS).with_max_len(1).map(search).collect::<Result<Vec<_>>>()?.concat())
}

/// P and Q, unless the rows are clean.
fn residues<R: Residue>(rows: &[Counted], test: &Test<R>) -> Result<Option<(R, R)>> {
    let p = test(&Vec::from_iter(rows.iter().map(|&(row, _)| (row, 1))))?;
    Ok(if p.is_clean() { None } else { Some((p, test(rows)?)) })
}

fn locate<R: Residue>(rows: &[Counted], (p, q): (R, R), test: &Test<R>, found: &mut Vec<usize>) -> Result<()> {
    if p.is_clean() {
        return Ok(());
    }
    let powers = std::iter::successors(Some(p), |&power| Some(power * p)).skip(usize::from(rows[0].1) - 1);
    if let Some((&(row, _), _)) = rows.iter().zip(powers).find(|&(_, power)| power == q) {
        found.push(row);
    } else if rows.len() <= FEWEST_ROWS {
        found.extend(rows.iter().map(|&(row, _)| row));
    } else {
        let (left, right) = rows.split_at(rows.len() / 2);
        let Some(of_left) = residues(left, test)? else { return locate(right, (p, q), test, found) };
        locate(left, of_left, test, found)?;
        locate(right, (p.over(of_left.0), q.over(of_left.1)), test, found)?;
    }
    Ok(())
}
