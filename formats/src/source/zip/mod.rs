//! A record in a zip: listed once, read by many threads, and hashed in the background meanwhile.

mod directory;
mod extent;

use std::sync::Arc;

use self::directory::Listed;
pub(super) use self::extent::Extent;
use super::disk::DiskFile;
use super::hashing::Hashing;
use super::{Context, Member, Step, share};
use crate::Result;

pub(super) struct Zip {
    file: Arc<DiskFile>,
    files: Vec<Listed>,
    total_bytes: u64,
    hashing: Hashing,
}

impl Zip {
    pub fn list(file: DiskFile, context: &Context) -> Result<Zip> {
        let file = Arc::new(file);
        let hashing = Hashing::start(Arc::clone(&file), context)?;
        let files = directory::read(&file, context).or_else(|error| file.check_unchanged().and(Err(error)))?;
        let total_bytes = files.iter().fold(0, |total: u64, file| total.saturating_add(file.size));
        context.limits.check_expansion(&context.name, file.len(), total_bytes)?;
        Ok(Zip { file, files, total_bytes, hashing })
    }

    pub fn steps(&self, want: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<Step>> {
        let mut passed = 0u64;
        self.files.iter().map(move |Listed { path, size, extent }| {
            passed = passed.saturating_add(*size);
            let member = want(path).then(|| Member::in_zip(path.to_string(), *size, &self.file, *extent));
            Ok(Step { member, position: share(passed, self.total_bytes) })
        })
    }

    pub fn file(&self) -> &Arc<DiskFile> {
        &self.file
    }

    /// Each file's path, size and packed bytes.
    pub fn members(&self) -> impl Iterator<Item = (&str, u64, Extent)> {
        self.files.iter().map(|Listed { path, size, extent }| (&**path, *size, *extent))
    }

    pub fn digest(&self) -> Result<[u8; 32]> {
        self.hashing.digest()
    }
}
