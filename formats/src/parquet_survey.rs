//! The sizes that a Parquet file states, read before its decoder takes them at their word.
//!
//! The decoder recurses over the schema and reserves what each page's header asks for. Neither a full stack nor a
//! failed allocation can be caught.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::Type;

use crate::record_table::decoding;
use crate::source::Limits;
use crate::{Error, Result};

const MAGIC: &[u8] = b"PAR1";
/// The structs and lists in a schema, which bound its depth.
const MAX_GROUPS: usize = 128;
/// Of Thrift's values. Parquet's own go 8 deep.
const MAX_DEPTH: usize = 32;
/// What a page counts for at least, so that reading their headers is bounded too.
const PAGE_BYTES: u64 = 1 << 10;

pub(crate) struct Survey {
    pub metadata: ArrowReaderMetadata,
    /// The bytes of the largest dictionary of strings. One bit of a row can stand for as many.
    pub dictionary_bytes: u64,
    /// Whether any strings are delta-encoded. Such a page states a count inside its compressed bytes.
    pub has_deltas: bool,
}

impl Survey {
    pub fn new(mut file: &File, name: &str, limits: &Limits) -> Result<Self> {
        let size = file.metadata().map_err(|error| Error::io(name, error))?.len();
        let mut tail = [0; 8];
        let found = file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut tail));
        let (Ok(()), Some((&footer, MAGIC))) = (found, tail.split_first_chunk()) else {
            return Err(Error::incomplete(name, "the Parquet file has no footer"));
        };
        let walk = |start, visit: &mut Visit| {
            let mut reader = BufReader::with_capacity(1 << 10, file);
            let end =
                reader.seek(SeekFrom::Start(start)).and_then(|_| value(&mut reader, STRUCT, &mut Vec::new(), visit));
            end.and_then(|()| reader.stream_position()).map_err(|error| match error.raw_os_error() {
                Some(_) if start <= size => Error::io(name, error),
                _ => Error::damaged(name, format_args!("the Parquet header at byte {start} cannot be read")),
            })
        };

        // FileMetaData.schema.num_children
        let (mut groups, footer) = (0, size.saturating_sub(8 + u64::from(u32::from_le_bytes(footer))));
        walk(footer, &mut |path, number| groups += usize::from(path == [2, 0, 5] && number > 0))?;
        if groups > MAX_GROUPS {
            return Err(Error::refused(name, format_args!("its schema has more than {MAX_GROUPS} structs and lists")));
        }
        let metadata = decoding(|| ArrowReaderMetadata::load(file, Default::default()));
        let metadata = metadata.map_err(|flaw| Error::damaged(name, flaw))?;

        let (mut decoded, mut dictionary_bytes, mut has_deltas) = (0u64, 0, false);
        for column in metadata.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            let mut start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
            let end = start.saturating_add(column.compressed_size() as u64);
            while start < end {
                let (mut unpacked, mut packed, mut values, mut is_dictionary) = (0, 0, 0, false);
                // The fields of PageHeader, and of its DataPageHeader, DictionaryPageHeader and DataPageHeaderV2.
                let body = walk(start, &mut |path, number| match (path, number) {
                    ([1], 2) => is_dictionary = column.column_type() == Type::BYTE_ARRAY,
                    ([2], _) => unpacked = number,
                    ([3], _) => packed = number,
                    ([5 | 7 | 8, 1], _) => values = number.max(values),
                    ([5, 2] | [8, 4], 6 | 7) => has_deltas = true,
                    _ => {}
                })?;
                let width = column.column_descr().type_length().max(8) as u64;
                decoded = decoded
                    .saturating_add(values.saturating_mul(width).max(unpacked).max(PAGE_BYTES).max(body - start));
                limits.check_expansion(name, size, decoded)?;
                dictionary_bytes = dictionary_bytes.max(if is_dictionary { unpacked.max(packed) } else { 0 });
                start = body.saturating_add(packed);
            }
        }
        Ok(Self { metadata, dictionary_bytes, has_deltas })
    }
}

/// Takes an integer, after the ids of the fields that hold it, with 0 for a list. A negative one comes as a huge one.
type Visit<'v> = dyn FnMut(&[u64], u64) + 'v;

const STRUCT: u8 = 12;

fn byte(reader: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    reader.read_exact(&mut byte).map(|()| byte[0])
}

fn varint(reader: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(reader)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn zigzag(reader: &mut impl Read) -> io::Result<u64> {
    varint(reader).map(|number| (number >> 1) ^ (number & 1).wrapping_neg())
}

fn skip(reader: &mut impl Read, count: u64) -> io::Result<()> {
    let skipped = io::copy(&mut reader.take(count), &mut io::sink())?;
    if skipped == count { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Reads a value of this type in Thrift's compact protocol.
fn value(reader: &mut impl Read, kind: u8, path: &mut Vec<u64>, visit: &mut Visit) -> io::Result<()> {
    let mut inner = |reader: &mut _, kind, id| {
        path.push(id);
        let read = if path.len() > MAX_DEPTH {
            Err(io::ErrorKind::InvalidData.into())
        } else {
            value(reader, kind, path, visit)
        };
        path.pop();
        read
    };
    match kind {
        // A boolean in a list, or a byte.
        1..=3 => skip(reader, 1),
        4..=6 => zigzag(reader).map(|number| visit(path, number)),
        7 => skip(reader, 8),
        8 => varint(reader).and_then(|length| skip(reader, length)),
        9 | 10 => {
            let head = byte(reader)?;
            let count = if head >> 4 == 15 { varint(reader)? } else { u64::from(head >> 4) };
            (0..count).try_for_each(|_| inner(reader, head & 15, 0))
        }
        STRUCT => {
            let mut id = 0u64;
            while let head @ 1.. = byte(reader)? {
                id = if head >> 4 == 0 { zigzag(reader)? } else { id.wrapping_add(u64::from(head >> 4)) };
                // A boolean field's value is its type.
                if !matches!(head & 15, 1 | 2) {
                    inner(reader, head & 15, id)?;
                }
            }
            Ok(())
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
