//! Archives, tables and folders.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use proofmill_formats::electionguard::{Record, Search};
use proofmill_formats::everlasting::{Level, ballot_files};
use proofmill_formats::record_table::ROWS_PREFIX;
use proofmill_formats::source::{Files, Limits, Source};

use crate::sample::{Case, SESSION, blaming_the_input, empty_folder};

/// With no room for replaying, every read goes to the container.
fn open(case: &Case) -> Option<Source> {
    let limits = Limits { replay_bytes: 0, expansion_floor: 16 << 20, ..Limits::default() };
    Source::open_with_limits(&case.as_file(), Default::default(), limits).ok()
}

/// Reading in one pass and reading by position must find the same bytes.
pub fn read(case: &Case) {
    let Some(source) = open(case) else { return };
    let each = source.scan(|_| true).map(|it| it.and_then(|it| Ok((it.path.clone(), it.read()?.into_owned()))));
    let (scanned, listed) = (each.collect::<Result<HashMap<_, _>, _>>(), Files::list(&source, |_| true));
    if let (Ok(scanned), Ok(listed)) = (scanned, listed) {
        for file in listed.iter() {
            assert_eq!(file.read_all(u64::MAX).unwrap(), scanned[file.path()]);
        }
        source.digest().unwrap();
    }
}

/// Each header gets its checksum, or no change to it would be read.
pub fn tar(case: &Case) {
    let mut bytes = case.bytes.to_vec();
    for block in bytes.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[100..103] == *b"000") {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    read(&Case { bytes: &bytes, ..*case });
}

pub fn table(case: &Case) {
    let Some(source) = open(case) else { return };
    let syntax = Record::find(&source, Search::Quick).ok().flatten().map(|record| record.header.syntax);
    for member in source.scan(|path| path.starts_with(ROWS_PREFIX)).flatten() {
        let Ok(bytes) = member.read() else { continue };
        match syntax {
            Some(syntax) => _ = syntax.ballot_rows(&member.path, &bytes),
            None => _ = ballot_files(&member.path, &bytes, Level::Paper),
        }
    }
    for file in Files::list(&source, |_| true).iter().flat_map(Files::iter) {
        file.read_all(u64::MAX).unwrap();
    }
}

/// Each line is the path of a file in a folder, for the rules by which records are found.
pub fn paths(case: &Case) {
    let folder = empty_folder();
    for path in case.bytes.split(|&byte| byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line))) {
        if path.components().all(|part| matches!(part, Component::Normal(_))) {
            let path = folder.join(path);
            path.parent().map(fs::create_dir_all);
            fs::write(path, "{}").ok();
        }
    }
    assert!(blaming_the_input(proofmill_engine::verify(&folder, &SESSION)).is_none());
}
