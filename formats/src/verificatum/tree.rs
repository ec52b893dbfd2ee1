//! A file that should hold a byte tree of a known shape, read by column and row.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::shape::{HEADER_BYTES, LEAF, NODE, Stretch, header};
use super::{Codec, Shape};
use crate::source::File;
use crate::{Error, Result};

const PIECE_BYTES: u64 = 1 << 20;

pub struct Tree<'f> {
    file: File<'f>,
    codec: Codec,
    /// Each column's offset and rows, and whether it holds scalars.
    columns: Vec<(u64, usize, bool)>,
    /// The whole file has been found to be a byte tree.
    walked: AtomicBool,
}

impl<'f> Tree<'f> {
    /// The tree, or why it is not of this shape. The headers of single values and rows are tested as they are read.
    ///
    /// # Errors
    /// [`Error::Malformed`] if the file is no byte tree at all, as when it is cut short.
    pub fn open(file: File<'f>, shape: &Shape, codec: Codec) -> Result<Result<Self, String>> {
        let (mut columns, mut offset, mut fits) = (Vec::new(), 0, shape.bytes(&codec) == file.size());
        for stretch in shape.stretches() {
            match stretch {
                Stretch::Header(header) => fits = fits && file.read(offset..offset + HEADER_BYTES as u64)? == header,
                Stretch::Column { rows, scalars } => columns.push((offset, rows, scalars)),
            }
            offset += stretch.bytes(&codec);
        }
        Ok(if fits { Ok(Self { file, codec, columns, walked: false.into() }) } else { Err(misfit(file)?) })
    }

    pub fn file(&self) -> File<'f> {
        self.file
    }

    /// Rows of a column, as [`Codec`] unwraps them.
    pub fn rows(&self, column: usize, rows: Range<usize>) -> Result<Vec<u8>> {
        let (offset, count, scalars) = self.columns[column];
        assert!(rows.end <= count, "rows {rows:?} of {count}");
        let at = |row: usize| offset + row as u64 * self.codec.tree_bytes(scalars) as u64;
        let (values, regular) = self.codec.unwrap(&self.file.read(at(rows.start)..at(rows.end))?, scalars);
        if !regular && !self.walked.load(Relaxed) {
            walk(self.file)?;
            self.walked.store(true, Relaxed);
        }
        Ok(values)
    }

    /// The first row of each of these columns.
    pub fn values(&self, columns: Range<usize>) -> Result<Vec<Vec<u8>>> {
        columns.map(|column| self.rows(column, 0..1)).collect()
    }
}

/// The count of the node that starts after `depth` headers, or nothing if there is no such node.
pub fn count_at(file: File, depth: u64) -> Result<Option<usize>> {
    let start = depth * HEADER_BYTES as u64;
    match file.read(start..start + HEADER_BYTES as u64)?[..] {
        [NODE, a, b, c, d] => Ok(Some(u32::from_be_bytes([a, b, c, d]) as usize)),
        _ => walk(file).map(|_| None),
    }
}

/// A leaf of `count` bytes that are each 0 or 1, or why the file is not that.
pub fn flags(file: File, count: usize) -> Result<Result<Vec<bool>, String>> {
    let bytes = file.read(0..(HEADER_BYTES + count + 1) as u64)?;
    Ok(match bytes.strip_prefix(&header(LEAF, count)).filter(|flags| flags.len() == count) {
        Some(flags) if flags.iter().all(|&flag| flag < 2) => Ok(flags.iter().map(|&flag| flag == 1).collect()),
        Some(_) => Err("a flag is neither 0 nor 1".to_owned()),
        None => Err(misfit(file)?),
    })
}

fn misfit(file: File) -> Result<String> {
    Ok(match file.size() - walk(file)? {
        0 => "its byte tree has the wrong shape: a count, a width or the length of a number differs".to_owned(),
        1 => "a byte follows its byte tree".to_owned(),
        excess => format!("{excess} bytes follow its byte tree"),
    })
}

/// The length of the tree with which the file starts. Only a count is kept, so no depth or size costs memory.
fn walk(file: File) -> Result<u64> {
    let refuse =
        |at: u64, why: &str| Err(Error::malformed(file.path(), format_args!("not a byte tree: at byte {at}, {why}")));
    let (mut offset, mut pending, mut piece) = (0, 1u64, (0, Vec::new()));
    while pending > 0 {
        if offset + HEADER_BYTES as u64 > piece.0 + piece.1.len() as u64 {
            piece = (offset, file.read(offset..offset + PIECE_BYTES)?);
        }
        let Some(&[tag, a, b, c, d]) = piece.1[(offset - piece.0) as usize..].first_chunk() else {
            return refuse(offset, "the file ends too soon; it may be an incomplete copy");
        };
        let (count, left) = (u64::from(u32::from_be_bytes([a, b, c, d])), file.size() - offset - HEADER_BYTES as u64);
        let (children, content) = match tag {
            NODE => (count, 0),
            LEAF => (0, count),
            _ => return refuse(offset, "a tag is neither 0 nor 1"),
        };
        if children * HEADER_BYTES as u64 + content > left {
            return refuse(
                offset,
                &format!("a count of {count} is larger than the file allows; it may be an incomplete copy"),
            );
        }
        (offset, pending) = (offset + HEADER_BYTES as u64 + content, (pending - 1).saturating_add(children));
    }
    Ok(offset)
}
