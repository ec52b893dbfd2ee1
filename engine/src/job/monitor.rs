//! How another thread watches a job, and stops it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;

#[derive(Debug, Default)]
pub struct Monitor {
    stop: Arc<AtomicBool>,
    progress: Mutex<Progress>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Progress {
    pub phase: &'static str,
    /// What `items` counts. Empty if the phase counts nothing.
    pub unit: &'static str,
    pub items: u64,
    /// How much of the phase is done, from 0 to 1.
    pub share: f64,
}

impl Monitor {
    /// The job soon ends, with an error.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// Lets the next job run.
    pub fn resume(&self) {
        self.stop.store(false, Ordering::Relaxed);
    }

    pub(crate) fn check_stop(&self) -> crate::Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(proofmill_kernels::Error::Interrupted.into()) } else { Ok(()) }
    }

    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.stop)
    }

    pub fn progress(&self) -> Progress {
        self.update(|progress| progress.clone())
    }

    pub(crate) fn begin(&self, phase: &'static str, unit: &'static str) {
        self.update(|progress| *progress = Progress { phase, unit, ..Progress::default() });
    }

    pub(crate) fn advance(&self, items: u64, share: f64) {
        self.update(|progress| (progress.items, progress.share) = (progress.items + items, share.max(progress.share)));
    }

    fn update<T>(&self, update: impl FnOnce(&mut Progress) -> T) -> T {
        update(&mut self.progress.lock().expect("nothing panics under the lock"))
    }
}
