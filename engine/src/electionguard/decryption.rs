//! The proof that one ciphertext (A, B) holds the stated count.
//!
//! In 1.0 each guardian gives a share M_i with a proof that log_g K_i = log_A M_i, and an absent guardian's share is
//! interpolated from parts that have such proofs. From 1.91 on there is one joint proof that log_g K = log_A (B/T).

use std::collections::HashMap;

use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::One;
use proofmill_formats::electionguard::{
    Ciphertext, DecryptionProof, Generation, Guardian, OpenedData, OpenedSelection, Share,
};

use super::ballots::{Fingerprint, fingerprint};
use super::checks::*;
use super::election::{Election, Setting};
use super::transcript::Pair;
use crate::report::{CheckId, Findings, Item};
use crate::statement::{Base, EquationId, Outcome, Row, Statement, Term, scalar};

/// The checks under which the tally's decryptions are reported, or an opened ballot's.
pub struct Numbering {
    /// Response in range, members, challenge, and the two equations.
    proof: [CheckId; 5],
    part: [CheckId; 5],
    recovered: CheckId,
    share_product: CheckId,
    pub value: CheckId,
    /// Response in range, and challenge.
    data: [CheckId; 2],
}

pub const TALLY: Numbering = Numbering {
    proof: [TALLY_RANGE, TALLY_MEMBERS, TALLY_CHALLENGE, TALLY_A, TALLY_B],
    part: [TALLY_PART_RANGE, TALLY_PART_MEMBERS, TALLY_PART_CHALLENGE, TALLY_PART_A, TALLY_PART_B],
    recovered: TALLY_RECOVERED,
    share_product: TALLY_SHARE_PRODUCT,
    value: TALLY_VALUE,
    data: [TALLY_DATA_RANGE, TALLY_DATA_CHALLENGE],
};

pub const OPENED: Numbering = Numbering {
    proof: [OPENED_RANGE, OPENED_MEMBERS, OPENED_CHALLENGE, OPENED_A, OPENED_B],
    part: [OPENED_PART_RANGE, OPENED_PART_MEMBERS, OPENED_PART_CHALLENGE, OPENED_PART_A, OPENED_PART_B],
    recovered: OPENED_RECOVERED,
    share_product: OPENED_SHARE_PRODUCT,
    value: OPENED_VALUE,
    data: [OPENED_DATA_RANGE, OPENED_DATA_CHALLENGE],
};

/// What is left to look at once the statement has been judged.
enum Pending<'a> {
    /// An equation that is a check by itself, and what its failure means.
    Equation(CheckId, EquationId, &'static str),
    /// A stated recovery key, and the equation that solves the true one.
    RecoveryKey(&'a [u8], EquationId),
    /// In what follows, the equation is that for a, and the next one is that for b.
    Share([CheckId; 5], &'a DecryptionProof, &'a Ciphertext, EquationId, Row),
    /// The last equation solves M = B/T.
    Joint([CheckId; 5], &'a DecryptionProof, &'a Ciphertext, EquationId, EquationId),
    Data([CheckId; 2], &'a OpenedData, EquationId),
}

/// The decryptions of one shard.
pub struct Decryptions<'a> {
    setting: &'a Setting,
    pub statement: Statement<'a>,
    g: Base,
    key: Base,
    /// K_ij, by guardian.
    commitments: Vec<Vec<Row>>,
    /// The equation that solves G_il, by absent and present guardian.
    recovery_keys: HashMap<(usize, usize), EquationId>,
    /// The Lagrange coefficients, by the present guardians' x.
    lagrange: HashMap<Vec<u32>, Option<Vec<BigUint>>>,
    pending: Vec<(Item, Pending<'a>)>,
}

/// w_l = ∏ x_m / (x_m − x_l) over m ≠ l, for each l. Nothing if two x are the same.
pub fn lagrange_coefficients(xs: &[u32], q: &BigUint) -> Option<Vec<BigUint>> {
    let coefficient = |l: usize| {
        let others = || xs.iter().enumerate().filter(move |&(m, _)| m != l).map(|(_, &x)| x);
        let denominator = others().fold(BigUint::one(), |product, x| product * ((q << 32) + x - xs[l]) % q);
        Some(others().map(BigUint::from).product::<BigUint>() * denominator.modinv(q)? % q)
    };
    (0..xs.len()).map(coefficient).collect()
}

impl<'a> Decryptions<'a> {
    pub fn new(election: &'a Election) -> Self {
        let (setting, (mut statement, g, key)) = (&election.setting, election.statement());
        let guardians = if setting.generation() == Generation::V1 { &setting.guardians[..] } else { &[] };
        let keys = |guardian: &Guardian| guardian.proofs.iter().map(|proof| statement.element(&proof.key)).collect();
        let commitments = guardians.iter().map(keys).collect();
        let (recovery_keys, lagrange, pending) = Default::default();
        Self { setting, statement, g, key, commitments, recovery_keys, lagrange, pending }
    }

    pub fn selection(
        &mut self,
        (item, numbering): (&Item, &Numbering),
        ciphertext: &'a Ciphertext,
        opened: &'a OpenedSelection,
        findings: &mut Findings,
    ) {
        let [big_a, big_b, value] =
            [&ciphertext.alpha, &ciphertext.beta, &opened.value].map(|x| self.statement.element(x));
        let base = if self.setting.generation() == Generation::V1 { self.g } else { self.key };
        let encodes = self.statement.equation(Some(value), [(base, opened.count.into())]);
        self.defer(item, Pending::Equation(numbering.value, encodes, "the value does not encode the count"));

        if let Some(proof) = &opened.proof {
            // a = g^v·K^c and b = A^v·M^c, where M = B/T.
            let (c, negate) = (scalar(&proof.challenge), |x: &BigUint| self.setting.group.negate(x));
            let m_to_the = |x: &BigUint| [(big_b.into(), x.clone()), (value.into(), negate(x))];
            let first = self.equal_logs(proof, vec![(self.key, c.clone())], big_a, m_to_the(&c));
            let m = self.statement.equation(None, m_to_the(&BigUint::one()));
            return self.defer(item, Pending::Joint(numbering.proof, proof, ciphertext, first, m));
        }
        findings.flaw(SHARES, self.shares_flaw(&opened.shares), || item);
        let mut factors = vec![value];
        for share in &opened.shares {
            factors.push(self.share(
                (&item.part(format_args!("guardian {}", share.guardian)), numbering),
                ciphertext,
                big_a,
                share,
            ));
        }
        let product = self.statement.equation(Some(big_b), factors.into_iter().map(|x| (x.into(), BigUint::one())));
        self.defer(item, Pending::Equation(numbering.share_product, product, "B is not the value times the shares"));
    }

    /// a = g^v·K^c and b = C0^v·β^c.
    pub fn contest_data(&mut self, (item, numbering): (&Item, &Numbering), data: &'a OpenedData) {
        let ([c0, beta], c) =
            ([&data.restated.c0, &data.beta].map(|x| self.statement.element(x)), scalar(&data.proof.challenge));
        let first = self.equal_logs(&data.proof, vec![(self.key, c.clone())], c0, [(beta.into(), c)]);
        self.defer(item, Pending::Data(numbering.data, data, first));
    }

    fn defer(&mut self, item: &Item, pending: Pending<'a>) {
        self.pending.push((item.clone(), pending));
    }

    /// a = g^v·(the key's terms) and b = base^v·(the image's terms).
    fn equal_logs(
        &mut self,
        proof: &DecryptionProof,
        key: Vec<Term>,
        base: Row,
        image: impl IntoIterator<Item = Term>,
    ) -> EquationId {
        let ([a, b], v) =
            ([&proof.a, &proof.b].map(|x| x.as_ref().map(|x| self.statement.element(x))), scalar(&proof.response));
        let first = self.statement.equation(a, [(self.g, v.clone())].into_iter().chain(key));
        self.statement.equation(b, [(base.into(), v)].into_iter().chain(image));
        first
    }

    fn guardian(&self, id: &str) -> Option<usize> {
        self.setting.guardians.iter().position(|guardian| guardian.id == id)
    }

    /// Every guardian has one share: with a proof, or else with parts from at least k guardians who gave proofs.
    fn shares_flaw(&self, shares: &[Share]) -> Option<String> {
        let guardians = self.setting.guardians.iter().map(|guardian| &guardian.id);
        if !shares.iter().map(|share| &share.guardian).sorted().eq(guardians.sorted()) {
            return Some("there is not exactly one share of each guardian".to_owned());
        }
        let present = |id: &String| shares.iter().any(|share| share.guardian == *id && share.proof.is_some());
        shares.iter().find_map(|Share { guardian, proof, parts, .. }| {
            let flaw = if proof.is_some() {
                (!parts.is_empty()).then_some("has both a proof and recovered parts")
            } else if parts.len() < self.setting.context.quorum as usize {
                Some("has no proof, and fewer recovered parts than the quorum")
            } else if parts.iter().any(|part| part.filed_under != part.guardian || part.absent_guardian != *guardian) {
                Some("has a part that is filed under the wrong guardian")
            } else {
                (!parts.iter().all(|part| present(&part.guardian))).then_some("has a part from an absent guardian")
            };
            flaw.map(|flaw| format!("the share of guardian {guardian} {flaw}"))
        })
    }

    /// Returns M_i. What cannot be stated for want of a guardian has failed [`SHARES`] or [`GUARDIANS`].
    fn share(
        &mut self,
        (item, numbering): (&Item, &Numbering),
        ciphertext: &'a Ciphertext,
        big_a: Row,
        share: &'a Share,
    ) -> Row {
        let m_i = self.statement.element(&share.value);
        let Some(i) = self.guardian(&share.guardian) else { return m_i };
        let (group, guardians) = (&self.setting.group, &self.setting.guardians);
        if let Some(proof) = &share.proof {
            // g^v = a·K_i^c and A^v = b·M_i^c.
            let c = group.negate(&scalar(&proof.challenge));
            let key = self.commitments[i].iter().take(1).map(|&key| (key.into(), c.clone())).collect();
            let first = self.equal_logs(proof, key, big_a, [(m_i.into(), c)]);
            self.defer(item, Pending::Share(numbering.proof, proof, ciphertext, first, m_i));
            return m_i;
        }
        let mut parts = Vec::new();
        for part in &share.parts {
            let Some(l) = self.guardian(&part.guardian) else { return m_i };
            // The same, for M_il and the key G_il = ∏ K_ij^(x_l^j).
            let key_to_the = |exponent: BigUint| {
                let exponents = std::iter::successors(Some(exponent), |x| Some(x * guardians[l].x % group.order()));
                self.commitments[i].iter().map(|&key| Base::from(key)).zip(exponents).collect_vec()
            };
            let (item, c) =
                (item.part(format_args!("part of {}", part.guardian)), group.negate(&scalar(&part.proof.challenge)));
            let (key, key_to_the_c) = (key_to_the(BigUint::one()), key_to_the(c.clone()));
            let key = *self.recovery_keys.entry((i, l)).or_insert_with(|| self.statement.equation(None, key));
            self.defer(&item, Pending::RecoveryKey(&part.key, key));
            let m_il = self.statement.element(&part.value);
            let first = self.equal_logs(&part.proof, key_to_the_c, big_a, [(m_il.into(), c)]);
            self.defer(&item, Pending::Share(numbering.part, &part.proof, ciphertext, first, m_il));
            parts.push((guardians[l].x, Base::from(m_il)));
        }
        // M_i = ∏ M_il^w_l.
        let (xs, parts): (Vec<u32>, Vec<Base>) = parts.into_iter().sorted().unzip();
        let coefficients = self.lagrange.entry(xs).or_insert_with_key(|xs| lagrange_coefficients(xs, group.order()));
        if let Some(coefficients) = coefficients.clone().filter(|_| !parts.is_empty()) {
            let interpolates = self.statement.equation(Some(m_i), parts.into_iter().zip(coefficients));
            let reason = "the share is not the interpolation of its parts";
            self.defer(item, Pending::Equation(numbering.recovered, interpolates, reason));
        }
        m_i
    }

    /// Returns the fingerprint of each joint proof's commitment a.
    pub fn conclude(&self, outcome: &Outcome, findings: &mut Findings) -> Vec<Fingerprint> {
        let transcript = self.setting.transcript();
        let commitments = |a: EquationId| -> Option<Pair> { Some([outcome.left(a)?, outcome.left(a.plus(1))?]) };
        let answers = |proof: &DecryptionProof, ciphertext: &Ciphertext, a: EquationId, m: Option<&[u8]>| {
            let challenge = transcript.decryption_challenge([&ciphertext.alpha, &ciphertext.beta], commitments(a)?, m?);
            Some(challenge == proof.challenge)
        };
        let mut fingerprints = Vec::new();
        for (item, pending) in &self.pending {
            let because = |reason: &'static str| move || (item, reason);
            let mut in_range = |check, proof: &DecryptionProof| {
                findings.judge(check, self.setting.below_q(&proof.response), because("the response is not below q"));
            };
            match *pending {
                Pending::Equation(check, equation, reason) => {
                    findings.judge(check, outcome.holds(equation), because(reason))
                }
                Pending::RecoveryKey(stated, equation) => {
                    let reason = "the recovery key does not follow from the absent guardian's commitments";
                    findings.judge(RECOVERY_KEY, outcome.left(equation).map(|key| key == stated), because(reason));
                }
                Pending::Share([range, members, challenge, check_a, check_b], proof, ciphertext, a, m) => {
                    in_range(range, proof);
                    let in_group =
                        outcome.is_member(m) && outcome.left_is_member(a) && outcome.left_is_member(a.plus(1));
                    findings.judge(members, in_group, because("the share or a commitment is not in the group"));
                    let answers = answers(proof, ciphertext, a, Some(outcome.value(m)));
                    findings.judge(challenge, answers, because("the challenge is not the hash of the statement"));
                    findings.judge(check_a, outcome.holds_among_members(a), because("g^v is not a·(the key)^c"));
                    findings.judge(
                        check_b,
                        outcome.holds_among_members(a.plus(1)),
                        because("A^v is not b·(the share)^c"),
                    );
                }
                Pending::Joint([range, _, challenge, ..], proof, ciphertext, a, m) => {
                    in_range(range, proof);
                    let answers = answers(proof, ciphertext, a, outcome.left(m)) == Some(true);
                    let verifies = outcome.holds(a.plus(1)).map(|b| b && outcome.holds(a) == Some(true) && answers);
                    findings.judge(challenge, verifies, because("the proof of decryption does not verify"));
                    fingerprints.extend(outcome.left(a).map(fingerprint));
                }
                Pending::Data([range, challenge], data, a) => {
                    in_range(range, &data.proof);
                    let hash =
                        commitments(a).map(|pair| transcript.contest_data_challenge(&data.restated, pair, &data.beta));
                    let reason = "the proof that the contest data is decrypted correctly does not verify";
                    findings.judge(challenge, hash == Some(data.proof.challenge), because(reason));
                }
            }
        }
        fingerprints
    }
}
