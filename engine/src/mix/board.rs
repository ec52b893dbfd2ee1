//! A cascade's files, in whatever holds them.

use proofmill_formats::mix::{SETUP, Setup, sender_of};
use proofmill_formats::source::{File, Files, Source, is_litter, second_record};

use super::rules::Rules;
use crate::{Error, Result};

const MAX_DOCUMENT_BYTES: u64 = 1 << 16;

pub struct Board<'s> {
    files: Files<'s>,
    /// The enclosing folders, with their last slash.
    pub root: String,
}

/// A path's last folder, and its name.
fn ending(path: &str) -> (&str, &str) {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), name)
}

pub fn is_setup(path: &str) -> bool {
    ending(path).1 == SETUP
}

/// Hidden files, such as another party's unfinished output, are no part of a cascade.
pub fn is_setup_or_key(path: &str) -> bool {
    is_setup(path) || matches!(ending(path), ("keys", name) if name.starts_with('r') && name.ends_with(".json"))
}

pub fn is_part(path: &str) -> bool {
    let is_table = matches!(ending(path), ("inputs" | "steps", name) if !name.starts_with('.') && !is_litter(name));
    is_setup_or_key(path) || is_table
}

impl<'s> Board<'s> {
    /// Nothing if the source holds no cascade. `want` is [`is_part`] or [`is_setup_or_key`].
    pub fn find(source: &'s Source, want: fn(&str) -> bool) -> Result<Option<Self>> {
        let files = Files::list(source, want)?;
        let setups = Vec::from_iter(files.iter().map(|file| file.path()).filter(|path| is_setup(path)));
        let root = match setups[..] {
            [] => return Ok(None),
            [only] => only[..only.len() - SETUP.len()].to_owned(),
            [_, second, ..] => return Err(second_record(second).into()),
        };
        Ok(Some(Self { files, root }))
    }

    pub fn rules(&self) -> Result<Rules> {
        let setup = Setup::parse(SETUP, &self.document(SETUP)?.unwrap_or_default())?;
        Rules::new(setup).map_err(|error| match error {
            Error::Usage(cause) => proofmill_formats::Error::refused(SETUP, cause).into(),
            error => error,
        })
    }

    pub fn file(&self, path: &str) -> Option<File<'_>> {
        self.files.get(&format!("{}{path}", self.root))
    }

    pub fn document(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.file(path).map(|file| file.read_all(MAX_DOCUMENT_BYTES)).transpose()?)
    }

    /// Each file, with its path below the root.
    pub fn files(&self) -> impl Iterator<Item = (&str, File<'_>)> {
        self.files.iter().filter_map(|file| Some((file.path().strip_prefix(&self.root)?, file)))
    }

    /// Each submission, in the order of the senders' names.
    pub fn submissions(&self) -> Vec<(&str, File<'_>)> {
        let mut found = Vec::from_iter(self.files().filter_map(|(path, file)| Some((sender_of(path)?, file))));
        found.sort_unstable_by_key(|&(sender, _)| sender);
        found
    }
}
