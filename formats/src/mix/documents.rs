//! What a cascade says in JSON. Transcripts hash these types' compact JSON, so their fields keep their order.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{MAX_ROWS, MAX_SENDERS, VERSION};
use crate::json::{self, Json, Read};
use crate::{Error, Result};

/// Bytes, written in hex.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hex(pub Vec<u8>);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&const_hex::encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const_hex::decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Reencryption,
    Universal,
    Decryption,
    Rsa,
    Hybrid,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["reencryption", "universal", "decryption", "rsa", "hybrid"][self as usize]
    }

    pub fn is_onion(self) -> bool {
        matches!(self, Kind::Rsa | Kind::Hybrid)
    }

    /// Whether its routers prove their shuffles.
    pub fn is_proven(self) -> bool {
        matches!(self, Kind::Reencryption | Kind::Decryption)
    }

    /// Whether receivers hold the keys that decrypt. Otherwise the routers do.
    pub fn has_receivers(self) -> bool {
        matches!(self, Kind::Reencryption | Kind::Universal)
    }
}

/// A group's name, or p, q and g in hex.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GroupName {
    Named(String),
    Modp([String; 3]),
}

/// `cascade.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub version: u32,
    pub name: String,
    /// Random, so that nothing made for one cascade counts in another.
    pub nonce: Hex,
    pub kind: Kind,
    pub routers: u32,
    pub receivers: u32,
    pub group: Option<GroupName>,
    pub rsa_bits: Option<u32>,
    pub message_bytes: u32,
    /// Whether messages are any bytes, and not UTF-8 text.
    pub binary: bool,
    /// No router releases fewer items.
    pub minimum: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Router,
    Receiver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Party {
    pub role: Role,
    /// From 1.
    pub number: u32,
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", if self.role == Role::Router { "router" } else { "receiver" }, self.number)
    }
}

/// A party's file in `keys/`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublicKey {
    pub version: u32,
    /// Ed25519.
    pub signing: Hex,
    /// An element, or RSA in X.509's form. Empty for a party that decrypts nothing, like the next.
    pub encryption: Hex,
    pub possession: Hex,
    pub signature: Hex,
}

/// A submission as the first router saw it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub sender: String,
    /// None for a malformed file.
    pub digest: Option<Hex>,
}

/// What a step's table says besides its rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepHeader {
    /// The digest of all that came before.
    pub previous: Hex,
    /// Only in the first step, in the order of the senders' names.
    pub submissions: Vec<Listed>,
    /// The rows of the list before that were left out, in ascending order.
    pub dropped: Vec<u32>,
    /// The values of the proofs that are not by row.
    pub shuffle: Vec<Hex>,
    pub decryption: Vec<Hex>,
}

/// Looks at the version first, because another may have other fields.
fn versioned<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    let version: Read<u32> = Json::parse(bytes, 100).and_then(|json| json.field("version", Json::integer));
    super::table::check_version(path, &version.map_err(|flaw| flaw.in_file(path))?.to_string())?;
    json::typed(bytes, 100).map_err(|flaw| flaw.in_file(path))
}

impl Setup {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        versioned(path, bytes)
    }

    /// The routers, then the receivers.
    pub fn parties(&self) -> impl Iterator<Item = Party> + use<> {
        let all = |role, count| (1..=count).map(move |number| Party { role, number });
        all(Role::Router, self.routers).chain(all(Role::Receiver, self.receivers))
    }
}

impl PublicKey {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        versioned(path, bytes)
    }

    pub fn unsigned(signing: Vec<u8>, encryption: Vec<u8>) -> Self {
        let (possession, signature) = Default::default();
        Self { version: VERSION, signing: Hex(signing), encryption: Hex(encryption), possession, signature }
    }
}

impl StepHeader {
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        // Every row may have been dropped, and a submission is two values.
        let header = json::lists(text.as_bytes(), MAX_ROWS + 3 * MAX_SENDERS);
        header.map_err(|flaw| Error::malformed(path, format_args!("its header: {flaw}")))
    }
}
