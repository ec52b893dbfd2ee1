//! How a column lies in memory, and how its rows move into lanes and back.

use super::lanes::{Lanes, MAX_LANES};

/// The words in a cache line.
const LINE: usize = 8;

/// A column's storage, from the start of a cache line. A row is a number's limbs, least significant first, padded with
/// zeros to a multiple of the number of lanes.
pub struct Rows {
    buffer: Vec<u64>,
    start: usize,
    end: usize,
    width: usize,
}

impl Rows {
    pub fn new(rows: usize, width: usize) -> Self {
        let buffer = vec![0; rows * width + LINE];
        let start = (buffer.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % LINE;
        Self { buffer, start, end: start + rows * width, width }
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[u64] {
        &self.words()[index * self.width..][..self.width]
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.buffer[self.start..self.end]
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[self.start..self.end]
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

/// Puts lane i of `limbs` into row i. There may be fewer rows than lanes.
pub fn scatter<L: Lanes>(lanes: L, limbs: &[L::Word], rows: &mut [&mut [u64]]) {
    lanes.enter(
        #[inline(always)]
        move || {
            for (tile, limbs) in limbs.chunks_exact(L::LANES).enumerate() {
                let mut matrix = [lanes.splat(0); MAX_LANES];
                matrix[..L::LANES].copy_from_slice(limbs);
                lanes.transpose(&mut matrix);
                for (row, &word) in rows.iter_mut().zip(&matrix[..L::LANES]) {
                    lanes.store(word, &mut row[tile * L::LANES..]);
                }
            }
        },
    );
}
