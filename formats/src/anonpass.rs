//! Anon-Pass's public key, and the record of a server's epochs. `docs/anonpass.md` gives their layout.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_buffer::Buffer;
use arrow_ipc::writer::StreamWriter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ipc_index::stream_decoder;
use crate::json::{self, Flaw, Json, Read};
use crate::mix::Hex;
use crate::record_table::decoding;
use crate::source::{Member, Source, second_record};
use crate::{Error, Result};

pub const VERSION: u64 = 1;
pub const MANIFEST: &str = "anonpass.json";
pub const MAX_FILE_BYTES: usize = 32 << 20;
pub const MAX_FILE_ROWS: usize = 1 << 16;
const MAX_VALUES: usize = 64;

/// A public key, before its points are checked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyDocument {
    pub version: u64,
    pub service: String,
    pub key: Hex,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: u64,
    pub service: String,
    pub key: Hex,
    pub max_epochs: u8,
    /// Whether the server had admitted anyone before the record begins.
    pub resumed: bool,
    pub files: u64,
    pub requests: u64,
}

/// Either document.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Read<T> {
    match Json::parse(bytes, MAX_VALUES)?.field("version", Json::integer)? {
        VERSION => json::typed(bytes, MAX_VALUES),
        other => Err(Flaw::new(format_args!("it has version {other}, and this Proofmill reads version {VERSION}"))),
    }
}

/// A file of requests: its number, from 0, and the server's epoch when they came.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub number: u64,
    pub epoch: u64,
}

impl Place {
    pub fn name(self) -> String {
        format!("requests-{:06}-epoch-{}.arrows", self.number, self.epoch)
    }

    /// Each place has one spelling.
    pub fn of(name: &str) -> Option<Self> {
        let (number, epoch) = name.strip_prefix("requests-")?.strip_suffix(".arrows")?.split_once("-epoch-")?;
        Some(Self { number: number.parse().ok()?, epoch: epoch.parse().ok()? }).filter(|place| place.name() == name)
    }
}

/// The enclosing folder, if the path is a manifest's.
pub fn root_of(path: &str) -> Option<&str> {
    path.strip_suffix(MANIFEST).filter(|root| root.is_empty() || root.ends_with('/'))
}

pub fn is_part(path: &str) -> bool {
    root_of(path).is_some() || path.rsplit('/').next().and_then(Place::of).is_some()
}

pub struct Record {
    pub root: String,
    pub manifest: Manifest,
}

impl Record {
    /// Nothing if the source holds no such record.
    pub fn find(source: &Source) -> Result<Option<Self>> {
        let Some(member) = source.scan(|path| root_of(path).is_some()).next().transpose()? else { return Ok(None) };
        let (path, bytes) = (&member.path, member.read()?);
        source.note(path, Sha256::digest(&bytes).into())?;
        let manifest = parse(&bytes).map_err(|flaw| flaw.in_file(path))?;
        Ok(Some(Self { root: path[..path.len() - MANIFEST.len()].to_owned(), manifest }))
    }

    /// The files of requests, in the source's order.
    pub fn files<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = Result<Member>> + Send + 'a {
        source.scan(|path| is_part(path) && root_of(path) != Some(&self.root)).map(|member| {
            let member = member?;
            match member.path.strip_prefix(&self.root).and_then(Place::of) {
                None => Err(second_record(&member.path)),
                Some(_) if member.size > MAX_FILE_BYTES as u64 => {
                    Err(Error::refused(&member.path, format_args!("the limit is {} MiB", MAX_FILE_BYTES >> 20)))
                }
                Some(_) => Ok(member),
            }
        })
    }
}

/// A login or a re-up, as the server got it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub sender: &'a str,
    pub message: &'a [u8],
    pub bind: &'a [u8],
}

/// The content of a file of requests.
pub struct Requests(Vec<(StringArray, BinaryArray, BinaryArray)>);

impl Requests {
    pub fn decode(bytes: &[u8]) -> Read<Self> {
        let (mut buffer, mut decoder, mut batches) = (Buffer::from(bytes), stream_decoder(bytes)?, Vec::new());
        let mut rows = 0;
        while let Some(batch) = decoding(|| decoder.decode(&mut buffer))? {
            let binary = |name| batch.column_by_name(name)?.as_binary_opt().cloned();
            let columns = || {
                Some((batch.column_by_name("sender")?.as_string_opt()?.clone(), binary("message")?, binary("bind")?))
            };
            let wrong = || Flaw::new("its columns must be sender (string), message (binary) and bind (binary)");
            batches.push(columns().filter(|_| batch.num_columns() == 3).ok_or_else(wrong)?);
            rows += batch.num_rows();
            if rows > MAX_FILE_ROWS {
                return Err(Flaw::new(format_args!("a file has at most {MAX_FILE_ROWS} rows")));
            }
        }
        decoding(|| decoder.finish())?;
        let requests = Self(batches);
        requests.iter().try_for_each(|request| json::short(request.sender).map(drop))?;
        Ok(requests)
    }

    /// A null counts as empty.
    pub fn iter(&self) -> impl Iterator<Item = Request<'_>> {
        let rows = self.0.iter().flat_map(|(senders, messages, binds)| senders.iter().zip(messages).zip(binds));
        rows.map(|((sender, message), bind)| Request {
            sender: sender.unwrap_or_default(),
            message: message.unwrap_or_default(),
            bind: bind.unwrap_or_default(),
        })
    }
}

fn encode(requests: &[Request]) -> std::result::Result<Vec<u8>, arrow_schema::ArrowError> {
    let columns: [(_, ArrayRef); 3] = [
        ("sender", Arc::new(StringArray::from_iter_values(requests.iter().map(|request| request.sender)))),
        ("message", Arc::new(BinaryArray::from_iter_values(requests.iter().map(|request| request.message)))),
        ("bind", Arc::new(BinaryArray::from_iter_values(requests.iter().map(|request| request.bind)))),
    ];
    let batch = RecordBatch::try_from_iter(columns)?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    writer.into_inner()
}

/// The content of a file of requests. Refuses what could not be read again.
pub fn requests_file(place: Place, requests: &[Request]) -> Result<Vec<u8>> {
    let name = place.name();
    let bytes = encode(requests).map_err(|error| Error::malformed(&name, error))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::refused(&name, format_args!("the limit is {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Requests::decode(&bytes).map_err(|flaw| flaw.in_file(&name))?;
    Ok(bytes)
}
