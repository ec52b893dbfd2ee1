//! Proofs that a ciphertext (α, β) holds one of a few values: a selection's mark, or a contest's total.
//!
//! The branch for value j, with challenge c and response v, has the commitments
//!
//! | generation | a | b |
//! |---|---|---|
//! | 1.0, where β = g^m·K^ξ | g^v·α^−c | g^(j·c)·K^v·β^−c |
//! | 1.91 and 2.0, where β = K^(m+ξ) | g^v·α^c | K^(v − j·c)·β^c |
//!
//! and the branches' challenges add up to the hash of the ciphertext and all commitments.

use arrow_array::{Array, FixedSizeBinaryArray};
use num_bigint::BigUint;
use proofmill_formats::electionguard::{Generation, Proofs};
use proofmill_formats::table::stated;

use super::election::Setting;
use super::hash::word;
use super::transcript::{Claim, Pair};
use crate::statement::{Base, Elements, EquationId, Outcome, Statement, scalar};

/// A column of proofs within a statement.
pub struct RangeProofs<'a> {
    setting: &'a Setting,
    claim: Claim,
    proofs: &'a Proofs,
    ciphertexts: [Elements; 2],
    /// Each proof's first equation. Those for a come first, branch by branch, then those for b.
    first: Vec<Option<EquationId>>,
}

/// What became of one proof. `None` is what could not be judged, because an element is not in the group.
pub struct Examined {
    pub ciphertext_in_group: bool,
    pub commitments_in_group: bool,
    pub scalars_below_q: bool,
    /// The stated challenge, or if there is none the branches' sum, is the hash.
    pub challenge: Option<bool>,
    /// The branches' challenges add up to the stated one.
    pub sum: bool,
    /// The equations for a, branch by branch, then those for b.
    pub equations: Vec<Option<bool>>,
}

impl Examined {
    /// The hash, the sum and the equations as one verdict.
    pub fn verifies(&self) -> Option<bool> {
        let equations = self.equations.iter().all(|&holds| holds == Some(true));
        self.ciphertext_in_group.then_some(self.challenge == Some(true) && self.sum && equations)
    }
}

impl<'a> RangeProofs<'a> {
    /// Adds the equations of each proof for which `values` gives the branches' values.
    pub fn state<Values: IntoIterator<Item = u32>>(
        (statement, g, key): (&mut Statement, Base, Base),
        setting: &'a Setting,
        claim: Claim,
        proofs: &'a Proofs,
        ciphertexts: [Elements; 2],
        values: impl Fn(usize) -> Option<Values>,
    ) -> Self {
        let (group, branches, v1) = (&setting.group, &proofs.branches.items, setting.generation() == Generation::V1);
        let (a, b) = (statement.elements(&branches.a), statement.elements(&branches.b));
        let left =
            |elements: Elements, column: &FixedSizeBinaryArray, row| column.is_valid(row).then(|| elements.at(row));
        let first = (0..proofs.branches.rows()).map(|proof| {
            let [alpha, beta] = ciphertexts.map(|column| Base::from(column.at(proof)));
            let scalars = proofs.branches.of(proof).zip(values(proof)?).map(|(row, j)| {
                let (c, v) = (scalar(branches.challenge.value(row)), scalar(branches.response.value(row)));
                (row, &c * j, if v1 { group.negate(&c) } else { c }, v)
            });
            let scalars: Vec<(usize, BigUint, BigUint, BigUint)> = scalars.collect();
            let first = statement.next_equation();
            for (row, _, c, v) in &scalars {
                statement.equation(left(a, &branches.a, *row), [(g, v.clone()), (alpha, c.clone())]);
            }
            for (row, jc, c, v) in scalars {
                match v1 {
                    true => statement.equation(left(b, &branches.b, row), [(g, jc), (key, v), (beta, c)]),
                    false => statement.equation(left(b, &branches.b, row), [(key, v + group.negate(&jc)), (beta, c)]),
                };
            }
            Some(first)
        });
        Self { first: first.collect(), setting, claim, proofs, ciphertexts }
    }

    pub fn ciphertext_in_group(&self, outcome: &Outcome, proof: usize) -> bool {
        self.ciphertexts.iter().all(|column| outcome.is_member(column.at(proof)))
    }

    /// Nothing for a proof whose equations were not stated.
    pub fn examine(&self, outcome: &Outcome, proof: usize) -> Option<Examined> {
        let (first, rows, branches) = (self.first[proof]?, self.proofs.branches.of(proof), &self.proofs.branches.items);
        let q = self.setting.group.order();
        let equations = (0..2 * rows.len()).map(|index| first.plus(index));
        let sum = word(&(rows.clone().map(|row| scalar(branches.challenge.value(row))).sum::<BigUint>() % q));
        let challenge = stated(&self.proofs.challenge, proof).unwrap_or(&sum);
        let pair = |branch| Some([outcome.left(first.plus(branch))?, outcome.left(first.plus(rows.len() + branch))?]);
        let commitments: Option<Vec<Pair>> = (0..rows.len()).map(pair).collect();
        let ciphertext = self.ciphertexts.map(|column| outcome.value(column.at(proof)));
        let hash =
            |commitments: Vec<Pair>| self.setting.transcript().range_challenge(self.claim, ciphertext, &commitments);
        // In 2.0 a branch's challenge need only be below 2^256.
        let in_range = |row| {
            self.setting.below_q(branches.response.value(row))
                && (self.setting.generation() == Generation::V2 || self.setting.below_q(branches.challenge.value(row)))
        };
        Some(Examined {
            ciphertext_in_group: self.ciphertext_in_group(outcome, proof),
            commitments_in_group: equations.clone().all(|equation| outcome.left_is_member(equation)),
            scalars_below_q: rows.clone().all(in_range),
            challenge: commitments.map(|commitments| hash(commitments) == challenge),
            sum: sum == challenge,
            equations: equations.map(|equation| outcome.holds_among_members(equation)).collect(),
        })
    }
}
