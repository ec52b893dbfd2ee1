//! One file that appears whole or not at all.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file under a temporary name beside its destination. Dropping it removes it.
pub struct DraftFile {
    file: NamedTempFile,
    out: PathBuf,
    replace: bool,
}

impl DraftFile {
    /// Refuses an `out` that exists.
    pub fn new(out: &Path) -> Result<Self> {
        super::destination(out, &out.display().to_string(), false)?;
        Ok(Self { replace: false, ..Self::replacing(out)? })
    }

    /// The same with mode 600, for a key.
    pub fn private(out: &Path) -> Result<Self> {
        super::destination(out, &out.display().to_string(), false)?;
        Ok(Self { replace: false, ..Self::with_mode(out, 0o600)? })
    }

    pub fn replacing(out: &Path) -> Result<Self> {
        Self::with_mode(out, 0o666)
    }

    pub fn replacing_private(out: &Path) -> Result<Self> {
        Self::with_mode(out, 0o600)
    }

    /// Whether the path has a draft's name. A process that is killed leaves its draft behind.
    pub fn is_draft(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(super::DRAFT_PREFIX) && name.ends_with(super::DRAFT_SUFFIX)
    }

    fn with_mode(out: &Path, mode: u32) -> Result<Self> {
        let failed = |error| Error::io(out.display(), error);
        if out.exists() && !out.is_file() {
            return Err(Error::refused(out.display(), "it exists, and is not a regular file"));
        }
        let folder = std::path::absolute(out).map_err(failed)?.with_file_name("");
        // The mode passes through the umask, like that of any new file.
        let file = super::draft_builder().permissions(Permissions::from_mode(mode)).tempfile_in(folder);
        Ok(Self { file: file.map_err(|error| failed(error.kind().into()))?, out: out.to_owned(), replace: true })
    }

    /// Writes the whole content, and finishes.
    pub fn save(mut self, content: &[u8]) -> Result<()> {
        self.write_all(content).map_err(|error| Error::io(self.out.display(), error))?;
        self.finish()
    }

    pub fn finish(self) -> Result<()> {
        let Self { file, out, replace } = self;
        let published = file
            .as_file()
            .sync_all()
            .and_then(|()| Ok(if replace { file.persist(&out) } else { file.persist_noclobber(&out) }?));
        published.map(drop).map_err(|error| Error::io(out.display(), error))
    }
}

impl Write for DraftFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
