//! An open regular file that must not change while it is read.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Member, names};
use crate::{Error, Result};

/// The unit of sequential reading, and so the work between two looks at the stop flag.
pub(super) const BLOCK_BYTES: u64 = 1 << 20;

/// A file's length and modification time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    len: u64,
    modified: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Stamp {
        Stamp { len: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

pub(super) struct DiskFile {
    pub file: File,
    pub path: PathBuf,
    /// For messages.
    pub name: String,
    /// As it was when opened.
    pub stamp: Stamp,
}

impl DiskFile {
    /// Opens what was a regular file a while ago. Should it now be a link or a pipe, this neither follows nor hangs.
    pub fn open(path: PathBuf, name: &str) -> Result<DiskFile> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(&path, flags, Mode::empty()).map_err(|e| Error::io(name, e.into()))?);
        let metadata = file.metadata().map_err(|error| Error::io(name, error))?;
        if !metadata.is_file() {
            return Err(Error::changed(name));
        }
        Ok(DiskFile { file, path, name: name.to_owned(), stamp: metadata.into() })
    }

    pub fn open_with_len(path: PathBuf, name: &str, len: u64) -> Result<DiskFile> {
        let file = DiskFile::open(path, name)?;
        if file.len() == len { Ok(file) } else { Err(Error::changed(name)) }
    }

    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let now = self.file.metadata().map_err(|error| Error::io(&self.name, error))?;
        if Stamp::from(now) == self.stamp { Ok(()) } else { Err(Error::changed(&self.name)) }
    }

    /// Replaces `buffer` with the bytes from `offset` on: `most` of them, or fewer where the file ends.
    pub fn read_into(&self, buffer: &mut Vec<u8>, offset: u64, most: u64) -> Result<()> {
        buffer.resize(self.len().saturating_sub(offset).min(most) as usize, 0);
        self.file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::changed(&self.name),
            _ => Error::io(&self.name, error),
        })
    }

    pub fn read(&self, offset: u64, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(&mut bytes, offset, most)?;
        Ok(bytes)
    }

    pub fn sha256(&self, check_stop: impl Fn() -> Result<()>) -> Result<[u8; 32]> {
        let (mut hasher, mut block) = (Sha256::new(), Vec::new());
        for offset in (0..self.len()).step_by(BLOCK_BYTES as usize) {
            check_stop()?;
            self.read_into(&mut block, offset, BLOCK_BYTES)?;
            hasher.update(&block);
        }
        self.check_unchanged()?;
        Ok(hasher.finalize().into())
    }

    /// The file as the only member of a record, under the name that the user gave it.
    pub fn as_member(&self) -> Member {
        let name = Path::new(&self.name).file_name().unwrap_or_default();
        Member::on_disk(names::text(name.as_bytes()), self.len(), self.path.clone())
    }
}
