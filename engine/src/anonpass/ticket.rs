//! What a server signs for a gateway: a message's header, its first token and its last.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use proofmill_formats::json::MAX_LABEL_BYTES;

use super::keys::SecretKey;
use super::message::{Header, Kind, Message, Point};
use super::{PublicKey, Refusal, hash};
use crate::transcript::Hash;

const SIGNATURE_BYTES: usize = 64;

pub struct Ticket {
    pub header: Header,
    pub first: Point,
    pub last: Point,
}

fn digest(key: &PublicKey, bind: &[u8], body: &[u8]) -> Hash {
    hash("ticket", &[key.digest(), bind, body])
}

impl Ticket {
    /// For a login or a re-up.
    pub fn of(message: &Message) -> Self {
        let tokens = message.tokens();
        Self { header: message.header, first: tokens[0], last: tokens[tokens.len() - 1] }
    }

    /// Ed25519 is deterministic, so a ticket need not be stored to be given again.
    pub fn sign(&self, key: &SecretKey, bind: &[u8]) -> Vec<u8> {
        let body = [&self.header.encode()[..], &self.first, &self.last].concat();
        [&body, key.tickets.sign(&digest(&key.public, bind, &body)).as_ref()].concat()
    }

    pub fn open(key: &PublicKey, bytes: &[u8], bind: &[u8]) -> Result<Self, Refusal> {
        let (body, signature) = bytes.split_last_chunk::<SIGNATURE_BYTES>().ok_or(Refusal::Malformed)?;
        let (header, tokens) = Header::split(body).ok_or(Refusal::Malformed)?;
        let (&[first, last], []) = tokens.as_chunks() else { return Err(Refusal::Malformed) };
        if header.kind == Kind::Registration || bind.len() > MAX_LABEL_BYTES {
            return Err(Refusal::Malformed);
        }
        let signed = UnparsedPublicKey::new(&ED25519, key.ticket_key()).verify(&digest(key, bind, body), signature);
        signed.map(|()| Self { header, first, last }).map_err(|_| Refusal::Signature)
    }
}
