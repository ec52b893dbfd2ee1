//! AES expansion of random keys into a table with cells of 160 bytes.

use proofmill_kernels::expansion::{Block, Key, LeafCheck, Table, Tree};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use super::{Kernel, Work, require};
use crate::Result;
use crate::job::Device;

const CELL_BLOCKS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    Rows,
    Tree,
    #[serde(rename = "checked tree")]
    CheckedTree,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    scheme: Scheme,
    /// The log2 of the cells.
    levels: usize,
    keys: usize,
}

struct Material {
    seeds: Vec<Block>,
    bits: Vec<u8>,
    word: Vec<Block>,
    tree: Option<Tree>,
}

struct Expansion {
    table: Table,
    bytes: usize,
    keys: Vec<Material>,
    sums: Vec<Block>,
}

impl Order {
    /// The table is as nearly square as it can be, in cells.
    pub(super) fn prepare(self, device: &Device) -> Result<Box<dyn Kernel>> {
        let Self { scheme, levels, keys } = self;
        require(levels, 2..=20, "levels")?;
        require(keys, 1..=1 << 14, "keys")?;
        let (rng, depth) = (&mut ChaCha20Rng::seed_from_u64(levels as u64), levels / 2);
        let (rows, width) = (1 << (levels - depth), CELL_BLOCKS << depth);
        let material = |_| {
            let tree = (scheme != Scheme::Rows).then(|| {
                let check = LeafCheck { hash_key: rng.random(), correction: rng.random(), sum_key: rng.random() };
                let corrections = (0..depth).map(|_| rng.random()).collect();
                let check = (scheme == Scheme::CheckedTree).then_some(check);
                Tree { extend: rng.random(), convert: rng.random(), corrections, check }
            });
            Material {
                seeds: (0..rows).map(|_| rng.random()).collect(),
                bits: (0..rows).map(|_| rng.random_range(..2)).collect(),
                word: (0..if tree.is_some() { CELL_BLOCKS } else { width }).map(|_| rng.random()).collect(),
                tree,
            }
        };
        let (table, keys) = (device.expander()?.table(0..rows, width, None)?, (0..keys).map(material).collect());
        Ok(Box::new(Expansion { table, bytes: rows * width * size_of::<Block>(), keys, sums: Vec::new() }))
    }
}

impl Expansion {
    fn add(&mut self) -> Result<Vec<Block>> {
        let keys = self.keys.iter().map(|key| Key {
            first_row: 0,
            seeds: &key.seeds,
            bits: &key.bits,
            word: &key.word,
            tree: key.tree.as_ref(),
        });
        Ok(self.table.add(&Vec::from_iter(keys))?)
    }
}

impl Kernel for Expansion {
    fn run(&mut self, _: &Device) -> Result<Work> {
        self.sums = self.add()?;
        Ok(Work::new())
    }

    /// Adding the keys again empties the table.
    fn answer(&mut self) -> Result<blake3::Hash> {
        let (mut content, sums) = (vec![0; self.bytes], std::mem::take(&mut self.sums));
        self.table.read(0, &mut content)?;
        self.add()?;
        Ok(blake3::Hasher::new().update(&content).update(sums.as_flattened()).finalize())
    }
}
