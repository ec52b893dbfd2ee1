//! Big numbers as each dialect spells them.

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Ciphertext, Dialect};
use crate::json::{Flaw, Json, Read};
use crate::table::{Element, Word};

/// All that is needed to read a record's files.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Syntax {
    pub dialect: Dialect,
    pub element_bytes: usize,
    /// Elements are points, which have one length. A number may have more or fewer zeros in front.
    pub points: bool,
}

/// Reads the numbers of one file.
pub(super) struct Numbers {
    pub(super) syntax: Syntax,
    /// Bytes that the file's elements and proofs may still take. A short number is padded to full width, so without this bound a
    /// file of tiny numbers would grow a hundredfold; real elements take fewer bytes than their text.
    room: Cell<usize>,
}

impl Numbers {
    pub(super) fn new(syntax: Syntax, file_bytes: usize) -> Self {
        Self { syntax, room: Cell::new(2 * file_bytes + (32 << 10)) }
    }

    pub(super) fn take_room(&self, bytes: usize) -> Read<()> {
        let room = self.room.get().checked_sub(bytes);
        room.map(|room| self.room.set(room)).ok_or_else(|| Flaw::new("far too many of its numbers are tiny"))
    }

    pub(super) fn element(&self, json: &Json) -> Read<Element> {
        let width = self.syntax.element_bytes;
        self.take_room(width)?;
        if self.syntax.points {
            return match self.bytes(json)? {
                bytes if bytes.len() == width => Ok(Element(bytes)),
                bytes => Err(Flaw::new(format_args!("a point has {width} bytes, and this has {}", bytes.len()))),
            };
        }
        let mut bytes = vec![0; width];
        self.fill(json, &mut bytes)?;
        Ok(Element(bytes))
    }

    pub(super) fn word(&self, json: &Json) -> Read<Word> {
        let mut word = [0; 32];
        self.fill(json, &mut word)?;
        Ok(word)
    }

    pub(super) fn ciphertext(&self, json: &Json) -> Read<Ciphertext> {
        Ok(Ciphertext { alpha: self.element_at(json, "pad")?, beta: self.element_at(json, "data")? })
    }

    pub(super) fn element_at(&self, json: &Json, key: &str) -> Read<Element> {
        json.field(key, |json| self.element(json))
    }

    pub(super) fn word_at(&self, json: &Json, key: &str) -> Read<Word> {
        json.field(key, |json| self.word(json))
    }

    /// A byte string, in the spelling that the dialect uses for numbers.
    pub(super) fn bytes(&self, json: &Json) -> Read<Vec<u8>> {
        if self.syntax.dialect != Dialect::EgkEc {
            return hex_bytes(json);
        }
        BASE64_STANDARD.decode(json.text()?).map_err(|error| Flaw::new(format_args!("bad base64: {error}")))
    }

    /// Writes the number into the end of `out`, which is zeroed.
    fn fill(&self, json: &Json, out: &mut [u8]) -> Read<()> {
        match self.syntax.dialect {
            Dialect::V0_95 => json.field("data", |json| fill_hex(json.text()?, out)),
            Dialect::EgkEc => {
                let bytes = self.bytes(json)?;
                if bytes.is_empty() {
                    return Err(Flaw::new("bad base64: the number is empty"));
                }
                let value = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
                tail(out, value.len())?.copy_from_slice(value);
                Ok(())
            }
            _ => fill_hex(json.text()?, out),
        }
    }
}

pub(super) fn hex_bytes(json: &Json) -> Read<Vec<u8>> {
    const_hex::decode(json.text()?).map_err(bad_hex)
}

/// Either case and any length will do: only the value is ever hashed.
pub(super) fn fill_hex(text: &str, out: &mut [u8]) -> Read<()> {
    if text.is_empty() {
        return Err(bad_hex("the number is empty"));
    }
    // The decoder would skip a leading "0x". With the zeros gone it cannot meet one.
    let digits = text.trim_start_matches('0');
    let out = tail(out, digits.len().div_ceil(2))?;
    let decoded = match digits.len() % 2 {
        0 => const_hex::decode_to_slice(digits, out),
        _ if digits.starts_with(['x', 'X']) => return Err(bad_hex("it has a prefix")),
        _ => const_hex::decode_to_slice(format!("0{digits}"), out),
    };
    decoded.map_err(bad_hex)
}

fn tail(out: &mut [u8], bytes: usize) -> Read<&mut [u8]> {
    match out.len().checked_sub(bytes) {
        Some(start) => Ok(&mut out[start..]),
        None => Err(Flaw::new(format_args!("the number is out of range: it has {bytes} bytes, not {}", out.len()))),
    }
}

fn bad_hex(cause: impl std::fmt::Display) -> Flaw {
    Flaw::new(format_args!("bad hex: {cause}"))
}
