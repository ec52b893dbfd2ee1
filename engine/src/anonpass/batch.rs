//! Many messages at once: sums in G1 on the device, and four pairings. All weights are drawn after the batch is fixed.
//!
//! 1. Every point gets a weight, and each of the 128 planes must be in G1, as in [`Kernels::non_members`].
//! 2. Every equation R = Σ s·P gets a weight ρ, and Σ ρ·(Σ s·P − R) must be the identity.
//! 3. Every login gets a weight ρ, and (Σ ρ·A, Σ ρ·B, Σ ρ·W, Σ ρ·C, Σ ρ·D) must satisfy the signature's equations.

use std::ops::Range;

use proofmill_kernels::pairing::{G1, Gt, Scalar};
use proofmill_kernels::{Column, Error as KernelError, Exponents, Kernels, Layout, Plant, Row, secret_numbers};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::PublicKey;
use super::alone::two_weights;
use super::message::{Base, Claim, SIGNATURE_POINTS};
use super::search::{Counted, Residue, once_each, sift, suspects};
use crate::Result;

/// The sources of every call: the messages' points, and the rows below.
const POINTS: usize = 0;
const KNOWN: usize = 1;
const OUTSIDER: usize = 0;
const GENERATOR: usize = 1;
const KEY: usize = 2;

/// The rows whose terms one thread lays out at a time.
const TASK_ROWS: usize = 512;
/// A search for non-members tests sums of so many points, which is best for one bad point in a thousand.
const BUCKET_POINTS: usize = 32;
/// The bits of a weight in the search for false signatures.
const SEARCH_BITS: u32 = 12;

/// The rows that are proven right, in order. The others may be right or wrong.
pub fn cleared(kernels: &Kernels, key: &PublicKey, claims: &[&Claim]) -> Result<Vec<usize>> {
    let (batch, rows) = Batch::load(kernels, key, claims)?;
    let rows = sift(rows, &|rows| batch.are_members(rows), &|rows| batch.with_non_members(rows))?;
    let rows = sift(rows, &|rows| batch.proofs_hold(rows), &|rows| batch.with_false_proofs(rows))?;
    let (logins, mut rows): (Vec<usize>, Vec<usize>) = rows.into_iter().partition(|&row| claims[row].is_login());
    rows.extend(sift(logins, &|rows| batch.are_signed(rows), &|rows| batch.with_false_signatures(rows))?);
    rows.sort_unstable();
    Ok(rows)
}

struct Batch<'a> {
    kernels: &'a Kernels,
    key: &'a PublicKey,
    claims: &'a [&'a Claim<'a>],
    columns: [Column; 2],
    /// Where each row's points start, and where the last one's end.
    starts: Vec<usize>,
}

/// Σ scalar·base.
#[derive(Default)]
struct Sum {
    bases: Vec<Row>,
    scalars: Vec<[u64; 4]>,
}

impl Sum {
    fn add(&mut self, base: Row, scalar: [u64; 4]) {
        self.bases.push(base);
        self.scalars.push(scalar);
    }
}

fn words(weight: u128) -> [u64; 4] {
    [weight as u64, (weight >> 64) as u64, 0, 0]
}

impl<'a> Batch<'a> {
    /// Also returns the rows whose points are all on the curve.
    fn load(kernels: &'a Kernels, key: &'a PublicKey, claims: &'a [&'a Claim]) -> Result<(Self, Vec<usize>)> {
        let (mut starts, mut points) = (vec![0], Vec::with_capacity(8 * claims.len()));
        for claim in claims {
            points.extend_from_slice(claim.message.points);
            starts.push(points.len());
        }
        let (points, decodes) = kernels.decode(points.as_flattened())?;
        let known = kernels.decode_known([G1::generator().encode(), key.z_1().encode()].as_flattened())?;
        let batch = Self { kernels, key, claims, columns: [points, known], starts };
        let rows = (0..claims.len()).filter(|&row| !decodes[batch.points(row)].contains(&false)).collect();
        Ok((batch, rows))
    }

    fn points(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    fn all_points(&self, rows: &[usize]) -> Vec<Row> {
        rows.iter().flat_map(|&row| self.points(row)).map(|point| Row::new(POINTS, point)).collect()
    }

    /// One for each point. An equation takes its commitment's.
    fn draw_weights(&self) -> Result<Vec<u128>> {
        Ok(secret_numbers(self.columns[POINTS].rows())?)
    }

    /// The bases are members.
    fn value(&self, Sum { bases, scalars }: Sum) -> Result<G1> {
        let scalars = Exponents::narrowest(4, scalars.into_flattened());
        let value = self.kernels.encode(&self.kernels.multi_power(&self.columns.each_ref(), &bases, &scalars)?)?;
        Ok(G1::decode(&value).ok_or_else(|| KernelError::WrongAnswer("a sum of members is no member".to_owned()))?)
    }

    /// A secret multiple of G goes in on the device and comes out on the host, so that no fixed answer is right.
    fn guarded_value(&self, mut sum: Sum) -> Result<G1> {
        let plant = secret_numbers(1)?[0];
        sum.add(Row::new(KNOWN, GENERATOR), words(plant));
        Ok(self.value(sum)?.over(G1::generator().power(&plant.into())))
    }

    fn are_members(&self, rows: &[usize]) -> Result<bool> {
        let (points, plant) = (self.all_points(rows), Plant::new(Row::new(KNOWN, OUTSIDER))?);
        let (bases, weights) = plant.among(secret_numbers(points.len())?.into_iter().zip(points).map(|(r, x)| (x, r)));
        let planes = self.kernels.planes(&self.columns.each_ref(), &bases, &weights)?;
        Ok(self.kernels.plane_residues(&planes)? == plant.plane_residues(self.kernels.group()))
    }

    /// Tests the sums of random buckets, and then each point of those that fail.
    fn with_non_members(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let failing = |points: &[Row], size: usize| -> Result<Vec<Row>> {
            let sums = Layout::from_iter(points.chunks(size).map(|bucket| bucket.iter().copied()));
            let failed = self.kernels.non_members_exactly(&self.kernels.products(&self.columns.each_ref(), &sums)?)?;
            Ok(failed.into_iter().flat_map(|bucket| points[bucket * size..].iter().take(size)).copied().collect())
        };
        let mut points = self.all_points(rows);
        points.shuffle(&mut rand::rng());
        let outsiders = failing(&failing(&points, BUCKET_POINTS)?, 1)?;
        Ok(outsiders.iter().map(|point| self.starts.partition_point(|&start| start <= point.row()) - 1).collect())
    }

    fn equations(&self, rows: &[Counted], weights: &[u128]) -> Sum {
        let part = |rows: &[Counted]| {
            let (mut sum, mut known) = (Sum::default(), [Scalar::default(); 3]);
            for &(row, times) in rows {
                let start = self.starts[row];
                for equation in self.claims[row].equations() {
                    let commitment = start + equation.commitment;
                    let weight = Scalar::from(weights[commitment]) * Scalar::from(u128::from(times));
                    sum.add(Row::new(POINTS, commitment).inverse(), weight.words());
                    for (base, scalar) in equation.terms() {
                        match (base, weight * scalar) {
                            (Base::Point(index), term) => sum.add(Row::new(POINTS, start + index), term.words()),
                            (Base::Generator, term) => known[GENERATOR] = known[GENERATOR] + term,
                            (Base::Key, term) => known[KEY] = known[KEY] + term,
                        }
                    }
                }
            }
            [GENERATOR, KEY].into_iter().for_each(|base| sum.add(Row::new(KNOWN, base), known[base].words()));
            (sum.bases, sum.scalars)
        };
        let (bases, scalars): (Vec<_>, Vec<_>) = rows.par_chunks(TASK_ROWS).map(part).unzip();
        Sum { bases: bases.concat(), scalars: scalars.concat() }
    }

    fn proofs_hold(&self, rows: &[usize]) -> Result<bool> {
        Ok(self.guarded_value(self.equations(&once_each(rows.iter().copied()), &self.draw_weights()?))?.is_clean())
    }

    fn with_false_proofs(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let weights = self.draw_weights()?;
        suspects(rows, &|rows| self.value(self.equations(rows, &weights)))
    }

    /// The pairings of the five sums.
    fn signatures(&self, logins: &[(usize, u128)], pair: [u128; 2], value: fn(&Self, Sum) -> Result<G1>) -> Result<Gt> {
        let sum = |index: usize| {
            let term = |&(row, weight): &(usize, u128)| (Row::new(POINTS, self.starts[row] + index), words(weight));
            let (bases, scalars) = logins.iter().map(term).unzip();
            value(self, Sum { bases, scalars })
        };
        let sums: Vec<G1> = (0..SIGNATURE_POINTS).into_par_iter().map(sum).collect::<Result<_>>()?;
        Ok(self.key.residue(std::array::from_fn(|index| sums[index]), pair))
    }

    fn are_signed(&self, rows: &[usize]) -> Result<bool> {
        let logins = Vec::from_iter(rows.iter().copied().zip(secret_numbers(rows.len())?));
        Ok(self.signatures(&logins, two_weights()?, Self::guarded_value)?.is_clean())
    }

    fn with_false_signatures(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let short = |weight: u128| (weight >> (128 - SEARCH_BITS)) + 1;
        let (weights, pair) = (secret_numbers(self.claims.len())?, two_weights()?.map(|weight| weight >> 96));
        suspects(rows, &|rows| {
            let weighted = rows.iter().map(|&(row, times)| (row, short(weights[row]) * u128::from(times)));
            self.signatures(&Vec::from_iter(weighted), pair, Self::value)
        })
    }
}
