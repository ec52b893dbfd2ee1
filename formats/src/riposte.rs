//! What Riposte's parties send each other: batches of rows, in Arrow's IPC stream format. `docs/dpf.md` has the schema.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read as _, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, RecordBatch, StringArray};
use arrow_buffer::Buffer;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema};

use crate::ipc_index::stream_decoder;
use crate::json::{Flaw, Read};
use crate::record_table::decoding;
use crate::sink::DraftFile;
use crate::{Error, Result};

/// A file of one batch has at most this size.
pub const MAX_FILE_BYTES: u64 = 128 << 20;
/// The verdicts on the largest batch, if no two of its servers got the same writes.
const MAX_ROWS: usize = 1 << 19;
const VERSION_KEY: &str = "proofmill.dpf";
const VERSION: &str = "1";
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
/// Rows are encoded so many at a time.
const CHUNK_ROWS: usize = 64;

/// A write, a client's note to the auditor, a server's evidence, or a verdict. It may hold a key, so it has no `Debug`.
#[derive(Clone)]
pub struct Row {
    pub client: String,
    pub data: Vec<u8>,
    /// Why the write does not count.
    pub refusal: Option<String>,
}

impl Row {
    pub fn new(client: &str, data: Vec<u8>) -> Self {
        Self { client: client.to_owned(), data, refusal: None }
    }
}

pub fn to_arrow(rows: &[Row]) -> RecordBatch {
    let version = HashMap::from([(VERSION_KEY.to_owned(), VERSION.to_owned())]);
    let schema = Schema::new(vec![
        Field::new("client", DataType::Utf8, false),
        Field::new("data", DataType::Binary, false).with_metadata(version),
        Field::new("refusal", DataType::Utf8, true),
    ]);
    let mut data =
        arrow_array::builder::BinaryBuilder::with_capacity(rows.len(), rows.iter().map(|row| row.data.len()).sum());
    rows.iter().for_each(|row| data.append_value(&row.data));
    let clients = StringArray::from_iter_values(rows.iter().map(|row| &row.client));
    let refusals = StringArray::from_iter(rows.iter().map(|row| row.refusal.as_deref()));
    RecordBatch::try_new(Arc::new(schema), vec![Arc::new(clients), Arc::new(data.finish()), Arc::new(refusals)])
        .expect("the columns follow the schema")
}

pub fn encode(rows: &[Row], out: impl Write) -> std::io::Result<()> {
    let write = || {
        let mut writer = StreamWriter::try_new(out, &to_arrow(&[]).schema())?;
        rows.chunks(CHUNK_ROWS).try_for_each(|rows| writer.write(&to_arrow(rows)))?;
        writer.finish()
    };
    write().map_err(std::io::Error::other)
}

pub fn decode(name: &str, bytes: Vec<u8>) -> Result<Vec<Row>> {
    if !bytes.starts_with(&END_OF_STREAM[..4]) {
        return Err(Error::malformed(name, "this is not a batch, which is in Arrow's IPC stream format"));
    } else if !bytes.ends_with(&END_OF_STREAM) {
        return Err(Error::incomplete(name, "the Arrow stream has no end"));
    }
    // Arrow lets many rows share their bytes.
    let mut room = 2 * bytes.len();
    let mut decoder = stream_decoder(&bytes).map_err(|flaw| flaw.in_file(name))?;
    let (mut buffer, mut rows) = (Buffer::from_vec(bytes), Vec::new());
    let mut read = || {
        while let Some(batch) = decoding(|| decoder.decode(&mut buffer))? {
            append(&batch, &mut rows, &mut room)?;
        }
        decoding(|| decoder.finish())
    };
    read().map_err(|flaw| flaw.in_file(name))?;
    Ok(rows)
}

fn append(batch: &RecordBatch, rows: &mut Vec<Row>, room: &mut usize) -> Read<()> {
    let (found, wanted) = (batch.schema(), to_arrow(&[]).schema());
    let version = found.fields().get(1).and_then(|data| data.metadata().get(VERSION_KEY));
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(Flaw::new(format_args!(
            "the batch has version {version:.20}, and this Proofmill reads version {VERSION}"
        )));
    }
    let layout =
        |schema: &Schema| Vec::from_iter(schema.fields().iter().map(|f| (f.name().clone(), f.data_type().clone())));
    if layout(&found) != layout(&wanted) {
        return Err(Flaw::new("a batch has the columns client (string), data (binary) and refusal (string)"));
    }
    if rows.len() + batch.num_rows() > MAX_ROWS {
        return Err(Flaw::new(format_args!("a file has at most {MAX_ROWS} rows")));
    }
    let [clients, refusals] = [0, 2].map(|column| batch.column(column).as_string::<i32>());
    let data: &BinaryArray = batch.column(1).as_binary();
    for ((client, data), refusal) in clients.iter().zip(data).zip(refusals) {
        let (client, data) = (client.unwrap_or_default(), data.unwrap_or_default());
        let size = 8 + client.len() + data.len() + refusal.map_or(0, str::len);
        *room = room.checked_sub(size).ok_or_else(|| Flaw::new("the rows are larger than the file"))?;
        rows.push(Row { refusal: refusal.map(str::to_owned), ..Row::new(client, data.to_vec()) });
    }
    Ok(())
}

/// A whole file, unless it has more than `most` bytes.
pub fn read_file(path: &Path, most: u64) -> Result<Vec<u8>> {
    let failed = |error| Error::io(path.display(), error);
    let file = File::open(path).map_err(failed)?;
    let mut bytes = Vec::with_capacity(file.metadata().map_err(failed)?.len().min(most) as usize + 1);
    file.take(most + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > most {
        return Err(Error::refused(path.display(), format_args!("the limit for this file is {most} bytes")));
    }
    Ok(bytes)
}

pub fn load(path: &Path) -> Result<Vec<Row>> {
    decode(&path.display().to_string(), read_file(path, MAX_FILE_BYTES)?)
}

pub fn save(rows: &[Row], mut draft: DraftFile, path: &Path) -> Result<()> {
    let mut out = BufWriter::new(&mut draft);
    encode(rows, &mut out).and_then(|()| out.flush()).map_err(|error| Error::io(path.display(), error))?;
    drop(out);
    draft.finish()
}
