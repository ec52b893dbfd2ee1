//! What a key has been used on. Whoever gets two different batches through a cascade can compare their outputs, so a
//! key takes its step on one batch only.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use proofmill_formats::sink::DraftFile;

use super::transcript::Digest;
use crate::{Error, Result};

/// A file beside the key's, with `.used` after its name. It holds the batch's digest, which is no secret.
pub struct Ledger {
    path: PathBuf,
    /// Unless the file has it.
    entry: Option<String>,
}

impl Ledger {
    pub fn open(key: &Path, batch: Digest) -> Result<Self> {
        let real = key.canonicalize().map_err(|error| proofmill_formats::Error::io(key.display(), error))?;
        let mut path = real.into_os_string();
        path.push(".used");
        let (path, entry) = (PathBuf::from(path), const_hex::encode(batch));
        match std::fs::read(&path) {
            Ok(found) if found.trim_ascii() == entry.as_bytes() => Ok(Self { path, entry: None }),
            Ok(_) => Err(Error::Usage(format!(
                "this key has taken its step on another batch, as {} records; a second would give senders away",
                path.display()
            ))),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                DraftFile::new(&path)?;
                Ok(Self { path, entry: Some(entry) })
            }
            Err(error) => Err(proofmill_formats::Error::io(path.display(), error).into()),
        }
    }

    /// Makes the entry, which must come before the first byte of the step is written. It stays even if the writing
    /// fails: the folder's owner may have read the draft.
    pub fn spend(self) -> Result<()> {
        let Some(entry) = self.entry else { return Ok(()) };
        Ok(DraftFile::new(&self.path)?.save((entry + "\n").as_bytes())?)
    }
}
