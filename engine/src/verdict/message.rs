//! The envelope of everything that a party sends: a header, a body and a signature.

use std::ops::Range;

use proofmill_formats::Error as FileError;
use serde::{Deserialize, Serialize};

use super::policy::Rules;
use super::{Halt, Hash, Party, Role, Step, VERSION, hash};
use crate::Result;

const MAGIC: [u8; 3] = [b'V', b'd', VERSION];
pub const HEADER_BYTES: usize = 25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Enrolment = 1,
    Shuffle,
    Opening,
    Complaint,
    Disclosure,
    Submission,
    Proposal,
    Answer,
    Outcome,
    Trace,
    Pledge,
}

impl Kind {
    const ALL: [(Kind, &str, Role); 11] = [
        (Kind::Enrolment, "enrolment", Role::Client),
        (Kind::Shuffle, "shuffle", Role::Server),
        (Kind::Opening, "opening", Role::Server),
        (Kind::Complaint, "complaint", Role::Server),
        (Kind::Disclosure, "disclosure", Role::Client),
        (Kind::Submission, "submission", Role::Client),
        (Kind::Proposal, "proposal", Role::Server),
        (Kind::Answer, "answer", Role::Server),
        (Kind::Outcome, "outcome", Role::Server),
        (Kind::Trace, "trace", Role::Server),
        (Kind::Pledge, "pledge", Role::Server),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize - 1].1
    }

    pub fn is_of_a_round(self) -> bool {
        self as u8 >= Kind::Submission as u8
    }
}

/// A round's number, from 1, its mode, and the slots that it has. The set-up's messages have the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Round {
    pub number: u32,
    pub xor: bool,
    pub first: u32,
    pub count: u32,
}

impl Round {
    pub(super) fn encode(self) -> Vec<u8> {
        let [number, first, count] = [self.number, self.first, self.count].map(u32::to_be_bytes);
        [&number[..], &[self.xor.into()], &first, &count].concat()
    }

    pub fn slots(self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }
}

/// A big-endian number at the start of some bytes.
pub fn number(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(*bytes.first_chunk().expect("the length was checked"))
}

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub kind: Kind,
    pub sender: u32,
    pub round: Round,
}

impl Header {
    pub fn parse(message: &[u8]) -> Option<Self> {
        let bytes = message.first_chunk::<HEADER_BYTES>().filter(|bytes| bytes.starts_with(&MAGIC) && bytes[12] < 2)?;
        let [sender, round, first, count] = [4, 8, 13, 17].map(|at| number(&bytes[at..]));
        let kind = Kind::ALL.get(usize::from(bytes[3]).checked_sub(1)?)?.0;
        Some(Self { kind, sender, round: Round { number: round, xor: bytes[12] == 1, first, count } })
    }

    /// A message without its signature, and with room for it.
    pub fn draft(self, rules: &Rules, body: &[&[u8]]) -> Vec<u8> {
        let length = body.iter().map(|part| part.len()).sum::<usize>() + rules.signature_bytes();
        let mut draft = Vec::with_capacity(HEADER_BYTES + length);
        let (sender, length) = (self.sender.to_be_bytes(), (length as u32).to_be_bytes());
        let header = [&MAGIC[..], &[self.kind as u8], &sender, &self.round.encode(), &length];
        header.iter().chain(body).for_each(|part| draft.extend_from_slice(part));
        draft
    }

    pub fn party(self) -> Party {
        Party { role: Kind::ALL[self.kind as usize - 1].2, index: self.sender }
    }
}

/// What a signature is on. `scope` is the digest of the set-up, or during the set-up that of the roster.
pub fn digest(scope: &Hash, draft: &[u8]) -> Hash {
    hash("message", &[scope, draft])
}

/// A message's draft and its signature, if it has the length that it states.
pub fn unseal<'m>(rules: &Rules, message: &'m [u8]) -> Option<(&'m [u8], &'m [u8])> {
    let length = message.len().checked_sub(HEADER_BYTES)?;
    let is_whole = length >= rules.signature_bytes() && number(&message[HEADER_BYTES - 4..]) as usize == length;
    is_whole.then(|| message.split_at(message.len() - rules.signature_bytes()))
}

/// The messages that a file has, one after another.
pub fn split<'f>(path: &str, mut file: &'f [u8]) -> Result<Vec<&'f [u8]>> {
    let mut messages = Vec::new();
    while !file.is_empty() {
        if !file.starts_with(&MAGIC[..file.len().min(MAGIC.len())]) {
            let cause = format!("message {} is not one of Verdict's, in version {VERSION}", messages.len());
            return Err(FileError::malformed(path, cause).into());
        }
        let length = file.get(HEADER_BYTES - 4..HEADER_BYTES).map(|bytes| number(bytes) as usize);
        let message = length.and_then(|length| file.split_off(..HEADER_BYTES + length));
        messages.push(message.ok_or_else(|| FileError::incomplete(path, "its last message is cut short"))?);
    }
    Ok(messages)
}

/// A message whose signature holds.
#[derive(Clone, Copy)]
pub struct Signed<'m> {
    pub header: Header,
    pub body: &'m [u8],
    pub digest: Hash,
}

impl<'m> Signed<'m> {
    /// The rest of a body that starts with the digest of what it was made from. If that is another, its sender may have
    /// been shown other messages, and is not at fault.
    pub fn after(&self, subject: &Hash) -> Step<&'m [u8]> {
        let (kind, sender) = (self.header.kind.name(), self.header.party());
        let other = || Halt::Missing(format!("the {kind} of {sender} was made from other messages than these"));
        self.body.strip_prefix(subject).ok_or_else(other)
    }

    pub fn fault(&self, what: &str) -> super::Fault {
        self.header.party().fault(format!("its {} {what}", self.header.kind.name()))
    }
}

/// The messages of a kind, in the order of their senders. A copy is dropped, and a sender of two is at fault.
pub fn of_kind<'m>(messages: &[Signed<'m>], kind: Kind) -> Step<Vec<Signed<'m>>> {
    let mut found = Vec::from_iter(messages.iter().copied().filter(|message| message.header.kind == kind));
    found.sort_by_key(|message| (message.header.sender, message.digest));
    found.dedup_by_key(|message| message.digest);
    let senders = found.chunk_by(|a, b| a.header.sender == b.header.sender);
    super::halt_on(senders.filter(|own| own.len() > 1).map(|own| own[0].fault("has two versions")))?;
    Ok(found)
}

/// The same, with one from each of the first so many servers.
pub fn from_servers<'m>(messages: &[Signed<'m>], kind: Kind, servers: usize) -> Step<Vec<Signed<'m>>> {
    let mut found = of_kind(messages, kind)?;
    match (0..servers).find(|&j| found.get(j).is_none_or(|message| message.header.sender as usize != j)) {
        Some(j) => Err(Halt::Missing(format!("the {} of {} is missing", kind.name(), Party::server(j as u32)))),
        None => {
            found.truncate(servers);
            Ok(found)
        }
    }
}

/// Bit 0 is the first byte's highest.
pub fn bit(bytes: &[u8], place: usize) -> bool {
    bytes[place / 8] << (place % 8) >> 7 == 1
}

pub fn bitmap(length: usize, places: impl Iterator<Item = u32>) -> Vec<u8> {
    let mut bytes = vec![0; length.div_ceil(8)];
    places.for_each(|place| bytes[place as usize / 8] |= 0x80 >> (place % 8));
    bytes
}
