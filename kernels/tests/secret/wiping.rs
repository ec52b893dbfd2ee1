//! What a freed block still holds.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proofmill_kernels::secret::{Permutation, Ring, Secrecy, SecretBytes, Secrets, WipingAllocator};

use crate::randomness;

thread_local! {
    /// While a test watches: how many blocks this thread has freed, and how many of those were not all zeros.
    static FREED: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// The system's allocator, with a look at each block that comes back.
struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every block comes from the system's allocator and goes back to it with its layout.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block of this layout. The tests watch only blocks that were wholly written.
        unsafe {
            let is_dirty = || std::slice::from_raw_parts(block, layout.size()).iter().any(|&byte| byte != 0);
            FREED.set(FREED.get().map(|(all, dirty)| (all + 1, dirty + usize::from(is_dirty()))));
            System.dealloc(block, layout);
        }
    }
}

fn freed(work: impl FnOnce()) -> (usize, usize) {
    FREED.set(Some((0, 0)));
    work();
    FREED.take().unwrap()
}

#[test]
fn the_types_wipe_themselves_under_any_allocator() {
    let (ring, mut randomness) = (Ring::new(&u128::MAX.into()), randomness());
    let (secrets, permutation) = (Secrets::random(&ring, 9, &mut randomness), Permutation::random(9, &mut randomness));
    let mut shortened = vec![7; 100];
    shortened.truncate(10);
    let (bytes, plain) = (SecretBytes::from(shortened), vec![7u8; 100]);
    assert_eq!(freed(|| drop((secrets, permutation, randomness, bytes))), (5, 0));
    assert_eq!(freed(|| drop(plain)), (1, 1));
}

#[test]
fn the_allocator_wipes_what_is_freed_or_moved() {
    let (allocator, _secrecy) = (WipingAllocator(Watched), Secrecy::begin());
    let [small, large] = [100, 5000].map(|size| Layout::from_size_align(size, 64).unwrap());
    // SAFETY: each block is used within its layout, and freed once.
    let counts = freed(|| unsafe {
        let block = allocator.alloc(small);
        block.write_bytes(7, small.size());
        let block = allocator.realloc(block, small, large.size());
        assert_eq!(std::slice::from_raw_parts(block, small.size()), [7; 100]);
        allocator.dealloc(block, large);
    });
    assert_eq!(counts, (2, 0));
}
