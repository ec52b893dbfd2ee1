//! Equations, batching, blame, jobs and reports, with one module per protocol.
//!
//! A protocol describes a shard as a [`statement::Statement`]: columns of elements, and equations over their rows. It
//! runs as [`job::Stage`]s, and adds what it finds to a [`report::Report`]. It knows nothing of devices or threads.

pub mod benchmark;
pub mod columns;
pub mod electionguard;
mod error;
pub mod job;
mod primes;
pub mod report;
mod spool;
pub mod statement;
mod xmd;

use std::path::Path;

pub use error::{Error, ErrorKind, Result};
use job::{Decoder, Machine, Monitor, Session};
use proofmill_formats::source::Source;
use report::Report;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version and a fingerprint of the sources. Only equal builds exchange partial results.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("PROOFMILL_SOURCES"));

/// Every protocol's stages, by which a worker makes sense of a task.
fn stages() -> impl Iterator<Item = Decoder> {
    electionguard::STAGES.into_iter()
}

/// Audits the record at `path`.
pub fn verify(path: &Path, session: &Session) -> Result<Report> {
    let source = Source::open(path, session.monitor().stop_flag())?;
    let audit = recognised(path, &source, electionguard::audit(&source, session))?;
    session.monitor().begin("hashing the record", "");
    audit.into_report(source.digest()?, session)
}

/// Writes the record at `path` as one Arrow or Parquet table.
pub fn convert(path: &Path, out: &Path, machine: &Machine, monitor: &Monitor) -> Result<electionguard::Converted> {
    let source = Source::open(path, monitor.stop_flag())?;
    recognised(path, &source, electionguard::convert(&source, out, machine, monitor))
}

/// What a protocol made of a source, or why it made nothing of it.
fn recognised<T>(path: &Path, source: &Source, result: Result<Option<T>>) -> Result<T> {
    match result {
        Ok(Some(found)) => Ok(found),
        Ok(None) => {
            let unknown =
                format!("{}: no record of a known kind (ElectionGuard's has a constants.json)", path.display());
            Err(proofmill_formats::Error::Unsupported(unknown).into())
        }
        // A compressed tar's checksum comes last, and damage must not be reported as a malformed file.
        Err(error @ Error::Input(proofmill_formats::Error::Malformed { .. })) if source.kind().starts_with("tar.") => {
            Err(source.digest().err().map_or(error, Error::from))
        }
        Err(error) => Err(error),
    }
}
