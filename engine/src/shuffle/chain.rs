//! Equation (B), which every row has: B_i^v · B'_i = g^k_B[i] · B_(i−1)^k_E[i].
//!
//! With a secret 128-bit weight t_i for each row, the equations of a block become one:
//!
//! ```text
//! ∏ B_i^(v·t_i − t_(i+1)·k_E[i+1]) · ∏ B'_i^t_i · g^(−Σ t_i·k_B[i]) = 1
//! ```
//!
//! Where q is long, the exponent of B_i is short but may be negative. It is raised by an offset, which one power of
//! ∏ B_i takes out again.

use std::borrow::Cow;
use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::{
    self as kernels, Base, Column, Exponents, Group, Kernels, Layout, Plant, Row, Term, WEIGHT_BITS, bisect,
    planes_cost, power_cost, secret_numbers,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::verify::Judge;
use super::{Claim, List, Lists, Scalars};
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::report::Findings;
use crate::statement::Method;
use crate::sums::{self, Numbers};

const EXACT_ROWS: usize = 4096;

/// Checks every row. Returns B_(N−1) if it is a member.
pub(super) fn check(
    session: &Session,
    claim: &Claim,
    (lists, replies): (&dyn Lists, &(dyn Fn(Range<usize>) -> Result<Numbers> + Sync)),
    (start, v): (&[u8], &BigUint),
    judge: &mut Judge,
) -> Result<Option<Vec<u8>>> {
    // A row here is up to three times as large as in a sum.
    let halves = |block: Range<usize>| {
        let middle = block.start + block.len() / 2;
        [block.start..middle, middle..block.end].map(|rows| (block.clone(), rows))
    };
    let pieces = sums::blocks(session, claim.group, claim.rows).into_iter().flat_map(halves);
    let mut previous = start.to_vec();
    let plan = Vec::from_iter(pieces.filter(|(_, rows)| !rows.is_empty())).into_iter().map(|(block, rows)| {
        let chain = [&previous[..], &lists.elements(List::Chain, rows.clone())?].concat();
        previous = chain[chain.len() - start.len()..].to_vec();
        Ok(Piece {
            first: rows.start,
            chain: chain.into(),
            commitments: lists.elements(List::ChainCommitments, rows.clone())?.into(),
            k_b: lists.scalars(Scalars::ChainReplies, rows.clone())?,
            k_e: replies(block.clone())?.slice(rows.start - block.start..rows.end - block.start),
        })
    });
    let (checks, mut ends_in_a_member) = (judge.checks, true);
    let stage = Linking { group: claim.group.clone(), scope: claim.scope.clone(), v: v.clone() };
    session.run(stage, plan, |pieces| {
        for (rows, faults) in pieces {
            let mut findings = Findings::default();
            let mut unfaulted = [(checks.members, 2 * rows), (checks.range, rows), (checks.b, rows)];
            for (row, fault) in faults {
                let (check, passed, reason) = match fault {
                    Fault::Chain => (0, Some(false), "B is not in the group"),
                    Fault::Commitment => (0, Some(false), "B' is not in the group"),
                    Fault::Range => (1, Some(false), "k_B is not below q"),
                    Fault::Unjudged => (2, None, ""),
                    Fault::False => (2, Some(false), "equation (B) does not hold"),
                };
                ends_in_a_member &= !(fault == Fault::Chain && row + 1 == claim.rows);
                unfaulted[check].1 -= 1;
                findings.judge(unfaulted[check].0, passed, || (judge.row(row), reason));
            }
            unfaulted.into_iter().for_each(|(check, count)| findings.pass(check, count));
            judge.add(findings)?;
        }
        Ok(())
    })?;
    Ok(ends_in_a_member.then_some(previous))
}

#[derive(Serialize, Deserialize)]
struct Piece<'a> {
    first: usize,
    /// From B_(first − 1) on.
    #[serde(with = "serde_bytes", borrow)]
    chain: Cow<'a, [u8]>,
    #[serde(with = "serde_bytes", borrow)]
    commitments: Cow<'a, [u8]>,
    k_b: Numbers,
    k_e: Numbers,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Chain,
    Commitment,
    Range,
    /// Another fault leaves the equation without a meaning.
    Unjudged,
    False,
}

#[derive(Serialize, Deserialize)]
pub struct Linking {
    group: Group,
    scope: String,
    v: BigUint,
}

impl Stage for Linking {
    const NAME: &'static str = "checking a shuffle's rows";
    const UNIT: &'static str = "rows";

    /// For each piece the number of its rows, and their faults.
    type Partial = Vec<(usize, Vec<(usize, Fault)>)>;

    fn shard_bytes(&self) -> u64 {
        4 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let kernels = &*worker.kernels(&self.group)?;
        let run = |_: &str, bytes: &[u8]| self.run_piece(&postcard::from_bytes(bytes)?, kernels, worker.method());
        shard.parse(run)?.into_iter().collect()
    }

    fn items(pieces: &Self::Partial) -> Option<usize> {
        Some(pieces.iter().map(|(rows, _)| rows).sum())
    }
}

impl Linking {
    fn run_piece(&self, piece: &Piece, kernels: &Kernels, method: Method) -> Result<(usize, Vec<(usize, Fault)>)> {
        let (chain, bad_links) = sums::load(kernels, method, &piece.chain, false)?;
        let (commitments, bad_commitments) = sums::load(kernels, method, &piece.commitments, false)?;
        let (count, q) = (commitments.rows(), self.group.order());
        assert!([chain.rows() - 1, piece.k_b.iter().len(), piece.k_e.iter().len()] == [count; 3], "the lists differ");

        let mut faults = Vec::from_iter(bad_links.iter().filter_map(|link| Some((link.checked_sub(1)?, Fault::Chain))));
        faults.extend(bad_commitments.into_iter().map(|row| (row, Fault::Commitment)));
        faults.extend(piece.k_b.at_least(q).into_iter().map(|row| (row, Fault::Range)));
        let mut judged = vec![true; count + 1];
        for row in faults.iter().map(|&(row, _)| row).chain(bad_links).chain(piece.k_e.at_least(q)) {
            judged[row] = false;
        }
        faults.extend((0..count).filter(|&row| !judged[row]).map(|row| (row, Fault::Unjudged)));

        let known = kernels.decode_known(&self.group.generator())?;
        let rows = Rows { kernels, v: &self.v, piece, sources: [&chain, &commitments, &known] };
        let judged: Vec<usize> = (0..count).filter(|&row| judged[row]).collect();
        let false_rows = match method.for_group(&self.group) {
            Method::Batched => rows.failures_by_batches(&judged)?,
            Method::Exact => rows.failures(&judged)?,
        };
        faults.extend(false_rows.into_iter().map(|row| (row, Fault::False)));
        Ok((count, faults.into_iter().map(|(row, fault)| (piece.first + row, fault)).collect()))
    }
}

/// A piece on the device.
struct Rows<'a> {
    kernels: &'a Kernels,
    v: &'a BigUint,
    piece: &'a Piece<'a>,
    /// B, where row i + 1 is B_i; B'; and the planted element, then g.
    sources: [&'a Column; 3],
}

impl Rows<'_> {
    /// The rows whose equation is false, each checked alone.
    fn failures(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let (group, Piece { k_b, k_e, .. }, mut found) = (self.kernels.group(), self.piece, Vec::new());
        for rows in rows.chunks(EXACT_ROWS) {
            let sides = |&i: &usize| -> [[Term; 2]; 2] {
                let right = [(Base::Fixed(0), k_b.get(i)), (Row::new(0, i).into(), k_e.get(i))];
                [right, [(Row::new(0, i + 1).into(), self.v.clone()), (Row::new(1, i).into(), 1u8.into())]]
            };
            let sides: Vec<[Term; 2]> = rows.iter().flat_map(sides).collect();
            let lists = Vec::from_iter(sides.iter().map(|side| &side[..]));
            let values =
                self.kernels.evaluate_with_plant(&self.sources, &[group.generator()], &lists, Row::new(2, 0))?;
            let pairs = values.chunks_exact(2 * group.element_bytes()).map(|pair| pair.split_at(pair.len() / 2));
            found.extend(rows.iter().zip(pairs).filter(|(_, (right, left))| right != left).map(|(&row, _)| row));
        }
        Ok(found)
    }

    /// The same, from one weighted check and a bisection.
    fn failures_by_batches(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let group = self.kernels.group();
        let (order_bits, bits) =
            (group.order().bits() as usize, (8 * self.piece.k_e.width()).max(self.v.bits() as usize));
        let costs = |count: usize| {
            let sums = planes_cost(count, (bits + WEIGHT_BITS).min(order_bits)) + planes_cost(count, WEIGHT_BITS);
            // The last powers are serial, so they take the time of a product in every lane.
            (sums + 16 * order_bits, count * (power_cost(bits) + power_cost(self.v.bits() as usize) + order_bits / 6))
        };
        if 2 * costs(rows.len()).0 > costs(rows.len()).1 {
            return self.failures(rows);
        }
        let (weights, plant) = (secret_numbers(self.sources[1].rows())?, Plant::new(Row::new(2, 0))?);
        let test = |part: &[usize]| self.residue(part, &weights, &plant, bits + WEIGHT_BITS);
        let (whole, clean, mut found) = (test(rows)?, plant.power(group), Vec::new());
        if whole != clean {
            for part in bisect(rows, (whole, &clean), test, None, costs)? {
                match self.failures(part)? {
                    none if none.is_empty() => {
                        return Err(kernels::Error::WrongAnswer("a batch of true equations failed".to_owned()).into());
                    }
                    culprits => found.extend(culprits),
                }
            }
        }
        Ok(found)
    }

    /// The left side of the weighted equation over these rows, which ascend, times the plant's power.
    fn residue(&self, rows: &[usize], t: &[u128], plant: &Plant, offset_bits: usize) -> Result<Vec<u8>> {
        let (kernels, group, Piece { k_b, k_e, .. }) = (self.kernels, self.kernels.group(), self.piece);
        let (q, links) = (group.order(), rows[0]..rows[rows.len() - 1] + 2);
        let mut weights = vec![0; links.len() + 1];
        rows.iter().for_each(|&i| weights[i + 1 - links.start] = t[i]);
        let offset = BigUint::from(1u8) << offset_bits;
        // Link j is B_(j−1): it is on the left in row j − 1, and on the right in row j.
        let exponent = |link: usize| match (weights[link - links.start], weights[link + 1 - links.start]) {
            (left, 0) => (self.v * left + &offset) % q,
            (left, right) => (self.v * left + &offset - k_e.get(link) * right) % q,
        };
        // A link that no row uses may be outside the group, where the offset would not cancel.
        let used = Vec::from_iter(links.clone().filter(|link| weights[link - links.start..][..2] != [0, 0]));
        let exponents: Vec<BigUint> = used.par_iter().map(|&link| exponent(link)).collect();
        let exponents = Exponents::of((offset_bits + 1).min(q.bits() as usize), &exponents);
        let bases = Vec::from_iter(used.iter().map(|&link| Row::new(0, link)));
        let chain = kernels.power_planes(&self.sources, &bases, &exponents)?;
        let product = kernels.products(&self.sources, &Layout::from_iter([bases]))?;
        let (bases, exponents) = plant.among(rows.iter().map(|&i| (Row::new(1, i), t[i])));
        let joined = kernels.join_planes(&[&chain, &kernels.power_planes(&self.sources, &bases, &exponents)?])?;

        let replies: BigUint = rows.par_iter().map(|&i| k_b.get(i) * t[i]).sum();
        let terms = [(0, 0, 1u8.into()), (1, 0, group.negate(&offset)), (2, 1, group.negate(&replies))];
        let terms = terms.map(|(source, row, exponent)| (Row::new(source, row).into(), exponent));
        Ok(kernels.evaluate(&[&joined, &product, self.sources[2]], &[], &[&terms])?)
    }
}
