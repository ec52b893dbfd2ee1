//! Reading by position where a container can only be read forwards.

use std::io::{self, Read};
use std::sync::Mutex;

use super::BLOCK_BYTES;
use super::listing::whole_name;
use crate::source::zip::Extent;
use crate::source::{Container, Source, lock};
use crate::{Error, Result};

/// The most decompressors that are kept waiting where they stopped.
const CURSORS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    /// A whole tar, decompressed; or the wanted contents of a table, one after another.
    Container,
    ZipMember(Extent),
}

pub(super) trait Seek {
    fn read(&self, stream: Stream, offset: u64, length: u64) -> Result<Vec<u8>>;
}

pub(super) struct Cursors<'s> {
    source: &'s Source,
    want: fn(&str) -> bool,
    /// The longest unused first.
    idle: Mutex<Vec<Cursor<'s>>>,
}

struct Cursor<'s> {
    stream: Stream,
    /// The bytes before the reader's position. Neighbouring reads overlap by a block.
    behind: Vec<u8>,
    /// Where `behind` starts.
    offset: u64,
    reader: Box<dyn Read + Send + 's>,
}

impl<'s> Cursors<'s> {
    pub fn new(source: &'s Source, want: fn(&str) -> bool) -> Self {
        Self { source, want, idle: Mutex::default() }
    }

    /// The idle cursor that is closest before `offset`, or a new one.
    fn take(&self, stream: Stream, offset: u64) -> Result<Cursor<'s>> {
        let mut idle = lock(&self.idle);
        let usable = idle.iter().enumerate().filter(|(_, cursor)| cursor.stream == stream && cursor.offset <= offset);
        if let Some((index, _)) = usable.max_by_key(|(_, cursor)| cursor.offset) {
            return Ok(idle.remove(index));
        }
        let (source, want) = (self.source, self.want);
        let reader: Box<dyn Read + Send> = match (&source.container, stream) {
            (Container::Zip(zip), Stream::ZipMember(extent)) => extent.reader(zip.file()),
            (Container::Tar(tar), _) => Box::new(tar.stream()?),
            _ => {
                let contents = source.scan(move |path| whole_name(path).is_some_and(|(path, _)| want(path)));
                let rest = contents.map(|member| Ok(member?.read()?.into_owned()));
                Box::new(Joined { current: io::Cursor::default(), rest })
            }
        };
        Ok(Cursor { stream, behind: Vec::new(), offset: 0, reader })
    }
}

impl Seek for Cursors<'_> {
    fn read(&self, stream: Stream, offset: u64, length: u64) -> Result<Vec<u8>> {
        let Cursor { behind, offset: start, mut reader, .. } = self.take(stream, offset)?;
        let (mut bytes, mut ahead) = (vec![0; length as usize], behind.as_slice().chain(&mut reader));
        let skipped = io::copy(&mut ahead.by_ref().take(offset - start), &mut io::sink());
        skipped
            .and_then(|_| ahead.read_exact(&mut bytes))
            .map_err(|error| Error::io(&self.source.context.name, error))?;
        let kept = length.min(BLOCK_BYTES);
        let behind = [&bytes[(length - kept) as usize..], ahead.into_inner().0].concat();
        let mut idle = lock(&self.idle);
        idle.push(Cursor { stream, behind, offset: offset + length - kept, reader });
        if idle.len() > CURSORS {
            idle.remove(0);
        }
        Ok(bytes)
    }
}

struct Joined<I> {
    current: io::Cursor<Vec<u8>>,
    rest: I,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer)? {
                0 if !buffer.is_empty() => {}
                count => return Ok(count),
            }
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.current = io::Cursor::new(next.map_err(io::Error::other)?);
        }
    }
}
