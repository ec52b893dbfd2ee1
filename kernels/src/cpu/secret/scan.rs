//! Choosing an entry by reading all of them, with masks.

use std::hint::black_box;

use super::sheet::{PASS_ROWS, Sheet};
use crate::cpu::vectorised;
use crate::secret::{INVERSE, Wiped};

/// Row i becomes entry `digits[i]` of block i. There are digits for whole passes.
pub fn choose(table: &Sheet, digits: &[u16], chosen: &mut Sheet) {
    let (blocks, passes) = (chosen.rows(), digits.as_chunks::<PASS_ROWS>().0);
    let mut masks = Wiped::new(vec![[0; PASS_ROWS]; table.rows() / blocks]);
    vectorised(
        #[inline(always)]
        || {
            for (first, digits) in (0..blocks).step_by(PASS_ROWS).zip(passes) {
                for (entry, masks) in masks.iter_mut().enumerate() {
                    masks.iter_mut().zip(digits).for_each(|(mask, &digit)| *mask = matches(digit, entry));
                }
                let masks = black_box(&*masks);
                for word in 0..table.width() {
                    let (line, mut found) = (&table.line(word)[first..], [0; PASS_ROWS]);
                    for (entry, masks) in masks.iter().enumerate() {
                        let words = &line[entry * blocks..][..PASS_ROWS];
                        (0..PASS_ROWS).for_each(|row| found[row] |= words[row] & masks[row]);
                    }
                    chosen.line_mut(word)[first..][..PASS_ROWS].copy_from_slice(&found);
                }
            }
        },
    );
}

/// All ones if the digit names the entry. Callers hide these from the compiler before they use them.
#[inline(always)]
fn matches(digit: u16, entry: usize) -> u64 {
    u64::from(digit & !INVERSE == entry as u16).wrapping_neg()
}

/// The rows from `first` on become the entries of one block, which has `entries` words for each word of a row.
pub fn look_up(block: &[u64], entries: usize, digits: &[u16], found: &mut Sheet, first: usize) {
    let mut masks = Wiped::zeros(entries);
    for (&digit, row) in digits.iter().zip(first..) {
        masks.iter_mut().enumerate().for_each(|(entry, mask)| *mask = matches(digit, entry));
        let masks = black_box(&*masks);
        for (word, words) in block.chunks_exact(entries).enumerate() {
            found.line_mut(word)[row] = words.iter().zip(masks).fold(0, |found, (word, mask)| found | word & mask);
        }
    }
}
