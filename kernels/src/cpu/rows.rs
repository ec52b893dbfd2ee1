//! How a column lies in memory, and how its rows move into lanes and back.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::lanes::{Lanes, MAX_LANES};

/// The words in a cache line.
const LINE: usize = 8;

/// A column's storage, from the start of a cache line. A row is a number's limbs, least significant first, padded with
/// zeros to a multiple of the number of lanes.
pub struct Rows {
    buffer: Vec<u64>,
    start: usize,
    width: usize,
}

impl Rows {
    /// The rows that `write` makes. Clearing them first would be a serial pass over memory.
    ///
    /// # Safety
    /// If `write` returns, it must have written every word.
    pub unsafe fn new(rows: usize, width: usize, write: impl FnOnce(&mut [MaybeUninit<u64>])) -> Self {
        let words = rows.checked_mul(width).expect("the column fits in memory");
        let mut buffer: Vec<u64> = Vec::with_capacity(words.saturating_add(LINE));
        let start = (buffer.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % LINE;
        buffer.resize(start, 0);
        let blank = &mut buffer.spare_capacity_mut()[..words];
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(blank);
        write(blank);
        // SAFETY: the capacity covers `blank`, and the caller has written all of it.
        unsafe { buffer.set_len(start + words) };
        Self { buffer, start, width }
    }

    /// `word` gets a row and a place in it.
    pub fn from_fn(rows: usize, width: usize, word: impl Fn(usize, usize) -> u64) -> Self {
        let write = |words: &mut [MaybeUninit<u64>]| {
            for (row, words) in words.chunks_exact_mut(width).enumerate() {
                words.iter_mut().enumerate().for_each(|(place, slot)| slot.set(word(row, place)));
            }
        };
        // SAFETY: the rows are whole, and each word of each is written.
        unsafe { Self::new(rows, width, write) }
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[u64] {
        &self.words()[index * self.width..][..self.width]
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.buffer[self.start..]
    }
}

/// With small pages, every fifth row written is a page fault and most rows read from a table miss the TLB.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [MaybeUninit<u64>]) {
    const PAGE: usize = (2 << 20) / size_of::<u64>();
    let start = (memory.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % PAGE;
    let whole_pages = memory.len().saturating_sub(start) / PAGE;
    if whole_pages > 0 {
        let pages = &mut memory[start..][..whole_pages * PAGE];
        // SAFETY: the range is ours, and this advice changes no contents. If it is refused, the pages stay small.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE) };
    }
}

/// Starts to move a row into the second-level cache; the first is taken up by the product. Only x86 has a stable way.
#[inline]
pub fn prefetch<T>(row: &[T]) {
    for _line in row.chunks((LINE * size_of::<u64>()).div_ceil(size_of::<T>())) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch has no visible effect.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.as_ptr().cast());
        }
    }
}

/// Puts row i into lane i of `limbs`.
pub fn gather<L: Lanes>(lanes: L, rows: &[&[u64]; MAX_LANES], limbs: &mut [L::Word]) {
    lanes.enter(
        #[inline(always)]
        move || {
            let mut rows = *rows;
            rows[..L::LANES].iter_mut().for_each(|row| *row = &row[..limbs.len()]);
            for (tile, limbs) in limbs.chunks_exact_mut(L::LANES).enumerate() {
                let mut matrix = [lanes.splat(0); MAX_LANES];
                for lane in 0..L::LANES {
                    matrix[lane] = lanes.load(&rows[lane][tile * L::LANES..]);
                }
                lanes.transpose(&mut matrix);
                limbs.copy_from_slice(&matrix[..L::LANES]);
            }
        },
    );
}

/// A word that may be written but not read.
pub trait Slot {
    fn set(&mut self, bits: u64);
}

impl Slot for u64 {
    #[inline(always)]
    fn set(&mut self, bits: u64) {
        *self = bits;
    }
}

impl Slot for MaybeUninit<u64> {
    #[inline(always)]
    fn set(&mut self, bits: u64) {
        self.write(bits);
    }
}

/// Puts lane i of `limbs` into row i. Writes every word of every row, or panics. There may be fewer rows than lanes.
pub fn scatter<'a, L: Lanes, S: Slot + 'a>(lanes: L, limbs: &[L::Word], rows: impl Iterator<Item = &'a mut [S]>) {
    let (mut targets, mut count) = (<[&mut [S]; MAX_LANES]>::default(), 0);
    for row in rows {
        assert!(count < L::LANES && row.len() == limbs.len() && row.len().is_multiple_of(L::LANES));
        (targets[count], count) = (row, count + 1);
    }
    lanes.enter(
        #[inline(always)]
        || {
            for (tile, limbs) in limbs.chunks_exact(L::LANES).enumerate() {
                let mut matrix = [lanes.splat(0); MAX_LANES];
                matrix[..L::LANES].copy_from_slice(limbs);
                lanes.transpose(&mut matrix);
                for lane in 0..L::LANES {
                    if lane < count {
                        let (slots, mut bits) = (&mut targets[lane][tile * L::LANES..][..L::LANES], [0; MAX_LANES]);
                        lanes.store(matrix[lane], &mut bits);
                        slots.iter_mut().zip(bits).for_each(|(slot, bits)| slot.set(bits));
                    }
                }
            }
        },
    );
}
