//! Where this process's threads have spent their time.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

/// A thread is in at most one phase: an inner one suspends the outer.
#[derive(Debug, Clone, Copy)]
pub enum Phase {
    /// Reading, unpacking and parsing files.
    Reading,
    /// Digests and challenges.
    Hashing,
    /// Copying to and from a GPU.
    Transfer,
    /// Running a kernel, or waiting for a GPU to run it.
    Kernel,
}

const NAMES: [&str; 4] = ["reading", "hashing", "transfer", "kernel"];

/// Nanoseconds, on a cache line of their own so that threads do not contend.
#[repr(align(128))]
struct Account([AtomicU64; NAMES.len()]);

static ACCOUNTS: [Account; 64] = [const { Account([const { AtomicU64::new(0) }; _]) }; _];

thread_local! {
    static ACCOUNT: &'static Account = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        &ACCOUNTS[THREADS.fetch_add(1, Relaxed) % ACCOUNTS.len()]
    };
    static CURRENT: Cell<Option<(Phase, Instant)>> = const { Cell::new(None) };
}

/// Ends the thread's phase and returns it.
fn switch(next: Option<Phase>) -> Option<Phase> {
    let now = Instant::now();
    let (phase, since) = CURRENT.replace(next.map(|phase| (phase, now)))?;
    ACCOUNT.with(|account| account.0[phase as usize].fetch_add((now - since).as_nanos() as u64, Relaxed));
    Some(phase)
}

/// While it lives, its thread's time counts for a phase.
#[must_use]
pub struct Timer {
    outer: Option<Phase>,
    thread: PhantomData<*const ()>,
}

impl Drop for Timer {
    fn drop(&mut self) {
        switch(self.outer);
    }
}

impl Phase {
    /// Costs two readings of the clock.
    pub fn enter(self) -> Timer {
        Timer { outer: switch(Some(self)), thread: PhantomData }
    }

    pub fn of<T>(self, work: impl FnOnce() -> T) -> T {
        let _timer = self.enter();
        work()
    }

    /// Each phase's name, and its seconds so far on all threads together.
    pub fn seconds() -> impl Iterator<Item = (&'static str, f64)> {
        let total = |phase: usize| ACCOUNTS.iter().map(|account| account.0[phase].load(Relaxed)).sum::<u64>();
        NAMES.into_iter().enumerate().map(move |(phase, name)| (name, total(phase) as f64 / 1e9))
    }
}
