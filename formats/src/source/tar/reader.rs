//! A tar's members, from the top to the end marker.

use std::io::{self, Read};
use std::sync::Arc;

use tar::{Archive, Entry, EntryType};

use super::blocks::Input;
use super::stream::{Compression, Stream};
use super::{BLOCK, has_magic, is_header};
use crate::source::limits::MAX_TAR_HEADER_BYTES;
use crate::source::names::{HARD_LINK, Roll, SPECIAL_FILE, SYMBOLIC_LINK};
use crate::source::share;
use crate::{Error, Result};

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

struct Header {
    name: Vec<u8>,
    kind: EntryType,
    size: u64,
}

pub(super) struct Reader {
    input: Arc<Input>,
    stream: Stream,
    roll: Roll,
    scratch: Vec<u8>,
}

impl Reader {
    pub fn new(input: Arc<Input>, compression: Compression) -> Result<Reader> {
        let roll = Roll::new(&input.context.name, input.context.limits.members);
        Ok(Reader { stream: Stream::new(input.clone(), compression)?, input, roll, scratch: vec![0; 1 << 16] })
    }

    pub fn position(&self) -> f64 {
        share(self.stream.packed, self.input.file.len())
    }

    pub fn next(&mut self) -> Result<Next> {
        while let Some(Header { name, kind, size }) = self.header()? {
            // Before pax there was no type for folders.
            let kind = if kind.is_file() && name.ends_with(b"/") { EntryType::Directory } else { kind };
            // The name of a global header is a dummy, and GNU tar makes it absolute.
            let path = self.roll.entry(if kind.is_pax_global_extensions() { b"" } else { &name })?;
            let cause = match kind {
                EntryType::Regular | EntryType::Continuous => {
                    self.roll.file(&path)?;
                    return Ok(Next::File { path, size });
                }
                EntryType::XGlobalHeader => continue,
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
        Ok(bytes)
    }

    pub fn skip(&mut self, mut size: u64) -> Result<()> {
        while size > 0 {
            let count = size.min(self.scratch.len() as u64);
            self.stream.read_exact(&mut self.scratch[..count as usize]).map_err(|error| self.explain(error))?;
            size -= count;
        }
        Ok(())
    }

    /// The next entry with its long name and pax records applied, or none at a block of zeros.
    ///
    /// Each entry gets an [`Archive`] of its own: that type's iterator borrows it, and could not be kept between passes.
    fn header(&mut self) -> Result<Option<Header>> {
        self.skip(self.stream.unpacked.wrapping_neg() % BLOCK)?;
        let is_first = self.stream.unpacked == 0;
        let mut first = [0; BLOCK as usize];
        self.stream.read_exact(&mut first).map_err(|error| self.explain(error))?;
        if first == [0; BLOCK as usize] {
            return Ok(None);
        }
        if is_first && !is_header(&first) && !has_magic(&first) {
            return Err(self.not_a_tar());
        }
        let mut archive = Archive::new(first.chain(&mut self.stream).take(MAX_TAR_HEADER_BYTES));
        let name = &self.input.file.name;
        let header = archive.entries().and_then(|mut all| all.next().map(|entry| describe(entry?, name)).transpose());
        if header.is_err() && archive.into_inner().limit() == 0 {
            let limit = MAX_TAR_HEADER_BYTES >> 20;
            return Err(Error::refused(
                name,
                format!("a member's headers take more than {limit} MiB, which is the limit"),
            ));
        }
        header.map_err(|error| self.explain(error))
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
        if self.stream.unpacked < marker_end || !self.stream.unpacked.is_multiple_of(BLOCK) {
            return Err(self.cut());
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

/// Refuses the pax records that other readers would apply differently from the `tar` crate.
fn describe(mut entry: Entry<impl Read>, archive: &str) -> io::Result<Header> {
    let mut header = Header { name: entry.path_bytes().into(), kind: entry.header().entry_type(), size: entry.size() };
    let is_global = header.kind.is_pax_global_extensions();
    for record in entry.pax_extensions()?.into_iter().flatten() {
        let record = record?;
        let ambiguous = match record.key_bytes() {
            b"path" => is_global || record.value_bytes() != header.name,
            b"size" => is_global || record.value().ok().and_then(|size| size.parse().ok()) != Some(header.size),
            key if key.starts_with(b"GNU.sparse.") => {
                header.kind = EntryType::GNUSparse;
                false
            }
            _ => false,
        };
        if ambiguous {
            let cause = format!("\"{}\" has headers that disagree on a name or size", header.name.escape_ascii());
            return Err(io::Error::other(Error::refused(archive, cause)));
        }
    }
    Ok(header)
}
