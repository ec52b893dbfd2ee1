//! Memory that is cleared before it is given back.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many values of [`Secrecy`] exist. Whatever hands a secret to another thread also publishes this count.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);

/// While one exists, [`WipingAllocator`] clears every block that any thread frees. Each secret value holds one.
pub struct Secrecy(());

impl Secrecy {
    pub fn begin() -> Self {
        HOLDERS.fetch_add(1, Relaxed);
        Self(())
    }

    pub fn is_on() -> bool {
        HOLDERS.load(Relaxed) != 0
    }
}

impl Drop for Secrecy {
    fn drop(&mut self) {
        HOLDERS.fetch_sub(1, Relaxed);
    }
}

/// # Safety
/// The bytes must be writable, and zero must be a valid value for whatever reads them next.
unsafe fn wipe(start: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the bytes. The empty instruction may read them, so the compiler keeps the writes.
    unsafe {
        start.write_bytes(0, bytes);
        std::arch::asm!("/* {} */", in(reg) start, options(nostack, preserves_flags));
    }
}

/// An allocator that covers the copies which the secret types cannot see: scratch, and buffers of serialisation.
pub struct WipingAllocator<A>(pub A);

// SAFETY: every block comes from the inner allocator and goes back to it with its layout.
unsafe impl<A: GlobalAlloc> GlobalAlloc for WipingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block of this layout.
        unsafe {
            if Secrecy::is_on() {
                wipe(block, layout.size());
            }
            self.0.dealloc(block, layout);
        }
    }

    /// The inner allocator might move the block and leave the old one as it is.
    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller gives up a block of this layout, and vouches that the new size suits its alignment.
        unsafe {
            if !Secrecy::is_on() {
                return self.0.realloc(block, layout, size);
            }
            let moved = self.0.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

/// A vector that never grows, and is cleared when dropped, under any allocator.
pub(crate) struct Wiped<T: Copy> {
    items: Vec<T>,
    _secrecy: Secrecy,
}

impl<T: Copy> Wiped<T> {
    pub fn new(items: Vec<T>) -> Self {
        Self { items, _secrecy: Secrecy::begin() }
    }

    pub fn zeros(count: usize) -> Self
    where
        T: Default,
    {
        Self::new(vec![T::default(); count])
    }

    pub fn into_vec(mut self) -> Vec<T> {
        std::mem::take(&mut self.items)
    }
}

impl<T: Copy> Clone for Wiped<T> {
    fn clone(&self) -> Self {
        Self::new(self.items.clone())
    }
}

impl<T: Copy> Deref for Wiped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Copy> DerefMut for Wiped<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: Copy> Drop for Wiped<T> {
    fn drop(&mut self) {
        self.items.clear();
        let room = self.items.spare_capacity_mut();
        // SAFETY: the room is ours, and nothing reads it again.
        unsafe { wipe(room.as_mut_ptr().cast(), size_of_val(room)) };
    }
}
