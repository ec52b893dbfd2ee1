//! The guardians' Schnorr proofs, and the joint key.

use std::borrow::Cow;

use proofmill_formats::electionguard::Generation;
use serde::{Deserialize, Serialize};

use super::checks::*;
use super::election::Setting;
use crate::Result;
use crate::job::{Shard, Stage, Worker};
use crate::report::Findings;
use crate::statement::{Layout, scalar};

/// A stage of one shard, whose only member is empty.
#[derive(Serialize, Deserialize)]
pub struct Keys<'a>(pub Cow<'a, Setting>);

impl Stage for Keys<'_> {
    const NAME: &'static str = "checking keys";
    const UNIT: &'static str = "";
    type Partial = Findings;

    fn shard_bytes(&self) -> u64 {
        u64::MAX
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Findings> {
        shard.parse(|_, _| ())?;
        let Setting { group, context, guardians, .. } = &*self.0;
        let generation = self.0.generation();
        let (mut statement, g) = self.0.statement();
        let mut rows = Vec::new();
        for guardian in guardians {
            for (j, proof) in (0u32..).zip(&guardian.proofs) {
                // h = g^v·K_ij^c in 2.0, and g^u = h·K_ij^c before.
                let c = scalar(&proof.challenge);
                let c = if generation == Generation::V2 { c } else { group.negate(&c) };
                let (key, h) = (statement.element(&proof.key), proof.commitment.as_ref().map(|h| statement.element(h)));
                let equation = statement.equation(h, [(g, scalar(&proof.response)), (key.into(), c)]);
                rows.push((guardian, j, proof, key, equation));
            }
        }
        let first_keys = rows.iter().filter(|&&(_, j, ..)| j == 0).map(|&(.., key, _)| key);
        let product = statement.products(Layout::from_iter([first_keys])).at(0);
        let outcome = worker.judge(&statement)?;

        let mut findings = Findings::default();
        for (guardian, j, proof, key, equation) in rows {
            let because = |reason| move || (format!("{} / coefficient {j}", guardian.id), reason);
            findings.judge(KEY_MEMBERS, outcome.is_member(key), because("the commitment is not in the group"));
            findings.judge(KEY_RANGE, self.0.below_q(&proof.response), because("the response is not below q"));
            let challenge = |h| self.0.transcript().key_challenge(guardian.x, j, &proof.key, h) == proof.challenge;
            let (challenge, holds) = (outcome.left(equation).map(challenge), outcome.holds(equation));
            if generation == Generation::V1 {
                findings.judge(KEY_CHALLENGE, challenge, because("the challenge is not H(K_ij, h)"));
                findings.judge(KEY_EQUATION, holds, because("g^u is not h·K_ij^c"));
            } else {
                let verifies = holds.map(|holds| holds && challenge == Some(true));
                findings.judge(KEY_CHALLENGE, verifies, because("the proof of knowledge does not verify"));
            }
            if generation != Generation::V1 && j == 0 {
                findings.judge(KEY_NOT_ONE, *proof.key != group.identity(), because("the key is 1"));
            }
        }
        let because = |reason| move || ("joint key", reason);
        // From 1.91 on a count t is encoded as K^t, so under K = 1 every result has a proof.
        if generation != Generation::V1 {
            findings.judge(KEY_NOT_ONE, *context.joint_key != group.identity(), because("the key is 1"));
        }
        let is_product = *context.joint_key == *outcome.value(product);
        findings.judge(JOINT_KEY, is_product, because("it is not the product of the guardians' keys"));
        Ok(findings)
    }
}
