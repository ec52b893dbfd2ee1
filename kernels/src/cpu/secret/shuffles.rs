//! Looking up 32 rows at once with AVX2's byte shuffle, which indexes a register of 16 bytes in constant time.
//!
//! A word of 16 entries is kept as eight such registers, one for each of its bytes. A row that wants none of these
//! entries has an index with the top bit set, which gives zero. So all entries are read, at a sixteenth of a mask's cost.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::sheet::{PASS_ROWS, Sheet};
use crate::cpu::lanes::Avx2;
use crate::secret::{INVERSE, Wiped};

/// So many passes read a word's entries while those are in the first-level cache.
const PASSES_AT_ONCE: usize = 8;

/// Turns each 16 words into their first bytes, their second bytes, and so on.
pub fn slice(_: Avx2, words: &mut [u64]) {
    for words in words.as_chunks_mut::<16>().0 {
        // SAFETY: both types are 128 bytes of plain data, and every x86-64 processor has SSE2.
        unsafe {
            let mut matrix = transmute::<[u64; 16], [__m128i; 8]>(*words);
            // Interleaving rows i and i + 4 rotates the seven bits of a byte's place by one.
            for _ in 0..4 {
                let rows = matrix;
                for i in 0..4 {
                    matrix[2 * i] = _mm_unpacklo_epi8(rows[i], rows[i + 4]);
                    matrix[2 * i + 1] = _mm_unpackhi_epi8(rows[i], rows[i + 4]);
                }
            }
            *words = transmute::<[__m128i; 8], [u64; 16]>(matrix);
        }
    }
}

/// As [`super::scan::look_up`], in a sliced block. There are digits for whole passes, all of whose
/// rows are written.
pub fn look_up(_: Avx2, block: &[u64], entries: usize, digits: &[u16], found: &mut Sheet, first: usize) {
    let (passes, groups) = (digits.as_chunks::<PASS_ROWS>().0, entries / 16);
    let mut indices = Wiped::new(vec![[0; 4]; groups * passes.len().min(PASSES_AT_ONCE)]);
    for (passes, first) in passes.chunks(PASSES_AT_ONCE).zip((first..).step_by(PASSES_AT_ONCE * PASS_ROWS)) {
        // SAFETY: the first argument proves AVX2.
        unsafe {
            passes.iter().zip(indices.chunks_exact_mut(groups)).for_each(|(digits, indices)| index(digits, indices));
            for (word, words) in block.chunks_exact(entries).enumerate() {
                let rows = found.line_mut(word)[first..][..passes.len() * PASS_ROWS].as_chunks_mut().0;
                shuffle(words.as_chunks().0, &indices, rows);
            }
        }
    }
}

/// For each group of 16 entries, each row's index in it.
#[target_feature(enable = "avx2")]
fn index(digits: &[u16; PASS_ROWS], indices: &mut [[u64; 4]]) {
    // SAFETY: all these types are plain data of the same size.
    let [a, b] = unsafe { transmute::<[u16; PASS_ROWS], [__m256i; 2]>(*digits) };
    // `shuffle` gives two rows from the low half of a register, and then two from the high half.
    let order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    let (a, b) = (_mm256_permutevar8x32_epi32(a, order), _mm256_permutevar8x32_epi32(b, order));
    let (nibble, rest) = (_mm256_set1_epi16(15), _mm256_set1_epi16((!INVERSE >> 4) as i16));
    let low = _mm256_packus_epi16(_mm256_and_si256(a, nibble), _mm256_and_si256(b, nibble));
    let (a, b) = (_mm256_srli_epi16::<4>(a), _mm256_srli_epi16::<4>(b));
    let high = _mm256_packus_epi16(_mm256_and_si256(a, rest), _mm256_and_si256(b, rest));
    for (group, indices) in indices.iter_mut().enumerate() {
        let absent =
            _mm256_andnot_si256(_mm256_cmpeq_epi8(high, _mm256_set1_epi8(group as i8)), _mm256_set1_epi8(-128));
        // SAFETY: likewise.
        *indices = unsafe { transmute::<__m256i, [u64; 4]>(_mm256_or_si256(low, absent)) };
    }
}

/// One word of the rows of each pass.
#[target_feature(enable = "avx2")]
fn shuffle(groups: &[[u64; 16]], indices: &[[u64; 4]], passes: &mut [[u64; PASS_ROWS]]) {
    for (rows, indices) in passes.iter_mut().zip(indices.chunks_exact(groups.len())) {
        let mut matrix = [_mm256_setzero_si256(); 8];
        for (group, &indices) in groups.iter().zip(indices) {
            // SAFETY: all these types are plain data of the same size.
            let (group, indices) =
                unsafe { (transmute::<[u64; 16], [__m128i; 8]>(*group), transmute::<[u64; 4], __m256i>(indices)) };
            for (found, bytes) in matrix.iter_mut().zip(group) {
                *found = _mm256_or_si256(*found, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), indices));
            }
        }
        // Three more rotations, within each half, undo those of `slice`.
        for _ in 0..3 {
            let rows = matrix;
            for i in 0..4 {
                matrix[2 * i] = _mm256_unpacklo_epi8(rows[i], rows[i + 4]);
                matrix[2 * i + 1] = _mm256_unpackhi_epi8(rows[i], rows[i + 4]);
            }
        }
        // SAFETY: likewise.
        *rows = unsafe { transmute::<[__m256i; 8], [u64; PASS_ROWS]>(matrix) };
    }
}
