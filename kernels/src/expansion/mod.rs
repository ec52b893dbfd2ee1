//! Expands secret AES seeds over the rows of a table, and XORs the result into it.
//!
//! No branch and no address depends on a seed, a bit or the table's content. `docs/dpf.md` says how each back end works.

mod cipher;
mod guard;
mod leaf_check;
mod rows;
#[cfg(test)]
mod tests;
pub mod tree;
#[cfg(any(target_arch = "x86_64", test))]
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cipher::Cipher;
pub use leaf_check::LeafCheck;
use tree::FixedKey;

use crate::cpu::Isa;
use crate::cuda::{Gpu, expansion as gpu};
use crate::secret::{Secrecy, SecretBytes};
use crate::{Error, Result};

pub type Block = [u8; 16];

/// So many keys pass over a tile of the table while it is in cache. Each thread holds a sum for each of them.
const KEYS_PER_PASS: usize = 32;
const GPU_KEYS_PER_PASS: usize = 64;

/// A seed and a bit for each of some rows. Other rows get nothing from the key.
///
/// Without a tree, a row gets G(seed) ⊕ bit·word, where G is AES-128-CTR with a big-endian counter from 0, and the
/// key's *sum* is the XOR of its rows.
///
/// With a tree, a row is the leaves below the node (seed, bit). A leaf (s, t) gets Convert(s) ⊕ t·word, and the key's
/// sum is its [`LeafCheck`].
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub first_row: usize,
    pub seeds: &'a [Block],
    /// Each is 0 or 1.
    pub bits: &'a [u8],
    pub word: &'a [Block],
    pub tree: Option<&'a Tree>,
}

/// The public part of a tree, below the nodes that stand for rows.
#[derive(Clone)]
pub struct Tree {
    /// The fixed keys of the two streams.
    pub extend: Block,
    pub convert: Block,
    pub corrections: Vec<tree::Correction>,
    /// Without it the key's sum is zero.
    pub check: Option<LeafCheck>,
}

impl Key<'_> {
    pub fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.seeds.len()
    }

    /// The same key, for only these of its rows.
    pub fn within(&self, rows: &Range<usize>) -> Self {
        let [start, end] = [rows.start, rows.end].map(|row| row.saturating_sub(self.first_row).min(self.seeds.len()));
        let (seeds, bits) = (&self.seeds[start..end], &self.bits[start..end]);
        Self { first_row: (self.first_row + start).clamp(rows.start, rows.end), seeds, bits, ..*self }
    }

    pub fn sum_blocks(&self) -> usize {
        if self.tree.is_some() { leaf_check::SUM_BLOCKS } else { self.word.len() }
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.tree.is_some_and(|tree| tree.check.is_some())
    }

    pub(crate) fn depth(&self) -> usize {
        self.tree.map_or(0, |tree| tree.corrections.len())
    }
}

/// The AES of one device.
#[derive(Clone)]
pub struct Expander {
    /// The processor's, also beside a GPU.
    cipher: &'static dyn Cipher,
    gpu: Option<gpu::Kernels>,
    stop: Arc<AtomicBool>,
}

impl Expander {
    /// The widest VAES that the processor has, unless `isa` is the portable one; otherwise the `aes` crate.
    pub fn cpu(isa: Isa, stop: Arc<AtomicBool>) -> Result<Self> {
        Self { cipher: cipher::choose(isa), gpu: None, stop }.tested()
    }

    pub fn gpu(gpu: &Gpu, stop: Arc<AtomicBool>) -> Result<Self> {
        Self { cipher: cipher::choose(Isa::best()), gpu: Some(gpu::Kernels::new(gpu)?), stop }.tested()
    }

    /// `vaes-512`, `vaes-256`, `aes crate` or `cuda`.
    pub fn name(&self) -> &'static str {
        if self.gpu.is_some() { "cuda" } else { self.cipher.name() }
    }

    /// A stream on the processor, for the tops of trees.
    pub fn fixed_key(&self, key: Block) -> FixedKey {
        FixedKey::new(self.cipher, &key)
    }

    /// These rows of a table, of `width` blocks each, with the given content or with zeros.
    pub fn table(&self, rows: Range<usize>, width: usize, content: Option<SecretBytes>) -> Result<Table> {
        let bytes = rows.len() * width * size_of::<Block>();
        assert!(bytes > 0 && content.as_ref().is_none_or(|content| content.expose().len() == bytes), "a wrong size");
        let storage = match (&self.gpu, content) {
            (None, content) => Storage::Host(content.unwrap_or_else(|| SecretBytes::zeros(bytes))),
            (Some(gpu), content) => Storage::Device(gpu.table(bytes, content.as_ref().map(SecretBytes::expose))?),
        };
        Ok(Table { expander: self.clone(), rows, width, storage, _secrecy: Secrecy::begin() })
    }
}

/// Rows that stay on their device.
pub struct Table {
    expander: Expander,
    rows: Range<usize>,
    width: usize,
    storage: Storage,
    _secrecy: Secrecy,
}

enum Storage {
    Host(SecretBytes),
    Device(gpu::Table),
}

impl Table {
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// XORs each key's expansion into the table, so a second time takes it out. Returns the keys' sums over the table's
    /// rows, side by side. After an error the table's content is unknown.
    ///
    /// # Panics
    /// If the keys are of more than one kind or depth, or do not fill a row.
    pub fn add(&mut self, keys: &[Key]) -> Result<Vec<Block>> {
        let mut sums = Vec::with_capacity(keys.iter().map(Key::sum_blocks).sum());
        for key in keys {
            let alike = key.is_checked() == keys[0].is_checked() && key.depth() == keys[0].depth();
            assert!(key.tree.is_none() || key.depth() > 0, "a tree has a level");
            assert!(alike && key.word.len() << key.depth() == self.width, "a key does not fit the table");
            assert!(key.bits.len() == key.seeds.len() && key.rows().end << key.depth() <= 1 << 32, "a key's rows");
        }
        for keys in keys.chunks(if self.expander.gpu.is_some() { GPU_KEYS_PER_PASS } else { KEYS_PER_PASS }) {
            if self.expander.stop.load(Relaxed) {
                return Err(Error::Interrupted);
            }
            sums.extend(self.guarded_pass(&Vec::from_iter(keys.iter().map(|key| key.within(&self.rows))))?);
        }
        Ok(sums)
    }

    fn pass(&mut self, keys: &[Key]) -> Result<Vec<Block>> {
        let (rows, width) = (self.rows(), self.width);
        match &mut self.storage {
            Storage::Host(bytes) => {
                Ok(rows::add(self.expander.cipher, bytes.expose_mut().as_chunks_mut().0, rows, width, keys))
            }
            Storage::Device(table) => table.add(rows, width, keys),
        }
    }

    /// Copies the table's bytes, from this one on.
    pub fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        match &self.storage {
            Storage::Host(bytes) => out.copy_from_slice(&bytes.expose()[start..][..out.len()]),
            Storage::Device(table) => table.read(start, out)?,
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Result<SecretBytes> {
        if let Storage::Host(bytes) = self.storage {
            return Ok(bytes);
        }
        let mut bytes = SecretBytes::zeros(self.rows.len() * self.width * size_of::<Block>());
        self.read(0, bytes.expose_mut()).map(|()| bytes)
    }
}

/// x ^= y, as far as both go.
#[inline]
pub fn xor(x: &mut [u8], y: &[u8]) {
    x.iter_mut().zip(y).for_each(|(x, y)| *x ^= y);
}

/// x ^= bit·y, in constant time.
#[inline]
pub fn xor_if(bit: u8, x: &mut [u8], y: &[u8]) {
    let mask = mask(bit)[0];
    x.iter_mut().zip(y).for_each(|(x, y)| *x ^= y & mask);
}

/// All ones if the lowest bit is set, in a way that the compiler cannot turn into a branch.
#[inline(always)]
fn mask(bit: u8) -> Block {
    let mask = crate::secret::words::opaque(u64::from(bit & 1).wrapping_neg());
    (u128::from(mask) << 64 | u128::from(mask)).to_le_bytes()
}
