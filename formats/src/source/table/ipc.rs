//! An Arrow IPC file. A batch is a range of it, which any thread or machine can read.

use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::writer::StreamWriter;
use arrow_ipc::{convert, root_as_footer, root_as_message};

use super::{Batch, rows_path};
use crate::json::{Flaw, Read};
use crate::record_table::{check_schema, decoding, read_batch};
use crate::source::disk::DiskFile;
use crate::source::limits::check_member_size;
use crate::source::{Member, share};
use crate::{Error, Result};

const MAGIC: &[u8] = b"ARROW1";
/// The footer's length, then the magic.
const TAIL_BYTES: u64 = 10;
/// Each message starts with this, then the length of its metadata.
const CONTINUATION: [u8; 4] = [0xff; 4];

pub(super) struct Ipc {
    file: Arc<DiskFile>,
    /// The schema as a stream's first message. With a batch after it, that is a whole stream.
    schema: Vec<u8>,
    /// Where each batch is, and the length of its metadata.
    blocks: Vec<(Range<u64>, u64)>,
}

impl Ipc {
    pub fn open(file: Arc<DiskFile>) -> Result<Ipc> {
        let damaged = |flaw: Flaw| Error::damaged(&file.name, flaw);
        let tail = file.read(file.len().saturating_sub(TAIL_BYTES), TAIL_BYTES)?;
        let Some((length, MAGIC)) = tail.split_first_chunk() else {
            return Err(Error::incomplete(&file.name, "the Arrow file has no footer"));
        };
        let length = u64::from(u32::from_le_bytes(*length));
        check_member_size(&file.name, length)?;
        let end = file.len().saturating_sub(TAIL_BYTES + length);
        let footer = file.read(end, length)?;
        let footer = decoding(|| root_as_footer(&footer)).map_err(damaged)?;
        let schema = footer.schema().ok_or_else(|| damaged(Flaw::new("the footer has no schema")))?;
        let schema = decoding(|| convert::try_fb_to_schema(schema)).map_err(damaged)?;
        check_schema(&file.name, &schema)?;
        let schema = decoding(|| StreamWriter::try_new(Vec::new(), &schema)).map_err(damaged)?.get_ref().clone();

        // In order and apart, so that a small file cannot stand for a huge table.
        let (mut blocks, mut free) = (Vec::new(), 0);
        for block in footer.recordBatches().iter().flatten() {
            let (start, metadata) = (block.offset() as u64, block.metaDataLength() as u64);
            let stop = start.saturating_add(metadata).saturating_add(block.bodyLength() as u64);
            if start < free || stop > end {
                return Err(damaged(Flaw::new("its batches overlap or lie outside it")));
            }
            check_member_size(&format!("{}: batch {}", file.name, blocks.len()), stop - start)?;
            blocks.push((start..stop, metadata));
            free = stop;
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
    let message = metadata.strip_prefix(&CONTINUATION).and_then(|rest| rest.get(4..)).unwrap_or_default();
    let batch = decoding(|| root_as_message(message))?.header_as_record_batch().ok_or(Flaw::new("it is no batch"))?;
    if batch.compression().is_some() {
        return Err(Flaw::new("it is compressed, which is not supported; save the table without compression"));
    }
    let nodes: Vec<_> = batch.nodes().iter().flatten().skip(1).take(2).collect();
    let [contents, items] = nodes[..] else { return Err(Flaw::new("it lacks a column")) };
    let has_rows = contents.null_count() != 0 || items.null_count() != batch.length();
    Ok((contents.null_count() != batch.length(), has_rows))
}
