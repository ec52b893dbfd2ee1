//! Many messages at once: sums in G1 on the device, and four pairings. All weights are drawn after the batch is fixed.
//!
//! **Proofs.** Every equation R = Σ s·P gets a weight ρ, and Σ ρ·(Σ s·P − R) must be the identity.
//!
//! **Signatures.** Every login gets a weight ρ, and (Σ ρ·A, Σ ρ·B, Σ ρ·W, Σ ρ·C, Σ ρ·D) must satisfy the signature's
//! equations.
//!
//! **Membership.** The sums above come as planes, and plane j adds the points whose weight has bit j. The tokens and M
//! get weights and planes too. As in [`Kernels::non_members`], all planes j together must be in G1. But a login's five
//! points share their weight, and could cancel, so the planes of the k-th are moved up by k places. Let the k-th be a
//! login's first point outside G1, and fix all other weights. Test j + k then depends on bit j of ρ and on lower bits,
//! and passes for at most one value of bit j. So all tests pass with probability at most 2^−128.

use std::ops::Range;

use proofmill_kernels::pairing::{G1, Scalar};
use proofmill_kernels::{
    Column, Error as KernelError, Exponents, Kernels, Layout, Plant, Row, WEIGHT_BITS, secret_numbers,
};
use rayon::prelude::*;

use super::PublicKey;
use super::alone::two_weights;
use super::message::{Base, Claim, SIGNATURE_POINTS};
use super::search::{Counted, Residue};
use crate::{Error, Result};

/// The sources of every call: the messages' points, and the rows below.
const POINTS: usize = 0;
const KNOWN: usize = 1;
const OUTSIDER: usize = 0;
const GENERATOR: usize = 1;
const KEY: usize = 2;

/// The sets of planes: of the tokens or M with the outsider, of the commitments, and from here on of A, B, W, C and D.
const IMAGES: usize = 0;
const COMMITMENTS: usize = 1;
const SIGNATURES: usize = 2;

/// The rows whose terms one thread lays out at a time.
const TASK_ROWS: usize = 512;

pub enum Check {
    Membership,
    Proofs,
    Signatures,
}

pub struct Batch<'a> {
    pub kernels: &'a Kernels,
    pub key: &'a PublicKey,
    pub claims: &'a [&'a Claim<'a>],
    columns: [Column; 2],
    /// Where each row's points start.
    starts: Vec<usize>,
}

/// A base and its scalar.
pub type Term = (Row, [u64; 4]);

fn wrong(fault: &str) -> Error {
    KernelError::WrongAnswer(fault.to_owned()).into()
}

impl<'a> Batch<'a> {
    /// Also returns the rows whose points are all on the curve.
    pub fn load(kernels: &'a Kernels, key: &'a PublicKey, claims: &'a [&'a Claim]) -> Result<(Self, Vec<usize>)> {
        // What does not decode becomes the identity, so a device that lost the marks would let A = O through. Bytes
        // that it must refuse go in front of a secret row.
        let (mut starts, mut points) = (Vec::with_capacity(claims.len()), Vec::with_capacity(8 * claims.len() + 1));
        let (before, mut planted) = (secret_numbers(1)?[0] as usize % claims.len().max(1), None);
        for (row, claim) in claims.iter().enumerate() {
            if row == before {
                planted = Some(points.len());
                points.push(kernels.group().non_element().try_into().expect("it has a point's length"));
            }
            starts.push(points.len());
            points.extend_from_slice(claim.message.points);
        }
        let (points, decodes) = kernels.decode(points.as_flattened())?;
        if planted.is_some_and(|planted| decodes[planted]) {
            return Err(wrong("a planted row was decoded wrongly"));
        }
        let known = kernels.decode_known([G1::generator().encode(), key.z_1().encode()].as_flattened())?;
        let decode = |&row: &usize| !decodes[starts[row]..][..claims[row].message.points.len()].contains(&false);
        let rows = (0..claims.len()).filter(decode).collect();
        Ok((Self { kernels, key, claims, columns: [points, known], starts }, rows))
    }

    pub fn sources(&self) -> [&Column; 2] {
        self.columns.each_ref()
    }

    pub fn point(&self, row: usize, index: usize) -> Row {
        Row::new(POINTS, self.starts[row] + index)
    }

    pub fn owner(&self, point: Row) -> usize {
        self.starts.partition_point(|&start| start <= point.row()) - 1
    }

    /// One for each point. An equation takes its commitment's, and a login its A's.
    pub fn draw_weights(&self) -> Result<Vec<u128>> {
        Ok(secret_numbers(self.columns[POINTS].rows())?)
    }

    /// Σ ρ·Σ s·P over the rows' equations.
    pub fn right_sides(&self, rows: &[Counted], weights: &[u128]) -> Vec<Term> {
        let part = |rows: &[Counted]| {
            let (mut terms, mut known) = (Vec::with_capacity(4 * rows.len() + 2), [Scalar::default(); 3]);
            for &(row, times) in rows {
                for equation in self.claims[row].equations() {
                    let weight = weights[self.point(row, equation.commitment).row()];
                    let weight = Scalar::from(weight) * Scalar::from(u128::from(times));
                    for (base, scalar) in equation.terms() {
                        match (base, weight * scalar) {
                            (Base::Point(index), term) => terms.push((self.point(row, index), term.words())),
                            (Base::Generator, term) => known[GENERATOR] = known[GENERATOR] + term,
                            (Base::Key, term) => known[KEY] = known[KEY] + term,
                        }
                    }
                }
            }
            terms.extend([GENERATOR, KEY].map(|base| (Row::new(KNOWN, base), known[base].words())));
            terms
        };
        rows.par_chunks(TASK_ROWS).map(part).collect::<Vec<_>>().concat()
    }

    pub fn power_planes(&self, terms: Vec<Term>) -> Result<Column> {
        let (bases, scalars): (Vec<Row>, Vec<[u64; 4]>) = terms.into_iter().unzip();
        Ok(self.kernels.power_planes(&self.sources(), &bases, &Exponents::narrowest(4, scalars.into_flattened()))?)
    }

    /// The planes are sums of members.
    pub fn join(&self, planes: &[&Column]) -> Result<G1> {
        let value = self.kernels.encode(&self.kernels.join_planes(planes)?)?;
        G1::decode(&value).ok_or_else(|| wrong("a sum of members is no member"))
    }

    /// The checks that these rows fail together. Unless all their points are members, the other two mean nothing.
    pub fn failures(&self, rows: &[usize]) -> Result<Vec<Check>> {
        let (weights, logins) = (self.draw_weights()?, self.logins(rows));
        let weighed = |part: fn(&Claim) -> Range<usize>| {
            let points = rows.iter().flat_map(move |&row| part(self.claims[row]).map(move |at| self.point(row, at)));
            points.map(|point| (point, weights[point.row()]))
        };
        // A secret multiple of G goes into each sum on the device and comes out on the host, so no fixed answer is right.
        let (outsider, plant) = (Plant::new(Row::new(KNOWN, OUTSIDER))?, secret_numbers(1)?[0]);
        let (planted, unplant) = ((Row::new(KNOWN, GENERATOR), plant), G1::generator().power(&plant.into()));
        let with_plant = |terms: &mut dyn Iterator<Item = (Row, u128)>| {
            let (bases, weights): (Vec<Row>, Vec<u128>) = terms.chain([planted]).unzip();
            (bases, Exponents::of_128_bits(weights))
        };
        let planes = |set: usize| {
            let signed = |&row: &usize| (self.point(row, set - SIGNATURES), weights[self.starts[row]]);
            let (bases, weights) = match set {
                IMAGES => outsider.among(weighed(|claim| claim.images())),
                COMMITMENTS => with_plant(&mut weighed(|claim| claim.commitments()).map(|(r, rho)| (r.inverse(), rho))),
                _ => with_plant(&mut logins.iter().map(signed)),
            };
            self.kernels.planes(&self.sources(), &bases, &weights)
        };
        let count = SIGNATURES + if logins.is_empty() { 0 } else { SIGNATURE_POINTS };
        let sets: Vec<Column> = (0..count).into_par_iter().map(planes).collect::<proofmill_kernels::Result<_>>()?;
        if !self.are_members(&sets, &outsider)? {
            return Ok(vec![Check::Membership]);
        }

        let right_sides =
            self.power_planes(self.right_sides(&Vec::from_iter(rows.iter().map(|&row| (row, 1))), &weights))?;
        let sum = |set: usize| {
            let sum =
                if set == COMMITMENTS { self.join(&[&sets[set], &right_sides]) } else { self.join(&[&sets[set]]) }?;
            if sum.is_clean() { Err(wrong("a planted term was lost")) } else { Ok(sum.over(unplant)) }
        };
        let sums: Vec<G1> = (COMMITMENTS..count).into_par_iter().map(sum).collect::<Result<_>>()?;
        let is_signed =
            logins.is_empty() || self.key.residue(std::array::from_fn(|k| sums[1 + k]), two_weights()?).is_clean();
        let checks = [(sums[0].is_clean(), Check::Proofs), (is_signed, Check::Signatures)];
        Ok(checks.into_iter().filter(|(passed, _)| !passed).map(|(_, check)| check).collect())
    }

    pub fn logins(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().filter(|&row| self.claims[row].is_login()).collect()
    }

    fn are_members(&self, sets: &[Column], outsider: &Plant) -> Result<bool> {
        let (moved, group) = (|set: usize| set.saturating_sub(SIGNATURES), self.kernels.group());
        let most = moved(sets.len() - 1);
        let test = |place: usize| {
            let plane = move |set| Some(Row::new(set, place.checked_sub(moved(set)).filter(|&bit| bit < WEIGHT_BITS)?));
            (0..sets.len()).filter_map(plane)
        };
        let tests =
            self.kernels.products(&Vec::from_iter(sets), &Layout::from_iter((0..WEIGHT_BITS + most).map(test)))?;
        Ok(self.kernels.plane_residues(&tests)?
            == [outsider.plane_residues(group), group.identity().repeat(most)].concat())
    }
}
