//! A pass on the processor: each thread takes tiles of rows, and runs all the keys over a tile while it is in cache.

use std::ops::Range;

use rayon::prelude::*;

use super::cipher::{Cipher, Scratch, TILE_ROWS};
use super::tree::{FixedKey, Node, Nodes, Stream, place};
use super::{Block, Key, xor};
use crate::Phase;

/// A thread's share of the rows is cut in so many parts, which idle threads can take.
const PARTS_PER_THREAD: usize = 4;

/// [`super::Table::add`], for keys that lie within the rows.
pub fn add(
    cipher: &'static dyn Cipher,
    table: &mut [Block],
    rows: Range<usize>,
    width: usize,
    keys: &[Key],
) -> Vec<Block> {
    let part_rows = rows.len().div_ceil(PARTS_PER_THREAD * rayon::current_num_threads()).next_multiple_of(TILE_ROWS);
    let zeros = || vec![[0; 16]; keys.len() * keys[0].sum_blocks()];
    let add_part = |mut sums: Vec<Block>, (index, part): (usize, &mut [Block])| {
        let add = if keys[0].tree.is_some() { add_trees } else { add_streams };
        add(cipher, part, rows.start + index * part_rows, width, keys, &mut sums);
        sums
    };
    let join = |mut sums: Vec<Block>, more: Vec<Block>| {
        xor(sums.as_flattened_mut(), more.as_flattened());
        sums
    };
    let parts = table.par_chunks_mut(part_rows * width).enumerate();
    parts
        .fold(zeros, |sums, part| Phase::Kernel.of(|| add_part(sums, part)))
        .reduce_with(join)
        .expect("a table has a row")
}

fn add_streams(
    cipher: &'static dyn Cipher,
    part: &mut [Block],
    first: usize,
    width: usize,
    keys: &[Key],
    sums: &mut [Block],
) {
    let mut scratch = Scratch::new();
    for (start, tile) in (first..).step_by(TILE_ROWS).zip(part.chunks_mut(TILE_ROWS * width)) {
        let rows = start..start + tile.len() / width;
        for (key, sum) in keys.iter().map(|key| key.within(&rows)).zip(sums.chunks_mut(width)) {
            if !key.seeds.is_empty() {
                let rows = &mut tile[(key.first_row - start) * width..][..key.seeds.len() * width];
                cipher.add_streams(&key, rows, sum, &mut scratch);
            }
        }
    }
}

/// A row gathers the keys' leaves in the order in which they come, block by block, and is put in order once.
fn add_trees(
    cipher: &'static dyn Cipher,
    part: &mut [Block],
    first: usize,
    width: usize,
    keys: &[Key],
    sums: &mut [Block],
) {
    let (depth, cell) = (keys[0].depth(), keys[0].word.len());
    let places = Vec::from_iter((0..1 << depth).map(|leaf| place(leaf, depth) as u32));
    let trees = keys.iter().filter_map(|key| key.tree);
    let streams = Vec::from_iter(trees.map(|tree| [&tree.extend, &tree.convert].map(|key| FixedKey::new(cipher, key))));
    let (mut nodes, mut packed, mut gathered) = (Nodes::default(), Vec::new(), vec![[0; 16]; width]);
    for (number, row) in (first..).zip(part.chunks_mut(width)) {
        gathered.fill([0; 16]);
        for ((key, [extend, convert]), sum) in keys.iter().zip(&streams).zip(sums.chunks_mut(keys[0].sum_blocks())) {
            let key = key.within(&(number..number + 1));
            let (Some(tree), &[seed], &[bit]) = (key.tree, key.seeds, key.bits) else { continue };
            nodes.assign([Node { seed, bit }].into_iter());
            for correction in &tree.corrections {
                nodes.descend(extend, correction, &mut packed);
            }
            convert.add(&nodes, key.word, &mut gathered);
            if let Some(check) = &tree.check {
                let part = cipher.check_leaves(check, &packed, (number << depth) as u32, &places);
                xor(sum.as_flattened_mut(), part.as_flattened());
            }
        }
        for (blocks, &place) in row.chunks_exact_mut(cell).zip(&places) {
            let column = gathered[place as usize..].iter().step_by(places.len());
            blocks.iter_mut().zip(column).for_each(|(block, added)| xor(block, added));
        }
    }
}
