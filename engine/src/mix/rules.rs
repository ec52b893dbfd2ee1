//! A set-up that has been checked, and the shapes that follow from it.

use std::ops::RangeInclusive;

use proofmill_formats::mix::{GroupName, Kind, Party, Role, Setup};
use proofmill_kernels::Group;

use super::onion;
use super::shuffling::SHORT_REPLY_BYTES;
use super::transcript::{Digest, Transcript};
use crate::embedding::Embedding;
use crate::groups::GroupChoice;
use crate::{Error, Result};

const MAX_PARTIES: u32 = 100;
const MAX_MESSAGE_BYTES: u32 = 1 << 14;
const MAX_ONION_BYTES: usize = 1 << 18;

type Layout = Vec<(String, usize, &'static str)>;

pub struct Rules {
    pub setup: Setup,
    pub digest: Digest,
    /// None for onions.
    elgamal: Option<(Group, Embedding)>,
}

/// NIST curves are uncompressed, which spares every reader a square root.
pub fn group_of(name: &GroupName) -> Result<Group> {
    let choice = match name.clone() {
        GroupName::Named(name) => GroupChoice::Named(name),
        GroupName::Modp(numbers) => GroupChoice::Modp(numbers),
    };
    Ok(choice.group()?.uncompressed())
}

pub fn scalar_bytes(group: &Group) -> usize {
    group.order().bits().div_ceil(8) as usize
}

fn within(what: &str, value: u32, range: RangeInclusive<u32>) -> Result<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(Error::Usage(format!("{what} must be from {} to {}, not {value}", range.start(), range.end()))),
    }
}

impl Rules {
    pub fn new(setup: Setup) -> Result<Self> {
        let (kind, refuse) =
            (setup.kind, |why: &str| Err(Error::Usage(format!("the {} kind {why}", setup.kind.name()))));
        within("the number of routers", setup.routers, 1..=MAX_PARTIES)?;
        within("a message's bytes", setup.message_bytes, 1..=MAX_MESSAGE_BYTES)?;
        within("the minimum batch", setup.minimum, 1..=proofmill_formats::mix::MAX_ROWS as u32)?;
        within("the name's bytes", setup.name.len() as u32, 0..=512)?;
        match kind.has_receivers() {
            true => within("the number of receivers", setup.receivers, 1..=MAX_PARTIES)?,
            false if setup.receivers > 0 => return refuse("has no receivers with keys: its routers decrypt"),
            false => {}
        }
        let elgamal = match (&setup.group, setup.rsa_bits) {
            (None, Some(bits)) if kind.is_onion() => onion::key_size(bits).map(|_| None)?,
            (Some(name), None) if !kind.is_onion() => {
                let group = group_of(name)?;
                Some(Embedding::new(&group).map(|embedding| (group, embedding))?)
            }
            _ if kind.is_onion() => return refuse("takes a size of RSA key, and no group"),
            _ => return refuse("takes a group, and no size of RSA key"),
        };
        let rules = Self { digest: Transcript::new("setup").with_json(&setup).digest(), setup: setup.clone(), elgamal };
        if kind.is_onion() && (0..setup.routers).rev().any(|peeled| rules.onion_bytes(peeled) > MAX_ONION_BYTES) {
            return refuse("would make onions of more than 256 KiB: choose fewer routers, or the hybrid kind");
        }
        Ok(rules)
    }

    pub fn kind(&self) -> Kind {
        self.setup.kind
    }

    /// # Panics
    /// For onions, like the next.
    pub fn group(&self) -> &Group {
        &self.elgamal.as_ref().expect("the kind has a group").0
    }

    pub fn embedding(&self) -> &Embedding {
        &self.elgamal.as_ref().expect("the kind has a group").1
    }

    pub fn is_weak(&self) -> bool {
        self.elgamal.as_ref().is_some_and(|(group, _)| group.is_weak())
    }

    /// A padded message: the message, the byte 0x80, then zeros.
    pub fn padded_bytes(&self) -> usize {
        let unit = self.elgamal.as_ref().map_or(1, |(_, embedding)| embedding.capacity());
        (self.setup.message_bytes as usize + 1).next_multiple_of(unit)
    }

    /// The elements of a message.
    pub fn width(&self) -> usize {
        self.padded_bytes() / self.embedding().capacity()
    }

    /// The pairs (a, b) of an item. A universal one has one more, which comes first and encrypts the identity.
    pub fn pairs(&self) -> usize {
        self.width() + usize::from(self.kind() == Kind::Universal)
    }

    /// The length of an onion that has passed so many routers.
    pub fn onion_bytes(&self, peeled: u32) -> usize {
        let key_bytes = self.setup.rsa_bits.unwrap_or_default() as usize / 8;
        (peeled..self.setup.routers).fold(self.padded_bytes(), |inner, _| onion::grown(self.kind(), key_bytes, inner))
    }

    /// The parties that take a step, in order. A universal cascade's receivers read in private.
    pub fn steps(&self) -> Vec<Party> {
        self.setup.parties().filter(|party| party.role == Role::Router || self.kind().is_proven()).collect()
    }

    /// Whether the party has a key that decrypts.
    pub fn decrypts(&self, party: Party) -> bool {
        party.role == Role::Receiver || !self.kind().has_receivers()
    }

    fn element(&self, name: String) -> (String, usize, &'static str) {
        (name, self.group().element_bytes(), "element")
    }

    fn scalar(&self, name: &str, most_bytes: usize) -> (String, usize, &'static str) {
        (name.to_owned(), scalar_bytes(self.group()).min(most_bytes), "scalar")
    }

    /// One element of each pair.
    fn half(&self, letter: char) -> Layout {
        let numbers = self.width() + 1 - self.pairs()..=self.width();
        numbers.map(|number| self.element(format!("{letter}{number}"))).collect()
    }

    /// The columns of a list that has passed so many routers.
    pub fn list_layout(&self, passed: u32) -> Layout {
        match self.kind().is_onion() {
            true => vec![("onion".to_owned(), self.onion_bytes(passed), "bytes")],
            false => [self.half('a'), self.half('b')].concat(),
        }
    }

    pub fn submission_layout(&self) -> Layout {
        let mut layout = self.list_layout(0);
        if !self.kind().is_onion() {
            layout.extend([self.element("commitment".to_owned()), self.scalar("response", usize::MAX)]);
        }
        layout
    }

    pub fn step_layout(&self, party: Party) -> Layout {
        let mut layout = if party.role == Role::Router { self.list_layout(party.number) } else { Vec::new() };
        if self.kind().is_proven() && party.role == Role::Router {
            layout.extend(["permutation", "chain", "chain_commitment"].map(|name| self.element(name.to_owned())));
            layout.extend([
                self.scalar("chain_response", usize::MAX),
                self.scalar("permutation_response", SHORT_REPLY_BYTES),
            ]);
        }
        if self.kind().is_proven() && self.decrypts(party) {
            layout.extend(self.half('c'));
        }
        layout
    }
}
