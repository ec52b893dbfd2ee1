//! A record in a tar, which can only be read from the top.
//!
//! A pass keeps every member that it reads, wanted or not, until they outgrow the replay budget. If it ends before
//! that, the next pass replays them and carries on with the same reader, so nothing is decompressed twice.

mod blocks;
mod header;
mod reader;
mod stream;

use std::io::{self, Read};
use std::sync::{Arc, Mutex, OnceLock};

use self::blocks::Input;
pub(super) use self::header::{has_magic, is_cut_header, is_header};
use self::reader::{Next, Reader};
pub(super) use self::stream::Compression;
use super::disk::DiskFile;
use super::limits::{MAX_MEMBER_BYTES, check_member_size};
use super::{Context, Member, Step, lock};
use crate::Result;

pub(super) const BLOCK: u64 = 512;

/// What a kept member costs beside its path and content.
const KEPT_OVERHEAD_BYTES: u64 = 256;

pub(super) struct Tar {
    input: Arc<Input>,
    compression: Compression,
    /// Left by the last pass for the next.
    parked: Mutex<Option<Progress>>,
    digest: OnceLock<[u8; 32]>,
}

struct Progress {
    /// None once it has reached the end.
    reader: Option<Reader>,
    /// Every member that the reader has passed, with the position after it. None once they did not fit.
    kept: Option<Vec<(Member, f64)>>,
    kept_bytes: u64,
}

impl Tar {
    pub fn new(file: DiskFile, compression: Compression, context: &Context) -> Tar {
        let input = Arc::new(Input::new(file, context.clone()));
        Tar { input, compression, parked: Mutex::new(None), digest: OnceLock::new() }
    }

    pub fn kind(&self) -> &'static str {
        match self.compression {
            Compression::None => "tar",
            Compression::Gzip => "tar.gz",
            Compression::Xz => "tar.xz",
            Compression::Zstd => "tar.zst",
        }
    }

    pub fn steps(&self, want: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<Step>> {
        let mut pass = Pass { tar: self, progress: None, steps: 0 };
        // A file that is still being written looks cut or damaged. Name the real cause.
        std::iter::from_fn(move || {
            pass.step(&want).or_else(|error| self.input.file.check_unchanged().and(Err(error))).transpose()
        })
    }

    pub fn digest(&self) -> Result<[u8; 32]> {
        loop {
            match self.digest.get() {
                Some(digest) => return Ok(*digest),
                None => self.steps(|_| false).try_for_each(|step| step.map(drop))?,
            }
        }
    }

    /// The file, if it is not compressed.
    pub fn plain(&self) -> Result<Option<DiskFile>> {
        let file = &self.input.file;
        (self.compression == Compression::None).then(|| DiskFile::open(file.path.clone(), &file.name)).transpose()
    }

    /// The decompressed bytes.
    pub fn stream(&self) -> Result<impl Read + Send + use<>> {
        stream::Stream::new(self.input.clone(), self.compression)
    }

    /// One whole pass that keeps nothing. `visit` gets each file's path, size, offset in [`Tar::stream`], and content.
    pub fn visit(&self, mut visit: impl FnMut(&str, u64, u64, &mut dyn Read) -> io::Result<()>) -> Result<()> {
        drop(lock(&self.parked).take());
        let mut reader = Reader::new(self.input.clone(), self.compression)?;
        let mut pass = || loop {
            match reader.next()? {
                Next::File { path, size } => {
                    reader.lend(size, |offset, content| visit(&path, size, offset, content))?
                }
                Next::End { digest } => return Ok(_ = self.digest.get_or_init(|| digest)),
            }
        };
        pass().or_else(|error| self.input.file.check_unchanged().and(Err(error)))
    }

    fn resume(&self) -> Result<Progress> {
        self.input.file.check_unchanged()?;
        if let Some(progress) = lock(&self.parked).take() {
            return Ok(progress);
        }
        let reader = Reader::new(self.input.clone(), self.compression)?;
        Ok(Progress { reader: Some(reader), kept: Some(Vec::new()), kept_bytes: 0 })
    }
}

struct Pass<'a> {
    tar: &'a Tar,
    /// None before the first step, and after an error: a reader that failed is never resumed.
    progress: Option<Progress>,
    steps: usize,
}

impl Pass<'_> {
    fn step(&mut self, want: impl Fn(&str) -> bool) -> Result<Option<Step>> {
        let mut progress = self.progress.take().map_or_else(|| self.tar.resume(), Ok)?;
        let step = match progress.kept.as_ref().and_then(|kept| kept.get(self.steps)) {
            Some((member, position)) => {
                Some(Step { member: want(&member.path).then(|| member.clone()), position: *position })
            }
            None => progress.advance(self.tar, want)?,
        };
        self.steps += 1;
        self.progress = Some(progress);
        Ok(step)
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(progress) = self.progress.take().filter(|progress| progress.kept.is_some()) {
            *lock(&self.tar.parked) = Some(progress);
        }
    }
}

impl Progress {
    fn advance(&mut self, tar: &Tar, want: impl Fn(&str) -> bool) -> Result<Option<Step>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let (path, size) = match reader.next()? {
            Next::File { path, size } => (path, size),
            Next::End { digest } => {
                // Every pass reads the same bytes, so the first digest stands for all.
                tar.digest.get_or_init(|| digest);
                self.reader = None;
                return Ok(None);
            }
        };
        self.kept_bytes = self.kept_bytes.saturating_add(size).saturating_add(path.len() as u64 + KEPT_OVERHEAD_BYTES);
        if self.kept_bytes > tar.input.context.limits.replay_bytes || size > MAX_MEMBER_BYTES {
            self.kept = None;
        }
        let wanted = want(&path);
        if !wanted && self.kept.is_none() {
            reader.skip(size)?;
            return Ok(Some(Step { member: None, position: reader.position() }));
        }
        check_member_size(&path, size)?;
        let member = Member::from_bytes(path, reader.read(size)?);
        if let Some(kept) = &mut self.kept {
            kept.push((member.clone(), reader.position()));
        }
        Ok(Some(Step { member: wanted.then_some(member), position: reader.position() }))
    }
}
