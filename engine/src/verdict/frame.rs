//! What a slot's plaintext says: a kind, a length of 3 bytes, the content, and zeros up to the policy's size.
//!
//! Where no proof protects the slot, a signature under its pseudonym follows. In an XOR round all that is masked with a
//! random seed that goes in front, so that a disruptor cannot know which bits are clear.

use proofmill_kernels::expansion::xor;
use proofmill_kernels::secret::{Randomness, SecretBytes, Secrets};
use rayon::prelude::*;

use super::claim::{Claim, Known};
use super::construction::Slots;
use super::message::number;
use super::policy::{Rules, Space};
use super::tools::Tools;
use super::{Hash, hash};
use crate::transcript::expand;
use crate::{Error, Result};

pub const SEED_BYTES: usize = 16;
pub const ACCUSATION_BYTES: usize = 8;
const HEAD_BYTES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Post {
    Idle,
    Message(Vec<u8>),
    /// In this XOR round, this bit of the owner's slot was sent clear and came out set.
    Accusation {
        round: u32,
        bit: u32,
    },
    /// Disrupted, or sent so by its owner.
    Spoilt,
}

impl Post {
    /// The kind, the length and the content.
    pub(super) fn encode(&self) -> Vec<u8> {
        let (kind, content) = match self {
            Post::Message(content) => (1, content.clone()),
            Post::Accusation { round, bit } => (2, [round.to_be_bytes(), bit.to_be_bytes()].concat()),
            Post::Idle | Post::Spoilt => (0, Vec::new()),
        };
        [&[kind], &(content.len() as u32).to_be_bytes()[1..], &content].concat()
    }
}

fn is_signed(rules: &Rules, xor: bool) -> bool {
    xor || rules.policy.lazy
}

pub fn bytes(rules: &Rules, xor: bool) -> usize {
    HEAD_BYTES + rules.policy.bytes as usize + if is_signed(rules, xor) { rules.signature_bytes() } else { 0 }
}

fn mask(plaintext: &mut [u8]) {
    let (seed, rest) = plaintext.split_at_mut(SEED_BYTES);
    let mut stream = SecretBytes::zeros(rest.len());
    expand(&hash("mask", &[seed]), stream.expose_mut());
    xor(rest, stream.expose());
}

impl Slots<'_> {
    /// The statement has the pseudonym, and not its slot, which a client must not look up by a secret index.
    fn frame_statement(&self, pseudonym: &[u8], frame: &[u8]) -> Hash {
        hash("frame", &[&self.context, pseudonym, frame])
    }

    /// A slot's plaintext, from the owner of the pseudonym y. With nothing to post it is random, so that a cover takes
    /// the same steps.
    pub fn frame(&self, tools: &Tools, post: &Post, y: &Secrets, randomness: &mut Randomness) -> Result<SecretBytes> {
        let (rules, is_xor) = (self.rules, self.round.xor);
        let (mut plaintext, most) = (randomness.bytes(rules.slot_bytes(is_xor)), rules.policy.bytes as usize);
        let (frame, rest) =
            plaintext.expose_mut()[if is_xor { SEED_BYTES } else { 0 }..].split_at_mut(HEAD_BYTES + most);
        let posted = SecretBytes::from(post.encode());
        if let length @ 1.. = posted.expose().len().saturating_sub(frame.len()) {
            return Err(Error::Usage(format!("the message has {} bytes, and a slot holds {most}", most + length)));
        } else if posted.expose()[0] > 0 {
            frame.fill(0);
            frame[..posted.expose().len()].copy_from_slice(posted.expose());
        }
        rest.fill(0);
        if is_signed(rules, is_xor) {
            let pseudonym = SecretBytes::from(tools.multiples(&rules.group.generator(), y)?);
            let signature = tools.prove_knowledge(&[self.frame_statement(pseudonym.expose(), frame)], y, randomness)?;
            rest[..rules.signature_bytes()].copy_from_slice(&signature[0]);
        }
        if is_xor {
            mask(plaintext.expose_mut());
        }
        Ok(plaintext)
    }

    /// What each slot of the round's plaintext says.
    pub fn posts(&self, tools: &Tools, plaintext: &[u8]) -> Result<Vec<Post>> {
        let (rules, is_xor, most) = (self.rules, self.round.xor, self.rules.policy.bytes as usize);
        let read = |(slot, pseudonym): (&[u8], &[u8])| {
            let (mut claim, mut slot) = (Claim::new(rules), slot.to_vec());
            if slot.iter().all(|&byte| byte == 0) {
                return (Post::Idle, claim);
            } else if is_xor {
                mask(&mut slot);
                slot.drain(..SEED_BYTES);
            }
            let (frame, rest) = slot.split_at(HEAD_BYTES + most);
            if is_signed(rules, is_xor) {
                let key = claim.add(Space::Keys, pseudonym);
                claim.knowledge(&self.frame_statement(pseudonym, frame), key, &rest[..rules.signature_bytes()]);
            }
            let post = match (frame[0], frame[HEAD_BYTES..].get(..number(frame) as usize & 0xff_ffff)) {
                (1, Some(content)) => Post::Message(content.to_vec()),
                (2, Some(content)) if content.len() == ACCUSATION_BYTES => {
                    Post::Accusation { round: number(content), bit: number(&content[4..]) }
                }
                _ => Post::Spoilt,
            };
            (post, claim)
        };
        let slots = plaintext.par_chunks(rules.slot_bytes(is_xor)).zip(self.pseudonyms().par_chunks(rules.key_bytes));
        let (posts, claims): (Vec<Post>, Vec<Claim>) = slots.map(read).unzip();
        let flaws = tools.judge(&Known::new(rules), &claims)?;
        Ok(posts.into_iter().zip(flaws).map(|(post, flaw)| flaw.map_or(post, |_| Post::Spoilt)).collect())
    }
}
