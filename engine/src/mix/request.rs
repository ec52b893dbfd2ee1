//! What `proofmill mix` is asked to do, and what it answers.

use std::path::PathBuf;

use arrow_array::ArrayRef;
use proofmill_formats::mix::{GroupName, Hex, Kind, Party, Setup, VERSION};
use serde::{Deserialize, Serialize};

use super::rules::{Rules, group_of};
use crate::columns::Input;
use crate::embedding::Embedding;
use crate::{Error, Result};

/// An onion's messages by default: what one block holds at 2048 bits.
const ONION_MESSAGE_BYTES: u32 = 173;

#[derive(Debug, Deserialize)]
pub struct PathName(#[serde(deserialize_with = "crate::request::path")] pub PathBuf);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub(super) cascade: PathName,
    /// What the cascade's identity must be, in hex.
    pub(super) identity: Option<String>,
    /// Whether a step may be taken although some submissions are not in the batch.
    #[serde(default)]
    pub(super) allow_omissions: bool,
    pub(super) action: Action,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Init(Plan),
    Keys { party: Party, out: PathName },
    Encrypt { messages: Messages, sender: Option<String>, to: Option<u32> },
    Step { key: PathName },
    Decrypt { key: Option<PathName>, out: Option<PathName> },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Messages {
    File { path: PathName, column: Option<String> },
    Given(Vec<Hex>),
}

impl std::fmt::Debug for Messages {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Messages").finish_non_exhaustive()
    }
}

impl Messages {
    pub fn read(self) -> Result<Vec<Vec<u8>>> {
        match self {
            Messages::Given(messages) => Ok(messages.into_iter().map(|hex| hex.0).collect()),
            Messages::File { path, column } => {
                let chunks = proofmill_formats::messages::read(&path.0, column.as_deref())?;
                let data_type = chunks.first().map_or(arrow_schema::DataType::Null, |chunk| chunk.data_type().clone());
                Input::new(column.unwrap_or_else(|| "messages".to_owned()), data_type, chunks).strings()
            }
        }
    }
}

/// A set-up with its defaults left open.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub name: String,
    pub kind: Kind,
    pub routers: Option<u32>,
    pub receivers: Option<u32>,
    pub group: Option<GroupName>,
    pub rsa_bits: Option<u32>,
    pub width: Option<u32>,
    pub message_bytes: Option<u32>,
    pub binary: bool,
    pub minimum: Option<u32>,
}

impl Plan {
    pub fn rules(self, nonce: Vec<u8>) -> Result<Rules> {
        let Plan { name, kind, binary, .. } = self;
        let group = self.group.or_else(|| (!kind.is_onion()).then(|| GroupName::Named("p256".to_owned())));
        let message_bytes = match (self.message_bytes, self.width, &group) {
            (Some(bytes), None, _) => bytes,
            (None, None, None) => ONION_MESSAGE_BYTES,
            (None, width, Some(group)) => {
                let capacity = Embedding::new(&group_of(group)?)?.capacity() as u32;
                width.unwrap_or(1).saturating_mul(capacity).saturating_sub(1)
            }
            _ => return Err(Error::Usage("a width is for the ElGamal kinds, instead of a message's bytes".to_owned())),
        };
        Rules::new(Setup {
            version: VERSION,
            name,
            nonce: Hex(nonce),
            kind,
            routers: self.routers.unwrap_or(3),
            receivers: self.receivers.unwrap_or(kind.has_receivers().into()),
            group,
            rsa_bits: self.rsa_bits.or(kind.is_onion().then_some(3072)),
            message_bytes,
            binary,
            minimum: self.minimum.unwrap_or(2),
        })
    }
}

/// `docs/mix.md` describes each field.
#[derive(Default, Serialize)]
pub struct Outcome {
    pub kind: Kind,
    pub message_bytes: u32,
    pub binary: bool,
    pub identity: Option<String>,
    pub party: Option<String>,
    pub items: u64,
    pub dropped_count: u64,
    pub dropped: Vec<(String, String)>,
    pub waiting_for: Vec<String>,
    pub messages: Option<Vec<Hex>>,
    pub warnings: Vec<String>,
    pub backend: String,
}

/// The messages of an [`Outcome`] as a column.
pub fn message_column(messages: &[Hex], binary: bool) -> ArrayRef {
    proofmill_formats::messages::column(messages.iter().map(|hex| &hex.0[..]), binary)
}
