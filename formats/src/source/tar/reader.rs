//! A tar's members, from the top to the end marker.

use std::io::{self, Read};
use std::sync::Arc;

use tar::{EntryType, Header};

use super::BLOCK;
use super::blocks::Input;
use super::header::{Entry, Extensions, has_magic, is_header};
use super::stream::{Compression, Stream};
use crate::source::limits::MAX_TAR_HEADER_BYTES;
use crate::source::names::{self, HARD_LINK, Roll, SPECIAL_FILE, SYMBOLIC_LINK};
use crate::source::share;
use crate::{Error, Result};

/// More zeros than any blocking factor adds: space that a download reserved and never filled.
const MAX_PADDING_BYTES: u64 = 4 << 20;

/// How far to read on for a failing checksum before blaming the archive for what it seems to hold.
const LOOK_AHEAD_BYTES: u64 = 16 << 20;

pub(super) enum Next {
    /// Its content is next in the stream: [`Reader::read`] or [`Reader::skip`] it.
    File {
        path: String,
        size: u64,
    },
    End {
        digest: [u8; 32],
    },
}

pub(super) struct Reader {
    input: Arc<Input>,
    stream: Stream,
    roll: Roll,
    scratch: Vec<u8>,
    /// A Belenios archive only grows, so its format has no end marker.
    open_ended: bool,
    /// The last content that was read ends in a zero byte, as the JSON in such an archive never does.
    ends_in_zero: bool,
}

impl Reader {
    pub fn new(input: Arc<Input>, compression: Compression) -> Result<Reader> {
        let roll = Roll::new(&input.context.name, input.context.limits.members);
        let stream = Stream::new(input.clone(), compression)?;
        Ok(Reader { input, stream, roll, scratch: vec![0; 1 << 16], open_ended: false, ends_in_zero: false })
    }

    pub fn position(&self) -> f64 {
        share(self.stream.packed, self.input.file.len())
    }

    pub fn next(&mut self) -> Result<Next> {
        let next = self.find_next();
        if matches!(next, Err(Error::Refused { .. } | Error::Unsupported(_))) && !self.stream.failed {
            let ahead = io::copy(&mut (&mut self.stream).take(LOOK_AHEAD_BYTES), &mut io::sink());
            ahead.map_err(|error| self.explain(error))?;
        }
        next
    }

    fn find_next(&mut self) -> Result<Next> {
        while let Some(Entry { name, kind, size }) = self.entry()? {
            let path = self.roll.entry(&name)?;
            let cause = match kind {
                EntryType::Regular | EntryType::Continuous => {
                    // Belenios repeats equal data. Such a name fixes the content, and its audit checks that.
                    if !(self.open_ended && crate::belenios::is_addressed(&path)) {
                        self.roll.file(&path)?;
                    }
                    return Ok(Next::File { path, size });
                }
                EntryType::Directory if size == 0 => continue,
                // Some readers skip that much, and others look for headers in it.
                EntryType::Directory => "is a folder with content of its own",
                EntryType::Symlink => SYMBOLIC_LINK,
                EntryType::Link => HARD_LINK,
                EntryType::GNUSparse => "is stored as a sparse file",
                _ => SPECIAL_FILE,
            };
            return Err(self.input.context.refuse(&path, cause));
        }
        self.end()
    }

    pub fn read(&mut self, size: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size as usize];
        self.stream.read_exact(&mut bytes).map_err(|error| self.explain(error))?;
        self.ends_in_zero = bytes.last() == Some(&0);
        Ok(bytes)
    }

    /// Hands `consume` the offset of the next `size` bytes in the decompressed tar, and as many of them as it wants.
    pub fn lend(&mut self, size: u64, consume: impl FnOnce(u64, &mut dyn Read) -> io::Result<()>) -> Result<()> {
        let (offset, mut content) = (self.stream.unpacked, (&mut self.stream).take(size));
        let (consumed, left) = (consume(offset, &mut content), content.limit());
        consumed.map_err(|error| self.explain(error))?;
        self.skip(left)
    }

    pub fn skip(&mut self, mut size: u64) -> Result<()> {
        while size > 0 {
            let count = size.min(self.scratch.len() as u64);
            self.stream.read_exact(&mut self.scratch[..count as usize]).map_err(|error| self.explain(error))?;
            size -= count;
        }
        Ok(())
    }

    /// None where the members end.
    fn entry(&mut self) -> Result<Option<Entry>> {
        let mut extensions = Extensions::default();
        let mut header_bytes = 0u64;
        while let Some(header) = self.header()? {
            let size = header.entry_size().map_err(|error| self.explain(error))?;
            if !Extensions::is_extension(header.entry_type()) {
                return Ok(Some(extensions.apply(&header, size)));
            }
            header_bytes = header_bytes.saturating_add(size).saturating_add(BLOCK);
            if header_bytes > MAX_TAR_HEADER_BYTES {
                let cause =
                    format!("a member's headers take more than {} MiB, which is the limit", MAX_TAR_HEADER_BYTES >> 20);
                return Err(Error::refused(&self.input.file.name, cause));
            }
            if let Err(cause) = extensions.add(header.entry_type(), &self.read(size)?) {
                return Err(self.input.context.refuse(&names::text(&header.path_bytes()), cause));
            }
        }
        Ok(None)
    }

    fn header(&mut self) -> Result<Option<Header>> {
        self.skip(self.stream.unpacked.wrapping_neg() % BLOCK)?;
        let start = self.stream.unpacked;
        let mut block = [0; BLOCK as usize];
        if let Err(error) = self.stream.read_exact(&mut block) {
            let ended = self.open_ended && self.stream.digest.is_some() && self.stream.unpacked == start;
            return if ended { Ok(None) } else { Err(self.explain(error)) };
        }
        if block == [0; BLOCK as usize] {
            return Ok(None);
        }
        if !is_header(&block) {
            if start == 0 && !has_magic(&block) {
                return Err(self.not_a_tar());
            }
            let cause = format!("the tar header at byte {start} does not match its checksum");
            return Err(Error::damaged(&self.input.file.name, cause));
        }
        self.open_ended |= start == 0 && block.starts_with(b"BELENIOS\0") && !has_magic(&block);
        Ok(Some(Header::from_byte_slice(&block).clone()))
    }

    /// The end marker is two blocks of zeros, of which one has been read. Only whole blocks of zeros may follow.
    fn end(&mut self) -> Result<Next> {
        let marker_end = self.stream.unpacked + BLOCK;
        let digest = loop {
            let count = self.stream.read(&mut self.scratch).map_err(|error| self.explain(error))?;
            if self.scratch[..count].iter().any(|&byte| byte != 0) {
                let cause = "there is more data after the tar's end marker, which could be a second record";
                return Err(Error::refused(&self.input.file.name, cause));
            }
            if let Some(digest) = self.stream.digest {
                break digest;
            }
        };
        if (self.stream.unpacked < marker_end && !self.open_ended) || !self.stream.unpacked.is_multiple_of(BLOCK) {
            return Err(self.cut());
        }
        let is_padded =
            self.stream.compression == Compression::None && self.stream.unpacked > marker_end + MAX_PADDING_BYTES;
        if is_padded || self.open_ended && self.ends_in_zero {
            return Err(Error::incomplete(&self.input.file.name, "the end of the file is nothing but zero bytes"));
        }
        if !self.roll.has_files() {
            return Err(self.input.context.empty("archive"));
        }
        self.input.file.check_unchanged()?;
        Ok(Next::End { digest })
    }

    fn explain(&self, error: io::Error) -> Error {
        match error.downcast::<Error>() {
            Ok(ours) => ours,
            // A whole compressed file, too short ever to have been a tar.
            Err(_) if self.stream.digest.is_some() && self.stream.unpacked < BLOCK => self.not_a_tar(),
            Err(_) if self.stream.digest.is_some() => self.cut(),
            Err(error) => Error::damaged(&self.input.file.name, format!("a tar header cannot be read ({error})")),
        }
    }

    fn cut(&self) -> Error {
        Error::incomplete(&self.input.file.name, "the tar stops before its end marker")
    }

    fn not_a_tar(&self) -> Error {
        let name = &self.input.file.name;
        Error::Unsupported(format!("{name}: compressed files other than tars are not supported; decompress it first"))
    }
}
