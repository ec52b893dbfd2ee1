//! How the servers agree on a round's clients, and on its plaintext.
//!
//! Each server proposes the submissions that it has accepted. The round has those that are in every proposal, so all
//! ciphertexts are fixed before any server answers, and an honest server has accepted each.

use super::construction::Slots;
use super::frame::Post;
use super::message::{Kind, Round, Signed, bit, bitmap, from_servers, number, of_kind};
use super::tools::Tools;
use super::{Halt, Hash, Role, Step, halt_on, hash};

const ENTRY_BYTES: usize = 4 + size_of::<Hash>();

/// A client, and the digest of its submission.
pub type Entry = (u32, Hash);

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    entries.iter().flat_map(|(client, digest)| client.to_be_bytes().into_iter().chain(*digest)).collect()
}

/// Nothing unless the clients are in ascending order.
pub fn decode(bytes: &[u8]) -> Option<Vec<Entry>> {
    let (entries, []) = bytes.as_chunks::<ENTRY_BYTES>() else { return None };
    let entries =
        Vec::from_iter(entries.iter().map(|entry| (number(entry), *entry.last_chunk().expect("it is longer"))));
    entries.is_sorted_by(|a, b| a.0 < b.0).then_some(entries)
}

/// The set I.
pub struct Agreement {
    pub entries: Vec<Entry>,
    pub digest: Hash,
}

impl Agreement {
    pub fn clients(&self) -> impl Iterator<Item = u32> + '_ {
        self.entries.iter().map(|&(client, _)| client)
    }
}

/// What every server has signed.
pub struct Outcome {
    pub round: Round,
    pub clients: Vec<u32>,
    pub posts: Vec<Post>,
    pub(super) plaintext: Vec<u8>,
}

/// The round of the messages of a kind, and one of them from each server.
pub fn of_one_round<'m>(messages: &[Signed<'m>], kind: Kind, servers: usize) -> Step<(Round, Vec<Signed<'m>>)> {
    let mut rounds = messages.iter().filter(|message| message.header.kind == kind).map(|message| message.header.round);
    let round = rounds.next().unwrap_or_default();
    if rounds.clone().all(|other| other.number == round.number) {
        of_kind(messages, kind)?;
    }
    if rounds.any(|other| other != round) {
        return Err(Halt::Missing(format!("not every {} is for the same round, mode and slots", kind.name())));
    }
    Ok((round, from_servers(messages, kind, servers)?))
}

impl Slots<'_> {
    pub fn agreement(&self, entries: Vec<Entry>) -> Agreement {
        Agreement { digest: hash("agreement", &[&self.context, &encode(&entries)]), entries }
    }

    /// From a proposal of each server.
    pub fn agree(&self, proposals: &[Signed]) -> Step<Agreement> {
        let has_enrolled = |(client, _): &Entry| self.setup.clients.binary_search(client).is_ok();
        let read = |proposal: &Signed| decode(proposal.body).filter(|entries| entries.iter().all(has_enrolled));
        let lists = Vec::from_iter(proposals.iter().map(read));
        halt_on(
            proposals.iter().zip(&lists).filter(|(_, list)| list.is_none()).map(|(it, _)| it.fault("is malformed")),
        )?;
        let common = lists.into_iter().flatten().reduce(|mut common, list| {
            common.retain(|entry| list.binary_search(entry).is_ok());
            common
        });
        Ok(self.agreement(common.unwrap_or_default()))
    }

    /// An answer for fewer clients would hide the owner among too few.
    pub fn check_minimum(&self, clients: usize) -> Step<()> {
        let (number, minimum) = (self.round.number, self.rules.policy.minimum);
        match clients >= minimum as usize {
            true => Ok(()),
            false => Err(Halt::Missing(format!(
                "round {number} has {clients} clients, and the policy's minimum is {minimum}"
            ))),
        }
    }

    /// The body of an outcome: the agreement's digest, a bit for each client on the roster, and the plaintext.
    pub fn outcome(&self, agreement: &Agreement, plaintext: &[u8]) -> Vec<u8> {
        [&agreement.digest[..], &bitmap(self.setup.roster.count(Role::Client), agreement.clients()), plaintext].concat()
    }

    pub fn plaintext_start(&self) -> usize {
        size_of::<Hash>() + self.setup.roster.count(Role::Client).div_ceil(8)
    }

    /// The clients' check, given an outcome of each server: all are the same, so one is an honest server's.
    pub fn read(&self, tools: &Tools, outcomes: &[Signed]) -> Step<Outcome> {
        let (roll, slot_bytes) = (self.setup.roster.count(Role::Client), self.rules.slot_bytes(self.round.xor));
        let start = self.plaintext_start();
        let is_cut = |outcome: &&Signed| outcome.body.len() != start + self.round.count as usize * slot_bytes;
        halt_on(outcomes.iter().filter(is_cut).map(|outcome| outcome.fault("has the wrong length")))?;
        if outcomes.iter().any(|outcome| outcome.body != outcomes[0].body) {
            return Err(Halt::Missing("the servers have not all signed the same plaintext".to_owned()));
        }
        let (present, plaintext) = outcomes[0].body.split_at(start);
        let clients = Vec::from_iter((0..roll as u32).filter(|&i| bit(&present[size_of::<Hash>()..], i as usize)));
        self.check_minimum(clients.len())?;
        Ok(Outcome { round: self.round, clients, posts: self.posts(tools, plaintext)?, plaintext: plaintext.to_vec() })
    }
}
