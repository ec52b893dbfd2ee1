//! A verdict for each subject of a record, such as each ballot.

use std::collections::BTreeMap;

use itertools::Itertools;
use proofmill_formats::verdicts::{Row, VerdictWriter};
use serde::{Deserialize, Serialize};

use super::{CheckId, tracker};
use crate::Result;
use crate::job::Options;
use crate::spool::Sorter;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Entry {
    /// With its state and its tracker.
    Enrolled(String, String),
    Failed(CheckId),
    Unchecked(CheckId),
}

pub(super) struct Verdicts {
    writer: Option<VerdictWriter>,
    /// The trackers that are looked up, in the order of asking, and the rows that have each.
    asked: Vec<String>,
    found: BTreeMap<String, Vec<Row>>,
    entries: Sorter<(String, Entry)>,
}

impl Verdicts {
    /// Nothing, unless a table is to be written or trackers are looked up.
    pub(super) fn new(options: &Options) -> Result<Option<Self>> {
        let asked: Vec<String> = options.trackers.iter().map(|typed| tracker::read(typed)).try_collect()?;
        let found = BTreeMap::from_iter(asked.iter().map(|tracker| (tracker.clone(), Vec::new())));
        let writer = options.verdicts.as_deref().map(VerdictWriter::create).transpose()?;
        let wanted = writer.is_some() || !asked.is_empty();
        Ok(wanted.then(|| Self { writer, asked, found, entries: Sorter::new(1 << 18) }))
    }

    pub(super) fn enrol(&mut self, subject: &str, state: &str, tracker: &str) -> Result<()> {
        let wanted = self.writer.is_some() || self.found.contains_key(tracker);
        self.entries.extend(wanted.then(|| (subject.to_owned(), Entry::Enrolled(state.to_owned(), tracker.to_owned()))))
    }

    pub(super) fn mark(&mut self, subject: &str, check: CheckId, failed: bool) -> Result<()> {
        self.entries.extend([(subject.to_owned(), if failed { Entry::Failed(check) } else { Entry::Unchecked(check) })])
    }

    /// Writes one row for each name, in their order, and returns those of each tracker that was asked for. If
    /// `unproven`, none is valid.
    pub(super) fn finish(mut self, ids: &BTreeMap<CheckId, &'static str>, unproven: bool) -> Result<Vec<Vec<Row>>> {
        self.entries.drain(|sorted| {
            for (name, entries) in &sorted.dedup().chunk_by(|(name, _)| name.clone()) {
                let (mut row, mut enrolments) = (Row { name, ..Row::default() }, Vec::new());
                for (_, entry) in entries {
                    match entry {
                        Entry::Enrolled(state, tracker) => enrolments.push((state, tracker)),
                        Entry::Failed(check) => row.failed.push(ids[&check]),
                        Entry::Unchecked(check) => row.unchecked.push(ids[&check]),
                    }
                }
                row.verdict = match () {
                    () if !row.failed.is_empty() => "invalid",
                    () if unproven || enrolments.is_empty() || !row.unchecked.is_empty() => "incomplete",
                    () => "valid",
                };
                for (state, tracker) in enrolments {
                    let found = self.found.get_mut(&tracker);
                    (row.state, row.tracker) = (Some(state), Some(tracker));
                    found.into_iter().for_each(|rows| rows.push(row.clone()));
                }
                self.writer.as_mut().map(|writer| writer.push(row)).transpose()?;
            }
            Ok(())
        })?;
        self.writer.map(VerdictWriter::finish).transpose()?;
        Ok(self.asked.iter().map(|tracker| self.found[tracker].clone()).collect())
    }
}
