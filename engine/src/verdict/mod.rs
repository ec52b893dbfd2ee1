//! Verdict (Corrigan-Gibbs, Wolinsky and Ford, USENIX Security 2013): DC-nets in which every ciphertext has a proof, so
//! that whoever jams is named. `docs/verdict.md` has the equations and the formats, which are our own.
//!
//! A [`Roster`] becomes a [`Setup`], which has a slot for each client. In each round every [`Client`] submits, and the
//! [`Server`]s agree on a set of clients, answer for it, and sign what that reveals.

mod agreement;
mod audit;
mod batch;
mod claim;
mod client;
mod construction;
mod court;
mod desk;
mod enrolment;
mod frame;
mod generate;
mod hybrid;
mod inbox;
mod message;
mod observer;
mod pairs;
mod party;
mod policy;
mod prover;
mod record;
mod roster;
mod screening;
mod seat;
mod server;
mod setup;
mod shuffling;
mod state;
mod strip;
mod target;
mod tools;

pub use agreement::Outcome;
pub use client::Client;
pub use frame::Post;
pub use message::Round;
use party::halt_on;
pub use party::{Fault, Halt, Party, Role, Step};
pub use policy::{Construction, Policy, Rules};
use record::Part;
pub use record::{read_record, write_record};
pub use roster::{Document, Roster};
pub use screening::{Refusal, Ruling};
pub use server::{Reply, Server};
pub use setup::Setup;

use crate::job::{Session, Task};
use crate::protocol::Protocol;
use crate::transcript::{self, Hash};

/// Of every format.
const VERSION: u8 = 1;

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "a Verdict session has a verdict.json",
    is_landmark: |path| Part::of(path).is_some_and(|(_, part)| part == Part::Roster),
    is_familiar: |path| Part::of(path).is_some(),
    audit: audit::audit,
    convert: record::convert,
    kinds: &[record::FORMAT],
    generate: generate::generate,
    stages: &[Task::decoder::<screening::Screening<'static>>],
};

fn hash(label: &str, fields: &[&[u8]]) -> Hash {
    transcript::hash("verdict 1", label, fields)
}

fn slices(messages: &[Vec<u8>]) -> Vec<&[u8]> {
    messages.iter().map(Vec::as_slice).collect()
}

/// Takes a party's step so that its own work also keeps to the session's number of threads.
pub fn on_own_threads<T: Send>(session: &Session, step: impl FnOnce() -> Step<T> + Send) -> Step<T> {
    session.options().on_own_threads(|| Ok(step()))?
}
