//! Equations, batching, blame, jobs and reports, with one module per protocol.
//!
//! A protocol describes a shard as a [`statement::Statement`]: columns of elements, and equations over their rows. It
//! runs as [`job::Stage`]s, and adds what it finds to a [`report::Report`]. It knows nothing of devices or threads.

pub mod anonpass;
pub mod belenios;
pub mod benchmark;
pub mod columns;
pub mod database;
pub mod electionguard;
mod elgamal;
pub mod embedding;
mod error;
pub mod everlasting;
pub mod groups;
pub mod helios;
pub mod job;
mod key_file;
pub mod mix;
mod primes;
mod protocol;
pub mod report;
mod request;
pub mod riposte;
mod secret_benchmark;
pub mod secret_powers;
pub mod service;
pub mod shuffle;
mod spool;
pub mod statement;
pub mod sums;
#[cfg(test)]
mod tests;
pub mod transcript;
pub mod verdict;
pub mod verificatum;
mod xmd;

pub use error::{Error, ErrorKind, Result};
pub use protocol::{Converted, Recipe, convert, generate, verify};
pub use request::Request;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version and a fingerprint of the sources. Only equal builds exchange partial results.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("PROOFMILL_SOURCES"));

/// Every protocol. The first that finds a record in a source has it.
const PROTOCOLS: &[protocol::Protocol] = &[
    electionguard::PROTOCOL,
    verificatum::PROTOCOL,
    mix::PROTOCOL,
    everlasting::PROTOCOL,
    riposte::PROTOCOL,
    verdict::PROTOCOL,
    belenios::PROTOCOL,
    anonpass::PROTOCOL,
    helios::PROTOCOL,
];

/// Every stage, by which a worker makes sense of a task.
fn stages() -> impl Iterator<Item = job::Decoder> {
    let shared: [job::Decoder; 2] = [job::Task::decoder::<sums::Summing>, job::Task::decoder::<shuffle::Linking>];
    PROTOCOLS
        .iter()
        .flat_map(|protocol| protocol.stages)
        .chain(secret_powers::STAGES)
        .chain(service::STAGES)
        .copied()
        .chain(shared)
}
