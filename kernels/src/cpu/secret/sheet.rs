//! How a secret column lies in memory.

use crate::cpu::lanes::Lanes;
use crate::secret::Wiped;

/// The rows in a pass of look-ups. A sheet has room for as many past its last row.
pub const PASS_ROWS: usize = 32;
/// The words in a cache line.
const LINE_WORDS: usize = 8;

/// Elements as `width` lines. Line i has word i of every row, so a vector of rows needs no transposing. Past the last row
/// are zeros or other elements, which the arithmetic takes along.
pub struct Sheet {
    words: Wiped<u64>,
    start: usize,
    /// An odd number of cache lines, so that the lines do not compete for the same sets of the cache.
    stride: usize,
    rows: usize,
    width: usize,
}

impl Sheet {
    pub fn new(rows: usize, width: usize) -> Self {
        let stride = (rows + PASS_ROWS).next_multiple_of(LINE_WORDS) | LINE_WORDS;
        let words = Wiped::<u64>::zeros(width * stride + LINE_WORDS);
        let start = (words.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % LINE_WORDS;
        Self { words, start, stride, rows, width }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn line(&self, word: usize) -> &[u64] {
        &self.words[self.start + word * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, word: usize) -> &mut [u64] {
        &mut self.words[self.start + word * self.stride..][..self.stride]
    }

    /// A word of the rows from `first` on.
    #[inline(always)]
    pub fn load<L: Lanes>(&self, lanes: L, word: usize, first: usize) -> L::Word {
        let at = self.start + word * self.stride + first;
        lanes.load(&self.words[at..at + L::LANES])
    }

    #[inline(always)]
    pub fn store<L: Lanes>(&mut self, lanes: L, word: usize, first: usize, value: L::Word) {
        let at = self.start + word * self.stride + first;
        lanes.store(value, &mut self.words[at..at + L::LANES]);
    }

    /// All their words.
    pub fn read<L: Lanes>(&self, lanes: L, first: usize, limbs: &mut [L::Word]) {
        lanes.enter(
            #[inline(always)]
            || {
                for (word, limb) in limbs.iter_mut().enumerate() {
                    *limb = self.load(lanes, word, first);
                }
            },
        );
    }

    pub fn write<L: Lanes>(&mut self, lanes: L, first: usize, limbs: &[L::Word]) {
        lanes.enter(
            #[inline(always)]
            || {
                for (word, &limb) in limbs.iter().enumerate() {
                    self.store(lanes, word, first, limb);
                }
            },
        );
    }
}
