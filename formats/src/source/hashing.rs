//! The SHA-256 of a whole file, computed in the background while other threads read parts of it.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::disk::DiskFile;
use super::{Context, lock};
use crate::{Error, Result};

type Digest = [u8; 32];
type Thread = JoinHandle<Result<Digest>>;

/// Dropping this ends the thread.
pub(super) struct Hashing {
    file: Arc<DiskFile>,
    context: Context,
    abandoned: Arc<AtomicBool>,
    state: Mutex<(Option<Thread>, Option<Digest>)>,
}

impl Hashing {
    pub fn start(file: Arc<DiskFile>, context: &Context) -> Result<Hashing> {
        let abandoned = Arc::new(AtomicBool::new(false));
        let work = {
            let (file, context, abandoned) = (file.clone(), context.clone(), abandoned.clone());
            move || {
                file.sha256(|| {
                    if abandoned.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { context.check_stop() }
                })
            }
        };
        let thread = thread::Builder::new().name("digest".into()).spawn(work);
        let thread = thread.map_err(|error| Error::io(&context.name, error))?;
        Ok(Hashing { file, context: context.clone(), abandoned, state: Mutex::new((Some(thread), None)) })
    }

    /// Waits for the digest, and refuses a file that has changed since it was opened.
    pub fn digest(&self) -> Result<Digest> {
        let (thread, known) = &mut *lock(&self.state);
        let digest = match (*known, thread.take()) {
            (Some(digest), _) => digest,
            (None, Some(thread)) => thread.join().unwrap_or_else(|panic| resume_unwind(panic))?,
            // The thread failed, and an earlier call has reported it.
            (None, None) => self.file.sha256(|| self.context.check_stop())?,
        };
        self.file.check_unchanged()?;
        Ok(*known.insert(digest))
    }
}

impl Drop for Hashing {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
        if let Some(thread) = lock(&self.state).0.take() {
            let _ = thread.join();
        }
    }
}
