//! Cuts a few long chains into many short ones. A GPU's thread is slow, and a big sum ends in few chains.

use crate::{Chains, Layout, Row};

/// A second launch takes as long as a few steps.
const LONGEST_UNCUT: usize = 64;

/// Pieces of `length` steps, counted from each chain's end, so that only its first piece may be shorter.
///
/// A chain's value is that of the chain of its pieces' values, with `length` times the squarings. That does every
/// squaring twice, but only 2·√n of n products come one after another.
pub struct Pieces {
    pub length: u32,
    /// Into the same steps.
    pub offsets: Vec<u32>,
    /// The chains of pieces, which are the rows of source 0.
    pub wholes: Layout,
}

impl Pieces {
    /// Nothing if the chains are short, or if their pieces would be more than the `threads` that run at once.
    pub fn cut(chains: &Chains, threads: usize) -> Option<Self> {
        let lengths = || (0..chains.count()).map(|index| chains.chain(index).len());
        let length = lengths().max().filter(|&longest| longest > LONGEST_UNCUT)?.isqrt();
        chains.squarings().checked_mul(length as u32)?;
        if lengths().map(|steps| steps.div_ceil(length)).sum::<usize>() > threads {
            return None;
        }
        let (mut offsets, mut wholes) = (vec![chains.offsets()[0]], Layout::default());
        for index in 0..chains.count() {
            wholes.push(chains.chain(index).rchunks(length).rev().map(|piece| {
                offsets.push(offsets[offsets.len() - 1] + piece.len() as u32);
                Row::new(0, offsets.len() - 2)
            }));
        }
        Some(Self { length: length as u32, offsets, wholes })
    }
}
