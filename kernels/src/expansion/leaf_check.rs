//! What two servers compare to see that their trees differ in at most one leaf.
//!
//! It takes two BLAKE3 compressions for each leaf. The `blake3` crate does one short input at a time, so the function
//! is here again, with a leaf in each lane of a vector.

use std::array::from_fn;

use super::{Block, xor_if};

pub(super) const SUM_BLOCKS: usize = 2;

/// With H(k, x, i) for bytes 64·i to 64·i + 63 of BLAKE3's output for the key k and the input x, leaf number i gives
/// π = H(`hash_key`, packed node, i) ⊕ bit·`correction`. The sum is the XOR of the first halves of H(`sum_key`, π, i).
#[derive(Clone)]
pub struct LeafCheck {
    pub hash_key: [u8; 32],
    pub correction: [u8; 64],
    /// Whoever made the tree must not know it.
    pub sum_key: [u8; 32],
}

impl LeafCheck {
    /// H, from the `blake3` crate.
    pub fn hash(key: &[u8; 32], input: &[u8], leaf: u32) -> [u8; 64] {
        let (mut output, mut bytes) = (blake3::Hasher::new_keyed(key).update(input).finalize_xof(), [0; 64]);
        output.set_position(64 * u64::from(leaf));
        output.fill(&mut bytes);
        bytes
    }

    /// One leaf's part of the sum, by the definition.
    pub(super) fn term(&self, packed: &Block, leaf: u32) -> [u8; 64] {
        let mut proof = Self::hash(&self.hash_key, packed, leaf);
        xor_if(packed[0], &mut proof, &self.correction);
        Self::hash(&self.sum_key, &proof, leaf)
    }

    /// The sum over packed leaves, whose numbers are `first` plus their places.
    #[inline(always)]
    pub(super) fn sum<W: Words>(&self, w: W, leaves: &[Block], first: u32, places: &[u32]) -> [Block; SUM_BLOCKS] {
        let [hash_key, sum_key] = [splat_words(w, &self.hash_key), splat_words(w, &self.sum_key)];
        let (correction, mut sum) = (splat_words::<W, 16>(w, &self.correction), [w.splat_word(0); 8]);
        for (leaves, places) in leaves.chunks(W::WORDS).zip(places.chunks(W::WORDS)) {
            // The leaves' four words, their bits as masks, their numbers, and a mask of the lanes in use.
            let mut columns = [[0; MAX_WORDS]; 7];
            for (lane, (leaf, place)) in leaves.iter().zip(places).enumerate() {
                for (column, word) in columns.iter_mut().zip(leaf.as_chunks().0) {
                    column[lane] = u32::from_le_bytes(*word);
                }
                columns[4][lane] = (columns[0][lane] & 1).wrapping_neg();
                (columns[5][lane], columns[6][lane]) = (first + place, u32::MAX);
            }
            let (mut block, numbers) = ([w.splat_word(0); 16], w.load_words(&columns[5]));
            for index in 0..4 {
                block[index] = w.load_words(&columns[index]);
            }
            compress(w, &hash_key, &mut block, numbers, 16);
            for index in 0..16 {
                block[index] = w.xor(block[index], w.and(correction[index], w.load_words(&columns[4])));
            }
            compress(w, &sum_key, &mut block, numbers, 64);
            for index in 0..8 {
                sum[index] = w.xor(sum[index], w.and(block[index], w.load_words(&columns[6])));
            }
        }
        let mut blocks = [[0; 16]; SUM_BLOCKS];
        for (bytes, sum) in blocks.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(sum) {
            *bytes = w.words_of(sum).iter().fold(0, |all, word| all ^ word).to_le_bytes();
        }
        blocks
    }
}

pub const MAX_WORDS: usize = 16;

/// An instruction set's operations on 32-bit words.
pub trait Words: Copy {
    type Vector: Copy;
    const WORDS: usize;

    fn splat_word(self, word: u32) -> Self::Vector;
    /// Both use the first `WORDS` words. The others are ignored, or zero.
    fn load_words(self, words: &[u32; MAX_WORDS]) -> Self::Vector;
    fn words_of(self, x: Self::Vector) -> [u32; MAX_WORDS];
    fn xor(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn and(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn add(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn rotate_right(self, x: Self::Vector, bits: u32) -> Self::Vector;
}

/// So many lanes in plain Rust.
#[derive(Clone, Copy)]
pub struct Plain<const LANES: usize>;

impl<const LANES: usize> Words for Plain<LANES> {
    type Vector = [u32; LANES];
    const WORDS: usize = LANES;

    fn splat_word(self, word: u32) -> Self::Vector {
        [word; LANES]
    }

    fn load_words(self, words: &[u32; MAX_WORDS]) -> Self::Vector {
        from_fn(|lane| words[lane])
    }

    fn words_of(self, x: Self::Vector) -> [u32; MAX_WORDS] {
        from_fn(|lane| x.get(lane).copied().unwrap_or(0))
    }

    fn xor(self, x: Self::Vector, y: Self::Vector) -> Self::Vector {
        from_fn(|lane| x[lane] ^ y[lane])
    }

    fn and(self, x: Self::Vector, y: Self::Vector) -> Self::Vector {
        from_fn(|lane| x[lane] & y[lane])
    }

    fn add(self, x: Self::Vector, y: Self::Vector) -> Self::Vector {
        from_fn(|lane| x[lane].wrapping_add(y[lane]))
    }

    fn rotate_right(self, x: Self::Vector, bits: u32) -> Self::Vector {
        from_fn(|lane| x[lane].rotate_right(bits))
    }
}

#[inline(always)]
fn splat_words<W: Words, const N: usize>(w: W, bytes: &[u8]) -> [W::Vector; N] {
    let mut words = [w.splat_word(0); N];
    for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
        *word = w.splat_word(u32::from_le_bytes(*bytes));
    }
    words
}

/// The words of the block that each round takes, in turn.
const SCHEDULE: [[u8; 16]; 7] = {
    let (permutation, mut schedule, mut at) = ([2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8], [[0; 16]; 7], 0);
    while at < 7 * 16 {
        schedule[at / 16][at % 16] = if at < 16 { at as u8 } else { schedule[at / 16 - 1][permutation[at % 16]] };
        at += 1;
    }
    schedule
};

/// Replaces the only block of a keyed hash, which has `length` bytes and then zeros, with a block of the output.
#[inline(always)]
fn compress<W: Words>(w: W, key: &[W::Vector; 8], block: &mut [W::Vector; 16], counter: W::Vector, length: u32) {
    /// CHUNK_START, CHUNK_END, ROOT and KEYED_HASH.
    const FLAGS: u32 = 1 | 2 | 8 | 16;
    let mut v = [counter; 16];
    for (index, word) in
        [0x6a09_e667, 0xbb67_ae85, 0x3c6e_f372, 0xa54f_f53a, 0, 0, length, FLAGS].into_iter().enumerate()
    {
        (v[index], v[8 + index]) = (key[index], w.splat_word(word));
    }
    v[12] = counter;
    for order in &SCHEDULE {
        let (columns, diagonals) = order.split_at(8);
        mix(w, &mut v, 0, block, columns);
        mix(w, &mut v, 1, block, diagonals);
    }
    for index in 0..8 {
        (block[index], block[index + 8]) = (w.xor(v[index], v[index + 8]), w.xor(v[index + 8], key[index]));
    }
}

/// The function G on the four columns, or with a slope of 1 on the diagonals.
#[inline(always)]
fn mix<W: Words>(w: W, v: &mut [W::Vector; 16], slope: usize, block: &[W::Vector; 16], order: &[u8]) {
    for (half, [first, second]) in [[16, 12], [8, 7]].into_iter().enumerate() {
        for a in 0..4 {
            let (b, c, d) = (4 + (a + slope) % 4, 8 + (a + 2 * slope) % 4, 12 + (a + 3 * slope) % 4);
            v[a] = w.add(w.add(v[a], block[usize::from(order[2 * a + half]) % 16]), v[b]);
            v[d] = w.rotate_right(w.xor(v[d], v[a]), first);
            v[c] = w.add(v[c], v[d]);
            v[b] = w.rotate_right(w.xor(v[b], v[c]), second);
        }
    }
}
