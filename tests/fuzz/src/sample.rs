//! The files that a target starts from, and a copy of them with one replaced.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use proofmill_engine::job::{Backend, Options, Session};
use proofmill_engine::{Error, ErrorKind};
use proofmill_formats::source::Source;

use crate::HOME;

pub static SESSION: LazyLock<Session> = LazyLock::new(|| Session::local(options(), Default::default()).unwrap());

pub fn options() -> Options {
    Options { backend: Backend::Cpu, threads: Some(1), allow_weak_group: true, ..Options::default() }
}

pub struct Sample {
    pub path: PathBuf,
    pub files: Vec<(String, Vec<u8>)>,
    /// What an audit of it gives.
    pub result: OnceLock<serde_json::Value>,
}

impl Sample {
    /// Each entry of the folder is a folder, an archive or one file.
    pub fn load_all(folder: &Path) -> Vec<Self> {
        let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
        paths.sort();
        let load = |path: PathBuf| {
            let source = Source::open(&path, Default::default()).unwrap();
            let members = source.scan(|_| true).map(Result::unwrap);
            let files = members.map(|member| (member.path.clone(), member.read().unwrap().into_owned())).collect();
            Self { path, files, result: OnceLock::new() }
        };
        paths.into_iter().map(load).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub sample: &'a Sample,
    pub index: usize,
    pub bytes: &'a [u8],
}

impl<'a> Case<'a> {
    /// The path of the file that is replaced.
    pub fn name(&self) -> &'a str {
        &self.sample.files[self.index].0
    }

    pub fn files(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let files = self.sample.files.iter().enumerate();
        files.map(move |(index, (path, bytes))| (path.as_str(), if index == self.index { self.bytes } else { bytes }))
    }

    /// Writes the replaced file alone.
    pub fn as_file(&self) -> PathBuf {
        write(self.name(), self.bytes)
    }

    pub fn as_folder(&self) -> PathBuf {
        let folder = empty_folder();
        for (path, bytes) in self.files() {
            let path = folder.join(path);
            fs::create_dir_all(path.with_file_name("")).unwrap();
            fs::write(&path, bytes).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        }
        folder
    }

    /// A tar keeps the order, which matters to Belenios.
    pub fn as_tar(&self) -> PathBuf {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, bytes) in self.files() {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, path, bytes).unwrap();
        }
        write("record.tar", &tar.into_inner().unwrap())
    }
}

fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = HOME.join("scratch").join(name);
    fs::write(&path, bytes).unwrap();
    path
}

pub fn empty_folder() -> PathBuf {
    let folder = HOME.join("scratch/folder");
    fs::remove_dir_all(&folder).ok();
    fs::create_dir(&folder).unwrap();
    folder
}

/// Bad input may be refused, but the blame must fall on it, and not on the engine or a device.
pub fn blaming_the_input<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert!(matches!(error.kind(), ErrorKind::Input | ErrorKind::Usage), "{error}")).ok()
}
