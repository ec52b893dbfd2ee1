//! The footer of an Arrow IPC file from outside, and its batches' headers.

use std::ops::Range;

use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::{Block, convert, root_as_footer_with_opts, root_as_message, root_as_message_with_opts};
use arrow_schema::Schema;
use flatbuffers::VerifierOptions;

use crate::json::{Flaw, Read};
use crate::record_table::decoding;
use crate::source::check_member_size;
use crate::{Error, Result};

const MAGIC: &[u8] = b"ARROW1";
/// The footer's length, then the magic.
const TAIL_BYTES: u64 = 10;
/// Each message starts with this, then the length of its metadata.
const CONTINUATION: [u8; 4] = [0xff; 4];

pub(crate) struct Index {
    pub schema: Schema,
    /// Where each batch is, and the length of its metadata.
    pub blocks: Vec<(Range<u64>, u64)>,
}

impl Index {
    /// `read` is only asked for ranges within the file's `size`.
    pub fn read(name: &str, size: u64, read: impl Fn(Range<u64>) -> Result<Vec<u8>>) -> Result<Self> {
        let damaged = |flaw: Flaw| Error::damaged(name, flaw);
        let tail = read(size.saturating_sub(TAIL_BYTES)..size)?;
        let Some((length, MAGIC)) = tail.split_first_chunk() else {
            return Err(Error::incomplete(name, "the Arrow file has no footer"));
        };
        let length = u64::from(u32::from_le_bytes(*length));
        check_member_size(name, length)?;
        let end =
            size.checked_sub(TAIL_BYTES + length).ok_or_else(|| damaged(Flaw::new("its footer lies outside it")))?;
        let footer = read(end..size - TAIL_BYTES)?;
        // Fields may share one long name, of which each would get a copy.
        let limits = VerifierOptions { max_apparent_size: 16 * footer.len() + (1 << 20), ..Default::default() };
        let footer = decoding(|| root_as_footer_with_opts(&limits, &footer)).map_err(damaged)?;
        let schema = footer.schema().ok_or_else(|| damaged(Flaw::new("the footer has no schema")))?;
        let schema = decoding(|| convert::try_fb_to_schema(schema)).map_err(damaged)?;

        places(footer.dictionaries().iter().flatten(), end).map_err(damaged)?;
        Ok(Self { schema, blocks: places(footer.recordBatches().iter().flatten(), end).map_err(damaged)? })
    }
}

/// In order and apart, so that a small file cannot stand for a huge table.
fn places<'a>(blocks: impl Iterator<Item = &'a Block>, end: u64) -> Read<Vec<(Range<u64>, u64)>> {
    let mut free = 0;
    let place = |block: &Block| {
        let (start, metadata) = (block.offset() as u64, block.metaDataLength() as u64);
        let stop = start.saturating_add(metadata).saturating_add(block.bodyLength() as u64);
        let fits = start >= std::mem::replace(&mut free, stop) && stop <= end;
        fits.then_some((start..stop, metadata)).ok_or_else(|| Flaw::new("its batches overlap or lie outside it"))
    };
    blocks.map(place).collect()
}

/// A decoder for this stream, unless its short header describes a huge schema.
pub(crate) fn stream_decoder(stream: &[u8]) -> Read<StreamDecoder> {
    let schema = stream.strip_prefix(&CONTINUATION).unwrap_or(stream).get(4..).unwrap_or_default();
    let limits = VerifierOptions { max_apparent_size: 1 << 18, ..Default::default() };
    // The decoder would pass over a message without a header, and take the next one's schema unseen.
    let first = decoding(|| root_as_message_with_opts(&limits, schema))?;
    first.header_as_schema().map(|_| StreamDecoder::new()).ok_or(Flaw::new("it does not start with a schema"))
}

/// The header of a batch, from its metadata.
pub(crate) fn batch_header(metadata: &[u8]) -> Read<arrow_ipc::RecordBatch<'_>> {
    let message = metadata.strip_prefix(&CONTINUATION).and_then(|rest| rest.get(4..)).unwrap_or_default();
    let batch = decoding(|| root_as_message(message))?.header_as_record_batch().ok_or(Flaw::new("it is no batch"))?;
    if batch.compression().is_some() {
        return Err(Flaw::new("it is compressed, which is not supported; save the table without compression"));
    }
    Ok(batch)
}
