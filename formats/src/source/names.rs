//! Paths inside a container: one spelling for each, and each at most once.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use super::limits::MAX_PATH_BYTES;
use crate::belenios::is_addressed;
use crate::{Error, Result};

/// A name as text. A byte that is not UTF-8 becomes U+FFFD and its two hex digits, so different names stay different.
pub(super) fn text(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\u{fffd}{byte:02x}")));
    }
    text
}

/// The extensions by which a record's files are told apart.
const EXTENSIONS: [&str; 7] = ["json", "arrow", "arrows", "ballot", "bin", "table", "verdict"];

/// A path as readers see it: [`text`], with any of the [`EXTENSIONS`] in lower case. A name in a Belenios archive stays
/// as it is, because that format fixes it and the audit checks it.
pub(super) fn path(name: &[u8]) -> String {
    let mut path = text(name);
    let start = path.rfind('.').map_or(path.len(), |dot| dot + 1);
    let is_respelt = |known: &&str| path[start..] != **known && path[start..].eq_ignore_ascii_case(known);
    if EXTENSIONS.iter().any(is_respelt) && !is_addressed(&file_name(&path).to_ascii_lowercase()) {
        path[start..].make_ascii_lowercase();
    }
    path
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file has the name of something that macOS or Windows adds to folders and archives unasked.
pub fn is_litter(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with("._") || [".DS_Store", "Thumbs.db", "desktop.ini"].iter().any(|it| name.eq_ignore_ascii_case(it))
}

/// 128-bit stand-ins for paths. The key is secret, so a record cannot choose two paths that collide.
#[derive(Default)]
pub(super) struct Fingerprints(RandomState);

impl Fingerprints {
    pub fn of(&self, path: &str) -> [u64; 2] {
        [0u8, 1].map(|half| self.0.hash_one((half, path)))
    }
}

/// The entries of one container so far. A B-tree, because a hash table briefly triples in size when it grows.
pub(crate) struct Roll {
    container: String,
    fingerprints: Fingerprints,
    files: BTreeSet<[u64; 2]>,
    entries: u64,
    max_entries: u64,
}

impl Roll {
    pub fn new(container: &str, max_entries: u64) -> Roll {
        let container = container.to_owned();
        Roll { container, fingerprints: Fingerprints::default(), files: BTreeSet::new(), entries: 0, max_entries }
    }

    /// Counts an entry of any type, and returns its [`path`] without `.` and empty components.
    pub fn entry(&mut self, name: &[u8]) -> Result<String> {
        self.entries += 1;
        if self.entries > self.max_entries {
            let cause = format!("it has more than {} files and folders, which is the limit", self.max_entries);
            return Err(Error::refused(&self.container, cause));
        }
        if name.len() > MAX_PATH_BYTES {
            let start = text(&name[..60]) + "...";
            return Err(self.refuse(&start, &format!("is a path of more than {MAX_PATH_BYTES} bytes")));
        }
        let has_drive = matches!(name, [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
        let name = text(name);
        if name.starts_with('/') || has_drive {
            return Err(self.refuse(&name, "is an absolute path"));
        }
        // Other readers would end the name there.
        if name.contains('\0') {
            return Err(self.refuse(&name, "has a zero byte in its name"));
        }
        let components: Vec<&str> = name.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
        if components.contains(&"..") {
            return Err(self.refuse(&name, "has \"..\" in its path"));
        }
        Ok(path(components.join("/").as_bytes()))
    }

    /// Claims a path that [`entry`](Roll::entry) returned for a regular file.
    pub fn file(&mut self, path: &str) -> Result<()> {
        if path.is_empty() {
            return Err(Error::refused(&self.container, "it holds a file without a name"));
        }
        if !self.files.insert(self.fingerprints.of(path)) {
            let cause = "is a repeated path, whatever its extension's case, so it is unclear which file counts";
            return Err(self.refuse(path, cause));
        }
        Ok(())
    }

    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    fn refuse(&self, entry: &str, cause: &str) -> Error {
        Error::refused(&self.container, format!("\"{entry}\" {cause}"))
    }
}

pub(super) const SYMBOLIC_LINK: &str = "is a symbolic link, and a record may hold only regular files";
pub(super) const HARD_LINK: &str = "is a hard link to another file, and a record may hold only regular files";
pub(super) const SPECIAL_FILE: &str = "is a special file, and a record may hold only regular files";
