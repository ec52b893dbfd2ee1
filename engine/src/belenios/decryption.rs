//! Partial decryptions, and the result that they give.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::{Itertools, izip};
use num_bigint::BigUint;
use proofmill_formats::belenios::{self, Ciphertexts, Question, Share};
use proofmill_formats::json::{Flaw, Read};
use proofmill_formats::source::Member;

use super::chain::Contribution;
use super::checks::*;
use super::election::{Election, challenge};
use super::groups::padding_bits;
use super::trustees::{Trustees, name};
use crate::Result;
use crate::elgamal::sheet::{self, GENERATOR, Rulings, Sheet, Slot};
use crate::job::Session;
use crate::report::{self, Audit, Findings};

/// A warning names at most this many rows.
const LISTED_ROWS: usize = 1000;
/// A proof's hash does not cover its factor, so a trustee can try false factors until the bits above a plaintext's
/// answers are all zero. There must be so many of them: what a group order of 224 bits gives.
const SPARE_BITS: usize = 112;

pub struct Decryption<'a> {
    pub election: &'a Election,
    pub trustees: &'a Trustees,
    /// After the last shuffle.
    pub tally: &'a [Ciphertexts],
    pub total_weight: u64,
}

/// What is known of the trustees' work.
struct Opening {
    /// By trustee.
    shares: BTreeMap<usize, Share>,
    /// The exponent of each factor in F, by trustee, if enough have decrypted.
    exponents: Option<BTreeMap<usize, BigUint>>,
    /// By question and cell.
    result: Option<Vec<Vec<Vec<u64>>>>,
}

/// One cell of the tally on a sheet.
struct Cell {
    question: usize,
    index: usize,
    /// Of each share: the factor, and the equations of A and B.
    shares: Vec<(Slot, [usize; 2])>,
    /// The equations of M = β/F and of g^count.
    plaintext: Option<[usize; 2]>,
}

impl Decryption<'_> {
    pub fn audit(
        &self,
        shares: Vec<Contribution>,
        result: Option<Read<Member>>,
        session: &Session,
        audit: &mut Audit,
    ) -> Result<()> {
        let (election, pair) = (self.election, 2 * self.election.group.element_bytes());
        let rows = self.tally.iter().map(|question| question.len() / pair).collect_vec();
        let mut findings = Findings::default();
        let mut opening =
            Opening { shares: self.read_shares(shares, &rows, &mut findings)?, exponents: None, result: None };
        let is_final = result.is_some();
        if let Some(result) = result {
            opening.exponents = self.exponents(&opening.shares, &mut findings);
            let read = match result {
                Ok(file) => {
                    belenios::check_result_size(&file.read()?)?;
                    belenios::result(&file.read()?, election.questions(), &rows)
                }
                Err(flaw) => Err(flaw),
            };
            findings.flaw(RESULT_FORMAT, read.as_ref().err().map(Flaw::to_string), || "result");
            if let Ok((whole, cells)) = read {
                audit.tally = self.named(&cells);
                (audit.result, opening.result) = (whole, Some(cells));
            }
        }
        if is_final && !session.options().allow_weak_group {
            self.check_spare_bits(&mut findings, audit);
        }
        audit.add(findings)?;

        let cells = rows.iter().enumerate().flat_map(|(question, &rows)| (0..rows).map(move |row| (question, row)));
        let (cells, mut odd) = (cells.filter(|_| is_final || !opening.shares.is_empty()).collect_vec(), Vec::new());
        let make = |range: Range<usize>| Ok(self.state(&cells[range], &opening));
        let take = |cells: Vec<Cell>, rulings: Rulings| {
            audit
                .with(|findings| cells.iter().for_each(|cell| self.check(cell, &rulings, &opening, &mut odd, findings)))
        };
        sheet::judge(
            session,
            (&election.group, "decryptions"),
            (cells.len(), pair * (1 + opening.shares.len())),
            make,
            take,
        )?;
        audit.expect_rows(&[SHARE_MEMBERS, SHARE_PROOF], (cells.len() * opening.shares.len()) as u64)?;
        if opening.result.is_some() {
            audit.expect_rows(&[RESULT], cells.len() as u64)?;
            audit.finish(SHARE_FORMAT..=PLAINTEXT);
        }
        if !odd.is_empty() {
            odd.sort_unstable();
            let named = odd.iter().take(LISTED_ROWS).map(|&(question, row)| self.place(question, row)).join("; ");
            audit.warnings.push(format!(
                "Shuffled ballots that decrypt to more than their answers: {}. A voter's garbage and a forged decryption \
                 factor look alike, so they are not proven: {named}.",
                odd.len()
            ));
        }
        Ok(())
    }

    fn check_spare_bits(&self, findings: &mut Findings, audit: &mut Audit) {
        let group = &self.election.group;
        let most = (8 * group.element_bytes() - padding_bits(group).unwrap_or_default() - SPARE_BITS) / 8;
        for (index, question) in self.election.questions().iter().enumerate() {
            if matches!(*question, Question::Shuffled { answers } if answers > most) && !self.tally[index].is_empty() {
                findings.pass_if(PLAINTEXT, false, || format!("result / question {}", index + 1));
                audit.warnings.push(format!(
                    "Question {} has more than {most} answers, which leaves too few spare bits in this group to show a \
                     forged decryption factor. --allow-weak-group accepts that.",
                    index + 1
                ));
            }
        }
    }

    /// The result under the names of its questions and answers.
    fn named(&self, cells: &[Vec<Vec<u64>>]) -> Vec<report::Question> {
        izip!(self.election.questions(), self.election.description.labels.clone(), cells)
            .map(|(question, (name, answers), cells)| match question.is_shuffled() {
                true => report::Question::shuffled(name, answers, cells),
                false => report::Question::counted(name, answers.into_iter().zip(cells.iter().map(|cell| cell[0]))),
            })
            .collect()
    }

    fn read_shares(
        &self,
        shares: Vec<Contribution>,
        rows: &[usize],
        findings: &mut Findings,
    ) -> Result<BTreeMap<usize, Share>> {
        let (mut read, mut seen) = (BTreeMap::new(), vec![false; self.trustees.keys.len()]);
        for (height, made) in shares {
            let trustee = made.as_ref().ok().and_then(|(owner, _)| owner.checked_sub(1)).filter(|&it| it < seen.len());
            let share = match (made, trustee) {
                (Err(flaw), _) => Err(flaw),
                (Ok((owner, _)), None) => Err(Flaw::new(format_args!("there is no trustee {owner}"))),
                (_, Some(trustee)) if std::mem::replace(&mut seen[trustee], true) => {
                    Err(Flaw::new("it decrypts twice"))
                }
                (Ok((_, file)), _) => {
                    Share::read(&file.read()?, &self.election.notation, self.election.questions(), rows)
                }
            };
            let item = || trustee.map_or_else(|| format!("event {height}"), name);
            findings.flaw(SHARE_FORMAT, share.as_ref().err().map(Flaw::to_string), item);
            read.extend(trustee.zip(share.ok()));
        }
        Ok(read)
    }

    /// Of each item the first trustees that suffice, j and k counting from 1 within it: λ_j = ∏ k/(k − j).
    fn exponents(&self, shares: &BTreeMap<usize, Share>, findings: &mut Findings) -> Option<BTreeMap<usize, BigUint>> {
        let (group, mut exponents, mut enough) = (&self.election.group, BTreeMap::new(), true);
        let q = group.order();
        for (trustees, needed) in &self.trustees.quorums {
            let present =
                shares.range(trustees.clone()).map(|(it, _)| it - trustees.start + 1).take(*needed).collect_vec();
            enough &= present.len() == *needed;
            findings.judge(QUORUM, present.len() == *needed, || match trustees.len() {
                1 => (name(trustees.start), "there is a result without its partial decryption".to_owned()),
                _ => (
                    format!("trustees {} to {}", trustees.start + 1, trustees.end),
                    format!("there is a result, but {} of them decrypted and {needed} must", present.len()),
                ),
            });
            for &j in &present {
                let factor = |(above, below): (BigUint, BigUint), &k: &usize| (above * k % q, below * (q + k - j) % q);
                let (above, below) = present.iter().filter(|&&k| k != j).fold((1u8.into(), 1u8.into()), factor);
                exponents.insert(trustees.start + j - 1, above * below.modinv(q).expect("q is prime") % q);
            }
        }
        enough.then_some(exponents)
    }

    fn state(&self, cells: &[(usize, usize)], opening: &Opening) -> (Sheet, Vec<Cell>) {
        let (group, mut sheet) = (&self.election.group, Sheet::default());
        let width = group.element_bytes();
        let keys = opening.shares.keys().map(|&trustee| sheet.element(&self.trustees.keys[trustee])).collect_vec();
        let cell = |&(question, index): &(usize, usize)| {
            let [alpha, beta] =
                [0, 1].map(|half| sheet.element(&self.tally[question][(2 * index + half) * width..][..width]));
            let (mut shares, mut quotient) = (Vec::new(), vec![(beta, 1u8.into())]);
            for ((trustee, share), &key) in opening.shares.iter().zip(&keys) {
                let (factor, proof) = (sheet.element(&share.factors[question][index]), &share.proofs[question][index]);
                // A = g^r·X^c and B = α^r·f^c
                let commitment =
                    |(x, y)| sheet.equation(None, [(x, proof.response.clone()), (y, proof.challenge.clone())]);
                shares.push((factor, [(GENERATOR, key), (alpha, factor)].map(commitment)));
                quotient
                    .extend(opening.exponents.as_ref().and_then(|it| Some((factor, group.negate(it.get(trustee)?)))));
            }
            let plaintext = opening.result.as_ref().filter(|_| opening.exponents.is_some()).map(|result| {
                let is_count = !self.election.questions()[question].is_shuffled();
                let count = is_count.then(|| (GENERATOR, result[question][index][0].into()));
                [sheet.equation(None, quotient), sheet.equation(None, count)]
            });
            Cell { question, index, shares, plaintext }
        };
        let cells = cells.iter().map(cell).collect();
        (sheet, cells)
    }

    fn place(&self, question: usize, index: usize) -> String {
        let unit = if self.election.questions()[question].is_shuffled() { "ballot" } else { "choice" };
        format!("question {} / {unit} {}", question + 1, index + 1)
    }

    fn check(
        &self,
        cell: &Cell,
        rulings: &Rulings,
        opening: &Opening,
        odd: &mut Vec<(usize, usize)>,
        findings: &mut Findings,
    ) {
        let (&Cell { question, index, .. }, Election { notation, group, .. }) = (cell, self.election);
        let mut proven = true;
        for ((&trustee, share), &(factor, [a, b])) in opening.shares.iter().zip(&cell.shares) {
            let item = || format!("{} / {}", name(trustee), self.place(question, index));
            findings.judge(SHARE_MEMBERS, rulings.is_member(factor), || (item(), "its factor is not in the group"));
            let prefix = self.election.decryption_prefix(&self.trustees.keys[trustee]);
            let hash = rulings.solution(a).zip(rulings.solution(b)).map(|(a, b)| challenge(notation, prefix, [a, b]));
            let holds = hash.map(|hash| hash == share.proofs[question][index].challenge);
            findings.judge(SHARE_PROOF, holds, || (item(), "the proof of its factor does not hold"));
            proven &= holds == Some(true);
        }
        let Some(stated) = opening.result.as_ref().map(|result| &result[question][index]) else { return };
        let item = || format!("result / {}", self.place(question, index));
        let solved =
            cell.plaintext.filter(|_| proven).and_then(|[m, power]| rulings.solution(m).zip(rulings.solution(power)));
        if let Question::Shuffled { answers } = self.election.questions()[question] {
            let payload = solved.map(|(m, _)| notation.number(m) >> padding_bits(group).unwrap_or_default());
            let is_right = payload.as_ref().map(|payload| {
                let bytes = payload.to_bytes_le().into_iter().chain(std::iter::repeat(0));
                stated.iter().rev().zip(bytes).all(|(&stated, byte)| stated == u64::from(byte))
            });
            findings.judge(RESULT, is_right, || (item(), "these are not the numbers that it decrypts to"));
            let is_plain = payload.map(|payload| payload.bits() <= 8 * answers as u64);
            findings.pass_if(PLAINTEXT, is_plain == Some(true), item);
            odd.extend((is_plain == Some(false)).then_some((question, index)));
        } else {
            findings.judge(BOUND, stated[0] <= self.total_weight, || (item(), "the count exceeds the total weight"));
            findings
                .judge(RESULT, solved.map(|(m, power)| m == power), || (item(), "the tally decrypts to another count"));
        }
    }
}
