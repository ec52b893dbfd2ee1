//! A whole record as one table. `docs/tables.md` gives its schema.
//!
//! Each row is a file of the record: its `path`, then either its `content`, byte for byte, or, in the third column,
//! what it says. A [`Source`](crate::source::Source) yields each content as a member, and each batch of the other rows
//! as one member, which is an Arrow IPC stream.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray, new_null_array};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::{DataType, Field, Schema};

use crate::json::{Flaw, Read};
use crate::sink::{DraftFile, Sink, TableSink, make_room};
use crate::source::File;
use crate::source::files::{PART_BYTES, PART_MARK};
use crate::{Error, Result};

/// The metadata of the field `path` that marks a record, and the version of this layout.
const VERSION_KEY: &str = "proofmill.record";
const VERSION: &str = "1";

/// What the paths of the members that are batches start with. No file in a container can have such a path.
pub const ROWS_PREFIX: &str = "/rows/";

/// The third column's field in a record that is only files.
pub fn no_items() -> Field {
    Field::new("item", DataType::Boolean, true)
}

pub struct RecordWriter {
    sink: TableSink,
    item_type: DataType,
}

impl RecordWriter {
    /// `item` is the third column's field.
    pub fn create(out: &Path, item: Field) -> Result<Self> {
        let version = HashMap::from([(VERSION_KEY.to_owned(), VERSION.to_owned())]);
        let path = Field::new("path", DataType::Utf8, false).with_metadata(version);
        let item_type = item.data_type().clone();
        let schema = Schema::new(vec![path, Field::new("content", DataType::Binary, true), item]);
        Ok(Self { sink: TableSink::create(out, DraftFile::new, Arc::new(schema))?, item_type })
    }

    /// For a record that has no items.
    pub fn of_files(out: &Path) -> Result<Self> {
        Self::create(out, no_items())
    }

    pub fn files(&mut self, files: &[(String, Vec<u8>)]) -> Result<()> {
        let paths = StringArray::from_iter_values(files.iter().map(|(path, _)| path));
        let contents = BinaryArray::from_iter_values(files.iter().map(|(_, bytes)| bytes));
        self.sink.write(vec![Arc::new(paths), Arc::new(contents), new_null_array(&self.item_type, files.len())])
    }

    pub fn rows(&mut self, paths: StringArray, items: ArrayRef) -> Result<()> {
        let contents = new_null_array(&DataType::Binary, paths.len());
        self.sink.write(vec![Arc::new(paths), contents, items])
    }

    pub fn finish(self) -> Result<()> {
        self.sink.finish()
    }
}

/// A record in whichever form its name asks for. It appears whole, when it is finished, or not at all.
pub enum RecordSink {
    Table(RecordWriter),
    Files(Box<Sink>),
}

impl RecordSink {
    /// A table with this third column if `out` is named like one, and otherwise what [`Sink`] makes of the name.
    pub fn create(out: &Path, item: Field, expected_bytes: u64) -> Result<Self> {
        if !TableSink::is_table(out) {
            return Ok(Self::Files(Box::new(Sink::create(out, expected_bytes)?)));
        }
        make_room(out, &out.display().to_string(), expected_bytes)?;
        RecordWriter::create(out, item).map(Self::Table)
    }

    pub fn add(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        match self {
            Self::Table(writer) => writer.files(&[(path, bytes)]),
            Self::Files(sink) => sink.add(&path, &bytes),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Table(writer) => writer.finish(),
            Self::Files(sink) => sink.finish(),
        }
    }
}

/// Writes a record that is only files, each under the path given, as a table that [`crate::source::Files`] reads.
pub fn write_files<'f>(out: &Path, files: impl IntoIterator<Item = (String, File<'f>)>) -> Result<u64> {
    let (mut writer, mut count) = (RecordWriter::of_files(out)?, 0);
    for (path, file) in files {
        if file.size() <= PART_BYTES {
            writer.files(&[(path, file.read_all(PART_BYTES)?)])?;
        } else {
            for (index, part) in file.pieces(PART_BYTES).enumerate() {
                writer.files(&[(format!("{path}{PART_MARK}{index}"), part?)])?;
            }
        }
        count += 1;
    }
    writer.finish().map(|()| count)
}

/// Refuses a table that is not a record of a version that can be read.
pub(crate) fn check_schema(name: &str, schema: &Schema) -> Result<()> {
    let unsupported = |why: &str| Err(Error::Unsupported(format!("{name}: {why}")));
    let columns: Vec<_> = schema.fields().iter().map(|field| (field.name().as_str(), field.data_type())).collect();
    match schema.fields().first().and_then(|path| path.metadata().get(VERSION_KEY)) {
        None => unsupported("this table is not a record: `proofmill convert` writes those"),
        Some(version) if version != VERSION => {
            unsupported(&format!("the table has version {version}, and this Proofmill reads version {VERSION}"))
        }
        Some(_) => match columns[..] {
            [("path", DataType::Utf8), ("content", DataType::Binary), _] => Ok(()),
            _ => unsupported("a record's table has three columns: path (string), content (binary) and its items"),
        },
    }
}

/// The path and content of each row that has a content. The batch has at least those two columns.
pub(crate) fn contents(batch: &RecordBatch) -> impl Iterator<Item = (&str, &[u8])> {
    let (paths, contents) = (batch.column(0).as_string::<i32>(), batch.column(1).as_binary::<i32>());
    paths.iter().zip(contents).filter_map(|(path, content)| Some((path.unwrap_or_default(), content?)))
}

/// Runs a decoder of Arrow or Parquet. Given a damaged file, they may panic instead of returning an error.
pub(crate) fn decoding<T, E: std::fmt::Display>(decode: impl FnOnce() -> std::result::Result<T, E>) -> Read<T> {
    let decoded = catch_unwind(AssertUnwindSafe(decode)).map_err(|_| Flaw::new("its buffers contradict their headers"));
    decoded?.map_err(Flaw::new)
}

/// The one batch in an Arrow IPC stream.
pub(crate) fn read_batch(stream: &[u8]) -> Read<RecordBatch> {
    decoding(|| StreamDecoder::new().decode(&mut stream.into()))?.ok_or_else(|| Flaw::new("a batch is cut short"))
}

/// The paths and items of a member that is a batch. A row has either a content or an item.
pub(crate) fn items(member: &[u8]) -> Read<(StringArray, ArrayRef)> {
    let batch = read_batch(member)?;
    let [paths, contents, items] = batch.columns() else { return Err(Flaw::new("a batch lacks a column")) };
    if (0..batch.num_rows()).any(|row| contents.is_null(row) == items.is_null(row)) {
        return Err(Flaw::new("a row must have either a content or an item"));
    }
    let is_item: BooleanArray = (0..batch.num_rows()).map(|row| Some(contents.is_null(row))).collect();
    let keep = |column: &ArrayRef| decoding(|| arrow_select::filter::filter(column, &is_item));
    Ok((keep(paths)?.as_string_opt().ok_or_else(|| Flaw::new("the paths are not strings"))?.clone(), keep(items)?))
}
