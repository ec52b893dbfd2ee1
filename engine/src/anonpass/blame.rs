//! From a batch to the rows that it proves right. A search for suspects does not have to be sound: they are judged
//! alone, and the other rows must pass as a batch again, under fresh weights.

use std::collections::HashSet;

use proofmill_kernels::pairing::{G1, Scalar};
use proofmill_kernels::{Kernels, Layout, Row};
use rand::seq::SliceRandom;

use super::PublicKey;
use super::alone::two_weights;
use super::batch::{Batch, Check};
use super::message::{Claim, SIGNATURE_POINTS};
use super::search::suspects;
use crate::Result;

/// After so many searches, all rows are suspects.
const SEARCHES: usize = 6;
/// A search for non-members tests sums of so many points, which is best for one bad point in a thousand.
const BUCKET_POINTS: usize = 32;
/// The bits of a login's weight in the search for false signatures, and of γ and δ.
const SEARCH_BITS: (u32, u32) = (12, 32);

/// The rows that are proven right. The others may be right or wrong. Nothing, if the searches gave up.
pub fn cleared(kernels: &Kernels, key: &PublicKey, claims: &[&Claim]) -> Result<Option<Vec<usize>>> {
    let (batch, mut rows) = Batch::load(kernels, key, claims)?;
    for searches in 0..=SEARCHES {
        let failures = if rows.is_empty() { Vec::new() } else { batch.failures(&rows)? };
        if failures.is_empty() {
            return Ok(Some(rows));
        }
        for check in failures.into_iter().filter(|_| searches < SEARCHES) {
            let suspects = HashSet::<usize>::from_iter(match check {
                Check::Membership => with_non_members(&batch, &rows)?,
                Check::Proofs => with_false_proofs(&batch, &rows)?,
                Check::Signatures => with_false_signatures(&batch, &batch.logins(&rows))?,
            });
            rows.retain(|row| !suspects.contains(row));
        }
    }
    Ok(None)
}

/// Tests the sums of random buckets, and then each point of those that fail.
fn with_non_members(batch: &Batch, rows: &[usize]) -> Result<Vec<usize>> {
    let failing = |points: &[Row], size: usize| -> Result<Vec<Row>> {
        let sums = Layout::from_iter(points.chunks(size).map(|bucket| bucket.iter().copied()));
        let failed = batch.kernels.non_members_exactly(&batch.kernels.products(&batch.sources(), &sums)?)?;
        Ok(failed.into_iter().flat_map(|bucket| points[bucket * size..].iter().take(size)).copied().collect())
    };
    let points = |&row: &usize| (0..batch.claims[row].message.points.len()).map(move |index| batch.point(row, index));
    let mut points = Vec::from_iter(rows.iter().flat_map(points));
    points.shuffle(&mut rand::rng());
    Ok(failing(&failing(&points, BUCKET_POINTS)?, 1)?.into_iter().map(|point| batch.owner(point)).collect())
}

fn with_false_proofs(batch: &Batch, rows: &[usize]) -> Result<Vec<usize>> {
    let weights = batch.draw_weights()?;
    suspects(rows, &|rows| {
        let mut terms = batch.right_sides(rows, &weights);
        for &(row, times) in rows {
            for point in batch.claims[row].commitments().map(|index| batch.point(row, index)) {
                let weight = Scalar::from(weights[point.row()]) * Scalar::from(u128::from(times));
                terms.push((point.inverse(), weight.words()));
            }
        }
        batch.join(&[&batch.power_planes(terms)?])
    })
}

fn with_false_signatures(batch: &Batch, logins: &[usize]) -> Result<Vec<usize>> {
    let short = |weight: u128, bits: u32| (weight >> (128 - bits)) + 1;
    let (weights, pair) = (batch.draw_weights()?, two_weights()?.map(|weight| short(weight, SEARCH_BITS.1)));
    suspects(logins, &|rows| {
        let mut sums = [G1::identity(); SIGNATURE_POINTS];
        for (index, sum) in sums.iter_mut().enumerate() {
            let terms = rows.iter().map(|&(row, times)| {
                let weight = short(weights[batch.point(row, 0).row()], SEARCH_BITS.0) as u64 * u64::from(times);
                (batch.point(row, index), [weight, 0, 0, 0])
            });
            *sum = batch.join(&[&batch.power_planes(terms.collect())?])?;
        }
        Ok(batch.key.residue(sums, pair))
    })
}
