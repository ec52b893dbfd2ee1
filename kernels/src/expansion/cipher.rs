//! The two AES loops that a processor provides, and their portable form.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use super::leaf_check::Plain;
use super::tree::Nodes;
use super::{Block, Key, LeafCheck, xor, xor_if};
use crate::cpu::Isa;

/// The rows of a tile. Their first two rounds, a page of the word and one of the sum fit in 32 KiB of cache.
pub const TILE_ROWS: usize = 4;
/// The blocks whose counters differ in the last byte only.
pub const PAGE: usize = 256;

pub type RoundKeys = [Block; 11];

/// Room for a loop's secrets. It is on the heap, where it is wiped.
#[repr(align(64))]
pub struct Scratch {
    pub pages: [[Block; PAGE]; TILE_ROWS],
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub round_keys: [RoundKeys; TILE_ROWS],
}

impl Scratch {
    pub fn new() -> Box<Self> {
        Box::new(Self { pages: [[[0; 16]; PAGE]; TILE_ROWS], round_keys: [[[0; 16]; 11]; TILE_ROWS] })
    }
}

pub trait Cipher: Sync {
    fn name(&self) -> &'static str;

    /// XORs G(seed) ⊕ bit·word into each of the key's rows, which are at most [`TILE_ROWS`], and into the sum.
    fn add_streams(&self, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch);

    /// The key as [`Cipher::add_fixed_key`] wants it.
    fn schedule(&self, key: &Block) -> RoundKeys;

    /// [`super::tree::Stream::add`] for the fixed-key stream: block i is AES(key, x) ⊕ x, for x = σ(seed ⊕ i).
    fn add_fixed_key(&self, key: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]);

    /// [`super::tree::Stream::unpack`].
    fn unpack(&self, packed: &[Block], nodes: &mut Nodes) {
        nodes.unpack(packed);
    }

    /// [`LeafCheck::sum`].
    fn check_leaves(&self, check: &LeafCheck, leaves: &[Block], first: u32, places: &[u32]) -> [Block; 2];
}

pub fn choose(isa: Isa) -> &'static dyn Cipher {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Ifma | Isa::Avx2 => super::x86::widest().unwrap_or(&Portable),
        _ => &Portable,
    }
}

/// The `aes` crate, which has the processor's AES instructions or else is bitsliced.
pub struct Portable;

impl Cipher for Portable {
    fn name(&self) -> &'static str {
        "aes crate"
    }

    fn add_streams(&self, key: &Key, rows: &mut [Block], sum: &mut [Block], scratch: &mut Scratch) {
        for ((row, seed), &bit) in rows.chunks_mut(sum.len()).zip(key.seeds).zip(key.bits) {
            let aes = Aes128Enc::new(seed.into());
            for (start, row) in (0..).step_by(PAGE).zip(row.chunks_mut(PAGE)) {
                let stream = &mut scratch.pages[0][..row.len()];
                stream.iter_mut().zip(start as u128..).for_each(|(block, counter)| *block = counter.to_be_bytes());
                aes.encrypt_blocks(Array::cast_slice_from_core_mut(stream));
                xor_if(bit, stream.as_flattened_mut(), key.word[start..].as_flattened());
                xor(row.as_flattened_mut(), stream.as_flattened());
                xor(sum[start..].as_flattened_mut(), stream.as_flattened());
            }
        }
    }

    /// The crate makes its own schedule.
    fn schedule(&self, key: &Block) -> RoundKeys {
        [*key; _]
    }

    fn add_fixed_key(&self, [key, ..]: &RoundKeys, nodes: &Nodes, words: &[Block], out: &mut [Block]) {
        let (aes, mut stream) = (Aes128Enc::new(key.into()), nodes.inputs.clone());
        for (index, (word, out)) in words.iter().zip(out.chunks_mut(nodes.count())).enumerate() {
            let [offset, word] = [Nodes::offset(index), *word].map(u128::from_le_bytes);
            for ((x, out), (input, mask)) in stream.iter_mut().zip(&mut *out).zip(nodes.inputs.iter().zip(&nodes.masks))
            {
                let [before, input, mask] = [*out, *input, *mask].map(u128::from_le_bytes);
                (*x, *out) = ((input ^ offset).to_le_bytes(), (before ^ input ^ offset ^ mask & word).to_le_bytes());
            }
            aes.encrypt_blocks(Array::cast_slice_from_core_mut(&mut stream));
            xor(out.as_flattened_mut(), stream.as_flattened());
        }
    }

    fn check_leaves(&self, check: &LeafCheck, leaves: &[Block], first: u32, places: &[u32]) -> [Block; 2] {
        check.sum(Plain::<4>, leaves, first, places)
    }
}
