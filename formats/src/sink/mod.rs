//! Writes a record, as a folder or an archive, so that it appears whole or not at all.

mod archive;
mod file;
mod table;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{TempDir, TempPath};

use self::archive::{Archive, Kind};
pub use self::file::DraftFile;
pub use self::table::TableSink;
use crate::source::Limits;
use crate::source::names::Roll;
use crate::{Error, Result};

const DRAFT_PREFIX: &str = ".proofmill-";
const DRAFT_SUFFIX: &str = ".partial";

/// A record being written, under a temporary name beside its destination. Dropping it removes what was written.
pub struct Sink {
    out: PathBuf,
    /// `out` as the user gave it, for messages.
    name: String,
    roll: Roll,
    /// None after a failed write, which may have left half a member.
    draft: Option<Draft>,
}

enum Draft {
    Folder(TempDir),
    Archive(Box<Archive>, TempPath),
}

impl Sink {
    /// Writes an archive if `out` ends in `.zip`, `.tar`, `.tar.gz`, `.tgz`, `.tar.xz` or `.tar.zst`, and otherwise a
    /// folder. Missing parent folders are made. `expected_bytes` is the size of all members, uncompressed.
    ///
    /// # Errors
    /// [`Error::Refused`] if `out` exists and is not an empty folder, if it is named like a table, or if the
    /// disk lacks room.
    pub fn create(out: &Path, expected_bytes: u64) -> Result<Sink> {
        let name = out.display().to_string();
        let failed = |error| Error::io(&name, error);
        if TableSink::is_table(out) {
            return Err(Error::refused(name, "name a folder or an archive; `proofmill convert` makes a table of that"));
        }
        let kind = Kind::from_name(&name);
        let out = destination(out, &name, kind.is_none())?;
        // Random numbers in hex compress to half at best.
        let needed = if kind.is_some_and(Kind::compresses) { expected_bytes / 2 } else { expected_bytes };
        let parent = &make_room(&out, &name, needed)?;

        // These modes pass through the umask, like those of any new file.
        let mut builder = draft_builder();
        let draft = match kind {
            None => {
                Draft::Folder(builder.permissions(Permissions::from_mode(0o777)).tempdir_in(parent).map_err(failed)?)
            }
            Some(kind) => {
                let temporary = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(parent);
                let (file, path) = temporary.map_err(failed)?.into_parts();
                Draft::Archive(Box::new(Archive::new(kind, file).map_err(failed)?), path)
            }
        };
        Ok(Sink { roll: Roll::new(&name, Limits::default().members), out, name, draft: Some(draft) })
    }

    /// Adds a file. Paths that a [`Source`](crate::source::Source) would refuse are refused here.
    pub fn add(&mut self, path: &str, mut bytes: &[u8]) -> Result<()> {
        self.copy(path, bytes.len() as u64, &mut bytes)
    }

    /// The same for a file that may not fit in memory. `content` has exactly `size` bytes.
    pub fn copy(&mut self, path: &str, size: u64, content: &mut dyn io::Read) -> Result<()> {
        let path = self.roll.entry(path.replace('\\', "/").as_bytes())?;
        self.roll.file(&path)?;
        let mut draft = self.take_draft()?;
        let written = match &mut draft {
            Draft::Folder(folder) => write_file(&folder.path().join(&path), content),
            Draft::Archive(archive, _) => archive.add(&path, size, content),
        };
        written.map_err(|error| Error::io(format!("{}/{path}", self.name), error))?;
        self.draft = Some(draft);
        Ok(())
    }

    /// Gives the record its name, unless something else has taken that name meanwhile.
    pub fn finish(mut self) -> Result<()> {
        let published = match self.take_draft()? {
            Draft::Folder(mut folder) => fs::rename(folder.path(), &self.out).map(|()| folder.disable_cleanup(true)),
            Draft::Archive(archive, path) => archive
                .finish()
                .and_then(|file| file.sync_all())
                .and_then(|()| path.persist_noclobber(&self.out).map_err(|failure| failure.error)),
        };
        published.map_err(|error| Error::io(&self.name, error))
    }

    fn take_draft(&mut self) -> Result<Draft> {
        self.draft.take().ok_or_else(|| Error::refused(&self.name, "an earlier write failed"))
    }
}

fn draft_builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX);
    builder
}

/// The absolute path that the finished record can be renamed to.
fn destination(out: &Path, name: &str, is_folder: bool) -> Result<PathBuf> {
    let failed = |error| Error::io(name, error);
    match fs::symlink_metadata(out) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return std::path::absolute(out).map_err(failed),
        found => found.map_err(failed)?,
    };
    if !(is_folder && out.is_dir() && fs::read_dir(out).map_err(failed)?.next().is_none()) {
        return Err(Error::refused(name, "it already exists; choose another name, or remove it first"));
    }
    // A rename cannot replace a mount point, and would strand the shell whose working folder it replaced.
    let out = fs::canonicalize(out).map_err(failed)?;
    let device = |path: &Path| fs::metadata(path).map(|metadata| metadata.dev()).map_err(failed);
    if device(&out)? != device(&out.join(".."))? || std::env::current_dir().is_ok_and(|current| current == out) {
        return Err(Error::refused(name, "it is the working folder or a mount point; name a new folder inside it"));
    }
    Ok(out)
}

/// Makes and returns the folder that `out` is to be in, and refuses a disk without room for so many bytes.
pub(crate) fn make_room(out: &Path, name: &str, needed: u64) -> Result<PathBuf> {
    let failed = |error| Error::io(name, error);
    let mut folder = std::path::absolute(out).map_err(failed)?;
    folder.pop();
    fs::create_dir_all(&folder).map_err(failed)?;
    let disk = rustix::fs::statvfs(&folder).map_err(|error| failed(error.into()))?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    // Some network file systems report no size at all.
    if disk.f_blocks > 0 && free < needed {
        let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
        return Err(Error::refused(
            name,
            format!("the disk has no room: about {needed} MiB are needed and {free} MiB are free"),
        ));
    }
    Ok(folder)
}

fn write_file(path: &Path, content: &mut dyn io::Read) -> io::Result<()> {
    // Never over another: two paths may name one file where the file system ignores case.
    let mut write = || {
        let mut file = io::BufWriter::with_capacity(1 << 16, fs::File::create_new(path)?);
        io::copy(content, &mut file).and_then(|_| io::Write::flush(&mut file))
    };
    match (write(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(parent)?;
            write()
        }
        (result, _) => result,
    }
}
