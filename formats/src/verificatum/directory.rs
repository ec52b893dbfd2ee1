//! Finding the protocol info file and the proof directory, wherever they are in a container.

use std::collections::BTreeMap;

use super::Info;
use crate::json::{self, Flaw};
use crate::source::{File, Files, is_litter, second_record};
use crate::{Error, Result};

pub const INFO_FILE: &str = "protInfo.xml";
const KEY_FILE: &str = "FullPublicKey.bt";
const TEXT_FILES: [&str; 6] = ["version", "type", "auxsid", "width", "activethreshold", "maxciph"];
const MAX_TEXT_BYTES: u64 = 1024;

/// In lower case, and empty for litter.
fn name(path: &str) -> String {
    path.rsplit('/').next().filter(|name| !is_litter(name)).unwrap_or_default().to_ascii_lowercase()
}

/// The second name is the one in Estonia's archives.
fn is_info(path: &str) -> bool {
    name(path).eq_ignore_ascii_case(INFO_FILE) || name(path) == "prot.xml"
}

pub fn is_key_file(path: &str) -> bool {
    name(path).eq_ignore_ascii_case(KEY_FILE)
}

/// Whether a file may be part of a proof.
pub fn is_part(path: &str) -> bool {
    is_info(path) || name(path).ends_with(".bt") || TEXT_FILES.contains(&name(path).as_str())
}

pub struct Directory<'f> {
    pub info: Info,
    pub info_file: File<'f>,
    /// Empty, or ending in `/`.
    root: &'f str,
    /// By their paths below the root, in lower case.
    files: BTreeMap<String, File<'f>>,
}

impl<'f> Directory<'f> {
    /// Nothing, if the files are not Verificatum's.
    pub fn find(all: &'f Files) -> Result<Option<Self>> {
        let keys: Vec<File> = all.iter().filter(|file| is_key_file(file.path())).collect();
        let infos: Vec<File> = all.iter().filter(|file| is_info(file.path())).collect();
        let (key, info_file) = match (&keys[..], infos.first()) {
            ([], None) => return Ok(None),
            ([_, second, ..], _) => return Err(second_record(second.path())),
            ([key], Some(&info)) => (key, info),
            ([], Some(info)) => {
                let cause =
                    format!("no proof directory (with {KEY_FILE}) is beside it; give the folder that holds both");
                return Err(Error::malformed(info.path(), cause));
            }
            ([key], None) => {
                let cause =
                    format!("there is no {INFO_FILE}; give a folder that holds both it and the proof directory");
                return Err(Error::malformed(key.path(), cause));
            }
        };
        if let Some(other) = infos.iter().find(|other| other.sha256() != info_file.sha256()) {
            return Err(second_record(other.path()));
        }
        let info = Info::read(&info_file.read_all(Info::MAX_BYTES)?).map_err(|flaw| flaw.in_file(info_file.path()))?;
        let (root, mut files) = (&key.path()[..key.path().len() - KEY_FILE.len()], BTreeMap::new());
        for file in all.iter().filter(|file| !is_info(file.path())) {
            let Some(below) = file.path().strip_prefix(root) else { continue };
            if files.insert(below.to_ascii_lowercase(), file).is_some() {
                return Err(Error::refused(file.path(), "another file has this name but for its case"));
            }
        }
        Ok(Some(Self { info, info_file, root, files }))
    }

    /// Each file of the proof directory, with its path below it.
    pub fn files(&self) -> impl Iterator<Item = (&'f str, File<'f>)> {
        self.files.values().map(|&file| (self.name(file), file))
    }

    /// A file's path below the proof directory.
    pub fn name<'a>(&self, file: File<'a>) -> &'a str {
        &file.path()[self.root.len()..]
    }

    pub fn get(&self, path: &str) -> Option<File<'f>> {
        self.files.get(&path.to_ascii_lowercase()).copied()
    }

    pub fn require(&self, path: &str) -> Result<File<'f>> {
        self.get(path).ok_or_else(|| self.flaw(path, "the record has no such file"))
    }

    /// A text file, without the byte-order mark and the line break that an editor may have added.
    pub fn text(&self, path: &str) -> Result<String> {
        let bytes = self.require(path)?.read_all(MAX_TEXT_BYTES)?;
        json::text(&bytes).map(|text| text.trim_ascii().to_owned()).map_err(|flaw| self.flaw(path, flaw))
    }

    pub fn number(&self, path: &str, most: usize) -> Result<usize> {
        let number = self.text(path)?.parse().ok().filter(|number| (1..=most).contains(number));
        number.ok_or_else(|| self.flaw(path, format_args!("it must hold a number from 1 to {most}")))
    }

    pub fn flaw(&self, path: &str, cause: impl std::fmt::Display) -> Error {
        Flaw::new(cause).in_file(&format!("{}{path}", self.root))
    }
}
