//! The tally against the cast ballots and the manifest. Its decryption is the business of [`super::openings`].

use std::collections::{BTreeMap, BTreeSet};

use itertools::{EitherOrBoth, Itertools};
use proofmill_formats::electionguard::{Coefficients, EncryptedTally, Opening, State};

use super::checks::*;
use super::decryption::lagrange_coefficients;
use super::election::{Election, Setting};
use super::hash::word;
use super::ledger::Ledger;
use super::openings::{Case, Subject, labels_flaw, manifest_labels, opened_labels, sealed_labels};
use crate::Result;
use crate::report::{Audit, Findings, Item, Question};

/// Contest id to selection id to count, as the record claims it.
pub fn result(questions: &[Question]) -> serde_json::Value {
    questions.iter().map(|it| (it.name.as_str(), serde_json::Value::from_iter(it.counts.iter().cloned()))).collect()
}

pub fn questions(tally: &Opening) -> Vec<Question> {
    let contests = tally.contests.iter().map(|contest| {
        Question::counted(contest.id.clone(), contest.selections.iter().map(|it| (it.id.clone(), it.count)))
    });
    contests.collect()
}

pub fn check_encrypted(election: &Election, ledger: &Ledger, tally: &EncryptedTally, audit: &mut Audit) -> Result<()> {
    let mut findings = Findings::default();
    let flaw = labels_flaw(&manifest_labels(&election.rules), tally.contests.iter().map(sealed_labels));
    findings.flaw(TALLY_LABELS, flaw, || "encrypted_tally.json");
    check_election(&election.setting, tally.election, "encrypted_tally.json", &mut findings);

    // A mismatch proves nothing about the tally if a ballot could not be read.
    let blame = |matches: bool| (matches || !ledger.has_gaps).then_some(matches);
    let one = election.setting.group.identity();
    for contest in &tally.contests {
        for selection in &contest.selections {
            let Some(slot) = election.rules.slot(&contest.id, &selection.id) else { continue };
            let (alpha, beta) = ledger.totals.get(&slot).map_or((&one, &one), |total| (&total.alpha.0, &total.beta.0));
            let because = |reason| move || (format!("tally / {} / {}", contest.id, selection.id), reason);
            let stated = &selection.ciphertext;
            let blame = |matches: bool| blame(matches).filter(|_| matches || !ledger.tainted.contains(&slot));
            findings.judge(
                TOTAL_A,
                blame(stated.alpha.0 == *alpha),
                because("A is not the product over the cast ballots"),
            );
            findings.judge(
                TOTAL_B,
                blame(stated.beta.0 == *beta),
                because("B is not the product over the cast ballots"),
            );
        }
    }
    audit.add(findings)?;

    let Some(listed) = &tally.cast_ballot_ids else { return Ok(()) };
    let cast = ledger.ballots.iter().filter(|ballot| ballot.state == State::Cast).map(|ballot| &*ballot.id);
    let listed = listed.iter().map(String::as_str).sorted_unstable();
    for pair in cast.sorted_unstable().merge_join_by(listed, Ord::cmp) {
        let (id, passed, reason) = match pair {
            EitherOrBoth::Both(id, _) => (id, Some(true), ""),
            EitherOrBoth::Left(id) => (id, Some(false), "it is cast, but the encrypted tally does not list it"),
            EitherOrBoth::Right(id) => (id, blame(false), "the encrypted tally lists it more often than it is cast"),
        };
        audit.with(|findings| findings.judge(CAST_IDS, passed, || (Item::subject(id), reason)))?;
    }
    Ok(())
}

pub fn check_counts(election: &Election, ledger: &Ledger, tally: &Opening, findings: &mut Findings) {
    let flaw = labels_flaw(&manifest_labels(&election.rules), tally.contests.iter().map(opened_labels));
    findings.flaw(TALLY_LABELS, flaw, || "tally.json");
    check_election(&election.setting, tally.election, "tally.json", findings);
    let cast = ledger.count(State::Cast);
    for contest in &tally.contests {
        let option_limit = election.rules.contests.get(&contest.id).map_or(1, |rules| rules.option_limit);
        for selection in &contest.selections {
            let within = selection.count <= cast.saturating_mul(option_limit.into());
            findings.judge(TALLY_BOUND, (within || !ledger.has_gaps).then_some(within), || {
                (
                    format!("tally / {} / {}", contest.id, selection.id),
                    format!("{cast} cast ballots cannot give the count"),
                )
            });
        }
    }
}

fn check_election(setting: &Setting, named: Option<[u8; 32]>, file: &str, findings: &mut Findings) {
    if let Some(named) = named {
        let reason = "it carries the hash of another election";
        findings.judge(ELECTION_ID, named == setting.context.extended_hash, || (file, reason));
    }
}

/// The published coefficients are those of the guardians who gave proofs: by id, or in 0.95 as a list in no fixed
/// order. Shares are interpolated with coefficients computed here, never with these.
pub fn check_coefficients(setting: &Setting, tally: &Opening, published: &Coefficients, findings: &mut Findings) {
    let selections = tally.contests.iter().flat_map(|contest| &contest.selections);
    let present_sets: BTreeSet<Vec<(u32, &String)>> = selections
        .map(|selection| {
            let gave_proof = |id: &String| selection.shares.iter().any(|s| s.guardian == *id && s.proof.is_some());
            setting.guardians.iter().filter(|g| gave_proof(&g.id)).map(|g| (g.x, &g.id)).sorted().collect()
        })
        .collect();
    for present in present_sets {
        let (xs, ids): (Vec<u32>, Vec<&String>) = present.into_iter().unzip();
        let matches = lagrange_coefficients(&xs, setting.group.order()).map(|expected| {
            let named = published.iter().any(|(name, _)| name.is_some());
            let expected = ids.iter().zip(&expected).map(|(&id, w)| (named.then(|| id.clone()), word(w)));
            expected.sorted().eq(published.iter().cloned().sorted())
        });
        let reason = || format!("these are not the coefficients of the present guardians {}", ids.iter().join(", "));
        findings.judge(LAGRANGE, matches, || ("coefficients.json", reason()));
    }
}

/// One case for each contest, so that a long tally is spread over shards.
pub fn cases(tally: Opening, encrypted: EncryptedTally) -> Vec<Case> {
    let mut sealed: BTreeMap<String, _> = encrypted.contests.into_iter().map(|c| (c.id.clone(), c)).collect();
    let case = |contest: proofmill_formats::electionguard::OpenedContest| Case {
        sealed: sealed.remove(&contest.id).into_iter().collect(),
        opening: Opening { id: String::new(), code: None, election: None, contests: vec![contest] },
        subject: Subject::Tally,
    };
    tally.contests.into_iter().map(case).collect()
}
