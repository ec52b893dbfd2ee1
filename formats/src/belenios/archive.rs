//! The archive: an old-style tar without an end, whose members are named by their SHA-256.

use std::io::{BufWriter, Write};
use std::path::Path;

use super::{amount, unsupported};
use crate::json::{Flaw, Json, Read};
use crate::sink::{DraftFile, make_room};
use crate::spelling::{from_hex, sha256};
use crate::table::Word;
use crate::{Error, Result};

/// The name of the first member.
pub const HEADER: &str = "BELENIOS";
const DATA: &str = ".data.json";
const EVENT: &str = ".event.json";
const BLOCK: usize = 512;
/// The start of 2000, so that the same members give the same bytes.
const TIMESTAMP: u64 = 946_684_800;

/// What a member's name says that it is.
#[derive(Debug, Clone, Copy)]
pub enum Entry {
    Data(Word),
    Event(Word),
}

impl Entry {
    pub fn of(name: &str) -> Option<Self> {
        match name.split_at_checked(64)? {
            (hash, DATA) => from_hex(hash).ok().map(Self::Data),
            (hash, EVENT) => from_hex(hash).ok().map(Self::Event),
            _ => None,
        }
    }
}

/// Whether a name fixes its member's content, so that it may be repeated.
pub fn is_addressed(name: &str) -> bool {
    Entry::of(name).is_some()
}

/// Refuses an archive whose first member has another version.
pub fn check_header(bytes: &[u8]) -> Result<()> {
    match Json::parse(bytes, 64).and_then(|json| json.field("version", amount)).map_err(|flaw| flaw.in_file(HEADER))? {
        1 => Ok(()),
        version => Err(unsupported(version)),
    }
}

/// In the order in which they must come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Setup,
    Ballot,
    EndBallots,
    EncryptedTally,
    Shuffle,
    EndShuffles,
    PartialDecryption,
    Result,
}

const KINDS: [(&str, Kind); 8] = [
    ("Setup", Kind::Setup),
    ("Ballot", Kind::Ballot),
    ("EndBallots", Kind::EndBallots),
    ("EncryptedTally", Kind::EncryptedTally),
    ("Shuffle", Kind::Shuffle),
    ("EndShuffles", Kind::EndShuffles),
    ("PartialDecryption", Kind::PartialDecryption),
    ("Result", Kind::Result),
];

#[derive(Debug)]
pub struct Event {
    pub parent: Option<Word>,
    pub height: u64,
    pub kind: Kind,
    /// Only the two that end something have none.
    pub payload: Option<Word>,
}

pub(super) fn hash(json: &Json) -> Read<Word> {
    from_hex(json.text()?)
}

impl Event {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        let json = Json::parse(bytes, 64)?;
        let kind = json.field("type", |json| {
            let name = json.text()?;
            KINDS.iter().find(|(known, _)| *known == name).map(|&(_, kind)| kind).ok_or_else(|| Flaw::new("unknown"))
        })?;
        let (parent, payload) = (json.optional("parent", hash)?, json.optional("payload", hash)?);
        if payload.is_some() == matches!(kind, Kind::EndBallots | Kind::EndShuffles) {
            return Err(Flaw::new(if payload.is_some() { "it may have no payload" } else { "it has no payload" }));
        }
        Ok(Self { parent, height: json.field("height", Json::integer)?, kind, payload })
    }

    /// Refuses an event of release 4.0, whose type is a list.
    pub fn check_version(bytes: &[u8]) -> Result<()> {
        let is_list = |json: Json| json.field("type", |json| Ok(matches!(json, Json::List(_))));
        if Json::parse(bytes, 64).and_then(is_list) == Ok(true) { Err(unsupported(2)) } else { Ok(()) }
    }
}

/// A member as the archive stores it.
pub struct Framed {
    pub hash: Word,
    bytes: Vec<u8>,
}

impl Framed {
    pub fn data(content: &str) -> Self {
        Self::new(content, DATA)
    }

    fn new(content: &str, suffix: &str) -> Self {
        let hash = sha256(content);
        Self { hash, bytes: frame(&(const_hex::encode(hash) + suffix), content) }
    }
}

fn frame(name: &str, content: &str) -> Vec<u8> {
    let mut bytes = vec![0; BLOCK + content.len().next_multiple_of(BLOCK)];
    // The mode, two owners, the size, the time, spaces in the checksum's place, and the type of a regular file.
    let fields = format!("0000644\x000000000\x000000000\0{:011o}\0{TIMESTAMP:011o}\0        0", content.len());
    bytes[..name.len()].copy_from_slice(name.as_bytes());
    bytes[100..157].copy_from_slice(fields.as_bytes());
    let checksum: u32 = bytes[..157].iter().map(|&byte| u32::from(byte)).sum();
    bytes[148..155].copy_from_slice(format!("{checksum:06o}\0").as_bytes());
    bytes[BLOCK..][..content.len()].copy_from_slice(content.as_bytes());
    bytes
}

/// An archive that appears whole or not at all.
pub struct ArchiveWriter {
    file: BufWriter<DraftFile>,
    name: String,
    /// The last event's hash and height.
    last: Option<(Word, u64)>,
}

impl ArchiveWriter {
    pub fn create(out: &Path, expected_bytes: u64) -> Result<Self> {
        let name = out.display().to_string();
        let extension = out.extension().unwrap_or_default().to_ascii_lowercase();
        if ["zip", "gz", "tgz", "xz", "zst", "arrow", "parquet"].iter().any(|&other| extension == other) {
            return Err(Error::refused(name, "a Belenios archive is a plain tar: give it a name that ends in .bel"));
        }
        make_room(out, &name, expected_bytes)?;
        let mut writer = Self { file: BufWriter::with_capacity(1 << 20, DraftFile::new(out)?), name, last: None };
        writer.write(&frame(HEADER, &format!(r#"{{"version":1,"timestamp":"{TIMESTAMP}"}}"#))).map(|()| writer)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Error::io(&self.name, error))
    }

    /// Returns the hash in hex, by which other data refers to it.
    pub fn data(&mut self, content: &str) -> Result<String> {
        let framed = Framed::data(content);
        self.write(&framed.bytes).map(|()| const_hex::encode(framed.hash))
    }

    pub fn event(&mut self, kind: Kind, payload: Option<&Framed>) -> Result<()> {
        payload.map_or(Ok(()), |payload| self.write(&payload.bytes))?;
        let height = self.last.map_or(0, |(_, height)| height + 1);
        let parent = self.last.map(|(hash, _)| format!(r#""parent":"{}","#, const_hex::encode(hash)));
        let payload = payload.map(|payload| format!(r#","payload":"{}""#, const_hex::encode(payload.hash)));
        let (parent, payload) = (parent.unwrap_or_default(), payload.unwrap_or_default());
        let event = Framed::new(&format!(r#"{{{parent}"height":{height},"type":"{kind:?}"{payload}}}"#), EVENT);
        self.last = Some((event.hash, height));
        self.write(&event.bytes)
    }

    pub fn finish(self) -> Result<()> {
        self.file.into_inner().map_err(|error| Error::io(&self.name, error.into_error()))?.finish()
    }
}
