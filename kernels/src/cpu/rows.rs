//! How a column lies in memory, and how its rows move into lanes and back.

use num_bigint::BigUint;

use super::lanes::{Lanes, MAX_LANES};

/// A row is a number's limbs, least significant first, padded with zeros to a whole number of vectors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub limb_bits: u32,
    /// The limbs in a row, with the padding.
    pub limbs: usize,
    pub words: usize,
}

impl Layout {
    pub fn new<L: Lanes>(limbs: usize, limb_bits: u32) -> Self {
        let limbs = limbs.next_multiple_of(L::LANES * L::LIMBS_PER_WORD);
        Self { limb_bits, limbs, words: limbs / L::LIMBS_PER_WORD }
    }

    pub fn row_of<L: Lanes>(self, value: &BigUint) -> Vec<u64> {
        let mut row = vec![0; self.words];
        self.decode::<L>(&value.to_bytes_be(), &mut row);
        row
    }

    /// Cuts a big-endian number into limbs.
    pub fn decode<L: Lanes>(self, bytes: &[u8], row: &mut [u64]) {
        let mut limbs = limbs_of(bytes, self.limb_bits);
        for word in row {
            *word = (0..L::LIMBS_PER_WORD).fold(0, |word, half| word | limbs.next().unwrap_or(0) << (32 * half));
        }
    }

    /// Joins the limbs of a number that fits `bytes`, big-endian.
    pub fn encode<L: Lanes>(self, row: &[u64], bytes: &mut [u8]) {
        let mask = (1 << self.limb_bits) - 1;
        let mut limbs = (0..self.limbs).map(|i| row[i / L::LIMBS_PER_WORD] >> (32 * (i % L::LIMBS_PER_WORD)) & mask);
        let (mut pending, mut pending_bits) = (0u128, 0);
        let mut next_word = || {
            while pending_bits < 64 {
                pending |= u128::from(limbs.next().unwrap_or(0)) << pending_bits;
                pending_bits += self.limb_bits;
            }
            let word = pending as u64;
            (pending, pending_bits) = (pending >> 64, pending_bits - 64);
            word.to_be_bytes()
        };
        let (head, words) = bytes.as_rchunks_mut();
        words.iter_mut().rev().for_each(|word| *word = next_word());
        head.copy_from_slice(&next_word()[8 - head.len()..]);
    }
}

/// The limbs of a big-endian number, least significant first, and then zeros without end.
pub fn limbs_of(bytes: &[u8], limb_bits: u32) -> impl Iterator<Item = u64> {
    let (head, words) = bytes.as_rchunks();
    let head = head.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut words = words.iter().rev().map(|&word| u64::from_be_bytes(word)).chain([head]);
    let (mut pending, mut pending_bits) = (0u128, 0);
    std::iter::repeat_with(move || {
        if pending_bits < limb_bits {
            pending |= u128::from(words.next().unwrap_or(0)) << (pending_bits % 64);
            pending_bits += 64;
        }
        let limb = pending as u64 & ((1 << limb_bits) - 1);
        (pending, pending_bits) = (pending >> (limb_bits % 64), pending_bits - limb_bits);
        limb
    })
}

/// Puts row i into lane i of `limbs`.
pub fn gather<L: Lanes>(lanes: L, rows: &[&[u64]; MAX_LANES], limbs: &mut [L::Word]) {
    lanes.enter(
        #[inline(always)]
        move || {
            for (tile, limbs) in limbs.chunks_exact_mut(L::LANES * L::LIMBS_PER_WORD).enumerate() {
                let mut matrix = [lanes.splat(0); MAX_LANES];
                for lane in 0..L::LANES {
                    matrix[lane] = lanes.load(&rows[lane][tile * L::LANES..]);
                }
                lanes.transpose(&mut matrix);
                for (limbs, word) in limbs.chunks_exact_mut(L::LIMBS_PER_WORD).zip(matrix) {
                    if let [low, high] = limbs {
                        (*low, *high) = (lanes.and(word, lanes.splat(u32::MAX.into())), lanes.shift_right(word, 32));
                    } else {
                        limbs[0] = word;
                    }
                }
            }
        },
    );
}

/// Puts lane i of `limbs` into row i. There may be fewer rows than lanes.
pub fn scatter<L: Lanes>(lanes: L, limbs: &[L::Word], rows: &mut [&mut [u64]]) {
    lanes.enter(
        #[inline(always)]
        move || {
            for (tile, limbs) in limbs.chunks_exact(L::LANES * L::LIMBS_PER_WORD).enumerate() {
                let mut matrix = [lanes.splat(0); MAX_LANES];
                for (limbs, word) in limbs.chunks_exact(L::LIMBS_PER_WORD).zip(&mut matrix) {
                    *word =
                        if let [low, high] = *limbs { lanes.add(low, lanes.shift_left(high, 32)) } else { limbs[0] };
                }
                lanes.transpose(&mut matrix);
                for (row, &word) in rows.iter_mut().zip(&matrix[..L::LANES]) {
                    lanes.store(word, &mut row[tile * L::LANES..]);
                }
            }
        },
    );
}

/// A column's storage: rows that start on a cache line.
pub struct Rows {
    buffer: Vec<u64>,
    start: usize,
    end: usize,
    row_words: usize,
}

impl Rows {
    const LINE_WORDS: usize = 8;

    pub fn new(rows: usize, layout: Layout) -> Self {
        let buffer = vec![0; rows * layout.words + Self::LINE_WORDS];
        let start = (buffer.as_ptr().addr() / 8).wrapping_neg() % Self::LINE_WORDS;
        Self { buffer, start, end: start + rows * layout.words, row_words: layout.words }
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[u64] {
        &self.words()[index * self.row_words..][..self.row_words]
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.buffer[self.start..self.end]
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[self.start..self.end]
    }
}
