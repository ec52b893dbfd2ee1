//! What a run step or a merge finds: counts for each check, and a note for each item that did not pass.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A check's place in its protocol's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckId(pub u16);

impl CheckId {
    pub fn all(checks: RangeInclusive<CheckId>) -> impl Iterator<Item = CheckId> {
        (checks.start().0..=checks.end().0).map(CheckId)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    /// Items that passed or failed.
    pub checked: u64,
    pub failed: u64,
    /// Items that could not be judged.
    pub unchecked: u64,
}

/// The name of something that is checked. A plain string names a part of the record as a whole.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub(super) text: String,
    /// The length of the subject's name, with which the text starts.
    subject_bytes: Option<usize>,
}

impl Item {
    /// Something that gets a verdict of its own, such as a ballot, by the record's own name for it.
    pub fn subject(name: &str) -> Self {
        Self { text: name.to_owned(), subject_bytes: Some(name.len()) }
    }

    pub fn part(&self, name: impl std::fmt::Display) -> Self {
        Self { text: format!("{} / {name}", self.text), ..*self }
    }

    pub(super) fn subject_name(&self) -> Option<&str> {
        self.text.get(..self.subject_bytes?)
    }
}

impl From<String> for Item {
    fn from(text: String) -> Self {
        Self { text, subject_bytes: None }
    }
}

impl From<&str> for Item {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Item> for Item {
    fn from(item: &Item) -> Self {
        item.clone()
    }
}

/// Findings add up in any order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub(super) counts: Vec<Count>,
    /// With the reason for a failure, or none for an item that could not be judged.
    pub(super) notes: Vec<(Item, CheckId, Option<String>)>,
}

impl Findings {
    /// Records whether one item passed, or with `None` that it could not be judged. `describe` gives the item's name,
    /// and the reason in case it failed.
    pub fn judge<I: Into<Item>, R: Into<String>>(
        &mut self,
        check: CheckId,
        passed: impl Into<Option<bool>>,
        describe: impl FnOnce() -> (I, R),
    ) {
        let (passed, count) = (passed.into(), self.count(check));
        count.checked += u64::from(passed.is_some());
        count.unchecked += u64::from(passed.is_none());
        count.failed += u64::from(passed == Some(false));
        if passed != Some(true) {
            let (item, reason) = describe();
            self.notes.push((item.into(), check, passed.map(|_| reason.into())));
        }
    }

    /// Records one item, which failed if it has a flaw.
    pub fn flaw<I: Into<Item>>(&mut self, check: CheckId, flaw: Option<String>, item: impl FnOnce() -> I) {
        self.judge(check, flaw.is_none(), || (item(), flaw.unwrap_or_default()));
    }

    /// Passes one item if it is `proven`. Otherwise it is not wrong, but cannot be vouched for.
    pub fn pass_if<I: Into<Item>>(&mut self, check: CheckId, proven: bool, item: impl FnOnce() -> I) {
        self.judge(check, proven.then_some(true), || (item(), ""));
    }

    pub fn pass(&mut self, check: CheckId, items: usize) {
        self.count(check).checked += items as u64;
    }

    pub fn all_passed(&self) -> bool {
        self.counts.iter().all(|count| count.failed + count.unchecked == 0)
    }

    /// The first failure, with the part of the subject that it is about; or else the first check that was not made.
    pub fn first_flaw(&self) -> Option<(CheckId, String)> {
        let (item, check, reason) = self.notes.iter().min_by_key(|(_, _, reason)| reason.is_none())?;
        let part = item.text[item.subject_bytes.unwrap_or(0)..].trim_start_matches([' ', '/']);
        let reason = reason.as_deref().unwrap_or("it could not be checked");
        Some((*check, if part.is_empty() { reason.to_owned() } else { format!("{part}: {reason}") }))
    }

    /// The first flaw of each subject that has one, by its name.
    pub fn objections(self) -> Result<HashMap<String, (CheckId, String)>> {
        let mut subjects: HashMap<String, Findings> = HashMap::new();
        for note in self.notes {
            let name =
                note.0.subject_name().ok_or_else(|| Error::Internal(format!("{} is no subject", note.0.text)))?;
            subjects.entry(name.to_owned()).or_default().notes.push(note);
        }
        Ok(subjects.into_iter().filter_map(|(name, findings)| Some((name, findings.first_flaw()?))).collect())
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (check, added) in (0..).map(CheckId).zip(other.counts) {
            let count = self.count(check);
            count.checked += added.checked;
            count.failed += added.failed;
            count.unchecked += added.unchecked;
        }
        self.notes.extend(other.notes);
        self
    }

    pub(super) fn count(&mut self, check: CheckId) -> &mut Count {
        let index = usize::from(check.0);
        if index >= self.counts.len() {
            self.counts.resize(index + 1, Count::default());
        }
        &mut self.counts[index]
    }
}
