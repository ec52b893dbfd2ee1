use std::fmt::Debug;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use proofmill_formats::Result;
use proofmill_formats::sink::Sink;
use proofmill_formats::source::{Limits, Source};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub type Files = Vec<(String, Vec<u8>)>;

pub const TARS: [&str; 4] = ["tar", "tar.gz", "tar.xz", "tar.zst"];
pub const ARCHIVES: [&str; 5] = ["zip", "tar", "tar.gz", "tar.xz", "tar.zst"];
pub const CONTAINERS: [&str; 6] = ["folder", "zip", "tar", "tar.gz", "tar.xz", "tar.zst"];

/// Hex digits that compress like a real record's.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    (0u64..).flat_map(|block| sha256(&[seed, block].map(u64::to_le_bytes).concat()).into_bytes()).take(len).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

pub fn files(list: &[(&str, &str)]) -> Files {
    list.iter().map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())).collect()
}

/// In the order in which a folder yields them, with sizes around a tar's block and a name too long for its header.
pub fn sample() -> Files {
    let long = format!("ballots/{}é.json", "n".repeat(120));
    let paths = ["manifest.json", "tally.json", "ballots/0.json", "ballots/1.json", &long];
    paths.into_iter().zip([511, 512, 0, 513, 90]).map(|(path, len)| (path.to_owned(), noise(len as u64, len))).collect()
}

pub struct Scratch(pub TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn record(&self, kind: &str, files: &Files) -> PathBuf {
        let out = self.path(&format!("record.{kind}"));
        let mut sink = Sink::create(&out, 0).unwrap();
        files.iter().for_each(|(path, bytes)| sink.add(path, bytes).unwrap());
        sink.finish().unwrap();
        out
    }

    /// Under a name that says nothing about the content.
    pub fn file(&self, bytes: &[u8]) -> PathBuf {
        let path = self.path("download");
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).unwrap();
        path
    }
}

pub fn archive(kind: &str, files: &Files) -> Vec<u8> {
    fs::read(Scratch::new().record(kind, files)).unwrap()
}

pub fn open(path: &Path) -> Result<Source> {
    Source::open(path, Default::default())
}

pub fn open_with(path: &Path, limits: Limits) -> Result<Source> {
    Source::open_with_limits(path, Default::default(), limits)
}

pub fn read_all(source: &Source) -> Result<Files> {
    let read = source.scan(|_| true).map(|member| member.and_then(|m| Ok((m.path.clone(), m.read()?.into_owned()))));
    read.collect()
}

pub fn read_path(path: &Path) -> Result<Files> {
    read_all(&open(path)?)
}

pub fn read_bytes(bytes: &[u8]) -> Result<Files> {
    read_path(&Scratch::new().file(bytes))
}

/// Changes a file in place, and hides it by restoring the modification time.
pub fn overwrite_unseen(path: &Path, offset: u64, bytes: &[u8]) {
    let file = File::options().write(true).open(path).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_all_at(bytes, offset).unwrap();
    file.set_modified(modified).unwrap();
}

pub fn touch(path: &Path) {
    File::options().write(true).open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, words: impl AsRef<str> + Debug) {
    let Err(error) = result else { panic!("expected an error with {words:?}") };
    assert!(error.to_string().contains(words.as_ref()), "expected {words:?} in: {error}");
}

/// Names that no archive may hold, and why.
pub fn bad_names() -> Vec<(String, &'static str)> {
    let names = [
        ("/etc/a", "is an absolute path"),
        ("C:/a", "is an absolute path"),
        ("../a", "has \"..\""),
        ("b/../a", "has \"..\""),
        ("b\0c", "has a zero byte"),
        (".", "without a name"),
        ("x/a", "\"x/a\" is a repeated path"),
        ("./x//a", "\"x/a\" is a repeated path"),
        (&"n".repeat(4097), "more than 4096 bytes"),
    ];
    names.into_iter().map(|(name, cause)| (name.to_owned(), cause)).collect()
}
