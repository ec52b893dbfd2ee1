//! The files with keys: a line that says what they are, the content, and the SHA-256 of both.

use std::path::Path;

use proofmill_formats::Error as FileError;
use proofmill_formats::riposte::read_file;
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::secret::{Secrecy, SecretBytes};
use sha2::{Digest, Sha256};

use crate::Result;

const MAX_BYTES: u64 = 1 << 14;

pub struct KeyFile {
    /// Completes "this is not …".
    pub name: &'static str,
    pub heading: &'static [u8],
}

impl KeyFile {
    pub fn write(&self, draft: DraftFile, content: &[&[u8]]) -> Result<()> {
        let body = SecretBytes::from([&[self.heading], content].concat().concat());
        let file = SecretBytes::from([body.expose(), &Sha256::digest(body.expose())].concat());
        Ok(draft.save(file.expose())?)
    }

    pub fn read(&self, path: &Path) -> Result<SecretBytes> {
        let _secrecy = Secrecy::begin();
        let file = SecretBytes::from(read_file(path, MAX_BYTES)?);
        if !file.expose().starts_with(self.heading) {
            return Err(FileError::malformed(path.display(), format_args!("this is not {}", self.name)).into());
        }
        let whole = file.expose().split_last_chunk::<32>().filter(|(body, sum)| Sha256::digest(body)[..] == sum[..]);
        let content = whole.and_then(|(body, _)| body.strip_prefix(self.heading));
        Ok(content.ok_or_else(|| FileError::damaged(path.display(), "its checksum is wrong"))?.to_vec().into())
    }
}
