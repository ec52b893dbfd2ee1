//! A record made of a few large files, which are read by position, in any container.
//!
//! One pass lists the files and takes a digest of each block. Every later read is held to those digests, so what is
//! hashed, what is checked and what the record's digest covers are the same bytes.

mod cursors;
mod listing;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use self::cursors::{Cursors, Stream};
use super::Source;
use super::disk::DiskFile;
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 64 << 10;
/// In a table, a larger file is cut into rows of this size, whose paths end in `.part0`, `.part1` and so on.
pub(crate) const PART_BYTES: u64 = 8 << 20;
pub(crate) const PART_MARK: &str = ".part";

pub struct Files<'s> {
    entries: BTreeMap<String, Entry>,
    cursors: Cursors<'s>,
}

struct Entry {
    size: u64,
    sha256: [u8; 32],
    blocks: Vec<blake3::Hash>,
    place: Place,
}

enum Place {
    Memory(Vec<u8>),
    /// A file of its own, which is opened for each read: there may be more of them than descriptors.
    Own(std::path::PathBuf),
    /// From this offset on.
    Within(Arc<DiskFile>, u64),
    /// From this offset on, in bytes that can only be read from their start.
    Packed(Stream, u64),
}

/// One of the [`Files`].
#[derive(Clone, Copy)]
pub struct File<'f> {
    path: &'f str,
    entry: &'f Entry,
    cursors: &'f (dyn cursors::Seek + Sync),
}

impl<'s> Files<'s> {
    /// Reads the whole container once, and keeps the files for which `want(path)` holds. They may have any size.
    ///
    /// Compressed files are held in memory while they fit the replay budget. The others are decompressed again as
    /// needed, which costs least if each is read from its start to its end.
    pub fn list(source: &'s Source, want: fn(&str) -> bool) -> Result<Self> {
        Ok(Self { entries: listing::list(source, want)?, cursors: Cursors::new(source, want) })
    }

    /// By path.
    pub fn iter(&self) -> impl Iterator<Item = File<'_>> {
        self.entries.iter().map(|(path, entry)| File { path, entry, cursors: &self.cursors })
    }

    pub fn get(&self, path: &str) -> Option<File<'_>> {
        self.entries.get_key_value(path).map(|(path, entry)| File { path, entry, cursors: &self.cursors })
    }
}

impl<'f> File<'f> {
    pub fn path(&self) -> &'f str {
        self.path
    }

    pub fn size(&self) -> u64 {
        self.entry.size
    }

    pub fn sha256(&self) -> [u8; 32] {
        self.entry.sha256
    }

    /// The bytes in `range`, or fewer where the file ends.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (start, end) = (range.start.min(self.size()), range.end.min(self.size()));
        if start >= end {
            return Ok(Vec::new());
        }
        let (first, last) = (start / BLOCK_BYTES, end.div_ceil(BLOCK_BYTES));
        let (offset, length) = (first * BLOCK_BYTES, (last * BLOCK_BYTES).min(self.size()) - first * BLOCK_BYTES);
        let mut bytes = match &self.entry.place {
            Place::Memory(bytes) => return Ok(bytes[start as usize..end as usize].to_vec()),
            Place::Own(path) => DiskFile::open_with_len(path.clone(), self.path, self.size())?.read(offset, length)?,
            Place::Within(file, base) => file.read(base + offset, length)?,
            Place::Packed(stream, base) => self.cursors.read(*stream, base + offset, length)?,
        };
        let expected = self.entry.blocks[first as usize..last as usize].iter().copied();
        if !bytes.chunks(BLOCK_BYTES as usize).map(blake3::hash).eq(expected) {
            return Err(Error::changed(self.path));
        }
        bytes.truncate((end - offset) as usize);
        bytes.drain(..(start - offset) as usize);
        Ok(bytes)
    }

    /// The whole file, unless it has more than `most` bytes.
    pub fn read_all(&self, most: u64) -> Result<Vec<u8>> {
        if self.size() > most {
            return Err(Error::refused(
                self.path,
                format_args!("it has {} bytes, and the limit is {most}", self.size()),
            ));
        }
        self.read(0..most)
    }

    /// The whole file, `bytes` at a time.
    pub fn pieces(self, bytes: u64) -> impl Iterator<Item = Result<Vec<u8>>> + Send + 'f {
        (0..self.size().div_ceil(bytes)).map(move |index| self.read(index * bytes..(index + 1) * bytes))
    }
}
