//! The stage that holds each decryption against the ciphertexts that it claims to open.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use proofmill_formats::electionguard::{OpenedContest, Opening, SealedContest};
use proofmill_formats::table::Word;
use serde::{Deserialize, Serialize};

use super::ballots::Fingerprint;
use super::checks::*;
use super::decryption::{Decryptions, OPENED, TALLY};
use super::election::{Election, Rules};
use crate::Result;
use crate::job::{Shard, Stage, Worker};
use crate::report::{Findings, Item};

/// Each member is a [`Case`].
#[derive(Serialize, Deserialize)]
pub struct OpeningStage<'a>(pub Cow<'a, Election>);

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub opening: Opening,
    pub sealed: Vec<SealedContest>,
    pub subject: Subject,
}

#[derive(Serialize, Deserialize)]
pub enum Subject {
    /// Some contests of the tally. Its labels have been checked as a whole.
    Tally,
    Ballot {
        code: Word,
    },
}

impl Stage for OpeningStage<'_> {
    const NAME: &'static str = "checking decryptions";
    const UNIT: &'static str = "";
    /// With the fingerprints of the joint proofs' commitments.
    type Partial = (Findings, Vec<Fingerprint>);

    fn shard_bytes(&self) -> u64 {
        8 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let cases: Vec<Case> = shard.parse(|_, bytes| postcard::from_bytes(bytes))?.into_iter().try_collect()?;
        let (mut decryptions, mut findings) = (Decryptions::new(&self.0), Findings::default());
        for case in &cases {
            if let Subject::Ballot { code } = case.subject {
                check_opened_ballot(&self.0, case, code, &mut findings);
            }
            state(case, &mut decryptions, &mut findings);
        }
        let fingerprints = decryptions.conclude(&worker.judge(&decryptions.statement)?, &mut findings);
        Ok((findings, fingerprints))
    }
}

/// States every decryption for the ciphertext that the record committed to, whatever the decryption restates.
fn state<'a>(case: &'a Case, decryptions: &mut Decryptions<'a>, findings: &mut Findings) {
    let is_tally = matches!(case.subject, Subject::Tally);
    let (name, numbering) =
        if is_tally { ("tally".into(), &TALLY) } else { (Item::subject(&case.opening.id), &OPENED) };
    let ciphertexts_of = |sealed: &'a SealedContest| -> BTreeMap<&str, _> {
        sealed.selections.iter().map(|sealed| (&*sealed.id, &sealed.ciphertext)).collect()
    };
    let contests =
        BTreeMap::from_iter(case.sealed.iter().map(|sealed| (&*sealed.id, (sealed, ciphertexts_of(sealed)))));
    for contest in &case.opening.contests {
        let (item, found) = (name.part(&contest.id), contests.get(&*contest.id));
        let sealed = found.map(|&(sealed, _)| sealed);
        for selection in &contest.selections {
            let item = item.part(&selection.id);
            // A selection with no ciphertext has failed the check of labels.
            let Some(&ciphertext) = found.and_then(|(_, ciphertexts)| ciphertexts.get(&*selection.id)) else {
                findings.pass_if(numbering.value, false, || item);
                continue;
            };
            if let Some(restated) = &selection.restated {
                findings.judge(RESTATED, restated == ciphertext, || (&item, "it restates another ciphertext"));
            }
            decryptions.selection((&item, numbering), ciphertext, selection, findings);
        }
        if let Some(data) = &contest.data {
            if let Some(sealed) = sealed.filter(|_| !is_tally) {
                let same = sealed.data.as_ref() == Some(&data.restated);
                findings.judge(RESTATED, same, || (&item, "it restates other contest data"));
            }
            decryptions.contest_data((&item, numbering), data);
        } else if sealed.is_some_and(|sealed| sealed.data.is_some()) {
            // A ballot's contest data was left sealed. The encrypted tally has none.
            findings.pass_if(OPENED_DATA_CHALLENGE, false, || item);
        }
    }
}

fn check_opened_ballot(election: &Election, Case { opening, sealed, .. }: &Case, code: Word, findings: &mut Findings) {
    let ballot = Item::subject(&opening.id);
    if let Some(named) = opening.election {
        let reason = "its opening carries the hash of another election";
        findings.judge(ELECTION_ID, named == election.setting.context.extended_hash, || (&ballot, reason));
    }
    if let Some(named) = opening.code {
        findings.judge(RESTATED, named == code, || (&ballot, "its opening names another confirmation code"));
    }
    // Some writers open the placeholders too.
    let expected = sealed.iter().map(|contest| {
        (&*contest.id, contest.selections.iter().map(|selection| (&*selection.id, !selection.placeholder)).collect())
    });
    let flaw = labels_flaw(&expected.collect(), opening.contests.iter().map(opened_labels));
    findings.flaw(OPENED_LABELS, flaw, || &ballot);

    for contest in &opening.contests {
        let (item, rules) = (ballot.part(&contest.id), election.rules.contests.get(&contest.id));
        for selection in &contest.selections {
            findings.judge(OPENED_MARK, rules.map(|rules| selection.count <= rules.option_limit.into()), || {
                (item.part(&selection.id), format!("the mark is {}", selection.count))
            });
        }
        let is_real = |id: &String| rules.is_some_and(|rules| rules.selections.contains_key(id));
        let total: u128 = contest.selections.iter().filter(|s| is_real(&s.id)).map(|s| u128::from(s.count)).sum();
        let within = rules.map(|rules| total <= rules.limit.into());
        findings.judge(OPENED_TOTAL, within, || (item, format!("the marks add up to {total}")));
    }
}

/// By contest and selection: whether the selection must be there.
pub type Expected<'a> = BTreeMap<&'a str, BTreeMap<&'a str, bool>>;

/// A contest's id, whether it is misfiled, and its selections' ids.
pub type Labels<'a> = (&'a str, bool, Vec<&'a str>);

pub fn opened_labels(contest: &OpenedContest) -> Labels<'_> {
    (&contest.id, contest.misfiled, contest.selections.iter().map(|selection| &*selection.id).collect())
}

pub fn sealed_labels(contest: &SealedContest) -> Labels<'_> {
    (&contest.id, contest.misfiled, contest.selections.iter().map(|selection| &*selection.id).collect())
}

pub fn manifest_labels(rules: &Rules) -> Expected<'_> {
    let contests = rules.contests.iter();
    contests.map(|(id, contest)| (&**id, contest.selections.keys().map(|id| (&**id, true)).collect())).collect()
}

/// The first way in which the contests and selections are not the expected ones, each once.
pub fn labels_flaw<'a>(expected: &Expected, found: impl Iterator<Item = Labels<'a>>) -> Option<String> {
    let mut seen = BTreeSet::new();
    for (contest, misfiled, selections) in found {
        let Some(expected) = expected.get(contest) else { return Some(format!("contest {contest} does not belong")) };
        if !seen.insert(contest) {
            return Some(format!("contest {contest} occurs twice"));
        }
        if misfiled {
            return Some(format!("contest {contest}, or a selection in it, is listed under another id"));
        }
        let flaw = |selection: &str, flaw: &str| format!("selection {selection} of contest {contest} {flaw}");
        let present: BTreeSet<&str> = selections.iter().copied().collect();
        let missing = expected.iter().find(|&(id, &required)| required && !present.contains(id));
        let flaw = (selections.iter().find(|id| !expected.contains_key(*id)).map(|id| flaw(id, "does not belong")))
            .or_else(|| selections.iter().duplicates().next().map(|id| flaw(id, "occurs twice")))
            .or_else(|| missing.map(|(id, _)| flaw(id, "is missing")));
        if flaw.is_some() {
            return flaw;
        }
    }
    expected.keys().find(|contest| !seen.contains(*contest)).map(|contest| format!("contest {contest} is missing"))
}
