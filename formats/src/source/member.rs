//! One file of a record: its bytes, or where any thread or process can get them.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk::{DiskFile, Stamp};
use super::limits::check_member_size;
use super::zip::Extent;
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// Relative to the container and separated by `/`, with no empty, `.` or `..` component.
    pub path: String,
    /// Unpacked, in bytes.
    pub size: u64,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
enum Content {
    Memory(#[serde(with = "shared_bytes")] Arc<Vec<u8>>),
    File(Location),
    Zip {
        archive: Location,
        stamp: Stamp,
        extent: Extent,
    },
    /// `prefix`, then a range of a file.
    Range {
        file: Location,
        stamp: Stamp,
        #[serde(with = "serde_bytes")]
        prefix: Vec<u8>,
        range: Range<u64>,
    },
}

/// What tells a file from a copy of it, and is the same on every machine that mounts its file system. A copy can keep
/// the length and the modification time, but not the inode's number and the time of its last change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    inode: u64,
    len: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// An absolute path, as bytes because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Clone, Serialize, Deserialize)]
struct Location(#[serde(with = "serde_bytes")] Vec<u8>);

impl Member {
    pub fn from_bytes(path: String, bytes: Vec<u8>) -> Member {
        Member { path, size: bytes.len() as u64, content: Content::Memory(Arc::new(bytes)) }
    }

    pub(super) fn on_disk(path: String, size: u64, file: PathBuf) -> Member {
        Member { path, size, content: Content::File(Location::new(file)) }
    }

    pub(super) fn in_zip(path: String, size: u64, zip: &DiskFile, extent: Extent) -> Member {
        let content = Content::Zip { archive: Location::new(zip.path.clone()), stamp: zip.stamp, extent };
        Member { path, size, content }
    }

    pub(super) fn in_table(path: String, table: &DiskFile, prefix: Vec<u8>, range: Range<u64>) -> Member {
        let size = prefix.len() as u64 + range.end - range.start;
        let content = Content::Range { file: Location::new(table.path.clone()), stamp: table.stamp, prefix, range };
        Member { path, size, content }
    }

    /// Where the member is, if it is a file of its own.
    pub(super) fn location(&self) -> Option<PathBuf> {
        if let Content::File(file) = &self.content { Some(file.path()) } else { None }
    }

    /// The same member, with its bytes.
    pub fn in_memory(&self) -> Result<Member> {
        match self.content {
            Content::Memory(_) => Ok(self.clone()),
            _ => Ok(Member::from_bytes(self.path.clone(), self.read()?.into_owned())),
        }
    }

    /// Identifies the file that [`read`](Member::read) would read on this machine, if it reads one and may.
    pub fn origin(&self) -> Result<Option<Origin>> {
        let (Content::File(file) | Content::Zip { archive: file, .. } | Content::Range { file, .. }) = &self.content
        else {
            return Ok(None);
        };
        let found = std::fs::symlink_metadata(file.path()).map_err(|error| Error::io(&self.path, error))?;
        if found.is_file() {
            std::fs::File::open(file.path()).map_err(|error| Error::io(&self.path, error))?;
        }
        let (modified, changed) = ((found.mtime(), found.mtime_nsec()), (found.ctime(), found.ctime_nsec()));
        Ok(Some(Origin { inode: found.ino(), len: found.len(), modified, changed }))
    }

    /// The size by which shards are cut. A table's rows take less than half the bytes of the text that they replace.
    pub fn weight(&self) -> u64 {
        if self.path.starts_with(crate::record_table::ROWS_PREFIX) { self.size * 5 / 2 } else { self.size }
    }

    /// Exactly [`size`](Member::size) bytes. A zip's member is inflated and its checksum tested here.
    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        check_member_size(&self.path, self.size)?;
        match &self.content {
            Content::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::File(file) => {
                let file = DiskFile::open_with_len(file.path(), &self.path, self.size)?;
                let bytes = file.read(0, self.size)?;
                file.check_unchanged()?;
                Ok(Cow::Owned(bytes))
            }
            Content::Zip { archive, stamp, extent } => {
                extent.read(&archive.reopen(*stamp)?, &self.path, self.size).map(Cow::Owned)
            }
            Content::Range { file, stamp, prefix, range } => {
                let body = file.reopen(*stamp)?.read(range.start, range.end - range.start)?;
                Ok(Cow::Owned([prefix.as_slice(), &body].concat()))
            }
        }
    }

    /// The bytes of content that this value holds in memory: none if [`read`](Member::read) fetches them.
    pub fn resident_bytes(&self) -> u64 {
        match &self.content {
            Content::Memory(bytes) => bytes.len() as u64,
            _ => 0,
        }
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member").field("path", &self.path).field("size", &self.size).finish_non_exhaustive()
    }
}

impl Location {
    fn new(path: PathBuf) -> Location {
        Location(path.into_os_string().into_vec())
    }

    fn path(&self) -> PathBuf {
        OsStr::from_bytes(&self.0).into()
    }

    fn reopen(&self, stamp: Stamp) -> Result<DiskFile> {
        let file = DiskFile::open(self.path(), &self.path().display().to_string())?;
        if file.stamp == stamp { Ok(file) } else { Err(Error::changed(&file.name)) }
    }
}

/// For serde's `with`: shared bytes, as bytes.
pub mod shared_bytes {
    use std::sync::Arc;

    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Arc<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Vec<u8>>, D::Error> {
        serde_bytes::deserialize(deserializer).map(Arc::new)
    }
}
