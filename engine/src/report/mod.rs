//! What an audit found, from one shard's [`Findings`] to the final [`Report`].

mod audit;
mod findings;
mod tracker;
mod verdicts;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use audit::{Audit, LISTED_FAILURES};
pub use findings::{CheckId, Count, Findings, Item};
use itertools::Itertools;
use proofmill_formats::verdicts::Row;
use serde::Serialize;

/// A check as the report names it.
#[derive(Debug, Clone, Copy)]
pub struct Check {
    pub key: CheckId,
    pub id: &'static str,
    pub title: &'static str,
}

/// From lines of `NAME "id" "title"`, a [`CheckId`] for each check, and `CATALOGUE` with all of them.
macro_rules! checks {
    ($($name:ident $id:literal $title:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }
        $(pub const $name: $crate::report::CheckId = $crate::report::CheckId(Position::$name as u16);)*
        pub const CATALOGUE: &[$crate::report::Check] = &[$($crate::report::Check { key: $name, id: $id, title: $title }),*];
    };
}
pub(crate) use checks;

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

/// One contest of an election's result, under the record's own names.
#[derive(Debug, Clone, Serialize)]
pub struct Question {
    pub name: String,
    pub counts: Vec<(String, u64)>,
    /// Where whole ballots are decrypted, the answers to which each gives a number. `counts` is then of equal ballots.
    pub columns: Option<Vec<String>>,
}

impl Question {
    /// From each answer and its votes.
    pub fn counted(name: String, counts: impl IntoIterator<Item = (String, u64)>) -> Self {
        Self { name, counts: counts.into_iter().collect(), columns: None }
    }

    /// From the decrypted ballots, each with a number for each answer.
    pub fn shuffled(name: String, answers: Vec<String>, ballots: &[Vec<u64>]) -> Self {
        let distinct = ballots.iter().sorted_unstable().dedup_with_count();
        let counts = distinct.map(|(count, ballot)| (format!("{ballot:?}"), count as u64)).collect();
        Self { name, counts, columns: Some(answers) }
    }
}

/// What one device did.
#[derive(Debug, Clone, Serialize)]
pub struct DeviceWork {
    /// The cluster's node, or nothing for this machine.
    pub node: Option<String>,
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
    pub tally: Vec<Question>,
    /// For each of [`crate::job::Options::trackers`], the ballots that have it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<Vec<Row>>,
    pub devices: Vec<DeviceWork>,
    pub shards_reused: u64,
    pub seconds: f64,
    pub reading_seconds: f64,
}
