//! The merge of the ballot stage, and the checks across ballots: nothing twice, and the right ones opened.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use proofmill_formats::electionguard::{Ciphertext, State};
use proofmill_formats::table::Element;
use proofmill_kernels::Group;

use super::ballots::{Fingerprint, Partial, Summary};
use super::checks::*;
use super::election::Rules;
use crate::Result;
use crate::report::{Audit, CheckId, Findings, Item};
use crate::spool::{Sorter, Spool, Ticket};

/// What the ballot stage leaves. Memory grows with the ballots, but not with their selections.
pub struct Ledger {
    /// In the order in which shards happened to finish, which nothing in the report may depend on.
    pub ballots: Vec<Summary>,
    pub contests: u64,
    pub selections: u64,
    /// The product over the cast ballots, by slot.
    pub totals: BTreeMap<u32, Ciphertext>,
    /// The slots with a factor outside the group. Their product need not be defined, so no tally is blamed for it.
    pub tainted: BTreeSet<u32>,
    /// Whether a ballot's file is malformed. What depends on all ballots then cannot be blamed on anyone else.
    pub has_gaps: bool,
    pub spool: Spool,
    /// Each α, with its ballot and slot.
    sightings: Sorter<(Fingerprint, u32, Option<u32>)>,
    challenged: Vec<(usize, Ticket)>,
    openings: Vec<(String, Ticket)>,
    has_unreadable_opening: bool,
}

/// A challenged ballot, and where its ciphertexts and its opening are.
pub struct Opened {
    pub ballot: usize,
    pub sealed: Ticket,
    pub opening: Ticket,
}

impl Default for Ledger {
    fn default() -> Self {
        let (ballots, totals, tainted, spool, challenged, openings, has_unreadable_opening) = Default::default();
        let (contests, selections, has_gaps, sightings) = (0, 0, false, Sorter::new(1 << 21));
        Self {
            ballots,
            contests,
            selections,
            totals,
            tainted,
            has_gaps,
            spool,
            sightings,
            challenged,
            openings,
            has_unreadable_opening,
        }
    }
}

impl Ledger {
    pub fn merge(&mut self, partial: Partial, group: &Group, audit: &mut Audit) -> Result<()> {
        audit.add(partial.findings)?;
        for Summary { id, state, code, .. } in &partial.ballots {
            audit.enrol(id, state.name(), &const_hex::encode_upper(code))?;
        }
        let first = self.ballots.len();
        self.ballots.extend(partial.ballots);
        self.contests += partial.contests;
        self.selections += partial.selections.len() as u64;
        self.sightings
            .extend(partial.selections.into_iter().map(|(x, ballot, slot)| (x, first as u32 + ballot, slot)))?;
        for (slot, part) in partial.totals {
            let times = |x: &mut Element, factor: &Element| x.0 = group.multiply(x, factor);
            let multiply = |total: &mut Ciphertext| {
                times(&mut total.alpha, &part.alpha);
                times(&mut total.beta, &part.beta);
            };
            self.totals.entry(slot).and_modify(multiply).or_insert(part);
        }
        self.tainted.extend(partial.tainted);
        for (ballot, sealed) in partial.challenged {
            self.challenged.push((first + ballot as usize, self.spool.put(&sealed)?));
        }
        for opening in partial.openings {
            let ticket = self.spool.put(&opening)?;
            self.openings.push((opening.id, ticket));
        }
        self.has_gaps |= partial.has_unreadable_ballot;
        self.has_unreadable_opening |= partial.has_unreadable_opening;
        Ok(())
    }

    pub fn count(&self, state: State) -> u64 {
        self.ballots.iter().filter(|ballot| ballot.state == state).count() as u64
    }

    /// Nothing tells a copy from its original, so all that share an id, a code or an α fail.
    pub fn check_uniqueness(&mut self, rules: &Rules, audit: &mut Audit) -> Result<()> {
        let ballots = &self.ballots;
        let by_id = ballots.iter().map(|ballot| (&ballot.id, &*ballot.id, None)).sorted_unstable();
        judge_repeats(UNIQUE_ID, by_id, rules, audit, |_| "another ballot has the same id".to_owned())?;
        let by_code = ballots.iter().map(|ballot| (&ballot.code, &*ballot.id, None)).sorted_unstable();
        judge_repeats(UNIQUE_CODE, by_code, rules, audit, |other| format!("ballot {other} has the same code"))?;
        std::mem::replace(&mut self.sightings, Sorter::new(1)).drain(|sorted| {
            let by_alpha = sorted.map(|(alpha, ballot, slot)| (alpha, &*ballots[ballot as usize].id, slot));
            let reason = |other: &str| format!("its α occurs again on ballot {other}");
            judge_repeats(UNIQUE_CIPHERTEXT, by_alpha, rules, audit, reason)
        })
    }

    /// Pairs each challenged ballot with its opening. Before the tally, an opening may still be to come.
    pub fn pair_openings(&self, tallied: bool, findings: &mut Findings) -> Vec<Opened> {
        let mut by_id: BTreeMap<&str, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for &(ballot, sealed) in &self.challenged {
            by_id.entry(&self.ballots[ballot].id).or_default().0.push((ballot, sealed));
        }
        for (id, opening) in &self.openings {
            by_id.entry(id).or_default().1.push(*opening);
        }
        let mut pairs = Vec::new();
        for (id, (ballots, openings)) in by_id {
            let (passed, reason) = match (&ballots[..], &openings[..]) {
                (&[(ballot, sealed)], &[opening]) => {
                    pairs.push(Opened { ballot, sealed, opening });
                    (Some(true), "")
                }
                ([], _) => ((!self.has_gaps).then_some(false), "it is opened, but no challenged ballot has this id"),
                (_, []) => {
                    let excused = !tallied || self.has_unreadable_opening;
                    ((!excused).then_some(false), "it is challenged, but not opened")
                }
                (_, [_]) => (None, ""),
                _ => (Some(false), "it is opened more than once"),
            };
            findings.judge(OPENED_SET, passed, || (Item::subject(id), reason));
        }
        pairs
    }
}

/// Fails every entry whose key is not its own. The entries are sorted by key, and each has a ballot's id and maybe a
/// slot. `reason` is given the first other ballot with that key.
fn judge_repeats<'a, Key: PartialEq + Clone>(
    check: CheckId,
    sorted: impl Iterator<Item = (Key, &'a str, Option<u32>)>,
    rules: &Rules,
    audit: &mut Audit,
    reason: impl Fn(&str) -> String,
) -> Result<()> {
    let mut entries = Vec::new();
    for (_, group) in &sorted.chunk_by(|(key, ..)| key.clone()) {
        entries.clear();
        entries.extend(group.map(|(_, id, slot)| (id, slot)));
        entries.sort_unstable();
        for (index, &(id, slot)) in entries.iter().enumerate() {
            let item = || match slot.map(|slot| &rules.slots[slot as usize]) {
                Some((contest, selection)) => Item::subject(id).part(contest).part(selection),
                None => Item::subject(id),
            };
            let describe = || (item(), reason(entries[usize::from(index == 0)].0));
            audit.with(|findings| findings.judge(check, entries.len() == 1, describe))?;
        }
    }
    Ok(())
}
