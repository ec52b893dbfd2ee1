//! One file of a record: its bytes, or where any thread or process can get them.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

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
    Memory(#[serde(serialize_with = "serialize_shared", deserialize_with = "deserialize_shared")] Arc<Vec<u8>>),
    File(Location),
    Zip { archive: Location, stamp: Stamp, extent: Extent },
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
                let zip = DiskFile::open(archive.path(), &archive.path().display().to_string())?;
                if zip.stamp != *stamp {
                    return Err(Error::changed(&zip.name));
                }
                extent.read(&zip, &self.path, self.size).map(Cow::Owned)
            }
        }
    }

    /// The bytes of content that this value holds in memory: none if [`read`](Member::read) fetches them.
    pub fn resident_bytes(&self) -> u64 {
        match &self.content {
            Content::Memory(bytes) => bytes.len() as u64,
            Content::File(_) | Content::Zip { .. } => 0,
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
}

fn serialize_shared<S: Serializer>(bytes: &Arc<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn deserialize_shared<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Vec<u8>>, D::Error> {
    Ok(Arc::new(ByteBuf::deserialize(deserializer)?.into_vec()))
}
