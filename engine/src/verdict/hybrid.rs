//! XOR rounds, and how their disruptors are found.
//!
//! The owner of a spoilt slot looks for a bit that it sent clear and that came out set, and names it in a verifiable
//! slot, which no one can jam. Every honest client's pads cancel in that bit, the owner's too, so the servers can publish
//! their pads' bits there without giving anyone away. Whoever's bits do not add up is the disruptor.

use proofmill_kernels::expansion::Key;
use proofmill_kernels::secret::SecretBytes;
use rayon::prelude::*;

use super::agreement::Agreement;
use super::construction::Slots;
use super::message::{Kind, Signed, bit, bitmap, from_servers, number};
use super::pairs::Disclosed;
use super::tools::Tools;
use super::{Fault, Halt, Hash, Party, Role, Step, halt_on, hash, strip};
use crate::Result;

/// The pads of so many pairs have their seeds in memory at once.
const PAIRS_AT_ONCE: usize = 64;
/// Before a trace's bits.
pub const TRACE_HEAD_BYTES: usize = 8;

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

    /// The body of a server's pledge: the agreement's digest, and a hash of its pads. Without pledges the last server to
    /// answer would know the plaintext, and could clear bits, which no accusation can name.
    pub fn pledge(&self, agreement: &Agreement, server: u32, pads: &[u8]) -> Vec<u8> {
        [agreement.digest, hash("pledge", &[&agreement.digest, &server.to_be_bytes(), pads])].concat()
    }

    /// The body of an answer, which cites the pledges that its server held before it gave its pads away.
    pub fn xor_answer(&self, agreement: &Agreement, pledges: &[Vec<u8>], pads: &[u8]) -> Vec<u8> {
        [&agreement.digest[..], pads, &hash("pledges", &[&pledges.concat()])].concat()
    }

    /// Each server's pads, if they are those whose pledges every answer cites. Given its pledge, a server that has
    /// changed them is named.
    pub fn pledged<'m>(
        &self,
        agreement: &Agreement,
        answers: &[Signed<'m>],
        pledges: &[Signed],
    ) -> Step<Vec<&'m [u8]>> {
        let pads =
            strip::vectors(&agreement.digest, self.rules.submission_bytes(self.round), size_of::<Hash>(), answers)?;
        let kept = Vec::from_iter(pads.iter().zip(0..).map(|(pads, j)| self.pledge(agreement, j, pads)));
        let broken = pledges.iter().filter(|pledge| pledge.body != kept[pledge.header.sender as usize]);
        halt_on(broken.map(|pledge| pledge.fault("is not that of its answer")))?;
        let cited = hash("pledges", &[&kept.concat()]);
        match answers.iter().all(|answer| answer.body.ends_with(&cited)) {
            true => Ok(pads),
            false => Err(Halt::Missing("the answers are not those that were pledged: give the pledges too".to_owned())),
        }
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

    /// The body of a trace: the place, the round that has its accusation, and a bit for each client on the roster. That of
    /// an absent client is clear: it may have sent a submission that was left out, which its pad would open.
    pub fn trace(
        &self,
        tools: &Tools,
        agreement: &Agreement,
        pairs: &[u8],
        [place, accusing]: [u32; 2],
    ) -> Result<Vec<u8>> {
        let bits = self.pad_bits(tools, pairs, place)?;
        let set = agreement.clients().filter(|&client| bits[client as usize]);
        Ok([&place.to_be_bytes()[..], &accusing.to_be_bytes(), &bitmap(bits.len(), set)].concat())
    }

    /// This round's traces among the messages, each of which must be of one of its bits.
    pub fn own_traces<'m>(&self, messages: &[Signed<'m>]) -> Step<Vec<Signed<'m>>> {
        let is_own = |it: &Signed| it.header.kind == Kind::Trace && it.header.round == self.round;
        let traces = Vec::from_iter(messages.iter().copied().filter(is_own));
        let (length, bits) = (
            TRACE_HEAD_BYTES + self.setup.roster.count(Role::Client).div_ceil(8),
            8 * self.rules.submission_bytes(self.round),
        );
        let fits =
            |trace: &&Signed| self.round.xor && trace.body.len() == length && (number(trace.body) as usize) < bits;
        halt_on(traces.iter().filter(|trace| !fits(trace)).map(|trace| trace.fault("is malformed")))?;
        Ok(traces)
    }

    /// The same in the order of their places, for each of which every server must have sent one.
    pub fn traces<'m>(&self, messages: &[Signed<'m>]) -> Step<Vec<Trace<'m>>> {
        let mut traces = self.own_traces(messages)?;
        // A bit that is accused in two rounds is traced twice, with the same result.
        traces.sort_by_key(|trace| &trace.body[..TRACE_HEAD_BYTES]);
        let gather = |traces: &[Signed<'m>]| {
            let each = from_servers(traces, Kind::Trace, self.setup.roster.count(Role::Server))?;
            Ok(Trace {
                place: number(traces[0].body),
                bits: each.iter().map(|trace| &trace.body[TRACE_HEAD_BYTES..]).collect(),
            })
        };
        traces.chunk_by(|a, b| a.body[..TRACE_HEAD_BYTES] == b.body[..TRACE_HEAD_BYTES]).map(gather).collect()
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
            let (bits, is_present) =
                (&mut stated[server as usize], clients.binary_search_by_key(&client, |it| it.0).is_ok());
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
