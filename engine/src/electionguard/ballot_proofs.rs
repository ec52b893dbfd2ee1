//! The proofs on a ballot: that each selection holds an allowed mark, and each contest an allowed total.
//!
//! Limits come from the manifest, never from the proof, and a total is always the product that was computed here.

use itertools::Itertools;
use proofmill_formats::electionguard::{Generation, Proofs};
use proofmill_formats::table::stated;

use super::ballots::Batch;
use super::checks::*;
use super::range_proof::RangeProofs;
use super::transcript::Claim;
use crate::report::Findings;
use crate::statement::{Base, Elements, Layout, Outcome, Statement};

pub struct BallotProofs<'a> {
    batch: &'a Batch<'a>,
    generation: Generation,
    selections: RangeProofs<'a>,
    limits: RangeProofs<'a>,
    /// (A, B) of each contest.
    totals: [Elements; 2],
}

/// The values that a proof's branches say they are for.
fn values(proofs: &Proofs, proof: usize) -> &[u32] {
    &proofs.branches.items.value.values()[proofs.branches.of(proof)]
}

/// Whether there is one branch for each of 0 to `limit`, in that order.
fn covers(values: &[u32], limit: u32) -> bool {
    values.iter().copied().eq(0..=limit)
}

impl<'a> BallotProofs<'a> {
    pub fn state(batch: &'a Batch, (statement, g, key): (&mut Statement, Base, Base), votes: [Elements; 2]) -> Self {
        let (setting, contests) = (&batch.election.setting, &batch.ballots.contests.items);
        let (generation, list) = (setting.generation(), &contests.selections);
        let marks = |selection| {
            let option_limit = batch.rules[list.owner(selection)].map_or(1, |rules| rules.option_limit);
            covers(values(&list.items.proof, selection), option_limit).then_some(0..=option_limit)
        };
        let selections =
            RangeProofs::state((statement, g, key), setting, Claim::Selection, &list.items.proof, votes, marks);

        let factors =
            |column: Elements| (0..list.rows()).map(move |contest| list.of(contest).map(move |s| column.at(s)));
        let totals = votes.map(|column| statement.products(Layout::from_iter(factors(column))));
        let allowed_totals = |contest: usize| {
            let (limit, stated) = (batch.rules[contest]?.limit, values(&contests.proof, contest));
            match generation {
                // Placeholders bring the total to exactly L.
                Generation::V1 => (stated.len() == 1).then(|| vec![limit]),
                // Any distinct values up to L prove the limit.
                Generation::V1_91 => {
                    (stated.iter().all_unique() && stated.iter().all(|&j| j <= limit)).then(|| stated.into())
                }
                Generation::V2 => covers(stated, limit).then(|| stated.into()),
            }
        };
        let limits =
            RangeProofs::state((statement, g, key), setting, Claim::Limit, &contests.proof, totals, allowed_totals);
        Self { batch, generation, selections, limits, totals }
    }

    pub fn check(&self, outcome: &Outcome, ballot: usize, findings: &mut Findings) {
        for contest in self.batch.ballots.contests.of(ballot) {
            for selection in self.batch.ballots.contests.items.selections.of(contest) {
                self.check_selection(outcome, selection, findings);
            }
            self.check_stated_total(outcome, contest, findings);
            self.check_limit(outcome, contest, findings);
        }
    }

    fn check_selection(&self, outcome: &Outcome, selection: usize, findings: &mut Findings) {
        let because = |reason| move || (self.batch.selection_name(selection), reason);
        let proof = self.selections.examine(outcome, selection);
        let proof = proof.as_ref();
        let in_group = self.selections.ciphertext_in_group(outcome, selection);
        let in_range = proof.map(|proof| proof.scalars_below_q);
        findings.judge(SELECTION_RANGE, in_range, because("a challenge or a response is not below q"));
        if self.generation == Generation::V2 {
            let reason = "the proof does not have one branch for each allowed mark";
            findings.judge(SELECTION_BRANCHES, proof.is_some(), because(reason));
        }
        if self.generation != Generation::V1 {
            findings.judge(SELECTION_MEMBERS, in_group, because("α or β is not in the group"));
            let reason = "the proof that the mark is an allowed one does not verify";
            return findings.judge(SELECTION_CHALLENGE, proof.and_then(|proof| proof.verifies()), because(reason));
        }
        let reason = if in_group { "a commitment is not in the group" } else { "α or β is not in the group" };
        findings.judge(SELECTION_MEMBERS, proof.map(|proof| in_group && proof.commitments_in_group), because(reason));
        let reason = "the challenge is not the hash of the ciphertext and the commitments";
        findings.judge(SELECTION_CHALLENGE, proof.and_then(|proof| proof.challenge), because(reason));
        findings.judge(SELECTION_SUM, proof.map(|proof| proof.sum), because("c0 + c1 is not the challenge"));
        let equations = [
            (SELECTION_A0, "g^v0 is not a0·α^c0"),
            (SELECTION_A1, "g^v1 is not a1·α^c1"),
            (SELECTION_B0, "K^v0 is not b0·β^c0"),
            (SELECTION_B1, "g^c1·K^v1 is not b1·β^c1"),
        ];
        for (index, (check, reason)) in equations.into_iter().enumerate() {
            findings.judge(check, proof.and_then(|proof| proof.equations[index]), because(reason));
        }
    }

    /// A product with a factor outside the group need not be defined, so a mismatch is then that selection's fault.
    fn blame_total(&self, outcome: &Outcome, contest: usize, matches: bool) -> Option<bool> {
        (matches || self.limits.ciphertext_in_group(outcome, contest)).then_some(matches)
    }

    fn check_stated_total(&self, outcome: &Outcome, contest: usize, findings: &mut Findings) {
        let contests = &self.batch.ballots.contests.items;
        let total = [&contests.alpha, &contests.beta].map(|column| stated(column, contest));
        if total != [None, None] {
            let is_product = total == self.totals.map(|column| Some(outcome.value(column.at(contest))));
            let reason = "the stated total is not the product of the selections";
            findings.judge(ACCUMULATION, self.blame_total(outcome, contest, is_product), || {
                (self.batch.contest_name(contest), reason)
            });
        }
    }

    fn check_limit(&self, outcome: &Outcome, contest: usize, findings: &mut Findings) {
        let because = |reason| move || (self.batch.contest_name(contest), reason);
        let contests = &self.batch.ballots.contests.items;
        let (limit, values) = (self.batch.rules[contest].map(|rules| rules.limit), values(&contests.proof, contest));
        let proof = self.limits.examine(outcome, contest);
        let proof = proof.as_ref();
        let unproven = "the proof that the total is within the limit does not verify";
        if self.generation == Generation::V1_91 {
            // The writer of this dialect leaves out the branch for L. Such a proof cannot verify for a ballot with L
            // votes, and so says nothing about the ballot.
            let verifies = limit.and_then(|limit| match proof {
                Some(proof) => (proof.verifies().map(|verifies| verifies && proof.scalars_below_q))
                    .filter(|&verifies| verifies || values.len() > limit as usize),
                None => Some(false),
            });
            return findings.judge(LIMIT_CHALLENGE, verifies, because(unproven));
        }
        let in_range = proof.map(|proof| proof.scalars_below_q);
        findings.judge(LIMIT_RANGE, in_range, because("a challenge or a response is not below q"));
        if self.generation == Generation::V2 {
            let reason = "the proof does not have one branch for each allowed total";
            findings.judge(LIMIT_BRANCHES, limit.map(|_| proof.is_some()), because(reason));
            return findings.judge(LIMIT_CHALLENGE, proof.and_then(|proof| proof.verifies()), because(unproven));
        }
        let placeholders = contests.selections.of(contest).filter(|&s| contests.selections.items.placeholder.value(s));
        let padded = limit.map(|limit| placeholders.count() == limit as usize && values == [limit]);
        let reason = "the number of placeholders, or the proof's constant, is not the manifest's limit";
        findings.judge(PLACEHOLDERS, padded, because(reason));
        let in_group = proof.map(|proof| proof.commitments_in_group);
        findings.judge(LIMIT_MEMBERS, in_group, because("a commitment is not in the group"));
        let reason = "the challenge is not the hash of the total and the commitments";
        let answers = proof.and_then(|proof| self.blame_total(outcome, contest, proof.challenge? && proof.sum));
        findings.judge(LIMIT_CHALLENGE, answers, because(reason));
        findings.judge(LIMIT_A, proof.and_then(|proof| proof.equations[0]), because("g^v is not a·A^c"));
        findings.judge(LIMIT_B, proof.and_then(|proof| proof.equations[1]), because("g^(L·c)·K^v is not b·B^c"));
    }
}
