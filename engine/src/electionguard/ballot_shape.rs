//! A ballot against the manifest, and its hashes up to the confirmation code.

use itertools::Itertools;
use proofmill_formats::electionguard::Generation;
use proofmill_formats::table::{Word, stated};

use super::ballots::Batch;
use super::checks::*;
use super::election::ContestRules;
use super::transcript::HashedSelection;
use crate::report::Findings;

impl Batch<'_> {
    pub fn check_shape(&self, ballot: usize, findings: &mut Findings) {
        let (generation, context) = (self.election.setting.generation(), &self.election.setting.context);
        let election = if generation == Generation::V2 { context.extended_hash } else { context.manifest_hash };
        findings.judge(ELECTION_ID, self.ballots.election.value(ballot) == election, || {
            (self.ballot_name(ballot), "it carries the hash of another election")
        });
        findings.flaw(STYLE, self.style_flaw(ballot), || self.ballot_name(ballot));
        if generation == Generation::V2 {
            findings.pass_if(PREENCRYPTED, !self.ballots.preencrypted.value(ballot), || self.ballot_name(ballot));
            return;
        }

        let (contests, selections) = (&self.ballots.contests.items, &self.ballots.contests.items.selections.items);
        let reason = "the description hash is not that of the manifest's entry";
        for contest in self.ballots.contests.of(ballot) {
            let Some(rules) = self.rules[contest] else { continue };
            let matches = |column, row, hash: &Option<Word>| stated(column, row) == hash.as_ref().map(|hash| &hash[..]);
            let described = matches(&contests.description_hash, contest, &rules.description_hash);
            findings.judge(DESCRIPTION_HASH, described, || (self.contest_name(contest), reason));
            for selection in contests.selections.of(contest) {
                let Some(rules) = rules.selections.get(selections.id.value(selection)) else { continue };
                let described = matches(&selections.description_hash, selection, &rules.description_hash);
                findings.judge(DESCRIPTION_HASH, described, || (self.selection_name(selection), reason));
            }
        }
    }

    /// A ballot has each contest of its style once, and nothing else.
    fn style_flaw(&self, ballot: usize) -> Option<String> {
        let (name, rows) = (self.ballots.style.value(ballot), self.ballots.contests.of(ballot));
        let Some(style) = self.election.rules.styles.get(name) else {
            return Some(format!("the manifest has no style {name}"));
        };
        let contests = &self.ballots.contests.items;
        if let Some(id) = rows.clone().map(|row| contests.id.value(row)).duplicates().next() {
            return Some(format!("contest {id} occurs twice"));
        }
        let ordered = self.election.setting.generation() != Generation::V1;
        let contest_flaw = |row: usize| {
            let flaw = match self.rules[row].filter(|rules| style.districts.contains(&rules.district)) {
                None => format!("it is not in style {name}"),
                Some(rules) if ordered && rules.order != contests.order.value(row) => {
                    "its sequence order is wrong".to_owned()
                }
                Some(rules) => self.selections_flaw(row, rules)?,
            };
            Some(format!("contest {}: {flaw}", contests.id.value(row)))
        };
        rows.clone().find_map(contest_flaw).or_else(|| {
            let complete = rows.len() == style.contests;
            (!complete).then(|| format!("it has {} of the {} contests of style {name}", rows.len(), style.contests))
        })
    }

    /// A contest has each of the manifest's selections once, and in 1.0 placeholders, whose ids are their own.
    fn selections_flaw(&self, contest: usize, rules: &ContestRules) -> Option<String> {
        let list = &self.ballots.contests.items.selections;
        let (rows, selections) = (list.of(contest), &list.items);
        if let Some(id) = rows.clone().map(|row| selections.id.value(row)).duplicates().next() {
            return Some(format!("selection {id} occurs twice"));
        }
        // Only dialect 1.0 hashes a selection's id. Later, its order is all that ties a vote to its label.
        let v1 = self.election.setting.generation() == Generation::V1;
        let mut real = 0;
        for row in rows {
            let id = selections.id.value(row);
            match (rules.selections.get(id), selections.placeholder.value(row)) {
                (None, true) if v1 => {}
                (None, _) => return Some(format!("the manifest has no selection {id}")),
                (Some(_), true) => return Some(format!("selection {id} is marked as a placeholder")),
                (Some(rules), false) if v1 || rules.order == selections.order.value(row) => real += 1,
                (Some(_), false) => return Some(format!("the sequence order of selection {id} is wrong")),
            }
        }
        (real != rules.selections.len()).then(|| format!("it has {real} of {} selections", rules.selections.len()))
    }

    /// Each hash is recomputed from the ciphertexts up, and the stated ones are only compared.
    pub fn check_hashes(&self, ballot: usize, findings: &mut Findings) {
        let (transcript, ballots) = (self.election.setting.transcript(), self.ballots);
        let contests = &ballots.contests.items;
        let mut rows = ballots.contests.of(ballot).collect_vec();
        if transcript.generation != Generation::V2 {
            rows.sort_by_key(|&row| contests.order.value(row));
        }
        let (hashes, flaws): (Vec<Word>, Vec<Option<String>>) = rows.iter().map(|&row| self.contest_hash(row)).unzip();

        let (id, manifest_hash) = (ballots.id.value(ballot), ballots.election.value(ballot));
        let hash = transcript.ballot_hash(id, manifest_hash, &hashes, ballots.code_aux.value(ballot));
        let code = transcript.code(ballots.code_seed.value(ballot), ballots.timestamp.value(ballot), hash);
        let mut flaw = if stated(&ballots.hash, ballot).is_some_and(|stated| stated != hash) {
            Some("the ballot's hash is not the hash of its contests".to_owned())
        } else {
            (ballots.code.value(ballot) != code).then(|| "the confirmation code does not follow from it".to_owned())
        };
        for (row, contest_flaw) in rows.into_iter().zip(flaws).rev() {
            match transcript.generation {
                Generation::V1 => {
                    flaw = contest_flaw.map(|flaw| format!("contest {}: {flaw}", contests.id.value(row))).or(flaw);
                }
                _ => findings.flaw(CONTEST_HASH, contest_flaw, || self.contest_name(row)),
            }
        }
        findings.flaw(CODE, flaw, || self.ballot_name(ballot));
    }

    /// A contest's hash, and the first stated hash in it that differs.
    fn contest_hash(&self, contest: usize) -> (Word, Option<String>) {
        let (transcript, contests) = (self.election.setting.transcript(), &self.ballots.contests.items);
        let selections = &contests.selections.items;
        let mut flaw = None;
        let hashed = contests.selections.of(contest).sorted_by_key(|&row| selections.order.value(row)).map(|row| {
            let (id, ciphertext) =
                (selections.id.value(row), [selections.alpha.value(row), selections.beta.value(row)]);
            let description_hash = selections.description_hash.value(row);
            let hash = transcript.selection_hash(&HashedSelection { id, description_hash, ciphertext });
            if hash.is_some_and(|hash| selections.hash.value(row) != hash) {
                flaw.get_or_insert_with(|| format!("the hash of selection {id} is not the hash of its ciphertext"));
            }
            (ciphertext, hash)
        });
        let (id, order) = (contests.id.value(contest), contests.order.value(contest));
        let hash = transcript.contest_hash(id, order, contests.description_hash.value(contest), &hashed.collect_vec());
        let wrong = contests.hash.value(contest) != hash;
        (hash, flaw.or_else(|| wrong.then(|| "the contest's hash is not the hash of its selections".to_owned())))
    }
}
