//! An audit under way, and how it becomes a report.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use proofmill_formats::sink::DraftFile;
use serde::Serialize;

use super::verdicts::Verdicts;
use super::{Check, CheckId, CheckResult, Count, Failure, Findings, Overflow, Question, Report, Status, Verdict};
use crate::job::Session;
use crate::spool::Sorter;
use crate::{Error, Result, VERSION};

/// A report lists at most this many failures. The rest go to a file.
pub const LISTED_FAILURES: usize = 10_000;
/// A warning names at most this many lost shards.
const LISTED_SHARDS: usize = 100;

/// However many failures it is given, its memory is bounded.
pub struct Audit {
    pub format: String,
    pub election: String,
    pub limits: Vec<&'static str>,
    pub counts: BTreeMap<&'static str, u64>,
    pub warnings: Vec<String>,
    pub result: serde_json::Value,
    pub tally: Vec<Question>,
    /// The checks without which no subject, such as a ballot, is proven valid.
    pub premises: Vec<CheckId>,
    /// Whether a check may fail on a sum over many shards, which no row confirms. The CPU then repeats what a GPU did.
    pub rests_on_sums: bool,
    catalogue: Vec<Check>,
    finished: BTreeSet<CheckId>,
    cut_short: bool,
    totals: Findings,
    /// Item, check and reason, which is the report's order.
    failures: Sorter<(String, CheckId, String)>,
    verdicts: Option<Verdicts>,
}

impl Audit {
    pub fn new(format: &str, election: String, catalogue: Vec<Check>, session: &Session) -> Result<Self> {
        // A file that cannot be written should be found out now, and not after hours.
        session.options().failures.as_deref().map(DraftFile::replacing).transpose()?;
        Ok(Self {
            format: format.to_owned(),
            election,
            limits: Vec::new(),
            counts: BTreeMap::new(),
            warnings: Vec::new(),
            result: serde_json::Value::Null,
            tally: Vec::new(),
            premises: Vec::new(),
            rests_on_sums: false,
            catalogue,
            finished: BTreeSet::new(),
            cut_short: false,
            totals: Findings::default(),
            failures: Sorter::new(1 << 17),
            verdicts: Verdicts::new(session.options())?,
        })
    }

    pub fn add(&mut self, findings: Findings) -> Result<()> {
        self.with(|totals| *totals = std::mem::take(totals).merge(findings))
    }

    /// Adds what `judge` finds.
    pub fn with(&mut self, judge: impl FnOnce(&mut Findings)) -> Result<()> {
        judge(&mut self.totals);
        for (item, check, reason) in self.totals.notes.drain(..) {
            if let (Some(verdicts), Some(subject)) = (&mut self.verdicts, item.subject_name()) {
                verdicts.mark(subject, check, reason.is_some())?;
            }
            self.failures.extend(reason.map(|reason| (item.text, check, reason)))?;
        }
        Ok(())
    }

    /// Whether anyone will read what [`Audit::enrol`] is told.
    pub fn wants_enrolment(&self) -> bool {
        self.verdicts.is_some()
    }

    /// Enters a subject in the table of verdicts, with its state and the tracker by which its owner knows it.
    pub fn enrol(&mut self, subject: &str, state: &str, tracker: &str) -> Result<()> {
        self.verdicts.as_mut().map_or(Ok(()), |verdicts| verdicts.enrol(subject, state, tracker))
    }

    pub fn count(&mut self, check: CheckId) -> Count {
        *self.totals.count(check)
    }

    pub fn failures(&self) -> u64 {
        self.totals.counts.iter().map(|count| count.failed).sum()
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

    /// Refuses an election in which one of these checks has not passed, for work that would rest on them.
    pub fn require(&mut self, checks: RangeInclusive<CheckId>) -> Result<()> {
        for check in self.catalogue.iter().filter(|check| checks.contains(&check.key)) {
            let count = self.totals.count(check.key);
            if count.failed + count.unchecked > 0 || !self.finished.contains(&check.key) {
                let Check { id, title, .. } = check;
                return Err(Error::Usage(format!("the election does not pass check {id} ({title}): verify it")));
            }
        }
        Ok(())
    }

    /// Takes the result of the job's stages. If shards were lost, what was found so far still makes a report.
    pub fn survive<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        let Err(Error::Lost(shards)) = result else { return result.map(Some) };
        self.cut_short = true;
        self.warnings.push(format!("Shards not checked: {}. The audit stopped after their stage.", shards.len()));
        self.warnings.extend(shards.iter().take(LISTED_SHARDS).map(|shard| format!("Not checked: {shard}.")));
        Ok(None)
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
            Some(Status::Failed) => Verdict::Invalid,
            Some(Status::Passed) if !self.cut_short => Verdict::Valid,
            _ => Verdict::Incomplete,
        };
        let (failures, more_failures) = self.failures.drain(|sorted| {
            let mut sorted =
                sorted.map(|(item, check, reason)| Failure { check: ids[&check], item, reason }).peekable();
            let listed = sorted.by_ref().take(LISTED_FAILURES).collect();
            let more = sorted.peek().is_some().then(|| write_overflow(sorted, session.options().failures.as_deref()));
            Ok((listed, more.transpose()?))
        })?;
        let mut premises = self.catalogue.iter().zip(&checks).filter(|(check, _)| self.premises.contains(&check.key));
        let unproven = self.cut_short || premises.any(|(_, result)| result.status != Status::Passed);
        let found = self.verdicts.map(|verdicts| verdicts.finish(&ids, unproven)).transpose()?.unwrap_or_default();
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
            tally: self.tally,
            found,
            devices: work.devices,
            shards_reused: work.shards_reused,
            seconds: work.seconds,
            reading_seconds: work.reading_seconds,
        })
    }
}

/// JSON in printable ASCII. A terminal obeys some characters that JSON leaves as they are, such as U+009B.
struct Ascii;

impl serde_json::ser::Formatter for Ascii {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        text.encode_utf16().try_for_each(|unit| match unit {
            0x20..0x7f => out.write_all(&[unit as u8]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

/// Writes one JSON object a line, to `path` or else to a new file in the temporary folder.
fn write_overflow(failures: impl Iterator<Item = Failure>, path: Option<&Path>) -> Result<Overflow> {
    let unique = || std::env::temp_dir().join(format!("proofmill-failures-{:016x}.jsonl", rand::random::<u64>()));
    let path = path.map_or_else(unique, Path::to_owned);
    let mut draft = BufWriter::new(DraftFile::replacing(&path)?);
    let write = |count, failure: Failure| -> io::Result<u64> {
        failure.serialize(&mut serde_json::Serializer::with_formatter(&mut draft, Ascii))?;
        draft.write_all(b"\n").map(|()| count + 1)
    };
    let failed = |error| proofmill_formats::Error::io(path.display(), error);
    let count = failures.into_iter().try_fold(0, write).map_err(failed)?;
    draft.into_inner().map_err(|error| failed(error.into_error()))?.finish()?;
    Ok(Overflow { count, path })
}
