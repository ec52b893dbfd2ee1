//! A record in a folder.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::disk::DiskFile;
use super::names::{self, HARD_LINK, Roll, SPECIAL_FILE, SYMBOLIC_LINK};
use super::notes::Notes;
use super::{Context, Member, Step, share};
use crate::{Error, Result};

pub(super) struct Folder {
    root: PathBuf,
    files: Vec<Listed>,
    total_bytes: u64,
}

struct Listed {
    /// Relative to the root, as the file system spells it.
    path: Box<[u8]>,
    size: u64,
}

impl Folder {
    /// Depth first, with a folder's own files before its subfolders.
    pub fn list(root: PathBuf, context: &Context) -> Result<Folder> {
        let mut roll = Roll::new(&context.name, context.limits.members);
        let mut shared_inodes = BTreeSet::new();
        let mut files = Vec::new();
        let mut pending = vec![Vec::new()];
        while let Some(prefix) = pending.pop() {
            let unreadable = |path: &[u8], error| Error::io(join(Path::new(&context.name), path).display(), error);
            let (first_file, first_folder) = (files.len(), pending.len());
            for entry in fs::read_dir(join(&root, &prefix)).map_err(|error| unreadable(&prefix, error))? {
                context.check_stop()?;
                let entry = entry.map_err(|error| unreadable(&prefix, error))?;
                let path = [&prefix, entry.file_name().as_bytes()].concat();
                let name = roll.entry(&path)?;
                let metadata = match entry.metadata() {
                    // Another process's unfinished output, which has just been given its name.
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound && name.ends_with(".partial") => {
                        continue;
                    }
                    found => found.map_err(|error| unreadable(&path, error))?,
                };
                if metadata.is_dir() {
                    pending.push([&path[..], b"/"].concat());
                    continue;
                }
                if !metadata.is_file() {
                    return Err(context.refuse(&name, if metadata.is_symlink() { SYMBOLIC_LINK } else { SPECIAL_FILE }));
                }
                // As in a tar of this folder, only a second name inside the record makes a link. One outside it, such
                // as a backup's, does not.
                if metadata.nlink() > 1 && !shared_inodes.insert((metadata.dev(), metadata.ino())) {
                    return Err(context.refuse(&name, HARD_LINK));
                }
                roll.file(&name)?;
                files.push(Listed { path: path.into(), size: metadata.len() });
            }
            files[first_file..].sort_unstable_by(|a, b| a.path.cmp(&b.path));
            pending[first_folder..].sort_unstable_by(|a, b| b.cmp(a));
        }
        if files.is_empty() {
            return Err(context.empty("folder"));
        }
        let total_bytes = files.iter().fold(0, |total: u64, file| total.saturating_add(file.size));
        Ok(Folder { root, files, total_bytes })
    }

    pub fn steps(&self, want: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<Step>> {
        let mut passed = 0u64;
        self.files.iter().map(move |file| {
            passed = passed.saturating_add(file.size);
            let path = names::path(&file.path);
            let member = want(&path).then(|| Member::on_disk(path, file.size, join(&self.root, &file.path)));
            Ok(Step { member, position: share(passed, self.total_bytes) })
        })
    }

    pub fn digest(&self, notes: &Notes, context: &Context) -> Result<[u8; 32]> {
        let mut sorted: Vec<&Listed> = self.files.iter().collect();
        sorted.sort_by_key(|file| &file.path);
        let mut hasher = Sha256::new();
        for file in sorted {
            context.check_stop()?;
            let path = names::path(&file.path);
            let digest = match notes.get(&path) {
                Some(noted) => noted,
                None => DiskFile::open_with_len(join(&self.root, &file.path), &path, file.size)?
                    .sha256(|| context.check_stop())?,
            };
            hasher.update(checksum_line(&digest, &file.path));
        }
        Ok(hasher.finalize().into())
    }
}

fn join(root: &Path, relative: &[u8]) -> PathBuf {
    root.join(OsStr::from_bytes(relative))
}

/// What `sha256sum` prints for one file. Its escapes keep a name with a line break from passing for two files.
fn checksum_line(digest: &[u8; 32], path: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(path.len());
    for &byte in path {
        match byte {
            b'\\' | b'\n' | b'\r' => escaped.extend(byte.escape_ascii()),
            _ => escaped.push(byte),
        }
    }
    let mark: &[u8] = if escaped.len() > path.len() { b"\\" } else { b"" };
    [mark, const_hex::encode(digest).as_bytes(), b"  ", &escaped, b"\n"].concat()
}
