//! The digests of the members that have been used.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::lock;
use super::names::Fingerprints;
use crate::{Error, Result};

/// About 75 bytes a member, however long its path.
#[derive(Default)]
pub(super) struct Notes {
    fingerprints: Fingerprints,
    digests: Mutex<BTreeMap<[u64; 2], [u8; 32]>>,
}

impl Notes {
    pub fn insert(&self, path: &str, sha256: [u8; 32]) -> Result<()> {
        let key = self.fingerprints.of(path);
        if *lock(&self.digests).entry(key).or_insert(sha256) == sha256 { Ok(()) } else { Err(Error::changed(path)) }
    }

    pub fn get(&self, path: &str) -> Option<[u8; 32]> {
        lock(&self.digests).get(&self.fingerprints.of(path)).copied()
    }
}
