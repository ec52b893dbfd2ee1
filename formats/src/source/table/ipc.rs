//! An Arrow IPC file. A batch is a range of it, which any thread or machine can read.

use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::writer::StreamWriter;

use super::{Batch, rows_path};
use crate::ipc_index::{Index, batch_header};
use crate::json::{Flaw, Read};
use crate::record_table::{check_schema, decoding, read_batch};
use crate::source::disk::DiskFile;
use crate::source::limits::check_member_size;
use crate::source::{Member, share};
use crate::{Error, Result};

pub(super) struct Ipc {
    file: Arc<DiskFile>,
    /// The schema as a stream's first message. With a batch after it, that is a whole stream.
    schema: Vec<u8>,
    /// Where each batch is, and the length of its metadata.
    blocks: Vec<(Range<u64>, u64)>,
}

impl Ipc {
    pub fn open(file: Arc<DiskFile>) -> Result<Ipc> {
        let read = |range: Range<u64>| file.read(range.start, range.end - range.start);
        let Index { schema, blocks } = Index::read(&file.name, file.len(), read)?;
        check_schema(&file.name, &schema)?;
        let writer = decoding(|| StreamWriter::try_new(Vec::new(), &schema));
        let schema = writer.map_err(|flaw| Error::damaged(&file.name, flaw))?.get_ref().clone();
        for (index, (range, _)) in blocks.iter().enumerate() {
            check_member_size(&format!("{}: batch {index}", file.name), range.end - range.start)?;
        }
        Ok(Ipc { file, schema, blocks })
    }

    pub fn batches(&self, with_rows: bool) -> impl Iterator<Item = Result<Batch>> + Send {
        self.blocks.iter().enumerate().map(move |(index, (range, metadata))| {
            let damaged = |flaw: Flaw| Error::damaged(&self.file.name, format_args!("batch {index}: {flaw}"));
            let (has_files, has_rows) = survey(&self.file.read(range.start, *metadata)?).map_err(damaged)?;
            let member = Member::in_table(rows_path(index), &self.file, self.schema.clone(), range.clone());
            let files = has_files.then(|| read_batch(&member.read()?).map_err(damaged)).transpose()?;
            let rows = (has_rows && with_rows).then_some(member);
            Ok(Batch { files, rows, position: share(range.end, self.file.len()) })
        })
    }
}

/// Whether a batch has rows with a content, and rows that may have an item, from its metadata alone.
fn survey(metadata: &[u8]) -> Read<(bool, bool)> {
    let batch = batch_header(metadata)?;
    let nodes: Vec<_> = batch.nodes().iter().flatten().skip(1).take(2).collect();
    let [contents, items] = nodes[..] else { return Err(Flaw::new("it lacks a column")) };
    let has_rows = contents.null_count() != 0 || items.null_count() != batch.length();
    Ok((contents.null_count() != batch.length(), has_rows))
}
