//! A verdict for each subject of a record, such as each ballot.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use proofmill_formats::verdicts::{Row, VerdictWriter};
use serde::{Deserialize, Serialize};

use super::CheckId;
use crate::Result;
use crate::spool::Sorter;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Entry {
    /// With its state and its tracker.
    Enrolled(String, String),
    Failed(CheckId),
    Unchecked(CheckId),
}

pub(super) struct Verdicts {
    writer: VerdictWriter,
    entries: Sorter<(String, Entry)>,
}

impl Verdicts {
    pub(super) fn new(path: &Path) -> Result<Self> {
        Ok(Self { writer: VerdictWriter::create(path)?, entries: Sorter::new(1 << 18) })
    }

    pub(super) fn enrol(&mut self, subject: &str, state: &str, tracker: &[u8]) -> Result<()> {
        self.entries.extend([(subject.to_owned(), Entry::Enrolled(state.to_owned(), const_hex::encode_upper(tracker)))])
    }

    pub(super) fn mark(&mut self, subject: &str, check: CheckId, failed: bool) -> Result<()> {
        self.entries.extend([(subject.to_owned(), if failed { Entry::Failed(check) } else { Entry::Unchecked(check) })])
    }

    /// One row for each name, in their order. If `unproven`, none is valid.
    pub(super) fn write(mut self, ids: &BTreeMap<CheckId, &'static str>, unproven: bool) -> Result<()> {
        self.entries.drain(|sorted| {
            for (name, entries) in &sorted.dedup().chunk_by(|(name, _)| name.clone()) {
                let mut row = Row { name, ..Row::default() };
                for (_, entry) in entries {
                    match entry {
                        Entry::Enrolled(state, tracker) => (row.state, row.tracker) = (Some(state), Some(tracker)),
                        Entry::Failed(check) => row.failed.push(ids[&check]),
                        Entry::Unchecked(check) => row.unchecked.push(ids[&check]),
                    }
                }
                row.verdict = match () {
                    () if !row.failed.is_empty() => "invalid",
                    () if unproven || row.state.is_none() || !row.unchecked.is_empty() => "incomplete",
                    () => "valid",
                };
                self.writer.push(row)?;
            }
            Ok(())
        })?;
        Ok(self.writer.finish()?)
    }
}
