//! A device is not trusted: it passes a known-answer test, and each pass carries a planted key and is probed.
//!
//! The answers come from the definitions, one block at a time, on the `aes` and `blake3` crates.

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use rand::RngExt;

use super::{Block, Expander, Key, LeafCheck, Table, Tree, xor};
use crate::{Error, Result};

fn encrypt(key: &Aes128Enc, block: Block) -> u128 {
    let mut block = block.into();
    key.encrypt_block(&mut block);
    u128::from_le_bytes(block.into())
}

/// Block `index` of the fixed-key stream.
fn fixed_key(key: &Aes128Enc, seed: u128, index: usize) -> u128 {
    let (low, high) = (seed as u64 ^ index as u64, (seed >> 64) as u64);
    let input = u128::from(high) | u128::from(high ^ low) << 64;
    encrypt(key, input.to_le_bytes()) ^ input
}

fn times(bit: u128, block: &Block) -> u128 {
    u128::from_le_bytes(super::mask(bit as u8)) & u128::from_le_bytes(*block)
}

/// One of a key's rows.
struct Row<'a> {
    key: Key<'a>,
    /// The row's own, or else the tree's for Convert.
    aes: Aes128Enc,
}

impl<'a> Row<'a> {
    fn new(key: &Key<'a>, number: usize) -> Option<Self> {
        let key = key.within(&(number..number + 1));
        let seed = key.seeds.first()?;
        Some(Self { key, aes: Aes128Enc::new(key.tree.map_or(seed, |tree| &tree.convert).into()) })
    }

    /// The packed child of a node.
    fn child(extend: &Aes128Enc, (seed, bit): (u128, u128), correction: &[Block; 2], side: usize) -> (u128, u128) {
        let child = fixed_key(extend, seed, side) ^ times(bit, &correction[side]);
        (child & !1, child & 1)
    }

    fn root(&self) -> (u128, u128) {
        (u128::from_le_bytes(self.key.seeds[0]), self.key.bits[0].into())
    }

    fn block(&self, index: usize) -> Block {
        let word = self.key.word;
        let Some(tree) = self.key.tree else {
            return (encrypt(&self.aes, (index as u128).to_be_bytes()) ^ times(self.root().1, &word[index]))
                .to_le_bytes();
        };
        let (extend, leaf) = (Aes128Enc::new(&tree.extend.into()), index / word.len());
        let levels = tree.corrections.iter().zip((0..self.key.depth()).rev());
        let (seed, bit) =
            levels.fold(self.root(), |node, (step, level)| Self::child(&extend, node, step, leaf >> level & 1));
        (fixed_key(&self.aes, seed, index % word.len()) ^ times(bit, &word[index % word.len()])).to_le_bytes()
    }

    fn sum(&self) -> Vec<Block> {
        let Some(tree) = self.key.tree else {
            return (0..self.key.word.len()).map(|index| self.block(index)).collect();
        };
        let (extend, mut sum) = (Aes128Enc::new(&tree.extend.into()), vec![[0; 16]; self.key.sum_blocks()]);
        let Some(check) = &tree.check else { return sum };
        let leaves = tree.corrections.iter().fold(vec![self.root()], |nodes, step| {
            nodes.into_iter().flat_map(|node| [0, 1].map(|side| Self::child(&extend, node, step, side))).collect()
        });
        for (number, (seed, bit)) in (self.key.first_row << self.key.depth()..).zip(leaves) {
            xor(sum.as_flattened_mut(), &check.term(&(seed | bit).to_le_bytes(), number as u32));
        }
        sum
    }
}

/// What the keys together add to one block of the table.
pub fn block(keys: &[Key], row: usize, index: usize) -> Block {
    let added = keys.iter().filter_map(|key| Row::new(key, row)).map(|row| u128::from_le_bytes(row.block(index)));
    added.fold(0, |sum, block| sum ^ block).to_le_bytes()
}

pub fn sum(key: &Key) -> Vec<Block> {
    let mut sum = vec![[0; 16]; key.sum_blocks()];
    for row in key.rows().filter_map(|number| Row::new(key, number)) {
        xor(sum.as_flattened_mut(), row.sum().as_flattened());
    }
    sum
}

fn require(right: bool, what: &str) -> Result<()> {
    right.then_some(()).ok_or_else(|| Error::WrongAnswer(format!("AES expansion failed {what}")))
}

impl Table {
    /// The planted key has one secret row. It goes first and last, so it leaves the table as it was, and both its sums
    /// are known. The probe is one secret block of the table, which must change as all the keys together change it.
    pub(super) fn guarded_pass(&mut self, keys: &[Key]) -> Result<Vec<Block>> {
        let mut rng = rand::rng();
        let (seeds, bits) = (&[rng.random()], &[rng.random_range(0..2)]);
        let planted = Key { first_row: rng.random_range(self.rows()), seeds, bits, ..keys[0] };
        let (row, index) = (rng.random_range(self.rows()), rng.random_range(..self.width));
        let place = ((row - self.rows.start) * self.width + index) * size_of::<Block>();

        let (mut before, mut after) = ([0; 16], [0; 16]);
        self.read(place, &mut before)?;
        let mut sums = self.pass(&[&[planted], keys, &[planted]].concat())?;
        self.read(place, &mut after)?;

        let known = sum(&planted);
        require(sums.starts_with(&known) && sums.ends_with(&known), "on the planted key")?;
        xor(&mut before, &block(keys, row, index));
        require(before == after, "where the table was probed")?;
        sums.truncate(sums.len() - known.len());
        sums.drain(..known.len());
        Ok(sums)
    }
}

impl Expander {
    /// Compares a small table of each kind in full. A row of the first reaches into a second page of counters.
    pub(super) fn tested(self) -> Result<Self> {
        let blocks = Vec::from_iter((1..=260u128).map(|index| index.wrapping_mul(u128::MAX / 1009).to_le_bytes()));
        let check = Some(LeafCheck { hash_key: [1; 32], correction: [0x5a; 64], sum_key: [2; 32] });
        let tree =
            Tree { extend: blocks[2], convert: blocks[3], corrections: blocks[4..8].as_chunks().0.into(), check };
        for (word, tree) in [(&blocks[..], None), (&blocks[..3], Some(&tree))] {
            let key = Key { first_row: 1, seeds: &blocks[..2], bits: &[0, 1], word, tree };
            let mut table = self.table(key.rows(), word.len() << key.depth(), None)?;
            let (sums, width) = (table.pass(&[key])?, table.width);
            let known = key.rows().flat_map(|row| (0..width).flat_map(move |index| block(&[key], row, index)));
            let right = sums == sum(&key) && table.into_bytes()?.expose().iter().copied().eq(known);
            require(right, "the known-answer test")?;
        }
        Ok(self)
    }
}
