//! The tree DPF, which two servers check without an auditor (after de Castro and Polychroniadou, Eurocrypt 2022).
//!
//! A key is a seed, then the public part: S and a byte with T^0 and T^1 for each level, `out`, and the correction of
//! the leaves' hashes. The top of the tree gives a node for each row, and the kernel does the rest.

use std::ops::Range;

use proofmill_kernels::expansion::tree::{Correction, Node, Nodes, Stream, correct};
use proofmill_kernels::expansion::{self, Block, Expander, LeafCheck, Tree, xor};
use proofmill_kernels::secret::Randomness;
use turboshake::CTurboShake128;
use turboshake::digest::{ExtendableOutput, Update, XofReader};

use super::client::Point;
use super::write::{Nonce, Write};
use super::{Epoch, Hash, hash};

pub(super) const SEED_BYTES: usize = 16;
pub(super) const LEVEL_BYTES: usize = 17;

fn levels(epoch: &Epoch) -> usize {
    (epoch.rows().next_power_of_two() * epoch.columns()).ilog2() as usize
}

/// Where `out` starts.
pub(super) fn out_offset(epoch: &Epoch) -> usize {
    SEED_BYTES + LEVEL_BYTES * levels(epoch)
}

pub(super) fn key_bytes(epoch: &Epoch) -> usize {
    out_offset(epoch) + epoch.cell_bytes + 64
}

fn level_words<'k>(epoch: &Epoch, key: &'k [u8]) -> &'k [[u8; LEVEL_BYTES]] {
    key[SEED_BYTES..out_offset(epoch)].as_chunks().0
}

pub(super) fn is_canonical(epoch: &Epoch, key: &[u8]) -> bool {
    level_words(epoch, key).iter().all(|level| level[0] & 1 == 0 && level[16] < 4)
}

/// The AES key of `XofFixedKeyAes128` in the VDAF draft.
pub(super) fn fixed_key(tag: &[u8], nonce: &[u8]) -> Block {
    let (mut shake, mut key) = (CTurboShake128::<2>::default(), [0; 16]);
    [&(tag.len() as u16).to_le_bytes(), tag, nonce].into_iter().for_each(|part| shake.update(part));
    shake.finalize_xof().read(&mut key);
    key
}

/// The keys of Extend, of Convert, and of the leaves' hash.
fn public_keys(context: &Hash, nonce: &Nonce) -> (Block, Block, Hash) {
    let [extend, convert] = [0, 1].map(|usage| fixed_key(&[&[usage], &context[..]].concat(), nonce));
    (extend, convert, hash("leaf", &[context]))
}

pub(super) fn keys(epoch: &Epoch, point: &Point, aes: &Expander, randomness: &mut Randomness) -> Vec<Vec<u8>> {
    let (extend, convert, hash_key) = public_keys(&point.context, &point.nonce);
    let (seeds, mut public) = (randomness.bytes(2 * SEED_BYTES), Vec::new());
    let seeds = seeds.expose().as_chunks().0;
    let mut path = [0, 1].map(|bit| Node { seed: seeds[usize::from(bit)], bit });
    for level in (0..levels(epoch)).rev() {
        let [left, right] =
            correct(&mut path, &aes.fixed_key(extend), (point.cell >> level & 1) as u8).map(Node::unpack);
        public.extend(left.seed.into_iter().chain([left.bit | right.bit << 1]));
    }
    // out = m ⊕ Convert(s_0) ⊕ Convert(s_1), and cs = h(ℓ, s_0, t_0) ⊕ h(ℓ, s_1, t_1).
    let (mut out, mut correction) = (point.content.clone(), [0; 64]);
    let zeros = vec![[0; 16]; epoch.cell_bytes / size_of::<Block>()];
    for leaf in path {
        aes.fixed_key(convert).add(&Nodes::new(&[leaf]), &zeros, out.as_chunks_mut().0);
        xor(&mut correction, &LeafCheck::hash(&hash_key, &leaf.pack(), point.cell as u32));
    }
    seeds.iter().map(|seed| [&seed[..], &public, &out, &correction].concat()).collect()
}

/// A key, expanded as far as some rows.
pub(super) struct Crown<'w> {
    first_row: usize,
    seeds: Vec<Block>,
    bits: Vec<u8>,
    out: &'w [Block],
    tree: Tree,
}

impl<'w> Crown<'w> {
    pub fn new(
        epoch: &Epoch,
        server: usize,
        write: &'w Write,
        rows: Range<usize>,
        checked: bool,
        aes: &Expander,
    ) -> Self {
        let (key, (extend, convert, hash_key)) = (write.key(), public_keys(&write.context, &write.nonce()));
        let correction =
            |&[seed @ .., bits]: &[u8; LEVEL_BYTES]| [bits & 1, bits >> 1].map(|bit| Node { seed, bit }.pack());
        let mut top: Vec<Correction> = level_words(epoch, key).iter().map(correction).collect();
        let corrections = top.split_off(top.len() - epoch.columns().ilog2() as usize);

        // At each level, only the ancestors of the rows.
        let mut nodes = vec![Node { seed: key.as_chunks().0[0], bit: server as u8 }];
        let mut packed = Vec::new();
        for (correction, below) in top.iter().zip((0..top.len()).rev()) {
            Nodes::new(&nodes).descend(&aes.fixed_key(extend), correction, &mut packed);
            let child =
                |number: usize| packed[number % 2 * packed.len() / 2 + number / 2 - (rows.start >> (below + 1))];
            nodes = (rows.start >> below..=(rows.end - 1) >> below).map(|number| Node::unpack(child(number))).collect();
        }
        let (out, &correction) = key[out_offset(epoch)..].split_last_chunk().expect("the key has its size");
        let check = checked.then_some(LeafCheck { hash_key, correction, sum_key: write.kappa });
        let (seeds, bits) = nodes.iter().map(|node| (node.seed, node.bit)).unzip();
        Self {
            first_row: rows.start,
            seeds,
            bits,
            out: out.as_chunks().0,
            tree: Tree { extend, convert, corrections, check },
        }
    }

    pub fn key(&self) -> expansion::Key<'_> {
        expansion::Key {
            first_row: self.first_row,
            seeds: &self.seeds,
            bits: &self.bits,
            word: self.out,
            tree: Some(&self.tree),
        }
    }
}

/// The servers' values are equal if they have one public part, and their trees differ in at most one leaf.
pub(super) fn evidence(write: &Write, sum: &[u8]) -> Vec<u8> {
    hash::<32>("tree", &[&write.kappa, &write.key()[SEED_BYTES..], sum]).to_vec()
}
