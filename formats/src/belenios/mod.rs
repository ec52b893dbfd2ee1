//! Belenios archives, version 1. `docs/belenios.md` describes them.

mod archive;
mod closing;
mod form;
mod setup;

pub use archive::{ArchiveWriter, Entry, Event, Framed, HEADER, Kind, check_header, is_addressed};
pub use closing::{Ciphertexts, Owned, Share, Shuffle, Totals, check_result_size, result};
pub use form::{Ballot, Form, Slot, signed_hash};
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
pub use setup::{Description, Key, Partner, Question, Setup, Signed, Trustee, credentials, trustees};

use crate::Error;
use crate::json::{Flaw, Json, Read};
use crate::spelling;

/// The most values in a file that grows with the ballots, and in any other.
const MANY_VALUES: usize = 1 << 24;
const FEW_VALUES: usize = 1 << 20;

/// How one group's elements and scalars are spelled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notation {
    /// Elements are points, in hex, with the bytes of RFC 8032 reversed. Otherwise they are decimal.
    pub points: bool,
    pub element_bytes: usize,
    pub order: BigUint,
}

#[derive(Debug, Clone)]
pub struct Proof {
    pub challenge: BigUint,
    pub response: BigUint,
}

impl Proof {
    pub fn to_json(&self) -> String {
        format!(r#"{{"challenge":"{}","response":"{}"}}"#, self.challenge, self.response)
    }
}

impl Notation {
    /// Writes the element's encoding into `out`. Whether it decodes is for the kernels to say.
    pub fn fill(&self, text: &str, out: &mut [u8]) -> Read<()> {
        if !self.points {
            return spelling::fill(text, out);
        }
        out.copy_from_slice(&spelling::from_hex(text)?);
        out.reverse();
        Ok(())
    }

    pub fn element(&self, text: &str) -> Read<Vec<u8>> {
        let mut element = vec![0; self.element_bytes];
        self.fill(text, &mut element).map(|()| element)
    }

    pub fn scalar(&self, text: &str) -> Read<BigUint> {
        Some(spelling::number(text)?).filter(|it| *it < self.order).ok_or_else(|| Flaw::new("a scalar is not below q"))
    }

    /// An element as the number that its text is.
    pub fn number(&self, element: &[u8]) -> BigUint {
        if self.points { BigUint::from_bytes_le(element) } else { BigUint::from_bytes_be(element) }
    }

    /// Hands an element's text to `take`.
    pub fn spell<T>(&self, element: &[u8], take: impl FnOnce(&str) -> T) -> T {
        match element.first_chunk::<32>().filter(|_| self.points) {
            Some(point) => {
                let mut point = *point;
                point.reverse();
                take(const_hex::Buffer::<32>::new().format(&point))
            }
            None => take(&self.number(element).to_string()),
        }
    }

    pub fn text(&self, element: &[u8]) -> String {
        self.spell(element, str::to_owned)
    }

    fn element_at(&self, json: &Json, key: &str) -> Read<Vec<u8>> {
        json.field(key, |json| self.element(json.text()?))
    }

    fn proof(&self, json: &Json) -> Read<Proof> {
        let scalar = |key| json.field(key, |json| self.scalar(json.text()?));
        Ok(Proof { challenge: scalar("challenge")?, response: scalar("response")? })
    }
}

/// A weight or a count: a number, or if it is large a string.
fn amount(json: &Json) -> Read<u64> {
    if let Json::Text(text) = json { whole(text) } else { json.integer() }
}

fn whole(text: &str) -> Read<u64> {
    let mut bytes = [0; 8];
    spelling::fill(text, &mut bytes).map(|()| u64::from_be_bytes(bytes))
}

/// The refusal of another version of the format.
pub(crate) fn unsupported(version: u64) -> Error {
    let name = match version {
        0 => "Belenios version 0 (releases up to 1.16)".to_owned(),
        1 => "Belenios in loose files (releases before 2.0)".to_owned(),
        2 => "Belenios 4.0 (format version 2)".to_owned(),
        other => format!("Belenios format version {other}"),
    };
    Error::Unsupported(format!("{name} is not supported: only .bel archives of releases 2.0 to 3.3 are"))
}
