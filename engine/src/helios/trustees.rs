//! The trustees' keys, their decryption factors, and the result.

use std::ops::Range;

use itertools::Itertools;
use proofmill_formats::helios::{Factor, Trustee};
use proofmill_formats::json::{Flaw, Read};
use proofmill_kernels::Group;

use super::casting::Tally;
use super::checks::*;
use super::election::{Election, challenge_of};
use crate::Result;
use crate::elgamal::sheet::{self, GENERATOR, Rulings, Sheet, Slot};
use crate::job::Session;
use crate::report::{Audit, Findings};

fn name(index: usize) -> String {
    format!("trustee {}", index + 1)
}

/// A [`Factor`] on a sheet.
struct Stated {
    /// Its element, then its commitments.
    slots: Vec<Slot>,
    is_hash: bool,
}

impl Stated {
    fn new(sheet: &mut Sheet, factor: &Factor) -> Self {
        let slots = [&factor.element].into_iter().chain(&factor.commitments).map(|it| sheet.element(it)).collect();
        Self { slots, is_hash: factor.challenge == challenge_of(&factor.commitments) }
    }

    fn are_members(&self, rulings: &Rulings) -> bool {
        self.slots.iter().all(|&slot| rulings.is_member(slot))
    }
}

/// Adds base^r = commitment·power^c.
fn equation(sheet: &mut Sheet, group: &Group, proof: &Factor, [base, commitment, power]: [Slot; 3]) -> usize {
    sheet.equation(Some(commitment), [(base, proof.response.clone()), (power, group.negate(&proof.challenge))])
}

pub fn check_keys(election: &Election, trustees: &[Read<Trustee>], session: &Session, audit: &mut Audit) -> Result<()> {
    let (group, mut sheet, mut findings, mut keys) =
        (&election.group, Sheet::default(), Findings::default(), Vec::new());
    for (index, trustee) in trustees.iter().enumerate() {
        findings.flaw(TRUSTEE_FORMAT, trustee.as_ref().err().map(Flaw::to_string), || name(index));
        let Ok(Trustee { key, hash_holds, group: own, .. }) = trustee else { continue };
        findings.judge(TRUSTEE_GROUP, *own == election.description.group, || (name(index), "it has another p, q or g"));
        if hash_holds.is_some() {
            findings.judge(KEY_HASH, *hash_holds, || (name(index), "public_key_hash is not the hash of its key"));
        }
        let stated = Stated::new(&mut sheet, key);
        keys.push((index, equation(&mut sheet, group, key, [GENERATOR, stated.slots[1], stated.slots[0]]), stated));
    }
    let joint = sheet.equation(None, keys.iter().map(|(.., stated)| (stated.slots[0], 1u8.into())));
    let rulings = sheet.judge(session, (group, "keys"))?;
    for (index, equation, stated) in &keys {
        let item = || name(*index);
        findings
            .judge(KEY_MEMBERS, stated.are_members(&rulings), || (item(), "its key or commitment is not in the group"));
        findings.judge(KEY_CHALLENGE, stated.is_hash, || (item(), "the challenge of its proof is not the hash"));
        findings.judge(KEY_EQUATION, rulings.holds(*equation), || (item(), "the equation of its proof does not hold"));
    }
    let product = rulings.solution(joint).filter(|_| keys.len() == trustees.len());
    let is_product = product.map(|product| product == group.encode(&election.description.key));
    findings.judge(JOINT_KEY, is_product, || ("election", "its key is not the product of the trustees' keys"));
    audit.counts.insert("trustees", trustees.len() as u64);
    audit.finish(TRUSTEE_FORMAT..=JOINT_KEY);
    audit.add(findings)
}

/// One choice of the tally on a sheet.
struct Cell {
    choice: usize,
    /// Of each trustee that decrypted: its factor, the equation of A, and that of B if the tally is known.
    shares: Vec<(Stated, usize, Option<usize>)>,
    /// β = g^count·∏ f.
    result: Option<usize>,
}

pub fn check_decryption(
    election: &Election,
    trustees: &[Read<Trustee>],
    ((tally, counted), result): (Tally, Option<&[u64]>),
    session: &Session,
    audit: &mut Audit,
) -> Result<()> {
    let (group, places, width) = (&election.group, election.places(), election.group.element_bytes());
    let (mut shares, mut waiting) = (Vec::new(), Vec::new());
    for (index, trustee) in trustees.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref().ok()?))) {
        let factors = trustee.factors.as_ref();
        let reason = || factors.and_then(|it| it.as_ref().err()).map_or_default(Flaw::to_string);
        audit.with(|findings| findings.judge(SHARE_FORMAT, factors.map(Read::is_ok), || (name(index), reason())))?;
        shares.extend(factors.and_then(|it| it.as_ref().ok()).map(|factors| (index, &trustee.key.element, factors)));
        waiting.extend(factors.is_none().then(|| name(index)));
    }
    if !waiting.is_empty() {
        audit.warnings.push(format!("No result is proven until these have decrypted: {}.", waiting.join(", ")));
    }
    let make = |choices: Range<usize>| {
        let mut sheet = Sheet::default();
        let keys = shares.iter().map(|(_, key, _)| sheet.element(key)).collect_vec();
        let cell = |choice: usize| {
            let pair =
                tally.as_ref().map(|it| [0, 1].map(|half| sheet.element(&it[(2 * choice + half) * width..][..width])));
            let share = |((.., factors), &key): (&(usize, _, &Vec<Factor>), &Slot)| {
                let (proof, stated) = (&factors[choice], Stated::new(&mut sheet, &factors[choice]));
                let a = equation(&mut sheet, group, proof, [GENERATOR, stated.slots[1], key]);
                let b = pair
                    .map(|[alpha, _]| equation(&mut sheet, group, proof, [alpha, stated.slots[2], stated.slots[0]]));
                (stated, a, b)
            };
            let stated = shares.iter().zip(&keys).map(share).collect_vec();
            let result = pair.zip(result).filter(|_| shares.len() == trustees.len()).map(|([_, beta], result)| {
                let factors = stated.iter().map(|(factor, ..)| (factor.slots[0], 1u8.into()));
                sheet.equation(Some(beta), factors.chain([(GENERATOR, result[choice].into())]))
            });
            Cell { choice, shares: stated, result }
        };
        let cells = choices.map(cell).collect_vec();
        Ok((sheet, cells))
    };
    let check = |cell: &Cell, rulings: &Rulings, findings: &mut Findings| {
        let (place, mut proven) = (&places[cell.choice], true);
        for ((trustee, ..), (stated, a, b)) in shares.iter().zip(&cell.shares) {
            for (check, passed, reason) in [
                (SHARE_MEMBERS, Some(stated.are_members(rulings)), "its factor or a commitment is not in the group"),
                (SHARE_CHALLENGE, Some(stated.is_hash), "the challenge of its proof is not the hash"),
                (SHARE_KEY, rulings.holds(*a), "its proof is not for its key"),
                (
                    SHARE_FACTOR,
                    b.and_then(|b| rulings.holds(b)),
                    "its factor is not proven for the tally of the ballots",
                ),
            ] {
                findings.judge(check, passed, || (format!("{} / {place}", name(*trustee)), reason));
                proven &= passed == Some(true);
            }
        }
        let (item, count) = (|| format!("result / {place}"), result.map(|result| result[cell.choice]));
        let is_bounded = count.zip(counted).map(|(count, counted)| count <= counted);
        findings.judge(BOUND, is_bounded, || (item(), "the count exceeds the ballots"));
        let holds = cell.result.filter(|_| proven).and_then(|equation| rulings.holds(equation));
        findings.judge(RESULT, holds, || (item(), "the tally decrypts to another count"));
    };
    let take = |cells: Vec<Cell>, rulings| audit.with(|it| cells.iter().for_each(|cell| check(cell, &rulings, it)));
    sheet::judge(session, (group, "decryptions"), (places.len(), width * (2 + 3 * shares.len())), make, take)?;
    audit.expect_rows(
        &[SHARE_MEMBERS, SHARE_CHALLENGE, SHARE_KEY, SHARE_FACTOR],
        (places.len() * shares.len()) as u64,
    )?;
    audit.expect_rows(&[BOUND, RESULT], places.len() as u64)?;
    audit.finish(SHARE_FORMAT..=RESULT);
    Ok(())
}
