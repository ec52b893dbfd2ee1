//! One server's part of a write, and the envelopes in which evidence and verdicts name it.

use proofmill_formats::json::MAX_LABEL_BYTES;
use serde::{Deserialize, Serialize};

use super::{Epoch, Hash, Row, Scheme, curve, hash, square_root, tree};

pub(super) type Nonce = [u8; 16];

/// The address, then the nonce.
pub(super) const HEADER_BYTES: usize = 32;

/// A write whose size and shape are right.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Write {
    pub client: String,
    /// What every hash about this write starts with: the epoch, the client and the nonce.
    pub context: Hash,
    /// κ: the servers know it, and the client does not.
    pub kappa: Hash,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// Names an epoch and one of its servers.
pub(super) fn address(epoch: &Epoch, server: usize) -> [u8; 16] {
    hash("address", &[&epoch.digest(), &[server as u8]])
}

pub(super) fn context(epoch: &Hash, client: &str, nonce: &Nonce) -> Hash {
    hash("context", &[epoch, client.as_bytes(), nonce])
}

/// The nonce that a write claims, or zeros.
pub(super) fn nonce_of(write: &[u8]) -> Nonce {
    write.get(16..HEADER_BYTES).and_then(|nonce| nonce.try_into().ok()).unwrap_or_default()
}

pub(super) fn name_flaw(client: &str) -> Option<String> {
    (!(1..=MAX_LABEL_BYTES).contains(&client.len()))
        .then(|| format!("a client's name has 1 to {MAX_LABEL_BYTES} bytes"))
}

/// What one server checks writes against.
pub(super) struct Desk<'a> {
    epoch: &'a Epoch,
    digest: Hash,
    address: [u8; 16],
    secret: &'a [u8],
}

impl<'a> Desk<'a> {
    pub fn new(epoch: &'a Epoch, server: usize, secret: &'a [u8]) -> Self {
        Self { epoch, digest: epoch.digest(), address: address(epoch, server), secret }
    }

    pub fn admit(&self, Row { client, data: bytes, .. }: Row) -> Result<Write, String> {
        name_flaw(&client).map_or(Ok(()), Err)?;
        if bytes.len() != self.epoch.write_bytes() {
            return Err(format!("the write has {} bytes, not {}", bytes.len(), self.epoch.write_bytes()));
        } else if !bytes.starts_with(&self.address) {
            return Err("the write is meant for another server or epoch".to_owned());
        }
        let is_canonical = match self.epoch.scheme {
            Scheme::SquareRoot => square_root::is_canonical,
            Scheme::Tree => tree::is_canonical,
            Scheme::Curve => curve::is_canonical,
        };
        if !is_canonical(self.epoch, &bytes[HEADER_BYTES..]) {
            return Err("the key has a bit or a number that is out of range".to_owned());
        }
        let context = context(&self.digest, &client, &nonce_of(&bytes));
        Ok(Write { client, context, kappa: hash("kappa", &[self.secret, &context]), bytes })
    }
}

impl Write {
    pub fn nonce(&self) -> Nonce {
        nonce_of(&self.bytes)
    }

    pub fn key(&self) -> &[u8] {
        &self.bytes[HEADER_BYTES..]
    }

    /// A verdict repeats it, so that no other key can be committed in the place of the one that was judged.
    pub fn ticket(&self) -> Hash {
        hash("ticket", &[&self.context, blake3::hash(&self.bytes).as_bytes()])
    }
}

/// What a server says of a write.
pub(super) struct Testimony<'a> {
    pub nonce: Nonce,
    pub server: u8,
    /// Equal for servers with the same epoch and secret, and then for those that have committed the same writes.
    pub setup: [u8; 16],
    pub state: [u8; 16],
    pub ticket: Hash,
    /// Empty if the server refuses the write.
    pub evidence: &'a [u8],
}

impl<'a> Testimony<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.nonce[..], &[self.server], &self.setup, &self.state, &self.ticket, self.evidence].concat()
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&nonce, rest) = bytes.split_first_chunk()?;
        let (&server, rest) = rest.split_first()?;
        let (&setup, rest) = rest.split_first_chunk()?;
        let (&state, rest) = rest.split_first_chunk()?;
        let (&ticket, evidence) = rest.split_first_chunk()?;
        Some(Self { nonce, server, setup, state, ticket, evidence })
    }
}
