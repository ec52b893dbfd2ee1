//! From a failed batch to the rows that made it fail.

use std::collections::VecDeque;

/// Narrows a failed batch down to parts that each hold a bad row, and together hold all of them.
///
/// Residues multiply. So if a left half is clean, the right half has the whole's residue, and if the left half has that
/// residue, the right half is clean: one bad row costs one test of half the size at each level. `costs` gives the cost
/// of a test and of the exact method for so many rows. Tests stop when they have cost half of the exact method.
pub fn bisect<'a, T, E>(
    rows: &'a [T],
    residue: Vec<u8>,
    clean: &[u8],
    test: impl Fn(&[T]) -> Result<Vec<u8>, E>,
    costs: impl Fn(usize) -> (usize, usize),
) -> Result<Vec<&'a [T]>, E> {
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
