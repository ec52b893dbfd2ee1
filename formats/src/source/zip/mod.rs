//! A record in a zip: listed once, read by many threads, and hashed in the background meanwhile.

mod directory;
mod extent;

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use self::directory::Listed;
pub(super) use self::extent::Extent;
use super::disk::DiskFile;
use super::{Context, Member, Step, lock, share};
use crate::{Error, Result};

pub(super) struct Zip {
    file: Arc<DiskFile>,
    files: Vec<Listed>,
    total_bytes: u64,
    hashing: Mutex<Hashing>,
}

impl Zip {
    pub fn list(file: DiskFile, context: &Context) -> Result<Zip> {
        let file = Arc::new(file);
        let hashing = Hashing::start(&file, context)?;
        let files = directory::read(&file, context).or_else(|error| file.check_unchanged().and(Err(error)))?;
        let total_bytes = files.iter().fold(0, |total: u64, file| total.saturating_add(file.size));
        context.limits.check_expansion(&context.name, file.len(), total_bytes)?;
        Ok(Zip { file, files, total_bytes, hashing: Mutex::new(hashing) })
    }

    pub fn steps(&self, want: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<Step>> {
        let mut passed = 0u64;
        self.files.iter().map(move |Listed { path, size, extent }| {
            passed = passed.saturating_add(*size);
            let member = want(path).then(|| Member::in_zip(path.to_string(), *size, &self.file, *extent));
            Ok(Step { member, position: share(passed, self.total_bytes) })
        })
    }

    pub fn digest(&self) -> Result<[u8; 32]> {
        let digest = lock(&self.hashing).wait(&self.file)?;
        self.file.check_unchanged()?;
        Ok(digest)
    }
}

/// The thread that hashes the whole file. Dropping this ends it.
struct Hashing {
    context: Context,
    abandoned: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<[u8; 32]>>>,
    digest: Option<[u8; 32]>,
}

impl Hashing {
    fn start(file: &Arc<DiskFile>, context: &Context) -> Result<Hashing> {
        let abandoned = Arc::new(AtomicBool::new(false));
        let work = {
            let (file, context, abandoned) = (file.clone(), context.clone(), abandoned.clone());
            move || {
                file.sha256(|| {
                    if abandoned.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { context.check_stop() }
                })
            }
        };
        let thread = thread::Builder::new().name("zip-digest".into()).spawn(work);
        let thread = Some(thread.map_err(|error| Error::io(&context.name, error))?);
        Ok(Hashing { context: context.clone(), abandoned, thread, digest: None })
    }

    fn wait(&mut self, file: &DiskFile) -> Result<[u8; 32]> {
        let digest = match (self.digest, self.thread.take()) {
            (Some(digest), _) => digest,
            (None, Some(thread)) => thread.join().unwrap_or_else(|panic| resume_unwind(panic))?,
            // The thread failed, and an earlier call has reported it.
            (None, None) => file.sha256(|| self.context.check_stop())?,
        };
        Ok(*self.digest.insert(digest))
    }
}

impl Drop for Hashing {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
