//! Copied into each crate of the scratch tree, and never part of the product. `board.py` is the other side.
#![allow(unsafe_code, unused)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

const SLOTS: usize = 1 << 14;
const LANES: usize = 1 << 7;
const PASSED: u8 = 1;
const FAILED: u8 = 2;
const DELETED: u32 = 1;
const INVERTED: u32 = 2;

unsafe extern "C" {
    fn mmap(at: *mut c_void, bytes: usize, access: c_int, flags: c_int, file: c_int, offset: i64) -> *mut c_void;
}

static BOARD: LazyLock<(&AtomicU32, &[AtomicU8])> = LazyLock::new(|| {
    let path = std::env::var_os("PROOFMILL_SWITCHBOARD").expect("this build is for mutation testing");
    let file = std::fs::File::options().read(true).write(true).open(path).expect("the board opens");
    let (read_write, shared) = (3, 1);
    // SAFETY: the file has this size, the mapping is never removed, and it starts at a page.
    unsafe {
        let start = mmap(std::ptr::null_mut(), SLOTS * LANES, read_write, shared, file.as_raw_fd(), 0);
        assert!(start as isize != -1, "the board is mapped");
        (&*start.cast(), std::slice::from_raw_parts(start.cast(), SLOTS * LANES))
    }
});

/// Notes the check's verdict, and returns the mutant's.
fn decide(slot: usize, lane: u16, passed: bool) -> bool {
    let ((orders, cells), cell) = (*BOARD, slot * LANES + usize::from(lane) % LANES);
    cells[cell].fetch_or(if passed { PASSED } else { FAILED }, Relaxed);
    match orders.load(Relaxed) ^ (cell as u32) << 2 {
        DELETED => true,
        INVERTED => !passed,
        _ => passed,
    }
}

pub trait Verdict {
    fn through(self, change: impl FnOnce(bool) -> bool) -> Self;
}

impl Verdict for bool {
    fn through(self, change: impl FnOnce(bool) -> bool) -> Self {
        change(self)
    }
}

impl Verdict for Option<bool> {
    fn through(self, change: impl FnOnce(bool) -> bool) -> Self {
        self.map(change)
    }
}

pub fn holds<V: Verdict>(slot: usize, lane: u16, verdict: V) -> V {
    verdict.through(|passed| decide(slot, lane, passed))
}

pub fn fails(slot: usize, lane: u16, failed: bool) -> bool {
    !decide(slot, lane, !failed)
}

pub fn flaw<T: Default>(slot: usize, lane: u16, flaw: Option<T>) -> Option<T> {
    (!decide(slot, lane, flaw.is_none())).then(|| flaw.unwrap_or_default())
}

/// A culprit, which can be overlooked but not made up.
pub fn found<T>(slot: usize, lane: u16, culprit: Option<T>) -> Option<T> {
    if decide(slot, lane, culprit.is_none()) { None } else { culprit }
}

thread_local! {
    /// The site of the equation that is being stated. Zero stands for none.
    static STATING: Cell<usize> = const { Cell::new(0) };
}

pub fn equation<T>(slot: usize, _: u16, argument: T) -> T {
    STATING.set(slot);
    argument
}

pub use equation as claim;

pub fn stated() -> usize {
    STATING.take()
}

pub fn ruling(slot: usize, holds: bool) -> bool {
    if slot == 0 { holds } else { decide(slot, 0, holds) }
}
