//! The writes that a server has committed in this epoch.

use std::collections::{HashMap, HashSet};

use super::hash;
use super::write::Nonce;

pub(super) const ENTRY_BYTES: usize = 32;

type Tag = [u8; 16];

#[derive(Default)]
pub(super) struct Ledger {
    /// By a hash of the client's name.
    writers: HashMap<Tag, Nonce>,
    nonces: HashSet<Nonce>,
    /// Of the entries' hashes, so that it does not depend on their order. It shows faults, and proves nothing.
    sum: u128,
}

fn tag(client: &str) -> Tag {
    hash("client", &[client.as_bytes()])
}

impl Ledger {
    pub fn writes(&self) -> u64 {
        self.writers.len() as u64
    }

    pub fn state(&self) -> [u8; 16] {
        self.sum.to_le_bytes()
    }

    pub fn has(&self, client: &str, nonce: &Nonce) -> bool {
        self.writers.get(&tag(client)) == Some(nonce)
    }

    /// Why this write cannot join the others. In an XOR table a replay would cancel the write, and so expose it.
    pub fn objection(&self, client: &str, nonce: &Nonce) -> Option<&'static str> {
        match () {
            () if self.nonces.contains(nonce) => Some(REPLAY),
            () if self.writers.contains_key(&tag(client)) => Some("the client has already written in this epoch"),
            () => None,
        }
    }

    pub fn enter(&mut self, client: &str, nonce: Nonce) {
        self.restore([tag(client), nonce]);
    }

    pub fn restore(&mut self, [tag, nonce]: [Tag; 2]) {
        self.writers.insert(tag, nonce);
        self.nonces.insert(nonce);
        self.sum = self.sum.wrapping_add(u128::from_le_bytes(hash("entry", &[&tag, &nonce])));
    }

    pub fn entries(&self) -> impl Iterator<Item = [Tag; 2]> {
        self.writers.iter().map(|(&tag, &nonce)| [tag, nonce])
    }
}

pub(super) const REPLAY: &str = "the write is a replay: its nonce has been used";
