//! Anon-Pass (Lee, Dunn, Katz, Waters and Witchel, IEEE S&P 2013) on BLS12-381: anonymous subscriptions.
//!
//! A [`Client`] registers once with the [`Server`], and gets a blind signature on a secret d. In epoch t its token is
//! G/(d + t), so a credential has one seat in each epoch. The server gives a ticket for a fresh token, and a [`Gateway`]
//! admits it once. `docs/anonpass.md` has the equations and the formats.

mod alone;
mod audit;
mod batch;
mod blame;
mod client;
mod desk;
mod gateway;
mod generate;
mod judge;
mod keys;
mod ledger;
mod message;
mod recorder;
mod refusal;
mod search;
mod server;
#[cfg(test)]
mod tests;
mod ticket;
mod tokens;

pub use client::Client;
pub use gateway::{Admission, Gateway};
pub use generate::{Forgery, Samples, sample_logins};
pub use judge::{Policy, check_logins};
pub use keys::PublicKey;
pub use proofmill_formats::anonpass::Request;
use proofmill_formats::anonpass::{is_part, root_of};
use proofmill_kernels::{Curve, Group};
pub use recorder::Recorder;
pub use refusal::Refusal;
pub use server::{Answer, Login, Reply, Server, Settings, create};

use crate::job::Task;
use crate::protocol::Protocol;
use crate::transcript::{self, Hash};

const FORMAT: &str = "anonpass";

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "a record of Anon-Pass has an anonpass.json",
    is_landmark: |path| root_of(path).is_some(),
    is_familiar: is_part,
    audit: audit::audit,
    convert: recorder::convert,
    kinds: &[FORMAT],
    generate: generate::generate,
    stages: &[Task::decoder::<audit::Recorded>, Task::decoder::<judge::Judging>],
};

fn group() -> Group {
    Group::curve(Curve::Bls12381G1)
}

fn hash(label: &str, fields: &[&[u8]]) -> Hash {
    transcript::hash("proofmill anonpass 1", label, fields)
}
