//! What an audit found, from one shard's [`Findings`] to the final [`Report`].

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::job::Session;
use crate::spool::Sorter;
use crate::{Error, Result, VERSION};

/// A report lists at most this many failures. The rest go to a file.
pub const LISTED_FAILURES: usize = 10_000;

/// A check's place in its protocol's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckId(pub u16);

impl CheckId {
    pub fn all(checks: RangeInclusive<CheckId>) -> impl Iterator<Item = CheckId> {
        (checks.start().0..=checks.end().0).map(CheckId)
    }
}

/// A check as the report names it.
#[derive(Debug, Clone, Copy)]
pub struct Check {
    pub key: CheckId,
    pub id: &'static str,
    pub title: &'static str,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    /// Items that passed or failed.
    pub checked: u64,
    pub failed: u64,
    /// Items that could not be judged.
    pub unchecked: u64,
}

/// Counts and failures. They add up in any order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    counts: Vec<Count>,
    /// Item, check and reason, which is the report's order.
    failures: Vec<(String, CheckId, String)>,
}

impl Findings {
    /// Records whether one item passed, or with `None` that it could not be judged. `describe` gives the item's name
    /// and the reason, if it failed.
    pub fn judge<I: Into<String>, R: Into<String>>(
        &mut self,
        check: CheckId,
        passed: impl Into<Option<bool>>,
        describe: impl FnOnce() -> (I, R),
    ) {
        let count = self.count(check);
        match passed.into() {
            None => count.unchecked += 1,
            Some(true) => count.checked += 1,
            Some(false) => {
                count.checked += 1;
                count.failed += 1;
                let (item, reason) = describe();
                self.failures.push((item.into(), check, reason.into()));
            }
        }
    }

    /// Records one item, which failed if it has a flaw.
    pub fn flaw(&mut self, check: CheckId, flaw: Option<String>, item: impl FnOnce() -> String) {
        self.judge(check, flaw.is_none(), || (item(), flaw.unwrap_or_default()));
    }

    pub fn pass(&mut self, check: CheckId) {
        self.count(check).checked += 1;
    }

    /// Passes one item if `proven`. Otherwise it is not wrong, but cannot be vouched for.
    pub fn pass_if(&mut self, check: CheckId, proven: bool) {
        if proven { self.pass(check) } else { self.skip(check) }
    }

    /// Records one item that could not be judged.
    pub fn skip(&mut self, check: CheckId) {
        self.count(check).unchecked += 1;
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.add_counts(&other.counts);
        self.failures.extend(other.failures);
        self
    }

    fn add_counts(&mut self, counts: &[Count]) {
        for (check, added) in counts.iter().enumerate() {
            let count = self.count(CheckId(check as u16));
            count.checked += added.checked;
            count.failed += added.failed;
            count.unchecked += added.unchecked;
        }
    }

    fn count(&mut self, check: CheckId) -> &mut Count {
        let index = usize::from(check.0);
        if index >= self.counts.len() {
            self.counts.resize(index + 1, Count::default());
        }
        &mut self.counts[index]
    }
}

/// An audit under way. However many failures it is given, its memory is bounded.
pub struct Audit {
    pub format: String,
    pub election: String,
    pub limits: Vec<&'static str>,
    pub counts: BTreeMap<&'static str, u64>,
    pub warnings: Vec<String>,
    pub result: serde_json::Value,
    catalogue: Vec<Check>,
    finished: BTreeSet<CheckId>,
    totals: Findings,
    failures: Sorter<(String, CheckId, String)>,
}

impl Audit {
    pub fn new(format: &str, election: String, catalogue: Vec<Check>) -> Self {
        Self {
            format: format.to_owned(),
            election,
            limits: Vec::new(),
            counts: BTreeMap::new(),
            warnings: Vec::new(),
            result: serde_json::Value::Null,
            catalogue,
            finished: BTreeSet::new(),
            totals: Findings::default(),
            failures: Sorter::new(1 << 17),
        }
    }

    pub fn add(&mut self, findings: Findings) -> Result<()> {
        self.totals.add_counts(&findings.counts);
        self.failures.extend(findings.failures)
    }

    /// Adds what `judge` finds.
    pub fn with(&mut self, judge: impl FnOnce(&mut Findings)) -> Result<()> {
        judge(&mut self.totals);
        self.failures.extend(self.totals.failures.drain(..))
    }

    pub fn count(&mut self, check: CheckId) -> Count {
        *self.totals.count(check)
    }

    /// Declares that these checks have seen all their items. No check passes without that.
    pub fn finish(&mut self, checks: RangeInclusive<CheckId>) {
        self.finished.extend(CheckId::all(checks));
    }

    /// Fails closed unless each of the checks was given exactly `rows` items.
    pub fn expect_rows(&mut self, checks: &[CheckId], rows: u64) -> Result<()> {
        for check in self.catalogue.iter().filter(|check| checks.contains(&check.key)) {
            let count = self.totals.count(check.key);
            let judged = count.checked + count.unchecked;
            if judged != rows {
                return Err(Error::Internal(format!("check {} saw {judged} of {rows} rows", check.id)));
            }
        }
        Ok(())
    }

    pub fn into_report(mut self, digest: String, session: &Session) -> Result<Report> {
        let ids: BTreeMap<CheckId, &str> = self.catalogue.iter().map(|check| (check.key, check.id)).collect();
        let mut used = (0..).map(CheckId).zip(&self.totals.counts).filter(|(_, count)| **count != Count::default());
        if let Some((key, _)) = used.find(|(key, _)| !ids.contains_key(key)) {
            return Err(Error::Internal(format!("{key:?} is not a check of {}", self.format)));
        }
        let summarise = |check: &Check| {
            let count = *self.totals.count(check.key);
            let status = match count {
                Count { failed: 1.., .. } => Status::Failed,
                Count { unchecked: 0, .. } if self.finished.contains(&check.key) => Status::Passed,
                _ => Status::NotChecked,
            };
            CheckResult { id: check.id, title: check.title, status, count }
        };
        let checks: Vec<CheckResult> = self.catalogue.iter().map(summarise).collect();
        let verdict = match checks.iter().map(|check| check.status).max() {
            Some(Status::Passed) => Verdict::Valid,
            Some(Status::Failed) => Verdict::Invalid,
            Some(Status::NotChecked) | None => Verdict::Incomplete,
        };
        let (failures, more_failures) = self.failures.drain(|sorted| {
            let mut sorted =
                sorted.map(|(item, check, reason)| Failure { check: ids[&check], item, reason }).peekable();
            let listed = sorted.by_ref().take(LISTED_FAILURES).collect();
            let more = sorted.peek().is_some().then(|| write_overflow(sorted, session.options().failures.as_deref()));
            Ok((listed, more.transpose()?))
        })?;
        let work = session.work();
        Ok(Report {
            verdict,
            format: self.format,
            election: self.election,
            version: VERSION,
            backend: work.backend(),
            digest,
            limits: self.limits,
            counts: self.counts,
            checks,
            failures,
            more_failures,
            warnings: self.warnings.into_iter().chain(work.warnings).collect(),
            result: self.result,
            devices: work.devices,
            seconds: work.seconds,
            reading_seconds: work.reading_seconds,
        })
    }
}

/// Writes one JSON object a line, to `path` or else to a new temporary file.
fn write_overflow(failures: impl Iterator<Item = Failure>, path: Option<&Path>) -> Result<Overflow> {
    let folder = path.map_or_else(std::env::temp_dir, |path| path.with_file_name("."));
    let write = || -> io::Result<Overflow> {
        let file: NamedTempFile =
            tempfile::Builder::new().prefix("proofmill-failures-").suffix(".jsonl").tempfile_in(&folder)?;
        let (mut writer, mut count) = (BufWriter::new(file), 0);
        for failure in failures {
            serde_json::to_writer(&mut writer, &failure)?;
            writer.write_all(b"\n")?;
            count += 1;
        }
        let file = writer.into_inner()?;
        let path = match path {
            Some(path) => file.persist(path).map(|_| path.to_owned())?,
            None => file.keep()?.1,
        };
        Ok(Overflow { count, path })
    };
    Ok(write().map_err(|error| proofmill_formats::Error::io(path.unwrap_or(&folder).display(), error))?)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Valid,
    Invalid,
    Incomplete,
}

/// In the order of their weight on the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    NotChecked,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CheckResult {
    pub id: &'static str,
    pub title: &'static str,
    pub status: Status,
    #[serde(flatten)]
    pub count: Count,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub check: &'static str,
    pub item: String,
    pub reason: String,
}

/// The failures that the report does not list.
#[derive(Debug, Clone, Serialize)]
pub struct Overflow {
    pub count: u64,
    pub path: PathBuf,
}

/// What one device did.
#[derive(Debug, Clone, Serialize)]
pub struct DeviceWork {
    pub name: String,
    pub backend: String,
    pub shards: u64,
    pub bytes: u64,
}

/// The outcome of an audit. `docs/report.md` describes each field.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub format: String,
    pub election: String,
    pub version: &'static str,
    pub backend: String,
    pub digest: String,
    pub limits: Vec<&'static str>,
    pub counts: BTreeMap<&'static str, u64>,
    pub checks: Vec<CheckResult>,
    pub failures: Vec<Failure>,
    pub more_failures: Option<Overflow>,
    pub warnings: Vec<String>,
    pub result: serde_json::Value,
    pub devices: Vec<DeviceWork>,
    pub seconds: f64,
    pub reading_seconds: f64,
}
