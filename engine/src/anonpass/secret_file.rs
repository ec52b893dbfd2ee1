//! The files with secrets: a line that says what they are, the content, and the SHA-256 of both.

use std::io::Write;
use std::path::Path;

use proofmill_formats::Error as FileError;
use proofmill_formats::riposte::read_file;
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::secret::{Secrecy, SecretBytes};
use sha2::{Digest, Sha256};

use crate::Result;

const MAX_BYTES: u64 = 4096;

fn heading(kind: &str) -> String {
    format!("anonpass {kind} 1\n")
}

pub fn write(mut draft: DraftFile, path: &Path, kind: &str, content: &[&[u8]]) -> Result<()> {
    let heading = heading(kind);
    let body = SecretBytes::from([&[heading.as_bytes()], content].concat().concat());
    let written = draft.write_all(body.expose()).and_then(|()| draft.write_all(&Sha256::digest(body.expose())));
    written.map_err(|error| FileError::io(path.display(), error))?;
    Ok(draft.finish()?)
}

pub fn read(path: &Path, kind: &str) -> Result<SecretBytes> {
    let (_secrecy, heading) = (Secrecy::begin(), heading(kind));
    let file = SecretBytes::from(read_file(path, MAX_BYTES)?);
    if !file.expose().starts_with(heading.as_bytes()) {
        return Err(
            FileError::malformed(path.display(), format_args!("this is not an Anon-Pass {kind} of version 1")).into()
        );
    }
    let whole = file.expose().split_last_chunk::<32>().filter(|(body, sum)| Sha256::digest(body)[..] == sum[..]);
    let content = whole.and_then(|(body, _)| body.get(heading.len()..));
    Ok(content.ok_or_else(|| FileError::damaged(path.display(), "its checksum is wrong"))?.to_vec().into())
}
