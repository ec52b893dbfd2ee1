//! Equations, batching, blame, jobs and reports, with one module per protocol.
//!
//! A protocol describes a shard as a [`statement::Statement`]: columns of elements, and equations over their rows. It
//! runs as [`job::Stage`]s, and adds what it finds to a [`report::Report`]. It knows nothing of devices or threads.

pub mod benchmark;
pub mod electionguard;
mod error;
pub mod job;
pub mod report;
mod spool;
pub mod statement;

use std::path::Path;

pub use error::{Error, Result};
use job::Session;
use proofmill_formats::source::Source;
use report::Report;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Audits the record at `path`.
pub fn verify(path: &Path, session: &Session) -> Result<Report> {
    let source = Source::open(path, session.monitor().stop_flag())?;
    let audit = electionguard::audit(&source, session).map_err(|error| match error {
        // A compressed tar's checksum comes last, and damage must not be reported as a malformed file.
        Error::Input(proofmill_formats::Error::Malformed { .. }) if source.kind().starts_with("tar") => {
            source.digest().err().map_or(error, Error::from)
        }
        error => error,
    })?;
    let unknown = || format!("{}: no record of a known kind (ElectionGuard's has a constants.json)", path.display());
    let audit = audit.ok_or_else(|| proofmill_formats::Error::Unsupported(unknown()))?;
    session.monitor().begin("hashing the record", "");
    audit.into_report(source.digest()?, session)
}
