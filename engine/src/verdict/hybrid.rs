//! XOR rounds, and how their disruptors are found.
//!
//! The owner of a spoilt slot looks for a bit that it sent clear and that came out set, and names it in a verifiable
//! slot, which no one can jam. Every honest client's pads cancel in that bit, the owner's too, so the servers can publish
//! their pads' bits there without giving anyone away. Whoever's bits do not add up is the disruptor.

use proofmill_kernels::expansion::Key;
use proofmill_kernels::secret::SecretBytes;
use rayon::prelude::*;

use super::construction::Slots;
use super::message::{Kind, Signed, bit, bitmap, from_servers, number};
use super::pairs::Disclosed;
use super::tools::Tools;
use super::{Fault, Hash, Party, Role, Step, halt_on, hash};
use crate::Result;

/// The pads of so many pairs have their seeds in memory at once.
const PAIRS_AT_ONCE: usize = 64;

/// A bit of a round's plaintext, with each server's word for its pad's bit with every client.
pub struct Trace<'m> {
    pub place: u32,
    pub bits: Vec<&'m [u8]>,
}

impl Slots<'_> {
    /// The AES key of a pair's pad for each of these pairs of secret and slot.
    fn seeds_of<'s>(&self, count: usize, pair: impl Fn(usize) -> (&'s Hash, usize) + Sync) -> SecretBytes {
        let mut seeds = SecretBytes::zeros(16 * count);
        seeds.expose_mut().par_chunks_mut(16).enumerate().with_min_len(256).for_each(|(index, seed)| {
            let (secret, slot) = pair(index);
            seed.copy_from_slice(&hash("pad", &[&self.context, secret, &(slot as u32).to_be_bytes()])[..16]);
        });
        seeds
    }

    /// The XOR of AES-128-CTR streams: `seeds` has, for each of some keys, a seed for each row.
    fn streams(&self, tools: &Tools, rows: usize, seeds: impl Iterator<Item = SecretBytes>) -> Result<SecretBytes> {
        let (word, bits) = (vec![[0; 16]; self.rules.slot_bytes(true) / 16], vec![0; rows]);
        let mut table = tools.worker.device().expander()?.table(0..rows, word.len(), None)?;
        for seeds in seeds {
            let key = |seeds| Key { first_row: 0, seeds, bits: &bits, word: &word, tree: None };
            table.add(&Vec::from_iter(seeds.expose().as_chunks().0.chunks(rows).map(key)))?;
        }
        Ok(table.into_bytes()?)
    }

    /// The XOR of the pads of the pairs with these secrets, for all the round's slots.
    pub fn pad(&self, tools: &Tools, secrets: &[u8]) -> Result<SecretBytes> {
        let (first, rows) = (self.round.first as usize, self.round.count as usize);
        let seeds = |secrets: &[Hash]| self.seeds_of(secrets.len() * rows, |k| (&secrets[k / rows], first + k % rows));
        self.streams(tools, rows, secrets.as_chunks().0.chunks(PAIRS_AT_ONCE).map(seeds))
    }

    /// One bit of each pair's pad.
    pub fn pad_bits(&self, tools: &Tools, secrets: &[u8], place: u32) -> Result<Vec<bool>> {
        let (bytes, mut bits) = (self.rules.slot_bytes(true), Vec::new());
        let (slot, place) = (self.round.first as usize + place as usize / (8 * bytes), place as usize % (8 * bytes));
        for secrets in secrets.as_chunks().0.chunks(PAIRS_AT_ONCE) {
            let seeds = self.seeds_of(secrets.len(), |k| (&secrets[k], slot));
            let pads = self.streams(tools, secrets.len(), std::iter::once(seeds))?;
            bits.extend(pads.expose().chunks(bytes).map(|pad| bit(pad, place)));
        }
        Ok(bits)
    }

    /// The place in this round's plaintext that a slot's owner accuses, unless the bit is not its own or is clear.
    pub fn accused(&self, plaintext: &[u8], slot: usize, within: u32) -> Option<u32> {
        let bits = 8 * self.rules.slot_bytes(true);
        let is_own = self.round.xor && self.round.slots().contains(&slot) && (within as usize) < bits;
        let place = is_own.then(|| (slot - self.round.first as usize) * bits + within as usize)?;
        bit(plaintext, place).then_some(place as u32)
    }

    /// The body of a trace: the place, and a bit for each client on the roster. Absent clients have theirs too, so
    /// that a client can tell a lie without knowing the round's set.
    pub fn trace(&self, tools: &Tools, pairs: &[u8], place: u32) -> Result<Vec<u8>> {
        let bits = self.pad_bits(tools, pairs, place)?;
        let set = (0..bits.len() as u32).filter(|&client| bits[client as usize]);
        Ok([&place.to_be_bytes()[..], &bitmap(bits.len(), set)].concat())
    }

    /// This round's traces among the messages, each of which must be of one of its bits.
    pub fn own_traces<'m>(&self, messages: &[Signed<'m>]) -> Step<Vec<Signed<'m>>> {
        let is_own = |it: &Signed| it.header.kind == Kind::Trace && it.header.round == self.round;
        let traces = Vec::from_iter(messages.iter().copied().filter(is_own));
        let (length, bits) =
            (4 + self.setup.roster.count(Role::Client).div_ceil(8), 8 * self.rules.submission_bytes(self.round));
        let fits =
            |trace: &&Signed| self.round.xor && trace.body.len() == length && (number(trace.body) as usize) < bits;
        halt_on(traces.iter().filter(|trace| !fits(trace)).map(|trace| trace.fault("is malformed")))?;
        Ok(traces)
    }

    /// The same in the order of their places, for each of which every server must have sent one.
    pub fn traces<'m>(&self, messages: &[Signed<'m>]) -> Step<Vec<Trace<'m>>> {
        let mut traces = self.own_traces(messages)?;
        traces.sort_by_key(|trace| number(trace.body));
        let gather = |traces: &[Signed<'m>]| {
            let each = from_servers(traces, Kind::Trace, self.setup.roster.count(Role::Server))?;
            Ok(Trace { place: number(traces[0].body), bits: each.iter().map(|trace| &trace.body[4..]).collect() })
        };
        traces.chunk_by(|a, b| a.body[..4] == b.body[..4]).map(gather).collect()
    }

    /// Names the disruptors, given the servers' ciphertexts and the bit that each agreed client sent. A client that a
    /// server has framed is cleared by disclosing their secret.
    pub fn judge_trace(
        &self,
        tools: &Tools,
        Trace { place, bits }: &Trace,
        (servers, clients): (&[&[u8]], &[(u32, bool)]),
        disclosed: &[Disclosed],
    ) -> Result<Vec<Fault>> {
        let (mut faults, mut stated) = (Vec::new(), Vec::from_iter(bits.iter().map(|bits| bits.to_vec())));
        let mut accuse = |party: Party, what: &str| faults.push(party.fault(format!("{what} in bit {place}")));
        for ((bits, ciphertext), j) in bits.iter().zip(servers).zip(0..) {
            if clients.iter().fold(bit(ciphertext, *place as usize), |sum, &(i, _)| sum ^ bit(bits, i as usize)) {
                accuse(Party::server(j), "its answer is not the sum of its pads");
            }
        }
        for &Disclosed { client, server, ref secret, .. } in disclosed {
            let (bits, is_present) = (&mut stated[server as usize], clients.iter().any(|&(i, _)| i == client));
            if is_present && self.pad_bits(tools, secret, *place)?[0] != bit(bits, client as usize) {
                bits[client as usize / 8] ^= 0x80 >> (client % 8);
                accuse(Party::server(server), &format!("it lied about its pad with {}", Party::client(client)));
            }
        }
        for &(i, sent) in clients {
            if stated.iter().fold(sent, |sum, bits| sum ^ bit(bits, i as usize)) {
                accuse(Party::client(i), "it disrupted the round");
            }
        }
        Ok(faults)
    }
}
