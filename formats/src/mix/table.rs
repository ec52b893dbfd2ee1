//! A submission or a step: an Arrow IPC file whose columns are all `fixed_size_binary`, without nulls.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{ArrayRef, FixedSizeBinaryArray, RecordBatch};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, Field, Schema};

use super::{Column, MAX_ROWS, VERSION};
use crate::ipc_index::{Index, batch_header};
use crate::json::{Flaw, Read};
use crate::sink::DraftFile;
use crate::source::{File, check_member_size};
use crate::{Error, Result};

const VERSION_KEY: &str = "proofmill.mix";
const HEADER_KEY: &str = "proofmill.mix.header";
const SIGNATURE_KEY: &str = "proofmill.mix.signature";
const BATCH_BYTES: usize = 16 << 20;

/// Each column's name and width, and what it holds: `element`, `scalar` or `bytes`.
pub type Layout = [(String, usize, &'static str)];

#[derive(Clone)]
pub struct Table<'f> {
    /// At least one, all of one length.
    pub columns: Vec<Column<'f>>,
    /// A step's [`super::StepHeader`], and its signature in hex. Both are empty in a submission.
    pub header: String,
    pub signature: String,
}

pub(super) fn check_version(path: &str, version: &str) -> Result<()> {
    if version != VERSION.to_string() {
        return Err(Error::Unsupported(format!(
            "{path}: it has version {version:.20}, and this Proofmill reads cascades of version {VERSION}"
        )));
    }
    Ok(())
}

impl<'f> Table<'f> {
    pub fn new(columns: Vec<Column<'f>>) -> Self {
        Self { columns, header: String::new(), signature: String::new() }
    }

    pub fn rows(&self) -> usize {
        self.columns[0].rows()
    }

    /// The values stay where they are.
    ///
    /// # Errors
    /// [`Error::Malformed`] if it is an Arrow file, but not one with exactly these columns.
    pub fn open(file: File<'f>, layout: &Layout) -> Result<Self> {
        let path = file.path();
        let Index { schema, blocks } = Index::read(path, file.size(), |range| file.read(range))?;
        let metadata = |key| schema.metadata().get(key).cloned().unwrap_or_default();
        if metadata(VERSION_KEY) != VERSION.to_string() {
            return Err(Error::malformed(path, format_args!("its metadata must give {VERSION_KEY} as {VERSION}")));
        }
        check_columns(&schema, layout).map_err(|flaw| flaw.in_file(path))?;

        let (mut batches, mut rows) = (vec![Vec::new(); layout.len()], 0);
        for (range, metadata) in blocks {
            check_member_size(path, metadata)?;
            let body = range.start + metadata;
            let places = places(&file.read(range.start..body)?, body..range.end, layout);
            let (added, starts) = places.map_err(|flaw| flaw.in_file(path))?;
            rows += added;
            if rows > MAX_ROWS {
                return Err(Error::refused(path, format_args!("it has more than {MAX_ROWS} rows")));
            }
            batches.iter_mut().zip(starts).for_each(|(column, start)| column.push((rows, start)));
        }
        let columns = layout.iter().zip(batches).map(|(it, batches)| Column::stored(it.1, file, batches)).collect();
        Ok(Self { columns, header: metadata(HEADER_KEY), signature: metadata(SIGNATURE_KEY) })
    }

    /// Writes a new file, whole or not at all.
    pub fn write(&self, out: &Path, layout: &Layout, stop: &AtomicBool) -> Result<()> {
        let (mut draft, name) = (BufWriter::new(DraftFile::new(out)?), out.display().to_string());
        self.encode(&mut draft, &name, layout, stop)?;
        draft.into_inner().map_err(|error| Error::io(&name, error.into_error()))?.finish()
    }

    /// The content of the file.
    pub fn to_bytes(&self, layout: &Layout) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes, "a table", layout, &AtomicBool::new(false)).map(|()| bytes)
    }

    fn encode(&self, out: &mut dyn Write, name: &str, layout: &Layout, stop: &AtomicBool) -> Result<()> {
        let failed = |error| Error::io(name, std::io::Error::other(error));
        let field = |(name, width, meaning): &(String, usize, &str)| {
            let meaning = HashMap::from([("proofmill.meaning".to_owned(), (*meaning).to_owned())]);
            Field::new(name, DataType::FixedSizeBinary(*width as i32), false).with_metadata(meaning)
        };
        let metadata =
            [(VERSION_KEY, &VERSION.to_string()), (HEADER_KEY, &self.header), (SIGNATURE_KEY, &self.signature)]
                .map(|(key, value)| (key.to_owned(), value.clone()));
        let metadata: HashMap<_, _> = metadata.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        let schema = Arc::new(Schema::new_with_metadata(Vec::from_iter(layout.iter().map(field)), metadata));
        let mut writer = FileWriter::try_new(out, &schema).map_err(failed)?;
        let batch = BATCH_BYTES.div_ceil(self.columns.iter().map(Column::width).sum());
        for start in (0..self.rows()).step_by(batch) {
            let array = |column: &Column| -> Result<ArrayRef> {
                let values = column.read(start..self.rows().min(start + batch))?;
                Ok(Arc::new(FixedSizeBinaryArray::new(column.width() as i32, values.into(), None)))
            };
            let arrays = self.columns.iter().map(array).collect::<Result<_>>()?;
            RecordBatch::try_new(schema.clone(), arrays).and_then(|batch| writer.write(&batch)).map_err(failed)?;
            if stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
        }
        writer.finish().map_err(failed)
    }
}

fn check_columns(schema: &Schema, layout: &Layout) -> Read<()> {
    if schema.fields().len() != layout.len() {
        return Err(Flaw::new(format_args!("it has {} columns, not {}", schema.fields().len(), layout.len())));
    }
    let mut pairs = schema.fields().iter().zip(layout).enumerate();
    let wrong = pairs.find(|(_, (field, (name, width, _)))| {
        field.name() != name || *field.data_type() != DataType::FixedSizeBinary(*width as i32)
    });
    wrong.map_or(Ok(()), |(index, (_, (name, width, _)))| {
        Err(Flaw::new(format_args!("column {index} must be {name}, with values of {width} bytes")))
    })
}

/// A batch's number of rows, and where each column's values start in the file.
fn places(metadata: &[u8], body: Range<u64>, layout: &Layout) -> Read<(usize, Vec<u64>)> {
    let batch = batch_header(metadata)?;
    let (nodes, buffers) = (Vec::from_iter(batch.nodes().iter().flatten()), batch.buffers());
    // Each column has a buffer of validity, which counts for nothing without nulls, and one of values.
    let values = Vec::from_iter(buffers.iter().flatten().skip(1).step_by(2));
    let whole = nodes.iter().all(|node| node.length() == batch.length() && node.null_count() == 0);
    if !whole || nodes.len() != layout.len() || values.len() != layout.len() {
        return Err(Flaw::new("a value is missing or null"));
    }
    let (rows, mut free) = (batch.length() as u64, body.start);
    let place = |(buffer, (_, width, _)): (&&arrow_ipc::Buffer, &(_, usize, _))| {
        let (start, bytes) = (body.start.saturating_add(buffer.offset() as u64), rows.saturating_mul(*width as u64));
        let fits = start >= free && bytes <= buffer.length() as u64 && start.saturating_add(bytes) <= body.end;
        free = start.saturating_add(bytes);
        if fits { Ok(start) } else { Err(Flaw::new("a batch's columns overlap or lie outside it")) }
    };
    Ok((rows as usize, values.iter().zip(layout).map(place).collect::<Read<_>>()?))
}
