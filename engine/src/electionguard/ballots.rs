//! The stage that reads every ballot: its checks, its part of the tally, and what the merge must know about it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use arrow_array::Array;
use itertools::Itertools;
use proofmill_formats::electionguard::{
    Ballot, Ballots, Ciphertext, ContestData, Generation, Opening, Part, SealedContest, SealedSelection, State,
    Unreadable, classify,
};
use proofmill_formats::table::{Element, Word, stated};
use proofmill_kernels::Phase;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ballot_proofs::BallotProofs;
use super::checks::FORMAT;
use super::election::{ContestRules, Election};
use crate::Result;
use crate::job::{Shard, Stage, Worker};
use crate::report::{Findings, Item};
use crate::statement::{Layout, Row};

/// Tells elements apart: 128 bits of their SHA-256.
pub type Fingerprint = [u8; 16];

pub fn fingerprint(element: &[u8]) -> Fingerprint {
    *Sha256::digest(element).first_chunk().expect("a digest has 32 bytes")
}

/// Its members are the files of ballots and of their openings, and batches of ballots from a table.
#[derive(Serialize, Deserialize)]
pub struct BallotStage<'a>(pub Cow<'a, Election>);

#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    pub findings: Findings,
    pub ballots: Vec<Summary>,
    pub contests: u64,
    /// Of each selection: its α, its ballot among `ballots`, and its slot of the tally if it has one.
    pub selections: Vec<(Fingerprint, u32, Option<u32>)>,
    /// The product of the cast ciphertexts, for each slot that has any.
    pub totals: Vec<(u32, Ciphertext)>,
    /// The slots in which one of those ciphertexts is not in the group.
    pub tainted: Vec<u32>,
    /// The ciphertexts of each challenged ballot among `ballots`.
    pub challenged: Vec<(u32, Vec<SealedContest>)>,
    pub openings: Vec<Opening>,
    pub has_unreadable_ballot: bool,
    pub has_unreadable_opening: bool,
}

/// What the checks across ballots need.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: Box<str>,
    pub state: State,
    pub code: Word,
    /// What ties the ballot to the one before: its code seed, or in 2.0 the SHA-256 of its `code_baux`.
    pub link: Word,
    /// Its `code_baux` is long enough to hold a hash.
    pub long_aux: bool,
}

/// A batch of ballots beside the manifest.
pub struct Batch<'a> {
    pub election: &'a Election,
    pub ballots: &'a Ballots,
    /// The manifest's rules for each contest row, if it has any.
    pub rules: Vec<Option<&'a ContestRules>>,
    /// What findings call the ballots, if not by their ids.
    pub names: Option<&'a [&'a str]>,
}

impl Stage for BallotStage<'_> {
    const NAME: &'static str = "checking ballots";
    const UNIT: &'static str = "ballots";
    type Partial = Partial;

    /// Some 16,000 selections in 1.0, where all equations are batched, and 2,000 or more where some must be solved.
    fn shard_bytes(&self) -> u64 {
        match self.0.setting.generation() {
            Generation::V1 => 128 << 20,
            Generation::V1_91 => 20 << 20,
            Generation::V2 => 10 << 20,
        }
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Partial> {
        let syntax = self.0.setting.syntax;
        let files = shard.parse(|path, bytes| {
            let part = classify(path).map_or(Part::Ballot, |(_, part)| part);
            let read = match part {
                Part::Rows => Ok(File::Rows(Box::new(syntax.ballot_rows(path, bytes)?.1))),
                Part::Opened => syntax.opened_ballot(path, bytes).map(File::Opening),
                _ => syntax.ballot(path, bytes).map(File::Ballot),
            };
            let malformed = |Unreadable { name, flaw }| File::Malformed(part, name, format!("{path}: {flaw}"));
            Ok::<_, crate::Error>(read.unwrap_or_else(malformed))
        })?;
        let (mut partial, mut rows, mut batches) = (Partial::default(), Vec::new(), Vec::new());
        for file in files {
            match file? {
                File::Ballot(ballot) => rows.push(ballot),
                File::Rows(ballots) => batches.push(*ballots),
                File::Opening(opening) => partial.openings.push(opening),
                File::Malformed(part, name, reason) => {
                    partial.has_unreadable_ballot |= part == Part::Ballot;
                    partial.has_unreadable_opening |= part == Part::Opened;
                    partial.findings.judge(FORMAT, false, || (Item::subject(&name), reason));
                }
            }
        }
        batches.push(Ballots::new(&rows, syntax.element_bytes));
        drop(rows);
        let ballots = Ballots::concatenate(batches, syntax)?;
        partial.findings.pass(FORMAT, ballots.rows() + partial.openings.len());
        Batch::new(&self.0, &ballots).check(worker, partial)
    }

    fn items(partial: &Partial) -> Option<usize> {
        Some(partial.ballots.len())
    }
}

/// A member, read.
enum File {
    Ballot(Ballot),
    Rows(Box<Ballots>),
    Opening(Opening),
    /// With the ballot's name and the cause.
    Malformed(Part, String, String),
}

impl<'a> Batch<'a> {
    pub fn new(election: &'a Election, ballots: &'a Ballots) -> Self {
        let rules = ballots.contests.items.id.iter().map(|id| election.rules.contests.get(id?)).collect();
        Self { election, ballots, rules, names: None }
    }

    pub fn check(&self, worker: &Worker, mut partial: Partial) -> Result<Partial> {
        let (contests, selections) = (&self.ballots.contests, &self.ballots.contests.items.selections);
        let mut cast: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        let mut places = Vec::with_capacity(selections.total());
        for ballot in 0..self.ballots.rows() {
            for (contest, selection) in contests.of(ballot).flat_map(|c| selections.of(c).map(move |s| (c, s))) {
                let slot = self.slot(contest, selection);
                places.push((ballot as u32, slot));
                if let (Some(slot), State::Cast) = (slot, self.ballots.state(ballot)) {
                    cast.entry(slot).or_default().push(selection);
                }
            }
        }

        let (mut statement, g, key) = self.election.statement();
        let votes = [&selections.items.alpha, &selections.items.beta].map(|column| statement.elements(column));
        let proofs = BallotProofs::state(self, (&mut statement, g, key), votes);
        let totals = votes.map(|column| {
            statement.products(Layout::from_iter(cast.values().map(|rows| rows.iter().map(|&row| column.at(row)))))
        });
        let outcome = worker.judge(&statement)?;

        let each_ballot = (0..self.ballots.rows()).into_par_iter().fold(Findings::default, |mut findings, ballot| {
            self.check_shape(ballot, &mut findings);
            let _timer = Phase::Hashing.enter();
            self.check_hashes(ballot, &mut findings);
            proofs.check(&outcome, ballot, &mut findings);
            findings
        });
        partial.findings = partial.findings.merge(each_ballot.reduce(Findings::default, Findings::merge));

        let element = |row: Row| Element(outcome.value(row).to_vec());
        let total = |row| Ciphertext { alpha: element(totals[0].at(row)), beta: element(totals[1].at(row)) };
        partial.totals = cast.keys().enumerate().map(|(row, &slot)| (slot, total(row))).collect();
        let is_tainted = |row| totals.iter().any(|column| !outcome.is_member(column.at(row)));
        partial.tainted = cast.keys().enumerate().filter(|&(row, _)| is_tainted(row)).map(|(_, &slot)| slot).collect();
        let sighting = |(row, (ballot, slot))| (fingerprint(selections.items.alpha.value(row)), ballot, slot);
        partial.selections = places.into_par_iter().enumerate().map(sighting).collect();
        partial.contests = contests.total() as u64;
        partial.ballots = (0..self.ballots.rows()).map(|ballot| self.summary(ballot)).collect();
        let challenged = (0..self.ballots.rows()).filter(|&ballot| self.ballots.state(ballot) == State::Challenged);
        partial.challenged = challenged.map(|ballot| (ballot as u32, self.sealed(ballot))).collect();
        Ok(partial)
    }

    /// The slot of the tally that a selection counts in.
    fn slot(&self, contest: usize, selection: usize) -> Option<u32> {
        let selections = &self.ballots.contests.items.selections.items;
        let rules = self.rules[contest]?.selections.get(selections.id.value(selection))?;
        (!selections.placeholder.value(selection)).then_some(rules.slot)
    }

    fn summary(&self, ballot: usize) -> Summary {
        let Ballots { id, code, code_seed, code_aux, .. } = self.ballots;
        let link = stated(code_seed, ballot).map_or_else(|| Sha256::digest(code_aux.value(ballot)).into(), to_word);
        Summary {
            id: id.value(ballot).into(),
            state: self.ballots.state(ballot),
            code: to_word(code.value(ballot)),
            link,
            long_aux: code_aux.value(ballot).len() >= size_of::<Word>(),
        }
    }

    fn sealed(&self, ballot: usize) -> Vec<SealedContest> {
        let (contests, selections) = (&self.ballots.contests.items, &self.ballots.contests.items.selections.items);
        let selection = |row| SealedSelection {
            id: selections.id.value(row).to_owned(),
            placeholder: selections.placeholder.value(row),
            ciphertext: Ciphertext {
                alpha: Element(selections.alpha.value(row).to_vec()),
                beta: Element(selections.beta.value(row).to_vec()),
            },
        };
        let contest = |row| SealedContest {
            id: contests.id.value(row).to_owned(),
            misfiled: false,
            data: contests.data_c0.is_valid(row).then(|| ContestData {
                c0: Element(contests.data_c0.value(row).to_vec()),
                c1: contests.data_c1.value(row).to_vec().into(),
                c2: to_word(contests.data_c2.value(row)),
            }),
            selections: contests.selections.of(row).map(selection).collect(),
        };
        self.ballots.contests.of(ballot).map(contest).collect_vec()
    }

    pub fn ballot_name(&self, ballot: usize) -> Item {
        Item::subject(self.names.map_or_else(|| self.ballots.id.value(ballot), |names| names[ballot]))
    }

    pub fn contest_name(&self, contest: usize) -> Item {
        let contests = &self.ballots.contests;
        self.ballot_name(contests.owner(contest)).part(contests.items.id.value(contest))
    }

    pub fn selection_name(&self, selection: usize) -> Item {
        let selections = &self.ballots.contests.items.selections;
        self.contest_name(selections.owner(selection)).part(selections.items.id.value(selection))
    }
}

fn to_word(bytes: &[u8]) -> Word {
    bytes.try_into().expect("the column holds words")
}
