//! The roll and its coefficients, which are checked once: Σ a_i·z^i = Π (z − u_i) at a z that depends on both.
//!
//! Two different polynomials of degree M agree there with probability at most M/2^256. So a_M = 1 needs no check
//! of its own.

use std::collections::BTreeMap;

use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::One;
use proofmill_formats::everlasting::{Level, MANIFEST, PIECE_NUMBERS};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::checks::*;
use super::election::Election;
use super::parameters::Parameters;
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::report::{Audit, Findings};
use crate::statement::{Method, scalar};

#[derive(Serialize, Deserialize)]
pub struct RollStage {
    level: Level,
    z: BigUint,
}

/// A piece's share of both sides.
#[derive(Serialize, Deserialize)]
pub struct Sides {
    piece: usize,
    findings: Findings,
    /// Σ a_i·z^i with i counted from the piece's start; nothing if a coefficient is not below p.
    sum: Option<BigUint>,
    product: BigUint,
}

fn entry_name(index: usize) -> String {
    format!("roll / entry {index}")
}

/// The entries that are outside Gq, or are 1.
pub fn bad_entries(level: Level, roll: &[u8], worker: &Worker) -> Result<Vec<usize>> {
    let gq = &Parameters::of(level).gq;
    let (kernels, one) = (worker.kernels(gq)?, gq.identity());
    let (column, in_range) = kernels.decode(roll)?;
    let outsiders = match worker.method() {
        Method::Batched => kernels.non_members(&column)?,
        Method::Exact => kernels.non_members_exactly(&column)?,
    };
    let others = roll.chunks(one.len()).zip(in_range).positions(|(entry, in_range)| !in_range || entry == one);
    Ok(others.merge(outsiders).collect())
}

/// Each entry that repeats an earlier one, with that one.
pub fn repeats(level: Level, roll: &[u8]) -> Vec<(usize, usize)> {
    let sorted = roll.chunks(level.p_bytes()).zip(0..).sorted_unstable();
    sorted
        .tuple_windows()
        .filter(|((a, _), (b, _))| a == b)
        .map(|((_, earlier), (_, later))| (later, earlier))
        .collect()
}

impl Stage for RollStage {
    const NAME: &'static str = "checking the roll";
    const UNIT: &'static str = "pieces";
    type Partial = Vec<Sides>;

    fn shard_bytes(&self) -> u64 {
        16 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Vec<Sides>> {
        let (p, z, width) = (Parameters::of(self.level).p(), &self.z, self.level.p_bytes());
        let sides = |parsed: std::result::Result<(usize, ByteBuf, ByteBuf), crate::error::Undecodable>| {
            let ((piece, roll, coefficients), mut findings) = (parsed?, Findings::default());
            let bad = bad_entries(self.level, &roll, worker)?;
            findings.pass(ROLL_MEMBERS, roll.len() / width - bad.len());
            for index in bad {
                let reason = "It is outside Gq, or is 1.";
                findings.judge(ROLL_MEMBERS, false, || (entry_name(piece * PIECE_NUMBERS + index), reason));
            }
            let horner = |sum: BigUint, a: BigUint| (a < *p).then(|| (sum * z + a) % p);
            let factors = roll.par_chunks(width).map(|u| p * 2u8 + z - scalar(u));
            let (sum, product) = rayon::join(
                || coefficients.rchunks(width).map(scalar).try_fold(BigUint::ZERO, horner),
                || factors.reduce(BigUint::one, |a, b| a * b % p),
            );
            Ok(Sides { piece, findings, sum, product })
        };
        shard.parse(|_, bytes| postcard::from_bytes(bytes))?.into_iter().map(sides).collect()
    }
}

/// Returns the polynomial's value at [`Election::roll_challenge`], if it is the roll's polynomial.
pub fn check(
    election: &Election,
    roll: &[u8],
    coefficients: &[u8],
    session: &Session,
    audit: &mut Audit,
) -> Result<Option<BigUint>> {
    let (level, p, z) = (election.manifest.group, election.parameters().p(), election.roll_challenge());
    let (width, stated) = (level.p_bytes(), election.manifest.roll as usize);
    let (entries, piece_bytes) = (roll.len() / width, PIECE_NUMBERS * width);
    let sized = entries == stated;
    audit.with(|findings| {
        findings.judge(ROLL_SIZE, sized, || (MANIFEST, format!("The roll has {entries}, not {stated}.")))
    })?;
    if !sized {
        return Ok(None);
    }
    let piece = |numbers, index| Bytes::new(<[u8]>::chunks(numbers, piece_bytes).nth(index).unwrap_or_default());
    let pieces = (0..roll.len().max(coefficients.len()).div_ceil(piece_bytes))
        .map(|index| Ok((index, piece(roll, index), piece(coefficients, index))));
    let (mut sums, mut product) = (BTreeMap::new(), BigUint::one());
    session.run(RollStage { level, z: z.clone() }, pieces, |pieces| {
        pieces.into_iter().try_for_each(|sides| {
            sums.insert(sides.piece, sides.sum);
            product = &product * sides.product % p;
            audit.add(sides.findings)
        })
    })?;
    let stride = z.modpow(&PIECE_NUMBERS.into(), p);
    let sum = sums.into_values().rev().try_fold(BigUint::ZERO, |total, sum| Some((total * &stride + sum?) % p));
    let flaw = match sum {
        _ if coefficients.len() != (stated + 1) * width => {
            Some(format!("There are {} instead of {}.", coefficients.len() / width, stated + 1))
        }
        None => Some("One is not below p.".to_owned()),
        Some(sum) => (sum != product).then(|| "They are not those of the roll's polynomial.".to_owned()),
    };
    let (value, repeats) = (flaw.is_none().then_some(product), repeats(level, roll));
    audit.with(|findings| findings.flaw(COEFFICIENTS, flaw, || "coefficients"))?;
    audit.with(|findings| findings.pass(ROLL_DISTINCT, entries - repeats.len()))?;
    for (later, earlier) in repeats {
        let describe = || (entry_name(later), format!("It repeats entry {earlier}."));
        audit.with(|findings| findings.judge(ROLL_DISTINCT, false, describe))?;
    }
    audit.expect_rows(&[ROLL_MEMBERS], entries as u64)?;
    audit.finish(ROLL_SIZE..=COEFFICIENTS);
    Ok(value)
}
