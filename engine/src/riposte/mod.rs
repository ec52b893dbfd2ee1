//! Riposte (Corrigan-Gibbs, Boneh and Mazières, IEEE S&P 2015): anonymous writes into a table that servers share.
//!
//! A [`Client`] sends each [`Server`] a key of a distributed point function. The servers apply their keys and give
//! evidence, from which [`judge`] makes verdicts; the servers commit those. At the end they publish, and anyone can
//! [`read`] the messages. `docs/dpf.md` has the equations and the formats.

mod board;
mod client;
mod command;
mod curve;
mod desk;
mod epoch;
mod faults;
mod generate;
#[cfg(test)]
mod idpf;
mod judge;
mod ledger;
mod replay;
mod server;
mod share;
mod square_root;
mod store;
mod tree;
mod work;
mod write;

pub use board::{Board, read};
pub use client::{Client, Message, Writes};
pub use command::{Command, load, rows_of, save};
pub(crate) use desk::{AuditorDesk, ServerDesk};
pub use epoch::{Epoch, Facts, Plan, Scheme};
pub use judge::judge;
pub use proofmill_formats::riposte::{Row, to_arrow};
pub use server::{Committed, Server, Status};
pub use store::{create_epoch, create_server};

use crate::job::Task;
use crate::protocol::Protocol;

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "a Riposte epoch has a riposte.json",
    is_landmark: replay::is_landmark,
    is_familiar: replay::is_part,
    audit: replay::audit,
    convert: replay::convert,
    kinds: &[replay::FORMAT],
    generate: generate::generate,
    stages: &[Task::decoder::<work::Work<true>>, Task::decoder::<work::Work<false>>],
};

type Hash = [u8; 32];

/// BLAKE3 of a purpose and some parts, each after its length.
fn hasher(purpose: &str, parts: &[&[u8]]) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    for part in [b"proofmill riposte 1", purpose.as_bytes()].iter().chain(parts) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher
}

fn hash<const BYTES: usize>(purpose: &str, parts: &[&[u8]]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    hasher(purpose, parts).finalize_xof().fill(&mut bytes);
    bytes
}

/// 1 at the secret index and 0 elsewhere, without a branch on it.
fn unit(length: usize, index: usize) -> Vec<u8> {
    (0..length as u64).map(|place| (std::hint::black_box(place ^ index as u64).wrapping_sub(1) >> 63) as u8).collect()
}

/// Whether two strings of one length are equal, in a time that depends on nothing else.
fn equal(x: &[u8], y: &[u8]) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(x, y).is_ok()
}
